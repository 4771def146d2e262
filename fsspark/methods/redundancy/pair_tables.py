"""The tables of pairs of columns against the classes: all at once where they are few, and else a column at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.maths.arrays import Array, FloatArray, IntArray, owners, weigh_columns
from fsspark.maths.chance import expected_bits
from fsspark.maths.incidence import one_hot
from fsspark.maths.information import bits, entropy, entropy_shares
from fsspark.maths.pair_kernel import add_product

ONES_AT_ONCE, IN_CACHE = 1 << 22, 1 << 15


class Observed(NamedTuple):
    """Each observation's level in each column, its class and its weight."""

    levels: Array
    classes: Array
    weights: IntArray | None

    @classmethod
    def of(
        cls, encoder: Encoder, documents: Documents, labels: csr_matrix, frequent: Sequence[list[int]], classes: int
    ) -> "Observed":
        """Each column's `frequent` codes are its first levels, and the others share the last."""
        codes, sizes = encoder.encode(documents.content), np.diff(encoder.offsets)
        levels = np.empty(codes.shape, np.uint8, order="F")
        for at, kept in enumerate(frequent):
            level = np.full(sizes[at] + 1, len(kept), np.uint8)
            level[kept] = np.arange(len(kept))
            levels[:, at] = level[codes[:, at]]
        rows = owners(labels.indptr)
        weights = None if documents.weights is None else documents.weights[rows]
        return cls(np.ascontiguousarray(levels)[rows], labels.indices % classes, weights)

    @classmethod
    def joined(cls, parts: Sequence["Observed"]) -> "Observed":
        levels, classes, weights = zip(*parts, strict=True)
        return cls(
            np.concatenate(levels), np.concatenate(classes), None if weights[0] is None else np.concatenate(weights)
        )

    def _products(self, indicators: Array, rows: Array) -> Array:
        """Of the columns of these rows' indicators. Their type holds the sums exactly."""
        if self.weights is None:
            return np.asarray(indicators.T @ indicators)
        return np.asarray(indicators.T @ (indicators * self.weights[rows, None].astype(np.float64)))

    @property
    def _exact(self) -> type:
        return np.float32 if self.weights is None else np.float64

    def pairs(self, offsets: IntArray, class_count: int) -> Array:
        """Shape (classes, levels, levels), over the levels of all columns."""
        (levels, classes, weights), width = self, int(offsets[-1])
        counts = np.zeros(
            (class_count, width, width), np.min_scalar_type(len(classes)) if weights is None else np.int64
        )
        for label in np.unique(classes):
            rows = np.flatnonzero(classes == label)
            if width > (24 if weights is None else 4) * levels.shape[1]:  # mostly zeros
                counts[label] = self._sparse_pairs(rows, offsets)
                continue
            step = max(ONES_AT_ONCE // width, 1024)
            for some in (rows[start : start + step] for start in range(0, len(rows), step)):
                dense: Array = np.zeros((len(some), width), self._exact)
                dense.ravel()[(levels[some] + offsets[:-1] + width * np.arange(len(some))[:, None]).ravel()] = 1
                counts[label] += self._products(dense, some).astype(counts.dtype)
        return counts

    def _sparse_pairs(self, rows: Array, offsets: IntArray) -> FloatArray:
        counts, step = np.zeros((offsets[-1], offsets[-1])), max(IN_CACHE // self.levels.shape[1], offsets[-1])
        for some in (rows[start : start + step] for start in range(0, len(rows), step)):
            indicators = one_hot(self.levels[some], offsets).astype(np.float64)
            by_level = indicators.T.tocsr()
            add_product(
                counts, by_level if self.weights is None else weigh_columns(by_level, self.weights[some]), indicators
            )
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
            for rows in (order[at : min(at + step, stop)] for at in range(start, stop, step)):
                places = self.levels[rows] + offsets[:-1]
                weights = None if self.weights is None else (self.weights[rows] * 1.0).repeat(places.shape[1])
                counts[group] += np.bincount(places.ravel(), weights, width).astype(np.int64, copy=False)
        return counts.reshape(class_count, height, width)

    def halves_together(self, upper: Array, offsets: IntArray, class_count: int) -> Array:
        """With each column cut in two: how many of each class are in the `upper` levels of each two columns."""
        counts = np.zeros((class_count, *[self.levels.shape[1]] * 2), np.int64)
        step = max(ONES_AT_ONCE // self.levels.shape[1], 1024)
        for label in range(class_count):
            rows = np.flatnonzero(self.classes % class_count == label)
            for some in (rows[start : start + step] for start in range(0, len(rows), step)):
                dense: Array = upper[self.levels[some] + offsets[:-1]].astype(self._exact)
                counts[label] += self._products(dense, some).astype(np.int64)
        return counts


def add_pairs(one: Array, other: Array) -> Array:
    kind = one.dtype if one.dtype == np.int64 else np.min_scalar_type(int(one.max()) + int(other.max()))
    return np.add(one, other, dtype=kind)


@dataclass(frozen=True)
class PairTables:
    given: Callable[[int], Array]
    """As `Observed.given`, over all the rows."""
    offsets: IntArray
    worths: FloatArray
    """For each column, how many separate rows a count stands for. It is 1 without weights and subjects."""
    _gains_given: dict[int, tuple[FloatArray, FloatArray]] = field(default_factory=dict, init=False)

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

    @property
    def rows(self) -> FloatArray:
        """How many rows chance is judged by, for each column."""
        return self.n * self.worths

    def _expected_gain(self, counts: Array, sizes: Array) -> FloatArray:
        found, worths = np.zeros(len(counts)), self.worths.repeat(np.diff(self.offsets))
        for worth in np.unique(self.worths).tolist():
            found[worths == worth] = expected_bits(counts[worths == worth], sizes, worth)
        return found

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
        return self.whole - self.left, self.by_column(
            self._expected_gain(self.by_class.sum(axis=0), self.sizes)
        ) / self.n

    def left_with(self, column: int) -> FloatArray:
        """H(Y | this column and each other)."""
        return bits(self.by_column(self._units(self.given(column)).sum(axis=0)))

    def gain_given(self, column: int) -> tuple[FloatArray, FloatArray]:
        """I(X; Y | this column) of every column, and what chance gives of it."""
        if column not in self._gains_given:
            counts = self.given(column).sum(axis=0, dtype=np.int64)
            strata = zip(counts, self.by_class.T[self.offsets[column] :], strict=False)
            by_chance: Any = sum(self._expected_gain(*stratum) for stratum in strata)
            self._gains_given[column] = self.left[column] - self.left_with(column), self.by_column(by_chance) / self.n
        return self._gains_given[column]

    def determines(self, column: int) -> Array:
        """Which columns are a function of this one."""
        return self.by_column(self.given(column).max(axis=0).clip(0, 1).astype(np.int64)).max(axis=0) <= 1

    def covariances(self, column: int) -> FloatArray:
        """Sums of products of the centred indicators of this column's levels with those of all."""
        own = self.totals[slice(*self.offsets[column : column + 2])]
        return self.given(column).sum(axis=0, dtype=np.float64) - np.outer(own, self.totals / self.n)

    def class_covariances(self) -> FloatArray:
        return self.by_class.T - np.outer(self.totals, self.sizes / self.n)
