"""Rows x columns of whole numbers, and how often columns occur together.

A term is one column, and its absence is implied. A table's feature is a run of columns, one for each of its codes.
Beside terms, its last code is implied too. Where rows have weights, every sum over the rows is by weight.

A state is implied where it has no column: a row is in it by holding none of the feature's columns. Entropies are whole
numbers of UNITs, which are 2^-56 bits.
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
    offsets_of,
    ones,
    ranges,
    row_indices,
    sparse_bytes,
    weigh_columns,
)
from fsspark.maths.chance import expected_bits
from fsspark.maths.information import entropy_shares, information
from fsspark.maths.pair_kernel import PairKernel, add_product, count_together, dense_product, suits_kernel
from fsspark.maths.scores import Contingency


@dataclass(frozen=True)
class Incidence:
    """A block of rows: their values, shape (rows, columns), with their classes and weights."""

    values: csr_matrix
    labels: csr_matrix
    """The classes of each row, times the row's weight, shape (rows, classes)."""
    weights: IntArray | None = None

    @classmethod
    def stack(cls, parts: Sequence["Incidence"]) -> "Incidence":
        """Return the rows of all the parts as one block."""
        values = vstack([part.values for part in parts], "csr")
        labels = vstack([part.labels for part in parts], "csr")
        return cls(
            values, labels, None if parts[0].weights is None else np.concatenate([part.weights for part in parts])
        )

    def observations(self) -> "Incidence":
        """Return a row for each document-label pair."""
        labels = self.labels
        rows = row_indices(self.labels.indptr)
        single_labels = csr_matrix(
            (labels.data, labels.indices, np.arange(labels.nnz + 1)), (labels.nnz, labels.shape[1])
        )
        return Incidence(self.values[rows], single_labels, None if self.weights is None else self.weights[rows])

    def _weighed(self, by_column: csr_matrix) -> csr_matrix:
        """Return a matrix of the shape (any, rows) with each row's entries multiplied by its weight."""
        return by_column if self.weights is None else weigh_columns(by_column, self.weights)

    @cached_property
    def _by_column(self) -> csr_matrix:
        """The values transposed, shape (columns, rows)."""
        return self.values.T.tocsr()

    @cached_property
    def kernel(self) -> PairKernel | None:
        """The compiled kernel for columns of 0 and 1, or None. It knows the classes where each row has just one."""
        has_single_labels = self.labels.shape[1] and (np.diff(self.labels.indptr) == 1).all()
        classes = self.labels.indices if has_single_labels else None
        return PairKernel(self.values, classes, self.weights) if suits_kernel(self.values) else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without what it has cached and, if all its values are 1, without those."""
        if not self._is_binary:
            return Incidence, (self.values, self.labels, self.weights)
        columns = self.values.indices.astype(np.min_scalar_type(self.values.shape[1]))
        return _of_ones, (columns, self.values.indptr, self.values.shape[1], self.labels, self.weights)

    @cached_property
    def _is_binary(self) -> bool:
        """Whether every stored value is a 32-bit 1."""
        return bool(self.values.dtype == np.int32 and (self.values.data == 1).all())

    @cached_property
    def _floats(self) -> csr_matrix:
        """The values transposed and as floats, shape (columns, rows)."""
        return self._by_column.astype(np.float64)

    def products(self, columns: Array) -> Array:
        """Return the products of these distinct columns with all the columns, shape (these, all)."""
        if self.weights is None and self._is_binary and suits_kernel(self.values):
            return count_together(self.values, columns)
        right = self.values * 1.0  # `astype` would also sort each row
        out = np.zeros((len(columns), right.shape[1]))
        add_product(out, self._weighed(right[:, columns].T.tocsr()), right)
        return out

    def combined(self, columns: Array, mix: FloatArray, means: FloatArray) -> FloatArray:
        """Return XᵀW (X[:, columns] mix - means), shape (all columns, mixtures), where W holds the rows' weights."""
        mixtures = self._floats[columns].T @ mix
        mixtures -= means
        return dense_product(self._floats, mixtures if self.weights is None else mixtures * self.weights[:, None])

    def among(self, columns: Array) -> "Incidence":
        """Return the same rows with only these columns."""
        return Incidence(self.values[:, columns], self.labels, self.weights)

    def together(self, columns: Array, by_class: bool = False) -> csr_matrix:
        """Return the products of these columns with all columns. `by_class` gives each a row for each class."""
        left = self._weighed(self._by_column[columns])
        if by_class:
            classes = self.labels.shape[1]
            rows = row_indices(left.indptr) * classes + self.labels.indices[left.indices]
            left = csr_matrix((left.data, (rows, left.indices)), (len(columns) * classes, left.shape[1]))
        return left @ self.values


def _of_ones(columns: Array, offsets: Array, width: int, labels: csr_matrix, weights: IntArray | None) -> Incidence:
    """Return the block that `Incidence.__reduce__` described, with a 1 at each of these places."""
    return Incidence(ones(columns.astype(offsets.dtype), offsets, width), labels, weights)


def stacked(parts: Iterable[Incidence], limit: float) -> Iterator[Incidence]:
    """Return parts joined into blocks of about `limit` bytes."""
    return map(Incidence.stack, gathered(parts, lambda part: sparse_bytes(part.values), limit))


