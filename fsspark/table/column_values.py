"""The distinct values of a block of columns, and what they show without the classes."""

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
    def of(cls, seen: ValueCounts, classes: int) -> "ColumnValues":
        assert seen.counts is not None
        worded = isinstance(seen.values, pa.Array)
        entries = offsets_of(seen.lengths)
        keys = distinct(seen.values)[1] if worded else seen.values
        starts = run_starts(keys[1:] != keys[:-1], entries)
        ids = starts
        lows = seen.values
        rows = seen.counts * (seen.slots <= classes)
        marks = seen.marks
        if len(starts) < len(keys):
            ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
            lows = lows.take(starts)
            rows = np.add.reduceat(rows, starts)
            marks = np.add.reduceat(marks, starts)
        every = Cells(ids, seen.slots - 1, seen.counts)
        cells = _labelled(every, classes)
        weighed = None if seen.weights is None else _labelled(every._replace(counts=seen.weights), classes)
        offsets = starts.searchsorted(entries)
        lasts = lows.take(offsets[1:] - 1)
        present = Extents(offsets[:-1], offsets[1:] - (flags(lasts.is_null()) if worded else lasts == MISSING))
        highs = lows if seen.highs is None else seen.highs[starts]
        return cls(offsets, present, lows, highs, rows, marks, cells, seen.shift > 0, weighed)

    @property
    def worded(self) -> bool:
        return isinstance(self.lows, pa.Array)

    def binned(self) -> Array:
        """Return which columns have enough numbers for bins."""
        return (self.present.lengths > FEW_VALUES) & (not self.worded)

    def whole(self, codings: Sequence[Coding]) -> Array:
        """Return which columns are binned, and hold whole numbers without a unit."""
        if self.worded:
            return self.binned()
        broken = (self.lows != np.floor(self.lows)) | (self.highs != np.floor(self.highs))
        plain = [coding.type == "number" and not coding.unit for coding in codings]
        return self.binned() & plain & ~np.logical_or.reduceat(broken, self.present.starts)


def _labelled(entries: Cells, classes: int) -> Cells:
    wanted = (entries.classes >= 0) & (entries.counts > 0)
    cells = entries if wanted.all() else Cells(*(part[wanted] for part in entries))
    further = cells.classes.max(initial=-1) >= classes
    return added_cells(cells._replace(classes=cells.classes % classes)) if further else cells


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
        return self.quantiles[0]

    @property
    def middle(self) -> float:
        return self.quantiles[QUANTILES // 2]

    @property
    def high(self) -> float:
        return self.quantiles[-1]


def facts_of(values: ColumnValues, codings: Sequence[Coding], whole: Array) -> list[ColumnFacts]:
    facts = _fact_arrays(values, codings, whole)
    return [*map(ColumnFacts, *(facts[name].tolist() for name in ColumnFacts._fields))]


def _fact_arrays(values: ColumnValues, codings: Sequence[Coding], whole: Array) -> dict[str, Array]:
    (starts, stops) = values.present
    count = values.present.lengths
    running = offsets_of(values.rows)
    df = running[stops] - running[starts]
    rows = np.diff(running[values.offsets])
    facts = {"df": df, "distinct": count, "uncounted": np.full(len(df), values.uncounted)}
    facts["lone"] = values.rows[stops - 1] == 1
    pairs = np.add.reduceat(values.rows * (values.rows - 1.0) * (not values.uncounted), values.offsets[:-1])
    facts["bits"] = np.log2(np.maximum(rows * (rows - 1.0), 1) / np.maximum(pairs, 1))
    if values.worded:
        facts["fingerprint"] = _fingerprints(values, values.binned())
        facts["identifier"] = seldom_repeat(count, df) & (2 * df >= rows)
        return facts | {"quantiles": np.zeros((len(df), QUANTILES + 1))}
    reached = running[starts, None] + (df[:, None] * np.arange(1, QUANTILES) + QUANTILES - 1) // QUANTILES
    low = values.lows[starts]
    high = values.highs[stops - 1]
    quantiles = np.vstack([low, values.lows[running.searchsorted(reached.T) - 1], high])
    limits = np.array([coding.finite or (-LARGEST, LARGEST) for coding in codings]).T
    facts["quantiles"] = np.where(count > 0, np.clip(quantiles, *limits), 0.0).T
    codes = whole & (4 * count <= df) & (high / 2 - low / 2 < count) & (not values.uncounted)
    facts["fingerprint"] = _fingerprints(values, values.binned() & ~codes)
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
    grouped = 0 if ordered.all() else np.add.reduceat(splitmix64(values.marks), starts).view(np.int64)
    if not ordered.any():
        return np.asarray(grouped)
    running = offsets_of(values.marks.view(np.int64))
    lengths = np.diff(values.offsets)
    below = running[1:] - running[starts].repeat(lengths)
    above = running[stops].repeat(lengths) - running[1:]
    return np.where(ordered, values.present.sums(below * above), grouped)
