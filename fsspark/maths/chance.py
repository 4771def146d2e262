"""The information that two independent variables show by luck, given their margins."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from fsspark.maths.arrays import Array, FloatArray

SUMMED_BELOW = 16
TERMS = 56
LEVEL = 0.01
"""The chance that `-k auto` keeps anything of a table of noise."""


def expected_bits(counts: Array, sizes: Array, rows_per_unit: float = 1.0) -> FloatArray:
    """Return the share of N x E[I] of a value with each of these counts, against classes of these sizes.

    Each cell is hypergeometric. Its expectation is summed where its mean is small, and is a series in its moments
    otherwise, which is within 0.1%. A count is `rows_per_unit` rows, and the result for a fraction of a row is
    interpolated between two whole ones.
    """
    if rows_per_unit != 1:
        below = np.floor(counts * rows_per_unit)
        rows = np.maximum(np.rint(sizes[sizes > 0] * rows_per_unit), 1)
        low, high = expected_bits(np.minimum(np.append(below, below + 1), rows.sum()), rows).reshape(2, -1)
        return (low + (high - low) * (counts * rows_per_unit - below)) / rows_per_unit
    sizes, repeats = np.unique(sizes[sizes > 0], return_counts=True)
    counts, which = np.unique(counts, return_inverse=True)
    n = float(sizes @ repeats)
    if repeats.sum() < 2:
        return np.zeros(len(which))
    a, b = np.broadcast_arrays(counts[:, None] * 1.0, sizes * 1.0)
    small = (a * b < SUMMED_BELOW * n) & (a > 0)
    cells = np.zeros(a.shape)
    large = a * b >= SUMMED_BELOW * n
    cells[small] = _summed(a[small], b[small], n)
    cells[large] = _series(a[large], b[large], n)
    return (cells @ repeats / np.log(2))[which]


def _summed(a: FloatArray, b: FloatArray, n: float) -> FloatArray:
    """Return E[x ln(x / mean)] for a hypergeometric cell x with margins a and b, by summing over its values."""
    x = np.maximum(a + b - n, 0)
    chance = np.exp(_log_choose(b, x) + _log_choose(n - b, a - x) - _log_choose(n, a))
    total = np.zeros(len(a))
    mean = a * b / n
    for _ in range(min(TERMS, int(np.minimum(a, b).max(initial=0)) + 1)):
        total += chance * xlogy(x, x / mean)
        chance = chance * (a - x) * (b - x) / ((x + 1) * (n - a - b + x + 1))
        x = x + 1
    return total


def _log_choose(n: Any, k: FloatArray) -> FloatArray:
    """Return the natural logarithm of the binomial coefficient of n and k."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _series(a: FloatArray, b: FloatArray, n: float) -> FloatArray:
    """Return E[x ln(x / mean)] for the same kind of cell as `_summed`, by a Taylor series in its moments."""
    mean = a * b / n
    variance = mean * (n - a) * (n - b) / (n * max(n - 1, 1))
    third = variance * (n - 2 * a) * (n - 2 * b) / (n * max(n - 2, 1))
    return variance / (2 * mean) - third / (6 * mean**2) + variance**2 / (4 * mean**3)
