"""Table columns: counting their values by class, and turning values into codes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix, vstack

from fsspark.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    column_totals,
    distinct,
    flags,
    positions,
    row_totals,
    sum_rows,
)
from fsspark.core.binning import mdl_cuts, quantile_cuts
from fsspark.core.numbers import FEW_VALUES, MISSING_NUMBERS, could_be_thousands, decimal_mark, parse_numbers
from fsspark.core.tally import Totals
from fsspark.errors import InputError

LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Coding:
    """How one column's values become codes. Missing has the last code, and a value never seen has the next."""

    name: str
    words: tuple[str, ...] | None = None
    numbers: tuple[float, ...] | None = None
    cuts: tuple[float, ...] | None = None
    decimal: str = "."
    missing: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Coding":
        lists: dict[str, Any] = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        return cls(**saved | lists)

    @property
    def size(self) -> int:
        return len(self.words or self.numbers or ()) + 1 if self.cuts is None else len(self.cuts) + 2

    def raw(self, cells: pa.Array) -> FloatArray:
        """The numbers of a numeric column, with NaN for missing."""
        return self._read(cells)[0]

    def _read(self, cells: pa.Array) -> tuple[FloatArray, Array]:
        """The numbers, and which cells hold a word. That is a value never seen, unless the column is binned."""
        if pa.types.is_string(cells.type):
            words, ids = distinct(cells)
            words = _tidy(words, self.missing)
            numbers = parse_numbers(words, self.decimal)
            if (odd := np.isnan(numbers)).any():
                odd &= flags(pc.is_valid(_tidy(pc.utf8_lower(words), MISSING_NUMBERS)))
            if odd.any() and self.cuts is not None:
                raise InputError(
                    f"Column {self.name!r} held numbers when it was fitted, but now holds "
                    f"{words[int(odd.argmax())].as_py()[:60]!r}. Correct that value."
                )
            numbers, odd = numbers[ids], odd[ids]
        else:
            numbers, odd = cells.to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
        if self.missing:
            numbers = np.where(np.isin(numbers, parse_numbers(pa.array(self.missing), self.decimal)), np.nan, numbers)
        return numbers.clip(-LARGEST, LARGEST) + 0.0, odd

    def codes(self, cells: pa.Array) -> IntArray:
        if self.words is not None:
            words = _tidy(cells.cast(pa.string()), self.missing)
            absent, codes = flags(pc.is_null(words)), positions(words, pa.array(self.words, pa.string()))
        else:
            numbers, odd = self._read(cells)
            absent = np.isnan(numbers) & ~odd
            if self.cuts is None:
                codes = positions(pa.array(numbers), pa.array(self.numbers, pa.float64()))
            else:
                codes = np.searchsorted(self.cuts, numbers)
        return np.where(absent, self.size - 1, np.where(codes < 0, self.size, codes))


def _tidy(words: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    words = pc.utf8_trim_whitespace(words)
    return pc.if_else(pc.is_in(words, value_set=pa.array(["", *missing])), None, words)


class ValueCounts(NamedTuple):
    """Distinct values of one column, and their counts: shape (values, 1 + categories), with all rows first."""

    values: pa.Array
    counts: csr_matrix

    def merged(self) -> "ValueCounts":
        values, ids = distinct(self.values)
        return ValueCounts(values, sum_rows(self.counts, ids, len(values)))


def add_counts(parts: Iterable[ValueCounts]) -> ValueCounts:
    values, counts = zip(*parts, strict=True)
    if len({part.type for part in values}) > 1:
        values = tuple(part.cast(pa.string()) for part in values)
    return ValueCounts(pa.concat_arrays(values), vstack(counts, "csr")).merged()


@dataclass(frozen=True)
class ColumnRules:
    """What the user said about the columns."""

    binning: str = "mdl"
    bins: int = 5
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


class Profile(NamedTuple):
    """A fitted column. `table` has shape (codes, classes); `rows` counts each code's rows, labelled or not."""

    coding: Coding
    table: csr_matrix
    rows: IntArray
    identifier: bool
    thousands: str | None

    @property
    def df(self) -> int:
        """The rows in which it is not missing."""
        return int(self.rows[:-1].sum())


def profile(name: str, seen: ValueCounts, totals: Totals, rules: ColumnRules) -> Profile:
    """Decide a column's type and bins from all its values."""
    decimal: str | None = "."
    thousands, words = None, None
    if pa.types.is_string(seen.values.type) or name in rules.categorical:
        words = pc.unique(_tidy(seen.values.cast(pa.string()), rules.missing).drop_null())
        decimal = None if name in rules.categorical else decimal_mark(name, words, rules.decimal)
    if decimal is None:
        assert words is not None
        coding = Coding(name, words=tuple(words.sort().to_pylist()), missing=rules.missing)
        codes, identifier = coding.codes(seen.values), totals.documents >= 10 and len(words) >= 0.9 * totals.documents
    else:
        coding = Coding(name, decimal=decimal, missing=rules.missing)
        numbers = coding.raw(seen.values)
        coding, identifier = _numeric(coding, numbers, seen.counts, totals, rules)
        codes = coding.codes(pa.array(numbers))
        thousands = could_be_thousands(words) if words is not None and rules.decimal is None else None
    lacking = np.append(totals.documents, totals.size_array) - column_totals(seen.counts)
    counts = sum_rows(seen.counts, codes, coding.size)
    if lacking.any():  # a row that lacks the column has it missing
        counts += sum_rows(csr_matrix(lacking), np.array([coding.size - 1]), coding.size)
    return Profile(coding, counts[:, 1:], row_totals(counts[:, :1]), identifier, thousands)


def _numeric(
    coding: Coding, numbers: FloatArray, counts: csr_matrix, totals: Totals, rules: ColumnRules
) -> tuple[Coding, bool]:
    """The coding with its values or cuts, and whether the numbers are serial ones."""
    values, codes = np.unique(numbers, return_inverse=True)  # NaN, for missing, is last
    counts, values = sum_rows(counts, codes, len(values)), values[~np.isnan(values)]
    if len(values) <= FEW_VALUES:
        return replace(coding, numbers=tuple(values.tolist())), False
    if rules.binning == "mdl":
        by_class = counts[: len(values), 1:]
        labelled = np.flatnonzero(np.diff(by_class.indptr))
        cuts = mdl_cuts(values[labelled], by_class if len(labelled) == len(values) else by_class[labelled])
    else:
        cuts = quantile_cuts(values, row_totals(counts[: len(values), :1]), rules.bins)
    serial = len(values) == totals.documents and (values % 1 == 0).all() and np.ptp(values) < 2 * len(values)
    return replace(coding, cuts=tuple(cuts.tolist())), bool(serial)


def cells_of(table: pa.Table, names: Iterable[str]) -> Iterator[pa.Array]:
    """The named columns. One that a batch lacks, as JSON records may, is all missing."""
    present = set(table.column_names)
    for name in names:
        yield table[name].combine_chunks() if name in present else pa.nulls(len(table), pa.string())
