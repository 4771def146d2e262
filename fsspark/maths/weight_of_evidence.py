"""Weights of evidence between two samples over the same bins, and the two sums that are made of them."""

import numpy as np

from fsspark.maths.arrays import Array, FloatArray


def evidence(events: Array, others: Array, sizes: Array, rows_per_unit: float = 1.0) -> tuple[FloatArray, FloatArray]:
    """Return each bin's weight of evidence and part of the information value. A count is `rows_per_unit` rows.

    A bin that lacks a class gets one more row, shared as the classes are, so its weight has the sign of its rate.
    """
    added_share = ((events == 0) | (others == 0)) / (rows_per_unit * (sizes[0] + sizes[1]))
    return _divergence(events / sizes[0] + added_share, others / sizes[1] + added_share)


def stability_parts(new: Array, old: Array, sizes: Array) -> FloatArray:
    """Return each bin's part of the population stability index. One that a sample lacks gets half a row in both."""
    half = 0.5 * ((new == 0) | (old == 0))
    return _divergence((new + half) / sizes[0], (old + half) / sizes[1])[1] * (new + old > 0)


def _divergence(one: FloatArray, other: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log of the ratio of two shares, and that log times their difference (Jeffreys' divergence)."""
    logs = np.log(one / other)
    return logs, logs * (one - other)
