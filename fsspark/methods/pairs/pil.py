"""PIL: remove, one at a time, the feature that shares the least information with those that remain.

Sums are whole numbers of a small unit, so they do not depend on the order in which rows are added or taken away.
Two features meet if some document holds both. Features with the same df are at one level.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, column_totals, rounded
from fsspark.maths.incidence import Incidence
from fsspark.methods.pairs.tree import SLACK
from fsspark.methods.pairs.weights import PairWeights, Row

REMOVED = 3 << 61
"""Sums stay within ±2^60, so a removed feature's stays above them all, however many rows are taken from it."""


def scale_of(pairs: PairWeights) -> float:
    """Return the power of two that turns weights into whole numbers whose sums stay within ±2^60."""
    return 2.0 ** (60 - int(np.ceil(np.log2(len(pairs) * pairs.largest + 1))))


class WholeWeights:
    """Weights as whole numbers. A row is what it would be if the feature met no one, plus a sparse correction."""

    def __init__(self, pairs: PairWeights, scale: float) -> None:
        self.pairs = pairs
        self.scale = scale

    def _whole(self, weights: FloatArray) -> IntArray:
        """Return the weights as whole numbers of the unit."""
        return np.rint(weights * self.scale).astype(np.int64)

    def unmet(self, feature: int) -> IntArray:
        """Return the whole weight of the feature with one that it never meets, for each level of df."""
        return self._whole(self.pairs.unmet(feature))

    def correction(self, row: Row) -> IntArray:
        """Return how much the row's weights exceed the weights of never meeting. A feature's own weight counts as 0."""
        weights = np.where(row.partners == row.feature, 0.0, row.weights)
        return self._whole(weights) - self.unmet(row.feature).take(self.pairs.level.take(row.partners))

    def unmet_sums(self) -> IntArray:
        """Return the sum of each feature's weights if it met none, not even itself."""
        firsts = np.unique(self.pairs.level, return_index=True)[1]
        return np.array([self.unmet(feature) @ self.pairs.level_sizes for feature in firsts.tolist()])[self.pairs.level]

    def corrections(self, rows: Iterable[Row]) -> IntArray:
        """Return what meeting adds to each sum, over the pairs of each row's feature with itself or an earlier one."""
        sums = np.zeros(len(self.pairs), np.int64)
        for row in rows:
            correction = self.correction(row)
            is_earlier = row.partners < row.feature
            sums[row.partners[is_earlier]] += correction[is_earlier]
            sums[row.feature] += correction[row.partners <= row.feature].sum()
        return sums


def survivors(sums: IntArray, k: int, spared: Array, sums_among: Callable[[Array], IntArray], scale: float) -> IntArray:
    """Return the features left after a batch of removals that cannot change the result. No weight may be negative.

    Take any k features or more, and the least of their sums over each other. The elimination removes all that fall
    under that before any that does not, and it ends at the same features in whatever order they go.
    """
    order = np.lexsort((-sums, ~spared))
    floor = 0
    size = max(k, spared.sum() + 1, len(sums) // 16)
    while 2 * size <= len(sums):
        leading_features = np.sort(order[:size])
        if (least_sum := sums_among(leading_features)[~spared[leading_features]].min()) <= floor:
            break
        floor = least_sum
        size = 4 * size
    return np.flatnonzero(spared | (sums >= floor - int(SLACK * scale)))


def eliminate_compiled(
    matrix: Incidence, sums: IntArray, scale: float, k: int, progress: Callable[[int], None], spared: Sequence[int]
) -> tuple[IntArray, FloatArray]:
    """Return the same as `eliminate`, by the compiled kernel.

    It works in stretches, after each of which the matrix sheds the terms that are gone. The commonest terms go first in
    the matrix, so that those which are met most share the cache.
    """
    count = len(sums)
    spared_bonus = REMOVED * np.isin(np.arange(len(sums)), spared)
    remaining_terms = np.arange(count)
    sums = sums + spared_bonus
    survivor_places = np.argsort(-column_totals(matrix.values))
    while len(survivor_places) > k:
        remaining_terms = remaining_terms[survivor_places]
        sums = sums[survivor_places]
        matrix = matrix.among(survivor_places)
        progress(count - len(remaining_terms))
        assert matrix.kernel is not None
        survivor_places = matrix.kernel.eliminate(
            sums, remaining_terms, scale, len(remaining_terms) - max(k, len(remaining_terms) // 3)
        )
    survivor_places = survivor_places[np.argsort(remaining_terms[survivor_places])]
    return remaining_terms[survivor_places], (sums - spared_bonus[remaining_terms])[survivor_places] / scale


def eliminate(
    whole_weights: WholeWeights,
    sums: IntArray,
    k: int,
    fetch: Callable[[Array, Array], Iterable[Row]],
    cost: Array,
    budget: float,
    progress: Callable[[int], None],
    spared: Sequence[int] = (),
) -> tuple[IntArray, FloatArray]:
    """Remove the feature with the least sum until k remain. Return those, and their sums over each other.

    `fetch(features, remaining)` gives rows, which may leave out removed partners. Rows of the lowest features are
    fetched ahead, as far as their `cost` fits the budget; that changes how often it is called, and nothing else.
    """
    sums = sums.copy()
    level = whole_weights.pairs.level
    remaining = np.ones(len(sums), bool)
    slack = int(SLACK * whole_weights.scale)
    sums[list(spared)] += REMOVED
    cache: dict[int, tuple[Array, IntArray]] = {}
    first_of_level = np.unique(level, return_index=True)[1]
    unmet_row = lru_cache(16)(lambda at: whole_weights.unmet(int(first_of_level[at])).take(level))
    for features_left in range(len(sums), k, -1):
        lowest_features = np.flatnonzero(sums <= sums.min() + slack)
        values = rounded(sums[lowest_features] / whole_weights.scale)
        feature = int(lowest_features[values == values.min()][-1])
        if feature not in cache:
            progress(len(sums) - features_left)
            queue = np.append(
                feature,
                np.argsort(sums, kind="stable")[: min(2 * (features_left - k) + 100, features_left - len(spared))],
            )
            cached_sizes = np.array([len(cache[at][0]) if at in cache else -1 for at in queue.tolist()])
            queue = queue[
                : max(
                    np.searchsorted(
                        np.cumsum(np.where(cached_sizes < 0, np.minimum(cost[queue], features_left), cached_sizes)),
                        budget,
                    ),
                    1,
                )
            ]
            cache = {at: cache[at] for at in queue.tolist() if at in cache}
            for row in fetch(np.unique([at for at in queue.tolist() if at not in cache]), remaining):
                cache[row.feature] = row.partners.astype(np.int32), whole_weights.correction(row)
        partners, correction = cache.pop(feature)
        np.subtract.at(sums, partners, correction)
        if whole_weights.pairs.joins_strangers:
            sums -= unmet_row(level[feature])
        sums[feature] = REMOVED
        remaining[feature] = False
    sums[list(spared)] -= REMOVED
    return np.flatnonzero(remaining), sums[remaining] / whole_weights.scale