class Moments(NamedTuple):
    """Sums over the rows. `work` is how many products each column's row of co-occurrences takes."""

    rows: int
    nbytes: int
    sums: IntArray
    squares: IntArray
    work: IntArray
    cross: csr_matrix
    """The sum of each column within each class, shape (columns, classes)."""
    sizes: IntArray

    @classmethod
    def of(cls, total: "SparseMoments") -> "Moments":
        """Return the finished sums, with a dense entry for each column."""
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
        """Return the sums over the rows of one block."""
        values = block.values
        labels = block.labels
        entries = block.values.data.astype(np.int64)
        weights = np.ones(values.shape[0], np.int64) if block.weights is None else block.weights

        def summed(cells: IntArray, by_row: Array) -> Array:
            """Return each column's sum of these cells, each multiplied by its row's factor."""
            return np.asarray(by_row @ csr_matrix((cells, values.indices, values.indptr), values.shape))

        totals = [
            summed(entries, weights),
            summed(entries**2, weights),
            summed(np.ones_like(entries), np.diff(values.indptr)),
        ]
        by_column = vstack([csr_matrix(np.stack(totals)), labels.T.tocsr().astype(np.int64) @ values], "csr")
        return cls(int(weights.sum()), sparse_bytes(values), by_column, column_totals(labels))

    def plus(self, other: "SparseMoments") -> "SparseMoments":
        """Return the sums over the rows of both."""
        return SparseMoments(*map(add, self, other))


@dataclass(frozen=True)
class Variables:
    """Which columns belong to which feature, and how many of the n rows hold each column."""

    offsets: IntArray
    counts: IntArray
    n: int
    implied: bool
    """Whether a feature has one more state, in which a row holds none of its columns."""
    rows_per_unit: float = 1.0
    """How many rows a unit of the counts stands for."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def binary(self) -> bool:
        """Whether every feature is just present or absent."""
        return self.implied and len(self.counts) == len(self)

    @cached_property
    def wide(self) -> IntArray:
        """The features that are not one column."""
        return np.flatnonzero(np.diff(self.offsets) != 1)

    def columns(self, features: Array) -> IntArray:
        """Return the columns of these features, in order."""
        return ranges(self.offsets[features], self.offsets[features + 1] - self.offsets[features])

    def _of_wide(self, counts: csr_matrix) -> csr_matrix:
        """Return the sums over the columns of each wide feature."""
        features = row_indices(offsets_of(np.diff(self.offsets)[self.wide]))
        return counts[:, self.columns(self.wide)] @ ones(features, np.arange(len(features) + 1), len(self.wide))

    @cached_property
    def entropies(self) -> IntArray:
        """The entropy of each feature, in UNITs."""
        return self.joint_entropies(csr_matrix(self.counts), np.array([self.n]))

    def gain(self, counts: csr_matrix, sizes: Array) -> FloatArray:
        """Return I(feature; Z) for every feature."""
        return information(self.entropies, entropy_shares(sizes, self.n).sum(), self.joint_entropies(counts, sizes))

    def joint_entropies(self, counts: csr_matrix, sizes: Array) -> IntArray:
        """Return H(feature, Z) in UNITs for each feature, from counts (states of Z, columns) and the states' sizes."""
        by_column = np.zeros(counts.shape[1], np.int64)
        np.add.at(by_column, counts.indices, entropy_shares(counts.data, self.n))
        total = np.add.reduceat(by_column, self.offsets[:-1])
        if not self.implied:
            return total
        lacking = self._shares_lacking(counts, sizes)[self.offsets[:-1]]
        if len(self.wide):
            lacking[self.wide] = self._shares_lacking(self._of_wide(counts), sizes)
        return total + lacking

    def _shares_lacking(self, counts: csr_matrix, sizes: Array) -> IntArray:
        """Return, for each column, the shares of the rows that lack it in each state."""
        state_shares = entropy_shares(sizes, self.n)
        lengths = np.diff(counts.indptr)
        changes = entropy_shares(sizes.repeat(lengths) - counts.data, self.n) - state_shares.repeat(lengths)
        total = np.full(counts.shape[1], state_shares.sum())
        np.add.at(total, counts.indices, changes)
        return total

    def expected_bits(self, counts: Array, sizes: Array) -> FloatArray:
        """Return N x the information that luck gives each feature about classes of these sizes, given its counts."""
        rest = sizes.sum() - np.add.reduceat(counts, self.offsets[:-1]) if self.implied else counts[:0]
        by_column, others = np.split(expected_bits(np.append(counts, rest), sizes, self.rows_per_unit), [len(counts)])
        return np.add.reduceat(by_column, self.offsets[:-1]) + (others if self.implied else 0)

    def joint_with(self, features: Array, rows: csr_matrix) -> Iterator[IntArray]:
        """Yield H(each of these features, X) for every feature X, from their co-occurrence rows."""
        start = 0
        for feature in features:
            sizes = self.counts[self.offsets[feature] : self.offsets[feature + 1]]
            counts = rows[start : start + len(sizes)]
            start = start + len(sizes)
            if self.binary:
                yield Contingency(counts.toarray()[0], sizes[0], self.counts, self.n).joint_entropy()
            elif self.implied:
                rest = csr_matrix(self.counts - column_totals(counts))
                yield self.joint_entropies(vstack([counts, rest], "csr"), np.append(sizes, self.n - sizes.sum()))
            else:
                yield self.joint_entropies(counts, sizes)


def one_hot(codes: Array, offsets: IntArray) -> csr_matrix:
    """Return the codes as indicators, with a column for each code.

    A code past its feature's last column, a value never seen, counts as that last.
    """
    rows, width = codes.shape
    return ones(
        np.minimum(codes + offsets[:-1], offsets[1:] - 1).ravel(), np.arange(rows + 1) * width, int(offsets[-1])
    )
