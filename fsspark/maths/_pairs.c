/* Counts how often terms occur together, and weighs the pairs as they are counted, so that no row is stored.
 *
 * Entropies are sums of whole numbers from a table of -p log p, so the plain path gives the same bits.
 * See pair_kernel.py.
 */
#include "_matrix.h"
#include "_shares.h"
#include "_weighted.h"
#include "_entropies.h"
#include "_products.h"

/* One term's co-occurrences: `both` for every term, and the list of those for which that is not 0. */
typedef struct { int32_t *both, *met, many; } Row;

static inline int64_t information(const Matrix *m, int32_t both, int32_t one, int32_t other) {
    int64_t units = m->entropy[one] + m->entropy[other] - joint(m, both, m->df[one], m->df[other], m->documents);
    return units > 0 ? units : 0;
}

/* How many terms this one's documents hold. Where that is many, those that it meets are quicker to list afterwards. */
static int64_t work_of(const Matrix *m, int32_t term) {
    int64_t work = 0;
    for (int32_t at = m->column_ends[term]; at < m->column_ends[term + 1]; at++)
        work += m->row_stops[m->column_rows[at]] - m->row_ends[m->column_rows[at]];
    return work;
}

static int32_t list_met(const int32_t *restrict both, int32_t *restrict met, int32_t terms) {
    int32_t many = 0;
    for (int32_t other = 0; other < terms; other++) met[many] = other, many += both[other] > 0;
    return many;
}

/* Of only the terms before this one, so that each pair is counted once. A document's terms are in order. */
static void count_earlier(const Matrix *m, int32_t term, Row *row) {
    int32_t *restrict both = row->both, *restrict met = row->met, many = 0, afterwards = work_of(m, term) > term;
    for (int32_t at = m->column_ends[term], stop = m->column_ends[term + 1]; at < stop; at++)
        for (const int32_t *other = m->row_terms + m->row_ends[m->column_rows[at]]; *other != term; other++)
            if (afterwards) both[*other]++;
            else many += !both[met[many] = *other]++;
    row->many = afterwards ? list_met(both, met, term) : many;
}

/* `row->both` must be all 0. */
static void count_row(const Matrix *m, int32_t term, Row *row) {
    int32_t *restrict both = row->both, *restrict met = row->met, many = 0, afterwards = work_of(m, term) > m->terms;
    for (const int32_t *document = m->column_rows + m->column_ends[term], *last = document + m->df[term]; document < last; document++)
        if (afterwards) add_document(m, *document, both);
        else
            for (int32_t at = m->row_ends[*document], stop = m->row_stops[*document]; at < stop; at++)
                many += !both[met[many] = m->row_terms[at]]++;
    row->many = afterwards ? list_met(both, met, m->terms) : many;
}

/* A request for `width` whole numbers for each of some terms. */
typedef struct { const Matrix *m; Numbers terms, component; size_t width; } Request;
typedef void Work(const Request *, int32_t term, Row *, int64_t *out);

static PyObject *for_each(PyObject *capsule, Request request, Work *work) {
    const Matrix *m = request.m = PyCapsule_GetPointer(capsule, "Matrix");
    if (!m) return NULL;
    if (!all_below(request.terms, m->terms) || (request.component.count && request.component.count != (size_t)m->terms) ||
        request.terms.count > PY_SSIZE_T_MAX / 16 / (request.width + 1))
        return PyErr_Format(PyExc_ValueError, "the terms do not fit");
    Row row = {0};
    int64_t *out = NULL;
    PyObject *result = NULL;
    if (ZEROS(m->terms, row.both) && ZEROS(m->terms, row.met) && ZEROS(request.terms.count * request.width, out)) {
        Py_BEGIN_ALLOW_THREADS
        for (size_t at = 0; at < request.terms.count; at++) work(&request, request.terms.items[at], &row, out + at * request.width);
        Py_END_ALLOW_THREADS
        result = PyBytes_FromStringAndSize((char *)out, 8 * request.terms.count * request.width);
    } else PyErr_NoMemory();
    free(row.both), free(row.met), free(out);
    return result;
}

/* Edges are ranked by their weight to ten places, and then by name. */
static inline long long rank_of(int64_t units) { return llrint(units * UNIT * 1e10); }

