"""The table of every pair of columns against the classes, counted in one pass as a matrix product."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray
from fsspark.maths.chance import expected_bits
from fsspark.maths.incidence import one_hot
from fsspark.maths.information import bits, entropy, entropy_shares

ONES_AT_ONCE = 1 << 22


def count_pairs(levels: Array, classes: Array, offsets: IntArray, class_count: int) -> Array:
    """From each observation's level in each column: shape (classes, levels, levels), over the levels of all columns."""
    width = int(offsets[-1])
    counts = np.zeros((class_count, width, width), np.min_scalar_type(len(classes)))
    for label in np.unique(classes):
        rows = levels[classes == label]
        if width > 24 * levels.shape[1]:  # mostly zeros
            indicators = one_hot(rows, offsets)
            counts[label] = (indicators.T @ indicators).toarray()
            continue
        step = max(ONES_AT_ONCE // width, 1024)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            dense = np.zeros((len(some), width), np.float32)
            dense.ravel()[(some + offsets[:-1] + width * np.arange(len(some))[:, None]).ravel()] = 1
            counts[label] += (dense.T @ dense).astype(counts.dtype)
    return counts


def add_pairs(one: Array, other: Array) -> Array:
    return np.add(one, other, dtype=np.min_scalar_type(int(one.max()) + int(other.max())))


@dataclass(frozen=True)
class PairTables:
    counts: Array
    offsets: IntArray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def by_class(self) -> IntArray:
        """Shape (classes, levels)."""
        return self.counts.diagonal(axis1=1, axis2=2).astype(np.int64)

    @cached_property
    def sizes(self) -> IntArray:
        return self.by_class[:, : self.offsets[1]].sum(axis=1)

    @cached_property
    def n(self) -> int:
        return int(self.sizes.sum())

    def _by_column(self, of_levels: Array, axis: int = -1) -> Array:
        return np.add.reduceat(of_levels, self.offsets[:-1], axis)

    def _units(self, counts: Array) -> IntArray:
        """For counts of shape (classes, ...), each cell's share of the entropy of the classes given the rest."""
        return entropy_shares(counts, self.n).sum(axis=0) - entropy_shares(counts.sum(axis=0, dtype=np.int64), self.n)

    @cached_property
    def left(self) -> FloatArray:
        """H(Y | each column)."""
        return bits(self._by_column(self._units(self.by_class)))

    @cached_property
    def whole(self) -> float:
        """H(Y)."""
        return float(entropy(self.sizes, self.n))

    def gain(self) -> tuple[FloatArray, FloatArray]:
        """I(X; Y) of every column, and what luck gives of it."""
        return self.whole - self.left, self._by_column(expected_bits(self.by_class.sum(axis=0), self.sizes)) / self.n

    def gain_given(self, column: int) -> tuple[FloatArray, FloatArray]:
        """I(X; Y | this column) of every column, and what luck gives of it."""
        levels = range(*self.offsets[column : column + 2])
        counts = self.counts[:, levels.start : levels.stop]
        expected_gain: Any = sum(
            expected_bits(self.counts[:, at].sum(axis=0, dtype=np.int64), self.by_class[:, at]) for at in levels
        )
        return self.left[column] - bits(self._by_column(self._units(counts).sum(axis=0))), self._by_column(
            expected_gain
        ) / self.n

    def left_by_pairs(self) -> FloatArray:
        """H(Y | two columns), shape (columns, columns)."""
        rows = (self._units(self.counts[:, start:stop]).sum(axis=0) for start, stop in pairwise(self.offsets))
        return bits(self._by_column(np.stack(list(rows))))

    def covariances(self) -> tuple[FloatArray, FloatArray]:
        """Sums of products of the centred indicators of the levels: with each other, and with those of the classes."""
        totals = self.by_class.sum(axis=0) * 1.0
        gram = self.counts.sum(axis=0, dtype=np.float64) - np.outer(totals, totals / self.n)
        return gram, self.by_class.T - np.outer(totals, self.sizes / self.n)
