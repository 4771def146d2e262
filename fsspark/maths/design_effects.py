"""What a sample's design does to the test of a feature against the classes (Rao and Scott, JASA 1981).

The arrays of counts here have the shape (features, groups, values, classes).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero


class Effects(NamedTuple):
    """Each array has an entry for each feature."""

    inflation: FloatArray
    """How many times the variance of independent rows its table has. It is at least 1."""
    within: FloatArray
    """The share of its Pearson statistic that is left within stretches of time."""
    evenness: FloatArray
    """Satterthwaite's degrees of freedom, as a share of the table's own."""
    groups: FloatArray
    """How many groups the inflation was estimated from, or infinity where it is known."""

    @classmethod
    def none(cls, count: int) -> "Effects":
        """Return the effects of independent rows, which change no test, for so many features."""
        return cls(np.ones(count), np.ones(count), np.ones(count), np.full(count, np.inf))

    @classmethod
    def worst(cls, several: Sequence["Effects"]) -> "Effects":
        """Return, for each feature, the most cautious value of each field among several estimates."""
        inflation, *others = zip(*several, strict=True)
        return cls(np.max(inflation, axis=0), *(np.min(part, axis=0) for part in others))

    def take(self, features: Array | list[int]) -> "Effects":
        """Return the effects on the features at these positions."""
        return Effects(*(part[features] for part in self))

    def beyond_chance(self, gain: FloatArray, expected: FloatArray) -> FloatArray:
        """Return an information gain less what chance gives, from what it is `expected` to give independent rows."""
        return gain * self.within - expected * self.inflation


def effects_of(grouped: FloatArray, alone: FloatArray, squares: FloatArray, in_time: bool, groups: float) -> Effects:
    """Return the effects that the spread between so many `groups` shows. Infinitely many means that it is not used.

    The rows that are in no group are independent. `alone` has their counts, and `squares` the sums of their squared
    weights. Those two have no axis of groups.
    """
    table = grouped.sum(axis=1) + alone
    n = table.sum(axis=(1, 2), keepdims=True)
    of_values = table.sum(axis=2, keepdims=True) / n
    of_classes = table.sum(axis=1, keepdims=True) / n
    expected = n * of_values * of_classes
    per_root = divide_or_zero(1.0, np.sqrt(expected))
    freedom = (np.count_nonzero(of_values, axis=(1, 2)) - 1) * (np.count_nonzero(of_classes, axis=(1, 2)) - 1)

    by_value = grouped.sum(axis=3, keepdims=True)
    by_class = grouped.sum(axis=2, keepdims=True)
    sizes = by_value.sum(axis=2, keepdims=True)
    p = divide_or_zero(by_value, sizes) if in_time else of_values[:, None]
    q = divide_or_zero(by_class, sizes) if in_time else of_classes[:, None]
    parts = (grouped - p * by_class - q * (by_value - p * sizes)) * per_root[:, None]
    total = parts.sum(axis=1, keepdims=True)
    statistic = np.square(total).sum(axis=(1, 2, 3))
    rows = sizes.sum(axis=1, keepdims=True)
    shares = divide_or_zero(sizes, rows)
    centred = (parts - shares * total).reshape(*parts.shape[:2], table[0].size)
    centring_factor = 1 - np.square(shares).sum(axis=(1, 2, 3))

    of_a_row = (1 - of_values) * (1 - of_classes) * per_root**2
    variance = divide_or_zero(np.square(centred).sum(axis=(1, 2)), centring_factor) + (squares * of_a_row).sum(
        axis=(1, 2)
    )
    independent_variance = (table * of_a_row).sum(axis=(1, 2)) - divide_or_zero(statistic, rows.ravel())
    within = np.ones(len(table))
    if in_time:
        variance_kept = divide_or_zero(
            ((sizes * p * (1 - p) * q * (1 - q)).sum(axis=1) * per_root**2).sum(axis=(1, 2)), freedom
        )
        pearson = np.square((table - expected) * per_root).sum(axis=(1, 2))
        within = np.minimum(divide_or_zero(statistic, variance_kept * pearson), 1)
        independent_variance = independent_variance * variance_kept
    if groups == np.inf and in_time:
        return Effects.none(len(table))._replace(within=within)
    inflation = np.maximum(divide_or_zero(variance, independent_variance * (independent_variance > 1e-9)), 1)
    evenness = divide_or_zero(
        variance**2, np.maximum(_squared_eigenvalues(centred, centring_factor) * freedom, variance**2)
    )
    return Effects(inflation, within, np.where(variance > 0, evenness, 1), np.full(len(table), groups))


def _squared_eigenvalues(centred: FloatArray, centring_factor: FloatArray) -> FloatArray:
    """Return the sum of the squared eigenvalues of the covariance, from the products of different groups' parts.

    `centring_factor` is 1 less the sum of the groups' squared shares of the rows.
    """
    wide_matrix = centred if centred.shape[1] < centred.shape[2] else centred.transpose(0, 2, 1)
    squared_products = np.square(wide_matrix @ wide_matrix.transpose(0, 2, 1)).sum(axis=(1, 2))
    return divide_or_zero(squared_products - np.square(np.square(centred).sum(axis=2)).sum(axis=1), centring_factor)
