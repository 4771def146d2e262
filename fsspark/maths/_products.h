/* Products of a sparse matrix with another, or with a dense one. It follows _buffers.h. */

/* `views` are the values, columns and offsets of two sparse matrices, and then the dense one. */
static PyObject *multiply(const Py_buffer *views, Py_ssize_t width) {
    Ragged left = {numbers_in(&views[1]), numbers_in(&views[2])}, right = {numbers_in(&views[4]), numbers_in(&views[5])};
    if (width < 0 || width > INT32_MAX || !in_order(left.offsets, left.items.count) || !in_order(right.offsets, right.items.count) ||
        !all_below(left.items, right.offsets.count - 1) || !all_below(right.items, width) || !holds_doubles(&views[0], left.items.count) ||
        !holds_doubles(&views[3], right.items.count) || !holds_doubles(&views[6], (left.offsets.count - 1) * width))
        return PyErr_Format(PyExc_ValueError, "the matrices do not fit");
    const double *lefts = views[0].buf, *rights = views[3].buf;
    double *out = views[6].buf, *sums;
    if (!ZEROS(width, sums)) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (size_t row = 0; row + 1 < left.offsets.count; row++) {
        for EACH(place, left, row) {
            double value = lefts[place];
            for EACH(at, right, left.items.items[place]) sums[right.items.items[at]] += value * rights[at];
        }
        for (Py_ssize_t at = 0; at < width; sums[at++] = 0) *out++ += sums[at];
    }
    Py_END_ALLOW_THREADS
    free(sums);
    return Py_BuildValue("");
}

static PyObject *add_product(PyObject *module, PyObject *arguments) {
    Py_buffer v[7];
    Py_ssize_t width;
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*y*w*n", &v[0], &v[1], &v[2], &v[3], &v[4], &v[5], &v[6], &width)) return NULL;
    return finished(multiply(v, width), v, 7);
}

/* Lists the rows that hold each wanted column. Those of the column at place p end at ends[p], and place 0 is unused. */
static int32_t *holders_of(Ragged rows, const int32_t *places, size_t *ends, size_t wanted) {
    for (size_t at = 0; at < rows.items.count; at++)
        if (places[rows.items.items[at]]) ends[places[rows.items.items[at]] + 1]++;
    for (size_t place = 1; place <= wanted; place++) ends[place + 1] += ends[place];
    int32_t *holders = malloc(sizeof *holders * (ends[wanted + 1] + 1));
    for (size_t row = 0; holders && row + 1 < rows.offsets.count; row++)
        for EACH(at, rows, row)
            if (places[rows.items.items[at]]) holders[ends[places[rows.items.items[at]]]++] = (int32_t)row;
    return holders;
}

static PyObject *count_together(PyObject *module, PyObject *arguments) {
    Py_buffer v[4];
    Py_ssize_t width;
    if (!PyArg_ParseTuple(arguments, "y*y*y*w*n", &v[0], &v[1], &v[2], &v[3], &width)) return NULL;
    Ragged rows = {numbers_in(&v[0]), numbers_in(&v[1])};
    Numbers wanted = numbers_in(&v[2]);
    if (width < 0 || width > INT32_MAX || !in_order(rows.offsets, rows.items.count) || !all_below(rows.items, width) ||
        !all_below(wanted, width) || numbers_in(&v[3]).count != wanted.count * width || v[3].itemsize != sizeof(uint32_t))
        return finished(PyErr_Format(PyExc_ValueError, "the matrices do not fit"), v, 4);
    int32_t *places, *holders = NULL;
    size_t *ends = NULL;
    Py_BEGIN_ALLOW_THREADS
    if (ZEROS(width, places) && ZEROS(wanted.count, ends)) {
        for (size_t at = 0; at < wanted.count; at++) places[wanted.items[at]] = (int32_t)at + 1;
        holders = holders_of(rows, places, ends, wanted.count);
    }
    for (size_t place = 0; holders && place < wanted.count; place++) {
        uint32_t *counts = (uint32_t *)v[3].buf + place * width;
        for (size_t holder = ends[place]; holder < ends[place + 1]; holder++) {
            if (holder + 1 < ends[place + 1]) __builtin_prefetch(rows.items.items + rows.offsets.items[holders[holder + 1]]);
            _Pragma("GCC unroll 4") for EACH(at, rows, holders[holder]) counts[rows.items.items[at]]++;
        }
    }
    Py_END_ALLOW_THREADS
    PyObject *result = holders ? Py_BuildValue("") : PyErr_NoMemory();
    free(places), free(ends), free(holders);
    return finished(result, v, 4);
}

/* Sixteen columns of a dense matrix's row, which fill two cache lines. Their sums stay in registers. */
enum { LANES = 16 };
typedef double Four __attribute__((vector_size(4 * sizeof(double))));
typedef struct { Four a, b, c, d; } Lanes;

FOR_WIDE_VECTORS static void times_dense(Ragged left, const double *values, const double *dense, size_t rows, size_t width,
                                         Lanes *panel, double *out) {
    for (size_t first = 0; first < width; first += LANES) {
        size_t bytes = sizeof *dense * (width - first < LANES ? width - first : LANES);
        memset(panel, 0, sizeof *panel * rows);
        for (size_t row = 0; row < rows; row++) memcpy(panel + row, dense + row * width + first, bytes);
        for (size_t row = 0; row + 1 < left.offsets.count; row++) {
            Four a = {0}, b = {0}, c = {0}, d = {0};
            for EACH(at, left, row) {
                const Lanes *own = panel + left.items.items[at];
                a += values[at] * own->a, b += values[at] * own->b, c += values[at] * own->c, d += values[at] * own->d;
            }
            memcpy(out + row * width + first, &(Lanes){a, b, c, d}, bytes);
        }
    }
}

static PyObject *dense_product(PyObject *module, PyObject *arguments) {
    Py_buffer v[5];
    Py_ssize_t width;
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*w*n", &v[0], &v[1], &v[2], &v[3], &v[4], &width)) return NULL;
    Ragged left = {numbers_in(&v[1]), numbers_in(&v[2])};
    size_t rows = width > 0 ? v[3].len / sizeof(double) / width : 0;
    if (width < 1 || width > INT32_MAX || !in_order(left.offsets, left.items.count) || !all_below(left.items, rows) ||
        !holds_doubles(&v[0], left.items.count) || !holds_doubles(&v[3], rows * width) || !holds_doubles(&v[4], (left.offsets.count - 1) * width))
        return finished(PyErr_Format(PyExc_ValueError, "the matrices do not fit"), v, 5);
    void *panel;
    if (posix_memalign(&panel, sizeof(Lanes), sizeof(Lanes) * (rows + 1))) return finished(PyErr_NoMemory(), v, 5);
    Py_BEGIN_ALLOW_THREADS
    times_dense(left, v[0].buf, v[3].buf, rows, width, panel, v[4].buf);
    Py_END_ALLOW_THREADS
    free(panel);
    return finished(Py_BuildValue(""), v, 5);
}
