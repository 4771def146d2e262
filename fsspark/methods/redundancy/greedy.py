"""Adding one feature at a time, by criteria that know of redundancy (Brown and others, JMLR 2012)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.maths.arrays import Array, FloatArray, column_totals, offsets_of, sum_rows, top_positions
from fsspark.maths.incidence import Moments, Variables
from fsspark.maths.information import entropy_shares, information


class Criterion(Protocol):
    ready: dict[int, Any]
    """What has been fetched for features that may be added soon."""

    def scores(self) -> FloatArray: ...

    def fetch(self, features: Array) -> None: ...

    def add(self, feature: int) -> None: ...


def steps(criterion: Criterion, count: int, ahead: int, first: Sequence[int] = ()) -> Iterator[tuple[int, float]]:
    """Each feature in turn, from those that come `first`, with its score. Fetching `ahead` changes no choice."""
    taken = np.zeros(count, bool)
    for left in range(count, 0, -1):
        scores = np.where(taken, -np.inf, criterion.scores())
        best = first[count - left] if count - left < len(first) else int(top_positions(scores, 1)[0])
        yield best, float(scores[best])
        if best not in criterion.ready:
            likely = list(
                dict.fromkeys([best, *first[count - left :], *top_positions(scores, min(2 * ahead, left)).tolist()])
            )
            criterion.ready = {at: criterion.ready[at] for at in likely if at in criterion.ready}
            criterion.fetch(np.sort([at for at in likely[:ahead] if at not in criterion.ready]))
        criterion.add(best)
        taken[best] = True


class Informative:
    """mrmr, jmi and cmim, from each chosen feature's co-occurrence rows (for the last two, a row for each class)."""

    def __init__(
        self, name: str, variables: Variables, moments: Moments, rows: Callable[[Array, bool], csr_matrix], adjust: bool
    ) -> None:
        self._adjust = adjust
        self.name, self.variables, self.moments, self._rows = name, variables, moments, rows
        self._by_class = moments.cross.T.tocsr()
        self.relevance = self._information(self._by_class, moments.sizes) - self._expected_gain(
            variables.counts, moments.sizes
        )
        self._total, self._chosen = np.full(len(variables), np.inf if name == "cmim" else 0.0), 0
        self.ready: dict[int, csr_matrix] = {}

    def scores(self) -> FloatArray:
        if not self._chosen:
            return self.relevance
        return self.relevance - self._total / self._chosen if self.name == "mrmr" else self._total

    def fetch(self, features: Array) -> None:
        by_class = self.name != "mrmr"
        rows = self._rows(features, by_class)
        ends = offsets_of(np.diff(self.variables.offsets)[features]) * (len(self.moments.sizes) if by_class else 1)
        self.ready |= {feature: rows[ends[at] : ends[at + 1]] for at, feature in enumerate(features.tolist())}

    def add(self, feature: int) -> None:
        counts, columns = self.ready.pop(feature), self.variables.columns(np.array([feature]))
        self._chosen += 1
        if self.name == "mrmr":
            states = self.variables.counts[columns]
            states = np.append(states, self.variables.n - states.sum())
            self._total += self._shared(counts, feature) - self._expected_gain(self.variables.counts, states)
            return
        classes = len(self.moments.sizes)
        sizes, strata = self.moments.cross[columns].toarray().ravel(), counts
        if self.variables.implied:
            sizes, strata = (
                np.append(sizes, self.moments.sizes - sizes),
                vstack([counts, self._by_class - counts], "csr"),
            )
        pooled = sum_rows(counts, np.arange(counts.shape[0]) // classes, len(columns))
        beyond = np.maximum(self._information(strata, sizes) - self._shared(pooled, feature), 0)  # I(X; Y | chosen)
        for state in range(len(sizes) // classes if self._adjust else 0):  # luck has its chance within each state
            within = slice(state * classes, (state + 1) * classes)
            beyond -= self._expected_gain(column_totals(strata[within]), sizes[within])
        if self.name == "jmi":
            self._total += self.relevance[feature] + beyond
        else:
            self._total = np.minimum(self._total, beyond)

    def _expected_gain(self, counts: Array, sizes: Array) -> Any:
        return self.variables.expected_bits(counts, sizes) / self.variables.n if self._adjust else 0.0

    def _shared(self, counts: csr_matrix, feature: int) -> FloatArray:
        """I(X; chosen) for every feature X."""
        entropies = self.variables.entropies
        return information(entropies[feature], entropies, next(self.variables.joint_with(np.array([feature]), counts)))

    def _information(self, counts: csr_matrix, sizes: Array) -> FloatArray:
        of_states = entropy_shares(sizes, self.variables.n).sum()
        return information(self.variables.entropies, of_states, self.variables.joint_entropies(counts, sizes))
