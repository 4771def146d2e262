"""Ordering rankings, and cutting them. A ranking is an Arrow table with `feature` and `score`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.maths.arrays import Array, FloatArray, positions, rounded, unchunked


def scores_of(features: pa.Array | pa.ChunkedArray, ranking: pa.Table) -> FloatArray:
    """Return the score that the ranking gives each feature. Every one must be in the ranking."""
    return ranking["score"].to_numpy()[positions(features, unchunked(ranking["feature"]))]


def ranked(table: pa.Table, k: int | None = None) -> pa.Table:
    """Return the best k rows: by score, and then by name."""
    keys = pa.table({"score": rounded(table["score"].to_numpy()), "feature": table["feature"]})
    return table.take(pc.sort_indices(keys, [("score", "descending"), ("feature", "ascending")])[:k])


def by_significance(table: pa.Table) -> pa.Table:
    """Return the rows by p-value, and by the statistic where that has underflowed to 0.

    This order suits tests whose degrees of freedom differ.
    """
    table = ranked(table)
    return table.take(np.argsort(table["p_value"].to_numpy(), kind="stable"))


def ranked_by_category(table: pa.Table, depth: int) -> pa.Table:
    """Return the best `depth` rows of each category, with the categories in order."""
    table = ranked(table)
    categories = table["category"].to_numpy()
    order = np.argsort(categories, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(categories[order], categories[order])
    return table.take(order[place < depth])


@dataclass(frozen=True)
class Cut:
    """Where a ranking ends. At most one of the four limits is set, and with none it keeps everything."""

    k: int | None = None
    percent: float | None = None
    threshold: float | None = None
    p_value: float | None = None
    correction: str = "none"
    by_chance: bool = False
    """Whether, with no limit set, the ranking ends where the next column no longer beats chance."""

    def most(self, features: int) -> int:
        """Return how many of so many features may be kept."""
        if self.percent is not None:
            return max(math.ceil(rounded(features * self.percent / 100)), 1)
        return min(self.k or features, features)

    def clears(self, scores: Array | float) -> Array:
        """Return whether each score is above the threshold."""
        return rounded(scores) > (-np.inf if self.threshold is None else rounded(self.threshold))

    def significant(self, p_values: FloatArray, tests: int) -> int:
        """Return how many of the lowest p-values, given in rising order, are kept out of so many tests."""
        assert self.p_value is not None
        if self.correction == "fdr":  # Benjamini-Hochberg
            passing_ranks = np.flatnonzero(p_values <= self.p_value * np.arange(1, len(p_values) + 1) / tests)
            return int(passing_ranks[-1]) + 1 if len(passing_ranks) else 0
        return int((p_values < self.p_value / (tests if self.correction == "fwe" else 1)).sum())

    def apply(self, ranking: pa.Table, features: int) -> pa.Table:
        """Return the kept part of a ranking that is in order."""
        if self.p_value is not None:
            p_values = ranking["p_value"].to_numpy()
            order = np.argsort(p_values, kind="stable")
            return ranking.take(np.sort(order[: self.significant(p_values[order], features)]))
        return ranking.filter(pa.array(self.clears(ranking["score"].to_numpy())))[: self.most(features)]


def round_robin(
    queues: Sequence[Sequence[tuple[str, float]]], depth: int, k: int, cut: Cut
) -> Iterable[tuple[str, float]] | None:
    """Let categories take turns at their best term not yet taken, until k are taken or a round is all below the cut.

    `queues` holds each category's best terms, at most `depth` of them. None means that one ran dry: ask for more.
    """
    taken_scores: dict[str, float] = {}
    turns = [(iter(queue), len(queue) == depth) for queue in queues]
    while True:
        scores = []
        for queue, has_more in turns:
            choice = next((entry for entry in queue if entry[0] not in taken_scores), None)
            if choice is not None:
                taken_scores[choice[0]] = choice[1]
                scores.append(choice[1])
            elif has_more:
                return None
            if len(taken_scores) == k:
                return taken_scores.items()
        if not scores or (cut.threshold is not None and not cut.clears(max(scores))):
            return taken_scores.items()
