"""Rows as a matrix over a fixed list of a table's columns.

A coding says how a column's cells become codes. A slot is one column of the matrix that `incidence` gives: one code of
one table column. Every code has a slot, so none is `implied`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.encoder import Weigh
from fsspark.maths.arrays import (
    Array,
    IntArray,
    offsets_of,
    presence,
)
from fsspark.maths.incidence import one_hot
from fsspark.table.coding import Coding, cells_for


@dataclass(frozen=True)
class TableEncoder:
    """The encoder of some columns of a table."""

    codings: tuple[Coding, ...]
    raw: bool = False
    """Whether numeric columns keep their numbers, with NaN for missing."""
    implied = False

    @cached_property
    def offsets(self) -> IntArray:
        """Where each column's slots start in `incidence`, followed by the number of slots."""
        return offsets_of([coding.size for coding in self.codings])

    @property
    def code_offsets(self) -> IntArray:
        """Where each column's indicators start, with one for each code and one for a value never seen."""
        return offsets_of([coding.size + 1 for coding in self.codings])

    @property
    def indicators(self) -> tuple[int, ...]:
        """How many indicators a model makes of each column: one for each code, or 0 for a raw number."""
        return tuple(0 if self.raw and coding.words is None else coding.size for coding in self.codings)

    def encode(self, content: pa.Table) -> Array:
        """Return each row's codes or, for numeric columns if `raw`, its numbers, shape (rows, columns)."""
        kind = np.float64 if self.raw else np.min_scalar_type(max((coding.size for coding in self.codings), default=0))
        out = np.empty((len(content), len(self.codings)), kind, order="F")
        for at, cells in enumerate(cells_for(content, self.codings)):
            coding = self.codings[at]
            out[:, at] = coding.raw(cells) if self.raw and coding.words is None else coding.codes(cells)
        return out

    def incidence(self, content: pa.Table, weigh: Weigh = presence) -> csr_matrix:
        """Return a 1 in the slot of each row's code in each column, shape (rows, slots). `weigh` is only for terms."""
        return one_hot(self.encode(content), self.offsets)

    def for_models(self) -> "TableEncoder":
        """Return an encoder of the same columns that keeps their numbers."""
        return replace(self, raw=True)
