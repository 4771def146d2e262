"""Finding words in Unicode text, a whole array of strings at a time."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.core.arrays import Array, IntArray, offsets_of, ranges

UNKNOWN, SEPARATOR, SPACED, UNSPACED = range(4)
UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー々]"

_kinds = np.zeros(0x110000, np.uint8)


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def lookalikes(names: Iterable[str]) -> list[str]:
    """The names that differ from another only in case, in Unicode form or in a final full stop."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(normalise(name).removesuffix("."), []).append(name)
    return [name for own in spellings.values() if len(own) > 1 for name in own]


def _kinds_of(points: Array) -> Array:
    """The kind of each code point, looked up in the Unicode tables the first time that it is met."""
    new = np.unique(points[_kinds[points] == UNKNOWN])
    if len(new):
        characters = [chr(point) for point in new]
        in_word = [unicodedata.category(character)[0] in "LMN" for character in characters]
        unspaced = pc.match_substring_regex(pa.array(characters), UNSPACED_SCRIPTS).to_pylist()
        _kinds[new] = np.where(in_word, np.where(unspaced, UNSPACED, SPACED), SEPARATOR)
    return _kinds[points]


def _word_ranges(kinds: Array) -> tuple[IntArray, IntArray]:
    """Start and end of each word, in order: whole runs, or bigrams in scripts that are written without spaces."""
    edges = np.flatnonzero(np.diff(kinds, prepend=SEPARATOR, append=SEPARATOR))
    starts, lengths = edges[:-1], np.diff(edges)
    in_bigrams = (kinds[starts] == UNSPACED) & (lengths > 1)
    words = np.where(in_bigrams, lengths - 1, kinds[starts] != SEPARATOR)
    first = ranges(starts, words)
    return first, first + np.repeat(np.where(in_bigrams, 2, lengths), words)


def find_words(chunks: list[str]) -> tuple[pa.Array, IntArray]:
    """The normalised words of strings that hold no line feed, and how many each string gave."""
    text = "".join([normalise(chunk) + "\n" for chunk in chunks])
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    starts, ends = _word_ranges(_kinds_of(points))
    data = np.frombuffer(text.encode(), np.uint8)
    byte_at = np.flatnonzero(data & 0xC0 != 0x80)  # where each character starts
    sizes = byte_at[ends] - byte_at[starts]
    buffers = [offsets_of(sizes).astype(np.int32), data[ranges(byte_at[starts], sizes)]]
    words = pa.Array.from_buffers(pa.string(), len(starts), [None, *map(pa.py_buffer, buffers)])
    return words, np.diff(np.searchsorted(starts, np.flatnonzero(points == ord("\n"))), prepend=0)