/* Puts an edge in its place among the heaviest. Returns a weight under which none could still be among them. */
static int64_t offer(int64_t *partners, int64_t *units, size_t depth, int32_t partner, int64_t weight) {
    size_t at = depth;
    for (long long rank = rank_of(weight); at; at--) {
        long long above = partners[at - 1] < 0 ? -1 : rank_of(units[at - 1]);
        if (above > rank || (above == rank && partners[at - 1] < partner)) break;
        if (at < depth) partners[at] = partners[at - 1], units[at] = units[at - 1];
    }
    if (at < depth) partners[at] = partner, units[at] = weight;
    return partners[depth - 1] < 0 ? -1 : units[depth - 1] - (int64_t)(2e-10 / UNIT);
}

static void find_neighbours(const Request *request, int32_t term, Row *row, int64_t *partners) {
    const Matrix *m = request->m;
    const int32_t *component = request->component.count ? request->component.items : NULL;
    size_t depth = request->width / 2;
    int64_t *units = partners + depth, floor = -1;
    for (size_t at = 0; at < depth; at++) partners[at] = -1;
    count_row(m, term, row);
    for (int32_t at = 0; at < row->many; at++) {
        int32_t other = row->met[at];
        int64_t weight = information(m, row->both[other], term, other);
        if (weight > floor && (component ? component[other] != component[term] : other != term))
            floor = offer(partners, units, depth, other, weight);
    }
    for (int32_t at = 0; at < m->terms; at++) { /* never to meet a term says the more, the commoner that is */
        int32_t other = m->by_df[at];
        if (row->both[other] || (component ? component[other] == component[term] : other == term)) continue;
        int64_t weight = information(m, 0, term, other);
        if (weight <= floor) break;
        floor = offer(partners, units, depth, other, weight);
    }
    for (int32_t at = 0; at < row->many; at++) row->both[row->met[at]] = 0;
}

static PyObject *neighbours(PyObject *module, PyObject *arguments) {
    PyObject *capsule;
    Py_buffer views[2];
    int depth;
    if (!PyArg_ParseTuple(arguments, "Oy*y*i", &capsule, &views[0], &views[1], &depth)) return NULL;
    if (depth < 1) return finished(PyErr_Format(PyExc_ValueError, "the depth must be at least 1"), views, 2);
    Request request = {.terms = numbers_in(&views[0]), .component = numbers_in(&views[1]), .width = 2 * (size_t)depth};
    return finished(for_each(capsule, request, find_neighbours), views, 2);
}

/* A weight as a whole number of 1 / scale. */
static inline int64_t whole_weight(const Matrix *m, int32_t both, int32_t one, int32_t other, double scale) {
    return llrint(information(m, both, one, other) * (UNIT * scale));
}

/* By df, the weight of never meeting a term; 0 where the two must meet. */
static void weigh_strangers(const Matrix *m, int32_t term, double scale, int64_t *unmet) {
    for (const int32_t *other = m->of_each_df; other < m->of_each_df + m->levels; other++)
        unmet[m->df[*other]] = m->df[*other] > m->documents - m->df[term] ? 0 : whole_weight(m, 0, term, *other, scale);
}

/* For each pair of one of these terms and an earlier one, adds to both what their meeting adds to its weight. */
static void add_corrections(const Matrix *m, Numbers terms, double scale, Row *row, int64_t *unmet, int64_t *sums) {
    for (size_t at = 0; at < terms.count; at++) {
        int32_t term = terms.items[at];
        int64_t own = 0;
        if (!at || m->df[term] != m->df[terms.items[at - 1]]) weigh_strangers(m, term, scale, unmet);
        count_earlier(m, term, row);
        for (int32_t place = 0; place < row->many; place++) {
            int32_t other = row->met[place];
            int64_t correction = whole_weight(m, row->both[other], term, other, scale) - unmet[m->df[other]];
            own += correction, sums[other] += correction, row->both[other] = 0;
        }
        sums[term] += own - unmet[m->df[term]];
    }
}

/* A few terms of one df, from `start` in `by_df`, and a bound under their sums. Group 0 is for those that are gone. */
typedef struct { int32_t start, stop, df; int64_t low; } Group;
typedef struct { Group *groups; const int32_t *names; int32_t *group_of, count; int64_t *sums, *strangers; } Field;
enum { GROUP = 64 };

