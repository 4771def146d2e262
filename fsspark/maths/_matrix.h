/* Which documents hold which terms: by document, by term and by class. */
#include "_buffers.h"

/* Sets of documents: the weight of each, its share, and the share of the rest of its class or corpus. */
typedef struct { double *weights; int64_t *with, *without; } Holders;

/* Documents are in the order of their classes. Nothing changes once it is built, so threads may share it. */
typedef struct {
    int32_t documents, terms, classes;
    int32_t *row_terms, *row_ends;             /* the terms of each document */
    int32_t *row_stops;                        /* where those stop: at the next one's, but in a copy that drops terms */
    int32_t *column_rows, *column_ends, *df;   /* the documents of each term */
    int32_t *class_ends;                       /* the documents of each class */
    int32_t *cell_terms, *cell_counts, *cell_ends; /* the terms of each class, and in how many of its documents */
    int32_t *by_df;                            /* the terms, from the most common, and then by name */
    int32_t *of_each_df, levels;               /* a term of each df */
    int64_t *shares, *entropy, *with_class;    /* -p log p of each count; H(term); H(term, class) */
    /* The rest is there if documents have weights. Those are whole numbers, and a double holds their sums exactly. */
    double *weights, *class_weights, total;
    Holders of_terms, of_cells;                /* cells that the same documents hold have one entry */
    int32_t *cell_holders, *holder_ends;       /* each cell's entry in its class, and the entries of each class */
    int32_t *row_holders, *row_holder_ends;    /* the entries that each document is in */
} Matrix;

#define ZEROS(count, pointer) ((pointer) = calloc((size_t)(count) + 2, sizeof *(pointer)))

static void free_matrix(Matrix *m) {
    void *held[] = {m->row_terms, m->row_ends, m->column_rows, m->column_ends, m->df, m->class_ends, m->cell_terms,
                    m->cell_counts, m->cell_ends, m->by_df, m->of_each_df, m->shares, m->entropy, m->with_class,
                    m->weights, m->class_weights, m->cell_holders, m->holder_ends, m->row_holders, m->row_holder_ends,
                    m->of_terms.weights, m->of_terms.with, m->of_terms.without,
                    m->of_cells.weights, m->of_cells.with, m->of_cells.without, m};
    for (size_t at = 0; at < sizeof held / sizeof *held; at++) free(held[at]);
}

static void release(PyObject *capsule) { free_matrix(PyCapsule_GetPointer(capsule, "Matrix")); }

/* Of the 2 x 2 table of two terms among so many documents. */
static inline int64_t joint(const Matrix *m, int32_t both, int32_t one, int32_t other, int32_t documents) {
    return m->shares[both] + m->shares[one - both] + m->shares[other - both] + m->shares[documents - one - (other - both)];
}

static inline int64_t split(const Matrix *m, int32_t part, int32_t whole) {
    return m->shares[part] + m->shares[whole - part] - m->shares[whole];
}

static inline void add_document(const Matrix *m, int32_t document, int32_t *restrict both) {
    const int32_t *term = m->row_terms + m->row_ends[document], *stop = m->row_terms + m->row_stops[document];
    while (term < stop) both[*term++]++;
}

/* The columns, each document's terms in order, and the terms in the order of their df.
 * Returns 0 if a document holds a term twice. */
static int index_terms(Matrix *m, int32_t *next) {
    for (int32_t at = 0; at < m->row_ends[m->documents]; at++) m->column_ends[m->row_terms[at] + 1]++;
    for (int32_t term = 0; term < m->terms; term++) m->column_ends[term + 1] += m->column_ends[term];
    for (int32_t document = 0; document < m->documents; document++)
        for (int32_t at = m->row_ends[document]; at < m->row_ends[document + 1]; at++) {
            int32_t term = m->row_terms[at], *place = m->column_rows + m->column_ends[term] + m->df[term];
            if (m->df[term]++ && place[-1] == document) return 0;
            *place = document;
        }
    memcpy(next, m->row_ends, sizeof *next * m->documents);
    for (int32_t term = 0; term < m->terms; term++)
        for (int32_t at = m->column_ends[term]; at < m->column_ends[term + 1]; at++) m->row_terms[next[m->column_rows[at]]++] = term;
    memset(next, 0, sizeof *next * m->documents);
    for (int32_t term = 0; term < m->terms; term++) next[m->documents - m->df[term] + 1]++;
    for (int32_t lacking = 0; lacking < m->documents; lacking++) next[lacking + 1] += next[lacking];
    for (int32_t term = 0; term < m->terms; term++) {
        m->by_df[next[m->documents - m->df[term]]++] = term;
        m->entropy[term] = m->shares[m->df[term]] + m->shares[m->documents - m->df[term]];
    }
    for (int32_t at = 0; at < m->terms; at++)
        if (!at || m->df[m->by_df[at]] != m->df[m->by_df[at - 1]]) m->of_each_df[m->levels++] = m->by_df[at];
    return 1;
}

