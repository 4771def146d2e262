"""Dates, times and durations in seconds: since the start of 1970, or since midnight for a time alone."""

import re
from datetime import datetime, timezone
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.typed_cells import PER_SECOND
from fsspark.maths.arrays import Array, FloatArray, distinct, flags, positions

ISO = "%Y-%m-%d"
TIME_ALONE = ""
DATE_FORMATS = (
    *(ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", TIME_ALONE),
    *(f"%{first}{mark}%{second}{mark}%Y" for mark in "/.-" for first, second in ("dm", "md")),
    *("%d/%m/%y", "%m/%d/%y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b-%Y"),
    *(
        spelling.replace("M", month)
        for spelling in ("%d M %Y", "M %d, %Y", "M %d %Y", "M %Y")
        for month in ("%b", "%B")
    ),
    *("%a, %d %b %Y", "%a %d %b %Y", "%a %b %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y"),
    *("%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y"),
)
"""The formats that are tried. Each may be followed by a time of day."""

DURATION = "duration"
_PARTS = {
    "days": ("d|days?", 86400),
    "hours": ("h|hrs?|hours?", 3600),
    "minutes": ("m|mins?|minutes?", 60),
    "seconds": ("s|secs?|seconds?", 1),
}
_FRACTIONS = {unit: per_second for unit, per_second in PER_SECOND.items() if unit != "s"}
_DURATION = (
    "(?i)^"
    + "".join(rf"(?:(?P<{name}>-?\d+(?:\.\d+)?) ?(?:{unit}),? ?)?" for name, (unit, _) in _PARTS.items())
    + "".join(rf"(?:(?P<{unit}>-?\d+) ?{unit})?" for unit in _FRACTIONS)
    + r"(?:\+?(?P<hh>\d+):(?P<mm>[0-5]\d)(?::(?P<ss>[0-5]\d(?:\.\d+)?))?)?$"
)
"""The pattern of a duration. A sign belongs to its own part, as in pandas's -1 days +23:00:00."""
ZONES = {"GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
"""Hours ahead of UTC."""
NAMED_ZONE = f"(?P<zone>{'|'.join(ZONES)})"

_DIRECTIVES = {"d": r"\d{1,2}", "m": r"\d{1,2}", "Y": r"\d{4}", "y": r"\d\d", "b": "[A-Za-z]{3}", "B": "[A-Za-z]{3,9}"}
_DIRECTIVES |= {"a": _DIRECTIVES["b"], "A": _DIRECTIVES["B"]}
_TIME = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>(?i:[ap]m))?"
    rf" ?(?:Z|UTC|{NAMED_ZONE}|(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)


def _shape(format: str) -> str:
    """Return a pattern that matches what a format of strptime may read."""
    return "".join(
        _DIRECTIVES.get(part[1], r"\S+") if part.startswith("%") else re.escape(part)
        for part in re.split("(%.)", format)
    )


def _pattern(*formats: str) -> str:
    """Return a pattern for a whole word that is a date in any of these formats, with an optional time of day."""
    return rf"^(?P<date>{'|'.join(map(_shape, formats))})(?:(?:^|T|,? ){_TIME})?$"


def may_be_dates(words: pa.Array, formats: tuple[str, ...]) -> Array:
    """Return whether each word has the shape of a date or a duration in any of these formats."""
    pattern = _pattern(*(format for format in formats if format != DURATION))
    return flags(pc.match_substring_regex(words, pattern + f"|{_DURATION}" * (DURATION in formats)))


def _numbers(matches: pa.StructArray, name: str) -> FloatArray:
    """Return the numbers that a named group of a pattern matched, with 0 where it took no part."""
    digits = matches.field(name)
    return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _durations(words: pa.Array) -> FloatArray:
    """Return the seconds, to the nanosecond, so that every spelling of a duration gives the same float."""
    match = pc.extract_regex(words, _DURATION)
    seconds = {name: part_seconds for name, (_, part_seconds) in _PARTS.items()} | {"hh": 3600, "mm": 60, "ss": 1}
    parts = [_numbers(match, name) * part_seconds for name, part_seconds in seconds.items()]
    parts += [_numbers(match, unit) / per_second for unit, per_second in _FRACTIONS.items()]
    total = np.sum(parts, axis=0)
    whole_seconds = np.floor(total)
    return np.where(flags(match.is_valid()), whole_seconds + np.round(total - whole_seconds, 9), np.nan)


@lru_cache(maxsize=1 << 17)
def _seconds(text: str, format: str) -> float:
    """Return the seconds since 1970 of a date in this format, or NaN. A time alone, which has no date, gives 0."""
    try:
        moment = datetime.strptime(text, format)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() if format else 0.0


def _all_in_iso(words: pa.Array) -> FloatArray | None:
    """Return the seconds if every word is an ISO timestamp, or else None.

    Typed times arrive so, and Arrow reads them many times as fast as a pattern does.
    """
    if words.null_count or not len(words) or pc.min(pc.binary_length(words)).as_py() < len("2000-01-01 00:00"):
        return None
    try:
        seconds, nanoseconds = np.divmod(words.cast(pa.timestamp("ns")).cast(pa.int64()).to_numpy(), 10**9)
    except pa.ArrowInvalid:
        return None
    return np.asarray(seconds + nanoseconds / 1e9)


def parse_dates(words: pa.Array, format: str) -> FloatArray:
    """Return the moment in each string, or NaN."""
    if format == DURATION:
        return _durations(words)
    if format == ISO and (iso_moments := _all_in_iso(words)) is not None:
        return iso_moments
    moments = np.full(len(words), np.nan)
    fits = may_be_dates(words, (format,))
    if not fits.any():
        return moments
    match = pc.extract_regex(words.filter(pa.array(fits)), _pattern(format))
    number = partial(_numbers, match)

    def equals(name: str, value: str) -> Array:
        """Return whether the named group matched this value in each word, ignoring case."""
        return flags(pc.equal(pc.ascii_lower(match.field(name)), value))

    days, ids = distinct(match.field("date"))
    hours = np.where(equals("half", ""), number("hour"), number("hour") % 12 + 12 * equals("half", "pm"))
    zones = np.where(equals("sign", "-"), -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    zones += 60 * np.array([*ZONES.values(), 0])[positions(match.field("zone"), pa.array(list(ZONES)))]
    starts = np.array([_seconds(day, format) for day in days.to_pylist()])[ids]
    moments[fits] = starts + 60 * (60 * hours + number("minute") - zones) + number("second")
    return moments
