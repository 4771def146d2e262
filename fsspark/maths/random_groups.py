"""Design effects by random groups (Rao and Scott, JASA 1981; Wolter, Introduction to Variance Estimation, ch. 2).

Independent units are dealt into groups. A statistic is a sum over rows, so it has a part in each group, and the
spread of those parts says what chance gives. Arrays here have the groups on their last axis but one.
"""

import numpy as np

from fsspark.maths.arrays import FloatArray, divide_or_zero

MOST_LEVERAGE = 0.9


def spread(parts: FloatArray, sizes: FloatArray) -> FloatArray:
    """Return the variance of the sum of the parts, from how they differ from their shares of it.

    The shares follow the `sizes`. Where one group has nearly the whole size, the sum cannot be told from that group's
    luck, so its variance is taken to be its square.
    """
    total = parts.sum(axis=-2)
    shares = divide_or_zero(sizes, sizes.sum(axis=-2, keepdims=True))
    leverage = (shares**2).sum(axis=-2)
    squares = ((parts - shares * total[..., None, :]) ** 2).sum(axis=-2)
    return np.where(leverage < MOST_LEVERAGE, squares / (1 - np.minimum(leverage, MOST_LEVERAGE)), total**2)


def within_groups(variances: FloatArray, of_groups: FloatArray) -> FloatArray:
    """Return what is left of each cell's variance in each group, once the group's own mean is taken out."""
    return np.maximum(variances - divide_or_zero(variances**2, of_groups), 0)


def student(evidence: FloatArray, groups: int) -> FloatArray:
    """Return a log likelihood ratio under Student's t in place of the normal, as a variance from few groups needs."""
    freedom = max(groups - 1, 1)
    return np.minimum(evidence, freedom / 2 * np.log1p(2 * np.maximum(evidence, 0) / freedom))
