/* Cuts UTF-8 texts into chunks at ASCII separators, and numbers the distinct chunks.
 *
 * It knows no rules of language: what a chunk means is decided in Python, once for each distinct chunk.
 * See chunks.py, which also holds the plain path that must lead to the same words.
 */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__SSE2__) && !defined(FSSPARK_SCALAR)
#include <emmintrin.h>
#elif defined(__aarch64__) && !defined(FSSPARK_SCALAR)
#include <arm_neon.h>
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !defined(__SIZEOF_INT128__)
#error "The kernel needs a little-endian 64-bit processor. The plain path serves on others."
#endif

enum { OTHER, SEPARATOR, UNSPACED }; /* the kinds of characters, as in chunks.py */
enum { BLOCK = 64, PADDING = 2 * BLOCK, AHEAD = 16 };

/* A chunk of up to 16 bytes is its own key. A longer one has its keyed hash, and then its length under a zero byte,
 * with which no short one starts. */
typedef struct { uint64_t low, high; } Key;
typedef struct { Key key; const uint8_t *start; size_t length; uint64_t hash; } Chunk;
typedef struct __attribute__((packed)) { Key key; uint32_t number; } Slot; /* 1 + a chunk's number, or 0 */
typedef struct { uint8_t *bytes; size_t size, capacity; } Buffer;

typedef struct {
    uint64_t secret[2];   /* random, so that no text can be made to collide */
    const uint8_t *kinds; /* of the first 65,536 code points */
    Slot *slots;          /* open addressing */
    size_t mask, count;
    Buffer text, starts, ids;
    Chunk waiting[AHEAD]; /* chunks whose slots are being fetched from memory */
    size_t begun, finished;
    int failed;
} Counter;

