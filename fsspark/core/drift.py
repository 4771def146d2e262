"""Whether new documents relate features to labels as the earlier ones did."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from fsspark.core.arrays import Array, FloatArray, divide_or_zero

FEWEST = 8
"""New documents of a category. With fewer, nothing that they share is surprising."""


class Occurrences(NamedTuple):
    """Of some features: the documents of each category that hold each, their df, the categories' sizes, and N."""

    cells: Array
    df: Array
    sizes: Array
    n: int

    @property
    def inside(self) -> FloatArray:
        return divide_or_zero(self.cells, self.sizes)

    @property
    def outside(self) -> FloatArray:
        return divide_or_zero(self.df[:, None] - self.cells, self.n - self.sizes)


def drift(old: Occurrences, new: Occurrences, telling: Array, tried: int) -> float:
    """From 0 to 1: the larger of how much of the old relation is gone, and how much of a new one has come.

    `telling` marks the features that were chosen without regard to the new documents, and `tried` is how many cells
    the others were chosen from.
    """
    if not old.n or not new.n:
        return 0.0
    return float(np.clip(max(_lost(old, new, telling), _gained(old, new, tried)), 0, 1))


def _lost(old: Occurrences, new: Occurrences, telling: Array) -> float:
    """The new documents hold their categories' features less often than before, by more than a standard error."""
    rates, by_chance = old.inside[telling], (old.df[telling] / old.n)[:, None]
    weights = np.log(np.maximum(divide_or_zero(rates, by_chance), 1))
    expected = (weights * (rates - by_chance) * new.sizes).sum()
    found = (weights * (new.cells[telling] - by_chance * new.sizes)).sum()
    error = np.sqrt(2 * (weights**2 * rates * (1 - rates) * new.sizes).sum())  # features of one document go together
    return float(divide_or_zero(expected - found - error, expected))


def _gained(old: Occurrences, new: Occurrences, tried: int) -> float:
    """Over the categories, how far some feature has gone towards being in all their new documents and in no other."""
    before = (old.cells + 1) / (old.sizes + 2)
    surprising = bdtrc(new.cells - 1, new.sizes.astype(np.int64), before) < 0.01 / max(tried, 1)
    rise = (new.inside - before) / (1 - before) * (1 - new.outside) * surprising
    judged = new.sizes * ((new.sizes >= FEWEST) & (new.sizes < new.n) & (old.sizes > 0))
    return float(divide_or_zero(rise.max(axis=0, initial=0) @ judged, judged.sum()))
