"""The test that a feature is independent of the classes, with a p-value that holds its level."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from fsspark.maths.arrays import Array, FloatArray
from fsspark.maths.design_effects import Effects
from fsspark.maths.tables import Tables, chance_of_the_table, expected_gain, information_gain, pearson


class Statistics(NamedTuple):
    """The test statistics of many contingency tables of independent rows, with an entry for each table."""

    pearson: FloatArray
    freedom: Array
    g: FloatArray
    """The statistic of the likelihood ratio."""
    expected_g: FloatArray
    chance: FloatArray
    """The probability of exactly this table, given its margins."""

    @classmethod
    def of(cls, tables: Tables) -> "Statistics":
        """Return the statistics of these tables."""
        freedom = (tables.by_table((tables.rows > 0).astype(int)) - 1) * (np.count_nonzero(tables.sizes) - 1)
        scale = 2 * np.log(2) * tables.n * tables.rows_per_unit
        g = scale * information_gain(tables)
        return cls(pearson(tables), freedom, g, scale * expected_gain(tables), chance_of_the_table(tables))

    def p_values(self, effects: Effects | None = None) -> FloatArray:
        """Return the p-value of Pearson's statistic.

        Where expected counts are small, the χ² distribution has too short a tail. So the result is at least the chance
        of the table itself, and half the p-value of the likelihood ratio, which is the observed side's alone.
        """
        by_pearson = _tail(self.pearson, self.freedom, effects)
        by_likelihood = _tail(self.g, self.expected_g, effects) / 2
        return np.where(self.freedom > 0, np.maximum(np.maximum(by_pearson, by_likelihood), self.chance), 1.0)


def _tail(statistic: FloatArray, freedom: Array, effects: Effects | None) -> FloatArray:
    """Return the χ² p-value of the statistic, or the p-value under the design's effects if that is larger."""
    freedom = np.maximum(freedom, 1)
    statistic = np.maximum(statistic, 0)
    p_values: FloatArray = chdtrc(freedom, statistic)
    return p_values if effects is None else np.maximum(p_values, tail_under_design(statistic, freedom, effects))


def tail_under_design(statistic: FloatArray, freedom: Array, effects: Effects) -> FloatArray:
    """Return the p-value of a statistic that would be χ² for independent rows, by Rao and Scott's F."""
    ratio = statistic * effects.within / (effects.inflation * freedom)
    freedom = np.maximum(freedom * effects.evenness, 1)
    is_estimated = np.isfinite(effects.groups)
    by_groups = fdtrc(freedom, freedom * np.where(is_estimated, np.maximum(effects.groups - 1, 1), 1), ratio)
    return np.where(is_estimated, by_groups, chdtrc(freedom, ratio * freedom))
