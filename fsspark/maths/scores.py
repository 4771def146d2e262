"""Scores of a 2 x 2 table (a term against one category)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from fsspark.maths.arrays import FloatArray, IntArray, divide_or_zero
from fsspark.maths.information import binary_entropy_units, entropy_shares, information

BNS_CLIP = 0.0005


class Contingency(NamedTuple):
    """2 x 2 tables by their corner and margins: whole numbers, in shapes that broadcast."""

    a: Any
    df: Any
    size: Any
    n: int
    rows_per_unit: float = 1.0
    """How many rows a unit counts for, where the cells are sums of weights."""

    def cells(self) -> tuple[Any, Any, Any, Any]:
        """Return the cells A (the term and the category), B (only the term), C (only the category) and D (neither)."""
        b = self.df - self.a
        c = self.size - self.a
        return self.a, b, c, self.n - self.df - c

    def joint_entropy(self) -> IntArray:
        """Return the entropy of the four cells, in whole units of 2^-56 bits."""
        a, b, c, d = (entropy_shares(cell, self.n) for cell in self.cells())
        return a + b + c + d

    def float_cells(self) -> list[FloatArray]:
        """Return the four cells as floats."""
        return [np.asarray(cell, np.float64) for cell in self.cells()]


def chi_square(table: Contingency) -> FloatArray:
    """Return N(AD - CB)^2 / ((A+C)(B+D)(A+B)(C+D)), and 0 where a margin is empty."""
    a, b, c, d = table.float_cells()
    return divide_or_zero(
        table.n * table.rows_per_unit * (a * d - c * b) ** 2, ((a + c) * (b + d)) * ((a + b) * (c + d))
    )


def pointwise_information(table: Contingency) -> FloatArray:
    """Return log(AN / ((A+C)(A+B))), and minus infinity where A = 0: callers leave those cells out."""
    with np.errstate(divide="ignore"):
        return np.log2(divide_or_zero(table.a * float(table.n), np.multiply(table.df, table.size, dtype=np.float64)))


def expected_information(table: Contingency) -> FloatArray:
    """Return the expected mutual information of the 2 x 2 table, in bits."""
    term = binary_entropy_units(table.df, table.n)
    category = binary_entropy_units(table.size, table.n)
    return information(term, category, table.joint_entropy())


def bi_normal_separation(table: Contingency) -> FloatArray:
    """Return |Φ⁻¹(A/(A+C)) - Φ⁻¹(B/(B+D))| with clipped rates, and 0 where the category holds every document.

    This is bi-normal separation (Forman, 2003).
    """
    a, b, c, d = table.float_cells()
    return np.where(b + d == 0, 0.0, np.abs(_quantile(divide_or_zero(a, a + c)) - _quantile(divide_or_zero(b, b + d))))


def _quantile(rates: FloatArray) -> FloatArray:
    """Return Φ⁻¹ of the clipped rates. Most terms are rare, so most rates are clipped and share one value."""
    quantiles = np.full(rates.shape, ndtri(BNS_CLIP))
    is_unclipped = rates > BNS_CLIP
    quantiles[is_unclipped] = ndtri(np.minimum(rates[is_unclipped], 1 - BNS_CLIP))
    return quantiles


CELL_SCORES: dict[str, Callable[[Contingency], FloatArray]] = {
    "chi2": chi_square,
    "pmi": pointwise_information,
    "ig": expected_information,
    "bns": bi_normal_separation,
}
