"""Counting the values of columns by class, in bounded memory. Counts add, in any order.

Numbers are counted one by one, up to a limit. Beyond that, numbers that agree in their leading bits share a cell, with
as few bits dropped as will do. That depends on the set of numbers alone, not on how the rows were divided.

A block is some columns that are counted together. A slot is a row's class, as `ValueCounts` numbers them, and a mark is
a hash of the row.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import Documents
from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    distinct,
    flags,
    offsets_of,
    ranges,
    run_starts,
)
from fsspark.table.cells import canonical, distinct_words, tidy
from fsspark.table.coding import LARGEST, Coding, cells_for, numbers_in

MOST_NUMBERS = 1 << 16
"""The most cells for the numbers of a label or a time, or of a column in a table with no more rows than this."""
MOST_NUMBERS_IF_TALL = 1 << 11
FRACTION_BITS = 52
MOST_WORDS = 2_000_000
MISSING = np.inf
"""Stands for a missing cell among numbers, which are otherwise all finite."""


class ValueCounts(NamedTuple):
    """The counts of a block of columns, one after another, with an entry for each value and slot.

    Slot 0 is for rows without a label, slot 1 + c for rows of class c, and slot 1 + classes + c for a row's further
    labels. `counts` is None where each entry is still one row, and the columns then share `slots` and `marks`.
    """

    values: Any
    lengths: IntArray
    """How many entries each column has."""
    slots: Array
    marks: Array
    """The sum of a hash of each row. Columns that group the rows alike have the same sums, unless there is a shift."""
    counts: IntArray | None = None
    highs: FloatArray | None = None
    """Where numbers share a cell, the highest in it; `values` then has the lowest."""
    shift: int = 0
    """How many bits the cells drop. For words, 1 says that there were too many, and only some are left."""
    weights: IntArray | None = None
    """The sum of the rows' weights, held as `marks` is."""

    @classmethod
    def of(cls, numbers: FloatArray, slots: Array, marks: Array, weights: IntArray | None = None) -> "ValueCounts":
        """Return an entry for each row of each column, from numbers of shape (columns, rows)."""
        return cls(numbers.ravel(), np.full(len(numbers), len(slots)), slots, marks, weights=weights)

    @property
    def columns(self) -> list["ValueCounts"]:
        """Each column as a block of its own. The counts must have been summed."""
        assert self.counts is not None
        parts = (slice(*ends) for ends in pairwise(offsets_of(self.lengths).tolist()))
        return [
            self._replace(
                values=self.values[span],
                lengths=length,
                slots=self.slots[span],
                marks=self.marks[span],
                counts=self.counts[span],
                highs=_taken(self.highs, span),
                weights=_taken(self.weights, span),
            )
            for span, length in zip(parts, self.lengths[:, None], strict=True)
        ]

    @property
    def nbytes(self) -> int:
        """About how many bytes the counts take."""
        return int(self.values.nbytes + (0 if self.counts is None else 24 * len(self.slots)))


class BlockValues(NamedTuple):
    """The cells of a block of columns, shape (columns, rows): numbers, or else positions among the words."""

    cells: Array
    words: pa.Array | None


def is_tall(rows: int) -> bool:
    """Return whether a table of so many rows could have more numbers in a column than are counted one by one."""
    return rows > MOST_NUMBERS


def _taken(entries: Array | None, places: Any) -> Array | None:
    """Return the entries at these positions, or None if there are no entries."""
    return None if entries is None else entries[places]


def column_blocks(codings: Sequence[Coding], rows: int) -> list[list[Coding]]:
    """Return blocks of the numeric columns, and then blocks of the worded ones.

    Work on a block has a fixed cost, so short columns share one. A column that could have too many values is alone.
    """
    step = 1 if is_tall(rows) else 2 * MOST_NUMBERS // rows
    kinds = ([coding for coding in codings if (coding.words is None) == is_numeric] for is_numeric in (True, False))
    return [of_one_kind[at : at + step] for of_one_kind in kinds for at in range(0, len(of_one_kind), step)]


def values_of(rows: Documents, blocks: Sequence[list[Coding]]) -> list[BlockValues]:
    """Return the values of each of the `column_blocks`."""
    cells = cells_for(rows.content, [coding for block in blocks for coding in block])
    return [_read([next(cells) for _ in block], block) for block in blocks]


def count_rows(
    rows: Documents, values: Sequence[BlockValues], marks: Array, categories: tuple[str, ...]
) -> Iterator[ValueCounts]:
    """Yield the entries of each block. `marks` has a hash of each row."""
    observed_rows, slots, is_first = _observations(rows, categories)
    marks = np.where(is_first, marks[observed_rows], np.uint64(0))
    weights = _taken(rows.weights, observed_rows)  # one object, so that the blocks share it in a pickle too
    for cells, words in values:
        entries = ValueCounts.of(cells[:, observed_rows], slots, marks, weights)
        if words is not None:
            entries = _summed_words(words, _joined([entries]), np.arange(len(cells)).repeat(len(slots)))
        yield entries


