"""Adding one feature at a time, by criteria that know of redundancy (Brown and others, JMLR 2012)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.maths.arrays import Array, FloatArray, IntArray, column_totals, offsets_of, sum_rows, top_positions
from fsspark.maths.incidence import Moments, Variables
from fsspark.maths.information import bits, entropy_shares, information
from fsspark.maths.pair_kernel import PairKernel

Step = tuple[int, float]
"""A feature, and its score as it is added."""


class Criterion(Protocol):
    ready: dict[int, Any]
    """What has been fetched for features that may be added soon."""

    def scores(self) -> FloatArray: ...

    def fetch(self, features: Array) -> None: ...

    def add(self, feature: int) -> None: ...


def steps(criterion: Criterion, count: int, ahead: int, first: Sequence[int] = ()) -> Iterator[Step]:
    """Each feature in turn, from those that come `first`, with its score. Fetching `ahead` changes no choice."""
    taken = np.zeros(count, bool)
    for left in range(count, 0, -1):
        scores = np.where(taken, -np.inf, criterion.scores())
        best = first[count - left] if count - left < len(first) else int(top_positions(scores, 1)[0])
        yield best, float(scores[best])
        if best not in criterion.ready:
            near = top_positions(scores, min(2 * ahead, left)).tolist() if ahead > 1 else []
            likely = list(dict.fromkeys([best, *first[count - left :], *near]))
            criterion.ready = {at: criterion.ready[at] for at in likely if at in criterion.ready}
            criterion.fetch(np.sort([at for at in likely[:ahead] if at not in criterion.ready]))
        criterion.add(best)
        taken[best] = True


class Informative:
    """mrmr, jmi and cmim, from each chosen feature's co-occurrence rows (for the last two, a row for each class).

    A `kernel` gives the entropies of those rows without making them.
    """

    def __init__(
        self,
        name: str,
        variables: Variables,
        moments: Moments,
        rows: Callable[[Array, bool], csr_matrix],
        kernel: PairKernel | None,
        adjust: bool,
    ) -> None:
        self._adjust, self._kernel = adjust, None if adjust else kernel
        self.name, self.variables, self.moments, self._rows = name, variables, moments, rows
        self._by_class = moments.cross.T.tocsr()
        self._with_class = variables.joint_entropies(self._by_class, moments.sizes)
        gain = information(variables.entropies, entropy_shares(moments.sizes, variables.n).sum(), self._with_class)
        self.relevance = gain - self._expected_gain(variables.counts, moments.sizes)
        self._total = np.full(len(variables), np.inf if name == "cmim" else 0.0)
        self._chosen: list[float] = []
        self.ready: dict[int, Any] = dict.fromkeys(range(len(variables))) if self._kernel else {}

    def scores(self) -> FloatArray:
        if not self._chosen:
            return self.relevance
        return self.relevance - self._total / len(self._chosen) if self.name == "mrmr" else self._total

    def ceiling(self, bound: float) -> float:
        """The most that a feature can score now, by a bound on its gain (for mrmr) or on its entropy."""
        return sum(self._chosen) + len(self._chosen) * bound if self.name == "jmi" and self._chosen else bound

    def fetch(self, features: Array) -> None:
        by_class = self.name != "mrmr"
        rows = self._rows(features, by_class)
        ends = offsets_of(np.diff(self.variables.offsets)[features]) * (len(self.moments.sizes) if by_class else 1)
        self.ready |= {feature: rows[ends[at] : ends[at + 1]] for at, feature in enumerate(features.tolist())}

    def add(self, feature: int) -> None:
        counts = self.ready.pop(feature)
        self._chosen.append(float(self.relevance[feature]))
        if self.name == "mrmr":
            self._total += self._overlap(feature, counts)
        elif self.name == "jmi":
            self._total += self.relevance[feature] + self._beyond(feature, counts)
        else:
            self._total = np.minimum(self._total, self._beyond(feature, counts))

    def _joint(self, feature: int, counts: csr_matrix) -> IntArray:
        return next(self.variables.joint_with(np.array([feature]), counts))

    def _overlap(self, feature: int, counts: csr_matrix) -> FloatArray:
        """I(X; chosen) for every feature X."""
        variables = self.variables
        joint = self._kernel.joint_entropies(feature) if self._kernel else self._joint(feature, counts)
        states = variables.counts[slice(*variables.offsets[feature : feature + 2])]
        expected = self._expected_gain(variables.counts, np.append(states, variables.n - states.sum()))
        return information(variables.entropies[feature], variables.entropies, joint) - expected

    def _beyond(self, feature: int, counts: csr_matrix) -> FloatArray:
        """I(X; Y | chosen) = H(Y | chosen) - H(Y | X, chosen), for every feature X."""
        variables, classes = self.variables, len(self.moments.sizes)
        left = self._with_class[feature] - variables.entropies[feature]
        if self._kernel:
            return bits(left - self._kernel.class_entropies(feature))
        columns = variables.columns(np.array([feature]))
        sizes, strata = self.moments.cross[columns].toarray().ravel(), counts
        if variables.implied:
            sizes = np.append(sizes, self.moments.sizes - sizes.reshape(-1, classes).sum(axis=0))
            held = counts if len(columns) == 1 else sum_rows(counts, np.arange(counts.shape[0]) % classes, classes)
            strata = vstack([counts, self._by_class - held], "csr")
        pooled = sum_rows(counts, np.arange(counts.shape[0]) // classes, len(columns))
        beyond = bits(left - variables.joint_entropies(strata, sizes) + self._joint(feature, pooled))
        for state in range(len(sizes) // classes if self._adjust else 0):  # chance has its share within each state
            within = slice(state * classes, (state + 1) * classes)
            beyond -= self._expected_gain(column_totals(strata[within]), sizes[within])
        return beyond

    def _expected_gain(self, counts: Array, sizes: Array) -> Any:
        return self.variables.expected_bits(counts, sizes) / self.variables.n if self._adjust else 0.0
