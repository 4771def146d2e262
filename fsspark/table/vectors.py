"""Applying selected columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.documents import SPARSE, ZERO_WHERE_ABSENT
from fsspark.data.layout import content_of
from fsspark.data.memory import as_column
from fsspark.data.names import Header
from fsspark.engines.spark_types import is_vector
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, offsets_of
from fsspark.options import InputOptions, Options
from fsspark.table.coding import Coding
from fsspark.table.encoder import TableEncoder


@dataclass(frozen=True)
class ColumnVectors:
    features: Sequence[str]
    codings: Sequence[Coding]

    @property
    def values(self) -> tuple[str, ...]:
        return ("codes", "raw", *["woe"] * all(coding.woe for coding in self.codings))

    def reading(self, options: Options) -> Options:
        return replace(options, table=True)

    def table_of(self, documents: Sequence[Any]) -> tuple[pa.Table, list[str]]:
        keys = {str(key): key for row in documents for key in row}
        names = self.columns_in(list(keys), InputOptions(), "The input", fixed=True)
        cells = {name: as_column([row.get(keys[name]) for row in documents]) for name in names}
        return pa.table(cells or {"": pa.nulls(len(documents))}), names

    def columns_in(self, names: Sequence[str], options: InputOptions, file: str, fixed: bool) -> list[str]:
        """One for each feature, or the one column of sparse features that they were spread from."""
        header = Header(names)
        found = [header.find(name) for name in self.features]
        sparse = header.find(next(iter(options.text_column), "features"))
        if sparse and all(name.isdigit() for name in self.features) and not any(found):
            return [sparse]
        if fixed and None in found:
            raise InputError(f"{file} lacks the selected column {self.features[found.index(None)]!r}. Add it.")
        return [column or name for column, name in zip(found, self.features, strict=True)]

    def encode(self, table: pa.Table, columns: Sequence[str], values: str) -> csr_matrix:
        if not self.features:
            return csr_matrix((len(table), 0))
        present = set(table.column_names)
        content = content_of(table, [name for name in columns if name in present], as_table=True)
        names = self.features if content.schema.metadata == ZERO_WHERE_ABSENT else columns
        codings = tuple(replace(coding, name=name) for coding, name in zip(self.codings, names, strict=True))
        matrix = TableEncoder(codings, raw=values == "raw").encode(content)
        if values == "woe":
            matrix = np.stack([np.append(own.woe, 0)[codes] for own, codes in zip(codings, matrix.T, strict=True)]).T
        return csr_matrix(matrix.astype(np.float64))

    def coverage(
        self, table: pa.Table, columns: Sequence[str], vectors: csr_matrix, values: str
    ) -> tuple[Array, Array]:
        codes = (vectors if values == "codes" else self.encode(table, columns, "codes")).toarray()
        unseen = np.array([coding.size for coding in self.codings])
        offsets = offsets_of(unseen + 1)
        counts = np.bincount((codes.astype(np.int64) + offsets[:-1]).ravel(), minlength=offsets[-1])
        return (codes >= unseen - 1).all(axis=1), counts

    def passed_on(self, schema: pa.Schema, columns: Sequence[str], named: set[str]) -> set[str]:
        cells = {field.name for field in schema if field.type != SPARSE and not is_vector(field.type)}
        return cells & named.union(columns)
