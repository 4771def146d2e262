"""The scores of columns against the classes, from their tables.

A coding says how a column's cells become codes. A block is some columns that are counted together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsspark.data.totals import Totals
from fsspark.maths.arrays import FloatArray, IntArray, offsets_of
from fsspark.maths.design_effects import Effects
from fsspark.maths.independence import Statistics
from fsspark.maths.tables import SparseTables, expected_gain, gain_ratio, information_gain, pearson
from fsspark.table.binning import Cells


class CodedCells(NamedTuple):
    """A block of columns under one coding each. Their codes are numbered one after another, and each code occurs."""

    cells: Cells
    widths: IntArray
    """How many codes each column has."""
    tries: FloatArray
    """How many codings each was chosen from."""
    weighed: Cells | None = None
    """The cells that have any weight, with that in place of their rows."""

    def of(self, column: int) -> "CodedCells":
        """Return a block of that column alone."""
        first = self.widths[:column].sum()
        one_column = slice(column, column + 1)

        def part(cells: Cells) -> Cells:
            """Return the cells of that column, with its codes numbered from 0."""
            span = slice(*cells.values.searchsorted([first, first + self.widths[column]]))
            return Cells(cells.values[span] - first, cells.classes[span], cells.counts[span])

        return CodedCells(
            part(self.cells), self.widths[one_column], self.tries[one_column], self.weighed and part(self.weighed)
        )


class ColumnScores(NamedTuple):
    """The scores of one column under one coding. Where there are no classes, only `values` is known."""

    values: int
    ig: float = 0.0
    gain_ratio: float = 0.0
    chi2: float = 0.0
    p_value: float = 1.0
    adjusted_ig: float = 0.0
    """The gain beyond what chance would give."""


def column_scores(
    blocks: Sequence[CodedCells], totals: Totals | None, effects: Effects | None = None
) -> list[ColumnScores]:
    """Return the scores of each column of each block. Where there are no classes, there are no `totals`."""
    widths = np.concatenate([block.widths for block in blocks])
    if totals is None:
        return [*map(ColumnScores, widths.tolist())]
    cells = [block.weighed or block.cells for block in blocks]
    values, classes, counts = map(np.concatenate, zip(*cells, strict=True))
    firsts = offsets_of([block.widths.sum() for block in blocks])[:-1]
    values = values + firsts.repeat([len(part.values) for part in cells])
    tables = SparseTables(values, classes, counts, offsets_of(widths), totals.masses, totals.rows_per_unit)
    tested_tables = tables
    if totals.weights:
        sizes = totals.effective(totals.masses, slice(None))
        rows_per_unit = float(totals.class_rows_per_unit.max())
        tested_tables = SparseTables(
            values, classes, totals.effective(counts, classes), offsets_of(widths), sizes, rows_per_unit
        )
    statistics = Statistics.of(tested_tables)
    p_value = np.minimum(statistics.p_values(effects) * np.concatenate([block.tries for block in blocks]), 1)
    gain = information_gain(tables)
    adjusted_gains = (effects or Effects.none(len(gain))).beyond_chance(gain, expected_gain(tables))
    chi2 = np.where(statistics.freedom > 0, pearson(tables), 0.0)
    columns = [widths, gain, gain_ratio(tables), chi2, p_value, adjusted_gains]
    return [*map(ColumnScores, *(column.tolist() for column in columns))]


def with_searches_allowed_for(scores: dict[str, ColumnScores]) -> dict[str, ColumnScores]:
    """Return a column's scores by binning, in which MDL's bins may pass by either of two tests.

    One is their own, which pays for every place that a cut could have had. The other is the quantile bins' test,
    which never saw the label. Each has half the level.
    """
    mdl = scores["mdl"]
    if mdl.values < 2 or mdl == scores["quantile"]:
        return scores
    return scores | {"mdl": mdl._replace(p_value=min(2 * mdl.p_value, 2 * scores["quantile"].p_value, 1.0))}
