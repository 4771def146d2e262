"""Deciding whether a column holds numbers, dates or words.

Each word has a signature: a bit for each way in which it can be read. A column has few distinct signatures however
many words it has, so they can be gathered over any number of rows, and they settle its type. A coding says how a
column's cells are read.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark import journal
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import CELLS_AT_ONCE, Array, IntArray, flags, gathered
from fsspark.table.cells import cells_of, distinct_words, is_blank, tidy
from fsspark.table.coding import Coding
from fsspark.table.dates import DATE_FORMATS, DURATION, TIME_ALONE, may_be_dates, parse_dates
from fsspark.table.numbers import (
    PLAIN_PATTERN,
    SHEET_ERRORS,
    are_long_numbers,
    matching,
    parse_numbers,
    plain_numbers,
    without_units,
)

POINT, COMMA, PLAIN_NUMBER, TWO_VALUES, THOUSANDS, FRACTION, UNIT, BLANK, SHEET_ERROR, TWO_DAYS, HUNDREDS, PADDED = (
    1 << at for at in range(12)
)
"""THOUSANDS is a number such as 1.234, FRACTION any other with a point, HUNDREDS one such as 876, PADDED a code such as
008 or one with more digits than a float holds, and TWO_... a word with two readings."""
FIRST_DATE = 12
TYPED = POINT | COMMA | PLAIN_NUMBER
PLAIN_FRACTION = POINT | PLAIN_NUMBER | FRACTION


@dataclass(frozen=True)
class ColumnRules:
    """What the user said about the columns."""

    bins: int = 5
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    date_format: str | None = None
    monotone: bool = False
    smallest_bin: float | None = None
    padded_numbers: bool = False
    """Whether 008 is a number. Otherwise it is a code."""

    @property
    def date_formats(self) -> tuple[str, ...]:
        """The formats of dates and durations to try, with the user's own first."""
        return (*filter(None, [self.date_format]), *DATE_FORMATS, DURATION)


class WordExample(NamedTuple):
    """A sample of the words in a column that have one signature: the first word, and the first and the last unit."""

    word: str
    first_unit: str
    last_unit: str


WordExamples = dict[tuple[str, int], WordExample]
"""An example for each column and signature."""


def signatures(words: pa.Array, rules: ColumnRules) -> tuple[IntArray, pa.Array]:
    """Return the signature and the unit of each tidy word."""
    is_plain = matching(words, PLAIN_PATTERN)
    bits = np.zeros(len(words), np.int64)
    units = pa.nulls(len(words), pa.string())
    if not is_plain.all():
        other_words = words.filter(pa.array(~is_plain))
        errors = flags(pc.is_in(pc.ascii_lower(other_words), value_set=pa.array(SHEET_ERRORS)))
        bits[~is_plain] = BLANK * is_blank(other_words) + SHEET_ERROR * errors
        bits[~is_plain] |= _date_bits(other_words, rules)
        bare_numbers, other_units = without_units(other_words)
        words = pc.replace_with_mask(words, pa.array(~is_plain), bare_numbers)
        units = pc.replace_with_mask(units, pa.array(~is_plain), other_units)
        is_plain = matching(words, PLAIN_PATTERN)
    has_a_point = flags(pc.match_substring(words, "."))
    thousands = matching(words, r"^[+-]?[1-9]\d{0,2}\.\d{3}$") if has_a_point.any() else has_a_point
    bits |= is_plain * (POINT | PLAIN_NUMBER | COMMA * (~has_a_point | thousands) | TWO_VALUES * thousands)
    if (spelt_out := ~is_plain & matching(words, r"[\d０-９]")).any():
        by_point, by_comma = (parse_numbers(words.filter(pa.array(spelt_out)), mark) for mark in ".,")
        bits[spelt_out] |= (
            POINT * ~np.isnan(by_point) | COMMA * ~np.isnan(by_comma) | TWO_VALUES * (np.abs(by_point - by_comma) > 0)
        )
    bits |= (bits & (POINT | COMMA) > 0) * (
        THOUSANDS * thousands | FRACTION * (has_a_point & ~thousands) | UNIT * flags(pc.is_valid(units))
    )
    is_bare = is_plain & (bits & UNIT == 0)
    bits |= HUNDREDS * (is_bare & ~has_a_point & (pc.binary_length(words).to_numpy(False) == 3))
    bits |= PADDED * (is_bare & (_padded(words) | are_long_numbers(words)))
    return bits, pc.if_else(pa.array(bits & UNIT > 0), units, "")


