"""The ways to code a block of columns, each with its tables against the classes.

A coding says how a column's cells become codes. A block is some columns that are counted together.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.maths.arrays import Array, FloatArray, IntArray, offsets_of, ranges
from fsspark.table.binning import Cells, between, mdl_cuts, quantile_cuts, tail_cuts
from fsspark.table.cells import spelt
from fsspark.table.coding import LARGEST, Coding
from fsspark.table.column_scores import CodedCells
from fsspark.table.column_types import ColumnRules
from fsspark.table.column_values import ColumnValues, added_cells

BINNINGS = ("mdl", "quantile", "auto")
"""The binnings that a selection can have. The binning "auto" has the cuts of both the others."""
GRID = "grid"
"""The finer bins that the model of `auto` sees."""
ORDERED_GRID = "ordered grid"
"""Like GRID, but in order even where whole numbers are taken as categories."""
GRID_BINS = 32
TAILS = np.ldexp(np.ones(6), -np.arange(6, 12))
FEWEST_IN_A_BIN = 5


class Coded(NamedTuple):
    """A coding for each column of a block, and their tables."""

    codings: list[Coding]
    tables: CodedCells


def with_finite_ends(types: Sequence[Coding], values: ColumnValues) -> Sequence[Coding]:
    """Return the codings, in which each column that has infinities knows its least and greatest other number."""
    if not (np.abs(values.lows) == LARGEST).any():
        return types
    columns = zip(types, values.present.slices(), strict=True)
    return [coding.with_finite_ends(values.lows[extent], values.highs[extent]) for coding, extent in columns]


def _tables(values: ColumnValues, apart: Array, opening: IntArray, tries: FloatArray | None = None) -> CodedCells:
    """Return the columns' tables.

    In the columns that are `apart` each value has a code; in the others a code starts at each value in `opening`.
    """
    tries = np.ones(len(apart)) if tries is None else tries
    (starts, stops) = values.present
    if apart.all():
        return CodedCells(values.cells, np.diff(values.offsets), tries, values.weighed)
    lone_values = ranges(starts[apart], values.present.lengths[apart])
    edges = np.unique(np.concatenate([values.offsets, stops, lone_values, opening]))

    def coded(cells: Cells) -> Cells:
        """Return the cells added up by code."""
        codes = np.arange(len(edges) - 1).repeat(np.diff(cells.values.searchsorted(edges)))
        return added_cells(cells._replace(values=codes))

    widths = np.diff(edges.searchsorted(values.offsets))
    return CodedCells(coded(values.cells), widths, tries, values.weighed and coded(values.weighed))


def binned_codings(
    types: Sequence[Coding], values: ColumnValues, df: IntArray, rows_per_unit_by_class: FloatArray, rules: ColumnRules
) -> dict[str, Coded]:
    """Return the block's codings and tables under each of BINNINGS and GRID. Columns of few values are not binned."""
    is_binned = values.binned()
    columns = values.present.slices()
    if values.worded:
        words = values.lows.to_pylist()
        listing_codings = [
            replace(coding, words=tuple(words[extent])) for coding, extent in zip(types, columns, strict=True)
        ]
    else:
        listing_codings = [
            coding if has_many_values else replace(coding, numbers=tuple(values.lows[extent].tolist()))
            for coding, extent, has_many_values in zip(types, columns, is_binned, strict=True)
        ]
    if not is_binned.any():
        return dict.fromkeys(
            (*BINNINGS, GRID), Coded(listing_codings, _tables(values, ~is_binned, np.zeros(0, np.int64)))
        )

    def cut(last: IntArray, first: IntArray, searched: IntArray | None = None) -> Coded:
        """Return the codings with a cut between each last value of a bin and the first of the next.

        The label chose the `searched` cuts.
        """
        cuts = between(values.highs[last], values.lows[first])
        extent = values.present.among(last)
        codings = [
            replace(coding, cuts=cuts[span]) if has_many_values else coding
            for coding, span, has_many_values in zip(listing_codings, extent.slices(), is_binned, strict=True)
        ]
        searched_cuts = 0 if searched is None else values.present.among(searched).lengths
        tries = values.present.lengths.astype(float) ** np.minimum(searched_cuts, 50)
        return Coded(codings, _tables(values, ~is_binned, first, tries))

    numbers = values.present.where(is_binned)
    quantile_ends = quantile_cuts(values.rows, numbers, np.full(len(numbers.starts), rules.bins))
    last, first = mdl_cuts(values.weighed or values.cells, numbers, rows_per_unit_by_class).T
    all_ends = np.union1d(quantile_ends, last)
    grid = quantile_cuts(values.rows, numbers, np.clip(df[is_binned] // FEWEST_IN_A_BIN, FEWEST_IN_A_BIN, GRID_BINS))
    grid = np.union1d(grid, tail_cuts(values.rows, numbers, TAILS, FEWEST_IN_A_BIN))
    return {
        "mdl": cut(last, first, searched=last),
        "quantile": cut(quantile_ends, quantile_ends + 1),
        "auto": cut(all_ends, all_ends + 1, searched=last),
        GRID: cut(grid, grid + 1),
    }


def as_categories(types: Sequence[Coding], values: ColumnValues, wanted: Array) -> Coded:
    """Return the block with the wanted columns coded as categories, with a word for each number."""
    codings = list(types)
    columns = values.present.where(wanted)
    words = spelt(pa.array(values.lows[ranges(columns.starts, columns.lengths)])).to_pylist()
    for at, (start, stop) in zip(np.flatnonzero(wanted).tolist(), pairwise(offsets_of(columns.lengths)), strict=True):
        codings[at] = Coding(
            types[at].name, tuple(words[start:stop]), missing=types[at].missing, nested=types[at].nested
        )
    return Coded(codings, _tables(values, wanted, np.zeros(0, np.int64)))
