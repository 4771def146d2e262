"""Cut points for a numeric column, from its sorted distinct values and their exact counts."""

import math

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import xlogy

from fsspark.core.arrays import Array, FloatArray, IntArray, column_totals, rounded, row_totals
from fsspark.core.information import entropy


def between(values: FloatArray, after: Array) -> FloatArray:
    """A cut between values[i] and values[i + 1], for each i. A value at the cut belongs to the lower bin."""
    low, high = values[after], values[after + 1]
    middle = low / 2 + high / 2
    return np.where(middle < high, middle, low)


def quantile_cuts(values: FloatArray, counts: IntArray, bins: int) -> FloatArray:
    """Cuts after the values at which each 1/bins of the rows is reached. Equal values share a bin."""
    running = np.cumsum(counts)
    after = np.searchsorted(running * bins, running[-1] * np.arange(1, bins))
    return between(values, np.unique(np.minimum(after, len(values) - 2)))


def mdl_cuts(values: FloatArray, counts: csr_matrix) -> FloatArray:
    """Fayyad and Irani's recursive splits, from counts of shape (values, classes)."""
    cuts, pending = [], [(0, len(values))]
    while pending:
        start, stop = pending.pop()
        size = _split(counts[start:stop]) if stop - start > 1 else None
        if size is not None:
            cuts.append(start + size - 1)
            pending += [(start, start + size), (start + size, stop)]
    return between(values, np.array(sorted(cuts), np.int64))


def _split(counts: csr_matrix) -> int | None:
    """How many values lie below the best cut, or None if that cut does not pay for its description."""
    whole = column_totals(counts)
    n = int(whole.sum())
    size = int(rounded(_disorder(counts, whole) / n).argmin()) + 1
    low = column_totals(counts[:size])
    parts = (whole, low, whole - low)
    h, h_low, h_high = (float(entropy(part, int(part.sum()))) for part in parts)
    k, k_low, k_high = (int(np.count_nonzero(part)) for part in parts)
    gain = h - (low.sum() * h_low + (n - low.sum()) * h_high) / n
    cost = math.log2(n - 1) + math.log2(3**k - 2) - (k * h - k_low * h_low - k_high * h_high)
    return size if rounded(gain) > rounded(cost / n) else None


def _disorder(counts: csr_matrix, whole: IntArray) -> FloatArray:
    """Σ rows x class entropy over the two sides of each cut. Each count changes one class, so this is linear."""
    by_class = counts.tocsc()
    total = np.repeat(whole, np.diff(by_class.indptr))
    after = np.cumsum(by_class.data) - np.repeat(np.cumsum(whole) - whole, np.diff(by_class.indptr))
    change = _two_sides(after, total) - _two_sides(after - by_class.data, total)
    classes = xlogy(whole, whole).sum() + np.cumsum(np.bincount(by_class.indices, change, counts.shape[0]))
    below = np.cumsum(row_totals(counts))
    return (_two_sides(below, whole.sum()) - classes)[:-1] / np.log(2)


def _two_sides(low: Array, total: Array) -> FloatArray:
    return xlogy(low, low) + xlogy(total - low, total - low)
