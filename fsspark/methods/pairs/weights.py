"""The weight I(i, j) of each pair of features, a row at a time.

Two features meet if some document holds both. Terms are the features whose absence is `implied`: it has no column.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, offsets_of
from fsspark.maths.incidence import Variables
from fsspark.maths.information import information
from fsspark.maths.scores import Contingency, expected_information, pointwise_information

WEIGHTS = {"mi": expected_information, "pmi": pointwise_information}


class Row(NamedTuple):
    """The features that one feature meets, itself included, and the weights of those pairs."""

    feature: int
    partners: Array
    weights: FloatArray


class PairWeights:
    """The weights of pairs of features.

    Terms that never meet are not listed: their weight depends only on the two df values, which are few. Each distinct
    df is a level, and the highest is level 0.
    """

    def __init__(self, variables: Variables, name: str) -> None:
        self.variables = variables
        self.name = name
        df = variables.counts if variables.implied else np.zeros(len(variables), np.int64)
        negated_dfs, self.level, self.level_sizes = np.unique(-df, return_inverse=True, return_counts=True)
        self._dfs = -negated_dfs
        self._df = df
        self._by_level = np.argsort(self.level, kind="stable")
        self._level_ends = offsets_of(self.level_sizes)
        self._unmet: dict[int, FloatArray] = {}

    def __len__(self) -> int:
        return len(self.variables)

    @property
    def joins_strangers(self) -> bool:
        """Return whether terms that never meet have an edge."""
        return self.variables.implied and self.name == "mi"

    @property
    def largest(self) -> float:
        """Return a bound on the size of a weight."""
        return 1.0 if self.joins_strangers else float(np.log2(self.variables.n + 1))

    def rows(self, features: Array, counts: csr_matrix) -> Iterator[Row]:
        """Yield each feature's Row of weights. `counts` has the co-occurrence rows of their columns, in order."""
        variables = self.variables
        if not variables.implied:
            entropies = variables.entropies
            for feature, joint in zip(features.tolist(), variables.joint_with(features, counts), strict=True):
                yield Row(feature, np.arange(len(self)), information(entropies[feature], entropies, joint))
            return
        for feature, start, stop in zip(features.tolist(), counts.indptr, counts.indptr[1:], strict=False):
            partners = counts.indices[start:stop].astype(np.intp)
            both = counts.data[start:stop].astype(np.intp)
            table = Contingency(both, self._df[feature], self._df.take(partners), variables.n)
            yield Row(feature, partners, WEIGHTS[self.name](table))

    def unmet(self, feature: int) -> FloatArray:
        """Return the weight of never meeting a term of each level of df, from the highest; 0 where they must meet."""
        df = int(self._df[feature])
        n = self.variables.n
        if df not in self._unmet:
            if len(self._unmet) * len(self._dfs) > 1 << 21:
                self._unmet.clear()
            possible_dfs = np.where(self._dfs + df <= n, self._dfs, 0) * self.joins_strangers
            self._unmet[df] = expected_information(Contingency(0, df, possible_dfs, n))
        return self._unmet[df]

    def at_levels(self, levels: Array) -> Array:
        """Return the features from the first to the last of these levels."""
        return self._by_level[self._level_ends[levels[0]] : self._level_ends[levels[-1] + 1]]