static void index_classes(Matrix *m, int32_t *counts) {
    int64_t whole = 0;
    for (int32_t own = 0, cells = 0; own < m->classes; m->cell_ends[++own] = cells) {
        int32_t size = m->class_ends[own + 1] - m->class_ends[own];
        for (int32_t at = m->row_ends[m->class_ends[own]]; at < m->row_ends[m->class_ends[own + 1]]; at++)
            cells += !counts[m->cell_terms[cells] = m->row_terms[at]]++;
        for (int32_t at = m->cell_ends[own]; at < cells; at++) {
            int32_t term = m->cell_terms[at];
            m->with_class[term] += split(m, m->cell_counts[at] = counts[term], size);
            counts[term] = 0;
        }
        whole += m->shares[size];
    }
    for (int32_t term = 0; term < m->terms; term++) m->with_class[term] += whole;
}

static int spans_all(Numbers offsets, size_t size) {
    return in_order(offsets, size) && !offsets.items[0] && (size_t)offsets.items[offsets.count - 1] == size;
}

static PyObject *new_matrix(const Py_buffer *views, Py_ssize_t terms) {
    Numbers items = numbers_in(&views[0]), ends = numbers_in(&views[1]), classes = numbers_in(&views[2]);
    if (terms < 0 || terms >= INT32_MAX || ends.count >= INT32_MAX || classes.count >= INT32_MAX || !spans_all(ends, items.count) ||
        !spans_all(classes, ends.count - 1) || !all_below(items, terms) || views[3].itemsize != 8 || (size_t)views[3].len != 8 * ends.count)
        return PyErr_Format(PyExc_ValueError, "the numbers or their offsets do not fit");
    Matrix *m = calloc(1, sizeof *m);
    if (!m) return PyErr_NoMemory();
    m->documents = (int32_t)ends.count - 1, m->terms = (int32_t)terms, m->classes = (int32_t)classes.count - 1;
    int32_t *next = NULL, *counts = NULL;
    size_t cells = m->classes > 1 ? items.count : (size_t)terms;
    int held = ZEROS(items.count, m->row_terms) && ZEROS(ends.count, m->row_ends) && ZEROS(items.count, m->column_rows) &&
               ZEROS(terms, m->column_ends) && ZEROS(terms, m->df) && ZEROS(classes.count, m->class_ends) &&
               ZEROS(cells, m->cell_terms) && ZEROS(cells, m->cell_counts) && ZEROS(classes.count, m->cell_ends) &&
               ZEROS(terms, m->by_df) && ZEROS(terms, m->of_each_df) && ZEROS(ends.count, m->shares) && ZEROS(terms, m->entropy) &&
               ZEROS(terms, m->with_class) && ZEROS(ends.count, next) && ZEROS(terms, counts);
    PyObject *capsule = NULL;
    if (!held) PyErr_NoMemory();
    else {
        if (items.count) memcpy(m->row_terms, items.items, views[0].len);
        m->row_stops = (int32_t *)memcpy(m->row_ends, ends.items, views[1].len) + 1;
        memcpy(m->class_ends, classes.items, views[2].len);
        memcpy(m->shares, views[3].buf, views[3].len);
        if (!index_terms(m, next)) PyErr_Format(PyExc_ValueError, "a document holds a term twice");
        else index_classes(m, counts), capsule = PyCapsule_New(m, "Matrix", release);
    }
    free(next), free(counts);
    if (!capsule) free_matrix(m);
    return capsule;
}

static PyObject *matrix(PyObject *module, PyObject *arguments) {
    Py_buffer views[4];
    Py_ssize_t terms;
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*n", &views[0], &views[1], &views[2], &views[3], &terms)) return NULL;
    return finished(new_matrix(views, terms), views, 4);
}
