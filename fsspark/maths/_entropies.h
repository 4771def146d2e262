/* The entropies of one term with every other, which each step of a greedy method takes. It follows _weighted.h. */

/* `room` has two zeros for each term, in this and the next. */
static void pair_entropies(const Matrix *m, int32_t term, void *room, int64_t *out) {
    int32_t *both = room;
    for (int32_t at = m->column_ends[term]; at < m->column_ends[term + 1]; at++) add_document(m, m->column_rows[at], both);
    for (int32_t other = 0; other < m->terms; other++) out[other] = joint(m, both[other], m->df[term], m->df[other], m->documents);
}

/* H(class | other, term). Only the classes that hold the term differ from H(other, class). */
static void class_entropies(const Matrix *m, int32_t term, void *room, int64_t *restrict out) {
    const int32_t *document = m->column_rows + m->column_ends[term], *last = document + m->df[term];
    int32_t *restrict within = room, *restrict both = within + m->terms;
    int64_t common = 0;
    for (int32_t own = 0; document < last; own++) {
        int32_t held = 0, size = m->class_ends[own + 1] - m->class_ends[own];
        for (; document < last && *document < m->class_ends[own + 1]; held++) add_document(m, *document++, within);
        if (!held) continue;
        int64_t apart = m->shares[held] + m->shares[size - held] - m->shares[size];
        for (int32_t at = m->cell_ends[own], stop = m->cell_ends[own + 1]; at < stop; at++) {
            int32_t other = m->cell_terms[at], count = m->cell_counts[at], together = within[other];
            out[other] += joint(m, together, held, count, size) - m->shares[count] - m->shares[size - count] - apart;
            both[other] += together, within[other] = 0;
        }
        common += apart;
    }
    for (int32_t other = 0; other < m->terms; other++)
        out[other] += m->with_class[other] + common - joint(m, both[other], m->df[term], m->df[other], m->documents);
}

static PyObject *entropies(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    int term, of_the_class;
    if (!PyArg_ParseTuple(arguments, "Oip", &capsule, &term, &of_the_class)) return NULL;
    const Matrix *m = PyCapsule_GetPointer(capsule, "Matrix");
    if (!m) return NULL;
    if (term < 0 || term >= m->terms) return PyErr_Format(PyExc_ValueError, "the term does not fit");
    int64_t *out = NULL;
    void *room = calloc(m->terms, m->weights ? 5 * sizeof(double) : 2 * sizeof(int32_t));
    if (room && ZEROS(m->terms, out)) {
        Py_BEGIN_ALLOW_THREADS
        if (m->weights) (of_the_class ? weighted_class_entropies : weighted_pair_entropies)(m, term, room, out);
        else (of_the_class ? class_entropies : pair_entropies)(m, term, room, out);
        Py_END_ALLOW_THREADS
        result = PyBytes_FromStringAndSize((char *)out, sizeof *out * m->terms);
    } else PyErr_NoMemory();
    free(room), free(out);
    return result;
}