def _read(columns: Sequence[pa.Array], codings: Sequence[Coding]) -> BlockValues:
    """Return the cells of a block of columns: as numbers with MISSING, or as positions among their tidy words."""
    if codings[0].words is None:
        numbers = numbers_in(columns, codings)
        for column, cuts in zip(numbers, (coding.cuts for coding in codings), strict=True):
            if cuts:  # a number stands for its bin, so that no cell of a grid lies across one of the user's cuts
                edges = np.array([*cuts, LARGEST, np.nan])
                column[:] = edges[edges.searchsorted(column)]
        numbers[np.isnan(numbers)] = MISSING
        return BlockValues(numbers, None)
    words, ids = distinct_words(columns)
    missing = codings[0].missing
    words, new_ids = distinct(tidy(canonical(tidy(words, missing)), missing))
    return BlockValues(new_ids[ids], words)


def _observations(rows: Documents, categories: tuple[str, ...]) -> tuple[Any, Array, Any]:
    """Return, for each label of a row or each row without one: the row, its slot, and whether it is the row's first."""
    members = rows.memberships(categories)[1]
    labels = np.diff(members.indptr)
    slots = np.zeros(np.maximum(labels, 1).sum(), np.int32)
    slots[np.repeat(labels > 0, np.maximum(labels, 1))] = members.indices + 1
    if len(slots) == len(rows):
        return slice(None), slots, True
    observed_rows = np.repeat(np.arange(len(rows)), np.maximum(labels, 1))
    is_first = np.diff(observed_rows, prepend=-1) > 0
    return observed_rows, slots + len(categories) * ~is_first, is_first


def sums_by_key(keys: IntArray, size: int, counts: IntArray | None, *marks: Array) -> list[Array]:
    """Return the keys below `size` that occur, in order, and their sums of `counts` (or ones) and of any marks."""
    present_keys = None
    if size > 4 * len(keys):
        present_keys, keys = np.unique(keys, return_inverse=True)
        size = len(present_keys)
    sums = [np.bincount(keys, counts, size).astype(np.int64, copy=False)]
    for values in marks:
        sums.append(np.zeros(size, values.dtype))
        np.add.at(sums[-1], keys, values)
    if present_keys is None:
        present_keys = np.flatnonzero(sums[0])
        sums = [values[present_keys] for values in sums]
    return [present_keys, *sums]


def _summed(ids: Array, offsets: IntArray, entries: ValueCounts) -> ValueCounts:
    """Return the distinct entries, in order, with ids for their values. Each column has the ids between two offsets."""
    width = int(entries.slots.max()) + 1
    more = [entries.marks] if entries.weights is None else [entries.marks, entries.weights]
    keys, counts, marks, *weights = sums_by_key(ids * width + entries.slots, offsets[-1] * width, entries.counts, *more)
    ids, slots = np.divmod(keys, width)
    lengths = np.diff(ids.searchsorted(offsets))
    return ValueCounts(ids, lengths, slots.astype(np.int32), marks, counts, None, entries.shift, *weights)


def _summed_words(words: pa.Array, entries: ValueCounts, columns: IntArray) -> ValueCounts:
    """Return the distinct entries, with words for their values. In `entries`, a value is a position in `words`."""
    sums = _summed(columns * len(words) + entries.values, np.arange(columns[-1] + 2) * len(words), entries)
    return sums._replace(values=words.take(sums.values % len(words)))


