"""The tokeniser, which serves both fitting and applying.

Text is cut into chunks at ASCII separators by a byte table. Everything costly (Unicode, stop words, stemming) then runs
on the distinct chunks only, and a sparse product turns documents x chunks into documents x terms.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix, hstack

from fsspark.core.arrays import Array, distinct, flags, offsets_of, ones, owners, unpack
from fsspark.core.words import find_words, normalise

LONGEST_TOKEN = 255

# U+0338 is the one mark that composes with an ASCII separator (= becomes ≠), so near it those stay in their chunks.
_OVERLAY = "\u0338".encode()
_SPACES = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_SPACES_NEAR_OVERLAY = bytes(b if b in b"<=>" else _SPACES[b] for b in range(256))


class Bag(NamedTuple):
    """Documents as values of terms. `values` has shape (documents, terms) and stores no zeros."""

    terms: pa.Array
    values: csr_matrix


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
        kept = wanted[self.ids]
        ids = (np.cumsum(wanted) - 1)[self.ids[kept]]
        return Ragged(self.strings.filter(pa.array(wanted)), ids, offsets_of(kept)[self.offsets])

    def rename(self, strings: pa.Array) -> "Ragged":
        merged, ids = distinct(strings)
        return Ragged(merged, ids[self.ids], self.offsets)


@dataclass(frozen=True)
class Tokeniser:
    stop_words: tuple[str, ...] = ()
    stem: str | None = None
    ngrams: int = 1
    drop_numbers: bool = False
    pattern: str | None = None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Tokeniser":
        return replace(cls(**saved), stop_words=tuple(saved["stop_words"]))

    def bag(self, documents: pa.Array) -> Bag:
        """Term frequencies of an array of strings, or of lists of ready-made tokens."""
        chunks, words = self._split(documents)
        words = self._refine(words)
        if self.ngrams == 1:
            return Bag(words.strings, chunks.matrix() @ words.matrix())
        in_order = words.matrix()[chunks.ids]
        return _ngrams(Ragged(words.strings, in_order.indices, in_order.indptr[chunks.offsets]), self.ngrams)

    def _split(self, documents: pa.Array) -> tuple[Ragged, Ragged]:
        """The chunks of each document, and the words of each distinct chunk."""
        if pa.types.is_string(documents.type):
            if self.pattern is None:
                chunks = _chunks(documents)
                return chunks, _short(_words(chunks.strings))
            chunks = _short(_matches(documents, self.pattern))
        else:
            chunks = Ragged.of(*unpack(documents))
        each = np.arange(len(chunks.strings) + 1)
        return chunks, Ragged(chunks.strings, each[:-1], each)

    def _refine(self, words: Ragged) -> Ragged:
        wanted = flags(pc.not_equal(words.strings, ""))
        if self.stop_words:
            wanted &= ~flags(pc.is_in(words.strings, value_set=pa.array(self.stop_words)))
        if self.drop_numbers:
            wanted &= ~flags(pc.utf8_is_numeric(words.strings))
        words = words.keep(wanted)
        if self.stem is None:
            return words
        from Stemmer import Stemmer  # executors need it only when stemming is asked for

        whole = words.strings.to_pylist()
        stems = Stemmer(self.stem, 0).stemWords(whole)
        return words.rename(pa.array([stem or word for stem, word in zip(stems, whole, strict=True)], pa.string()))


def _chunks(texts: pa.Array) -> Ragged:
    texts = texts.fill_null("")
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    data = texts.buffers()[2][int(offsets[0]) : int(offsets[-1])].to_pybytes() if offsets[-1] else b""
    data = data.translate(_SPACES_NEAR_OVERLAY if _OVERLAY[:1] in data and _OVERLAY in data else _SPACES)
    spaced = pa.Array.from_buffers(pa.string(), len(texts), [None, *map(pa.py_buffer, (offsets - offsets[0], data))])
    return Ragged.of(*unpack(pc.ascii_split_whitespace(spaced)))


def _words(chunks: pa.Array) -> Ragged:
    plain = flags(pc.ascii_is_alnum(chunks))
    found, counts = find_words(chunks.filter(pa.array(~plain)).to_pylist())
    lengths = np.ones(len(chunks), np.int64)
    lengths[~plain] = counts
    strings, ids = distinct(pa.concat_arrays([pc.ascii_lower(chunks.filter(pa.array(plain))), found]))
    in_order = np.empty_like(ids)
    in_order[np.argsort(np.repeat(~plain, lengths), kind="stable")] = ids
    return Ragged(strings, in_order, offsets_of(lengths))


def _matches(texts: pa.Array, pattern: str) -> Ragged:
    find = re.compile(pattern).finditer
    lists = [[match[0] for match in find(normalise(text or ""))] for text in texts.to_pylist()]
    return Ragged.of(*unpack(pa.array(lists, pa.list_(pa.string()))))


def _short(words: Ragged) -> Ragged:
    short = flags(pc.less_equal(pc.utf8_length(words.strings), LONGEST_TOKEN))
    return words if short.all() else words.keep(short)


def _ngrams(words: Ragged, longest: int) -> Bag:
    """Runs of 1 to `longest` words, joined by a space."""
    document, width = owners(words.offsets), len(words.strings)
    layers, starts, grams = [words], np.arange(len(words.ids)), words.ids
    for size in range(2, longest + 1):
        fits = starts + size <= words.offsets[document[starts] + 1]
        starts = starts[fits]
        pairs, grams = distinct(pa.array(grams[fits].astype(np.int64) * width + words.ids[starts + size - 1]))
        head, tail = np.divmod(pairs.to_numpy(), max(width, 1))
        names = pc.binary_join_element_wise(layers[-1].strings.take(head), words.strings.take(tail), " ")
        layers.append(Ragged(names, grams, np.searchsorted(starts, words.offsets)))
    terms, ids = distinct(pa.concat_arrays([layer.strings for layer in layers]))
    counts = hstack([layer.matrix() for layer in layers], format="csr")
    return Bag(terms, counts @ ones(ids, np.arange(len(ids) + 1), len(terms)))
