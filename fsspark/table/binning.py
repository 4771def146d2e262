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
    running_counts = offsets_of(counts)
    cuts_wanted = np.where(columns.lengths > 1, np.maximum(bins - 1, 0), 0)
    starts, stops, bins = (part.repeat(cuts_wanted) for part in (*columns, bins))
    shares = ranges(np.ones_like(cuts_wanted), cuts_wanted) * (running_counts[stops] - running_counts[starts])
    positions = running_counts.searchsorted(running_counts[starts] + (shares + bins - 1) // bins) - 1
    return np.unique(np.minimum(positions, stops - 2))


def quantile_cuts(counts: IntArray, columns: Extents, bins: IntArray) -> IntArray:
    """Return quantile cuts.

    A value with a bin's share of the rows has a bin to itself, and the others share the rest.
    """
    share = (columns.sums(counts) + bins - 1) // bins
    positions = ranges(columns.starts, columns.lengths)
    is_heavy = counts[positions] >= share.repeat(columns.lengths)
    heavy_values = positions[is_heavy]
    light_values = positions[~is_heavy]
    light_cuts = light_values[
        even_cuts(counts[light_values], columns.among(light_values), bins - columns.among(heavy_values).lengths)
    ]
    return np.union1d(
        light_cuts,
        np.append(np.setdiff1d(heavy_values, columns.starts) - 1, np.setdiff1d(heavy_values, columns.stops - 1)),
    )


def tail_cuts(counts: IntArray, columns: Extents, shares: FloatArray, fewest: int) -> IntArray:
    """Return the cuts that set off each of these shares of a column's rows at either end, if that is `fewest` rows."""
    running_counts = offsets_of(counts)
    starts, stops = (ends[:, None] for ends in columns)
    rows = ((running_counts[stops] - running_counts[starts]) * shares).astype(np.int64)
    low = running_counts.searchsorted(running_counts[starts] + rows) - 1
    high = running_counts.searchsorted(running_counts[stops] - rows, "right") - 2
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
    batch_size = max(MOST_CLASS_COUNTS // width, 1)
    while len((pending := pending.where(pending.lengths > 1)).starts):
        batch = pending.where(slice(batch_size))
        waiting_stretches = pending.where(slice(batch_size, None))
        positions = ranges(batch.starts, batch.lengths)
        cells_below = _splits(Cells(*(part[positions] for part in cells)), batch.lengths, width, rows_per_unit_by_class)
        split_stretches = batch.where(cells_below > 0)
        at = (batch.starts + cells_below)[cells_below > 0]
        pending = Extents(
            np.concatenate([waiting_stretches.starts, split_stretches.starts, at]),
            np.concatenate([waiting_stretches.stops, at, split_stretches.stops]),
        )
        cuts = np.append(cuts, at)
    return cells.values.take(np.add.outer(np.sort(cuts), [-1, 0]))


def _splits(cells: Cells, lengths: IntArray, width: int, rows_per_unit_by_class: FloatArray) -> IntArray:
    """Return how many cells of each stretch lie below its best cut, or 0 if that does not pay for its description."""
    values, classes, counts = cells
    offsets = offsets_of(lengths)
    keys = (np.arange(len(lengths)) * width).repeat(lengths) + classes

    def by_class(cell_positions: Array | slice) -> IntArray:
        """Return the counts of these cells in each stretch and class, shape (stretches, classes)."""
        return (
            np.bincount(keys[cell_positions], counts[cell_positions], len(lengths) * width)
            .astype(np.int64)
            .reshape(-1, width)
        )

    class_totals = by_class(slice(None))
    n = class_totals.sum(axis=1)
    disorder = rounded(_disorder(cells, keys, class_totals, offsets) / n.astype(float).repeat(lengths))
    disorder[:-1][values[1:] == values[:-1]] = disorder[offsets[1:] - 1] = np.inf
    least = np.minimum.reduceat(disorder, offsets[:-1])
    best = np.flatnonzero(disorder == least.repeat(lengths))
    cells_below = best[best.searchsorted(offsets[:-1])] + 1 - offsets[:-1]
    low_totals = by_class(ranges(offsets[:-1], cells_below))
    sides = np.ceil(
        np.stack([low_totals, class_totals - low_totals]) * (rows_per_unit_by_class / rows_per_unit_by_class.max())
    ).astype(np.int64)
    return cells_below * (
        np.isfinite(least) & _pays(np.stack([sides.sum(axis=0), *sides]), float(rows_per_unit_by_class.max()))
    )


def _pays(parts: IntArray, rows_per_unit: float) -> Array:
    """Return whether each cut gains more than it costs.

    `parts` has the class counts of the whole and of the two sides.
    """
    sizes = parts.sum(axis=2)
    classes_present = np.count_nonzero(parts, axis=2)
    n = sizes[0]
    k = classes_present[0]
    largest = int(sizes.max())
    total = _n_log_n(sizes, largest) - _n_log_n(parts, largest).sum(axis=2)
    spread = classes_present * total / sizes
    choices = k * np.log2(3) + np.log2(1 - 2 * 3.0**-k)  # log2(3^k - 2), which would overflow
    cost = np.log2(np.maximum(n * rows_per_unit - 1, 1)) + choices - (spread[0] - spread[1] - spread[2])
    return rounded((total[0] - total[1] - total[2]) / n) > rounded(cost / (n * rows_per_unit))


def _disorder(cells: Cells, keys: IntArray, class_totals: IntArray, offsets: IntArray) -> FloatArray:
    """Return Σ rows x class entropy over the two sides of a cut after each cell.

    `keys` are the cells' places in `class_totals`.

    A cell changes one class, so this is linear.
    """
    _, classes, counts = cells
    lengths = np.diff(offsets)
    n = class_totals.sum(axis=1)
    largest = int(n.max())
    by_class = np.argsort(classes.astype(np.min_scalar_type(class_totals.shape[1])), kind="stable")
    running_counts = np.empty_like(counts)
    running_counts[by_class] = np.cumsum(counts[by_class])
    running_counts -= offsets_of(class_totals.T.ravel())[:-1].reshape(class_totals.T.shape).T.ravel()[keys]

    def two_sides(low: Array, total: Array) -> FloatArray:
        """Return n log n of the counts below a cut, plus n log n of the rest of the total."""
        return _n_log_n(low, largest) + _n_log_n(total - low, largest)

    total = class_totals.ravel()[keys]
    within_classes = np.cumsum(two_sides(running_counts, total) - two_sides(running_counts - counts, total))
    within_classes += (
        _n_log_n(class_totals, largest).sum(axis=1) - np.append(0, within_classes[offsets[1:-1] - 1])
    ).repeat(lengths)
    return two_sides(np.cumsum(counts) - (np.cumsum(n) - n).repeat(lengths), n.repeat(lengths)) - within_classes


def _n_log_n(counts: Array, largest: int) -> FloatArray:
    """Return n log2 n of each count, of which none is over `largest`."""
    return _table(largest.bit_length()).take(counts) if largest < 1 << 20 else counts * np.log2(np.maximum(counts, 1.0))


@lru_cache(maxsize=20)
def _table(bits: int) -> FloatArray:
    """Return n log2 n for every n below 2 to the power of `bits`."""
    return xlogy(counts := np.arange(1 << bits), counts) / np.log(2)