def _padded(words: pa.Array) -> Array:
    """Return whether each word starts with 0 and another digit."""
    offsets = np.frombuffer(words.buffers()[1], np.int32)
    data = words.buffers()[2]
    offsets = offsets[words.offset : words.offset + len(words) + 1]
    is_padded = np.diff(offsets) > 1
    if is_padded.any():
        text = np.frombuffer(data, np.uint8)
        starts = offsets[:-1][is_padded]
        is_padded[is_padded] = (text[starts] == ord("0")) & (text[starts + 1] - np.uint8(ord("0")) < 10)
    return is_padded


def _date_bits(words: pa.Array, rules: ColumnRules) -> IntArray:
    """Return the bits of each word's signature that say which formats read it as a date, and whether they disagree."""
    bits = np.zeros(len(words), np.int64)
    may_be_a_date = may_be_dates(words, rules.date_formats)
    if may_be_a_date.any():
        moments = np.stack(
            [parse_dates(words.filter(pa.array(may_be_a_date)), format) for format in rules.date_formats]
        )
        bits[may_be_a_date] = (1 << np.arange(FIRST_DATE, FIRST_DATE + len(moments))) @ ~np.isnan(moments)
        bits[may_be_a_date] |= TWO_DAYS * (np.fmax.reduce(moments) > np.fmin.reduce(moments))
    return bits


def _plain_fractions(table: pa.Table, names: list[str], rules: ColumnRules) -> dict[str, str]:
    """Return the columns of plain numbers that start with a fraction, and that fraction.

    It alone settles their type.
    """
    columns = list(cells_of(table, names))
    firsts = pa.concat_arrays([column[:1] for column in columns]).fill_null("?")
    likely_columns = np.flatnonzero(signatures(firsts, rules)[0] == PLAIN_FRACTION)

    def are_plain(group: list[int]) -> bool:
        """Return whether these columns hold only plain numbers, none of them padded with zeros."""
        cells = pa.concat_arrays([columns[at] for at in group])
        return plain_numbers(cells) is not None and not _padded(cells).any()

    settled_columns: list[int] = []
    for group in gathered(likely_columns.tolist(), lambda _: len(table), CELLS_AT_ONCE):
        settled_columns += group if are_plain(group) else [at for at in group if len(group) > 1 and are_plain([at])]
    words = firsts.to_pylist()
    return {names[at]: words[at] for at in settled_columns}


def examples_in(table: pa.Table, rules: ColumnRules) -> WordExamples:
    """Return an example of each signature that occurs in each column."""
    kinds = {name: kind for name, kind in zip(table.column_names, table.schema.types, strict=True) if name}
    names = [name for name, kind in kinds.items() if kind == pa.string()]
    examples = {
        (name, BLANK if kind == pa.string() else TYPED): WordExample("", "", "") for name, kind in kinds.items()
    }
    if names and len(table) and not rules.missing:
        fractions = _plain_fractions(table, names, rules)
        examples |= {(name, PLAIN_FRACTION): WordExample(word, "", "") for name, word in fractions.items()}
        names = [name for name in names if name not in fractions]
    if not names or not len(table):
        return examples
    words, ids = distinct_words(list(cells_of(table, names)))
    words = tidy(words, rules.missing).fill_null("?")
    bits, units = signatures(words, rules)
    pairs = pc.unique(pa.array((ids + len(words) * np.arange(len(names))[:, None]).ravel())).to_numpy()
    columns, ids = np.divmod(pairs, len(words))
    occurrences = pa.table({"column": columns, "bits": bits[ids], "word": words.take(ids), "unit": units.take(ids)})
    by_signature = occurrences.group_by(["column", "bits"], use_threads=False).aggregate(
        [("word", "min"), ("unit", "min"), ("unit", "max")]
    )
    for column, signature, *example in zip(
        *by_signature.select(["column", "bits", "word_min", "unit_min", "unit_max"]).to_pydict().values(), strict=True
    ):
        examples[names[column], signature] = WordExample(*example)
    return examples


def add_examples(total: WordExamples, more: WordExamples) -> WordExamples:
    """Add more examples to the total, in place, and return it."""
    for key, new in more.items():
        if (old := total.setdefault(key, new)) != new:
            total[key] = WordExample(
                min(old.word, new.word), min(old.first_unit, new.first_unit), max(old.last_unit, new.last_unit)
            )
    return total


