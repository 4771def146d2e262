"""The data that a measure sees, and what every measure can do."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_matrix, issparse, vstack

from fsspark.maths.arrays import Array, sparse_bytes


class Rows(NamedTuple):
    """A block of rows: their values, their labels, their folds, keys that order them, and any target and weights."""

    values: Any
    """Sparse term frequencies, or a dense table of codes or numbers."""
    labels: csr_matrix
    folds: Array
    keys: Array
    target: Array
    """The numbers of a numeric target, and otherwise zeros."""
    weights: Any = None

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> "Rows":
        """Join the parts, ordered by fold and key, so that nothing depends on how the rows were partitioned."""
        columns = [
            vstack(arrays, "csr") if issparse(arrays[0]) else np.concatenate(arrays)
            for arrays in zip(*parts, strict=True)
            if arrays[0] is not None
        ]
        order = np.lexsort(columns[2:4])
        return cls(*(column[order] for column in columns))

    @property
    def nbytes(self) -> int:
        """About how many bytes the rows take."""
        return (sparse_bytes(self.values) if issparse(self.values) else self.values.nbytes) + 24 * len(self.keys)


class Measure(Protocol):
    """A measure of subsets, computed from statistics that add over rows."""

    def prepare(self, rows: Rows) -> Any:
        """Return the rows in the form that is quickest to score, which is kept between batches."""

    def statistics(self, prepared: Any, subsets: Sequence[Array], partial: bool) -> Iterator[Any]:
        """Yield the statistics of each subset. They are `partial` when other rows' statistics will be added."""

    def add(self, one: Any, other: Any) -> Any:
        """Return the statistics of one subset on two sets of rows together."""

    def values(self, statistics: Any) -> list[float]:
        """Return the value of each of the measure's metrics, from a subset's statistics on all the rows."""
