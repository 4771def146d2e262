"""Forward selection for a linear model, where a feature is a group of columns: a number, or a category's indicators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero
from fsspark.maths.moments import significant

NEGLIGIBLE = 1e-9
Within = Callable[[Array, Array], FloatArray]
"""A function that gives the covariances of pairs of columns that belong to one feature."""


class GroupVariances:
    """The covariances among each feature's own columns, given the directions that a model has taken."""

    def __init__(self, within: Within, offsets: IntArray) -> None:
        widths = np.diff(offsets)
        all_columns = np.arange(offsets[-1])
        self._features_by_width = [np.flatnonzero(widths == width) for width in np.unique(widths)]
        self._columns = [
            offsets[features, None] + np.arange(widths[features[0]]) for features in self._features_by_width
        ]
        self._blocks = [within(columns[:, :, None], columns[:, None, :]) for columns in self._columns]
        self.floor = NEGLIGIBLE * np.maximum.reduceat(within(all_columns, all_columns), offsets[:-1]) + 1e-300
        self._variances = np.add.reduceat(within(all_columns, all_columns), offsets[:-1])

    def gains(self, cross: FloatArray, ridge: float) -> tuple[FloatArray, IntArray]:
        """Return what each feature would add to the explained sum of squares, and how many directions it would add."""
        gains = np.zeros(len(self.floor))
        ranks = np.zeros(len(self.floor), np.int64)
        for features, columns, blocks in zip(self._features_by_width, self._columns, self._blocks, strict=True):
            if (np.trace(blocks, axis1=1, axis2=2) > self.floor[features]).any():
                lengths, directions = np.linalg.eigh(blocks)
                is_new = lengths > self.floor[features, None]
                squared_projections = (directions.transpose(0, 2, 1) @ cross[columns]) ** 2
                gains[features] = divide_or_zero(squared_projections.sum(axis=2), (lengths + ridge) * is_new).sum(
                    axis=1
                )
                ranks[features] = is_new.sum(axis=1)
        return gains, ranks

    def unexplained(self) -> FloatArray:
        """Return the share of each feature's own variance that is left."""
        remaining_variance = np.zeros(len(self.floor))
        for features, blocks in zip(self._features_by_width, self._blocks, strict=True):
            remaining_variance[features] = np.trace(blocks, axis1=1, axis2=2)
        return np.clip(divide_or_zero(remaining_variance, self._variances), 0, 1)

    def remove(self, loadings: FloatArray) -> None:
        """Take some directions out of the covariances. `loadings` has the shape (columns, directions)."""
        for group, blocks in zip(self._columns, self._blocks, strict=True):
            blocks -= loadings[group] @ loadings[group].transpose(0, 2, 1)


class GroupedLeastSquares:
    """Holds the covariances of the columns, with each other and with the targets, given the features chosen so far."""

    def __init__(
        self,
        rows: Callable[[int], FloatArray],
        within: Within,
        cross: FloatArray,
        offsets: IntArray,
        ridge: float = 0.0,
        shrinkage: float = 0.0,
    ) -> None:
        """`rows` gives a feature's covariances with all columns.

        The `ridge` lessens each gain. `shrinkage` is a ridge on the fit, as a share of each chosen feature's variance.
        """
        self._shrinkage = shrinkage
        self._rows = rows
        self._cross = cross.copy()
        self._offsets = offsets
        self._ridge = ridge
        self._factor = np.empty((0, offsets[-1]))
        self.variances = GroupVariances(within, offsets)
        self.explained = np.zeros((cross.shape[1],) * 2)
        """The sums of squares and products of the targets that the chosen features explain."""
        self.ready: dict[int, Any] = dict.fromkeys(range(len(offsets) - 1))

    @classmethod
    def of(cls, gram: FloatArray, cross: FloatArray, offsets: IntArray, ridge: float = 0.0) -> "GroupedLeastSquares":
        """Return the model of columns whose whole Gram matrix is at hand."""
        return cls(lambda at: gram[offsets[at] : offsets[at + 1]], lambda *pairs: gram[pairs], cross, offsets, ridge)

    def gains(self) -> tuple[FloatArray, IntArray]:
        """Return what each feature would add to the explained sum of squares, and how many directions it would add."""
        return self.variances.gains(self._cross, self._ridge)

    def scores(self) -> FloatArray:
        """Return what each feature would add to the explained sum of squares, rounded to its significant digits."""
        return significant(self.gains()[0])

    def fetch(self, features: Array) -> None:
        """Do nothing, since every feature's covariances are at hand."""

    def add(self, feature: int) -> None:
        """Add the feature's new directions to the model, and take them out of all the covariances."""
        columns = slice(*self._offsets[feature : feature + 2])
        covariances = self._rows(feature)
        rows = covariances - self._factor[:, columns].T @ self._factor
        lengths, directions = np.linalg.eigh(rows[:, columns] + self._shrinkage * covariances[:, columns])
        is_new = lengths > self.variances.floor[feature]
        basis = (directions[:, is_new] / np.sqrt(lengths[is_new])).T
        rows = basis @ rows
        loadings = basis @ self._cross[columns]
        self._factor = np.vstack([self._factor, rows])
        self._cross -= rows.T @ loadings
        self.explained += loadings.T @ loadings
        self.variances.remove(rows.T)
