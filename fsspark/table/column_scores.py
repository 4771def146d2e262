"""The scores of columns against the classes, from their tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fsspark.maths.arrays import FloatArray, IntArray, offsets_of
from fsspark.maths.chance import p_of_gain
from fsspark.maths.evidence import evidence
from fsspark.maths.tables import SparseTables, expected_gain, gain_ratio, information_gain, pearson
from fsspark.table.binning import Cells


class CodedCells(NamedTuple):
    """A block of columns under one coding each. Their codes are numbered one after another, and each code occurs."""

    cells: Cells
    widths: IntArray
    """The codes of each column."""
    tries: FloatArray
    """How many codings each was chosen from."""

    def of(self, column: int) -> Cells:
        """With its codes numbered from 0."""
        first = self.widths[:column].sum()
        own = slice(*self.cells.values.searchsorted([first, first + self.widths[column]]))
        return Cells(self.cells.values[own] - first, self.cells.classes[own], self.cells.counts[own])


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
    iv: float = 0.0
    """The information value, where there are two classes."""


def column_scores(blocks: Sequence[CodedCells], sizes: IntArray | None) -> list[ColumnScores]:
    """The scores of each column of each block."""
    widths = np.concatenate([block.widths for block in blocks])
    if sizes is None:
        return [*map(ColumnScores, widths.tolist())]
    values, classes, counts = map(np.concatenate, zip(*(block.cells for block in blocks), strict=True))
    firsts = offsets_of([block.widths.sum() for block in blocks])[:-1]
    values = values + firsts.repeat([len(block.cells.values) for block in blocks])
    tables = SparseTables(values, classes, counts, offsets_of(widths), sizes)
    gain, by_chance = information_gain(tables), expected_gain(tables)
    freedom = (tables.by_table((tables.rows > 0).astype(int)) - 1) * (len(sizes) - 1)
    chi2 = np.where(freedom > 0, pearson(tables), 0.0)
    p_value = chdtrc(np.maximum(freedom, 1), chi2)
    p_chance = np.minimum(p_of_gain(gain, by_chance, tables.n) * np.concatenate([block.tries for block in blocks]), 1)
    columns = [widths, gain, gain_ratio(tables), chi2, p_value, gain - by_chance, p_chance]
    if len(sizes) == 2:
        one, other = (tables.by_row(counts * (classes == at)) for at in range(2))
        columns.append(tables.by_table(evidence(one, other, sizes)[1]))
    return [*map(ColumnScores, *(column.tolist() for column in columns))]