def _joined(parts: Sequence[ValueCounts]) -> ValueCounts:
    """Return the parts joined, with a slot and a mark for every entry, and the lengths in shape (parts, columns)."""
    part_per_column = [part for part in parts for _ in range(len(part.values) // len(part.slots))]
    counts = None
    if any(part.counts is not None for part in parts):
        counts = np.concatenate(
            [np.ones(len(part.values), np.int64) if part.counts is None else part.counts for part in parts]
        )
    return ValueCounts(
        (pa.concat_arrays if isinstance(parts[0].values, pa.Array) else np.concatenate)(
            [part.values for part in parts]
        ),
        np.stack([part.lengths for part in parts]),
        np.concatenate([part.slots for part in part_per_column]),
        np.concatenate([part.marks for part in part_per_column]),
        counts,
        shift=max(part.shift for part in parts),
        weights=None if parts[0].weights is None else np.concatenate([part.weights for part in part_per_column]),
    )


def add_counts(parts: Sequence[ValueCounts], most: int = MOST_NUMBERS) -> ValueCounts:
    """Return the sum, with one entry for each value and slot, in order and with missing last.

    A column that is alone in its block has at `most` so many cells for its numbers.
    """
    if isinstance(parts[0].values, pa.Array):
        return _added_words(_joined(parts))
    unsummed_parts = [part for part in parts if part.counts is None]
    if (
        sum(len(part.values) for part in unsummed_parts) > most
        and len(unsummed_parts[0].lengths) == 1
        and unsummed_parts[0].weights is None
    ):
        shift = max(part.shift for part in parts)
        parts = [*(part for part in parts if part.counts is not None), *_in_cells(unsummed_parts, shift, most)]
    return _added_numbers(parts, most)


def _in_cells(unsummed_parts: list[ValueCounts], shift: int, most: int) -> list[ValueCounts]:
    """Return one column's rows as counts in cells, if its numbers must share cells, and else as they are.

    Cells need no marks, so the numbers can be sorted alone, which is several times as quick.
    """
    numbers = np.concatenate([part.values for part in unsummed_parts])
    slots = np.concatenate([part.slots for part in unsummed_parts]).astype(np.uint64)
    sorted_numbers = np.sort(numbers)
    starts, shift = _cells(sorted_numbers, np.array([0, len(sorted_numbers)]), shift, most)
    if not shift or int(slots.max()) >> shift:
        return unsummed_parts
    dropped_bits = np.uint64((1 << shift) - 1)
    keys = np.sort(numbers.view(np.uint64) & ~dropped_bits | slots)
    firsts = run_starts(keys[1:] != keys[:-1], np.array([0, len(keys)]))
    lows = sorted_numbers[starts]
    highs = sorted_numbers[np.append(starts[1:], len(sorted_numbers)) - 1]
    prefixes = lows.view(np.uint64) & ~dropped_bits
    order = np.argsort(prefixes)
    cells = order[prefixes[order].searchsorted(keys[firsts] & ~dropped_bits)]
    entries = ValueCounts.of(lows[None, cells], (keys[firsts] & dropped_bits).astype(np.int32), 0 * keys[firsts])
    return [entries._replace(counts=np.diff(firsts, append=len(keys)), highs=highs[cells], shift=shift)]


def _added_words(entries: ValueCounts) -> ValueCounts:
    """Return the sum of joined entries of words, in order. Past MOST_WORDS, all but the first thousand become one."""
    words, ids = distinct(entries.values)
    order = pc.sort_indices(words).to_numpy()
    ids = np.argsort(order)[ids]
    words = words.take(order)
    if entries.shift or len(words) > MOST_WORDS + 1:  # the rest become one, so that the rows still add up
        last = min(1000, len(words) - 1 - words.null_count)
        ids = np.where(flags(words.is_valid())[ids], np.minimum(ids, last), ids)
        entries = entries._replace(shift=1)
    columns = np.indices(entries.lengths.shape)[1].repeat(entries.lengths.ravel())
    return _summed_words(words, entries._replace(values=ids), columns)


def _added_numbers(parts: Sequence[ValueCounts], most: int) -> ValueCounts:
    """Return the sum of parts that hold numbers, in order, with numbers sharing cells where there are over `most`."""
    lows, lengths, slots, marks, counts, _, shift, weights = _joined(parts)
    order = _order(lows, lengths)
    offsets = offsets_of(lengths.sum(axis=0))
    lows = lows[order]
    starts, shift = _cells(lows, offsets, shift, most)
    entries = ValueCounts(lows, np.diff(offsets), slots[order], marks[order], _taken(counts, order))
    entries = entries._replace(weights=_taken(weights, order))
    if len(starts) == len(lows) and counts is None and not shift:  # no number repeats, so there is nothing to add
        return entries._replace(counts=np.ones(len(lows), np.int64))
    ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(lows)))
    sums = _summed(ids, starts.searchsorted(offsets), entries)
    ids = sums.values
    sums = sums._replace(values=lows[starts][sums.values], shift=shift)
    if not shift:
        return sums
    highs = np.concatenate([part.values if part.highs is None else part.highs for part in parts])
    return sums._replace(highs=np.maximum.reduceat(highs[order], starts)[ids], marks=0 * sums.marks)


def _order(numbers: FloatArray, lengths: IntArray) -> IntArray:
    """Return the order that sorts joined parts by column, and then by number."""
    if lengths.shape[1] == 1:
        return np.argsort(numbers)
    order = ranges(offsets_of(lengths.ravel())[:-1].reshape(lengths.shape).T.ravel(), lengths.T.ravel())
    for start, stop in pairwise(offsets_of(lengths.sum(axis=0)).tolist()):
        column = order[start:stop]
        column[:] = column[numbers[column].argsort()]
    return order


def _cells(numbers: FloatArray, offsets: IntArray, shift: int, most: int) -> tuple[IntArray, int]:
    """Return where each cell starts among the sorted numbers, and how many bits the cells drop: at least `shift`."""
    bits = numbers.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]
    most += int(numbers[-1] == MISSING)
    if len(offsets) == 2 and np.count_nonzero(changes >> np.uint64(shift)) >= most:
        shift = min(int(np.partition(changes, -most)[-most]).bit_length(), FRACTION_BITS)
    return run_starts(changes >> np.uint64(shift) > 0, offsets), shift
