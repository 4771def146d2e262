"""The ways to code a block of columns, each with its tables against the classes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.maths.arrays import Array, FloatArray, IntArray, offsets_of, ranges
from fsspark.table.binning import Cells, between, even_cuts, mdl_cuts, quantile_cuts, with_tails
from fsspark.table.cells import spelt
from fsspark.table.coding import LARGEST, Coding
from fsspark.table.column_scores import CodedCells
from fsspark.table.column_types import ColumnRules
from fsspark.table.column_values import ColumnValues, added_cells

BINNINGS = ("mdl", "quantile", "auto")


class Coded(NamedTuple):
    """A coding for each column of a block, and their tables."""

    codings: list[Coding]
    tables: CodedCells


def with_finite_ends(types: Sequence[Coding], values: ColumnValues) -> Sequence[Coding]:
    if not (np.abs(values.lows) == LARGEST).any():
        return types
    columns = zip(types, values.present.slices(), strict=True)
    return [coding.with_finite_ends(values.lows[own], values.highs[own]) for coding, own in columns]


def _tables(values: ColumnValues, apart: Array, opening: IntArray, tries: FloatArray | None = None) -> CodedCells:
    """In the columns that are `apart` each value has a code. In the others a code starts at each value in `opening`."""
    tries, (starts, stops) = np.ones(len(apart)) if tries is None else tries, values.present
    if apart.all():
        return CodedCells(values.cells, np.diff(values.offsets), tries, values.weighed)
    alone = ranges(starts[apart], values.present.lengths[apart])
    edges = np.unique(np.concatenate([values.offsets, stops, alone, opening]))

    def coded(cells: Cells) -> Cells:
        codes = np.arange(len(edges) - 1).repeat(np.diff(cells.values.searchsorted(edges)))
        return added_cells(cells._replace(values=codes))

    widths = np.diff(edges.searchsorted(values.offsets))
    return CodedCells(coded(values.cells), widths, tries, values.weighed and coded(values.weighed))


def binned_codings(
    types: Sequence[Coding], values: ColumnValues, df: IntArray, classes: int, worth: float, rules: ColumnRules
) -> dict[str, Coded]:
    binned, columns = values.binned(), values.present.slices()
    if values.worded:
        words = values.lows.to_pylist()
        listed = [replace(coding, words=tuple(words[own])) for coding, own in zip(types, columns, strict=True)]
    else:
        listed = [
            coding if many else replace(coding, numbers=tuple(values.lows[own].tolist()))
            for coding, own, many in zip(types, columns, binned, strict=True)
        ]
    if not binned.any():
        return dict.fromkeys(BINNINGS, Coded(listed, _tables(values, ~binned, np.zeros(0, np.int64))))

    def cut(last: IntArray, first: IntArray, searched: bool = False) -> Coded:
        """Between each last value of a bin and the first value of the next."""
        cuts, own = between(values.highs[last], values.lows[first]), values.present.among(last)
        codings = [
            replace(coding, cuts=cuts[some]) if many else coding
            for coding, some, many in zip(listed, own.slices(), binned, strict=True)
        ]
        tries = values.present.lengths.astype(float) ** np.minimum(own.lengths, 50) if searched else None
        return Coded(codings, _tables(values, ~binned, first, tries))

    def by_quantiles(bins: IntArray) -> IntArray:
        return (quantile_cuts if rules.version > 1 else even_cuts)(values.rows, values.present.where(binned), bins)

    finer = auto_bins(df[binned], classes, rules.bins)
    after = by_quantiles(np.full_like(finer, rules.bins))
    quantile = cut(after, after + 1)
    last, first = mdl_cuts(values.weighed or values.cells, values.present.where(binned), worth).T
    finest = after if (finer == rules.bins).all() else by_quantiles(finer)
    finest = with_tails(finest, last, values.rows, values.present) if rules.version > 2 else finest
    auto = quantile if np.array_equal(finest, after) else cut(finest, finest + 1)
    return {"mdl": cut(last, first, searched=True), "quantile": quantile, "auto": auto}


def auto_bins(rows: IntArray, classes: int, bins: int) -> IntArray:
    """More rows can fill more bins."""
    return np.maximum(bins, np.minimum(np.sqrt(np.sqrt(rows / max(classes, 2))).astype(np.int64), 10))


def as_categories(types: Sequence[Coding], values: ColumnValues, wanted: Array) -> Coded:
    """The wanted columns, with a word for each number."""
    codings, columns = list(types), values.present.where(wanted)
    words = spelt(pa.array(values.lows[ranges(columns.starts, columns.lengths)])).to_pylist()
    for at, (start, stop) in zip(np.flatnonzero(wanted).tolist(), pairwise(offsets_of(columns.lengths)), strict=True):
        codings[at] = Coding(types[at].name, words=tuple(words[start:stop]), missing=types[at].missing)
    return Coded(codings, _tables(values, wanted, np.zeros(0, np.int64)))


def with_mdl_cuts(options: dict[str, Coded], values: ColumnValues, wanted: Array) -> Coded:
    """The wanted columns, with MDL's cuts added. The even ones stay, for what a column tells only with another."""
    codings, columns, opening = list(options["auto"].codings), [*values.present.slices()], []
    for at in np.flatnonzero(wanted).tolist():
        cuts = np.union1d(codings[at].cuts or (), options["mdl"].codings[at].cuts or ())
        firsts, apart = np.unique(values.lows[columns[at]].searchsorted(cuts, "right"), return_index=True)
        codings[at] = replace(codings[at], cuts=tuple(cuts[apart].tolist()))
        opening.append(columns[at].start + firsts)
    return Coded(codings, _tables(values, np.zeros_like(wanted), np.concatenate(opening)))