/* A term's sum is its own entry, less what its df has lost to terms that it never met. */
static void form_groups(const Matrix *m, Field *field) {
    for (int32_t at = 0; at < m->terms; at++) {
        int32_t term = m->by_df[at];
        Group *last = &field->groups[field->count];
        if (!field->count || last->df != m->df[term] || at - last->start >= GROUP)
            last = &field->groups[++field->count], *last = (Group){at, at, m->df[term], INT64_MAX};
        last->stop = at + 1, field->group_of[term] = field->count;
        if (field->sums[term] < last->low) last->low = field->sums[term];
    }
}

/* The term with the least sum, to ten places, and of those the last by name; or -1. The rarest are looked at first. */
static int32_t least_term(const Matrix *m, Field *field, double scale) {
    int32_t least = -1;
    int64_t near = INT64_MAX;
    double rank = 0;
    for (Group *group = field->groups + field->count; group > field->groups; group--) {
        if (group->low == INT64_MAX || group->low - field->strangers[group->df] > near) continue;
        group->low = INT64_MAX;
        for (const int32_t *term = m->by_df + group->start; term < m->by_df + group->stop; term++) {
            if (!field->group_of[*term]) continue;
            if (field->sums[*term] < group->low) group->low = field->sums[*term];
            int64_t sum = field->sums[*term] - field->strangers[group->df];
            double own = sum <= near ? rint(sum / scale * 1e10) : INFINITY;
            if (least < 0 || own < rank || (own == rank && field->names[*term] > field->names[least]))
                least = *term, rank = own, near = sum + (int64_t)(2e-10 * scale);
        }
    }
    return least;
}

/* Takes a term out of its documents, so that no later row counts it. */
static void drop(Matrix *m, int32_t term) {
    for (int32_t at = m->column_ends[term]; at < m->column_ends[term + 1]; at++) {
        int32_t *last = m->row_terms + --m->row_stops[m->column_rows[at]], *own = last;
        while (*own != term) own--;
        *own = *last;
    }
}

static void remove_terms(Matrix *m, Field *field, int32_t removals, double scale, Row *row, int64_t *unmet) {
    for (int32_t term; removals-- > 0 && (term = least_term(m, field, scale)) >= 0;) {
        field->group_of[term] = 0;
        weigh_strangers(m, term, scale, unmet);
        for (int32_t at = 0; at < m->levels; at++) field->strangers[m->df[m->of_each_df[at]]] += unmet[m->df[m->of_each_df[at]]];
        drop(m, term);
        count_row(m, term, row);
        for (int32_t at = 0; at < row->many; at++) {
            int32_t other = row->met[at];
            int64_t sum = field->sums[other] -= whole_weight(m, row->both[other], term, other, scale) - unmet[m->df[other]];
            int64_t *low = &field->groups[field->group_of[other]].low;
            *low = sum < *low ? sum : *low, row->both[other] = 0;
        }
    }
    for (int32_t term = 0; term < m->terms; term++) field->sums[term] -= field->strangers[m->df[term]];
}

static int fits(const Matrix *m, const Py_buffer *sums, Numbers terms, double scale) {
    if (m && sums->itemsize == 8 && sums->len == 8 * (Py_ssize_t)m->terms && !(sums->len && (uintptr_t)sums->buf % 8) &&
        all_below(terms, m->terms) && terms.count <= (size_t)m->terms && scale >= 1 && scale * (m->terms + 1.0) <= 0x1p60)
        return 1;
    if (m) PyErr_Format(PyExc_ValueError, "the terms, their sums or the scale do not fit");
    return 0;
}

static PyObject *corrections(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    Py_buffer views[2];
    double scale;
    if (!PyArg_ParseTuple(arguments, "Oy*w*d", &capsule, &views[0], &views[1], &scale)) return NULL;
    const Matrix *m = PyCapsule_GetPointer(capsule, "Matrix");
    if (!fits(m, &views[1], numbers_in(&views[0]), scale)) return finished(NULL, views, 2);
    Row row = {0};
    int64_t *unmet = NULL;
    if (ZEROS(m->terms, row.both) && ZEROS(m->terms, row.met) && ZEROS(m->documents, unmet)) {
        Py_BEGIN_ALLOW_THREADS
        add_corrections(m, numbers_in(&views[0]), scale, &row, unmet, views[1].buf);
        Py_END_ALLOW_THREADS
        result = Py_BuildValue("");
    } else PyErr_NoMemory();
    free(row.both), free(row.met), free(unmet);
    return finished(result, views, 2);
}

