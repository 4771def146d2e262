/* Cuts UTF-8 texts into chunks at ASCII separators, numbers the distinct chunks, and counts their words.
 *
 * It knows no rules of language: what a chunk means is decided in Python, once for each distinct chunk.
 * See chunks.py, which also holds the plain path that must lead to the same words.
 */
#include "../maths/_buffers.h"
#include <sys/mman.h>

#if defined(__SSE2__) && !defined(FSSPARK_SCALAR)
#include <emmintrin.h>
#elif defined(__aarch64__) && !defined(FSSPARK_SCALAR)
#include <arm_neon.h>
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !defined(__SIZEOF_INT128__)
#error "The kernel needs a little-endian 64-bit processor. The plain path serves on others."
#endif

enum { OTHER, SEPARATOR, UNSPACED }; /* the kinds of characters, as in chunks.py */
enum { FINE, NO_MEMORY, OVER_LIMIT }; /* how work has ended */
enum { BLOCK = 64, PADDING = 2 * BLOCK, AT_ONCE = 128, HUGE_PAGE = 2 << 20 };

/* A chunk of up to 16 bytes is its own key. A longer one has its keyed hash, and then its length under a zero byte,
 * with which no short one starts. */
typedef struct { uint64_t low, high; } Key;
typedef struct { const uint8_t *start; size_t length; } Span;
typedef struct { Key key; const uint8_t *start; size_t length; uint64_t hash; } Chunk;
typedef struct { Key key; uint32_t number, row; } Slot; /* 1 + a chunk's number, or 0; and the last text to hold it */
typedef struct { uint8_t *bytes; size_t size, capacity; } Buffer;

typedef struct {
    uint64_t secret[2];     /* random, so that no text can be made to collide */
    uint8_t kinds[1 << 16]; /* of the first code points */
    Slot *slots;            /* open addressing */
    size_t mask, count;
    Buffer text, starts;    /* of the distinct chunks */
    Buffer ids, rows, copy; /* of one batch */
    Span waiting[AT_ONCE];  /* chunks that are yet to be numbered */
    size_t many_waiting;
    size_t given;           /* how many numbers earlier batches had */
    uint32_t row;           /* from 1 */
    int repeats, failed;
    int busy;               /* while a thread works on it without the GIL */
} Counter;

/* A new bytes object. The format y# will not do: built with 3.13's headers, it fails on older Pythons (gh-104922). */
#define BYTES(buffer, from) PyBytes_FromStringAndSize((buffer).bytes ? (const char *)(buffer).bytes + (from) : "", (Py_ssize_t)((buffer).size - (from)))

