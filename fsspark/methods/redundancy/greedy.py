"""Adding one feature at a time, by criteria that know of redundancy (Brown and others, JMLR 2012).

A feature is wide if it has several columns. Its last state is implied where that has no column, as a term's absence has
none.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    column_totals,
    offsets_of,
    rounded,
    sum_rows,
    top_positions,
)
from fsspark.maths.incidence import Moments, Variables
from fsspark.maths.information import bits, entropy_shares, information
from fsspark.maths.pair_kernel import PairKernel

Pick = tuple[int, float]
"""A feature, and its score as it is added."""
WIDE_AT_ONCE = 3
"""How many features of several columns are fetched at once. Their rows are large."""


class Criterion(Protocol):
    """The state of a greedy selection: it scores every feature, given those that were added."""

    ready: dict[int, Any]
    """What has been fetched for features that may be added soon."""

    def scores(self) -> FloatArray:
        """Return every feature's score, given the features that were added."""

    def fetch(self, features: Array) -> None:
        """Put into `ready` what `add` will need of these features."""

    def add(self, feature: int) -> None:
        """Add a feature that is ready to the selection."""


def steps(criterion: Criterion, count: int, ahead: int, first: Sequence[int] = ()) -> Iterator[Pick]:
    """Yield each feature in turn with its score, from those that come `first`. Fetching `ahead` changes no choice."""
    is_taken = np.zeros(count, bool)
    for features_left in range(count, 0, -1):
        scores = np.where(is_taken, -np.inf, criterion.scores())
        best = first[count - features_left] if count - features_left < len(first) else int(top_positions(scores, 1)[0])
        yield best, float(scores[best])
        if best not in criterion.ready:
            runners_up = top_positions(scores, min(2 * ahead, features_left)).tolist() if ahead > 1 else []
            likely_features = list(dict.fromkeys([best, *first[count - features_left :], *runners_up]))
            criterion.ready = {at: criterion.ready[at] for at in likely_features if at in criterion.ready}
            criterion.fetch(np.sort([at for at in likely_features[:ahead] if at not in criterion.ready]))
        criterion.add(best)
        is_taken[best] = True


def still_above(ceiling: float, criterion: Criterion, first: Sequence[int]) -> IntArray:
    """Take one step, and return the features that still score over `ceiling`, with that step's and the `first`."""
    best = first[0] if first else int(top_positions(criterion.scores(), 1)[0])
    criterion.fetch(np.array([best]))
    criterion.add(best)
    return np.union1d(np.flatnonzero(rounded(criterion.scores()) > rounded(ceiling)), [best, *first])


