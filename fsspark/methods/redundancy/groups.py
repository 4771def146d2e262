"""Forward selection for a linear model, where a feature is a group of columns: a number, or a category's indicators."""

from typing import Any

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero
from fsspark.maths.moments import significant

NEGLIGIBLE = 1e-9


class GroupedLeastSquares:
    """Holds the covariances of the columns, with each other and with the targets, given the features chosen so far."""

    def __init__(self, gram: FloatArray, cross: FloatArray, offsets: IntArray, ridge: float = 0.0) -> None:
        self._gram, self._cross, self._offsets, self._ridge = gram, cross.copy(), offsets, ridge
        self._factor = np.empty((0, len(gram)))
        widths = np.diff(offsets)
        self._alike = [np.flatnonzero(widths == width) for width in np.unique(widths)]
        self._columns = [offsets[some, None] + np.arange(widths[some[0]]) for some in self._alike]
        self._blocks = [gram[columns[:, :, None], columns[:, None, :]] for columns in self._columns]
        self._floor = NEGLIGIBLE * np.maximum.reduceat(gram.diagonal(), offsets[:-1]) + 1e-300
        self.explained = np.zeros((cross.shape[1],) * 2)
        """The sums of squares and products of the targets that the chosen features explain."""
        self.ready: dict[int, Any] = dict.fromkeys(range(len(widths)))

    def gains(self) -> tuple[FloatArray, IntArray]:
        """What each feature would add to the explained sum of squares, and how many directions it would add."""
        gains, ranks = np.zeros(len(self._floor)), np.zeros(len(self._floor), np.int64)
        for some, columns, blocks in zip(self._alike, self._columns, self._blocks, strict=True):
            lengths, directions = np.linalg.eigh(blocks)
            new = lengths > self._floor[some, None]
            along = (directions.transpose(0, 2, 1) @ self._cross[columns]) ** 2
            gains[some] = divide_or_zero(along.sum(axis=2), (lengths + self._ridge) * new).sum(axis=1)
            ranks[some] = new.sum(axis=1)
        return gains, ranks

    def scores(self) -> FloatArray:
        return significant(self.gains()[0])

    def fetch(self, features: Array) -> None:
        """Everything is at hand."""

    def add(self, feature: int) -> None:
        columns = slice(*self._offsets[feature : feature + 2])
        rows = self._gram[columns] - self._factor[:, columns].T @ self._factor
        lengths, directions = np.linalg.eigh(rows[:, columns])
        new = lengths > self._floor[feature]
        basis = (directions[:, new] / np.sqrt(lengths[new])).T
        rows, loadings = basis @ rows, basis @ self._cross[columns]
        self._factor = np.vstack([self._factor, rows])
        self._cross -= rows.T @ loadings
        self.explained += loadings.T @ loadings
        for group, blocks in zip(self._columns, self._blocks, strict=True):
            blocks -= rows.T[group] @ rows.T[group].transpose(0, 2, 1)
