"""The criterion of `auto` on tables. It blends three views of what a column adds, each less what chance gives.

An additive model sees redundancy with all the chosen columns at once. The information given each of them alone sees
relations of any shape. Synergy sees what a column tells only together with one of them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags
from scipy.special import chdtrc

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, rounded, top_positions
from fsspark.maths.chance import LEVEL, p_of_gain
from fsspark.maths.moments import significant
from fsspark.methods.redundancy.groups import GroupedLeastSquares
from fsspark.methods.redundancy.pair_tables import PairTables
from fsspark.methods.redundancy.trends import aims_of, p_of_trend, shapes

ADDITIVE, CONDITIONAL, SYNERGY = 0.6, 0.4, 0.8
FRESH = 0.01
"""A column that has less than this share of its variance left has no additive gain or synergy to add."""
PRIOR_ROWS = 100
"""The additive fit is shrunk as if so many more rows had shown no relation."""
ENOUGH = 20
"""Up to so many columns, one that tells something alone is kept unless the rows show it to be redundant."""
FLEETING = 0.1
"""A column that keeps less of its gain in the worse periods does not go before those."""
MOST_UPDATES = 200
"""Past so many columns, those that do not beat chance keep the scores that they then have."""


class Outlines(NamedTuple):
    """What the tables of pairs do not show of each column."""

    ordered: IntArray
    """How many of its first levels are in order."""
    gain: FloatArray
    """Beyond chance, with none of its values pooled; 0 unless that is significant."""
    lasting: FloatArray
    """The share of its gain that holds in every period."""


class Step(NamedTuple):
    column: int
    score: float
    beats_chance: bool


class Blend:
    """A `numeric` target's classes are its bins, which the additive model takes as one number."""

    def __init__(self, tables: PairTables, outlines: Outlines, numeric: bool) -> None:
        self._tables, self.numeric = tables, numeric
        aims, shares = aims_of(tables, numeric), tables.sizes / tables.n
        model = _additive_model(tables, outlines.ordered, aims)
        self.additive, self._shrunk = model(0.0), model(PRIOR_ROWS / tables.rows.max())
        self._spread = tables.n * aims.T @ (np.diag(shares) - np.outer(shares, shares)) @ aims
        gain, expected_gain = tables.gain()
        self._gain, self._p_least = gain - expected_gain, p_of_gain(gain, expected_gain, tables.rows)
        self._least, self._most = self._gain, np.full(len(tables), np.inf)
        self._pooled_away = np.where(outlines.gain > 2 * self._gain, outlines.gain - np.maximum(self._gain, 0), 0.0)
        self.p_alone = np.minimum(self._p_least, p_of_trend(tables, outlines.ordered)) * (self._pooled_away == 0)
        self._synergy, self._p_synergy, self._chosen = np.zeros(len(tables)), np.ones(len(tables)), 0
        self._sum, self.lasting = np.zeros(len(tables)), outlines.lasting
        self.gain_alone = self._gain + self._pooled_away
        self.real_synergies: dict[int, FloatArray] = {}
        """Of each chosen column with every other, where they beat chance."""
        self._first = self._in_the_tables()[0]

    def _in_the_tables(self) -> tuple[FloatArray, FloatArray]:
        p_added = np.maximum(self._p_additive(), self._p_least) if self._chosen else self.p_alone
        new = self.additive.own.unexplained()
        p = 2 * np.minimum(p_added, np.where(new > FRESH, self._p_synergy * max(self._chosen, 1), 1.0))
        conditional = self._least + new * (self._sum / self._chosen - self._least) if self._chosen else self._least
        additive = self._additive_gain() * (new > FRESH)
        return ADDITIVE * additive + CONDITIONAL * conditional + SYNERGY * new**2 * self._synergy, p

    def _additive_gain(self) -> FloatArray:
        """In bits, beyond chance. An exact fit to few rows would leave little but noise, so this one is shrunk."""
        (gains, ranks), whole = self._shrunk.gains(), np.trace(self._spread)
        variance = max((whole - np.trace(self._shrunk.explained)) / self._tables.n, 1e-12)
        return np.asarray((gains - ranks * variance / self._tables.worths) / whole * self._tables.whole)

    def _p_additive(self) -> FloatArray:
        """Of the exact fit, by Satterthwaite's approximation."""
        (gains, ranks), left = self.additive.gains(), (self._spread - self.additive.explained) / self._tables.n
        variance, squared = max(np.trace(left), 1e-12), max((left**2).sum(), 1e-24)
        freedom = np.maximum(ranks, 1) * variance**2 / squared
        return np.asarray(chdtrc(freedom, gains * self._tables.worths * variance / squared))

    def scores(self) -> tuple[FloatArray, FloatArray]:
        """Each column's score, in bits, and how often chance would give one column so much.

        What a column's pooled values tell is taken to be as redundant as what its frequent ones do.
        """
        scores, p = self._in_the_tables()
        seen = self._first * 100 > self._pooled_away
        pooled = self._pooled_away * np.where(seen, np.clip(divide_or_zero(scores, self._first), 0, 1), 1)
        scores = np.minimum(scores + pooled, (scores + pooled) * self.lasting)
        return significant(scores), np.where((pooled > 0) & (~seen | (p < LEVEL)), 0.0, p)

    def may_add(self) -> Array:
        """Which columns may have kept half of their gain, for all that so few rows can show."""
        return self._most > np.maximum(self._gain, 0) / 2

    def together(self, column: int) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
        """Given this column: every column's gain beyond chance, its error and p-value, and its synergy and p-value."""
        n, (gain, expected_gain), alone = self._tables.rows, self._tables.gain_given(column), np.maximum(self._gain, 0)
        error = np.sqrt(np.maximum(expected_gain, 0) / (n * np.log(2)))
        synergy = np.maximum(gain - expected_gain - alone - 2 * error, 0)
        return (
            gain - expected_gain,
            error,
            p_of_gain(gain, expected_gain, n),
            synergy,
            p_of_gain(gain - alone, expected_gain, n),
        )

    def add(self, column: int) -> None:
        gain, error, p, synergy, p_synergy = self.together(column)
        room = self._tables.left[column] / max(self._tables.whole, 1e-12)
        rows = self._tables.rows
        unseen = ~self._tables.determines(column) * np.log2(rows) * len(self._tables.sizes) / rows
        self._most = np.minimum(self._most, rounded(gain + 2 * error + unseen) / max(room, 1e-12))
        self._least, self._p_least = np.minimum(self._least, gain), np.maximum(self._p_least, p)
        self._synergy, self._p_synergy = np.maximum(self._synergy, synergy), np.minimum(self._p_synergy, p_synergy)
        self.real_synergies[column] = synergy * (p_synergy * len(gain) < LEVEL)
        self.additive.add(column)
        self._shrunk.add(column)
        self._chosen += 1
        self._sum += gain


