"""The distinct values of a block of columns, and what they show without the classes.

A block is some columns that are counted together. A mark is the sum of a hash of each row that has a value.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.maths.arrays import Array, Extents, IntArray, distinct, flags, offsets_of, run_starts, splitmix64
from fsspark.table.binning import Cells
from fsspark.table.coding import LARGEST, Coding
from fsspark.table.identifiers import identifies, seldom_repeat
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.value_counts import MISSING, ValueCounts, sums_by_key

QUANTILES = 32


class ColumnValues(NamedTuple):
    """The values of column after column, each in order and with missing last."""

    offsets: IntArray
    present: Extents
    """Each column's values but missing."""
    lows: Any
    """Words, or the lowest number of each cell."""
    highs: Any
    rows: IntArray
    marks: Array
    cells: Cells
    uncounted: bool
    weighed: Cells | None
    """The cells that have any weight, with that in place of their rows."""

    @classmethod
    def of(cls, value_counts: ValueCounts, classes: int) -> "ColumnValues":
        """Return the distinct values of a block, from its summed counts."""
        assert value_counts.counts is not None
        are_words = isinstance(value_counts.values, pa.Array)
        entries = offsets_of(value_counts.lengths)
        keys = distinct(value_counts.values)[1] if are_words else value_counts.values
        starts = run_starts(keys[1:] != keys[:-1], entries)
        ids = starts
        lows = value_counts.values
        rows = value_counts.counts * (value_counts.slots <= classes)
        marks = value_counts.marks
        if len(starts) < len(keys):
            ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
            lows = lows.take(starts)
            rows = np.add.reduceat(rows, starts)
            marks = np.add.reduceat(marks, starts)
        all_cells = Cells(ids, value_counts.slots - 1, value_counts.counts)
        cells = _labelled(all_cells, classes)
        weighed_cells = (
            None
            if value_counts.weights is None
            else _labelled(all_cells._replace(counts=value_counts.weights), classes)
        )
        offsets = starts.searchsorted(entries)
        lasts = lows.take(offsets[1:] - 1)
        present_values = Extents(
            offsets[:-1], offsets[1:] - (flags(lasts.is_null()) if are_words else lasts == MISSING)
        )
        highs = lows if value_counts.highs is None else value_counts.highs[starts]
        return cls(offsets, present_values, lows, highs, rows, marks, cells, value_counts.shift > 0, weighed_cells)

    @property
    def worded(self) -> bool:
        """Whether the values are words, and not numbers."""
        return isinstance(self.lows, pa.Array)

    def binned(self) -> Array:
        """Return which columns have enough numbers for bins."""
        return (self.present.lengths > FEW_VALUES) & (not self.worded)

    def whole(self, codings: Sequence[Coding]) -> Array:
        """Return which columns are binned, and hold whole numbers without a unit."""
        if self.worded:
            return self.binned()
        has_a_fraction = (self.lows != np.floor(self.lows)) | (self.highs != np.floor(self.highs))
        is_plain = [coding.type == "number" and not coding.unit for coding in codings]
        return self.binned() & is_plain & ~np.logical_or.reduceat(has_a_fraction, self.present.starts)


def _labelled(entries: Cells, classes: int) -> Cells:
    """Return the entries that have a label and a count, with a row's further labels added to their classes."""
    is_wanted = (entries.classes >= 0) & (entries.counts > 0)
    cells = entries if is_wanted.all() else Cells(*(part[is_wanted] for part in entries))
    has_further_labels = cells.classes.max(initial=-1) >= classes
    return added_cells(cells._replace(classes=cells.classes % classes)) if has_further_labels else cells


def added_cells(cells: Cells) -> Cells:
    """Return the cells added up, so that there is one for each value and class."""
    height, width = (int(part.max(initial=0)) + 1 for part in cells[:2])
    keys, counts = sums_by_key(cells.values * width + cells.classes, height * width, cells.counts)
    return Cells(*np.divmod(keys, width), counts)


