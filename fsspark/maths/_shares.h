/* -p log p of many counts at a time, where they are too large for a table. It follows _buffers.h. */
#include <math.h>

#define UNIT 0x1p-56

enum { STAGE = 256 };
typedef union { double real; uint64_t bits; } Number;
static const double SERIES[] = {2.885390081777927, 0.9617966939243345, 0.5770780172463286, 0.4121984020482752,
                                0.32061638813224547, 0.2614442493522915, 0.24291608539875345};

/* `plain_shares` of information.py, operation for operation. No product may be fused with a sum.
 * Each operation waits for the last, so a processor gets through short loops far sooner than through one long one. */
FOR_WIDE_VECTORS static void to_shares(double *counts, size_t all, double n) {
    const Number lowest = {n * 0.7071067811865476};
    double s[STAGE], powers[STAGE], scale = -1 / (n * UNIT);
    for (size_t many; (many = all < STAGE ? all : STAGE); counts += many, all -= many) {
        for (size_t at = 0; at < many; at++) {
            Number count = {counts[at]}, near_n, power;
            uint64_t biased = (count.bits - lowest.bits + (2048ull << 52)) >> 52;
            near_n.bits = count.bits - ((biased - 2048) << 52), power.bits = biased | 0x4330000000000000;
            s[at] = (near_n.real - n) / (near_n.real + n), powers[at] = power.real - (0x1p52 + 2048);
        }
        for (size_t at = 0; at < many; at++) {
            double z = s[at] * s[at], zz = z * z, series = SERIES[6];
            for (int low = 4; low >= 0; low -= 2) series = series * zz + (SERIES[low] + z * SERIES[low + 1]);
            counts[at] = (powers[at] + s[at] * series) * counts[at] * scale;
        }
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
