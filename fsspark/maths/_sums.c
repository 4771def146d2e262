/* Sums over rows for the additive model. Their values are whole numbers of a unit, so no order changes a result. */
#include "_buffers.h"

#define COUNT(view, type) ((view).len / (Py_ssize_t)sizeof(type))

/* Returns 0, or -1 where a code or a cell lies outside its array. */
static int add_cells(const uint16_t *codes, Py_ssize_t rows, const int32_t *cells, Py_ssize_t width,
                     const int32_t *firsts, const double *values, double *out, Py_ssize_t size) {
    for (Py_ssize_t row = 0; row < rows; row++) {
        if (codes[row] >= width) return -1;
        int64_t cell = (int64_t)firsts[row] + cells[codes[row]];
        if (cell < 0 || cell >= size) return -1;
        out[2 * cell] += values[2 * row];
        out[2 * cell + 1] += values[2 * row + 1];
    }
    return 0;
}

static PyObject *sum_by_cell(PyObject *self, PyObject *arguments) {
    Py_buffer codes, offsets, cells, firsts, values, out;
    Py_ssize_t start;
    if (!PyArg_ParseTuple(arguments, "y*ny*y*y*y*w*", &codes, &start, &offsets, &cells, &firsts, &values, &out)) return NULL;
    const int64_t *offset = offsets.buf;
    Py_ssize_t columns = COUNT(offsets, int64_t) - 1, rows = COUNT(firsts, int32_t);
    Py_ssize_t length = columns > 0 ? COUNT(codes, uint16_t) / columns : 0;
    int failed = start < 0 || COUNT(values, double) != 2 * rows || (columns > 0 && start + rows > length);
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t at = 0; at < columns && !failed; at++) {
        failed = offset[at] < 0 || offset[at + 1] > COUNT(cells, int32_t)
            || add_cells((const uint16_t *)codes.buf + at * length + start, rows, (const int32_t *)cells.buf + offset[at],
                         offset[at + 1] - offset[at], firsts.buf, values.buf, out.buf, COUNT(out, double) / 2);
    }
    Py_END_ALLOW_THREADS
    Py_buffer *views[] = {&codes, &offsets, &cells, &firsts, &values, &out};
    for (int at = 0; at < 6; at++) PyBuffer_Release(views[at]);
    return failed ? PyErr_Format(PyExc_ValueError, "the codes do not fit their cells") : Py_BuildValue("");
}

#define MOST_GROUPS 256 /* a group is a byte */

/* Adds the values of the rows that hold one word to their groups. Returns 0, or -1 where the holders are not in order. */
static int add_holders(const int32_t *holders, Py_ssize_t count, Py_ssize_t start, Py_ssize_t rows, const uint8_t *groups,
                       const double *values, double sums[MOST_GROUPS][2]) {
    Py_ssize_t at = 0;
    for (Py_ssize_t stop = count; at < stop;) { /* a binary search for the first holder from `start` on */
        Py_ssize_t middle = (at + stop) / 2;
        if (holders[middle] < start) at = middle + 1;
        else stop = middle;
    }
    for (; at < count && holders[at] - start < rows; at++) {
        Py_ssize_t row = holders[at] - start;
        if (row < 0) return -1;
        sums[groups[row]][0] += values[2 * row];
        sums[groups[row]][1] += values[2 * row + 1];
    }
    return 0;
}

static PyObject *sum_by_word(PyObject *self, PyObject *arguments) {
    Py_buffer offsets, holders, groups, values, totals, out;
    Py_ssize_t start;
    if (!PyArg_ParseTuple(arguments, "y*y*ny*y*y*w*", &offsets, &holders, &start, &groups, &values, &totals, &out)) return NULL;
    const int32_t *offset = offsets.buf;
    const double *total = totals.buf;
    Py_ssize_t words = COUNT(offsets, int32_t) - 1, rows = groups.len, group_count = COUNT(totals, double) / 2;
    int failed = !in_order(numbers_in(&offsets), COUNT(holders, int32_t)) || COUNT(values, double) != 2 * rows
        || start < 0 || group_count > MOST_GROUPS || COUNT(out, double) != 4 * words * group_count;
    Py_BEGIN_ALLOW_THREADS
    double present[MOST_GROUPS][2] = {{0}};
    for (Py_ssize_t at = 0; at < words && !failed; at++) {
        failed = add_holders((const int32_t *)holders.buf + offset[at], offset[at + 1] - offset[at], start, rows, groups.buf,
                             values.buf, present);
        for (Py_ssize_t group = 0; group < group_count; group++) {
            double *cells = (double *)out.buf + 4 * (group * words + at);
            for (int value = 0; value < 2; value++) {
                cells[value] = total[2 * group + value] - present[group][value];
                cells[2 + value] = present[group][value];
                present[group][value] = 0;
            }
        }
    }
    Py_END_ALLOW_THREADS
    Py_buffer *views[] = {&offsets, &holders, &groups, &values, &totals, &out};
    for (int at = 0; at < 6; at++) PyBuffer_Release(views[at]);
    return failed ? PyErr_Format(PyExc_ValueError, "the words do not fit their sums") : Py_BuildValue("");
}

/* Adds each row's products to one side of the matrix, with the squares halved. Returns 0, or -1 for a bad index. */
static int add_products(const int32_t *starts, Py_ssize_t rows, const int32_t *indices, const double *values,
                        Py_ssize_t entries, const double *weights, double *out, Py_ssize_t width) {
    for (Py_ssize_t row = 0; row < rows; row++) {
        if (starts[row] < 0 || starts[row + 1] > entries) return -1;
        for (int32_t one = starts[row]; one < starts[row + 1]; one++) {
            if (indices[one] < 0 || indices[one] >= width) return -1;
            double weighted = weights[row] * values[one], *line = out + indices[one] * width;
            for (int32_t other = starts[row]; other < one; other++) line[indices[other]] += weighted * values[other];
            line[indices[one]] += weighted * values[one] / 2;
        }
    }
    return 0;
}

static PyObject *half_gram(PyObject *self, PyObject *arguments) {
    Py_buffer starts, indices, values, weights, out;
    Py_ssize_t width;
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*nw*", &starts, &indices, &values, &weights, &width, &out)) return NULL;
    Py_ssize_t rows = COUNT(weights, double), entries = COUNT(indices, int32_t);
    int failed = COUNT(starts, int32_t) != rows + 1 || COUNT(values, double) != entries || width < 0 || width > INT32_MAX
        || COUNT(out, double) != width * width;
    Py_BEGIN_ALLOW_THREADS
    failed = failed || add_products(starts.buf, rows, indices.buf, values.buf, entries, weights.buf, out.buf, width);
    Py_END_ALLOW_THREADS
    Py_buffer *views[] = {&starts, &indices, &values, &weights, &out};
    for (int at = 0; at < 5; at++) PyBuffer_Release(views[at]);
    return failed ? PyErr_Format(PyExc_ValueError, "the matrix does not fit its sums") : Py_BuildValue("");
}

static PyMethodDef methods[] = {
    {"sum_by_cell", sum_by_cell, METH_VARARGS, NULL},
    {"sum_by_word", sum_by_word, METH_VARARGS, NULL},
    {"half_gram", half_gram, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sums", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__sums(void) { return PyModule_Create(&module); }
