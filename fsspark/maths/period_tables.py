"""Features against the classes, period by period.

A slot is a term, or one code of a column. A feature's implied state has no slot: a row is in it by holding none of the
feature's slots.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, IntArray, column_totals
from fsspark.maths.incidence import Variables
from fsspark.maths.weight_of_evidence import stability_parts


@dataclass(frozen=True)
class PeriodTables:
    """Counts of the features in each period that holds any row. `cells` and `sizes` are sums of weights."""

    cells: csr_matrix
    """The weight of each slot in each period and class, shape (periods x classes, slots)."""
    sizes: IntArray
    """The weight of each class in each period, shape (periods, classes)."""
    held: IntArray
    """The rows of each period that hold each slot."""
    rows: IntArray
    offsets: IntArray
    implied: bool

    def _period(self, at: int) -> csr_matrix:
        """Return the weight of each slot in each class in one period, shape (classes, slots)."""
        return self.cells[at * self.sizes.shape[1] : (at + 1) * self.sizes.shape[1]]

    def gains(self) -> FloatArray:
        """Return each feature's information gain within each period, shape (periods, features)."""
        gains = np.zeros((len(self.sizes), len(self.offsets) - 1))
        for at, sizes in enumerate(self.sizes):
            if n := int(sizes.sum()):
                cells = self._period(at)
                gains[at] = Variables(self.offsets, column_totals(cells), n, self.implied).gain(cells, sizes)
        return gains

    def _states(self, counts: Array, sizes: Array) -> tuple[Array, IntArray]:
        """Return the counts with a slot for each feature's implied state too, and where each feature's slots start."""
        if not self.implied:
            return counts, self.offsets[:-1]
        rest = sizes[:, None] - np.add.reduceat(counts, self.offsets[:-1], axis=1)
        return np.insert(counts, self.offsets[1:], rest, axis=1), self.offsets[:-1] + np.arange(len(self.offsets) - 1)

    def psi(self) -> FloatArray:
        """Return the population stability index of each period against all rows, shape (periods, features)."""
        state_rows, starts = self._states(self.held, self.rows)
        by_period = zip(state_rows, self.rows, strict=True)
        parts = [
            stability_parts(counts, state_rows.sum(axis=0), np.array([rows, self.rows.sum()]))
            for counts, rows in by_period
        ]
        return np.add.reduceat(parts, starts, axis=1)
