/* What the kernels share: taking NumPy's arrays, and checking them before any is read. */
#define PY_SSIZE_T_CLEAN
#include <patchlevel.h>
#if PY_VERSION_HEX >= 0x030B0000 /* buffers joined the stable ABI in 3.11, unchanged, so one build serves 3.10 too */
#define Py_LIMITED_API 0x030B0000
#endif
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define FOR_WIDE_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_WIDE_VECTORS
#endif

/* Lets go of the buffers of a call, and passes on its result. */
static inline PyObject *finished(PyObject *result, Py_buffer *views, int count) {
    while (count--) PyBuffer_Release(&views[count]);
    return result;
}

typedef struct { const int32_t *items; size_t count; } Numbers;

/* Numbers of another size, or misaligned ones, give one that no check passes. */
static inline Numbers numbers_in(const Py_buffer *view) {
    static const int32_t wrong = -1;
    int fit = view->itemsize == sizeof(int32_t) && !(view->len && (uintptr_t)view->buf % sizeof(int32_t));
    return fit ? (Numbers){view->buf, view->len / sizeof(int32_t)} : (Numbers){&wrong, 1};
}

static inline int in_order(Numbers offsets, size_t size) {
    for (size_t at = 0; at < offsets.count; at++)
        if (offsets.items[at] < (at ? offsets.items[at - 1] : 0) || (size_t)offsets.items[at] > size) return 0;
    return offsets.count > 0;
}

static inline int all_below(Numbers numbers, size_t limit) {
    uint32_t highest = 0;
    for (size_t at = 0; at < numbers.count; at++) highest = (uint32_t)numbers.items[at] > highest ? (uint32_t)numbers.items[at] : highest;
    return !numbers.count || (highest < limit && highest <= INT32_MAX);
}

static inline int holds_doubles(const Py_buffer *view, size_t count) {
    return view->itemsize == sizeof(double) && (size_t)view->len / sizeof(double) == count && !(count && (uintptr_t)view->buf % sizeof(double));
}

/* Row r is items[offsets[r]:offsets[r + 1]]. */
typedef struct { Numbers items, offsets; } Ragged;
#define EACH(at, ragged, row) (int32_t at = (ragged).offsets.items[row], stop = (ragged).offsets.items[(row) + 1]; at < stop; at++)
