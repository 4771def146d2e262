"""Entropy and mutual information, in bits.

Each -p log p is held as a whole number of 2^-56 bits, finer than a float64 resolves a probability's share of an
entropy. Whole numbers add exactly, so a result cannot depend on the order of addition, and I(x, y) is I(y, x).
"""

from functools import lru_cache
from typing import Any

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero
from fsspark.maths.compiled import load_kernel

UNIT = 2.0**-56
LOOKUP_LIMIT = 1 << 21
_SERIES = (
    2.885390081777927,
    0.9617966939243345,
    0.5770780172463286,
    0.4121984020482752,
    0.32061638813224547,
    0.2614442493522915,
    0.24291608539875345,
)
"""The polynomial that meets (2 / ln 2) (1 + z/3 + z²/5 ...) at Chebyshev's nodes for z up to (3 - 2√2)²."""
_kernel = load_kernel("fsspark.maths", "_pairs")


def plain_shares(counts: FloatArray, n: float) -> FloatArray:
    """Return -p log p in UNITs for p = count / n, to a float's precision, from sums, products and quotients alone.

    So its bits are the same on every machine, which a library's logarithm does not promise, and the kernel can work
    out many at a time. With p = m 2^power and m near 1, ln m = 2 (s + s^3/3 + s^5/5 ...) for s = (m - 1) / (m + 1).
    """
    power = (counts.view(np.int64) - np.float64(n * 0.7071067811865476).view(np.int64)) >> 52
    near_n = (counts.view(np.int64) - (power << 52)).view(np.float64)
    s = (near_n - n) / (near_n + n)
    z = s * s
    series = np.full_like(s, _SERIES[6])
    for low in (4, 2, 0):  # two terms at a time, which a processor works out side by side
        series = series * (z * z) + (_SERIES[low] + z * _SERIES[low + 1])
    return (power + s * series) * counts * (-1 / (n * UNIT))


def _shares(counts: Any, n: int) -> IntArray:
    """Return -p log p of each count out of n, in whole UNITs, by the kernel if there is one."""
    values = np.array(counts, np.float64, order="C")
    total = float(max(n, 1))
    if _kernel:
        _kernel.shares(values, total)
    return np.rint(values if _kernel else plain_shares(values, total)).astype(np.int64)


@lru_cache(maxsize=4)
def _lookup(n: int) -> IntArray:
    """Return -p log p, in UNITs, of every count from 0 to n."""
    return _shares(np.arange(n + 1), n)


def entropy_shares(counts: Any, n: int) -> IntArray:
    """Return -p log p, in UNITs, of each whole count out of n."""
    return _lookup(n).take(counts) if n <= LOOKUP_LIMIT else _shares(counts, n)


def bits(units: Any) -> FloatArray:
    """Return an amount in UNITs as bits, and 0 where it is negative."""
    return np.maximum(units, 0) * UNIT


def entropy(counts: Array, n: int) -> FloatArray:
    """Return the entropy, in bits, of the counts along the last axis."""
    return bits(entropy_shares(counts, n).sum(axis=-1))


def binary_entropy_units(count: Any, n: int) -> IntArray:
    """Return the entropy, in UNITs, of an event that occurs `count` times out of n."""
    return entropy_shares(count, n) + entropy_shares(n - count, n)


def information(first: Any, second: Any, joint: Any) -> FloatArray:
    """Return I(X; Y) from H(X), H(Y) and H(X, Y) in UNITs."""
    return bits(first + second - joint)


def symmetrical_uncertainty(first: Any, second: Any, joint: Any) -> FloatArray:
    """Return 2 I(X; Y) / (H(X) + H(Y)), from entropies in UNITs."""
    return divide_or_zero(2 * information(first, second, joint), bits(first) + bits(second))
