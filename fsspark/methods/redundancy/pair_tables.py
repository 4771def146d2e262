"""The tables of pairs of columns against the classes: all at once where they are few, and else a column at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray
from fsspark.maths.chance import expected_bits
from fsspark.maths.incidence import one_hot
from fsspark.maths.information import bits, entropy, entropy_shares

ONES_AT_ONCE = 1 << 22


class Observed(NamedTuple):
    """Each observation's level in each column, and its class."""

    levels: Array
    classes: Array

    def pairs(self, offsets: IntArray, class_count: int) -> Array:
        """Shape (classes, levels, levels), over the levels of all columns."""
        (levels, classes), width = self, int(offsets[-1])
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

    def given(self, column: int, offsets: IntArray, class_count: int) -> IntArray:
        """Shape (classes, this column's levels, the levels of all columns)."""
        height, width = offsets[column + 1] - offsets[column], int(offsets[-1])
        groups, counts = (
            self.classes * height + self.levels[:, column],
            np.zeros((class_count * height, width), np.int64),
        )
        order, step = np.argsort(groups, kind="stable"), max((1 << 17) // self.levels.shape[1], 1)
        for group, (start, stop) in enumerate(pairwise(groups[order].searchsorted(np.arange(len(counts) + 1)))):
            for at in range(start, stop, step):
                places = self.levels[order[at : min(at + step, stop)]] + offsets[:-1]
                counts[group] += np.bincount(places.ravel(), minlength=width)
        return counts.reshape(class_count, height, width)

    def halves_together(self, upper: Array, offsets: IntArray, class_count: int) -> Array:
        """With each column cut in two: how many of each class are in the `upper` levels of each two columns."""
        counts = np.zeros((class_count, *[self.levels.shape[1]] * 2), np.int64)
        step = max(ONES_AT_ONCE // self.levels.shape[1], 1024)
        for label in range(class_count):
            rows = self.levels[self.classes % class_count == label]
            for start in range(0, len(rows), step):
                dense = upper[rows[start : start + step] + offsets[:-1]].astype(np.float32)
                counts[label] += (dense.T @ dense).astype(np.int64)
        return counts


def add_pairs(one: Array, other: Array) -> Array:
    return np.add(one, other, dtype=np.min_scalar_type(int(one.max()) + int(other.max())))


@dataclass(frozen=True)
class PairTables:
    given: Callable[[int], Array]
    """As `Observed.given`, over all the rows."""
    offsets: IntArray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def by_class(self) -> IntArray:
        """Shape (classes, levels)."""
        return self.given(0).sum(axis=1, dtype=np.int64)

    @cached_property
    def sizes(self) -> IntArray:
        return self.by_class[:, : self.offsets[1]].sum(axis=1)

    @cached_property
    def totals(self) -> FloatArray:
        return self.by_class.sum(axis=0) * 1.0

    @cached_property
    def n(self) -> int:
        return int(self.sizes.sum())

    def by_column(self, of_levels: Array, axis: int = -1) -> Array:
        return np.add.reduceat(of_levels, self.offsets[:-1], axis)

    def _units(self, counts: Array) -> IntArray:
        """For counts of shape (classes, ...), each cell's share of the entropy of the classes given the rest."""
        return entropy_shares(counts, self.n).sum(axis=0) - entropy_shares(counts.sum(axis=0, dtype=np.int64), self.n)

    @cached_property
    def left(self) -> FloatArray:
        """H(Y | each column)."""
        return bits(self.by_column(self._units(self.by_class)))

    @cached_property
    def whole(self) -> float:
        """H(Y)."""
        return float(entropy(self.sizes, self.n))

    def gain(self) -> tuple[FloatArray, FloatArray]:
        """I(X; Y) of every column, and what chance gives of it."""
        return self.whole - self.left, self.by_column(expected_bits(self.by_class.sum(axis=0), self.sizes)) / self.n

    def left_with(self, column: int) -> FloatArray:
        """H(Y | this column and each other)."""
        return bits(self.by_column(self._units(self.given(column)).sum(axis=0)))

    def gain_given(self, column: int) -> tuple[FloatArray, FloatArray]:
        """I(X; Y | this column) of every column, and what chance gives of it."""
        strata = zip(
            self.given(column).sum(axis=0, dtype=np.int64), self.by_class.T[self.offsets[column] :], strict=False
        )
        expected_gain: Any = sum(expected_bits(counts, sizes) for counts, sizes in strata)
        return self.left[column] - self.left_with(column), self.by_column(expected_gain) / self.n

    def determines(self, column: int) -> Array:
        """Which columns are a function of this one."""
        return self.by_column(self.given(column).max(axis=0).clip(0, 1).astype(np.int64)).max(axis=0) <= 1

    def covariances(self, column: int) -> FloatArray:
        """Sums of products of the centred indicators of this column's levels with those of all."""
        own = self.totals[slice(*self.offsets[column : column + 2])]
        return self.given(column).sum(axis=0, dtype=np.float64) - np.outer(own, self.totals / self.n)

    def class_covariances(self) -> FloatArray:
        return self.by_class.T - np.outer(self.totals, self.sizes / self.n)
