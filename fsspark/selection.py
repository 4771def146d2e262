"""A selection: the chosen features, and all that is needed to apply them, with Spark or without."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.core.arrays import presence
from fsspark.core.columns import Coding
from fsspark.core.documents import SPARSE, kind_of
from fsspark.core.encoding import TableEncoder, TermEncoder, tf_idf
from fsspark.core.tokens import Tokeniser
from fsspark.errors import InputError, listing
from fsspark.files import locate
from fsspark.options import Options
from fsspark.readers.layout import Header, Layout, content_of
from fsspark.stored import read_json, write_json

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

TERM_VALUES = ("count", "binary", "tfidf")
TABLE_VALUES = ("codes", "raw")
_PER_FEATURE = ("features", "scores", "df", "categories", "partners", "idf", "bins")


@dataclass(frozen=True, repr=False)
class Selection:
    """Slot i of a vector is features[i]. The lists that run beside `features` are empty where they do not apply."""

    method: str
    kind: str
    """What it applies to: text, tokens, sparse or table."""
    features: list[str]
    scores: list[float]
    df: list[int]
    documents: int
    categories: list[str] = field(default_factory=list)
    """The category that each term points to."""
    partners: list[str] = field(default_factory=list)
    idf: list[float] = field(default_factory=list)
    bins: list[Coding] = field(default_factory=list)
    tokeniser: Tokeniser = field(default_factory=Tokeniser)
    text_columns: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict, compare=False)
    """What the method found on the way, such as a search's value or term strength's threshold."""
    tables: dict[str, pa.Table] = field(default_factory=dict, compare=False)
    """`edges` of a tree, or `history` of a search. A run stores these as Parquet."""

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<Selection of {len(self):,} by {self.method}: {listing(self.features, 8)}>"

    def first(self, k: int) -> "Selection":
        return replace(self, **{name: getattr(self, name)[:k] for name in _PER_FEATURE})

    def vectorise(self, documents: Sequence[Any], values: str | None = None) -> csr_matrix:
        """A row for each string, list of tokens, {index: value} or {column: cell}. This needs no Spark."""
        if isinstance(documents, str | Mapping):
            raise InputError("Give a list of documents, not a single one.")
        if not len(documents):
            return csr_matrix((0, len(self)))
        if self.kind == "table":
            keys = {str(key): key for row in documents for key in row}
            names = self.columns_in(list(keys), Options(), "The input")
            return self.vectors(pa.table({n: [row.get(keys[n]) for row in documents] for n in names}), names, values)
        if self.kind == "sparse":
            documents = pa.array([sorted(row.items()) for row in documents], SPARSE)
        return self.vectors(pa.table({"text": documents}), ["text"], values)

    def transform(
        self,
        frame: "DataFrame",
        values: str | None = None,
        text: str | Sequence[str] | None = None,
        output: str = "features",
    ) -> "DataFrame":
        """The DataFrame with a sparse vector column added. `text` defaults to the columns that were fitted."""
        from fsspark.spark.vectors import add_vectors, vector_field

        self.check_values(values)
        columns = self.columns_in(frame.columns, Options().updated(text_column=text), "The DataFrame")
        vectors_of = partial(replace(self, tables={}).vectors, columns=columns, values=values)
        return add_vectors(frame, vectors_of, vector_field(output, self.features))

    def columns_in(self, names: Sequence[str], options: Options, file: str, fixed: bool = True) -> list[str]:
        """Which of these columns the selection reads: for a table, one for each feature."""
        if self.kind != "table":
            options = replace(options, text_column=options.text_column or tuple(self.text_columns))
            return Layout.of(names, options, file, fixed).content
        header = Header(names)
        found = [header.find(name) for name in self.features]
        if fixed and None in found:
            raise InputError(f"{file} lacks the selected column {self.features[found.index(None)]!r}. Add it.")
        return [own or name for own, name in zip(found, self.features, strict=True)]

    def check_values(self, values: str | None) -> str:
        allowed = TABLE_VALUES if self.kind == "table" else TERM_VALUES
        if values is not None and values not in allowed:
            raise InputError(f"--values cannot be {values!r} for this selection: use one of {listing(allowed)}.")
        return values or str(self.details.get("values", allowed[0]))

    def vectors(self, table: pa.Table, columns: Sequence[str], values: str | None) -> csr_matrix:
        values = self.check_values(values)
        if self.kind == "table":
            present = set(table.column_names)
            content = content_of(table, [name for name in columns if name in present], as_table=True)
            codings = tuple(replace(coding, name=name) for coding, name in zip(self.bins, columns, strict=True))
            return csr_matrix(TableEncoder(codings, raw=values == "raw").encode(content).astype(np.float64))
        content = content_of(table, columns, as_table=False)
        if (kind_of(content) == "sparse") != (self.kind == "sparse") and content.null_count < len(content):
            raise InputError(f"This selection was fitted on {self.kind} input, and cannot apply to {kind_of(content)}.")
        counts = self._encoder.encode(content)
        if values == "tfidf":
            return tf_idf(counts, np.array(self.idf), sublinear=self.kind != "sparse")
        return (presence(counts) if values == "binary" else counts).astype(np.float64)

    @cached_property
    def _encoder(self) -> TermEncoder:
        return TermEncoder(self.tokeniser, pa.array(self.features, pa.string()))

    def to_json(self) -> dict[str, Any]:
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "tables"}
        return plain | {"bins": [asdict(coding) for coding in self.bins], "tokeniser": asdict(self.tokeniser)}

    def save(self, path: str | os.PathLike[str], spark: "SparkSession | None" = None) -> None:
        write_json(locate(path, spark), self.to_json(), indent=None)

    @classmethod
    def load(cls, path: str | os.PathLike[str], spark: "SparkSession | None" = None) -> "Selection":
        """From a selection.json."""
        saved = read_json(locate(path, spark))
        del saved["format_version"]
        bins = [Coding.from_json(coding) for coding in saved["bins"]]
        return replace(cls(**saved), bins=bins, tokeniser=Tokeniser.from_json(saved["tokeniser"]))
