"""Applying a selection: encoders that each turn some of a table's columns into some slots of a vector.

A slot is one position in the output vector.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, hstack

from fsspark.maths.arrays import Array, move_columns
from fsspark.options import InputOptions, Options


class VectorEncoder(Protocol):
    """What fills some slots of a vector from some columns of the input."""

    @property
    def values(self) -> tuple[str, ...]:
        """What its slots can hold. The first is the default."""

    def reading(self, options: Options) -> Options:
        """Return the options under which a file gives this encoder what it reads."""

    def table_of(self, documents: Sequence[Any], wanted: Callable[[list[str]], list[str]]) -> pa.Table:
        """Return a list of documents as a table. Where they have keys, `wanted` says which are read."""

    def columns_in(self, names: Sequence[str], options: InputOptions, file: str, fixed: bool) -> list[str]:
        """Return which of these columns it reads. Unless they are `fixed`, as a header's are, one may be absent."""

    def encode(self, table: pa.Table, columns: Sequence[str], values: str) -> csr_matrix:
        """Return the table's values in this encoder's slots, shape (rows, slots)."""

    def coverage(
        self, table: pa.Table, columns: Sequence[str], vectors: csr_matrix, values: str
    ) -> tuple[Array, Array]:
        """Return which rows hold nothing that it knows, and the rows of each code, if any, with unseen last."""

    def passed_on(self, schema: pa.Schema, columns: Sequence[str], named: set[str]) -> set[str]:
        """Return the columns that `transform` writes beside the vectors. `named` are the label and the excluded."""


class Slots(NamedTuple):
    """How a selection fills a vector."""

    encoders: list[VectorEncoder]
    places: Array | None = None
    """The place in the vector of each of the encoders' slots, where they are not in order."""


class Vectors(NamedTuple):
    """A selection's encoders, each with the columns that it reads of one input."""

    parts: list[tuple[VectorEncoder, list[str]]]
    values: str
    """Where an encoder has no such values, it gives its default."""
    places: Array | None = None
    """The place in the vector of each of the encoders' slots, where they are not in order."""

    def _values(self, encoder: VectorEncoder) -> str:
        """Return what this encoder's slots hold: `values` if it has those, and otherwise its default."""
        return self.values if self.values in encoder.values else encoder.values[0]

    def _joined(self, blocks: list[csr_matrix]) -> csr_matrix:
        """Return the encoders' matrices side by side, with each slot in its place."""
        matrix = blocks[0] if len(blocks) == 1 else hstack(blocks, "csr")
        return matrix if self.places is None else move_columns(matrix, self.places, len(self.places))

    @property
    def columns(self) -> list[str]:
        """The input's columns that the encoders read."""
        return [name for _, columns in self.parts for name in columns]

    def of(self, table: pa.Table) -> csr_matrix:
        """Return the vectors of the table's rows, shape (rows, slots)."""
        return self._joined([encoder.encode(table, columns, self._values(encoder)) for encoder, columns in self.parts])

    def with_coverage(self, table: pa.Table) -> tuple[csr_matrix, Array]:
        """Return the vectors, and an array that holds how many are empty, followed by the rows of each code."""
        blocks = []
        is_empty = np.ones(len(table), bool)
        by_code = []
        for encoder, columns in self.parts:
            blocks.append(encoder.encode(table, columns, self._values(encoder)))
            is_blank, counts = encoder.coverage(table, columns, blocks[-1], self._values(encoder))
            is_empty &= is_blank
            by_code.append(counts)
        return self._joined(blocks), np.concatenate([[is_empty.sum()], *by_code])

    def passed_on(self, schema: pa.Schema, named: set[str]) -> list[str]:
        """Return the columns that every encoder lets `transform` write beside the vectors, in the schema's order."""
        by_encoder = [encoder.passed_on(schema, columns, named) for encoder, columns in self.parts]
        return [name for name in schema.names if name and all(name in names for names in by_encoder)]