def _additive_model(tables: PairTables, ordered: IntArray, aims: FloatArray) -> Callable[[float], GroupedLeastSquares]:
    """Takes the shrinkage."""
    basis, offsets = shapes(tables, ordered)
    squares, sums = (basis.T @ diags(tables.totals) @ basis).tocsr(), basis.T @ tables.totals

    @lru_cache(1)
    def rows(column: int) -> FloatArray:
        own = basis[slice(*tables.offsets[column : column + 2]), slice(*offsets[column : column + 2])]
        return np.asarray(own.T @ (tables.covariances(column) @ basis))

    def within(one: Array, other: Array) -> FloatArray:
        one, other = np.broadcast_arrays(one, other)
        return np.asarray(squares[one.ravel(), other.ravel()]).reshape(one.shape) - sums[one] * sums[other] / tables.n

    return partial(GroupedLeastSquares, rows, within, basis.T @ tables.class_covariances() @ aims, offsets, 0.0)


def _synergies(blend: Blend, pairs: Sequence[tuple[int, int]], columns: int) -> list[tuple[float, list[int]]]:
    """Those of the pairs whose synergy beats chance, strongest first."""
    found = []
    for first, second in pairs:
        *_, strength, p = (part[second] for part in blend.together(first))
        if 4 * p * math.comb(columns, 2) < LEVEL:
            found.append((float(strength * blend.lasting[[first, second]].min()), [first, second]))
    return sorted(found, reverse=True)


def auto_steps(
    tables: PairTables, blend: Blend, pairs: Sequence[tuple[int, int]], included: Sequence[int], tried: int
) -> Iterator[Step]:
    """Each column in turn, from among `tried`. Those that beat chance come first."""
    taken, synergies = np.zeros(len(tables), bool), _synergies(blend, pairs, len(tables))
    queue, sure = [(column, True) for column in included], 4 * tried * blend.p_alone < LEVEL
    telling = blend.p_alone * tried < LEVEL * sure.sum()  # about 1% of these are false
    while not taken.all():
        scores, p = blend.scores()
        if not queue:
            real = ~taken & (2 * tried * p < LEVEL)
            if not (real & (blend.lasting > FLEETING)).any() and taken.sum() < ENOUGH:
                real |= ~taken & (sure | telling) & blend.may_add()
            if not real.any() and taken.sum() >= MOST_UPDATES:
                yield from (
                    Step(at, max(scores[at], 0.0), False) for at in top_positions(scores).tolist() if not taken[at]
                )
                return
            best = int(top_positions(np.where(real if real.any() else ~taken, scores, -np.inf), 1)[0])
            fresh = blend.additive.own.unexplained() > FRESH
            strength, pair = next((found for found in synergies if (fresh & ~taken)[found[1]].all()), (0.0, []))
            pays = strength > 0 and (not real.any() or strength / 2 > scores[best])
            queue = (
                [(at, True) for at in sorted(pair, key=lambda at: -scores[at])] if pays else [(best, bool(real.any()))]
            )
        column, beats_chance = queue.pop(0)
        taken[column] = True
        blend.add(column)
        yield Step(column, max(float(scores[column]), 0.0), beats_chance)
