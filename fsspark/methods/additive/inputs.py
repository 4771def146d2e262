"""The inputs of the model, and the shapes that the effect of each can take: a line, steps, its values, or a split.

An input is one column of a feature, or one word. Its cells are its values or bins. A stripe is a run of inputs that is
small enough to be judged at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    divide_or_zero,
    offsets_of,
    row_indices,
    spans,
    top_positions,
)
from fsspark.methods.additive.evidence import Cells
from fsspark.table.coding import Coding

MOST_VALUES = 1 << 14
"""A category's rarer values share the last cell."""
STEPS = 8
QUARTERS = 4
STRIPE_CELLS = 1 << 14
LINE_UNIT = 1 / 16
"""Normal scores are rounded to this, so that sums of their products can be exact."""


class Input(NamedTuple):
    """One column of a feature. Its cells all hold some row, and the arrays from `line` on have an entry for each."""

    feature: int
    points: Sequence[float]
    """The cuts between a number's bins, or else its values. Other columns have none."""
    cell_of_code: Array
    ordered_codes: IntArray
    """The code of each cell that is a number's. Those cells come first."""
    line: FloatArray
    """The normal score of a number's rank, and 0 for the other cells."""
    step: IntArray
    """Which eighth of the numbers the cell is in. Each other cell is a step, unless the column has no steps."""
    level: IntArray
    """The cell's level in a term for a pair, which tells apart quarters of the numbers, or up to eight values."""
    rows: IntArray
    side_start: IntArray
    """The first cell of the side that a split at this cell sets apart: the numbers up to it, or else the cell alone."""

    @classmethod
    def of(cls, feature: int, coding: Coding, rows_by_code: IntArray) -> "Input":
        """Return the input for one column of a feature, from its coding and the rows that have each code."""
        return cls(
            feature,
            coding.cuts or coding.numbers or (),
            *_cells(coding.words is not None, coding.ordered, rows_by_code.tobytes()),
        )

    @property
    def amounts(self) -> FloatArray:
        """The standardised number at the upper end of each cell, and 0 for a cell that is not a number's."""
        amounts = np.zeros(len(self.rows))
        if self.line.any():
            count = len(self.ordered_codes)
            numbers = np.array(self.points) / np.abs(self.points).max()
            numbers = numbers[np.minimum(self.ordered_codes, len(numbers) - 1)]
            numbers -= np.average(numbers, weights=self.rows[:count])
            amounts[:count] = divide_or_zero(numbers, np.sqrt(np.average(numbers**2, weights=self.rows[:count])))
        return amounts

    def side(self, cell: int) -> FloatArray:
        """Return 1 for each cell that a split at this cell sets apart, and 0 for the others."""
        cells = np.arange(len(self.rows))
        return ((cells >= self.side_start[cell]) & (cells <= cell)).astype(np.float64)


@lru_cache(maxsize=256)
def _cells(are_words: bool, ordered_codes: int, rows_of_codes: bytes) -> tuple[Array, ...]:
    """Return the arrays of an `Input`. Columns with the same rows in each code share them, as most numbers do."""
    rows_by_code = np.frombuffer(rows_of_codes, np.int64)
    codes = np.flatnonzero(rows_by_code)
    if are_words:
        codes = codes[top_positions(rows_by_code[codes], MOST_VALUES)]
    cell_of_code = np.full(len(rows_by_code) + 1, max(len(codes) - 1, 0), np.uint16)
    cell_of_code[codes] = np.arange(len(codes))
    rows = np.bincount(cell_of_code[:-1], rows_by_code).astype(np.int64)
    ordered_cells = int(np.count_nonzero(codes < ordered_codes))
    ranks = (np.cumsum(rows[:ordered_cells]) - rows[:ordered_cells] / 2) / max(rows[:ordered_cells].sum(), 1)
    line = np.zeros(len(rows))
    step = np.zeros(len(rows), np.int64)
    level = np.minimum(np.arange(len(rows)), STEPS - 1)
    if ordered_cells > 2:
        line[:ordered_cells] = np.rint(ndtri(ranks) / LINE_UNIT) * LINE_UNIT
    if ordered_cells > STEPS:
        step = _numbered(np.append((ranks * STEPS).astype(int), STEPS + np.arange(len(rows) - ordered_cells)))
        level = _numbered(np.append((ranks * QUARTERS).astype(int), np.full(len(rows) - ordered_cells, QUARTERS)))
    side_start = np.arange(len(rows)) * (np.arange(len(rows)) >= ordered_cells)
    return cell_of_code, codes[:ordered_cells], line, step, level, rows, side_start


