"""Weights of evidence between two samples over the same bins."""

import numpy as np

from fsspark.maths.arrays import Array, FloatArray


def event_of(sizes: Array) -> int:
    """The rarer of two classes, or the later where they are as large."""
    return int(sizes[1] <= sizes[0])


def evidence(first: Array, second: Array, sizes: Array, worth: float = 1.0) -> tuple[FloatArray, FloatArray]:
    """Of each bin: the log of the ratio of its shares of the two samples, and that times their difference.

    The latter sum to the information value between two classes, and to the PSI between two times. A bin that only one
    sample holds gets half a row in both, and one that neither holds weighs nothing. A count is `worth` so many rows.
    """
    half, held = 0.5 / worth * ((first == 0) | (second == 0)), first + second > 0
    one, other = (first + half) / sizes[0], (second + half) / sizes[1]
    weights = np.log(one / other) * held
    return weights, weights * (one - other)
