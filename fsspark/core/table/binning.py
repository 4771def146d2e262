"""Cut points for a numeric column, from its sorted values and their exact counts.

Each function gives the positions of the values after which to cut.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from fsspark.core.arrays import Array, FloatArray, IntArray, rounded


class Cells(NamedTuple):
    """The cells of a table of values against classes that are not 0, in the order of the values."""

    values: IntArray
    classes: IntArray
    counts: IntArray


def between(lows: FloatArray, highs: FloatArray, after: Array) -> tuple[float, ...]:
    """A cut between highs[i] and lows[i + 1], for each i. A value at the cut belongs to the lower bin."""
    below, above = highs[after], lows[after + 1]
    middle = below / 2 + above / 2
    return tuple(np.where(middle < above, middle, below).tolist())


def even_cuts(counts: IntArray, bins: int) -> IntArray:
    """After the values at which each 1/bins of the rows is reached. Equal values share a bin."""
    running = np.cumsum(counts)
    after = np.searchsorted(running * bins, running[-1] * np.arange(1, bins))
    return np.unique(np.minimum(after, len(counts) - 2))


def quantile_cuts(counts: IntArray, bins: int) -> IntArray:
    """A value that holds a bin's share of the rows has a bin to itself, and the others share the other bins."""
    heavy = counts * bins >= counts.sum()
    if not heavy.any():
        return even_cuts(counts, bins)
    alone, light = np.flatnonzero(heavy), np.flatnonzero(~heavy)
    shared = light[even_cuts(counts[light], bins - len(alone))] if len(light) > 1 else light[:0]
    after = np.unique(np.concatenate([shared, alone - 1, alone]))
    return after[(after >= 0) & (after < len(counts) - 1)]


def mdl_cuts(cells: Cells) -> IntArray:
    """Fayyad and Irani's recursive splits. Each cut is given as the last value below it and the first above."""
    cuts, pending = [], [(0, len(cells.values))]
    while pending:
        start, stop = pending.pop()
        if stop > start and (size := _split(Cells(*(part[start:stop] for part in cells)))) is not None:
            cuts.append(start + size)
            pending += [(start, start + size), (start + size, stop)]
    return cells.values.take(np.add.outer(np.array(sorted(cuts), np.int64), [-1, 0]))


def _split(cells: Cells) -> int | None:
    """How many cells lie below the best cut, or None if that cut does not pay for its description."""
    values, classes, counts = cells
    ends = np.flatnonzero(values[1:] != values[:-1])
    if not len(ends):
        return None
    classes = classes.astype(np.intp)  # or NumPy would convert them at each use
    cells, whole = Cells(values, classes, counts), np.bincount(classes, counts).astype(np.int64)
    n = int(whole.sum())
    size = int(ends[rounded(_disorder(cells, whole, n)[ends] / n).argmin()]) + 1
    low = np.bincount(classes[:size], counts[:size], len(whole)).astype(np.int64)
    parts = np.stack([whole, low, whole - low])
    sizes, (k, k_low, k_high) = parts.sum(axis=1), np.count_nonzero(parts, axis=1).tolist()
    h, h_low, h_high = ((_n_log_n(sizes, n) - _n_log_n(parts, n).sum(axis=1)) / sizes).tolist()
    gain = h - (sizes[1] * h_low + sizes[2] * h_high) / n
    cost = math.log2(n - 1) + math.log2(3**k - 2) - (k * h - k_low * h_low - k_high * h_high)
    return size if rounded(gain) > rounded(cost / n) else None


def _disorder(cells: Cells, whole: IntArray, n: int) -> FloatArray:
    """Σ rows x class entropy over the two sides of a cut after each cell.

    A cell changes one class, so this is linear.
    """
    _, classes, counts = cells
    by_class = np.argsort(classes.astype(np.uint16), kind="stable")
    after = np.empty_like(counts)
    after[by_class] = np.cumsum(counts[by_class])
    after -= (np.cumsum(whole) - whole)[classes]

    def two_sides(low: Array, total: Array | int) -> FloatArray:
        return _n_log_n(low, n) + _n_log_n(total - low, n)

    total = whole[classes]
    within = _n_log_n(whole, n).sum() + np.cumsum(two_sides(after, total) - two_sides(after - counts, total))
    return two_sides(np.cumsum(counts), n) - within


def _n_log_n(counts: Array, largest: int) -> FloatArray:
    return _table(largest.bit_length()).take(counts) if largest < 1 << 20 else xlogy(counts, counts) / np.log(2)


@lru_cache(maxsize=20)
def _table(bits: int) -> FloatArray:
    return _n_log_n(np.arange(1 << bits), 1 << 20)
