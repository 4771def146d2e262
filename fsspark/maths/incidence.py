"""Rows x columns of whole numbers, and how often columns occur together.

A term is one column, and its absence is implied. A table's feature is a run of columns, one for each of its codes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    column_totals,
    gathered,
    ones,
    owners,
    ranges,
    sparse_bytes,
)
from fsspark.maths.chance import expected_bits
from fsspark.maths.information import entropy_shares
from fsspark.maths.pair_kernel import PairKernel, add_product, suits_kernel
from fsspark.maths.scores import Contingency


@dataclass(frozen=True)
class Incidence:
    values: csr_matrix
    labels: csr_matrix

    @classmethod
    def stack(cls, parts: Sequence["Incidence"]) -> "Incidence":
        return cls(vstack([part.values for part in parts], "csr"), vstack([part.labels for part in parts], "csr"))

    def observations(self) -> "Incidence":
        """A row for each document-label pair."""
        labels = self.labels
        return Incidence(
            self.values[owners(labels.indptr)], ones(labels.indices, np.arange(labels.nnz + 1), labels.shape[1])
        )

    @cached_property
    def _by_column(self) -> csr_matrix:
        return self.values.T.tocsr()

    @cached_property
    def kernel(self) -> PairKernel | None:
        """For columns of 0 and 1. It knows the classes of `observations`."""
        single = self.labels.shape[1] and (np.diff(self.labels.indptr) == 1).all()
        return PairKernel(self.values, self.labels.indices if single else None) if suits_kernel(self.values) else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what it has cached."""
        return Incidence, (self.values, self.labels)

    @cached_property
    def _floats(self) -> csr_matrix:
        return self._by_column.astype(np.float64)

    def products(self, columns: Array, against: Array | None = None) -> FloatArray:
        """Of these columns with all (or some) columns."""
        right = (self.values if against is None else self.values[:, against]).astype(np.float64)
        out = np.zeros((len(columns), right.shape[1]))
        add_product(out, self.values[:, columns].T.tocsr().astype(np.float64), right)
        return out

    def combined(self, columns: Array, mix: FloatArray, means: FloatArray) -> FloatArray:
        """X' (X[:, columns] mix - means)."""
        mixtures = self._floats[columns].T @ mix
        mixtures -= means
        return np.asarray(self._floats @ mixtures)

    def among(self, columns: Array) -> "Incidence":
        return Incidence(self.values[:, columns], self.labels)

    def together(self, columns: Array, by_class: bool = False) -> csr_matrix:
        """Products of these columns with all columns. `by_class` gives each a row for each class."""
        left = self._by_column[columns]
        if by_class:
            classes = self.labels.shape[1]
            rows = owners(left.indptr) * classes + self.labels.indices[left.indices]
            left = csr_matrix((left.data, (rows, left.indices)), (len(columns) * classes, left.shape[1]))
        return left @ self.values


def stacked(parts: Iterable[Incidence], limit: float) -> Iterator[Incidence]:
    """Parts joined into blocks of about `limit` bytes."""
    return map(Incidence.stack, gathered(parts, lambda part: sparse_bytes(part.values), limit))


class Moments(NamedTuple):
    """Sums over the rows. `work` is how many products each column's row of co-occurrences takes."""

    rows: int
    nbytes: int
    sums: IntArray
    squares: IntArray
    work: IntArray
    cross: csr_matrix
    """Shape (columns, classes)."""
    sizes: IntArray

    @classmethod
    def of(cls, total: "SparseMoments") -> "Moments":
        sums, squares, work = total.by_column[:3].toarray()
        return cls(total.rows, total.nbytes, sums, squares, work, total.by_column[3:].T.tocsr(), total.sizes)


class SparseMoments(NamedTuple):
    """Moments as they are added up, which take room only for the columns that their rows hold."""

    rows: int
    nbytes: int
    by_column: csr_matrix
    sizes: IntArray

    @classmethod
    def of(cls, block: Incidence) -> "SparseMoments":
        values, labels, width = block.values, block.labels, block.values.shape[1]
        by_class = labels.T.tocsr().astype(np.int64) @ values
        held, lengths = values.data.astype(np.int64), np.diff(values.indptr)
        totals = np.zeros((3, width), np.int64)
        for total, each in zip(totals, (held, held * held, lengths.astype(np.int64).repeat(lengths)), strict=True):
            np.add.at(total, values.indices, each)
        by_column = vstack([csr_matrix(totals), by_class], "csr")
        return cls(values.shape[0], sparse_bytes(values), by_column, column_totals(labels))

    def plus(self, other: "SparseMoments") -> "SparseMoments":
        return SparseMoments(*map(add, self, other))


@dataclass(frozen=True)
class Variables:
    """Which columns belong to which feature, and how many of the n rows hold each column."""

    offsets: IntArray
    counts: IntArray
    n: int
    implied: bool
    """Whether a feature has one more state, that of holding none of its columns."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def columns(self, features: Array) -> IntArray:
        return ranges(self.offsets[features], self.offsets[features + 1] - self.offsets[features])

    @cached_property
    def entropies(self) -> IntArray:
        return self.joint_entropies(csr_matrix(self.counts), np.array([self.n]))

    def joint_entropies(self, counts: csr_matrix, sizes: Array) -> IntArray:
        """H(feature, Z) in UNITs for every feature, from the counts (states of Z, columns) and each state's size."""
        shares = entropy_shares(counts.data, self.n)
        by_column = np.zeros(counts.shape[1], np.int64)
        if self.implied:
            whole = entropy_shares(sizes, self.n)
            states = owners(counts.indptr)
            shares += entropy_shares(sizes[states] - counts.data, self.n) - whole[states]
            by_column += whole.sum()
        np.add.at(by_column, counts.indices, shares)
        return np.add.reduceat(by_column, self.offsets[:-1])

    def expected_bits(self, counts: Array, sizes: Array) -> FloatArray:
        """N x the information that luck gives each feature about classes of these sizes, from its columns' counts."""
        if not self.implied:
            return np.add.reduceat(expected_bits(counts, sizes), self.offsets[:-1])
        return expected_bits(np.append(counts, sizes.sum() - counts), sizes).reshape(2, -1).sum(axis=0)

    def joint_with(self, features: Array, rows: csr_matrix) -> Iterator[IntArray]:
        """H(each of these features, X) for every feature X, from their co-occurrence rows."""
        start = 0
        for feature in features:
            sizes = self.counts[self.offsets[feature] : self.offsets[feature + 1]]
            counts, start = rows[start : start + len(sizes)], start + len(sizes)
            if self.implied:
                yield Contingency(counts.toarray()[0], sizes[0], self.counts, self.n).joint_entropy()
            else:
                yield self.joint_entropies(counts, sizes)


def one_hot(codes: Array, offsets: IntArray) -> csr_matrix:
    """A column for each code. A code past its feature's last column, a value never seen, counts as that last."""
    rows, width = codes.shape
    return ones(
        np.minimum(codes + offsets[:-1], offsets[1:] - 1).ravel(), np.arange(rows + 1) * width, int(offsets[-1])
    )
