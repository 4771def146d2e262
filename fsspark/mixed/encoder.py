"""Rows as one sparse matrix over columns and terms.

A slot is one column of the matrix that `incidence` gives: a term, or one code of a table's column. A state is implied
if it has no slot, so that a row is in it by holding none of the feature's slots.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, hstack

from fsspark.data.encoder import TERM, Weigh
from fsspark.maths.arrays import Array, IntArray, move_columns, offsets_of, presence, ranges, unchunked
from fsspark.table.encoder import TableEncoder
from fsspark.text.encoder import TermEncoder


@dataclass(frozen=True)
class MixedEncoder:
    """The encoder of a table's columns and its texts' terms.

    A term's absence is implied, and so is a column's lack of any of its `codes`.
    """

    columns: TableEncoder
    codes: tuple[Array, ...]
    """The codes of each column that have a slot."""
    texts: dict[str, TermEncoder]
    places: IntArray
    """Where the columns, and then the terms of each text, stand among the features."""
    implied = True
    code_offsets = None

    def _by_feature(self, of_columns: list[int], of_a_term: int) -> IntArray:
        """Return a number for each feature, in order: each column's from its list, and one number for every term."""
        values = np.full(len(self.places), of_a_term)
        values[self.places[: len(of_columns)]] = of_columns
        return values

    @cached_property
    def offsets(self) -> IntArray:
        """Where each feature's slots start in `incidence`, followed by the number of slots."""
        return offsets_of(self._by_feature([*map(len, self.codes)], 1))

    @property
    def indicators(self) -> tuple[int, ...]:
        """How many indicators a model makes of each feature: 0 for a number, and TERM for a term."""
        return tuple(self._by_feature(list(self.columns.indicators), TERM).tolist())

    def _terms(self, content: pa.Table) -> list[csr_matrix]:
        """Return the counts of the terms of each text, shape (rows, its terms)."""
        return [encoder.encode(unchunked(content[name])) for name, encoder in self.texts.items()]

    def encode(self, content: pa.Table) -> csr_matrix:
        """Return the columns' values and the terms' counts, shape (rows, features)."""
        parts = [csr_matrix(self.columns.encode(content)), *self._terms(content)]
        return move_columns(hstack(parts, "csr", np.float64), self.places, len(self.places))

    @cached_property
    def _slot_positions(self) -> IntArray:
        """Where each column of the parts' own matrices goes in `incidence`.

        First comes each code of each table column, with -1 for a code that has no slot. Each term follows.
        """
        columns = self.places[: len(self.codes)]
        widths = np.diff(self.offsets)
        slots = np.full(self.columns.offsets[-1], -1)
        codes_with_slots = [start + codes for start, codes in zip(self.columns.offsets, self.codes, strict=False)]
        slots[np.concatenate([slots[:0], *codes_with_slots])] = ranges(self.offsets[columns], widths[columns])
        return np.append(slots, self.offsets[self.places[len(columns) :]])

    def incidence(self, content: pa.Table, weigh: Weigh = presence) -> csr_matrix:
        """Return the indicators of the columns' codes, and the terms as `weigh` gives them, shape (rows, slots)."""
        parts = [self.columns.incidence(content), *map(weigh, self._terms(content))]
        return move_columns(hstack(parts, "csr"), self._slot_positions, int(self.offsets[-1]))

    def for_models(self) -> "MixedEncoder":
        """Return an encoder of the same features that gives a numeric column's numbers in place of its codes."""
        return replace(self, columns=self.columns.for_models())
