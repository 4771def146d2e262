"""Cutting text into chunks at ASCII separators, by the compiled kernel where it was built and else by Arrow.

A chunk holds whole words, so its words do not depend on its neighbours. The two paths may cut a text into different
chunks, but they lead to the same words.
"""

import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, presence, unpack, weigh_columns
from fsspark.maths.compiled import load_kernel
from fsspark.maths.ragged import Ragged

_kernel = load_kernel("fsspark.text", "_kernel")
KERNEL = "plain" if _kernel is None else "compiled"

# U+0338 is the one mark that composes with an ASCII separator (= becomes ≠), so near it those stay in their chunks.
_OVERLAY = "\u0338".encode()
_SPACES = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_SPACES_NEAR_OVERLAY = bytes(b if b in b"<=>" else _SPACES[b] for b in range(256))

MOST_CHUNKS = 3 << 23
MOST_DISTINCT = 1 << 19
"""What a Cutter gathers before it is full."""
_OTHER, _SEPARATOR, _UNSPACED = range(3)
_KINDS = np.full(1 << 16, _OTHER, np.uint8)
"""Characters that mean the same beside any other of these. The kernel cuts a chunk of only these into its bigrams."""
for _first, _last in ("一\u9fa5", "ぁゖ", "ァヺ", "ーー", "々々"):
    _KINDS[ord(_first) : ord(_last) + 1] = _UNSPACED
_KINDS[[ord(mark) for mark in "\u3000、。，！？：；（）「」『』《》【】・“”‘’—…"]] = _SEPARATOR


def word_counts(chunks: Ragged, words: Ragged) -> csr_matrix:
    """Return how often each row holds each word, from the chunks of each row and the words of each chunk."""
    if _kernel is None:
        return chunks.matrix() @ words.matrix()
    row_offsets = np.arange(len(chunks.offsets))
    return _counted((row_offsets[:-1], row_offsets), chunks, words, repeats=True)[0]


def holders(chunks: Ragged, words: Ragged, groups: csr_matrix, weights: Array | None) -> list[csr_matrix]:
    """Return how many rows of each group hold each word and, with weights, their weight. `groups` is (groups, rows)."""
    if _kernel is None:
        return holders_in(word_counts(chunks, words), groups, weights)
    more = [] if weights is None else [np.ascontiguousarray(weights)]
    return _counted((groups.indices, groups.indptr), chunks, words, False, *more)


def holders_in(counts: csr_matrix, groups: csr_matrix, weights: Array | None) -> list[csr_matrix]:
    """Like `holders`, but from `counts` of how often each row holds each word."""
    weighted = [] if weights is None else [weigh_columns(groups, weights)]
    return [members @ presence(counts) for members in (groups, *weighted)]


def _counted(
    members: tuple[Array, Array], chunks: Ragged, words: Ragged, repeats: bool, *weights: Array
) -> list[csr_matrix]:
    """Return the kernel's count of each word in each group of rows and, with weights, a matrix of their weight.

    `members` has the groups' rows and offsets. Without `repeats`, a row counts once for each word that it holds.
    """
    arrays = (np.ascontiguousarray(part, np.int32) for part in (*members, *chunks[1:], *words[1:]))
    parts = _kernel.counts(*arrays, len(words.strings), repeats, *weights)
    shape = (len(members[1]) - 1, len(words.strings))
    counts, indices, ends = (np.frombuffer(bytearray(part), np.int32) for part in parts[:3])
    sums = [csr_matrix((np.frombuffer(part, np.int64), indices, ends), shape, copy=True) for part in parts[3:]]
    return [csr_matrix((counts, indices, ends), shape), *sums]


class Cutter:
    """Cuts batch after batch in the kernel, and keeps only their chunks. Each batch must suit the kernel.

    Without `repeats`, it keeps a chunk once for each text that holds it.
    """

    def __init__(self, repeats: bool) -> None:
        self._table = _kernel.table(_KINDS, os.urandom(16), repeats)
        self._text = bytearray()
        self._starts = bytearray(4)
        self._rows = bytearray(4)
        self._ids = np.empty(0, np.int32)
        self._count = 0

    def add(self, texts: pa.Array) -> None:
        """Cut a batch of texts, and keep their chunks."""
        text, starts, ids, rows = _kernel.chunks(self._table, *bytes_of(texts))
        self._text += text
        self._starts += starts
        self._rows += rows
        ids = np.frombuffer(ids, np.int32)
        if (count := self._count + len(ids)) > len(self._ids):  # NumPy asks for huge pages, which a bytearray does not
            earlier_ids = self._ids[: self._count]
            self._ids = np.empty(count + MOST_CHUNKS * (self._count > 0), np.int32)
            self._ids[: len(earlier_ids)] = earlier_ids
        self._ids[self._count : count] = ids
        self._count = count

    @property
    def full(self) -> bool:
        """Whether it holds so many chunks that they should be counted before it takes more."""
        chunks = 4 * self._count + 16 * len(self._rows) + len(self._text)
        return chunks > 4 * MOST_CHUNKS or len(self._starts) > 4 * MOST_DISTINCT

    def chunks(self) -> Ragged:
        """Return the chunks of each text that has been added."""
        starts, rows = (np.frombuffer(part, np.int32) for part in (self._starts, self._rows))
        return Ragged(_strings(starts, self._text), self._ids[: self._count], rows)


def places_of(byte: bytes, data: Array) -> Array:
    """Return the positions of this byte in the data."""
    return np.flatnonzero(data == ord(byte)) if _kernel is None else np.frombuffer(_kernel.places(data, byte), np.int32)


def _has_overlay(data: Array) -> bool:
    """Return whether the UTF-8 bytes hold U+0338, the mark that composes with an ASCII separator."""
    return _OVERLAY[1] in data[1:][places_of(_OVERLAY[:1], data[:-1])]


def suits_kernel(texts: pa.Array) -> bool:
    """Return whether the kernel was built and can cut these texts."""
    return _kernel is not None and not _has_overlay(bytes_of(texts)[0])


def chunks_in(texts: pa.Array) -> Ragged:
    """Return the chunks of each text, in order."""
    if suits_kernel(texts):
        cutter = Cutter(repeats=True)
        cutter.add(texts)
        return cutter.chunks()
    view, offsets = bytes_of(texts)
    spaced_bytes = view.tobytes().translate(_SPACES_NEAR_OVERLAY if _has_overlay(view) else _SPACES)
    return Ragged.of(*unpack(pc.ascii_split_whitespace(_strings(offsets, spaced_bytes))))


def bytes_of(texts: pa.Array) -> tuple[Array, Array]:
    """Return the bytes of all the texts, and their offsets."""
    if not len(texts):
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    texts = texts.fill_null("") if texts.null_count else texts
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def _strings(offsets: Any, data: Any) -> pa.Array:
    """Return an Arrow array of strings over these 32-bit offsets and bytes, without copying them."""
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, data))])
