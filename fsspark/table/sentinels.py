"""Sentinels: codes such as -999 or 99, which stand among a column's numbers and are no amounts."""

import re
from itertools import product

import numpy as np

from fsspark.maths.arrays import Array, Extents, FloatArray, IntArray
from fsspark.table.coding import LARGEST
from fsspark.table.numbers import FEW_VALUES

MOST_AT_AN_END = 5
FEWEST_ROWS = 5
FAR = 2
"""A number that looks like a code is one if it is further from the other numbers than so many times their range."""
VERY_FAR = 10
"""Any number is a code if it is this far from many others."""
_LOOKS_LIKE_A_CODE = re.compile(r"-.*|9+\d?(\.9+)?|77+|88+")


def sentinels_of(lows: FloatArray, highs: FloatArray, rows: IntArray) -> tuple[float, ...]:
    """Return the sentinels of one column, from the lowest and highest number and the rows of its cells, in order.

    They are the most values at its ends that repeat, are not 0, and lie far from all the rest. Negative whole numbers
    in a column that has no others need only lie further off than its lowest numbers lie apart.
    """
    is_finite = np.abs(lows) != LARGEST
    lows = lows[is_finite]
    highs = highs[is_finite]
    rows = rows[is_finite]
    could_be = (lows == highs) & (lows != 0) & (rows > 1)
    choices = product(range(_leading(could_be) + 1), range(_leading(could_be[::-1]) + 1))
    for below, above in sorted(choices, key=sum, reverse=True):
        rest = slice(below, len(lows) - above)
        ends = [slice(0, below)] * bool(below) + [slice(rest.stop, None)] * bool(above)
        if rest.stop - rest.start > 1 and all(_are_far(lows[end], rows[end], lows[rest], highs[rest]) for end in ends):
            return tuple(code for end in ends for code in lows[end].tolist())
    return ()


def _leading(flags: Array) -> int:
    """Return how many of the first flags are true in a row, up to MOST_AT_AN_END."""
    return int(np.logical_and.accumulate(flags[:MOST_AT_AN_END]).sum())


def _are_far(codes: FloatArray, rows: IntArray, lows: FloatArray, highs: FloatArray) -> bool:
    """Return whether the `codes` at one end have enough rows, and lie far enough from the rest, to be sentinels."""
    half_range = highs[-1] / 2 - lows[0] / 2  # halves cannot overflow
    half_gap = max(lows[0] / 2 - codes[-1] / 2, codes[0] / 2 - highs[-1] / 2)
    if rows.sum() < FEWEST_ROWS:
        return False
    if codes[-1] < 0 <= lows[0] and len(lows) > FEW_VALUES and (codes % 1 == 0).all():
        return bool(half_gap / FAR > np.diff(lows[: FEW_VALUES + 1] / 2).max() or half_gap / FAR > half_range)
    if half_gap / FAR <= half_range:
        return False
    look_like_codes = all(_LOOKS_LIKE_A_CODE.fullmatch(f"{code:.15g}") for code in codes)
    return look_like_codes or bool(len(lows) > FEW_VALUES and half_gap / VERY_FAR > half_range)


def may_have_sentinels(lows: FloatArray, rows: IntArray, columns: Extents) -> IntArray:
    """Return the few columns of a block that are worth a look: a value at an end repeats, and a wide gap is near it."""
    long_enough = np.flatnonzero(columns.lengths > 2)
    first = columns.starts[long_enough, None]
    last = columns.stops[long_enough, None] - 1
    steps = np.arange(MOST_AT_AN_END + 2)
    from_below = np.minimum(first + steps, last)
    from_above = np.maximum(last - steps, first)
    gaps = np.abs(np.hstack([np.diff(lows[places] / 2) for places in (from_below, from_above)]))
    inner_range = lows[from_above[:, -1]] / 2 - lows[from_below[:, -1]] / 2
    least_range = np.maximum(inner_range, np.where(gaps > 0, gaps, np.inf).min(axis=1))
    repeats = (rows[from_below[:, :2]] > 1).any(axis=1) | (rows[from_above[:, :2]] > 1).any(axis=1)
    few_are_negative = (lows[from_below[:, 0]] < 0) & (lows[from_below[:, -1]] >= 0)
    return long_enough[repeats & (few_are_negative | (gaps.max(axis=1) / FAR > least_range))]
