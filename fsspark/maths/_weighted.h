/* The entropies of _entropies.h where documents have weights. It follows _matrix.h and _shares.h.
 *
 * Sums of weights are too many for a table of shares, so each costs a logarithm, and few are taken twice.
 */
enum { BATCH = 512 };

static inline int32_t batch_from(int32_t start, int32_t stop) { return stop - start < BATCH ? stop - start : BATCH; }

static int64_t share_of(const Matrix *m, double weight) {
    to_shares(&weight, 1, m->total);
    return llrint(weight);
}

static inline void add_weighted(const Matrix *m, const int32_t *items, const int32_t *ends, int32_t document, double *restrict sums) {
    const int32_t *item = items + ends[document], *stop = items + ends[document + 1];
    for (double weight = m->weights[document]; item < stop;) sums[*item++] += weight;
}

static void find_shares(const Matrix *m, Holders holders, int32_t start, int32_t stop, double size) {
    for (int32_t many; (many = batch_from(start, stop)); start += many) {
        double cells[2 * BATCH];
        for (int32_t at = 0; at < many; at++) cells[many + at] = size - (cells[at] = holders.weights[start + at]);
        to_shares(cells, 2 * many, m->total);
        for (int32_t at = 0; at < many; at++) holders.with[start + at] = llrint(cells[at]), holders.without[start + at] = llrint(cells[many + at]);
    }
}

/* Gives one number to the terms that the same documents of a class hold. They all start in set 0, and each document
 * moves those that it holds from their set to a new one. Returns the highest number. */
static int32_t find_sets(const Matrix *m, int32_t own, int32_t *restrict set_of, int32_t *restrict moved_to) {
    int32_t sets = 0;
    for (int32_t at = m->cell_ends[own]; at < m->cell_ends[own + 1]; at++) set_of[m->cell_terms[at]] = 0;
    for (int32_t document = m->class_ends[own]; document < m->class_ends[own + 1]; document++)
        for (int32_t at = m->row_ends[document], stop = m->row_ends[document + 1], before = sets; at < stop; at++) {
            int32_t *set = set_of + m->row_terms[at], *to = moved_to + *set, first = *to <= before;
            sets += first;
            *set = *to += first * (sets - *to);
        }
    memset(moved_to, 0, sizeof *moved_to * (sets + 1));
    return sets;
}

/* Numbers the holders of a class's cells, and lists those that each of its documents is in, by their first term. */
static void index_holders(Matrix *m, int32_t own, int32_t *restrict of_term, int32_t *restrict of_set) {
    int32_t sets = find_sets(m, own, of_term, of_set), holders = 0;
    for (int32_t at = m->cell_ends[own]; at < m->cell_ends[own + 1]; at++) {
        int32_t *found = of_term + m->cell_terms[at], *known = of_set + *found, first = !*known;
        if (first) *known = ++holders;
        m->cell_holders[at] = *known - 1, *found = first ? *known - 1 : -1;
    }
    memset(of_set, 0, sizeof *of_set * (sets + 1));
    for (int32_t document = m->class_ends[own]; document < m->class_ends[own + 1]; document++) {
        int32_t end = m->row_holder_ends[document];
        for (int32_t at = m->row_ends[document], stop = m->row_ends[document + 1]; at < stop; at++)
            end += (m->row_holders[end] = of_term[m->row_terms[at]]) >= 0;
        m->row_holder_ends[document + 1] = end;
    }
    m->holder_ends[own + 1] = m->holder_ends[own] + holders;
}

/* Sums the weights, and puts H(term, class) by weight in the place of that by count.
 * `room` has a zero for each term, one for each time that a document holds a term, and one more. */
static void sum_weights(Matrix *m, int32_t *room) {
    int64_t whole = 0;
    memset(m->with_class, 0, sizeof *m->with_class * m->terms);
    for (int32_t own = 0; own < m->classes; own++) {
        int32_t first = m->holder_ends[own];
        index_holders(m, own, room, room + m->terms);
        for (int32_t document = m->class_ends[own]; document < m->class_ends[own + 1]; m->class_weights[own] += m->weights[document++])
            add_weighted(m, m->row_holders, m->row_holder_ends, document, m->of_cells.weights + first);
        find_shares(m, m->of_cells, first, m->holder_ends[own + 1], m->class_weights[own]);
        int64_t unsplit = share_of(m, m->class_weights[own]);
        for (int32_t at = m->cell_ends[own]; at < m->cell_ends[own + 1]; at++) {
            int32_t term = m->cell_terms[at], holder = first + m->cell_holders[at];
            m->of_terms.weights[term] += m->of_cells.weights[holder];
            m->with_class[term] += m->of_cells.with[holder] + m->of_cells.without[holder] - unsplit;
        }
        whole += unsplit;
    }
    find_shares(m, m->of_terms, 0, m->terms, m->total);
    for (int32_t term = 0; term < m->terms; term++) m->with_class[term] += whole;
}

static int new_holders(Holders *holders, int32_t count) {
    return ZEROS(count, holders->weights) && ZEROS(count, holders->with) && ZEROS(count, holders->without);
}

