"""Applying selected terms, or sparse features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.documents import SPARSE, kind_of
from fsspark.data.layout import Layout, content_of
from fsspark.data.memory import as_column
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, presence
from fsspark.options import InputOptions, Options
from fsspark.text.encoder import TermEncoder, tf_idf


@dataclass(frozen=True)
class TermVectors:
    """What fills a vector with the values of selected terms."""

    kind: str
    """What it was fitted on: text, tokens or sparse."""
    encoder: TermEncoder
    idf: Sequence[float]
    text_columns: tuple[str, ...]
    values = ("count", "binary", "tfidf")

    def reading(self, options: Options) -> Options:
        """Return the options under which a file is read as documents, by default from the columns that were fitted."""
        return replace(options, table=False, text_column=options.text_column or self.text_columns)

    def table_of(self, documents: Sequence[Any], wanted: Callable[[list[str]], list[str]]) -> pa.Table:
        """Return strings, lists of tokens or rows of {index: value} as a table with the one column `text`."""
        cells = pa.array([sorted(row.items()) for row in documents], SPARSE) if self.kind == "sparse" else documents
        return pa.table({"text": as_column(cells)})

    def columns_in(self, names: Sequence[str], options: InputOptions, file: str, fixed: bool) -> list[str]:
        """Return the columns of text to read. Unless the names are `fixed`, as a header's are, one may be absent."""
        return Layout.of(
            names, replace(options, text_column=options.text_column or self.text_columns), file, fixed
        ).content

    def encode(self, table: pa.Table, columns: Sequence[str], values: str) -> csr_matrix:
        """Return each document's counts, presence or tf-idf of the terms, shape (documents, terms)."""
        if not len(self.encoder.features):
            return csr_matrix((len(table), 0))
        content = content_of(table, columns, as_table=False)
        fits = kind_of(content) == self.kind or (self.kind, kind_of(content)) == ("text", "tokens")
        if not fits and content.null_count < len(content):
            raise InputError(f"This selection was fitted on {self.kind} input, and cannot apply to {kind_of(content)}.")
        counts = self.encoder.encode(content)
        if values == "tfidf":
            return tf_idf(counts, np.array(self.idf), sublinear=self.kind != "sparse")
        return (presence(counts) if values == "binary" else counts).astype(np.float64)

    def coverage(
        self, table: pa.Table, columns: Sequence[str], vectors: csr_matrix, values: str
    ) -> tuple[Array, Array]:
        """Return which documents hold none of the terms, and an empty array, since terms have no codes to count."""
        return np.diff(vectors.indptr) == 0, np.zeros(0, np.int64)

    def passed_on(self, schema: pa.Schema, columns: Sequence[str], named: set[str]) -> set[str]:
        """Return the columns that `transform` writes beside the vectors, which are all but the text."""
        return set(schema.names).difference(columns)