def _numbered(rising: IntArray) -> IntArray:
    """Return the rising values renumbered from 0, without gaps."""
    return np.cumsum(np.diff(rising, prepend=rising[0]) > 0)


@dataclass(frozen=True)
class Inputs:
    """The columns, and after them the words, whose two cells are for their absence and their presence."""

    columns: Sequence[Input]
    features_of_words: IntArray

    def __len__(self) -> int:
        return len(self.features)

    def _joined(self, of_columns: list[Array], of_words: float) -> Array:
        """Return a value for every cell: the columns' arrays, and then `of_words` for both cells of each word."""
        return np.concatenate([*of_columns, np.full(2 * len(self.features_of_words), of_words)])

    @cached_property
    def features(self) -> IntArray:
        """Return the feature of each input."""
        return np.append([column.feature for column in self.columns], self.features_of_words).astype(np.int64)

    @cached_property
    def offsets(self) -> IntArray:
        """Return where each input's cells start, and where the last one's end."""
        return offsets_of([len(column.rows) for column in self.columns] + [2] * len(self.features_of_words))

    @cached_property
    def column_offsets(self) -> IntArray:
        """Return where each column's cells start, and where the last one's end."""
        return self.offsets[: len(self.columns) + 1].astype(np.int64)

    @cached_property
    def whole(self) -> Cells:
        """Return the layout in which all of an input's cells are under one parent."""
        return Cells(self.offsets, np.arange(len(self) + 1))

    @cached_property
    def line(self) -> FloatArray:
        """Return the normal score of every cell, which is 0 where the cell is not a number's."""
        return self._joined([column.line for column in self.columns], 0.0)

    @cached_property
    def amounts(self) -> FloatArray:
        """Return the standardised number of every cell, which is 0 where the cell is not a number's."""
        return self._joined([column.amounts for column in self.columns], 0.0)

    @cached_property
    def values(self) -> Cells:
        """Return the layout in which an input's cells are under its steps."""
        steps = self._joined([column.step for column in self.columns], 0)
        starts = np.union1d(np.flatnonzero(np.diff(steps)) + 1, self.offsets)
        return Cells(starts, starts.searchsorted(self.offsets))

    @cached_property
    def steps(self) -> Cells:
        """Return the layout in which an input's steps are the cells, under one parent."""
        return Cells(self.values.terms, np.arange(len(self) + 1))

    @cached_property
    def _side_starts(self) -> IntArray:
        """Return the first cell of the side that a split at each cell sets apart, numbered through all the inputs."""
        return self._joined([column.side_start for column in self.columns], 0) + self.offsets[row_indices(self.offsets)]

    def by_side(self, values: FloatArray) -> FloatArray:
        """Return, for each cell, the sum of the values in the side that a split at that cell sets apart."""
        running_sums = np.cumsum(values, axis=-1)
        return running_sums - (running_sums - values)[..., self._side_starts]

    @cached_property
    def level_offsets(self) -> IntArray:
        """Return where each column's levels start, and where the last one's end."""
        return offsets_of([int(column.level[-1]) + 1 for column in self.columns])

    @cached_property
    def levels(self) -> Array:
        """Return the level of each cell of the columns, numbered through all the columns."""
        within_column = np.concatenate([np.zeros(0, np.int64), *(column.level for column in self.columns)])
        return (within_column + self.level_offsets[row_indices(self.column_offsets)]).astype(np.int32)

    @cached_property
    def are_binary(self) -> bool:
        """Return whether no input has over two cells, so that the effects of its values are all that it can have."""
        return bool(np.diff(self.offsets).max() <= 2)

    def is_word(self, input: int) -> bool:
        """Return whether the input with this number is a word, and not a column."""
        return input >= len(self.columns)

    @cached_property
    def stripes(self) -> list["Stripe"]:
        """Return runs of the inputs, in order, each small enough to be judged at once. The words are the last."""
        sizes = np.diff(self.offsets)
        count = len(self.columns)
        runs = [(columns, slice(0, 0)) for columns in spans(sizes[:count], STRIPE_CELLS)]
        runs += [(slice(count, count), words) for words in spans(sizes[count:], STRIPE_CELLS)]
        return [
            Stripe(columns, words, Inputs(self.columns[columns], self.features_of_words[words]))
            for columns, words in runs
        ]


class Stripe(NamedTuple):
    """A run of columns, or else of words, that are judged at once."""

    columns: slice
    """Which of all the columns it has."""
    words: slice
    """Which of all the words it has."""
    inputs: Inputs
