"""Smooth shapes over a column's ordered bins. With few rows, a trend shows where a table of bins is mostly noise."""

import numpy as np
from scipy.sparse import block_diag, csr_matrix
from scipy.special import ndtri

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, offsets_of, owners
from fsspark.maths.moments import explained_by_groups, f_statistic
from fsspark.methods.redundancy.pair_tables import PairTables

ROWS_PER_DEGREE = 150


def _ranks(tables: PairTables) -> FloatArray:
    """The middle rank of each level in its column, from -1 to 1."""
    return 2 * (np.cumsum(tables.totals) - tables.totals / 2) / tables.n - 2 * owners(tables.offsets) - 1


def p_of_trend(tables: PairTables, ordered: IntArray) -> FloatArray:
    """The F test of a column's ranks between the classes. `ordered` is how many of its first levels are in order.

    It is 1 where the ranks are too lopsided for that test.
    """
    ranks = _ranks(tables)
    sums, groups = tables.by_column(tables.by_class * ranks), np.full(len(tables), len(tables.sizes))
    between = divide_or_zero(sums**2, tables.sizes[:, None]).sum(axis=0)
    n = np.full(len(tables), tables.n)
    explained = explained_by_groups(between, n, sums.sum(axis=0), tables.by_column(tables.totals * ranks**2))
    even = np.maximum.reduceat(tables.totals, tables.offsets[:-1]) <= tables.n / 3
    return np.where(even & (ordered > 2), f_statistic(explained, groups, tables.rows)[1], 1.0)


def aims_of(tables: PairTables, numeric: bool) -> FloatArray:
    """What a model predicts for each class: its indicators or, for the bin of a `numeric` target, one number."""
    shares = tables.sizes / tables.n
    return np.asarray(ndtri(np.cumsum(shares) - shares / 2))[:, None] if numeric else np.eye(len(shares))


def degree_of(tables: PairTables) -> int:
    """How many powers of a column's rank the rows can bear."""
    return 1 + round(float(tables.rows.max())) // (ROWS_PER_DEGREE * max(len(tables.sizes) // 2, 1))


def shapes(tables: PairTables, ordered: IntArray) -> tuple[csr_matrix, IntArray]:
    """The columns of the additive model, as sums of levels, shape (levels, shapes); and where each feature's start.

    Ordered bins give the powers of their rank. Any other level stands alone.
    """
    degree, ranks = degree_of(tables), _ranks(tables)

    def of_column(start: int, stop: int, bins: int) -> Array:
        levels = np.eye(stop - start)
        if bins <= degree + 1:
            return levels
        powers = ranks[start:stop, None] ** np.arange(1, degree + 1) * (np.arange(stop - start) < bins)[:, None]
        return np.hstack([powers, levels[:, bins:]])

    parts = [*map(of_column, tables.offsets[:-1].tolist(), tables.offsets[1:].tolist(), ordered.tolist())]
    return csr_matrix(block_diag(parts)), offsets_of([part.shape[1] for part in parts])
