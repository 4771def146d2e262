/* The entropies of one term with every other, which each step of a greedy method takes. It follows _matrix.h.
 *
 * Counts look their shares up. Sums of weights are too many for a table, so theirs are worked out, many at a time.
 */
#include <math.h>

#define UNIT 0x1p-56
#if defined(__x86_64__) && defined(__GLIBC__)
#define FOR_WIDE_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_WIDE_VECTORS
#endif

enum { BATCH = 512, STAGE = 64 };

/* `plain_shares` of information.py, operation for operation. No product may be fused with a sum.
 * Each operation waits for the last, so a processor gets through short loops far sooner than through one long one. */
FOR_WIDE_VECTORS static void to_shares(double *counts, size_t all, double n) {
    double s[STAGE], powers[STAGE], series[STAGE];
    for (size_t many; (many = all < STAGE ? all : STAGE); counts += many, all -= many) {
        for (size_t at = 0; at < many; at++) {
            union { double real; uint64_t bits; } p = {counts[at] /= n}, near_one, power;
            uint64_t biased = (p.bits + 0x00095F619980C433) >> 52;
            near_one.bits = p.bits - ((biased - 1023) << 52), power.bits = biased | 0x4330000000000000;
            s[at] = (near_one.real - 1) / (near_one.real + 1), powers[at] = power.real - (0x1p52 + 1023);
        }
        for (size_t at = 0; at < many; at++) {
            double z = s[at] * s[at], sum = 1.0 / 17 + z * (1.0 / 19);
            for (int odd = 13; odd > 0; odd -= 4) sum = sum * (z * z) + (1.0 / odd + z * (1.0 / (odd + 2)));
            series[at] = sum;
        }
        for (size_t at = 0; at < many; at++) counts[at] = (powers[at] + s[at] * series[at] * 2.8853900817779268) * counts[at] * -0x1p56;
    }
}

static PyObject *shares(PyObject *module, PyObject *arguments) {
    Py_buffer view;
    double n;
    if (!PyArg_ParseTuple(arguments, "w*d", &view, &n)) return NULL;
    if (!holds_doubles(&view, view.len / sizeof n)) return finished(PyErr_Format(PyExc_ValueError, "the counts do not fit"), &view, 1);
    Py_BEGIN_ALLOW_THREADS
    to_shares(view.buf, view.len / sizeof n, n);
    Py_END_ALLOW_THREADS
    return finished(Py_BuildValue(""), &view, 1);
}

static int64_t share_of(const Matrix *m, double weight) {
    to_shares(&weight, 1, m->total);
    return llrint(weight);
}

static inline void add_weighted(const Matrix *m, int32_t document, double *restrict both) {
    const int32_t *term = m->row_terms + m->row_ends[document], *stop = m->row_terms + m->row_ends[document + 1];
    for (double weight = m->weights[document]; term < stop;) both[*term++] += weight;
}

/* Sums the weights, and puts H(term, class) by weight in the place of that by count. */
static void sum_weights(Matrix *m, double *within) {
    int64_t whole = 0;
    memset(m->with_class, 0, sizeof *m->with_class * m->terms);
    for (int32_t own = 0; own < m->classes; own++) {
        for (int32_t document = m->class_ends[own]; document < m->class_ends[own + 1]; document++)
            add_weighted(m, document, within), m->class_weights[own] += m->weights[document];
        int64_t unsplit = share_of(m, m->class_weights[own]);
        for (int32_t at = m->cell_ends[own]; at < m->cell_ends[own + 1]; at++) {
            int32_t term = m->cell_terms[at];
            m->term_weights[term] += m->cell_weights[at] = within[term], within[term] = 0;
            m->share_with[at] = share_of(m, m->cell_weights[at]);
            m->share_without[at] = share_of(m, m->class_weights[own] - m->cell_weights[at]);
            m->with_class[term] += m->share_with[at] + m->share_without[at] - unsplit;
        }
        whole += unsplit;
    }
    for (int32_t term = 0; term < m->terms; term++) m->with_class[term] += whole;
}

static PyObject *weigh(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "Oy*", &capsule, &view)) return NULL;
    Matrix *m = PyCapsule_GetPointer(capsule, "Matrix");
    if (!m) return finished(NULL, &view, 1);
    int32_t cells = m->cell_ends[m->classes];
    int fit = !m->class_weights && holds_doubles(&view, m->documents);
    double total = 0, *within = NULL;
    for (const double *weight = view.buf; fit && weight < (double *)view.buf + m->documents; total += *weight++)
        fit = *weight >= 0 && *weight == floor(*weight);
    if (!fit || total > 0x1p53) return finished(PyErr_Format(PyExc_ValueError, "the weights do not fit"), &view, 1);
    if (ZEROS(m->classes, m->class_weights) && ZEROS(m->terms, m->term_weights) && ZEROS(cells, m->cell_weights) && ZEROS(cells, m->share_with) &&
        ZEROS(cells, m->share_without) && ZEROS(m->terms, within) && ZEROS(m->documents, m->weights)) {
        if (m->documents) memcpy(m->weights, view.buf, view.len);
        m->total = total > 0 ? total : 1;
        sum_weights(m, within);
        result = Py_BuildValue("");
    } else PyErr_NoMemory();
    free(within);
    return finished(result, &view, 1);
}

