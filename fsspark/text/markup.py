"""What is in a text but is not its words: HTML and, where the user asks, addresses and handles."""

import html
import re
from collections.abc import Iterator, Sequence
from string import ascii_letters

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.maths.arrays import Array, flags, gathered
from fsspark.text.chunks import bytes_of, places_of

_ELEMENTS = """
a abbr address article aside b big blockquote body br button caption center cite code col colgroup dd del div dl dt em
figcaption figure font footer form h[1-6] head header hr html i iframe img input ins kbd label li link main mark meta
nav o:p ol option p pre q s script section select small source span strike strong style sub sup table tbody td textarea
tfoot th thead time title tr tt u ul video wbr
"""
_ELEMENT = "|".join(_ELEMENTS.split())
_ATTRIBUTE = r"""\s+[\w:-]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+))?"""
_TAG = (
    r"(?is)<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->|<!doctype[^>]*>"
    rf"|</?(?:{_ELEMENT})(?:{_ATTRIBUTE})*\s*/?>"
)
_SURE_TAG = (
    r"</(?:a|b|blockquote|body|code|div|em|font|h[1-6]|html|i|li|p|pre|span|strong|sub|sup|td|tr|u|ul)>"
    r"""|<(?:br|hr)\s*/?>|(?-i:<(?:p|li)>)|<(?:img|br|a|p)\s+\w+=["']"""
)
"""Tags that surely mark HTML. Plain text has angle brackets too, as in vector<int> or <grin>."""
_ENTITY = r"&(?:[a-zA-Z]\w{1,9}|#\d{1,7}|#[xX][\da-fA-F]{1,6});"
_HALF_ESCAPED = r">|&lt;[A-Z]"
"""Signs that a text is not HTML, which escapes both ends of a bracket. Newswire writes &lt;IBM>."""
_SIGNS = {
    sign: np.array([chr(byte) in following for byte in range(256)])
    for sign, following in ((b"<", "/abhilpABHILP"), (b"&", "#" + ascii_letters))
}
"""What a sure tag or an entity starts with, and whether each byte can follow that."""
_SIGN_BYTES = 20
_BYTES_AT_ONCE = 1 << 19
_SIGNS_AT_ONCE = 1 << 15
"""A part stays in the cache. Signs are matched many at a time, because each call compiles its pattern."""
_URL = r"(?i)\b(?:[a-z][a-z\d+]*://|www\.)[^\s<>\x1e]+"
STRIPPED = {"urls": _URL, "emails": r"[\pL\d._%+-]+@[\pL\d-]+(?:\.[\pL\d-]+)+", "handles": r"\B@[\pL\d_]+"}


def without_markup(texts: pa.Array) -> pa.Array:
    """Return the texts with a space for each tag, and its character for each entity.

    A text that was never escaped as HTML stays as it is.
    """
    may_hold_markup = _may_hold_markup(texts)
    if not may_hold_markup.any():
        return texts
    candidates = texts.filter(pa.array(may_hold_markup))
    has_tags = pc.match_substring_regex(candidates, f"(?i){_SURE_TAG}")
    is_half_escaped = flags(pc.match_substring_regex(candidates, _HALF_ESCAPED)) & ~flags(
        pc.match_substring(candidates, "&gt;")
    )
    is_escaped = (flags(has_tags) | ~is_half_escaped).tolist()
    without_tags = (
        pc.if_else(has_tags, pc.replace_substring_regex(candidates, _TAG, " "), candidates)
        if flags(has_tags).any()
        else candidates
    )
    pairs = zip(without_tags.to_pylist(), is_escaped, strict=True)
    plain_texts = pa.array(
        [re.sub(_ENTITY, _character, text) if unescapes else text for text, unescapes in pairs], pa.string()
    )
    return (
        texts if plain_texts.equals(candidates) else pc.replace_with_mask(texts, pa.array(may_hold_markup), plain_texts)
    )


def _character(entity: re.Match[str]) -> str:
    """Return the entity's character, or the entity if it is none.

    `unescape` alone would take &copy out of &copying;.
    """
    character = html.unescape(entity[0])
    return character if len(character) <= 2 else entity[0]


def _may_hold_markup(texts: pa.Array) -> Array:
    """Return which texts may hold a tag or an entity.

    Only the few bytes after each < and & are matched, which is many times as quick as matching the texts.
    """
    (data, offsets) = bytes_of(texts)
    is_marked = np.zeros(len(texts), bool)
    for parts in gathered(_sign_starts(data), len, _SIGNS_AT_ONCE):
        starts = np.concatenate(parts, dtype=np.int64)
        signs = data.take(starts[:, None] + np.arange(_SIGN_BYTES), mode="clip")
        signs = pa.Array.from_buffers(pa.binary(_SIGN_BYTES), len(starts), [None, pa.py_buffer(signs)])
        is_markup = flags(pc.match_substring_regex(signs.cast(pa.binary()), f"(?i)^(?:{_SURE_TAG}|{_ENTITY})"))
        is_marked[offsets.searchsorted(starts[is_markup], "right") - 1] = True
    return is_marked


def _sign_starts(data: Array) -> Iterator[Array]:
    """Yield the positions of each < and & whose next byte could go on to a tag or an entity, a part at a time."""
    for at in range(0, len(data), _BYTES_AT_ONCE):
        for sign, following in _SIGNS.items():
            starts = at + places_of(sign, data[at : at + _BYTES_AT_ONCE])
            yield starts[following[data.take(starts + 1, mode="clip")]]


def stripped(texts: pa.Array, kinds: Sequence[str]) -> pa.Array:
    """Return the texts with a space in place of each of these kinds of thing: urls, emails or handles."""
    for kind, pattern in STRIPPED.items():
        texts = pc.replace_substring_regex(texts, pattern, " ") if kind in kinds else texts
    return texts
