"""Applying selected columns.

A coding says how a feature's cells become codes. A flag is a column of 0 and 1 for one value in a column of lists.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from fsspark.data.documents import SPARSE, ZERO_WHERE_ABSENT
from fsspark.data.layout import content_of
from fsspark.data.memory import as_column
from fsspark.data.names import Header, lies_within
from fsspark.data.nested.sources import Nesting
from fsspark.engines.spark_types import is_list, is_vector
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, offsets_of
from fsspark.options import InputOptions, Options
from fsspark.table.coding import Coding
from fsspark.table.encoder import TableEncoder


@dataclass(frozen=True)
class ColumnVectors:
    """What fills a vector with the values of selected columns."""

    codings: Sequence[Coding]
    fixed: bool = True
    """Whether a nested column must have each field that was selected. A batch of JSON records need not."""

    @property
    def inputs(self) -> list[str]:
        """The name of each column that the codings read."""
        return [member.name for coding in self.codings for member in coding.inputs]

    @property
    def values(self) -> tuple[str, ...]:
        """What the vectors can hold. The first is the default, and "woe" needs a fit to two classes."""
        return ("codes", "raw", *["woe"] * all(coding.woe for coding in self.codings))

    def reading(self, options: Options) -> Options:
        """Return the options under which a file is read as a table."""
        return replace(options, table=True)

    def table_of(self, documents: Sequence[Any], wanted: Callable[[list[str]], list[str]]) -> pa.Table:
        """Return rows of {column: cell} as a table of the columns that `wanted` picks."""
        keys = {str(key): key for row in documents for key in row}
        cells = {name: as_column([row.get(keys[name]) for row in documents]) for name in wanted(list(keys))}
        return pa.table(cells or {"": pa.nulls(len(documents))})

    def columns_in(self, names: Sequence[str], options: InputOptions, file: str, fixed: bool) -> list[str]:
        """Return the column for each of its inputs, or the one column of sparse features that they were spread from."""
        header = Header(names)
        inputs = self.inputs
        nested_names = {member.name for coding in self.codings for member in coding.inputs if member.nested}
        matches = [header.find(header.source(name) if name in nested_names else name) for name in inputs]
        sparse_column = header.find(next(iter(options.text_column), "features"))
        if sparse_column and inputs and all(name.isdigit() for name in inputs) and not any(matches):
            return [sparse_column]
        if fixed and None in matches:
            raise InputError(f"{file} lacks the selected column {inputs[matches.index(None)]!r}. Add it.")
        return [column or name for column, name in zip(matches, inputs, strict=True)]

    def content(self, table: pa.Table, columns: Sequence[str]) -> pa.Table:
        """Return the cells that it reads, under the names that were fitted."""
        present_names = set(table.column_names)
        sources = [name for name in dict.fromkeys(columns) if name in present_names]
        nesting = Nesting()
        content = content_of(table, sources, as_table=True, nesting=nesting)
        if content.schema.metadata == ZERO_WHERE_ABSENT:
            return content
        header = Header(content.column_names)
        cells = {}
        for coding, column in zip(
            (member for feature in self.codings for member in feature.inputs), columns, strict=True
        ):
            name = column + coding.name[len(column) :] if coding.nested else column
            name = name if coding.is_flag else header.find(name) or name
            if content.schema.get_field_index(name) >= 0:
                cells[coding.name] = content[name]
            elif coding.is_flag:
                _check_holds_tags(name, content, nesting)
            elif column in present_names and _is_lacking(table[column], self.fixed):
                cause = ", or its lists differ in length" if coding.name.endswith("]") else ""
                raise InputError(
                    f"Column {column!r} lacks the selected {coding.name!r}{cause}. Give it, even if it is null."
                )
        return pa.table(cells or {"": pa.nulls(len(table))})

    def encode(self, table: pa.Table, columns: Sequence[str], values: str) -> csr_matrix:
        """Return each row's codes, raw values or weights of evidence, shape (rows, features)."""
        if not self.codings:
            return csr_matrix((len(table), 0))
        codings = tuple(self.codings)
        matrix = TableEncoder(codings, raw=values == "raw").encode(self.content(table, columns))
        if values == "woe":
            matrix = np.stack(
                [np.append(coding.woe, 0)[codes] for coding, codes in zip(codings, matrix.T, strict=True)]
            ).T
        return csr_matrix(matrix.astype(np.float64))

    def coverage(
        self, table: pa.Table, columns: Sequence[str], vectors: csr_matrix, values: str
    ) -> tuple[Array, Array]:
        """Return which rows hold only missing or unseen values, and the rows of each feature's codes, unseen last."""
        codes = (vectors if values == "codes" else self.encode(table, columns, "codes")).toarray()
        unseen_codes = np.array([coding.size for coding in self.codings], np.int64)
        offsets = offsets_of(unseen_codes + 1)
        counts = np.bincount((codes.astype(np.int64) + offsets[:-1]).ravel(), minlength=offsets[-1])
        return (codes >= unseen_codes - 1).all(axis=1), counts

    def passed_on(self, schema: pa.Schema, columns: Sequence[str], named: set[str]) -> set[str]:
        """Return the columns to write beside the vectors: `named` ones that are no vectors, and flat inputs."""
        without_vectors = {field.name for field in schema if field.type != SPARSE and not is_vector(field.type)}
        not_nested = {field.name for field in schema if not pa.types.is_nested(field.type)}
        return without_vectors & named | not_nested.intersection(columns)


def _check_holds_tags(flag: str, content: pa.Table, nesting: Nesting) -> None:
    """Refuse a flag that is absent because its column holds something other than lists of strings."""
    of_single_values = (name for name in content.column_names if lies_within(flag, name))
    wrong_columns = [
        name for name in of_single_values if content[name].null_count < len(content) and not nesting.is_flag(name)
    ]
    wrong_columns += [
        name for name in nesting.lengths if flag.startswith(f"{name}:") and name not in nesting.with_flags
    ]
    if wrong_columns:
        raise InputError(
            f"Column {wrong_columns[0]!r} held lists of strings when it was fitted, and some row now has "
            "something else. Give each row a list, or nothing."
        )


def _is_lacking(nested: pa.ChunkedArray, fixed: bool) -> bool:
    """Return whether it is a fault that a nested column does not give some field or position."""
    if is_list(nested.type):
        return bool(len(pc.list_flatten(nested)))
    return nested.null_count < len(nested) and (fixed or is_vector(nested.type) or not pa.types.is_struct(nested.type))
