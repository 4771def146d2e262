"""Scoring one shard of terms against every category."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.totals import NO_CATEGORY, Totals
from fsspark.maths.arrays import Array, FloatArray, owners, rounded, top_positions
from fsspark.maths.scores import CELL_SCORES, Contingency, chi_square
from fsspark.maths.tables import TABLE_SCORES, DenseTables, expected_gain, information_gain
from fsspark.text.tally import Tally

CELLS_AT_ONCE = 1 << 19


def _highest(scores: FloatArray, _: FloatArray) -> FloatArray:
    best = scores.max(axis=1)
    return np.where(np.isinf(best), 0.0, best)


def _average(scores: FloatArray, priors: FloatArray) -> FloatArray:
    return (np.where(np.isinf(scores), 0.0, scores) * priors).sum(axis=1)


COMBINERS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {"max": _highest, "avg": _average}
SCORE_COLUMNS = (*TABLE_SCORES, *(f"{score}_{combiner}" for score in CELL_SCORES for combiner in COMBINERS))
CELL_SCHEMA = pa.schema(
    [("feature", pa.string()), ("category", pa.string())]
    + [(cell, pa.int64()) for cell in "abcd"]
    + [(score, pa.float64()) for score in CELL_SCORES]
)


def score_schema(columns: Sequence[str]) -> pa.Schema:
    return pa.schema([("feature", pa.string()), ("df", pa.int64()), *((name, pa.float64()) for name in columns)])


class TermBlock:
    """Terms in name order, few enough that terms x categories fits in the cache."""

    def __init__(self, tally: Tally, totals: Totals) -> None:
        self.tally, self.totals = tally, totals
        self.n, self.sizes = totals.labelled, totals.size_array
        self.real = np.flatnonzero([name != NO_CATEGORY for name in tally.categories])
        self.df = tally.df(labelled_only=True)
        self.a = tally.cells()
        self.rows = owners(self.a.indptr)
        self.stored = Contingency(self.a.data, self.df[self.rows], self.sizes[self.a.indices], self.n)

    def cell_scores(self, name: str) -> FloatArray:
        """Shape (terms, categories). A cell with A = 0 depends on df alone, so it is scored once for each df."""
        dfs, which = np.unique(self.df, return_inverse=True)
        least = np.maximum(dfs[:, None] + self.sizes - self.n, 0)  # where A cannot be 0, the cell is a stored one
        scores = CELL_SCORES[name](Contingency(least, dfs[:, None], self.sizes, self.n))[which]
        scores[self.rows, self.a.indices] = CELL_SCORES[name](self.stored)
        return scores

    @cached_property
    def tables(self) -> DenseTables:
        """Shape (terms, 2, categories): each document-label pair is an observation, with the term or without."""
        present = self.a.toarray()
        return DenseTables(np.stack([present, self.sizes - present], axis=1), self.sizes, int(self.sizes.sum()))

    def scores(self, columns: Sequence[str], labelled_only: bool) -> pa.Table:
        """Most terms occur in one category. Those with the same category and df score alike, so one stands for all."""
        lone, kinds = np.diff(self.a.indptr) == 1, -1 - np.arange(len(self.df))
        kinds[lone] = self.df[lone] * len(self.sizes) + self.a.indices[self.a.indptr[:-1][lone]]
        _, firsts, which = np.unique(kinds, return_index=True, return_inverse=True)
        values = TermBlock(self.tally.take(firsts), self.totals)._values(columns)
        arrays = [self.tally.features, self.tally.df(labelled_only), *(values[name][which] for name in columns)]
        return pa.table(arrays, schema=score_schema(columns))

    def _values(self, columns: Sequence[str]) -> dict[str, FloatArray]:
        values = {name: score(self.tables) for name, score in TABLE_SCORES.items() if name in columns}
        if "adjusted_ig" in columns:
            values["adjusted_ig"] = information_gain(self.tables) - expected_gain(self.tables)
        for score in CELL_SCORES:
            if any(f"{score}_{name}" in columns for name in COMBINERS):
                cells, sizes = self.cell_scores(score), self.sizes[self.real]
                cells, priors = cells if len(sizes) == len(self.sizes) else cells[:, self.real], sizes / sizes.sum()
                values |= {f"{score}_{name}": combiner(cells, priors) for name, combiner in COMBINERS.items()}
        return values

    def cells(self) -> pa.Table:
        names = [self.tally.features.take(self.rows), pa.array(self.tally.categories).take(self.a.indices)]
        scores = [score(self.stored) for score in CELL_SCORES.values()]
        table = pa.table([*names, *self.stored.cells(), *scores], schema=CELL_SCHEMA)
        return table if len(self.real) == len(self.sizes) else table.filter(pc.field("category") != NO_CATEGORY)

    def leaders(self, name: str, depth: int) -> pa.Table:
        """The best `depth` terms of each category, by a cell score."""
        return self._leaders(self.cell_scores(name), self.real, depth)

    def markers(self, categories: Array, depth: int) -> pa.Table:
        """The `depth` terms that point most strongly to each of these categories."""
        return self._leaders(self._attraction(), categories, depth)

    def points_to(self) -> list[str]:
        """The category that each term points to most strongly, or nothing where it is spread evenly."""
        attraction = rounded(self._attraction())
        names, best = self.tally.categories, attraction.argmax(axis=1)
        return [names[at] if attraction[row, at] > 0 else "" for row, at in enumerate(best)]

    def _attraction(self) -> FloatArray:
        """chi2 of the cells that hold a term more often than chance would, and minus infinity elsewhere."""
        a, b, c, d = self.stored.float_cells()
        attraction = np.full(self.a.shape, -np.inf)
        attraction[self.rows, self.a.indices] = np.where(a * d > b * c, chi_square(self.stored), -np.inf)
        return attraction

    def _leaders(self, scores: FloatArray, categories: Array, depth: int) -> pa.Table:
        rows = np.stack([top_positions(scores[:, category], depth) for category in categories])
        categories = np.repeat(categories, rows.shape[1])
        best = scores[rows.ravel(), categories]
        table = pa.table({"feature": self.tally.features.take(rows.ravel()), "category": categories, "score": best})
        return table.filter(pa.array(np.isfinite(best)))


def blocks(tally: Tally, totals: Totals) -> Iterator[TermBlock]:
    """A shard, in name order, as blocks that are ready to score."""
    tally = tally.aligned(totals.categories)
    step = max(CELLS_AT_ONCE // max(len(totals.sizes), 8), 256)
    for start in range(0, len(tally), step):
        yield TermBlock(tally.take(np.arange(start, min(start + step, len(tally)))), totals)
