"""Cutting text into chunks at ASCII separators, by the compiled kernel where it was built and else by Arrow.

A chunk holds whole words, so its words do not depend on its neighbours. The two paths may cut a text into different
chunks, but they lead to the same words.
"""

import os
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from fsspark.core.arrays import Array, distinct, offsets_of, ones, unpack

try:
    from fsspark.core import _kernel  # type: ignore[attr-defined]
except ImportError:  # there was no compiler, or the code is in a zip
    _kernel = None
KERNEL = "plain" if _kernel is None else "compiled"

# U+0338 is the one mark that composes with an ASCII separator (= becomes ≠), so near it those stay in their chunks.
_OVERLAY = "\u0338".encode()
_SPACES = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_SPACES_NEAR_OVERLAY = bytes(b if b in b"<=>" else _SPACES[b] for b in range(256))

_OTHER, _SEPARATOR, _UNSPACED = range(3)
_KINDS = np.full(1 << 16, _OTHER, np.uint8)
"""Characters that mean the same beside any other of these. The kernel cuts a chunk of only these into its bigrams."""
for _first, _last in ("一\u9fa5", "ぁゖ", "ァヺ", "ーー", "々々"):
    _KINDS[ord(_first) : ord(_last) + 1] = _UNSPACED
_KINDS[[ord(mark) for mark in "\u3000、。，！？：；（）「」『』《》【】・“”‘’—…"]] = _SEPARATOR


class Ragged(NamedTuple):
    """Rows of strings, in order: row r is strings[ids[offsets[r]:offsets[r + 1]]]."""

    strings: pa.Array
    ids: Array
    offsets: Array

    @classmethod
    def of(cls, items: pa.Array, offsets: Array) -> "Ragged":
        return cls(*distinct(items), offsets)

    def matrix(self) -> csr_matrix:
        return ones(self.ids, self.offsets, len(self.strings))

    def keep(self, wanted: Array) -> "Ragged":
        """Only the strings that are wanted."""
        if wanted.all():
            return self
        kept = wanted[self.ids]
        ids = (np.cumsum(wanted) - 1)[self.ids[kept]]
        return Ragged(self.strings.filter(pa.array(wanted)), ids, offsets_of(kept)[self.offsets])

    def rename(self, strings: pa.Array) -> "Ragged":
        merged, ids = distinct(strings)
        return Ragged(merged, ids[self.ids], self.offsets)


def word_counts(chunks: Ragged, words: Ragged) -> csr_matrix:
    """Shape (rows, words), from the chunks of each row and the words of each chunk."""
    if _kernel is None:
        return chunks.matrix() @ words.matrix()
    given = (np.ascontiguousarray(part, np.int32) for part in (chunks.ids, chunks.offsets, words.ids, words.offsets))
    parts = (np.frombuffer(bytearray(part), np.int32) for part in _kernel.bags(*given, len(words.strings)))
    return csr_matrix(tuple(parts), (len(chunks.offsets) - 1, len(words.strings)))


def chunks_in(texts: pa.Array) -> Ragged:
    """The chunks of each text, in order."""
    texts = texts.fill_null("") if texts.null_count else texts
    if not len(texts):
        return Ragged(pa.array([], pa.string()), np.zeros(0, np.int32), np.zeros(1, np.int32))
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    data = memoryview(texts.buffers()[2] or b"")[offsets[0] : offsets[-1]]
    return (_plain if _kernel is None else _compiled)(data, offsets - offsets[0])


def _strings(offsets: Any, data: Any) -> pa.Array:
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, data))])


def _plain(view: memoryview, offsets: Array) -> Ragged:
    data = bytes(view)
    data = data.translate(_SPACES_NEAR_OVERLAY if _OVERLAY[:1] in data and _OVERLAY in data else _SPACES)
    return Ragged.of(*unpack(pc.ascii_split_whitespace(_strings(offsets, data))))


def _compiled(data: memoryview, offsets: Array) -> Ragged:
    text, *numbers = _kernel.chunks(np.frombuffer(data, np.uint8), offsets, _KINDS, os.urandom(16))
    starts, ids, rows = (np.frombuffer(part, np.int32) for part in numbers)
    if _OVERLAY in text:
        return _plain(data, offsets)
    return Ragged(_strings(starts, text), ids, rows)
