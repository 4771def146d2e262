"""Scoring one shard of terms against every category.

A shard is the share of the terms that one task holds. A cell is the 2 x 2 table of one term and one category, in which
A documents have both, B only the term, C only the category, and D neither. A cell is stored if its A is not 0.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.totals import NO_CATEGORY, Totals
from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    distinct,
    move_columns,
    ranges,
    rounded,
    row_indices,
    row_totals,
    spans,
    top_positions,
)
from fsspark.maths.independence import Statistics
from fsspark.maths.information import binary_entropy_units, bits
from fsspark.maths.scores import CELL_SCORES, Contingency
from fsspark.maths.tables import TABLE_SCORES, PresenceTables, adjusted_gain, clear_gain
from fsspark.text.tally import WEIGHT, Tally, weights_of

CELLS_AT_ONCE = 1 << 17
COMBINERS = ("max", "avg")
SCORE_COLUMNS = (*TABLE_SCORES, *(f"{score}_{combiner}" for score in CELL_SCORES for combiner in COMBINERS))


def cell_schema(unit: float | None) -> pa.Schema:
    """Return the schema of cells.parquet. The counts are floats where the weights have a `unit`."""
    cells = dict.fromkeys("abcd", pa.int64() if unit is None else pa.float64())
    return pa.schema(
        {"feature": pa.string(), "category": pa.string()} | cells | dict.fromkeys(CELL_SCORES, pa.float64())
    )


def score_schema(columns: Sequence[str]) -> pa.Schema:
    """Return the schema of scores.parquet with these columns of scores."""
    return pa.schema([("feature", pa.string()), ("df", pa.int64()), *((name, pa.float64()) for name in columns)])


class TermBlock:
    """Terms in name order. A cell with A = 0 depends only on the df and the category's size, so none is held."""

    def __init__(self, tally: Tally, totals: Totals) -> None:
        """Hold a tally's terms. With weights, N, the sizes, `df` and the cells are sums of those."""
        self.tally = tally
        self.totals = totals
        self.n = totals.mass
        self.sizes = totals.masses
        self.rows_per_unit = totals.rows_per_unit
        self.real = np.array([name != NO_CATEGORY for name in totals.categories], bool)
        self.df = tally.cells((WEIGHT,)).toarray().ravel() if totals.weights else tally.df(labelled_only=True)
        self._stored_scores: dict[str, FloatArray] = {}

    @cached_property
    def tables(self) -> PresenceTables:
        """The terms' tables. Each document-label pair is an observation, with the term or without."""
        return PresenceTables(self._all_cells, self.sizes, self.rows_per_unit)

    def statistics(self) -> Statistics:
        """Return what the test of each term needs. Each class counts for its effective rows."""
        cells = self._all_cells.copy()
        cells.data = self.totals.effective(cells.data, cells.indices)
        sizes = self.totals.effective(self.sizes, slice(None))
        return Statistics.of(PresenceTables(cells, sizes, float(self.totals.class_rows_per_unit.max())))

    @cached_property
    def _all_cells(self) -> csr_matrix:
        """Each term's documents, or their weight, in each category, with NO_CATEGORY, shape (terms, categories)."""
        categories = self.totals.categories
        return self.tally.cells(weights_of(categories)[1:] if self.totals.weights else categories)

    @cached_property
    def a(self) -> csr_matrix:
        """The A cells, which count each term in each category, shape (terms, categories). NO_CATEGORY has none."""
        targets = np.where(self.real, np.arange(len(self.real)), -1)
        return self._all_cells if self.real.all() else move_columns(self._all_cells, targets, len(targets))

    @cached_property
    def rows(self) -> IntArray:
        """The term of each stored cell."""
        return row_indices(self.a.indptr)

    @cached_property
    def stored(self) -> Contingency:
        """The 2 x 2 table of each stored cell."""
        return Contingency(self.a.data, self.df[self.rows], self.sizes[self.a.indices], self.n, self.rows_per_unit)

    @cached_property
    def _kinds(self) -> tuple[Contingency, Array]:
        """The distinct tables among the stored cells, which are few without weights; and which each cell has."""
        if self.totals.weights:
            return self.stored, np.arange(self.a.nnz)
        (dfs, df_level), (sizes, size_level) = self._levels
        keys = (self.a.data * len(dfs) + df_level[self.rows]) * len(sizes) + size_level[self.a.indices]
        keys, kind_of_cell = distinct(pa.array(keys))
        rest, size = np.divmod(keys.to_numpy(), len(sizes))
        a, df = np.divmod(rest, len(dfs))
        return Contingency(a, dfs[df], sizes[size], self.n), kind_of_cell.astype(np.intp)

    @cached_property
    def _levels(self) -> tuple[tuple[Array, Array], ...]:
        """The distinct dfs in order, and which each term has; and the same of the categories' sizes."""
        return tuple(np.unique(counts, return_inverse=True) for counts in (self.df, self.sizes))

    def stored_scores(self, name: str) -> FloatArray:
        """Return the named score of each stored cell."""
        if name not in self._stored_scores:
            self._stored_scores[name] = CELL_SCORES[name](self._kinds[0])[self._kinds[1]]
        return self._stored_scores[name]

    def _absent_scores(self, name: str) -> FloatArray:
        """Return the scores of cells with A = 0, shape (distinct sizes, distinct dfs).

        Where A cannot be 0, the cell is a stored one.
        """
        (dfs, _), (sizes, _) = self._levels
        return self._if_absent(name, dfs, sizes[:, None])

    def _if_absent(self, name: str, dfs: Array, sizes: Array) -> FloatArray:
        """Return the scores of cells with A = 0.

        B then follows the df alone and C the size, so each is worked out once.
        """
        overlap = dfs.max(initial=0) + sizes.max(initial=0) > self.n
        least = np.maximum(dfs + sizes - self.n, 0) if overlap else np.int64(0)
        return CELL_SCORES[name](Contingency(least, dfs, sizes, self.n, self.rows_per_unit))

    def _average(self, name: str) -> FloatArray:
        """Return each term's mean score over the categories, weighted by their sizes."""
        (_, df_level), (sizes, size_level) = self._levels
        absent_scores = self._absent_scores(name)
        absent_scores[absent_scores == -np.inf] = 0.0
        priors = self.sizes * self.real / self.sizes[self.real].sum()
        changes = self.stored_scores(name) - absent_scores[size_level[self.a.indices], df_level[self.rows]]
        if_absent = (absent_scores * np.bincount(size_level, priors, len(sizes))[:, None]).sum(axis=0)
        return if_absent[df_level] + np.bincount(self.rows, changes * priors[self.a.indices], len(self.df))

    @cached_property
    def _largest_lacking(self) -> Array:
        """The largest category that lacks each term, or -1. Every score of A = 0 grows with the category."""
        order = np.argsort(-self.sizes * self.real, kind="stable")
        ranks = move_columns(self.a, np.argsort(order), len(order))
        gaps = np.bincount(self.rows, ranks.indices == np.arange(ranks.nnz) - ranks.indptr[self.rows], len(self.df))
        return np.append(order[: self.real.sum()], -1)[gaps.astype(np.intp)]

    def _highest(self, name: str) -> FloatArray:
        """Return each term's highest score over the categories."""
        ((_, df_level), (_, size_level)) = self._levels
        largest_lacking = self._largest_lacking
        if not self.totals.weights:
            absent_scores = self._absent_scores(name)[size_level[largest_lacking], df_level]
        else:
            absent_scores = self._if_absent(name, self.df, self.sizes[largest_lacking])
        best = np.where(largest_lacking < 0, -np.inf, absent_scores)
        np.maximum.at(best, self.rows, self.stored_scores(name))
        return np.where(np.isinf(best), 0.0, best)

    def values(self, column: str, labelled_only: bool) -> Array:
        """Return a column of the scores, or a bound of `Features.leading`."""
        score, _, combiner = column.rpartition("_")
        if column in TABLE_SCORES:
            return TABLE_SCORES[column](self.tables)
        if combiner in COMBINERS:
            return self._highest(score) if combiner == "max" else self._average(score)
        if column == "adjusted_ig":
            return adjusted_gain(self.tables)
        if column == "clear_ig":
            return clear_gain(self.tables)
        if column == "observed_entropy":
            return bits(binary_entropy_units(row_totals(self._all_cells), int(self.sizes.sum())))
        df = self.tally.df(labelled_only)
        documents = self.totals.labelled if labelled_only else self.totals.documents
        return bits(binary_entropy_units(df, documents)) if column == "entropy" else df

    def scores(self, columns: Sequence[str], labelled_only: bool) -> pa.Table:
        """Return the block's rows of scores.parquet, with these columns of scores."""
        arrays = [self.tally.features, *(self.values(name, labelled_only) for name in ("df", *columns))]
        return pa.table(arrays, schema=score_schema(columns))

    def cells(self, unit: float | None) -> pa.Table:
        """Return the rows of cells.parquet. `unit` is what one unit of the weights weighs."""
        cells = [cell if unit is None else cell * unit for cell in self.stored.cells()]
        names = [self.tally.features.take(self.rows), pa.array(self.totals.categories).take(self.a.indices)]
        return pa.table([*names, *cells, *map(self.stored_scores, CELL_SCORES)], schema=cell_schema(unit))

    def leaders(self, name: str, depth: int) -> pa.Table:
        """Return the best `depth` terms of each category, by a cell score."""
        stored_leaders = _best_cells(_Cells(self.rows, self.a.indices, self.stored_scores(name)), depth)
        floors = np.full(len(self.sizes), np.inf)
        is_full = np.bincount(stored_leaders.categories, None, len(self.sizes)) == depth
        np.minimum.at(floors, stored_leaders.categories, rounded(stored_leaders.scores))
        absent_leaders = self._absent_leaders(name, depth, np.where(is_full, floors, -np.inf))
        return self._table(
            _best_cells(_Cells(*map(np.concatenate, zip(stored_leaders, *absent_leaders, strict=True))), depth)
        )

    def _absent_leaders(self, name: str, depth: int, floors: FloatArray) -> Iterator["_Cells"]:
        """Yield the cells with A = 0 that reach their category's floor. Categories of one size rank those alike."""
        (_, df_level), (_, size_level) = self._levels
        width = len(self.sizes)
        stored_counts = np.bincount(self.a.indices, minlength=len(self.sizes))
        stored_keys = np.append(self.rows * width + self.a.indices, -1)
        for level, scores in enumerate(self._absent_scores(name)):
            same_size = np.flatnonzero((size_level == level) & self.real)
            reaches_floor = np.isfinite(scores) & (rounded(scores) >= floors[same_size].min(initial=np.inf))
            if reaches_floor.any():
                terms = np.flatnonzero(reaches_floor[df_level])
                terms = terms[top_positions(scores[df_level[terms]], depth + stored_counts[same_size].max())]
                counts = np.searchsorted(-rounded(scores[df_level[terms]]), -floors[same_size], "right")
                counts = np.minimum(counts, depth + stored_counts[same_size])
                terms = terms[ranges(np.zeros_like(counts), counts)]
                categories = same_size.repeat(counts)
                is_absent = stored_keys[stored_keys[:-1].searchsorted(keys := terms * width + categories)] != keys
                yield _Cells(terms[is_absent], categories[is_absent], scores[df_level[terms[is_absent]]])

    def markers(self, categories: Array, depth: int) -> pa.Table:
        """Return the `depth` terms that point most strongly to each of these categories."""
        cells = self._attracted()
        return self._table(
            _best_cells(cells.take(np.isin(np.arange(len(self.sizes)), categories)[cells.categories]), depth)
        )

    def points_to(self) -> list[str]:
        """Return the category that each term points to most strongly, or nothing where it is spread evenly."""
        cells = self._attracted()
        names = [""] * len(self.df)
        categories = self.totals.categories
        cells = cells.take(rounded(cells.scores) > 0)
        order = np.lexsort((-rounded(cells.scores), cells.terms))
        for at in order[np.unique(cells.terms[order], return_index=True)[1]].tolist():
            names[cells.terms[at]] = categories[cells.categories[at]]
        return names

    def _attracted(self) -> "_Cells":
        """Return the cells that hold a term more often than chance would, with their chi2."""
        a, b, c, d = self._kinds[0].float_cells()
        return _Cells(self.rows, self.a.indices, self.stored_scores("chi2")).take((a * d > b * c)[self._kinds[1]])

    def _table(self, cells: "_Cells") -> pa.Table:
        """Return the cells as a table of the term, the number of the category, and the score."""
        categories = cells.categories.astype(np.int64)
        return pa.table(
            {"feature": self.tally.features.take(cells.terms), "category": categories, "score": cells.scores}
        )


class _Cells(NamedTuple):
    """Some cells, as the term, the category and the score of each."""

    terms: Array
    categories: Array
    scores: FloatArray

    def take(self, wanted: Array) -> "_Cells":
        """Return the cells that a mask or a list of positions picks."""
        return _Cells(*(part[wanted] for part in self))


def _best_cells(cells: _Cells, depth: int) -> _Cells:
    """Return the best `depth` cells of each category."""
    cells = cells.take(np.lexsort((cells.terms, -rounded(cells.scores), cells.categories)))
    return cells.take(np.arange(len(cells.terms)) - np.searchsorted(cells.categories, cells.categories) < depth)


def blocks(tally: Tally, totals: Totals) -> Iterator[TermBlock]:
    """Yield a shard, in name order, as blocks that are ready to score."""
    sizes = np.full(len(tally), len(totals.sizes)) if totals.weights else np.diff(tally.counts.indptr)
    for span in spans(sizes, max(CELLS_AT_ONCE, 64 * len(totals.sizes))):  # with weights, no two terms have one df
        yield TermBlock(Tally(tally.features[span], tally.categories, tally.counts[span]), totals)
