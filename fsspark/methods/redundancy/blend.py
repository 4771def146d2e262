"""The criterion of `auto`. It blends three views of what a column adds to those chosen, each less what luck gives.

An additive model sees redundancy with all the chosen columns at once. The information given each of them alone sees
relations of any shape. Synergy sees what a column tells only together with one of them.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from fsspark.maths.arrays import FloatArray, top_positions
from fsspark.maths.chance import LEVEL, p_of_gain
from fsspark.maths.moments import significant
from fsspark.methods.redundancy.groups import GroupedLeastSquares
from fsspark.methods.redundancy.pair_tables import PairTables

ADDITIVE, CONDITIONAL, SYNERGY = 0.6, 0.4, 0.4
PAIRS_TRIED = 20
ROWS_PER_CELL = 3
"""A sparser table of a pair is not trusted to show a synergy."""


class Blend:
    """`ordered` classes are the bins of a numeric target, which the additive model takes as one number."""

    def __init__(self, tables: PairTables, ordered: bool) -> None:
        self._tables, shares = tables, tables.sizes / tables.n
        aims = ndtri(np.cumsum(shares) - shares / 2)[:, None] if ordered else np.eye(len(shares))
        gram, cross = tables.covariances()
        self._additive = GroupedLeastSquares(gram, cross @ aims, tables.offsets)
        self._spread = tables.n * aims.T @ (np.diag(shares) - np.outer(shares, shares)) @ aims
        self._gain, self._expected_gain = tables.gain()
        self._least, self._p_least = (
            self._gain - self._expected_gain,
            p_of_gain(self._gain, self._expected_gain, tables.n),
        )
        self._synergy, self._p_synergy, self._chosen = np.zeros(len(tables)), np.ones(len(tables)), 0

    def scores(self) -> tuple[FloatArray, FloatArray]:
        """Each column's score, in bits, and how often luck would give one column so much."""
        gains, ranks = self._additive.gains()
        left = (self._spread - self._additive.explained) / self._tables.n
        variance, squared = max(np.trace(left), 1e-12), max((left**2).sum(), 1e-24)
        additive = (gains - ranks * variance) / np.trace(self._spread) * self._tables.whole
        p_additive = chdtrc(np.maximum(ranks, 1) * variance**2 / squared, gains * variance / squared)  # Satterthwaite
        p_alone = np.maximum(p_additive, self._p_least) if self._chosen else self._p_least
        p = 2 * np.minimum(p_alone, self._p_synergy * max(self._chosen, 1))
        return significant(ADDITIVE * additive + CONDITIONAL * self._least + SYNERGY * self._synergy), p

    def _together(self, column: int) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Given this column: every column's gain beyond luck, its p-value, and the same two of its synergy."""
        n, (gain, expected_gain) = self._tables.n, self._tables.gain_given(column)
        error = np.sqrt(np.maximum(expected_gain, 0) / (n * np.log(2)))
        synergy = gain - expected_gain - np.maximum(self._gain - self._expected_gain, 0) - 2 * error
        p_synergy = p_of_gain(gain - np.maximum(self._gain - self._expected_gain, 0), expected_gain, n)
        return gain - expected_gain, p_of_gain(gain, expected_gain, n), np.maximum(synergy, 0), p_synergy

    def add(self, column: int) -> None:
        gain, p, synergy, p_synergy = self._together(column)
        self._least, self._p_least = np.minimum(self._least, gain), np.maximum(self._p_least, p)
        self._synergy, self._p_synergy = np.maximum(self._synergy, synergy), np.minimum(self._p_synergy, p_synergy)
        self._additive.add(column)
        self._chosen += 1

    def pairs(self) -> list[tuple[float, float, int, int]]:
        """The synergy, the p-value and the columns of the pairs whose synergy beats chance, strongest first."""
        tables, levels, classes = self._tables, np.diff(self._tables.offsets), len(self._tables.sizes)
        synergy = tables.left[:, None] - tables.left_by_pairs() - self._gain
        freedom = np.maximum(np.outer(levels - 1, levels - 1) * (classes - 1), 1)
        filled = np.triu(np.outer(levels, levels) * classes * ROWS_PER_CELL <= tables.n, 1)
        surprise = np.where(filled, (2 * tables.n * np.log(2) * synergy - freedom) / np.sqrt(2 * freedom), 0)
        found = []
        for first, second in zip(
            *np.unravel_index(top_positions(surprise.ravel(), PAIRS_TRIED), surprise.shape), strict=True
        ):
            if surprise[first, second] > 3:
                *_, strength, p = (part[second] for part in self._together(first))
                found.append((float(strength), 2 * float(p) * math.comb(len(tables), 2), int(first), int(second)))
        return sorted((pair for pair in found if pair[1] < LEVEL / 2), reverse=True)


def auto_steps(
    tables: PairTables, included: Sequence[int], ordered: bool, tried: int
) -> Iterator[tuple[int, float, float]]:
    """Each column in turn, with its score and its p-value among `tried` columns. Those that beat chance come first."""
    blend, taken = Blend(tables, ordered), np.zeros(len(tables), bool)
    pairs = blend.pairs()
    queue = [(column, 0.0) for column in included]
    while not taken.all():
        scores, p = blend.scores()
        p = 2 * tried * p
        if not queue:
            real = ~taken & (p < LEVEL)
            best = int(top_positions(np.where(real if real.any() else ~taken, scores, -np.inf), 1)[0])
            strength, p_of_pair, *pair = next(
                (pair for pair in pairs if not taken[list(pair[2:])].any()), (0.0, 1.0, 0, 0)
            )
            pays = strength > 0 and (not real.any() or strength / 2 > scores[best])
            queue = (
                [(int(column), p_of_pair) for column in sorted(pair, key=lambda at: -scores[int(at)])]
                if pays
                else [(best, p[best])]
            )
        column, p_value = queue.pop(0)
        yield column, max(float(scores[column]), 0.0), p_value
        taken[column] = True
        blend.add(column)
