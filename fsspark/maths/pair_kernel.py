"""The compiled kernel for pairs of terms. Each call gives the bits that the plain path makes of a co-occurrence row.

Entropies are whole numbers of UNITs, which are 2^-56 bits.
"""

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, IntArray, offsets_of
from fsspark.maths.compiled import load_kernel
from fsspark.maths.information import bits, entropy_shares

_kernel = load_kernel("fsspark.maths", "_pairs")


def suits_kernel(matrix: csr_matrix) -> bool:
    """Return whether the kernel was built, and the matrix is small enough for its 32-bit indices."""
    return _kernel is not None and max(matrix.nnz, *matrix.shape) < 2**31 - 2


def _int32(numbers: Array) -> Array:
    """Return the numbers as contiguous 32-bit integers, as the kernel takes them."""
    return np.ascontiguousarray(numbers, np.int32)


def _parts(matrix: csr_matrix) -> tuple[FloatArray, Array, Array]:
    """Return the matrix's data, indices and row offsets, as the kernel takes them."""
    return matrix.data, _int32(matrix.indices), _int32(matrix.indptr)


def add_product(out: FloatArray, left: csr_matrix, right: csr_matrix) -> None:
    """Add left @ right to `out`, in place."""
    if suits_kernel(left) and suits_kernel(right):
        _kernel.add_product(*_parts(left), *_parts(right), out, out.shape[1])
    else:
        out += (left @ right).toarray()


def count_together(presence: csr_matrix, columns: Array) -> Array:
    """Return how many rows hold each of these distinct columns and each column, shape (these, all)."""
    out = np.zeros((len(columns), presence.shape[1]), np.uint32)
    _kernel.count_together(_int32(presence.indices), _int32(presence.indptr), _int32(columns), out, presence.shape[1])
    return out


def dense_product(left: csr_matrix, right: FloatArray) -> FloatArray:
    """Return left @ right. The kernel takes 16 columns at a time, so it gains nothing on a few."""
    if right.shape[1] < 8 or not suits_kernel(left):
        return np.asarray(left @ right)
    out = np.empty((left.shape[0], right.shape[1]))
    _kernel.dense_product(*_parts(left), np.ascontiguousarray(right), out, right.shape[1])
    return out


class PairKernel:
    """Holds which documents have which terms, and the class of each document if they have one each.

    The `weights` of the documents reach the entropies. The methods that look for neighbours and sums take none.
    """

    def __init__(self, presence: csr_matrix, classes: Array | None, weights: IntArray | None = None) -> None:
        n = presence.shape[0]
        ends = np.array([0, presence.shape[0]])
        if classes is not None:
            order = np.argsort(classes, kind="stable")
            ends = offsets_of(np.bincount(classes))
            presence = presence[order]
            weights = None if weights is None else weights[order]
        self._df = np.bincount(presence.indices, minlength=presence.shape[1])
        arrays = map(_int32, (presence.indices, presence.indptr, ends))
        self._matrix = _kernel.matrix(*arrays, entropy_shares(np.arange(n + 1), n), presence.shape[1])
        if weights is not None:
            _kernel.weigh(self._matrix, weights.astype(np.float64))

    def neighbours(self, terms: Array, component: Array | None, depth: int) -> tuple[IntArray, FloatArray]:
        """Return each term's heaviest edges to other components: their ends and weights, shape (terms, depth)."""
        edge_bytes = _kernel.neighbours(
            self._matrix, _int32(terms), _int32(terms[:0] if component is None else component), depth
        )
        partners, units = np.frombuffer(edge_bytes, np.int64).reshape(-1, 2, depth).transpose(1, 0, 2)
        return partners, np.where(partners < 0, -np.inf, bits(units))

    def corrections(self, terms: Array, scale: float) -> IntArray:
        """Return the sums of `WholeWeights.corrections` for these terms, computed by the kernel."""
        sums = np.zeros(len(self._df), np.int64)
        _kernel.corrections(self._matrix, _int32(terms[np.argsort(self._df[terms])]), sums, scale)
        return sums

    def eliminate(self, sums: IntArray, names: Array, scale: float, removals: int) -> Array:
        """Return the terms that are left after so many of PIL's removals.

        It changes each survivor's entry in `sums` to its sum over the other survivors.

        `names` are the terms' places in name order, by which ties go.
        """
        survivor_flags = _kernel.eliminate(self._matrix, sums, _int32(names), scale, removals)
        return np.flatnonzero(np.frombuffer(survivor_flags, np.int32))

    def joint_entropies(self, term: int) -> IntArray:
        """Return H(X, term) for every term X, in UNITs."""
        return np.frombuffer(_kernel.entropies(self._matrix, term, False), np.int64)

    def class_entropies(self, term: int) -> IntArray:
        """Return H(class | X, term) for every term X, in UNITs."""
        return np.frombuffer(_kernel.entropies(self._matrix, term, True), np.int64)
