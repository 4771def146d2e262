"""The monotone bins with the highest information value, by dynamic programming.

It solves the problem of Navas-Palencia ("Optimal binning: mathematical programming formulation", 2020) exactly.
"""

import numpy as np

from fsspark.maths.arrays import FloatArray, IntArray, divide_or_zero, rounded


def monotone_cuts(shares: FloatArray, sizes: FloatArray, least: float) -> IntArray:
    """Return after which of some fine bins to cut, so that a class's rate only rises or only falls.

    `shares` has each fine bin's share of each of two classes, shape (bins, 2). Each merged bin holds both classes, and
    its `sizes` add up to at `least` so much.
    """
    running_sums = np.cumsum(np.vstack([np.zeros(3), np.column_stack([shares, sizes])]), axis=0)
    one, other, size = (running_sums[None, :] - running_sums[:, None]).transpose(2, 0, 1)
    allowed = (one > 1e-15) & (other > 1e-15) & (size >= least * (1 - 1e-12))
    woe = rounded(np.log(np.where(allowed, divide_or_zero(one, other), 1)))
    values = np.where(allowed, (one - other) * woe, -np.inf)
    return max(_rising(woe, values), _rising(-woe, values), key=lambda solution: round(solution[0], 12))[1]


def _rising(woe: FloatArray, values: FloatArray) -> tuple[float, IntArray]:
    """Return the best sum of values of bins whose `woe` rises, and their cuts. Entry [i, j] is the bin from i to j."""
    count = len(values) - 1
    best = np.full(values.shape, -np.inf)
    best[0] = values[0]
    before = np.zeros(values.shape, np.int64)
    for start in range(1, count):
        earlier = np.where(woe[:start, start, None] < woe[start], best[:start, start, None], -np.inf)
        before[start] = earlier.argmax(axis=0)
        best[start] = earlier.max(axis=0) + values[start]
    start = int(best[:, count].argmax())
    total = float(best[start, count])
    cuts = []
    stop = count
    while start:
        cuts.append(start - 1)
        start, stop = int(before[start, stop]), start
    return total, np.array(cuts[::-1], np.int64)
