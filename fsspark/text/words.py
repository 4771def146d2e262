"""Finding words in Unicode text, a whole array of strings at a time."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.spelling import normalise
from fsspark.maths.arrays import Array, IntArray, offsets_of, ranges

UNKNOWN, SEPARATOR, SPACED, UNSPACED = range(4)
_FIRST_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー々"
UNSPACED_SCRIPTS = {1: f"[{_FIRST_UNSPACED}]", 2: rf"[{_FIRST_UNSPACED}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]"}
IGNORABLE = (
    r"[\x{ad}\x{34f}\x{61c}\x{115f}\x{1160}\x{17b4}\x{17b5}\x{180b}-\x{180f}\x{200c}-\x{200f}\x{202a}-\x{202e}"
    r"\x{2060}-\x{206f}\x{3164}\x{fe00}-\x{fe0f}\x{feff}\x{ffa0}\x{fff0}-\x{fff8}\x{1bca0}-\x{1bca3}"
    r"\x{1d173}-\x{1d17a}\x{e0000}-\x{e0fff}]"
)
"""Unicode's default-ignorable code points, but for the zero-width space, which separates words."""

_kinds = {rules: np.zeros(0x110000, np.uint8) for rules in UNSPACED_SCRIPTS}


def visible(texts: pa.Array) -> pa.Array:
    """Return the texts without the characters that Unicode says to ignore."""
    return pc.replace_substring_regex(texts, IGNORABLE, "")


def _kinds_of(points: Array, rules: int) -> Array:
    """Return the kind of each code point, looked up in the Unicode tables the first time that it is met."""
    kinds = _kinds[rules := min(rules, max(UNSPACED_SCRIPTS))]  # later rules cut words alike
    new_points = np.unique(points[kinds[points] == UNKNOWN])
    if len(new_points):
        characters = [chr(point) for point in new_points]
        in_word = [unicodedata.category(character)[0] in "LMN" for character in characters]
        is_unspaced = pc.match_substring_regex(pa.array(characters), UNSPACED_SCRIPTS[rules]).to_pylist()
        kinds[new_points] = np.where(in_word, np.where(is_unspaced, UNSPACED, SPACED), SEPARATOR)
    return kinds[points]


def _word_ranges(kinds: Array) -> tuple[IntArray, IntArray]:
    """Return where each word starts and ends, in order: whole runs, or bigrams in scripts written without spaces."""
    edges = np.flatnonzero(np.diff(kinds, prepend=SEPARATOR, append=SEPARATOR))
    starts = edges[:-1]
    lengths = np.diff(edges)
    in_bigrams = (kinds[starts] == UNSPACED) & (lengths > 1)
    words = np.where(in_bigrams, lengths - 1, kinds[starts] != SEPARATOR)
    first = ranges(starts, words)
    return first, first + np.repeat(np.where(in_bigrams, 2, lengths), words)


def find_words(chunks: pa.Array, rules: int) -> tuple[pa.Array, IntArray]:
    """Return the normalised words of strings that hold no line feed, and how many each string gave."""
    text = "".join([normalise(chunk, rules) + "\n" for chunk in (visible(chunks) if rules > 1 else chunks).to_pylist()])
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    starts, ends = _word_ranges(_kinds_of(points, rules))
    line_ends = np.flatnonzero(points == ord("\n"))
    return substrings(text, starts, ends), np.diff(np.searchsorted(starts, line_ends), prepend=0)


def substrings(text: str, starts: IntArray, ends: IntArray) -> pa.Array:
    """Return text[start:end] for each start and end."""
    data = np.frombuffer(text.encode(), np.uint8)
    byte_at = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))  # where each character starts
    sizes = byte_at[ends] - byte_at[starts]
    buffers = [offsets_of(sizes).astype(np.int32), data[ranges(byte_at[starts], sizes)]]
    return pa.Array.from_buffers(pa.string(), len(starts), [None, *map(pa.py_buffer, buffers)])
