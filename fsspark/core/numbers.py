"""Deciding whether a column of strings holds numbers, and reading them as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.core.arrays import Array, FloatArray, flags
from fsspark.errors import InputError

MISSING_NUMBERS = ("?", "-", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n")
FEW_VALUES = 10
"""A numeric column with more distinct values than this is binned."""

_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_SPACING = "[ '’\u00a0\u2009\u202f]"
_UNITS = r"[\p{Sc}%][ \x{a0}\x{202f}]?|[ \x{a0}\x{202f}][\p{Sc}%]"


def _is(words: pa.Array, pattern: str) -> Array:
    return flags(pc.match_substring_regex(words, pattern))


def parse_numbers(words: pa.Array, decimal: str) -> FloatArray:
    """The number in each string, or NaN. It may have a currency or percent sign, and groups of thousands."""
    if decimal == "," or not _is(words, _PLAIN).all():
        point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
        words = pc.replace_substring(pc.replace_substring_regex(words, _UNITS, ""), "−", "-")
        words = pc.replace_substring_regex(words, r"^\((.+)\)$|^([^-]+)-$", r"-\1\2")  # accountants' minus
        grouped = _is(words, rf"^[+-]?[1-9]\d{{0,2}}(({group}|{_SPACING})\d{{3}})+({point}\d*)?$")
        words = pc.if_else(pa.array(grouped), pc.replace_substring_regex(words, f"{group}|{_SPACING}", ""), words)
        if decimal == ",":
            words = pc.replace_substring(pc.replace_substring(words, ".", "!"), ",", ".")
        words = pc.if_else(pa.array(_is(words, _PLAIN)), words, None)
    return words.cast(pa.float64()).to_numpy(zero_copy_only=False)


def decimal_mark(column: str, words: pa.Array, given: str | None) -> str | None:
    """The decimal mark of a column's distinct values, or None if they are not numbers."""
    words = words.filter(pc.invert(pc.is_in(pc.utf8_lower(words), value_set=pa.array(MISSING_NUMBERS))))
    if not _is(words, r"\d|(?i:inf)").any():
        return None
    if _is(words, _PLAIN if given is None else r"^[+-]?\d+$").all():
        return given or "."
    words = words.sort()  # a message then names the same value however the rows were partitioned
    readings = {mark: parse_numbers(words, mark) for mark in (given or ".,")}
    unread = {mark: np.isnan(numbers) for mark, numbers in readings.items()}
    fitting = [mark for mark in readings if not unread[mark].any()]
    if len(fitting) == 2 and (differ := readings["."] != readings[","]).any():
        raise ambiguous_mark(column, words[int(differ.argmax())].as_py())
    if fitting:
        return fitting[0]
    numeric = ~np.logical_and.reduce(list(unread.values()))
    if numeric.sum() > FEW_VALUES and numeric.mean() > 0.5:
        odd = words[int(min(unread.values(), key=np.sum).argmax())].as_py()
        raise InputError(
            f"Column {column!r} holds numbers, but also {odd[:60]!r}. Correct that value, name it with --missing, "
            "or give the column to --categorical or --exclude."
        )
    return None


def could_be_thousands(words: pa.Array) -> str | None:
    """A value such as 1.234, if every value with a point looks like that."""
    pointed = words.filter(pc.match_substring(words, "."))
    return min(pointed.to_pylist()) if len(pointed) and _is(pointed, r"^[+-]?[1-9]\d{0,2}\.\d{3}$").all() else None


def ambiguous_mark(column: str, value: str) -> InputError:
    return InputError(
        f"Column {column!r} is ambiguous: {value!r} could have decimals or thousands. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )
