"""Forward selection for a linear model of the category indicators, by pivoted Cholesky on co-occurrence counts.

A run of steps is taken among the few terms that lead. One product then checks those steps against all the other terms,
and the run is kept as far as none of them would have won. So nothing holds a row of all terms for each step.

A table's column beside the terms is a run of indicators, and one step adds them all. Such columns always lead.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple, Protocol

import numpy as np
import scipy  # which loads linalg when that is first used

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, offsets_of, rounded, top_positions
from fsspark.maths.incidence import Moments, Variables
from fsspark.methods.redundancy.greedy import Pick
from fsspark.methods.redundancy.groups import GroupVariances

DEPENDENT = 1e-9
"""A term with less than this share of its variance left is a combination of the chosen ones."""
LEADERS = 640
NEEDED = 64
LONGEST_RUN = 96
CHECKED_AT_ONCE = 16

Rescaling = Callable[[Array | slice, FloatArray], FloatArray]
"""A function from terms and their gains to their scores. A higher gain never gives a lower score."""


def _squared_lengths(rows: FloatArray) -> FloatArray:
    """Return the sum of the squares along the last axis."""
    return np.einsum("...c,...c->...", rows, rows)


class _Run(NamedTuple):
    """Some steps taken among the leading terms, and the orthogonal directions that they add to the model."""

    steps: list[Pick]
    places: list[int]
    """The step that adds each direction."""
    pivots: Array
    target_loadings: FloatArray
    """The targets' loadings on each of those directions."""

    def directions(self, steps: slice) -> slice:
        """Return the slice of the directions that these steps add."""
        return slice(*np.searchsorted(self.places, [steps.start, steps.stop]))

    def part(self, steps: slice) -> "_Run":
        """Return the run of just these steps, with the directions that they add."""
        directions = self.directions(steps)
        return _Run(
            self.steps[steps],
            [at - steps.start for at in self.places[directions]],
            self.pivots[directions],
            self.target_loadings[directions],
        )


class Products(Protocol):
    """A source of products of the columns of X. The pivots are the terms that have added a direction, in order."""

    def leaders(self, needed: Array, others: Array) -> Array:
        """Return the terms to take the next run among, in order: the needed ones, and the first of the others."""

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        """Return the products of the terms with the pivots and then with each other, shape (terms, pivots + terms)."""

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        """Yield X' X[:, pivots] mix[part]', centred, for each part. The last `gram`'s pivots come first."""


class LeastSquares:
    """Forward selection of terms for a linear model of the category indicators, or of a numeric target.

    A numeric target is one column of whole numbers of a `unit`. `ridge` is added to a term's variance in its gain.
    `shrinkage` is added in the model too, as in ridge regression. Inside, a feature goes by its first column of X.
    """

    def __init__(
        self,
        moments: Moments,
        variables: Variables,
        products: Products,
        budget: int,
        *,
        ridge: float = 0.0,
        shrinkage: float | FloatArray = 0.0,
        balance: float = 0.0,
        unit: float | None = None,
    ) -> None:
        self._products = products
        self._rows_per_unit = variables.rows_per_unit
        self._offsets = variables.offsets
        self._ridge = ridge / self._rows_per_unit
        self._shrinkage = np.broadcast_to(shrinkage / self._rows_per_unit, len(moments.sums))
        self._sums = moments.sums.astype(np.float64)
        self._n = moments.rows
        self._at_once = int(np.clip(budget // 96 // len(self._sums), 1, CHECKED_AT_ONCE))
        self._variance = moments.squares - self._sums**2 / self._n + self._shrinkage
        self._negligible = DEPENDENT * (1 / self._rows_per_unit + self._variance)
        spread = moments.sizes * (1 - moments.sizes / self._n)
        self._moments = moments
        self._weights = unit or np.sqrt(divide_or_zero(spread.mean(), spread) ** balance)
        self._cross = self._first_cross(np.arange(len(self._sums)))
        self._pivots = np.zeros(0, np.int64)
        self._triangle = np.zeros((0, 0))
        self._target_loadings = np.zeros((0, self._cross.shape[1]))
        self._last_run: tuple[Array, FloatArray] = np.zeros(0, np.int64), np.zeros((0, 0))
        """The last run's leaders, and their loadings on each direction."""
        self._rescale: Rescaling = lambda _, gains: gains
        wide = np.flatnonzero(np.diff(self._offsets) > 1)
        self._heads = self._offsets[wide]
        self._inner = variables.columns(wide)
        self._groups = GroupVariances(self._within, offsets_of(np.diff(self._offsets)[wide])) if len(wide) else None

    def _within(self, one: Array, other: Array) -> FloatArray:
        """Return the covariances of pairs of indicators of one column, of which no row has two."""
        one = self._inner[one]
        other = self._inner[other]
        return np.where(one == other, self._variance[one], -self._sums[one] * self._sums[other] / self._n)

    def _first_cross(self, terms: Array) -> FloatArray:
        """Return the terms' centred, weighted products with the targets before any step, shape (terms, targets)."""
        sums = self._moments.cross[terms].toarray()
        return (sums - np.outer(self._sums[terms], self._moments.sizes) / self._n) * self._weights

    def _scores(self, terms: Array | slice, explained: FloatArray, variance: FloatArray) -> FloatArray:
        """Return Σ_c (x⊥ · y_c)² / (‖x⊥‖² + λ) for each term, rescaled. x⊥ is its part that the model lacks."""
        gains = divide_or_zero(explained, (variance + self._ridge) * (variance > self._negligible[terms]))
        return self._rescale(terms, gains * self._rows_per_unit)

    def _group_scores(self, groups: GroupVariances, cross: FloatArray) -> FloatArray:
        """Return the score of each feature of several columns, from their variances and products with the targets."""
        return self._rescale(self._heads, groups.gains(cross, self._ridge)[0] * self._rows_per_unit)

    def _every_score(self) -> FloatArray:
        """Return a score for each column. A feature of several columns has its score at the first."""
        scores = self._scores(slice(None), _squared_lengths(self._cross), self._variance)
        if self._groups:
            scores[self._heads] = self._group_scores(self._groups, self._cross[self._inner])
        return scores

    def scores(self) -> FloatArray:
        """Return each feature's score, given the steps so far."""
        return self._every_score()[self._offsets[:-1]]

    def steps(self, count: int, first: Sequence[int] = (), rescale: Rescaling | None = None) -> Iterator[Pick]:
        """Yield `count` terms in turn with their scores, from those that come `first`."""
        self._rescale = rescale or self._rescale
        is_free = np.zeros(len(self._sums), bool)
        first = self._offsets[list(first)].tolist()
        is_free[self._offsets[:-1]] = True
        while count := min(count, int(is_free.sum())):
            best = top_positions(np.where(is_free, self._every_score(), -np.inf), min(LEADERS, int(is_free.sum())))
            needed_terms = np.concatenate([best[:NEEDED], self._inner, np.array(first[:LONGEST_RUN], np.int64)])
            leaders = self._products.leaders(needed_terms, best)
            run, mix = self._run(
                leaders, ~is_free[leaders], first, min(LONGEST_RUN, count, int(is_free[leaders].sum()))
            )
            others = is_free & ~np.isin(np.arange(len(is_free)), leaders)
            parts = [slice(start, start + self._at_once) for start in range(0, len(run.steps), self._at_once)]
            loadings = self._products.combined(np.append(self._pivots, run.pivots), mix, map(run.directions, parts))
            for part, loading in zip(map(run.part, parts), loadings, strict=True):
                steps_kept = self._keep(part, others, loading, sure=max(len(first), part.steps[0] == run.steps[0]))
                yield from ((int(self._offsets.searchsorted(term)), score) for term, score in part.steps[:steps_kept])
                is_free[[term for term, _ in part.steps[:steps_kept]]] = False
                count = count - steps_kept
                first = first[steps_kept:]
                if steps_kept < len(part.steps):
                    break

    def _run(self, leaders: Array, taken: Array, first: Sequence[int], length: int) -> tuple[_Run, FloatArray]:
        """Take steps among the leaders, from whole counts.

        Return the run, and each new direction as a mixture of the pivots.
        """
        old_rank = len(self._pivots)
        columns = np.append(self._pivots, leaders)
        gram = self._products.gram(leaders, self._pivots) - np.outer(self._sums[leaders], self._sums[columns]) / self._n
        gram[:, old_rank:] += np.diag(self._shrinkage[leaders])
        factor = np.zeros((old_rank + length + len(self._inner), len(leaders)))
        factor[:old_rank] = self._loadings(leaders, gram[:, :old_rank])
        self._last_run = leaders, factor
        gram[:, old_rank:] -= factor[:old_rank].T @ factor[:old_rank]
        variance = gram[:, old_rank:].diagonal().copy()
        cross = self._first_cross(leaders) - factor[:old_rank].T @ self._target_loadings
        places: list[int] = []
        steps = []
        pivots = []
        target_loadings = []
        groups = deepcopy(self._groups)
        heads = leaders.searchsorted(self._heads)
        inner = leaders.searchsorted(self._inner)
        widths = self._widths(leaders)
        for place in range(length):
            scores = self._scores(leaders, _squared_lengths(cross), variance)
            if groups:
                scores[heads] = self._group_scores(groups, cross[inner])
            scores[taken] = -np.inf
            at = int(leaders.searchsorted(first[place]) if place < len(first) else top_positions(scores, 1)[0])
            steps.append((int(leaders[at]), float(scores[at])))
            taken[at] = True
            for column in range(at, at + widths[at]):
                if variance[column] <= self._negligible[leaders[column]]:
                    continue
                size = np.sqrt(variance[column])
                run_factor = factor[old_rank : old_rank + len(places)]
                direction = factor[old_rank + len(run_factor)] = (
                    gram[column, old_rank:] - run_factor[:, column] @ run_factor
                ) / size
                target_loadings.append(cross[column] / size)
                cross -= np.outer(direction, target_loadings[-1])
                variance -= direction**2
                places.append(place)
                pivots.append(column)
                if groups:
                    groups.remove(direction[inner, None])
        rank = old_rank + len(places)
        self._triangle = np.pad(self._triangle[:old_rank, :old_rank], (0, len(places)))
        self._triangle[old_rank:] = np.tril(factor[:rank, pivots].T, old_rank)
        mix = self._solved(np.eye(rank, len(places), -old_rank), "T").T
        return _Run(steps, places, leaders[pivots], np.reshape(target_loadings, (len(places), cross.shape[1]))), mix

    def _loadings(self, leaders: Array, gram: FloatArray) -> FloatArray:
        """Return the leaders' loadings on the directions so far, shape (directions, leaders).

        They come from the products with the pivots, except for the last run's leaders, whose loadings are known.
        """
        last_leaders, factor = self._last_run
        loadings = np.empty(gram.shape)
        is_known = np.isin(leaders, last_leaders)
        loadings[is_known] = factor[: len(self._pivots), last_leaders.searchsorted(leaders[is_known])].T
        loadings[~is_known] = self._solved(gram[~is_known].T).T
        return loadings.T

    def _widths(self, columns: Array) -> list[int]:
        """Return the number of columns from each of these to the end of its feature."""
        return list((self._offsets[self._offsets.searchsorted(columns, "right")] - columns).tolist())

    def _solved(self, right: FloatArray, trans: str = "N") -> FloatArray:
        """Solve the triangular system of the pivots' Cholesky factor, or of its transpose, for `right`."""
        if not right.size:
            return right
        triangle = self._triangle[: len(right), : len(right)]
        return np.asarray(scipy.linalg.solve_triangular(triangle, right, trans, lower=True, check_finite=False))

    def _keep(self, run: _Run, others: Array, loadings: FloatArray, sure: int) -> int:
        """Take the run's steps up to the first that one of the other terms would have won, and return their number."""
        variance_taken = _squared_lengths(loadings)
        steps_kept = self._unbeaten(run, np.flatnonzero(others & self._may_win(run, variance_taken)), loadings, sure)
        if new_directions := int(np.searchsorted(run.places, steps_kept)):
            update = scipy.linalg.blas.dgemm  # in place
            self._cross = update(
                -1.0,
                run.target_loadings[:new_directions].T,
                loadings[:, :new_directions].T,
                1.0,
                self._cross.T,
                overwrite_c=True,
            ).T
            self._variance -= (
                variance_taken if new_directions == len(run.places) else _squared_lengths(loadings[:, :new_directions])
            )
            if self._groups:
                self._groups.remove(loadings[self._inner, :new_directions])
            self._pivots = np.append(self._pivots, run.pivots[:new_directions])
            self._target_loadings = np.vstack([self._target_loadings, run.target_loadings[:new_directions]])
        return steps_kept

    def _may_win(self, run: _Run, variance_taken: FloatArray) -> Array:
        """Return which terms' scores could, by the triangle inequality, reach a step's at any time in the run."""
        reach = np.sqrt(_squared_lengths(self._cross)) + np.sqrt(variance_taken) * (
            np.linalg.norm(run.target_loadings, 2) if run.places else 0
        )
        variance = np.maximum(self._variance - variance_taken, 2 * self._negligible)
        return self._scores(slice(None), reach**2, variance) >= min(score for _, score in run.steps) - 1e-9

    def _unbeaten(self, run: _Run, rivals: Array, loadings: FloatArray, sure: int) -> int:
        """Return how many steps come before any that a rival would have won. The first `sure` are not checked."""
        moves = loadings[rivals].T
        cross = self._cross[rivals]
        projections = (
            run.target_loadings @ cross.T
            - (
                np.tril(run.target_loadings @ run.target_loadings.T, -1)
                + np.diag(_squared_lengths(run.target_loadings) / 2)
            )
            @ moves
        )
        explained = np.cumsum(np.vstack([_squared_lengths(cross), -2 * moves * projections]), axis=0)
        variance = np.cumsum(np.vstack([self._variance[rivals], -(moves**2)]), axis=0)
        directions_before = np.searchsorted(run.places, np.arange(len(run.steps)))
        rival_scores = rounded(self._scores(rivals, explained, variance))[directions_before]
        terms, step_scores = (np.array(part)[:, None] for part in zip(*run.steps, strict=True))
        is_beaten = (
            (rival_scores > rounded(step_scores)) | ((rival_scores == rounded(step_scores)) & (rivals < terms))
        ).any(axis=1)
        is_beaten[:sure] = False
        return int(np.append(is_beaten, True).argmax())
