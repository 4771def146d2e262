"""Sums of numbers and their products, which add over rows: variances, correlations and F statistics."""

from typing import Any

import numpy as np
from scipy.special import fdtrc

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero

DIGITS = 11
"""Sums of floats depend in their last digits on the order of addition, so what comes of them is rounded."""
PERFECT = 1e-12


def significant(values: Any) -> FloatArray:
    """Return the values rounded to DIGITS significant digits."""
    return np.array([float(f"{value:.{DIGITS}g}") for value in np.ravel(values)]).reshape(np.shape(values))


def products(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return n, Σx, Σy, Σx², Σy² and Σxy for each pair of a left and a right column, shape (6, left, right).

    Each sum is over the rows that have both values.
    """
    if not (np.isnan(left).any() or np.isnan(right).any()):
        sums = [
            len(left),
            left.sum(0)[:, None],
            right.sum(0),
            (left**2).sum(0)[:, None],
            (right**2).sum(0),
            left.T @ right,
        ]
        return np.stack(np.broadcast_arrays(*sums))
    (has_x, x), (has_y, y) = ((1.0 - np.isnan(side), np.nan_to_num(side)) for side in (left, right))
    return np.stack(
        [a.T @ b for a, b in ((has_x, has_y), (x, has_y), (has_x, y), (x**2, has_y), (has_x, y**2), (x, y))]
    )


def variances(sums: FloatArray) -> FloatArray:
    """Return the variances of the left columns, from the sums that `products` gives."""
    n, x, _, xx, *_ = sums
    return divide_or_zero(xx - divide_or_zero(x**2, n), n)


def correlations(sums: FloatArray) -> FloatArray:
    """Return Pearson's correlations, from the sums that `products` gives."""
    n, x, y, xx, yy, xy = sums
    return divide_or_zero(n * xy - x * y, np.sqrt(np.maximum(n * xx - x**2, 0) * np.maximum(n * yy - y**2, 0)))


def f_statistic(explained: FloatArray, groups: Array, n: Array) -> tuple[FloatArray, FloatArray]:
    """Return F and its p-value, from the share of the variance that so many groups explain. A line counts as two."""
    explained = np.clip(explained, 0, 1 - PERFECT)
    is_testable = (groups > 1) & (n > groups)
    f = significant(divide_or_zero(explained * (n - groups), (1 - explained) * (groups - 1)) * is_testable)
    return f, np.where(is_testable, fdtrc(np.maximum(groups - 1, 1), np.maximum(n - groups, 1), f), 1.0)


def explained_by_groups(between: Array, n: Array, total: Array, squares: FloatArray) -> FloatArray:
    """Return the share of the variance that the groups explain (η²). `between` is Σ (a group's sum)² / its size."""
    of_the_mean = divide_or_zero(total**2, n)
    spread = squares - of_the_mean
    return divide_or_zero(between - of_the_mean, spread * (spread > PERFECT * squares))
