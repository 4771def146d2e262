"""Selectors for scikit-learn pipelines. They run on the embedded engine, so they need no JVM."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, issparse
from sklearn.base import TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from fsspark.data.memory import as_column, as_table
from fsspark.data.names import ROLES, Header
from fsspark.engines.spark_types import as_vectors
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import Array
from fsspark.messages import in_python
from fsspark.mixed.linear import densities, fitted, joined, lengths, slots
from fsspark.mixed.names import source_of
from fsspark.options import InputOptions
from fsspark.selection import Selection
from fsspark.sklearn_base import (
    ANY_VALUE,
    Selector,
    check_order,
    documents_of,
    input_names,
    note_columns,
    table_of,
    text_of,
)
from fsspark.table.column_vectors import ColumnVectors
from fsspark.text.term_vectors import TermVectors

__all__ = ["ColumnSelector", "FeatureVectorizer", "TermVectorizer"]


class ColumnSelector(SelectorMixin, Selector):
    """Keeps the best columns of a frame, an array or a sparse matrix, unchanged and in their order.

    `method` and `k` are those of `fsspark.select`. `target` is "classes" or "numeric". `include`
    and `ban` name columns, which in an array are x0, x1 and so on. `model` serves permutation, rfe and boruta.
    `feature_group`, `time_column` and `group_column` are the options of those names, and name columns of X.
    `options` holds any other keyword of `select`, or a `strategy` and the keywords of `search`. A sparse matrix
    of counts or weights of terms is judged by presence, and one of amounts as a table; `table` in `options` decides.

    After `fit`, `selection_` is the Selection, best first.

    >>> make_pipeline(ColumnSelector(k=10), model).fit(frame, churn)
    """

    feature_group = time_column = group_column = None  # for a pickle that lacks them

    def __init__(
        self,
        method: str | None = None,
        k: int | str | None = "auto",
        *,
        target: str | None = None,
        include: Sequence[str] | None = None,
        ban: Sequence[str] | None = None,
        model: Any = None,
        feature_group: Any = None,
        time_column: str | None = None,
        group_column: str | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.k = k
        self.target = target
        self.include = include
        self.ban = ban
        self.model = model
        self.seed = seed
        self.options = options
        self.feature_group = feature_group
        self.time_column = time_column
        self.group_column = group_column

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "ColumnSelector":
        values = X if hasattr(X, "columns") else check_array(X, "csr", dtype=None, ensure_min_samples=2, **ANY_VALUE)
        note_columns(self, X if hasattr(X, "columns") else values)
        check_order(X, y)
        self._columns = list(X.columns) if hasattr(X, "iloc") and not hasattr(self, "feature_names_in_") else None
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))
        options = self.get_params(deep=False) | (self.options or {})
        if options.get("text_column"):
            raise InputError("ColumnSelector keeps whole columns. For the terms of a text, use FeatureVectorizer.")
        if issparse(values) and not any(map(options.get, ("table", "feature_group", *ROLES))):
            numbered = {
                key: [name.removeprefix("x") for name in getattr(self, key) or ()] for key in ("include", "ban")
            }
            selector = type(self)(**self.get_params(deep=False) | numbered)
            self.selection_ = selector._select(
                pa.table({"features": as_vectors(csr_matrix(values))}), y, sample_weight, min_df=1
            )
            names = [name[1:] for name in names]
        else:
            values = values.toarray() if issparse(values) else values
            columns = as_table(values).columns if hasattr(X, "columns") else [as_column(column) for column in values.T]
            self.selection_ = self._select(pa.table(columns, names=names), y, sample_weight, table=True)
        self.support_ = np.isin(names, [*map(Header(names).source, self.selection_.inputs)])
        return self

    def transform(self, X: Any) -> Any:
        """scikit-learn checks only names that are strings, so columns with others are put back in their order."""
        fitted = getattr(self, "_columns", None)
        if fitted and hasattr(X, "iloc") and X.columns.is_unique and set(X.columns) == set(fitted):
            X = X[fitted]
        if not hasattr(X, "columns"):
            return super().transform(X)
        check_is_fitted(self)
        note_columns(self, X, fitting=False)
        kept = self.get_support(indices=True).tolist()
        frame = X.iloc[:, kept] if hasattr(X, "iloc") else X[:, kept] if hasattr(X, "to_arrow") else X.select(kept)
        return _as_output(frame, self._output())

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"allow_nan": True, "requires_y": True}


def _as_output(frame: Any, output: str) -> Any:
    """Return a frame of pandas, Polars or Arrow as `set_output` asks, with the types of its columns where it can."""
    if output == "polars":
        import polars

        return frame if isinstance(frame, polars.DataFrame) else polars.from_arrow(as_table(frame))
    frame = frame if hasattr(frame, "iloc") else as_table(frame).to_pandas()
    return frame if output == "pandas" else frame.to_numpy()


class TermVectorizer(TransformerMixin, Selector):
    """Turns strings, or lists of tokens, into a sparse matrix of the best terms.

    `method` and `k` are those of `fsspark.select`, and `values` is "count", "binary" or "tfidf". The other keywords are
    the options of the same names, and `options` holds any more.

    After `fit`, `selection_` is the Selection, and `vocabulary_` gives each term's column.

    >>> make_pipeline(TermVectorizer("least-squares", k=300, values="tfidf"), model).fit(texts, labels)
    """

    char_ngrams = None  # for a pickle that lacks these
    tokenizer: Any = None

    def __init__(
        self,
        method: str | None = None,
        k: int | None = 1000,
        *,
        values: str = "count",
        stop_words: str | None = None,
        stem: str | None = None,
        ngrams: int = 1,
        char_ngrams: str | int | tuple[int, int] | None = None,
        tokenizer: str | Callable[[str], Iterable[str]] | None = None,
        min_df: int = 2,
        max_df: float = 1.0,
        target: str | None = None,
        include: Sequence[str] | None = None,
        ban: Sequence[str] | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.k = k
        self.values = values
        self.stop_words = stop_words
        self.stem = stem
        self.ngrams = ngrams
        self.min_df = min_df
        self.max_df = max_df
        self.target = target
        self.include = include
        self.ban = ban
        self.seed = seed
        self.options = options
        self.char_ngrams = char_ngrams
        self.tokenizer = tokenizer

    def _documents(self, X: Any) -> pa.Array:
        """Return the documents, as lists of tokens if the user has a function for that."""
        documents = documents_of(X)
        if not callable(self.tokenizer):
            return documents
        tokens = [[] if text is None else list(self.tokenizer(text)) for text in documents.to_pylist()]
        if not all(isinstance(token, str) for own in tokens for token in own):
            raise InputError("--tokenizer must return strings. Convert its tokens with str.")
        return pa.array(tokens, pa.list_(pa.string()))

    @in_python()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "TermVectorizer":
        check_order(X, y)
        self.selection_ = self._select(pa.table({"text": self._documents(X)}), y, sample_weight)
        if callable(self.tokenizer):
            self.selection_.details["tokenizer"] = getattr(
                self.tokenizer, "__qualname__", type(self.tokenizer).__name__
            )
        self.selection_.check_values(self.values)
        self.vocabulary_ = {term: at for at, term in enumerate(self.selection_.features)}
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the documents' matrix. They may come from a generator, which can be read only once."""
        documents = X if hasattr(X, "__len__") else list(X)
        return self.fit(documents, y, **fit_params).transform(documents)

    def transform(self, X: Any) -> Any:
        """A sparse matrix or, where `set_output` asks for a frame, a dense one."""
        check_is_fitted(self)
        return self._as_asked(self.selection_.vectorise(self._documents(X), self.values))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.selection_.features, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"X_types": ["string"]}


