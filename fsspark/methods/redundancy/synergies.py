"""Which pairs of columns may tell together what neither tells alone. The few most surprising are then tested."""

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, owners, top_positions
from fsspark.methods.redundancy.pair_tables import PairTables

PAIRS_TRIED = 20
ROWS_PER_CELL = 3
"""A sparser table of a pair is not trusted to show a synergy."""


def _rows(tables: PairTables) -> FloatArray:
    """By how many the chance of each pair is judged."""
    return np.minimum.outer(tables.rows, tables.rows)


def most_surprising(tables: PairTables, surprise: FloatArray) -> list[tuple[int, int]]:
    """`surprise` is in standard errors, for each pair."""
    levels = np.diff(tables.offsets)
    filled = np.triu(np.outer(levels, levels) * len(tables.sizes) * ROWS_PER_CELL <= _rows(tables), 1)
    places = np.flatnonzero(filled & (surprise > 3))
    return [divmod(at, len(tables)) for at in places[top_positions(surprise.take(places), PAIRS_TRIED)].tolist()]


def surprise_of_tables(tables: PairTables) -> FloatArray:
    """By the whole table of each pair."""
    levels, left = np.diff(tables.offsets), np.stack([*map(tables.left_with, range(len(tables)))])
    synergy = tables.left[:, None] - left - (tables.whole - tables.left)
    freedom = np.maximum(np.outer(levels - 1, levels - 1) * (len(tables.sizes) - 1), 1)
    return (2 * _rows(tables) * np.log(2) * synergy - freedom) / np.sqrt(2 * freedom)


def upper_halves(tables: PairTables) -> Array:
    """Which levels are past the middle of their column's rows."""
    columns = owners(tables.offsets)
    return np.cumsum(tables.totals) - tables.totals / 2 - columns * tables.n > tables.n / 2


def surprise_of_halves(tables: PairTables, together: Array) -> FloatArray:
    """By how much the covariance of two columns' halves differs between the classes."""
    sizes = np.bincount(np.arange(len(tables.sizes)) % len(together), tables.sizes)
    shares = together.diagonal(axis1=1, axis2=2).sum(axis=0) / sizes.sum()
    spread, total, squares = np.sqrt(shares * (1 - shares)), 0.0, 0.0
    for counts, size in zip(together, sizes, strict=True):
        own = counts.diagonal() / max(size, 1)
        covariance = counts / max(size, 1) - np.outer(own, own)
        total, squares = total + size * covariance, squares + size * covariance**2
    between = np.maximum(squares - total**2 / sizes.sum(), 0) * (_rows(tables) / tables.n)
    return divide_or_zero(np.sqrt(between), np.outer(spread, spread))