def column_types(examples: WordExamples, rules: ColumnRules) -> list[Coding]:
    """Return a coding without values for each column, in name order. Where the reading is in doubt, this refuses."""
    columns: dict[str, dict[int, WordExample]] = {}
    for (name, bits), example in sorted(examples.items()):
        columns.setdefault(name, {})[bits] = example
    codings = [coding_of(name, by_signature, rules) for name, by_signature in columns.items()]
    numeric_columns = [(coding, columns[coding.name]) for coding in codings if coding.type == "number"]
    if rules.decimal is None and any(coding.decimal == "," for coding, _ in numeric_columns):
        for coding, by_signature in numeric_columns:
            if coding.decimal == "." and _any(by_signature) & (THOUSANDS | FRACTION) == THOUSANDS:
                raise _ambiguous_mark(coding.name, _example(by_signature, THOUSANDS))
    if with_errors := [
        (coding.name, by_signature) for coding, by_signature in numeric_columns if _any(by_signature) & SHEET_ERROR
    ]:
        journal.note(
            f"Column {listing(name for name, _ in with_errors)} holds a spreadsheet's errors, such as "
            f"{_example(with_errors[0][1], SHEET_ERROR)}. They are taken as missing."
        )
    return codings


def _any(signatures: Iterable[int]) -> int:
    """Return the bits that any of these signatures has."""
    return reduce(or_, signatures, 0)


def _example(by_signature: dict[int, WordExample], bit: int) -> str:
    """Return the first example word whose signature has this bit."""
    return min(example.word for bits, example in by_signature.items() if bits & bit)


def coding_of(name: str, by_signature: dict[int, WordExample], rules: ColumnRules) -> Coding:
    """Return the coding, without values, of a column whose words have these signatures."""
    by_signature = {
        bits: example for bits, example in by_signature.items() if not bits & BLANK and name not in rules.categorical
    }
    common_bits = reduce(and_, by_signature, -1) if by_signature else 0
    any_bits = _any(by_signature)
    marks = [mark for mark, bit in ((".", POINT), (",", COMMA)) if common_bits & bit and rules.decimal in (None, mark)]
    units = {unit for example in by_signature.values() for unit in example[1:]}
    if marks and len(units) == 1 and (rules.padded_numbers or not any_bits & PADDED):
        if len(marks) == 2 and any_bits & TWO_VALUES and (any_bits & HUNDREDS or not common_bits & PLAIN_NUMBER):
            raise _ambiguous_mark(name, _example(by_signature, TWO_VALUES))
        return Coding(
            name,
            decimal=marks[0],
            missing=rules.missing,
            unit=units.pop() or None,
            in_plain_digits=bool(common_bits & PLAIN_NUMBER),
        )
    formats = _date_formats(name, by_signature, rules)
    if not formats or (formats[1:] and {TIME_ALONE, DURATION}.intersection(formats)):
        return Coding(name, words=(), missing=rules.missing, folded=True)
    return Coding(name, missing=rules.missing, date_format=formats[0], more_formats=tuple(formats[1:]))


def _date_formats(name: str, by_signature: dict[int, WordExample], rules: ColumnRules) -> list[str]:
    """Return a few formats that together read all the words, or none. The user's own comes first, if it reads any."""
    bit_of = {format: 1 << FIRST_DATE + at for at, format in reversed(list(enumerate(rules.date_formats)))}
    formats: list[str] = []
    if not all(bits >> FIRST_DATE for bits in by_signature):
        return formats
    unread_signatures = dict(by_signature)
    while unread_signatures:
        read_by = {
            format: {bits for bits in unread_signatures if bits & bit_of[format]} for format in rules.date_formats
        }
        best = (
            rules.date_format
            if read_by.get(rules.date_format or "?")
            else max(read_by, key=lambda candidate: len(read_by[candidate]))
        )
        assert best is not None
        formats.append(best)
        ambiguous_words = {bits: by_signature[bits] for bits in by_signature if bits & TWO_DAYS and bits & bit_of[best]}
        rivals = [
            candidate
            for candidate in read_by
            if read_by[candidate] == read_by[best]
            or (candidate in formats and _any(ambiguous_words) & bit_of[candidate])
        ]
        if ambiguous_words and rivals[1:] and rules.date_format not in rivals:
            raise InputError(
                f"Column {name!r} is ambiguous: in {_example(ambiguous_words, TWO_DAYS)!r} the day or the month "
                f"could come first. Pass --date-format {rivals[-2]} or --date-format {rivals[-1]}"
            )
        unread_signatures = {bits: example for bits, example in unread_signatures.items() if bits not in read_by[best]}
    return formats


def _ambiguous_mark(column: str, value: str) -> InputError:
    """Return the error to raise for a column whose point or comma could mark decimals or thousands."""
    return InputError(
        f"Column {column!r} is ambiguous: {value!r} could have decimals or thousands. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )


def mixed_columns(examples: WordExamples) -> set[str]:
    """Return the columns in which some word is a number or a date."""
    return {name for name, bits in examples if bits & (POINT | COMMA) or bits >> FIRST_DATE}
