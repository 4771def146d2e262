"""Rows as a matrix over a fixed list of a table's columns."""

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
    codings: tuple[Coding, ...]
    raw: bool = False
    """Whether numeric columns keep their numbers, with NaN for missing."""
    implied = False

    @cached_property
    def offsets(self) -> IntArray:
        return offsets_of([coding.size for coding in self.codings])

    @property
    def code_offsets(self) -> IntArray:
        return offsets_of([coding.size + 1 for coding in self.codings])

    @property
    def indicators(self) -> tuple[int, ...]:
        return tuple(0 if self.raw and coding.words is None else coding.size for coding in self.codings)

    def encode(self, content: pa.Table) -> Array:
        kind = np.float64 if self.raw else np.min_scalar_type(max((coding.size for coding in self.codings), default=0))
        out = np.empty((len(content), len(self.codings)), kind, order="F")
        for at, cells in enumerate(cells_for(content, self.codings)):
            coding = self.codings[at]
            out[:, at] = coding.raw(cells) if self.raw and coding.words is None else coding.codes(cells)
        return out

    def incidence(self, content: pa.Table, weigh: Weigh = presence) -> csr_matrix:
        return one_hot(self.encode(content), self.offsets)

    def for_models(self) -> "TableEncoder":
        return replace(self, raw=True)