class ColumnFacts(NamedTuple):
    """What a column's values show without the classes."""

    df: int
    """The rows in which it is not missing."""
    distinct: int
    uncounted: bool
    """Whether it had too many values to count each apart, so that `distinct` is only a lower bound."""
    fingerprint: int
    identifier: bool
    lone: bool
    """Whether only one row has its last value. A flag that only one row has may name a person."""
    bits: float
    """Its collision entropy: minus the log of the chance that two rows have the same value."""
    quantiles: Sequence[float]
    """QUANTILES + 1 of its numbers at even steps, from the lowest to the highest."""

    @property
    def low(self) -> float:
        """The lowest number."""
        return self.quantiles[0]

    @property
    def middle(self) -> float:
        """The median."""
        return self.quantiles[QUANTILES // 2]

    @property
    def high(self) -> float:
        """The highest number."""
        return self.quantiles[-1]


def facts_of(values: ColumnValues, codings: Sequence[Coding], whole: Array) -> list[ColumnFacts]:
    """Return the facts of each column. `whole` says which are binned and hold whole numbers."""
    facts = _fact_arrays(values, codings, whole)
    return [*map(ColumnFacts, *(facts[name].tolist() for name in ColumnFacts._fields))]


def _fact_arrays(values: ColumnValues, codings: Sequence[Coding], whole: Array) -> dict[str, Array]:
    """Return an array over the columns for each field of ColumnFacts."""
    (starts, stops) = values.present
    count = values.present.lengths
    running_rows = offsets_of(values.rows)
    df = running_rows[stops] - running_rows[starts]
    rows = np.diff(running_rows[values.offsets])
    facts = {"df": df, "distinct": count, "uncounted": np.full(len(df), values.uncounted)}
    facts["lone"] = values.rows[stops - 1] == 1
    pairs = np.add.reduceat(values.rows * (values.rows - 1.0) * (not values.uncounted), values.offsets[:-1])
    facts["bits"] = np.log2(np.maximum(rows * (rows - 1.0), 1) / np.maximum(pairs, 1))
    if values.worded:
        facts["fingerprint"] = _fingerprints(values, values.binned())
        facts["identifier"] = seldom_repeat(count, df) & (2 * df >= rows)
        return facts | {"quantiles": np.zeros((len(df), QUANTILES + 1))}
    quantile_rows = running_rows[starts, None] + (df[:, None] * np.arange(1, QUANTILES) + QUANTILES - 1) // QUANTILES
    low = values.lows[starts]
    high = values.highs[stops - 1]
    quantiles = np.vstack([low, values.lows[running_rows.searchsorted(quantile_rows.T) - 1], high])
    limits = np.array([coding.finite or (-LARGEST, LARGEST) for coding in codings]).T
    facts["quantiles"] = np.where(count > 0, np.clip(quantiles, *limits), 0.0).T
    are_codes = whole & (4 * count <= df) & (high / 2 - low / 2 < count) & (not values.uncounted)
    facts["fingerprint"] = _fingerprints(values, values.binned() & ~are_codes)
    facts["identifier"] = whole & (df == rows)
    for at in np.flatnonzero(facts["identifier"]).tolist():
        lows, highs, repeats = (part[starts[at] : stops[at]] for part in (values.lows, values.highs, values.rows))
        facts["identifier"][at] = identifies(codings[at].name, lows, highs, repeats)
    return facts


def _fingerprints(values: ColumnValues, ordered: Array) -> IntArray:
    """Return a hash of each column, which is equal for columns that group the rows alike.

    Quantities say the same only if they are `ordered` alike too, upwards or downwards: any two measurements of a
    patient group the patient's rows alike. Whole numbers that repeat and leave few gaps are taken for codes.
    """
    starts, stops = values.present
    grouping_hashes = 0 if ordered.all() else np.add.reduceat(splitmix64(values.marks), starts).view(np.int64)
    if not ordered.any():
        return np.asarray(grouping_hashes)
    running_marks = offsets_of(values.marks.view(np.int64))
    lengths = np.diff(values.offsets)
    below = running_marks[1:] - running_marks[starts].repeat(lengths)
    above = running_marks[stops].repeat(lengths) - running_marks[1:]
    return np.where(ordered, values.present.sums(below * above), grouping_hashes)