static inline int32_t batch_from(int32_t start, int32_t stop) { return stop - start < BATCH ? stop - start : BATCH; }

/* As `joint`, by weight, from what each other term shares with this one. */
static void weighted_pairs(const Matrix *m, int32_t term, const double *both, int64_t *out) {
    double cells[4 * BATCH], own = m->term_weights[term];
    for (int32_t start = 0, many; (many = batch_from(start, m->terms)); start += many) {
        for (int32_t at = 0; at < many; at++) {
            double together = both[start + at], alone = m->term_weights[start + at] - together, *cell = cells + 4 * at;
            cell[0] = together, cell[1] = own - together, cell[2] = alone, cell[3] = m->total - own - alone;
        }
        to_shares(cells, 4 * many, m->total);
        for (const double *cell = cells; cell < cells + 4 * many; cell += 4)
            *out++ = llrint(cell[0]) + llrint(cell[1]) + llrint(cell[2]) + llrint(cell[3]);
    }
}

/* `room` has two zeros for each term, in this and the three that follow. */
static void weighted_pair_entropies(const Matrix *m, int32_t term, void *room, int64_t *out) {
    for (int32_t at = m->column_ends[term]; at < m->column_ends[term + 1]; at++) add_weighted(m, m->column_rows[at], room);
    weighted_pairs(m, term, room, out);
}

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

/* What one class adds to H(other, term, class) beyond what it adds for a term that it lacks. `within` is what each other
 * term shares with this one there, which moves to `both`. Where that is 0, only one of the four cells is new. */
static void add_weighted_class(const Matrix *m, int32_t own, double held, double *restrict within, double *restrict both, int64_t *restrict out) {
    double cells[4 * BATCH], rest = m->class_weights[own] - held;
    int64_t unmet = share_of(m, m->class_weights[own]) - share_of(m, rest), of_held = share_of(m, held);
    for (int32_t start = m->cell_ends[own], many; (many = batch_from(start, m->cell_ends[own + 1])); start += many) {
        const int32_t *others = m->cell_terms + start;
        const double *weights = m->cell_weights + start;
        int32_t met[BATCH], meetings = 0;
        for (int32_t at = 0; at < many; at++) {
            cells[at] = rest - weights[at] + within[others[at]];
            met[meetings] = at, meetings += within[others[at]] > 0;
        }
        double *cell = cells + many;
        for (const int32_t *at = met; at < met + meetings; at++, cell += 3) {
            double together = within[others[*at]];
            cell[0] = together, cell[1] = held - together, cell[2] = weights[*at] - together;
            both[others[*at]] += together, within[others[*at]] = 0;
        }
        to_shares(cells, cell - cells, m->total);
        for (int32_t at = 0; at < many; at++) out[others[at]] += llrint(cells[at]) - m->share_without[start + at] + unmet;
        cell = cells + many;
        for (const int32_t *at = met; at < met + meetings; at++, cell += 3)
            out[others[*at]] += llrint(cell[0]) + llrint(cell[1]) + llrint(cell[2]) - of_held - m->share_with[start + *at];
    }
}

static void weighted_class_entropies(const Matrix *m, int32_t term, void *room, int64_t *restrict out) {
    const int32_t *document = m->column_rows + m->column_ends[term], *last = document + m->df[term];
    double *within = room, *both = within + m->terms;
    int64_t common = 0, *pairs = room;
    for (int32_t own = 0; document < last; own++) {
        double held = 0, size = m->class_weights[own];
        for (; document < last && *document < m->class_ends[own + 1]; held += m->weights[*document++]) add_weighted(m, *document, within);
        if (!held) continue;
        add_weighted_class(m, own, held, within, both, out);
        common += share_of(m, held) + share_of(m, size - held) - share_of(m, size);
    }
    weighted_pairs(m, term, both, pairs);
    for (int32_t other = 0; other < m->terms; other++) out[other] += m->with_class[other] + common - pairs[other];
}

static PyObject *entropies(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    int term, of_the_class;
    if (!PyArg_ParseTuple(arguments, "Oip", &capsule, &term, &of_the_class)) return NULL;
    const Matrix *m = PyCapsule_GetPointer(capsule, "Matrix");
    if (!m) return NULL;
    if (term < 0 || term >= m->terms) return PyErr_Format(PyExc_ValueError, "the term does not fit");
    int64_t *out = NULL;
    void *room = calloc(2 * (size_t)m->terms, m->weights ? sizeof(double) : sizeof(int32_t));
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
