/* -p log p of many counts at a time, where they are too large for a table. It follows _buffers.h. */
#include <math.h>

#define UNIT 0x1p-56
#if defined(__x86_64__) && defined(__GLIBC__)
#define FOR_WIDE_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_WIDE_VECTORS
#endif

enum { STAGE = 64 };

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
