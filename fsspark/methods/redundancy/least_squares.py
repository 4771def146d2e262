"""Forward selection for a linear model of the category indicators, by pivoted Cholesky on co-occurrence counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # which loads linalg when that is first used
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero
from fsspark.maths.incidence import Moments

DEPENDENT = 1e-9
"""A term with less than this share of its variance left is a combination of the chosen ones."""


class Residual(NamedTuple):
    """A term's covariances with all terms, given the first `step` pivots; and its loadings on those that are shed."""

    row: FloatArray
    step: int
    loadings: FloatArray


class LeastSquares:
    """The factor has a row of terms for each pivot, and the newest `held` rows are here.

    Older rows are shed. They equal the pivots' small triangle solved against their co-occurrence rows, so
    `combine(pivots, W)`, which is W' X[:, pivots]' X computed in shards elsewhere, stands in for them.
    A numeric target is one column of whole numbers of a `unit`.
    """

    def __init__(
        self,
        moments: Moments,
        rows: Callable[[Array], csr_matrix],
        combine: Callable[[Array, FloatArray], FloatArray],
        *,
        held: int,
        ridge: float,
        balance: float,
        unit: float | None = None,
    ) -> None:
        self._rows, self._combine, self._ridge = rows, combine, ridge
        self._sums, self._n = moments.sums.astype(np.float64), moments.rows
        self._variance = moments.squares - self._sums**2 / self._n
        self._negligible = DEPENDENT * (1 + self._variance)
        spread = moments.sizes * (1 - moments.sizes / self._n)
        weights = unit or np.sqrt(divide_or_zero(spread.mean(), spread) ** balance)
        self._cross = np.asfortranarray(
            (moments.cross.toarray() - np.outer(self._sums, moments.sizes) / self._n) * weights
        )
        self._factor, self._shed = np.empty((held, len(self._sums))), 0
        self._pivots: list[int] = []
        self._loadings: list[FloatArray] = []
        self._triangle = np.zeros((0, 0))
        self.ready: dict[int, Residual] = {}

    def scores(self) -> FloatArray:
        """Σ_c (x⊥ · y_c)² / (‖x⊥‖² + λ)."""
        explained = np.einsum("tc,tc->t", self._cross, self._cross)
        return divide_or_zero(explained, (self._variance + self._ridge) * (self._variance > self._negligible))

    def fetch(self, features: Array) -> None:
        rows = self._rows(features).toarray() - np.outer(self._sums[features], self._sums) / self._n
        loadings = np.zeros((0, len(features)))
        if self._shed:
            old = np.array(self._pivots[: self._shed])
            loadings = scipy.linalg.solve_triangular(self._triangle, rows[:, old].T, lower=True)
            mix = scipy.linalg.solve_triangular(self._triangle, loadings, lower=True, trans="T")
            rows -= self._combine(old, mix) - np.outer(self._sums[old] @ mix, self._sums) / self._n
        recent = self._factor[: len(self._pivots) - self._shed]
        rows -= recent[:, features].T @ recent
        for at, feature in enumerate(features.tolist()):
            self.ready[feature] = Residual(rows[at].copy(), len(self._pivots), loadings[:, at])

    def add(self, feature: int) -> None:
        row, step, loadings = self.ready.pop(feature)
        if self._variance[feature] <= self._negligible[feature]:
            return
        used, length = len(self._pivots) - self._shed, np.sqrt(self._variance[feature])
        since = self._factor[step - self._shed : used]
        new = self._factor[used] = (row - since[:, feature] @ since) / length
        self._cross = scipy.linalg.blas.dger(-1.0, new, self._cross[feature] / length, a=self._cross, overwrite_a=True)
        self._variance -= new**2
        self._pivots.append(feature)
        self._loadings.append(np.concatenate([loadings, self._factor[:used, feature], [length]]))
        if used + 1 == len(self._factor):
            self._shed, self.ready = len(self._pivots), {}
            self._triangle = np.zeros((self._shed, self._shed))
            self._triangle[np.tril_indices(self._shed)] = np.concatenate(self._loadings)