static PyObject *weigh(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "Oy*", &capsule, &view)) return NULL;
    Matrix *m = PyCapsule_GetPointer(capsule, "Matrix");
    if (!m) return finished(NULL, &view, 1);
    int32_t cells = m->cell_ends[m->classes], *room = NULL;
    int fit = !m->class_weights && holds_doubles(&view, m->documents);
    double total = 0;
    for (const double *weight = view.buf; fit && weight < (double *)view.buf + m->documents; total += *weight++)
        fit = *weight >= 0 && *weight == floor(*weight);
    if (!fit || total > 0x1p53) return finished(PyErr_Format(PyExc_ValueError, "the weights do not fit"), &view, 1);
    if (ZEROS(m->classes, m->class_weights) && new_holders(&m->of_terms, m->terms) && new_holders(&m->of_cells, cells) &&
        ZEROS(cells, m->cell_holders) && ZEROS(m->classes, m->holder_ends) && ZEROS(m->row_ends[m->documents], m->row_holders) &&
        ZEROS(m->documents, m->row_holder_ends) && ZEROS((size_t)m->terms + m->row_ends[m->documents], room) && ZEROS(m->documents, m->weights)) {
        if (m->documents) memcpy(m->weights, view.buf, view.len);
        m->total = total > 0 ? total : 1;
        sum_weights(m, room);
        result = Py_BuildValue("");
    } else PyErr_NoMemory();
    free(room);
    return finished(result, &view, 1);
}

/* Shares, and the weight that is held together with the chosen term. One instruction adds both. */
typedef int64_t Sums __attribute__((vector_size(16), aligned(8)));

/* For some holders among documents that weigh `size`: what their 2 x 2 table with a term adds to their own two shares,
 * less the share of `held`, the term's weight. Where they are never `together`, only one cell of the four is new.
 * It leaves `together` all zeros. */
static void split_by_term(const Matrix *m, Holders holders, int32_t start, int32_t stop, double size, double held, double *together, Sums *restrict out) {
    int64_t of_held = share_of(m, held);
    for (int32_t many; (many = batch_from(start, stop)); start += many, together += many, out += many) {
        const double *weights = holders.weights + start;
        double cells[4 * BATCH], *cell = cells + many;
        int32_t met[BATCH], meetings = 0;
        for (int32_t at = 0; at < many; at++) cells[at] = size - held - weights[at] + together[at];
        for (int32_t at = 0; at < many; at++) met[meetings] = at, meetings += together[at] > 0;
        for (const int32_t *at = met; at < met + meetings; at++, cell += 3)
            cell[0] = together[*at], cell[1] = held - together[*at], cell[2] = weights[*at] - together[*at];
        to_shares(cells, cell - cells, m->total);
        for (int32_t at = 0; at < many; at++) out[at] = (Sums){llrint(cells[at]) - holders.without[start + at], 0};
        cell = cells + many;
        for (const int32_t *at = met; at < met + meetings; together[*at++] = 0, cell += 3)
            out[*at] += (Sums){llrint(cell[0]) + llrint(cell[1]) + llrint(cell[2]) - of_held - holders.with[start + *at], (int64_t)together[*at]};
    }
}

/* H(other, term), from the weight that `both` hold. */
static void weighted_pairs(const Matrix *m, int32_t term, double *both, Sums *added, int64_t *restrict out) {
    Holders terms = m->of_terms;
    split_by_term(m, terms, 0, m->terms, m->total, terms.weights[term], both, added);
    for (int32_t other = 0; other < m->terms; other++) out[other] = added[other][0] + terms.with[term] + terms.with[other] + terms.without[other];
}

/* `room` has five zeros for each term, in this and the next. */
static void weighted_pair_entropies(const Matrix *m, int32_t term, void *room, int64_t *out) {
    double *both = (double *)room + 2 * (size_t)m->terms;
    for (int32_t at = m->column_ends[term]; at < m->column_ends[term + 1]; at++) add_weighted(m, m->row_terms, m->row_ends, m->column_rows[at], both);
    weighted_pairs(m, term, both, room, out);
}

static void weighted_class_entropies(const Matrix *m, int32_t term, void *room, int64_t *restrict out) {
    const int32_t *document = m->column_rows + m->column_ends[term], *last = document + m->df[term];
    Sums *restrict sums = room, *restrict added = sums + m->terms;
    double *restrict within = (double *)(added + m->terms);
    int64_t common = 0;
    for (int32_t own = 0; document < last; own++) {
        double held = 0, size = m->class_weights[own];
        for (; document < last && *document < m->class_ends[own + 1]; held += m->weights[*document++])
            add_weighted(m, m->row_holders, m->row_holder_ends, *document, within);
        if (!held) continue;
        Sums unmet = {share_of(m, size) - share_of(m, size - held), 0};
        split_by_term(m, m->of_cells, m->holder_ends[own], m->holder_ends[own + 1], size, held, within, added);
        const int32_t *terms = m->cell_terms, *holders = m->cell_holders;
        for (int32_t at = m->cell_ends[own], stop = m->cell_ends[own + 1]; at < stop; at++) sums[terms[at]] += added[holders[at]] + unmet;
        common += share_of(m, held) - unmet[0];
    }
    for (int32_t other = 0; other < m->terms; other++) within[other] = (double)sums[other][1];
    weighted_pairs(m, term, within, added, out);
    for (int32_t other = 0; other < m->terms; other++) out[other] = sums[other][0] + m->with_class[other] + common - out[other];
}
