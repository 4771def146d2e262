"""Cut points for numeric columns, from their sorted values and exact counts.

The values of several columns lie in one array, and `columns` says where. Each function gives the positions of the
values after which to cut, in order.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from fsspark.maths.arrays import Array, Extents, FloatArray, IntArray, offsets_of, ranges, rounded

MOST_CLASS_COUNTS = 1 << 18
"""How many counts of a class in a stretch MDL holds at once."""


class Cells(NamedTuple):
    """The cells of a table of values against classes that are not 0, in the order of the values."""

    values: IntArray
    classes: IntArray
    counts: IntArray


def between(below: FloatArray, above: FloatArray) -> tuple[float, ...]:
    """Return a cut between each pair of a number below and a number above.

    A value at the cut belongs to the lower bin.
    """
    middle = below / 2 + above / 2
    return tuple(np.where(middle < above, middle, below).tolist())


def even_cuts(counts: IntArray, columns: Extents, bins: IntArray) -> IntArray:
    """Return cuts after the values at which each 1/bins of a column's rows is reached. Equal values share a bin."""
    running = offsets_of(counts)
    wanted = np.where(columns.lengths > 1, np.maximum(bins - 1, 0), 0)
    starts, stops, bins = (each.repeat(wanted) for each in (*columns, bins))
    shares = ranges(np.ones_like(wanted), wanted) * (running[stops] - running[starts])
    reached = running.searchsorted(running[starts] + (shares + bins - 1) // bins) - 1
    return np.unique(np.minimum(reached, stops - 2))


def quantile_cuts(counts: IntArray, columns: Extents, bins: IntArray) -> IntArray:
    """Return quantile cuts.

    A value with a bin's share of the rows has a bin to itself, and the others share the rest.
    """
    share = (columns.sums(counts) + bins - 1) // bins
    inside = ranges(columns.starts, columns.lengths)
    heavy = counts[inside] >= share.repeat(columns.lengths)
    alone = inside[heavy]
    light = inside[~heavy]
    shared = light[even_cuts(counts[light], columns.among(light), bins - columns.among(alone).lengths)]
    return np.union1d(
        shared, np.append(np.setdiff1d(alone, columns.starts) - 1, np.setdiff1d(alone, columns.stops - 1))
    )


def tail_cuts(counts: IntArray, columns: Extents, shares: FloatArray, fewest: int) -> IntArray:
    """Return the cuts that set off each of these shares of a column's rows at either end, if that is `fewest` rows."""
    running = offsets_of(counts)
    starts, stops = (ends[:, None] for ends in columns)
    rows = ((running[stops] - running[starts]) * shares).astype(np.int64)
    low = running.searchsorted(running[starts] + rows) - 1
    high = running.searchsorted(running[stops] - rows, "right") - 2
    cuts = np.stack([low, high])
    return np.unique(cuts[(rows >= fewest) & (cuts >= starts) & (cuts < stops - 1)])


def mdl_cuts(cells: Cells, columns: Extents, rows_per_unit_by_class: FloatArray | None = None) -> IntArray:
    """Return the cuts of Fayyad and Irani's recursive splits (1993), shape (cuts, 2).

    Each is given as the last value below it and the first above.

    `rows_per_unit_by_class` has how many independent rows a count of each class stands for. It changes only where the
    splits stop.
    """
    width = int(cells.classes.max(initial=0)) + 1
    rows_per_unit_by_class = np.ones(width) if rows_per_unit_by_class is None else rows_per_unit_by_class[:width]
    cuts = np.zeros(0, np.int64)
    pending = columns.among(cells.values)
    most = max(MOST_CLASS_COUNTS // width, 1)
    while len((pending := pending.where(pending.lengths > 1)).starts):
        now = pending.where(slice(most))
        later = pending.where(slice(most, None))
        inside = ranges(now.starts, now.lengths)
        below = _splits(Cells(*(part[inside] for part in cells)), now.lengths, width, rows_per_unit_by_class)
        split = now.where(below > 0)
        at = (now.starts + below)[below > 0]
        pending = Extents(
            np.concatenate([later.starts, split.starts, at]), np.concatenate([later.stops, at, split.stops])
        )
        cuts = np.append(cuts, at)
    return cells.values.take(np.add.outer(np.sort(cuts), [-1, 0]))


def _splits(cells: Cells, lengths: IntArray, width: int, rows_per_unit_by_class: FloatArray) -> IntArray:
    """Return how many cells of each stretch lie below its best cut, or 0 if that does not pay for its description."""
    values, classes, counts = cells
    offsets = offsets_of(lengths)
    keys = (np.arange(len(lengths)) * width).repeat(lengths) + classes

    def by_class(some: Array | slice) -> IntArray:
        return np.bincount(keys[some], counts[some], len(lengths) * width).astype(np.int64).reshape(-1, width)

    whole = by_class(slice(None))
    n = whole.sum(axis=1)
    disorder = rounded(_disorder(cells, keys, whole, offsets) / n.astype(float).repeat(lengths))
    disorder[:-1][values[1:] == values[:-1]] = disorder[offsets[1:] - 1] = np.inf
    least = np.minimum.reduceat(disorder, offsets[:-1])
    best = np.flatnonzero(disorder == least.repeat(lengths))
    below = best[best.searchsorted(offsets[:-1])] + 1 - offsets[:-1]
    low = by_class(ranges(offsets[:-1], below))
    sides = np.ceil(np.stack([low, whole - low]) * (rows_per_unit_by_class / rows_per_unit_by_class.max())).astype(
        np.int64
    )
    return below * (
        np.isfinite(least) & _pays(np.stack([sides.sum(axis=0), *sides]), float(rows_per_unit_by_class.max()))
    )


def _pays(parts: IntArray, rows_per_unit: float) -> Array:
    """Return whether each cut gains more than it costs.

    `parts` has the class counts of the whole and of the two sides.
    """
    sizes = parts.sum(axis=2)
    present = np.count_nonzero(parts, axis=2)
    n = sizes[0]
    k = present[0]
    largest = int(sizes.max())
    total = _n_log_n(sizes, largest) - _n_log_n(parts, largest).sum(axis=2)
    spread = present * total / sizes
    choices = k * np.log2(3) + np.log2(1 - 2 * 3.0**-k)  # log2(3^k - 2), which would overflow
    cost = np.log2(np.maximum(n * rows_per_unit - 1, 1)) + choices - (spread[0] - spread[1] - spread[2])
    return rounded((total[0] - total[1] - total[2]) / n) > rounded(cost / (n * rows_per_unit))


def _disorder(cells: Cells, keys: IntArray, whole: IntArray, offsets: IntArray) -> FloatArray:
    """Return Σ rows x class entropy over the two sides of a cut after each cell.

    `keys` are the cells' places in `whole`.

    A cell changes one class, so this is linear.
    """
    _, classes, counts = cells
    lengths = np.diff(offsets)
    n = whole.sum(axis=1)
    largest = int(n.max())
    by_class = np.argsort(classes.astype(np.min_scalar_type(whole.shape[1])), kind="stable")
    after = np.empty_like(counts)
    after[by_class] = np.cumsum(counts[by_class])
    after -= offsets_of(whole.T.ravel())[:-1].reshape(whole.T.shape).T.ravel()[keys]

    def two_sides(low: Array, total: Array) -> FloatArray:
        return _n_log_n(low, largest) + _n_log_n(total - low, largest)

    total = whole.ravel()[keys]
    within = np.cumsum(two_sides(after, total) - two_sides(after - counts, total))
    within += (_n_log_n(whole, largest).sum(axis=1) - np.append(0, within[offsets[1:-1] - 1])).repeat(lengths)
    return two_sides(np.cumsum(counts) - (np.cumsum(n) - n).repeat(lengths), n.repeat(lengths)) - within


def _n_log_n(counts: Array, largest: int) -> FloatArray:
    return _table(largest.bit_length()).take(counts) if largest < 1 << 20 else counts * np.log2(np.maximum(counts, 1.0))


@lru_cache(maxsize=20)
def _table(bits: int) -> FloatArray:
    return xlogy(counts := np.arange(1 << bits), counts) / np.log(2)
