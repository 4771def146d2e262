"""Rows of strings, held as the distinct strings and their numbers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, distinct, offsets_of, ones, positions


class Ragged(NamedTuple):
    """Rows of strings, in order: row r is strings[ids[offsets[r]:offsets[r + 1]]]."""

    strings: pa.Array
    ids: Array
    offsets: Array

    @classmethod
    def of(cls, items: pa.Array, offsets: Array) -> "Ragged":
        return cls(*distinct(items), offsets)

    def matrix(self) -> csr_matrix:
        return ones(self.ids, self.offsets, len(self.strings))

    def keep(self, wanted: Array) -> "Ragged":
        """Return the rows with only the strings for which the mask `wanted` is true."""
        if wanted.all():
            return self
        kept = wanted[self.ids]
        ids = (np.cumsum(wanted) - 1)[self.ids[kept]]
        return Ragged(self.strings.filter(pa.array(wanted)), ids, offsets_of(kept)[self.offsets])

    def among(self, strings: pa.Array) -> "Ragged":
        """Return the rows with only these strings, numbered by their places."""
        ids = positions(self.strings, strings)[self.ids]
        return Ragged(strings, ids[ids >= 0], offsets_of(ids >= 0)[self.offsets])

    def rename(self, strings: pa.Array) -> "Ragged":
        """Return the rows with each distinct string replaced by its entry in `strings`. Equal ones are merged."""
        merged, ids = distinct(strings)
        return Ragged(merged, ids[self.ids], self.offsets)