class Informative:
    """mrmr, jmi and cmim, from each chosen feature's co-occurrence rows (for the last two, a row for each class).

    A `kernel` gives the entropies of those rows without making them, between features of one column each. A pair's
    entropy is the same either way round, so the rows of the wider features give the rest.
    """

    def __init__(
        self,
        name: str,
        variables: Variables,
        moments: Moments,
        rows: Callable[[Array, bool], csr_matrix],
        kernel: PairKernel | None,
        adjust: bool,
        designs: FloatArray | float = 1.0,
        each: Callable[[Callable[[int], IntArray], list[int]], Iterable[IntArray]] = map,
    ) -> None:
        """`designs` says how many rows count for one, where a feature's gain is adjusted. That takes no `kernel`.

        `each` may use threads, which the kernel and SciPy let run together.
        """
        self._designs = designs
        self._each = each
        self._adjust = adjust
        self._kernel = kernel
        self.name = name
        self.variables = variables
        self.moments = moments
        self._rows = rows
        self._by_class = moments.cross.T.tocsr()
        self._with_class = variables.joint_entropies(self._by_class, moments.sizes)
        gain = information(variables.entropies, entropy_shares(moments.sizes, variables.n).sum(), self._with_class)
        self.relevance = gain - designs * self._expected_gain(variables.counts, moments.sizes)
        self._total = np.full(len(variables), np.inf if name == "cmim" else 0.0)
        self._chosen: list[float] = []
        self.ready: dict[int, Any] = {}
        """Each feature's rows or, with a kernel, its entropies."""
        wide = variables.wide.tolist() if self._kernel else []
        self._of_wide: dict[int, IntArray] = {}
        for start in range(0, len(wide), WIDE_AT_ONCE):
            self._of_wide |= self._from_their_rows(wide[start : start + WIDE_AT_ONCE])

    def scores(self) -> FloatArray:
        """Return every feature's score by the criterion, given the features that were added."""
        if not self._chosen:
            return self.relevance
        return self.relevance - self._total / len(self._chosen) if self.name == "mrmr" else self._total

    def ceiling(self, bound: float) -> float:
        """Return the most that a feature can score now, from a bound on its gain (for mrmr) or on its entropy."""
        return sum(self._chosen) + len(self._chosen) * bound if self.name == "jmi" and self._chosen else bound

    def fetch(self, features: Array) -> None:
        """Put these features' co-occurrence rows or, with a kernel, their entropies into `ready`."""
        if kernel := self._kernel:
            self.ready |= self._of_each(partial(self._compiled, kernel), features.tolist())
            return
        by_class = self.name != "mrmr"
        rows = self._rows(features, by_class)
        ends = offsets_of(np.diff(self.variables.offsets)[features]) * (len(self.moments.sizes) if by_class else 1)
        self.ready |= {feature: rows[ends[at] : ends[at + 1]] for at, feature in enumerate(features.tolist())}

    def add(self, feature: int) -> None:
        """Add a feature that is ready, and update every feature's running sum or minimum."""
        counts = self.ready.pop(feature)
        self._chosen.append(float(self.relevance[feature]))
        if self.name == "mrmr":
            self._total += self._overlap(feature, counts)
        elif self.name == "jmi":
            self._total += self.relevance[feature] + self._beyond(feature, counts)
        else:
            self._total = np.minimum(self._total, self._beyond(feature, counts))

    def _entropies(self, feature: int, fetched: Any) -> IntArray:
        """Return, for every feature X, H(X, chosen) for mrmr, and otherwise H(Y | X, chosen)."""
        return fetched if self._kernel else self._from_rows(feature, fetched)

    def _compiled(self, kernel: PairKernel, feature: int) -> IntArray:
        """Return what `_entropies` describes, computed by the kernel."""
        if feature in self._of_wide:
            return self._of_wide[feature]
        compiled = kernel.joint_entropies if self.name == "mrmr" else kernel.class_entropies
        entropies = compiled(int(self.variables.offsets[feature]))
        if self._of_wide:
            entropies = entropies[self.variables.offsets[:-1]]
            entropies[list(self._of_wide)] = [of_wide[feature] for of_wide in self._of_wide.values()]
        return entropies

    def _from_their_rows(self, features: list[int]) -> dict[int, IntArray]:
        """Return what `_entropies` describes for each of these features, after fetching their rows."""
        rows = {at: self._rows(np.array([at]), self.name != "mrmr") for at in features}
        return self._of_each(lambda at: self._from_rows(at, rows[at]), features)

    def _of_each(self, work: Callable[[int], IntArray], features: list[int]) -> dict[int, IntArray]:
        """Return what `work` makes of each feature, by feature."""
        return dict(zip(features, self._each(work, features), strict=True))

    def _from_rows(self, feature: int, counts: csr_matrix) -> IntArray:
        """Return what `_entropies` describes, computed from the feature's co-occurrence rows."""
        variables = self.variables
        classes = len(self.moments.sizes)
        chosen_features = np.array([feature])
        if self.name == "mrmr":
            return next(variables.joint_with(chosen_features, counts))
        pooled_counts = sum_rows(counts, np.arange(counts.shape[0]) // classes, counts.shape[0] // classes)
        return variables.joint_entropies(*self._strata(feature, counts)) - next(
            variables.joint_with(chosen_features, pooled_counts)
        )

    def _strata(self, feature: int, counts: csr_matrix) -> tuple[csr_matrix, IntArray]:
        """Return a row of counts for each state of the feature and each class, and the sizes of those strata."""
        classes = len(self.moments.sizes)
        columns = self.variables.columns(np.array([feature]))
        sizes = self.moments.cross[columns].toarray().ravel()
        if not self.variables.implied:
            return counts, sizes
        counts_by_class = (
            counts if len(columns) == 1 else sum_rows(counts, np.arange(counts.shape[0]) % classes, classes)
        )
        implied_sizes = self.moments.sizes - sizes.reshape(-1, classes).sum(axis=0)
        return vstack([counts, self._by_class - counts_by_class], "csr"), np.append(sizes, implied_sizes)

    def _overlap(self, feature: int, counts: csr_matrix) -> FloatArray:
        """Return I(X; chosen) for every feature X."""
        variables = self.variables
        joint = self._entropies(feature, counts)
        states = variables.counts[slice(*variables.offsets[feature : feature + 2])]
        expected = self._expected_gain(variables.counts, np.append(states, variables.n - states.sum()))
        return information(variables.entropies[feature], variables.entropies, joint) - expected

    def _beyond(self, feature: int, counts: csr_matrix) -> FloatArray:
        """Return I(X; Y | chosen) = H(Y | chosen) - H(Y | X, chosen), for every feature X."""
        gains = bits(self._with_class[feature] - self.variables.entropies[feature] - self._entropies(feature, counts))
        if self._adjust:  # chance has its share within each state
            (strata, sizes) = self._strata(feature, counts)
            classes = len(self.moments.sizes)
            for state_rows in (slice(start, start + classes) for start in range(0, len(sizes), classes)):
                gains -= self._designs * self._expected_gain(column_totals(strata[state_rows]), sizes[state_rows])
        return gains

    def _expected_gain(self, counts: Array, sizes: Array) -> Any:
        """Return the bits that chance would give each feature where gains are adjusted, and otherwise 0."""
        return self.variables.expected_bits(counts, sizes) / self.variables.n if self._adjust else 0.0
