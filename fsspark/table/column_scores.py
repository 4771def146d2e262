"""The scores of columns against the classes, from their tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fsspark.maths.arrays import FloatArray, IntArray, offsets_of
from fsspark.maths.chance import p_of_gain
from fsspark.maths.tables import SparseTables, expected_gain, gain_ratio, information_gain, pearson
from fsspark.table.binning import Cells


class CodedCells(NamedTuple):
    """A block of columns under one coding each. Their codes are numbered one after another, and each code occurs."""

    cells: Cells
    widths: IntArray
    """The codes of each column."""
    tries: FloatArray
    """How many codings each was chosen from."""
    weighed: Cells | None = None
    """As `ColumnValues` has it."""

    def of(self, column: int) -> "CodedCells":
        """A block of that column alone."""
        first, only = self.widths[:column].sum(), slice(column, column + 1)

        def part(cells: Cells) -> Cells:
            own = slice(*cells.values.searchsorted([first, first + self.widths[column]]))
            return Cells(cells.values[own] - first, cells.classes[own], cells.counts[own])

        return CodedCells(part(self.cells), self.widths[only], self.tries[only], self.weighed and part(self.weighed))


class ColumnScores(NamedTuple):
    """Of one column under one coding. Where there are no classes, only `values` is known."""

    values: int
    ig: float = 0.0
    gain_ratio: float = 0.0
    chi2: float = 0.0
    p_value: float = 1.0
    adjusted_ig: float = 0.0
    """The gain beyond what chance would give."""
    p_chance: float = 1.0
    """How often chance would give so much gain."""


def column_scores(blocks: Sequence[CodedCells], sizes: IntArray | None, worth: float = 1.0) -> list[ColumnScores]:
    """The scores of each column of each block. A count is `worth` so many rows."""
    widths = np.concatenate([block.widths for block in blocks])
    if sizes is None:
        return [*map(ColumnScores, widths.tolist())]
    cells = [block.weighed or block.cells for block in blocks]
    values, classes, counts = map(np.concatenate, zip(*cells, strict=True))
    firsts = offsets_of([block.widths.sum() for block in blocks])[:-1]
    values = values + firsts.repeat([len(own.values) for own in cells])
    tables = SparseTables(values, classes, counts, offsets_of(widths), sizes, worth)
    gain, by_chance = information_gain(tables), expected_gain(tables)
    freedom = (tables.by_table((tables.rows > 0).astype(int)) - 1) * (np.count_nonzero(sizes) - 1)
    chi2 = np.where(freedom > 0, pearson(tables), 0.0)
    p_value = chdtrc(np.maximum(freedom, 1), chi2)
    tries = np.concatenate([block.tries for block in blocks])
    p_chance = np.minimum(p_of_gain(gain, by_chance, tables.n * worth) * tries, 1)
    columns = [widths, gain, gain_ratio(tables), chi2, p_value, gain - by_chance, p_chance]
    return [*map(ColumnScores, *(column.tolist() for column in columns))]
