"""Hall's merit: features that correlate with the class, and little with each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero
from fsspark.methods.evaluation.rows import Rows


@dataclass(frozen=True)
class Merit:
    """The measure of correlation-based feature selection (Hall, 1999).

    It is made of symmetrical uncertainties, whose counts were added over the rows once. It needs no rows after that.
    """

    with_class: FloatArray
    between: FloatArray

    def prepare(self, rows: Rows) -> None:
        """Return None, since the merit needs no rows."""
        return None

    def statistics(self, prepared: None, subsets: Sequence[Array], partial: bool) -> Iterator[float]:
        """Yield each subset's merit, k mean(r_cf) / sqrt(k + k(k - 1) mean(r_ff))."""
        for subset in subsets:
            pairs = self.between[np.ix_(subset, subset)]
            yield float(
                divide_or_zero(self.with_class[subset].sum(), np.sqrt(len(subset) + pairs.sum() - pairs.trace()))
            )

    def add(self, one: float, other: float) -> float:
        """Return either value, since every block of rows gives the whole merit."""
        return one

    def values(self, statistics: float) -> list[float]:
        """Return the merit, as the measure's only value."""
        return [statistics]