static inline void *extend(Counter *counter, Buffer *buffer, size_t size) {
    if (buffer->size + size > buffer->capacity) {
        size_t capacity = 2 * (buffer->size + size) + 4096;
        uint8_t *bytes = realloc(buffer->bytes, capacity);
        if (!bytes) { counter->failed = 1; return NULL; }
        buffer->bytes = bytes, buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

static inline void append(Counter *counter, Buffer *buffer, const void *bytes, size_t size) {
    void *end = extend(counter, buffer, size);
    if (end) memcpy(end, bytes, size);
}

static inline uint64_t fold(uint64_t one, uint64_t other) {
    unsigned __int128 product = (unsigned __int128)one * other;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_of(const Counter *counter, Key key) {
    return fold(fold(key.low ^ counter->secret[0], key.high ^ counter->secret[1]), 0x9E3779B97F4A7C15u);
}

/* The first bytes, up to 16, and then zeros. The text is padded, so all 16 can be read. */
static inline Key first_bytes(const uint8_t *start, size_t length) {
    static const uint8_t ones[32] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    Key key, mask;
    memcpy(&key, start, 16);
    memcpy(&mask, ones + 16 - (length < 16 ? length : 16), 16);
    return (Key){key.low & mask.low, key.high & mask.high};
}

static Key long_key(const Counter *counter, const uint8_t *start, size_t length) {
    uint64_t hash = 0;
    for (size_t at = 0; at < length; at += 16) {
        Key part = first_bytes(start + at, length - at);
        hash = hash_of(counter, (Key){part.low ^ hash, part.high});
    }
    return (Key){(uint64_t)length << 8, hash};
}

static void grow(Counter *counter) {
    size_t mask = 2 * counter->mask + 1;
    Slot *slots = calloc(mask + 1, sizeof *slots);
    if (!slots) { counter->failed = 1; return; }
    for (const Slot *old = counter->slots; old <= counter->slots + counter->mask; old++) {
        if (!old->number) continue;
        size_t at = hash_of(counter, old->key) & mask;
        while (slots[at].number) at = (at + 1) & mask;
        slots[at] = *old;
    }
    free(counter->slots);
    counter->slots = slots, counter->mask = mask;
}

static inline int32_t number_of(Counter *counter, const Chunk *chunk) {
    size_t at = chunk->hash & counter->mask;
    for (; counter->slots[at].number; at = (at + 1) & counter->mask) {
        uint32_t id = counter->slots[at].number - 1;
        Key known = counter->slots[at].key;
        if (known.low == chunk->key.low && known.high == chunk->key.high &&
            (chunk->length <= 16 ||
             !memcmp(counter->text.bytes + ((int32_t *)counter->starts.bytes)[id], chunk->start, chunk->length)))
            return (int32_t)id;
    }
    append(counter, &counter->text, chunk->start, chunk->length);
    int32_t end = (int32_t)counter->text.size;
    append(counter, &counter->starts, &end, sizeof end);
    if (counter->text.size > INT32_MAX) counter->failed = 1;
    if (counter->failed) return 0;
    counter->slots[at] = (Slot){chunk->key, (uint32_t)++counter->count};
    if (2 * counter->count > counter->mask) grow(counter);
    return (int32_t)counter->count - 1;
}

static inline void finish_one(Counter *counter) {
    const Chunk *chunk = &counter->waiting[counter->finished++ % AHEAD];
    if (counter->failed) return;
    int32_t id = number_of(counter, chunk);
    append(counter, &counter->ids, &id, sizeof id);
}

static inline void add(Counter *counter, const uint8_t *start, size_t length) {
    if (counter->begun - counter->finished == AHEAD) finish_one(counter);
    Key key = length <= 16 ? first_bytes(start, length) : long_key(counter, start, length);
    uint64_t hash = hash_of(counter, key);
    __builtin_prefetch(&counter->slots[hash & counter->mask]);
    counter->waiting[counter->begun++ % AHEAD] = (Chunk){key, start, length, hash};
}

/* The kind of the three-byte character that starts here. Any other character is of the kind OTHER. */
static inline int kind_at(const Counter *counter, const uint8_t *at, const uint8_t *end) {
    if (end - at < 3 || (at[0] & 0xF0) != 0xE0) return OTHER;
    return counter->kinds[(at[0] & 15) << 12 | (at[1] & 63) << 6 | (at[2] & 63)];
}

/* A chunk of only ASCII, separators and unspaced characters is cut further: a run of unspaced ones into pairs.
 * Any other is taken as it was written, `shift` bytes further on: a capital may compose with a mark in its own way. */
static void add_beyond_ascii(Counter *counter, const uint8_t *start, const uint8_t *end, size_t shift) {
    for (const uint8_t *at = start; at < end; at += *at < 128 ? 1 : 3)
        if (*at >= 128 && kind_at(counter, at, end) == OTHER) { add(counter, start + shift, end - start); return; }
    while (start < end) {
        const uint8_t *stop = start;
        while (stop < end && *stop < 128) stop++;
        if (stop > start) { add(counter, start, stop - start); start = stop; continue; }
        while (kind_at(counter, stop, end) == UNSPACED) stop += 3;
        if (stop - start == 3) add(counter, start, 3);
        for (; stop - start >= 6; start += 3) add(counter, start, 6);
        start = stop > start ? stop : start + 3;
    }
}

/* Puts a block's ASCII letters in lower case. Gives a bit for each letter, digit or byte beyond ASCII. */
static inline uint64_t classify(uint8_t *block) {
    uint64_t inside = 0;
#if defined(__SSE2__) && !defined(FSSPARK_SCALAR)
    for (int at = 0; at < BLOCK; at += 16) {
        __m128i bytes = _mm_loadu_si128((__m128i *)(block + at)), lower = _mm_or_si128(bytes, _mm_set1_epi8(32));
        __m128i letter = _mm_and_si128(_mm_cmpgt_epi8(lower, _mm_set1_epi8('a' - 1)), _mm_cmplt_epi8(lower, _mm_set1_epi8('z' + 1)));
        __m128i digit = _mm_and_si128(_mm_cmpgt_epi8(bytes, _mm_set1_epi8('0' - 1)), _mm_cmplt_epi8(bytes, _mm_set1_epi8('9' + 1)));
        _mm_storeu_si128((__m128i *)(block + at), _mm_or_si128(bytes, _mm_and_si128(letter, _mm_set1_epi8(32))));
        inside |= (uint64_t)_mm_movemask_epi8(_mm_or_si128(_mm_or_si128(letter, digit), bytes)) << at;
    }
#elif defined(__aarch64__) && !defined(FSSPARK_SCALAR)
    const uint8x16_t places = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    for (int at = 0; at < BLOCK; at += 16) {
        uint8x16_t bytes = vld1q_u8(block + at), lower = vorrq_u8(bytes, vdupq_n_u8(32));
        uint8x16_t letter = vcltq_u8(vsubq_u8(lower, vdupq_n_u8('a')), vdupq_n_u8(26));
        uint8x16_t digit = vcltq_u8(vsubq_u8(bytes, vdupq_n_u8('0')), vdupq_n_u8(10));
        vst1q_u8(block + at, vbslq_u8(letter, lower, bytes));
        uint8x16_t bits = vandq_u8(vorrq_u8(vorrq_u8(letter, digit), vcgeq_u8(bytes, vdupq_n_u8(128))), places);
        inside |= ((uint64_t)vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8) << at;
    }
#else
    for (int at = 0; at < BLOCK; at++) {
        int letter = (uint8_t)((block[at] | 32) - 'a') < 26;
        block[at] |= letter << 5;
        inside |= (uint64_t)(letter || (uint8_t)(block[at] - '0') < 10 || block[at] >= 128) << at;
    }
#endif
    return inside;
}

/* `text` is a copy that may be changed, followed by PADDING zeros, and then by room for as much again. */
static void cut(Counter *counter, uint8_t *text, size_t size) {
    uint64_t open = 0, all = 0;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t bytes;
        memcpy(&bytes, text + at, 8);
        all |= bytes;
    }
    int ascii = !(all & 0x8080808080808080u);
    if (!ascii) memcpy(text + size + PADDING, text, size + PADDING);
    const uint8_t *start = text;
    for (size_t at = 0; at <= size; at += BLOCK) {
        uint64_t inside = classify(text + at), before = inside << 1 | open;
        uint64_t starts = inside & ~before, ends = ~inside & before;
        for (; ends; ends &= ends - 1, open = 0) {
            if (!open) start = text + at + __builtin_ctzll(starts), starts &= starts - 1;
            const uint8_t *end = text + at + __builtin_ctzll(ends);
            if (ascii) add(counter, start, end - start);
            else add_beyond_ascii(counter, start, end, size + PADDING);
        }
        if (starts) start = text + at + __builtin_ctzll(starts);
        open = inside >> 63;
    }
    while (counter->finished < counter->begun) finish_one(counter);
}

static void cut_all(Counter *counter, const uint8_t *data, const int32_t *offsets, size_t texts, Buffer *rows) {
    Buffer copy = {0};
    int32_t chunks = 0;
    counter->mask = (1 << 12) - 1;
    counter->slots = calloc(counter->mask + 1, sizeof *counter->slots);
    counter->failed = !counter->slots;
    append(counter, &counter->starts, &chunks, sizeof chunks);
    append(counter, rows, &chunks, sizeof chunks);
    for (size_t row = 0; row < texts && !counter->failed; row++) {
        size_t size = (size_t)(offsets[row + 1] - offsets[row]);
        copy.size = 0;
        if (!extend(counter, &copy, 2 * (size + PADDING))) break;
        memcpy(copy.bytes, data + offsets[row], size);
        memset(copy.bytes + size, 0, PADDING);
        cut(counter, copy.bytes, size);
        chunks = (int32_t)(counter->ids.size / sizeof chunks);
        append(counter, rows, &chunks, sizeof chunks);
    }
    free(copy.bytes);
}

static int in_order(const int32_t *offsets, size_t count, size_t size) {
    for (size_t at = 0; at < count; at++)
        if (offsets[at] < (at ? offsets[at - 1] : 0) || (size_t)offsets[at] > size) return 0;
    return count > 0;
}

static PyObject *chunks(PyObject *module, PyObject *arguments) {
    const char *data, *offsets, *kinds, *secret;
    Py_ssize_t size, offsets_size, kinds_size, secret_size;
    if (!PyArg_ParseTuple(arguments, "y#y#y#y#", &data, &size, &offsets, &offsets_size, &kinds, &kinds_size, &secret, &secret_size))
        return NULL;
    if (kinds_size != 1 << 16 || secret_size != 16 || (uintptr_t)offsets % 4 ||
        !in_order((const int32_t *)offsets, offsets_size / 4, size))
        return PyErr_Format(PyExc_ValueError, "the offsets, the kinds or the secret do not fit");
    Counter counter = {.kinds = (const uint8_t *)kinds};
    Buffer rows = {0};
    memcpy(counter.secret, secret, 16);
    Py_BEGIN_ALLOW_THREADS
    cut_all(&counter, (const uint8_t *)data, (const int32_t *)offsets, offsets_size / 4 - 1, &rows);
    Py_END_ALLOW_THREADS
#define BYTES(buffer) ((buffer).bytes ? (const char *)(buffer).bytes : ""), (Py_ssize_t)(buffer).size
    PyObject *result = counter.failed ? PyErr_NoMemory()
        : Py_BuildValue("y#y#y#y#", BYTES(counter.text), BYTES(counter.starts), BYTES(counter.ids), BYTES(rows));
    void *held[] = {counter.slots, counter.text.bytes, counter.starts.bytes, counter.ids.bytes, rows.bytes};
    for (size_t at = 0; at < sizeof held / sizeof *held; at++) free(held[at]);
    return result;
}

typedef struct { const int32_t *items; size_t count; } Numbers;

static int all_below(Numbers numbers, size_t limit) {
    int fits = 1;
    for (size_t at = 0; at < numbers.count; at++) fits &= (uint32_t)numbers.items[at] < limit;
    return fits;
}

/* `last` is where each word was last written, plus 1. Whether that was in this row is too hard to predict to branch on. */
static size_t count_words(Numbers ids, Numbers rows, Numbers words, Numbers starts, int32_t *last, int32_t *found, int32_t *counts, int32_t *ends) {
    int32_t size = ends[0] = 0;
    for (size_t row = 1; row < rows.count; ends[row++] = size)
        for (int32_t first = size, at = rows.items[row - 1]; at < rows.items[row]; at++)
            for (int32_t next = starts.items[ids.items[at]], stop = starts.items[ids.items[at] + 1]; next < stop; next++) {
                int32_t word = words.items[next], fresh = last[word] <= first;
                int32_t place = last[word] - 1 + (-fresh & (size + 1 - last[word]));
                counts[size] = 0;
                found[place] = word, counts[place]++, last[word] = place + 1, size += fresh;
            }
    return size;
}

static PyObject *bags(PyObject *module, PyObject *arguments) {
    const char *bytes[4];
    Py_ssize_t sizes[4], width;
    if (!PyArg_ParseTuple(arguments, "y#y#y#y#n", bytes, sizes, bytes + 1, sizes + 1, bytes + 2, sizes + 2, bytes + 3, sizes + 3, &width))
        return NULL;
    Numbers given[4];
    uintptr_t misaligned = 0;
    for (int at = 0; at < 4; at++) given[at] = (Numbers){(const int32_t *)bytes[at], sizes[at] / 4}, misaligned |= sizes[at] ? (uintptr_t)bytes[at] % 4 : 0;
    Numbers ids = given[0], rows = given[1], words = given[2], starts = given[3];
    if (misaligned || width < 0 || !in_order(rows.items, rows.count, ids.count) || !in_order(starts.items, starts.count, words.count) ||
        !all_below(ids, starts.count - 1) || !all_below(words, width))
        return PyErr_Format(PyExc_ValueError, "the numbers or their offsets do not fit");
    size_t most = 1, size;
    for (size_t at = 0; at < ids.count; at++) most += starts.items[ids.items[at] + 1] - starts.items[ids.items[at]];
    int32_t *last = most > INT32_MAX ? NULL : calloc(width + 2 * most + rows.count, sizeof *last);
    if (!last) return PyErr_NoMemory();
    int32_t *found = last + width, *counts = found + most, *ends = counts + most;
    Py_BEGIN_ALLOW_THREADS
    size = count_words(ids, rows, words, starts, last, found, counts, ends);
    Py_END_ALLOW_THREADS
    PyObject *result = Py_BuildValue("y#y#y#", counts, (Py_ssize_t)(4 * size), found, (Py_ssize_t)(4 * size), ends, (Py_ssize_t)(4 * rows.count));
    free(last);
    return result;
}

static PyMethodDef functions[] = {
    {"bags", bags, METH_VARARGS,
     "bags(ids, rows, words, starts, width): from the chunks of each row and the words of each chunk, the data, "
     "indices and indptr of a sparse matrix of how often each row holds each word. All are int32."},
    {"chunks", chunks, METH_VARARGS,
     "chunks(data, offsets, kinds, secret): the bytes and the offsets of the distinct chunks, the number of every chunk "
     "in order, and where each text's numbers start. Offsets and numbers are int32."},
    {0},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernel", .m_methods = functions};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModule_Create(&definition); }
