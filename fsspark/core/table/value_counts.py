"""Counting a column's values by class, in bounded memory. Counts add, in any order.

Up to 65,536 distinct numbers are counted one by one. Beyond that, numbers that agree in their leading bits share a
cell, with as few bits dropped as will do. That depends on the set of numbers alone, not on how the rows were divided.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.core.arrays import Array, FloatArray, IntArray, distinct, flags, hashes, mixed, run_starts
from fsspark.core.documents import Documents
from fsspark.core.table.cells import canonical, cells_of, distinct_words, tidy
from fsspark.core.table.coding import Coding, numbers_of

MOST_NUMBERS = 1 << 16
MOST_WORDS = 2_000_000
MISSING = np.inf
"""Among numbers, which are all finite."""


class ValueCounts(NamedTuple):
    """An entry for each value and slot. Slot 0 is for rows without a label, and slot 1 + c for those of class c.

    A row's further labels are in slot 1 + classes + c. `counts` is None where each entry is still one row.
    """

    values: Any
    slots: Array
    marks: Array
    """The sum of a hash of each row. Columns that group the rows alike have the same sums."""
    counts: IntArray | None = None
    highs: FloatArray | None = None
    """Where numbers share a cell, the highest in it; `values` then has the lowest."""
    shift: int = 0
    """How many bits the cells drop. For words, 1 says that there were too many, and only some are left."""

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes + (0 if self.counts is None else 24 * len(self.slots)))


def count_block(
    rows: Documents, codings: Sequence[Coding], categories: tuple[str, ...]
) -> Iterator[tuple[int, ValueCounts]]:
    """Each column's position, and its entries."""
    numeric, worded = (
        [at for at, coding in enumerate(codings) if (coding.words is None) == side] for side in (True, False)
    )
    numbers = numbers_of(rows.content, [codings[at] for at in numeric])
    numbers[np.isnan(numbers)] = MISSING
    marks = _marks(numbers.view(np.uint64), len(rows))
    if worded:
        words, ids = distinct_words(list(cells_of(rows.content, (codings[at].name for at in worded))))
        missing = codings[0].missing
        words, merged = distinct(tidy(canonical(tidy(words, missing)), missing))
        ids, word_hashes = merged[ids], hashes(words)
        marks += _marks((word_hashes[column] for column in ids), len(rows))
    observed, slots, first = _observations(rows, categories)
    marks = np.where(first, mixed(marks)[observed], np.uint64(0))
    for at, column in zip(numeric, numbers, strict=True):
        yield at, ValueCounts(column[observed], slots, marks)
    for at, column in zip(worded, ids if worded else (), strict=True):
        found = _summed(column[observed], len(words), slots, marks, None)
        yield at, found._replace(values=words.take(found.values))


def _marks(columns: Iterable[Array], rows: int) -> Array:
    marks = np.zeros(rows, np.uint64)
    for column in columns:
        marks ^= column
        marks ^= marks >> np.uint64(32)
        marks *= np.uint64(0x9E3779B97F4A7C15)
    return marks


def _observations(rows: Documents, categories: tuple[str, ...]) -> tuple[Any, Array, Any]:
    """For each label of a row, or for a row that has none: the row, its slot, and whether it is the row's first."""
    members = rows.memberships(categories)[1]
    labels = np.diff(members.indptr)
    slots = np.zeros(np.maximum(labels, 1).sum(), np.int32)
    slots[np.repeat(labels > 0, np.maximum(labels, 1))] = members.indices + 1
    if len(slots) == len(rows):
        return slice(None), slots, True
    observed = np.repeat(np.arange(len(rows)), np.maximum(labels, 1))
    first = np.diff(observed, prepend=-1) > 0
    return observed, slots + len(categories) * ~first, first


def _summed(ids: Array, values: int, slots: Array, marks: Array, counts: IntArray | None) -> ValueCounts:
    """The distinct entries, in order, with ids for their values."""
    width = int(slots.max()) + 1
    keys, size = ids.astype(np.int64) * width + slots, values * width
    if size > 4 * len(keys):
        present, keys = np.unique(keys, return_inverse=True)
        size = len(present)
    else:
        present = None
    totals, sums = np.bincount(keys, counts, size).astype(np.int64, copy=False), np.zeros(size, np.uint64)
    np.add.at(sums, keys, marks)
    if present is None:
        present = np.flatnonzero(totals)
        totals, sums = totals[present], sums[present]
    return ValueCounts(present // width, (present % width).astype(np.int32), sums, totals)


def add_counts(parts: Sequence[ValueCounts]) -> ValueCounts:
    """The sum, with one entry for each value and slot. Numbers are in order, and so are words, with missing last."""
    slots, marks = np.concatenate([part.slots for part in parts]), np.concatenate([part.marks for part in parts])
    counts = None
    if any(part.counts is not None for part in parts):
        counts = np.concatenate([np.ones(len(p.slots), np.int64) if p.counts is None else p.counts for p in parts])
    shift = max(part.shift for part in parts)
    if isinstance(parts[0].values, pa.Array):
        words, ids = distinct(pa.concat_arrays([part.values for part in parts]))
        order = pc.sort_indices(words).to_numpy()
        ids, words = np.argsort(order)[ids], words.take(order)
        if shift or len(words) > MOST_WORDS + 1:  # the rest become one, so that the rows still add up
            last = min(1000, len(words) - 1 - words.null_count)
            ids, shift = np.where(flags(words.is_valid())[ids], np.minimum(ids, last), ids), 1
        found = _summed(ids, len(words), slots, marks, counts)
        return found._replace(values=words.take(found.values), shift=shift)
    lows = np.concatenate([part.values for part in parts])
    order = np.argsort(lows)
    lows = lows[order]
    starts, shift = _cells(lows, shift)
    if len(starts) == len(lows) and counts is None and not shift:  # no number repeats, so there is nothing to add
        return ValueCounts(lows, slots[order], marks[order], np.ones(len(lows), np.int64))
    ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(lows)))
    found = _summed(ids, len(starts), slots[order], marks[order], None if counts is None else counts[order])
    ids, found = found.values, found._replace(values=lows[starts][found.values], shift=shift)
    if not shift:
        return found
    highs = np.concatenate([part.values if part.highs is None else part.highs for part in parts])
    return found._replace(highs=np.maximum.reduceat(highs[order], starts)[ids])


def _cells(numbers: FloatArray, shift: int) -> tuple[IntArray, int]:
    """Where each cell starts among sorted numbers, and how many bits the cells drop: at least `shift`."""
    bits = numbers.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]
    most = MOST_NUMBERS + (numbers[-1] == MISSING)
    if np.count_nonzero(changes) >= most:
        shift = max(shift, int(np.partition(changes, -most)[-most]).bit_length())
    return run_starts(changes >> np.uint64(shift) > 0), shift