def _has_inputs_of(selection: Selection, table: pa.Table) -> bool:
    header = Header(table.column_names)
    inputs = {
        header.source(own.name) if own.nested else own.name for coding in selection.codings for own in coding.inputs
    }
    return inputs.union(selection.text_columns) <= set(table.column_names)


class FeatureVectorizer(TransformerMixin, Selector):
    """Turns a raw frame into a matrix of its best columns and terms, which a linear model can take as it is.

    The matrix is sparse, unless all that was selected is numbers.

    `text` names the columns of text, and `k` counts columns and terms together. A number is standardised, with its mean
    for a missing one. A category has an indicator for each value, and a term holds its `values`: "density" is
    (1 + ln tf) over the root of the text's relative length, and the others are those of `TermVectorizer`. The other
    keywords are the options of the same names, and `options` holds any more.

    After `fit`, `selection_` is the Selection, and `get_feature_names_out` names the columns of the matrix.

    >>> make_pipeline(FeatureVectorizer(text=["title", "review"], k=100), LogisticRegression()).fit(frame, liked)
    """

    _is_dense = False  # for a pickle that lacks these
    binning = min_bin = cuts = event = None

    def __init__(
        self,
        text: str | Sequence[str] | None = None,
        k: int | str | None = "auto",
        *,
        method: str | None = None,
        values: str = "density",
        binning: str | None = None,
        min_bin: float | None = None,
        cuts: Any = None,
        event: Any = None,
        target: str | None = None,
        include: Sequence[str] | None = None,
        ban: Sequence[str] | None = None,
        feature_group: Any = None,
        time_column: str | None = None,
        group_column: str | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.text = text
        self.k = k
        self.method = method
        self.values = values
        self.target = target
        self.binning = binning
        self.min_bin = min_bin
        self.cuts = cuts
        self.event = event
        self.include = include
        self.ban = ban
        self.seed = seed
        self.options = options
        self.feature_group = feature_group
        self.time_column = time_column
        self.group_column = group_column

    @in_python()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "FeatureVectorizer":
        if self.values not in (allowed := ("density", *TermVectors.values, "woe")):
            raise InputError(f"--values cannot be {self.values!r}: use one of {listing(allowed)}.")
        if self.values == "woe" and self.text:
            raise InputError("A term has no weight of evidence. Drop --text-column, or use other --values.")
        table = table_of(X)
        note_columns(self, X if hasattr(X, "columns") else np.empty((len(table), table.num_columns)))
        check_order(X, y)
        texts = None if self.text is None else [self.text] if isinstance(self.text, str) else list(self.text)
        self.selection_ = self._select(table, y, sample_weight, table=True, text_column=texts or None)
        if self.values == "woe":
            self.selection_.check_values("woe")
            return self
        content = self._content(table)
        self.columns_ = {own.name: fitted(own, content) for coding in self.selection_.codings for own in coding.inputs}
        sizes = {text: lengths(text_of(table, text)) for text in self._terms()}
        self.lengths_ = {text: float(own.sum() / np.count_nonzero(own)) for text, own in sizes.items()}
        self._is_dense = not sizes and not any("codes" in own for own in self.columns_.values())
        return self

    def _terms(self) -> dict[str, list[str]]:
        """The selected terms of each text that has any."""
        texts = self.selection_.text_columns
        features = self.selection_.features
        found = {text: [name for name in features if source_of(name, texts)[0] == text] for text in texts}
        return {text: names for text, names in found.items() if names}

    def _content(self, table: pa.Table) -> pa.Table:
        columns = ColumnVectors(self.selection_.codings)
        return columns.content(table, columns.columns_in(table.column_names, InputOptions(), "The DataFrame", True))

    @in_python()
    def transform(self, X: Any) -> Any:
        """The columns come first, and then the terms of each text. X must have the columns that were fitted."""
        check_is_fitted(self)
        table = table_of(X)
        selection = self.selection_
        note_columns(self, X if hasattr(X, "columns") else np.empty((0, table.num_columns)), fitting=False)
        if hasattr(X, "columns") != hasattr(self, "feature_names_in_") and not _has_inputs_of(selection, table):
            table = table.rename_columns(input_names(self, None))  # an array's columns go by their places
        if self.values == "woe":
            return selection.vectorise(table, "woe").toarray()
        content = self._content(table)
        inputs = [own for coding in selection.codings for own in coding.inputs]
        blocks = [slots(own, self.columns_[own.name], content) for own in inputs]
        for text, names in self._terms().items():
            dense = self.values == "density"
            own = selection.without(set(selection.features).difference(names))
            terms = own.vectorise(table, "count" if dense else self.values)
            blocks.append(densities(terms, lengths(text_of(table, text)) / self.lengths_[text]) if dense else terms)
        matrix = joined(blocks, len(table))
        return matrix.toarray() if self._is_dense else self._as_asked(matrix)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        input_names(self, input_features)
        if self.values == "woe":
            return np.array(self.selection_.features, object)
        terms = [name for names in self._terms().values() for name in names]
        return np.array([*(name for own in self.columns_.values() for name in own["names"]), *terms], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"allow_nan": True, "requires_y": True}
