"""Features against the classes, period by period: which only track time, and how well each one lasts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import chdtrc

from fsspark.maths.arrays import Array, FloatArray, IntArray, column_totals, divide_or_zero, sum_rows
from fsspark.maths.chance import LEVEL, p_of_gain
from fsspark.maths.evidence import stability_parts
from fsspark.maths.incidence import Variables
from fsspark.maths.information import bits, entropy
from fsspark.maths.moments import significant

MOST_CLASSES = 20
"""In judging how well a feature lasts, further classes are merged with these in turn."""
LEAST_LASTING = 1e-3
SHORTFALL = 0.8
"""The lower half of a normal variable has its mean so many standard deviations below the whole's."""


@dataclass(frozen=True)
class PeriodTables:
    """Of the periods that hold any row. `cells` and `sizes` are sums of weights, of a `worth` each."""

    cells: csr_matrix
    """Shape (periods x classes, slots)."""
    sizes: IntArray
    """Shape (periods, classes)."""
    held: IntArray
    """The rows of each period that hold each slot."""
    rows: IntArray
    offsets: IntArray
    implied: bool
    worth: float

    def _gain(self, cells: csr_matrix, sizes: IntArray) -> tuple[FloatArray, FloatArray]:
        """What each feature tells of the rows of a table, and what chance gives of that."""
        if not (n := int(sizes.sum())):
            return np.zeros(len(self.offsets) - 1), np.zeros(len(self.offsets) - 1)
        variables = Variables(self.offsets, column_totals(cells), n, self.implied, self.worth)
        return variables.gain(cells, sizes), variables.expected_bits(variables.counts, sizes) / n

    def _period(self, at: int) -> csr_matrix:
        return self.cells[at * self.sizes.shape[1] : (at + 1) * self.sizes.shape[1]]

    @cached_property
    def gains(self) -> FloatArray:
        """Of the classes within each period, and by chance: shape (2, periods, features)."""
        return np.stack([self._gain(self._period(at), sizes) for at, sizes in enumerate(self.sizes)], axis=1)

    def _states(self, counts: Array, sizes: Array) -> tuple[Array, IntArray]:
        """With a slot for the implied state too, and where each feature's then start."""
        if not self.implied:
            return counts, self.offsets[:-1]
        rest = sizes[:, None] - np.add.reduceat(counts, self.offsets[:-1], axis=1)
        return np.insert(counts, self.offsets[1:], rest, axis=1), self.offsets[:-1] + np.arange(len(self.offsets) - 1)

    def psi(self) -> FloatArray:
        """Between each period and all of them."""
        held, starts = self._states(self.held, self.rows)
        each = zip(held, self.rows, strict=True)
        parts = [stability_parts(own, held.sum(axis=0), np.array([rows, self.rows.sum()])) for own, rows in each]
        return np.add.reduceat(parts, starts, axis=1)

    def tracks_time(self) -> Array:
        """Which features the period largely decides, and tell little of the classes but through it.

        A clock's bins follow one another, and can split a period. It then tells less there than the periods do.
        """
        (periods, classes), n = self.sizes.shape, int(self.sizes.sum())
        if periods < 2 or not n:
            return np.zeros(len(self.offsets) - 1, bool)
        places, weights = np.arange(periods * classes), self.sizes.sum(axis=1)
        of_time, by_chance = self._gain(sum_rows(self.cells, places // classes, periods), weights)
        own = bits(Variables(self.offsets, column_totals(self.cells), n, self.implied).entropies)
        share = divide_or_zero(of_time - by_chance, np.maximum(np.minimum(own, entropy(weights, n)) - by_chance, 0))
        whole = self._gain(sum_rows(self.cells, places % classes, classes), self.sizes.sum(axis=0))
        inside = np.einsum("p,kpf->kf", weights / n, self.gains)
        (overall, tells), (within, tells_within) = (
            (gain - expected, p_of_gain(gain, expected, n * self.worth) < LEVEL) for gain, expected in (whole, inside)
        )
        filled, used = (
            np.add.reduceat(some, self.offsets[:-1])
            for some in ((self.held > 0).sum(axis=0), self.held.any(axis=0) * 1)
        )
        time_tells = entropy(weights, n) + entropy(self.sizes.sum(axis=0), n) - entropy(self.sizes.ravel(), n)
        clock = (filled < periods + used) & (within < time_tells)
        return ((share >= 0.5) & (clock | ~tells_within)) | ((share >= 0.1) & tells & (within < overall / 4))

    def lasting(self) -> FloatArray:
        """The share of its gain that each feature has in the worse half of the periods; 1 where they agree.

        A period's strength is how far its rows bear out the pooled table, over what they would if it held there.
        A gain goes with the square of a strength.
        """
        into = np.arange(self.sizes.shape[1]) % MOST_CLASSES
        sizes = np.stack([np.bincount(into, own) for own in self.sizes]) * self.worth

        def table(cells: csr_matrix, sizes: FloatArray) -> tuple[FloatArray, IntArray]:
            return self._states(
                sum_rows(cells, np.resize(into, cells.shape[0]), len(sizes)).toarray() * self.worth, sizes
            )

        pooled, starts = table(self.cells, sizes.sum(axis=0))
        rates, margin = divide_or_zero(pooled, sizes.sum(axis=0)[:, None]), pooled.sum(axis=0) / sizes.sum()
        marks = np.log(divide_or_zero(pooled + margin, np.outer(sizes.sum(axis=0) + 1, margin)).clip(1e-9))
        found, expected, variance = np.zeros((3, len(sizes), len(starts)))
        for at, own in enumerate(sizes):
            centred = marks - divide_or_zero(own, own.sum()) @ marks
            means, squares = (np.add.reduceat(rates * centred**power, starts, axis=1) for power in (1, 2))
            found[at] = np.add.reduceat((table(self._period(at), own)[0] * centred).sum(axis=0), starts)
            expected[at], variance[at] = own @ means, own @ (squares - means**2)
        return significant(_worse_half(found, np.maximum(expected, 0), np.maximum(variance, 0)))


def _worse_half(found: FloatArray, expected: FloatArray, variance: FloatArray) -> FloatArray:
    """Each has the shape (periods, features). Chance alone would make some periods worse, and that is allowed for."""
    mean, weights = (
        divide_or_zero(found.sum(axis=0), expected.sum(axis=0)),
        divide_or_zero(expected, expected.sum(axis=0)),
    )
    spread = divide_or_zero((found - mean * expected) ** 2, variance * (variance > 1e-9)).sum(axis=0)
    freedom = max(len(found) - 1, 1)
    differs, by_chance = (chdtrc(freedom, spread) < LEVEL) & (mean > 0), freedom / np.maximum(spread, freedom)
    strengths = divide_or_zero(found, expected)
    order = np.argsort(strengths, axis=0, kind="stable")
    counted = 2 * np.diff(np.minimum(np.take_along_axis(weights, order, 0).cumsum(axis=0), 0.5), axis=0, prepend=0)
    worse = (counted * np.take_along_axis(strengths, order, 0)).sum(axis=0)
    worse += SHORTFALL * by_chance * divide_or_zero(np.sqrt(variance).sum(axis=0), expected.sum(axis=0))
    return np.where(differs, np.clip(np.maximum(divide_or_zero(worse, mean), 0) ** 2, LEAST_LASTING, 1), 1.0)
