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
        """Return the rows that these items and offsets describe."""
        return cls(*distinct(items), offsets)

    def matrix(self) -> csr_matrix:
        """Return a stored 1 for each item, shape (rows, distinct strings). A repeated string has several entries."""
        return ones(self.ids, self.offsets, len(self.strings))

    def keep(self, wanted: Array) -> "Ragged":
        """Return the rows with only the strings for which the mask `wanted` is true."""
        if wanted.all():
            return self
        is_kept = wanted[self.ids]
        ids = (np.cumsum(wanted) - 1)[self.ids[is_kept]]
        return Ragged(self.strings.filter(pa.array(wanted)), ids, offsets_of(is_kept)[self.offsets])

    def among(self, strings: pa.Array) -> "Ragged":
        """Return the rows with only these strings, numbered by their places."""
        ids = positions(self.strings, strings)[self.ids]
        return Ragged(strings, ids[ids >= 0], offsets_of(ids >= 0)[self.offsets])

    def rename(self, strings: pa.Array) -> "Ragged":
        """Return the rows with each distinct string replaced by its entry in `strings`. Equal ones are merged."""
        distinct_strings, ids = distinct(strings)
        return Ragged(distinct_strings, ids[self.ids], self.offsets)
