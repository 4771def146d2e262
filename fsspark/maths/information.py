"""Entropy and mutual information, in bits.

Each -p log p is held as a whole number of 2^-56 bits, finer than a float64 resolves a probability's share of an
entropy. Whole numbers add exactly, so a result cannot depend on the order of addition, and I(x, y) is I(y, x).
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import entr

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero

UNIT = 2.0**-56
LOOKUP_LIMIT = 1 << 21


def _share(p: Any) -> IntArray:
    return np.rint(entr(p) / (np.log(2) * UNIT)).astype(np.int64)


@lru_cache(maxsize=4)
def _lookup(n: int) -> IntArray:
    return _share(np.arange(n + 1) / max(n, 1))


def entropy_shares(counts: Any, n: int) -> IntArray:
    """-p log p, in UNITs, of each whole count out of n."""
    return _lookup(n).take(counts) if n <= LOOKUP_LIMIT else _share(np.asarray(counts) / n)


def bits(units: Any) -> FloatArray:
    return np.maximum(units, 0) * UNIT


def entropy(counts: Array, n: int) -> FloatArray:
    """H of the counts along the last axis."""
    return bits(entropy_shares(counts, n).sum(axis=-1))


def binary_entropy_units(count: Any, n: int) -> IntArray:
    return entropy_shares(count, n) + entropy_shares(n - count, n)


def information(first: Any, second: Any, joint: Any) -> FloatArray:
    """I(X; Y) from H(X), H(Y) and H(X, Y) in UNITs."""
    return bits(first + second - joint)


def symmetrical_uncertainty(first: Any, second: Any, joint: Any) -> FloatArray:
    """2 I(X; Y) / (H(X) + H(Y)), from entropies in UNITs."""
    return divide_or_zero(2 * information(first, second, joint), bits(first) + bits(second))