static inline void *extend(Buffer *buffer, size_t size) {
    if (buffer->size + size > buffer->capacity) {
        size_t capacity = 2 * (buffer->size + size) + 4096;
        uint8_t *bytes = realloc(buffer->bytes, capacity);
        if (!bytes) return NULL;
        buffer->bytes = bytes, buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

static inline void append(Counter *counter, Buffer *buffer, const void *bytes, size_t size) {
    void *end = extend(buffer, size);
    if (end) memcpy(end, bytes, size);
    else counter->failed = NO_MEMORY;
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
    size_t mask = 2 * counter->mask + 1, size = (mask + 1) * sizeof(Slot);
    void *memory;
    if (posix_memalign(&memory, size < HUGE_PAGE ? 64 : HUGE_PAGE, size)) { counter->failed = NO_MEMORY; return; }
#ifdef MADV_HUGEPAGE
    if (size >= HUGE_PAGE) madvise(memory, size, MADV_HUGEPAGE); /* random lookups then miss fewer page tables */
#endif
    Slot *slots = memory;
    for (size_t at = 0; at <= mask; at++) slots[at].number = 0; /* with calloc, each page would fault twice */
    for (const Slot *old = counter->slots; old <= counter->slots + counter->mask; old++) {
        if (!old->number) continue;
        size_t at = hash_of(counter, old->key) & mask;
        while (slots[at].number) at = (at + 1) & mask;
        slots[at] = *old;
    }
    free(counter->slots);
    counter->slots = slots, counter->mask = mask;
}

/* The chunk's slot, or NULL on a failure. */
static inline Slot *slot_of(Counter *counter, const Chunk *chunk) {
    size_t at = chunk->hash & counter->mask;
    for (; counter->slots[at].number; at = (at + 1) & counter->mask) {
        uint32_t id = counter->slots[at].number - 1;
        Key known = counter->slots[at].key;
        if (known.low == chunk->key.low && known.high == chunk->key.high &&
            (chunk->length <= 16 ||
             !memcmp(counter->text.bytes + ((int32_t *)counter->starts.bytes)[id], chunk->start, chunk->length)))
            return &counter->slots[at];
    }
    append(counter, &counter->text, chunk->start, chunk->length);
    int32_t end = (int32_t)counter->text.size;
    append(counter, &counter->starts, &end, sizeof end);
    if (counter->text.size > INT32_MAX) counter->failed = OVER_LIMIT;
    if (counter->failed) return NULL;
    counter->slots[at] = (Slot){chunk->key, (uint32_t)++counter->count, 0};
    return &counter->slots[at];
}

/* Numbers the chunks that are waiting. All their slots are asked for first, so that they come from memory together. */
static void finish(Counter *counter) {
    Chunk chunks[AT_ONCE];
    size_t many = counter->many_waiting, kept = 0;
    uint32_t row = counter->row, repeats = counter->repeats;
    int32_t *ids = counter->failed ? NULL : extend(&counter->ids, sizeof(int32_t[AT_ONCE]));
    counter->many_waiting = 0;
    if (ids && 2 * (counter->count + many) > counter->mask) grow(counter);
    if (!ids && !counter->failed) counter->failed = NO_MEMORY;
    if (counter->failed) return;
    for (size_t at = 0; at < many; at++) {
        Span span = counter->waiting[at];
        Key key = span.length <= 16 ? first_bytes(span.start, span.length) : long_key(counter, span.start, span.length);
        chunks[at] = (Chunk){key, span.start, span.length, hash_of(counter, key)};
        __builtin_prefetch(&counter->slots[chunks[at].hash & counter->mask]);
        __builtin_prefetch(&counter->slots[chunks[at].hash & counter->mask] + 1); /* a slot may lie across two cache lines */
    }
    for (size_t at = 0; at < many; at++) {
        Slot *slot = slot_of(counter, &chunks[at]);
        if (!slot) return;
        ids[kept] = (int32_t)slot->number - 1;
        kept += repeats | (slot->row != row);
        slot->row = row;
    }
    counter->ids.size -= sizeof *ids * (AT_ONCE - kept);
}

static inline void add(Counter *counter, const uint8_t *start, size_t length) {
    counter->waiting[counter->many_waiting++] = (Span){start, length};
    if (counter->many_waiting == AT_ONCE) finish(counter);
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
    finish(counter);
}

static void cut_all(Counter *counter, const uint8_t *data, const int32_t *offsets, size_t texts) {
    counter->given += counter->ids.size / sizeof(int32_t);
    counter->ids.size = counter->rows.size = 0;
    for (size_t row = 0; row < texts && !counter->failed; row++) {
        size_t size = (size_t)(offsets[row + 1] - offsets[row]);
        counter->copy.size = 0;
        uint8_t *copy = extend(&counter->copy, 2 * (size + PADDING));
        if (!copy) { counter->failed = NO_MEMORY; break; }
        memcpy(copy, data + offsets[row], size);
        memset(copy + size, 0, PADDING);
        counter->row++;
        cut(counter, copy, size);
        size_t end = counter->given + counter->ids.size / sizeof(int32_t);
        append(counter, &counter->rows, &(int32_t){(int32_t)end}, sizeof(int32_t));
        if (end > INT32_MAX || counter->row == UINT32_MAX) counter->failed = OVER_LIMIT;
    }
}

static void free_counter(Counter *counter) {
    void *held[] = {counter->slots, counter->text.bytes, counter->starts.bytes, counter->ids.bytes, counter->rows.bytes, counter->copy.bytes, counter};
    for (size_t at = 0; at < sizeof held / sizeof *held; at++) free(held[at]);
}

static void release(PyObject *capsule) { free_counter(PyCapsule_GetPointer(capsule, "Counter")); }

static PyObject *failure(int how, const char *limit) {
    return how == OVER_LIMIT ? PyErr_Format(PyExc_OverflowError, "the kernel's limit is %s", limit) : PyErr_NoMemory();
}

static PyObject *new_table(const Py_buffer *kinds, const Py_buffer *secret, int repeats) {
    if (kinds->itemsize != 1 || kinds->len != 1 << 16 || secret->len != 16)
        return PyErr_Format(PyExc_ValueError, "the kinds or the secret do not fit");
    Counter *counter = calloc(1, sizeof *counter);
    if (!counter) return PyErr_NoMemory();
    memcpy(counter->kinds, kinds->buf, sizeof counter->kinds);
    memcpy(counter->secret, secret->buf, sizeof counter->secret);
    counter->repeats = repeats, counter->mask = (1 << 12) - 1;
    counter->slots = calloc(counter->mask + 1, sizeof *counter->slots);
    append(counter, &counter->starts, &(int32_t){0}, sizeof(int32_t));
    PyObject *capsule = counter->slots && !counter->failed ? PyCapsule_New(counter, "Counter", release) : PyErr_NoMemory();
    if (!capsule) free_counter(counter);
    return capsule;
}

static PyObject *table(PyObject *module, PyObject *arguments) {
    Py_buffer views[2];
    int repeats;
    if (!PyArg_ParseTuple(arguments, "y*y*p", &views[0], &views[1], &repeats)) return NULL;
    return finished(new_table(&views[0], &views[1], repeats), views, 2);
}

static PyObject *cut_into(Counter *counter, const Py_buffer *data, Numbers offsets) {
    if (!counter) return NULL;
    if (counter->busy) return PyErr_Format(PyExc_RuntimeError, "another thread is using this table");
    if (data->itemsize != 1 || !in_order(offsets, data->len)) return PyErr_Format(PyExc_ValueError, "the bytes or their offsets do not fit");
    size_t text = counter->text.size, starts = counter->starts.size;
    counter->busy = 1;
    Py_BEGIN_ALLOW_THREADS
    cut_all(counter, data->buf, offsets.items, offsets.count - 1);
    Py_END_ALLOW_THREADS
    PyObject *result = counter->failed
        ? failure(counter->failed, "2^31 chunks, 2^32 texts and 2 GB of distinct chunks in one table")
        : Py_BuildValue("NNNN", BYTES(counter->text, text), BYTES(counter->starts, starts), BYTES(counter->ids, 0), BYTES(counter->rows, 0));
    counter->busy = 0;
    return result;
}

static PyObject *chunks(PyObject *module, PyObject *arguments) {
    PyObject *capsule;
    Py_buffer views[2];
    if (!PyArg_ParseTuple(arguments, "Oy*y*", &capsule, &views[0], &views[1])) return NULL;
    return finished(cut_into(PyCapsule_GetPointer(capsule, "Counter"), &views[0], numbers_in(&views[1])), views, 2);
}

static PyObject *find_all(const Py_buffer *data, char wanted) {
    if (data->itemsize != 1 || data->len > INT32_MAX) return PyErr_Format(PyExc_ValueError, "the bytes do not fit");
    Buffer found = {0};
    const char *first = data->buf, *end = first + data->len;
    for (const char *at = first; at < end && (at = memchr(at, wanted, end - at)); at++) {
        int32_t *place = extend(&found, sizeof *place);
        if (!place) return free(found.bytes), PyErr_NoMemory();
        *place = (int32_t)(at - first);
    }
    PyObject *result = BYTES(found, 0);
    free(found.bytes);
    return result;
}

static PyObject *places(PyObject *module, PyObject *arguments) {
    Py_buffer view;
    char wanted;
    if (!PyArg_ParseTuple(arguments, "y*c", &view, &wanted)) return NULL;
    return finished(find_all(&view, wanted), &view, 1);
}

typedef struct { int32_t visit, count; } Word;

/* For each chunk, its only word; `width` if it has none; or -1 if it has several, which is rare. */
static int32_t *only_words(Ragged chunks, int32_t width) {
    int32_t *only = malloc(sizeof *only * chunks.offsets.count);
    for (size_t at = 0; only && at + 1 < chunks.offsets.count; at++) {
        int32_t start = chunks.offsets.items[at], many = chunks.offsets.items[at + 1] - start;
        only[at] = many == 1 ? chunks.items.items[start] : many ? -1 : width;
    }
    return only;
}

/* Whether a word is new to a text or a group is too hard to predict to branch on. Gives 1 if it is new to the group. */
static inline int count_word(Word *word, int32_t visit, int repeats, uint64_t weight, uint64_t *sum) {
    int counted = repeats | (word->visit != visit), is_new = !word->count;
    if (sum) *sum += counted * weight;
    word->count += counted, word->visit = visit;
    return is_new;
}

/* Without weights, `sums` is NULL. */
static inline int count_words(const Ragged levels[3], const int32_t *only, size_t width, int repeats, Word *words,
                              const uint64_t *weights, uint64_t *sums, Buffer out[4]) {
    Ragged groups = levels[0], texts = levels[1], chunks = levels[2];
    size_t size = 0;
    int32_t *ends = extend(&out[2], 4 * groups.offsets.count);
    if (!ends) return NO_MEMORY;
    ends[0] = 0;
    for (size_t group = 0; group + 1 < groups.offsets.count; ends[++group] = (int32_t)size) {
        int32_t *counts = extend(&out[0], 4 * width + 4), *found = extend(&out[1], 4 * width + 4), many = 0;
        uint64_t *weighed = sums ? extend(&out[3], 8 * width + 8) : NULL;
        if (!counts || !found || (sums && !weighed)) return NO_MEMORY;
        if (size + width > INT32_MAX) return OVER_LIMIT;
        words[width].count = 1; /* so that "no word" is never new */
        for EACH(member, groups, group) {
            int32_t text = groups.items.items[member];
            uint64_t weight = sums ? weights[text] : 0;
            for EACH(place, texts, text) {
                int32_t chunk = texts.items.items[place], word = found[many] = only[chunk];
                if (word >= 0) many += count_word(words + word, member + 1, repeats, weight, sums ? sums + word : NULL);
                else for EACH(at, chunks, chunk) {
                    word = found[many] = chunks.items.items[at];
                    many += count_word(words + word, member + 1, repeats, weight, sums ? sums + word : NULL);
                }
            }
        }
        for (int32_t at = 0; at < many; at++) counts[at] = words[found[at]].count, words[found[at]].count = 0;
        for (int32_t at = 0; sums && at < many; at++) weighed[at] = sums[found[at]], sums[found[at]] = 0;
        out[0].size = out[1].size = 4 * (size += many), out[3].size = sums ? 8 * size : 0;
    }
    return FINE;
}

static PyObject *count_all(const Py_buffer *views, Py_ssize_t width, int repeats, const Py_buffer *weights) {
    int failed = NO_MEMORY;
    Ragged levels[3];
    for (int at = 2; at >= 0; at--) {
        Ragged level = levels[at] = (Ragged){numbers_in(&views[2 * at]), numbers_in(&views[2 * at + 1])};
        if (width < 0 || width > INT32_MAX || !in_order(level.offsets, level.items.count) ||
            !all_below(level.items, at == 2 ? (size_t)width : levels[at + 1].offsets.count - 1))
            return PyErr_Format(PyExc_ValueError, "the numbers or their offsets do not fit");
    }
    if (weights && (weights->itemsize != 8 || (uintptr_t)weights->buf % 8 || (size_t)weights->len != 8 * (levels[1].offsets.count - 1)))
        return PyErr_Format(PyExc_ValueError, "the weights do not fit");
    Word *words = calloc(width + 1, sizeof *words);
    uint64_t *sums = weights ? calloc(width + 1, sizeof *sums) : NULL;
    Buffer out[4] = {{0}};
    Py_BEGIN_ALLOW_THREADS
    int32_t *only = only_words(levels[2], (int32_t)width);
    if (only && words && !weights) failed = count_words(levels, only, width, repeats, words, NULL, NULL, out);
    if (only && words && sums) failed = count_words(levels, only, width, repeats, words, weights->buf, sums, out);
    free(only);
    Py_END_ALLOW_THREADS
    PyObject *result = failed ? failure(failed, "2^31 counts in one call")
                              : weights ? Py_BuildValue("NNNN", BYTES(out[0], 0), BYTES(out[1], 0), BYTES(out[2], 0), BYTES(out[3], 0))
                              : Py_BuildValue("NNN", BYTES(out[0], 0), BYTES(out[1], 0), BYTES(out[2], 0));
    free(words), free(sums), free(out[0].bytes), free(out[1].bytes), free(out[2].bytes), free(out[3].bytes);
    return result;
}

static PyObject *counts(PyObject *module, PyObject *arguments) {
    Py_buffer views[7] = {{0}};
    Py_ssize_t width;
    int repeats;
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*y*np|y*", &views[0], &views[1], &views[2], &views[3], &views[4], &views[5], &width, &repeats, &views[6]))
        return NULL;
    return finished(count_all(views, width, repeats, views[6].obj ? &views[6] : NULL), views, 7);
}

static PyMethodDef functions[] = {
    {"table", table, METH_VARARGS,
     "table(kinds, secret, repeats): an empty table of chunks, for one thread at a time. Without `repeats`, it gives a "
     "chunk once for each text that holds it."},
    {"chunks", chunks, METH_VARARGS,
     "chunks(table, data, offsets): the bytes and the ends of the chunks that are new to the table, the number of every "
     "chunk in order, and where each text's numbers end. Ends count from the table's first batch. All numbers are int32."},
    {"places", places, METH_VARARGS, "places(data, byte): where the byte occurs, as int32."},
    {"counts", counts, METH_VARARGS,
     "counts(texts, offsets, chunks, offsets, words, offsets, width, repeats[, weights]): from the texts of each group, the chunks "
     "of each text and the words of each chunk, the data, indices and indptr of a sparse matrix of groups by words. "
     "Without `repeats`, a word counts once in each text. All numbers are int32. With an int64 weight for each text, the "
     "sums of the weights follow, as another data."},
    {0},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernel", .m_methods = functions};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModule_Create(&definition); }
