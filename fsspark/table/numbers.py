"""Reading numbers as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.maths.arrays import Array, FloatArray, flags

MISSING_NUMBERS = ("?", "-", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n")
SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
FEW_VALUES = 10
"""A numeric column with more distinct values than this is binned."""

PLAIN_PATTERN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_SPACING = "[ '’\u00a0\u2009\u202f]"
NAMED_CURRENCY = r"^(?:[A-Z]{1,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|Rs\.?|Rp\.?|kr\.?)"
_UNITS = rf"(?:{NAMED_CURRENCY}|[\p{{Sc}}%])[ \x{{a0}}\x{{202f}}]?|[ \x{{a0}}\x{{202f}}][\p{{Sc}}%]"
_DIGIT_THEN_MORE = r"\d\.?[ \x{a0}\x{202f}]?[A-Za-z\x{aa}-\x{10ffff}]"
_WITH_UNIT = r"^(?P<number>[^\p{L}°]*\d\.?)[ \x{a0}\x{202f}]?(?P<unit>[\p{L}°][\p{L}°/²³]*[23]?\.?)$"
_SHORT_UNIT = r"^.{1,12}[23]?\.?$"
r"""These are three patterns, since each \p{L} takes milliseconds to compile, and a count would repeat it."""


def matching(words: pa.Array, pattern: str) -> Array:
    """Return whether the pattern is found in each word. It is not found in a null."""
    return flags(pc.match_substring_regex(words, pattern))


def are_long_numbers(words: pa.Array) -> Array:
    """Return whether each is a whole number with so many digits that a float may take it for its neighbour."""
    is_long = flags(pc.greater(pc.binary_length(words), 15))
    if is_long.any():
        is_long = is_long & matching(words, r"^[+-]?\d{16,}$")
    return is_long


def plain_numbers(cells: pa.Array) -> FloatArray | None:
    """Return the numbers if every string is one as a program would write it, or else None. This is quick."""
    try:
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if np.isnan(numbers).any() else numbers


def parse_numbers(words: pa.Array, decimal: str) -> FloatArray:
    """Return the number in each string, or NaN. It may have a currency or percent sign, and groups of thousands."""
    if decimal == "," or not matching(words, PLAIN_PATTERN).all():
        words = _narrowed(words)
        point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
        words = pc.replace_substring(pc.replace_substring_regex(words, _UNITS, ""), "−", "-")
        words = pc.replace_substring_regex(words, r"^\((.+)\)$|^([^-]+)-$", r"-\1\2")  # accountants' minus
        has_thousands = matching(words, rf"^[+-]?[1-9]\d{{0,2}}(({group}|{_SPACING})\d{{3}})+({point}\d*)?$")
        words = pc.if_else(pa.array(has_thousands), pc.replace_substring_regex(words, f"{group}|{_SPACING}", ""), words)
        if decimal == ",":
            words = pc.replace_substring(pc.replace_substring(words, ".", "!"), ",", ".")
        words = pc.if_else(pa.array(matching(words, PLAIN_PATTERN)), words, None)
    return words.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _narrowed(words: pa.Array) -> pa.Array:
    """Return the words with full-width digits, as East Asian keyboards type them, in ASCII."""
    is_wide = pc.match_substring_regex(words, "[０-９]")
    return pc.if_else(is_wide, pc.utf8_normalize(words, "NFKC"), words) if flags(is_wide).any() else words


def without_units(words: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the numbers and the units: `36` and `month` for `36 months`.

    A word that is not a number with a unit stays, and its unit is null.
    """
    if not matching(words, _DIGIT_THEN_MORE).any():
        return words, pa.nulls(len(words), pa.string())
    parts = pc.extract_regex(words, _WITH_UNIT).flatten()
    is_short = pc.match_substring_regex(parts[1], _SHORT_UNIT)
    number, unit = (pc.if_else(is_short, part, None) for part in parts)
    return pc.coalesce(number, words), pc.replace_substring_regex(pc.utf8_lower(unit), r"(..)s\.?$|\.$", r"\1")
