"""The rows that a model is fitted and judged on, where it cannot hold them all. Rare classes keep all of theirs."""

from typing import NamedTuple

import numpy as np

from fsspark.data.documents import uniform
from fsspark.maths.arrays import FloatArray, IntArray, weigh_columns
from fsspark.methods.evaluation.rows import Rows

UNITS_OF_A_ROW = 1 << 10
"""Weights are whole numbers, so a row that had none gets so many units."""


class ModelSample(NamedTuple):
    """A stratified sample, in which a row is weighted by the inverse of its chance (Horvitz and Thompson, 1952)."""

    chances: FloatArray
    """The chance that a row of each class is taken. A row of several classes has the highest of theirs."""
    rows: int
    """About how many rows are taken."""
    seed: int

    @classmethod
    def of(cls, sizes: IntArray, share: float, seed: int) -> "ModelSample":
        """Return the sample of this share of the rows, in which no class of these sizes has more than any other may."""
        sorted_sizes = np.sort(sizes)
        rows_below = np.cumsum(sorted_sizes) - sorted_sizes
        most = ((share * sizes.sum() - rows_below) / np.arange(len(sizes), 0, -1)).max()
        return cls(np.minimum(most / np.maximum(sizes, 1), 1), int(np.minimum(sizes, most).sum()), seed)

    def taken(self, rows: Rows) -> Rows:
        """Return the rows that are in the sample, with their weights."""
        chances = weigh_columns(rows.labels, self.chances).max(axis=1).toarray().ravel()
        chances[chances == 0] = self.chances.min()
        is_kept = uniform(rows.keys, self.seed, "model") < chances
        weights = np.rint((UNITS_OF_A_ROW if rows.weights is None else rows.weights) / chances).astype(np.int64)
        return Rows(*(part[is_kept] for part in rows._replace(weights=weights)))
