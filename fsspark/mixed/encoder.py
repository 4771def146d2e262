"""Rows as one sparse matrix over columns and terms."""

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
    """A term's absence is implied, and so is a column's lack of any of its `codes`."""

    columns: TableEncoder
    codes: tuple[Array, ...]
    """The codes of each column that have a slot."""
    texts: dict[str, TermEncoder]
    places: IntArray
    """Where the columns, and then the terms of each text, stand among the features."""
    implied = True
    code_offsets = None

    def _in_order(self, of_columns: list[int], of_a_term: int) -> IntArray:
        values = np.full(len(self.places), of_a_term)
        values[self.places[: len(of_columns)]] = of_columns
        return values

    @cached_property
    def offsets(self) -> IntArray:
        return offsets_of(self._in_order([*map(len, self.codes)], 1))

    @property
    def indicators(self) -> tuple[int, ...]:
        return tuple(self._in_order(list(self.columns.indicators), TERM).tolist())

    def _terms(self, content: pa.Table) -> list[csr_matrix]:
        return [encoder.encode(unchunked(content[name])) for name, encoder in self.texts.items()]

    def encode(self, content: pa.Table) -> csr_matrix:
        parts = [csr_matrix(self.columns.encode(content)), *self._terms(content)]
        return move_columns(hstack(parts, "csr", np.float64), self.places, len(self.places))

    @cached_property
    def _slots(self) -> IntArray:
        """The slot of each code of each column, or -1; and then that of each term."""
        columns = self.places[: len(self.codes)]
        widths = np.diff(self.offsets)
        slots = np.full(self.columns.offsets[-1], -1)
        held = [start + codes for start, codes in zip(self.columns.offsets, self.codes, strict=False)]
        slots[np.concatenate([slots[:0], *held])] = ranges(self.offsets[columns], widths[columns])
        return np.append(slots, self.offsets[self.places[len(columns) :]])

    def incidence(self, content: pa.Table, weigh: Weigh = presence) -> csr_matrix:
        parts = [self.columns.incidence(content), *map(weigh, self._terms(content))]
        return move_columns(hstack(parts, "csr"), self._slots, int(self.offsets[-1]))

    def for_models(self) -> "MixedEncoder":
        return replace(self, columns=self.columns.for_models())