static PyObject *eliminate(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    Py_buffer views[2];
    double scale;
    int removals;
    if (!PyArg_ParseTuple(arguments, "Ow*y*di", &capsule, &views[0], &views[1], &scale, &removals)) return NULL;
    const Matrix *shared = PyCapsule_GetPointer(capsule, "Matrix");
    if (!fits(shared, &views[0], (Numbers){0}, scale)) return finished(NULL, views, 2);
    Numbers names = numbers_in(&views[1]);
    if (names.count != (size_t)shared->terms) return finished(PyErr_Format(PyExc_ValueError, "the names do not fit"), views, 2);
    Matrix m = *shared;
    Row row = {0};
    Field field = {.sums = views[0].buf, .names = names.items};
    int64_t *unmet = NULL;
    m.row_terms = m.row_stops = NULL;
    if (ZEROS(m.terms, row.both) && ZEROS(m.terms, row.met) && ZEROS(m.documents, unmet) && ZEROS(m.documents, field.strangers) &&
        ZEROS(m.terms, field.group_of) && ZEROS(m.terms / GROUP + m.levels, field.groups) &&
        ZEROS(m.row_ends[m.documents], m.row_terms) && ZEROS(m.documents, m.row_stops)) {
        Py_BEGIN_ALLOW_THREADS
        memcpy(m.row_terms, shared->row_terms, sizeof *m.row_terms * m.row_ends[m.documents]);
        memcpy(m.row_stops, shared->row_stops, sizeof *m.row_stops * m.documents);
        form_groups(&m, &field);
        remove_terms(&m, &field, removals, scale, &row, unmet);
        Py_END_ALLOW_THREADS
        result = PyBytes_FromStringAndSize((char *)field.group_of, sizeof(int32_t) * m.terms);
    } else PyErr_NoMemory();
    free(row.both), free(row.met), free(unmet), free(field.strangers), free(field.group_of), free(field.groups);
    free(m.row_terms), free(m.row_stops);
    return finished(result, views, 2);
}

static PyMethodDef functions[] = {
    {"matrix", matrix, METH_VARARGS,
     "matrix(terms, offsets, class_offsets, shares, width): a copy of the terms of each document, with the documents in "
     "the order of their classes. `shares` is -p log p of each count, as int64. All other numbers are int32."},
    {"neighbours", neighbours, METH_VARARGS,
     "neighbours(matrix, terms, components, depth): for each term, the ends of its heaviest edges to other components, "
     "padded with -1, and then their weights. With no components, each term is its own."},
    {"corrections", corrections, METH_VARARGS,
     "corrections(matrix, terms, sums, scale): adds to the sums what meeting adds to the weight of each pair of one of "
     "these terms with itself or an earlier one. It is quickest if terms of one df come together."},
    {"eliminate", eliminate, METH_VARARGS,
     "eliminate(matrix, sums, names, scale, removals): so many times, removes the term with the least sum and then the "
     "highest of `names`, and takes its weights from the others' sums. Returns a number for every term, which is 0 unless it is left."},
    {"entropies", entropies, METH_VARARGS,
     "entropies(matrix, term, of_the_class): for every other term, H(other, term), or else H(class | other, term)."},
    {"weigh", weigh, METH_VARARGS,
     "weigh(matrix, weights): gives a new matrix's documents weights, as float64. It then serves `entropies` alone."},
    {"shares", shares, METH_VARARGS, "shares(counts, n): turns each float64 count out of n into -p log p, in UNITs."},
    {"add_product", add_product, METH_VARARGS,
     "add_product(values, columns, offsets, values, columns, offsets, out, width): adds the product of two sparse "
     "matrices to a dense one."},
    {"count_together", count_together, METH_VARARGS,
     "count_together(columns, offsets, wanted, out, width): adds, to the uint32 row of each wanted column, 1 for each "
     "column that a row holds beside it."},
    {"dense_product", dense_product, METH_VARARGS,
     "dense_product(values, columns, offsets, dense, out, width): the product of a sparse matrix and a dense one."},
    {0},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_pairs", .m_methods = functions};

PyMODINIT_FUNC PyInit__pairs(void) { return PyModule_Create(&definition); }
