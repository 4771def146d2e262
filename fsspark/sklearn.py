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
    """Keep the best columns of a frame, an array or a sparse matrix, unchanged and in their order.

    A sparse matrix of counts or weights of terms is judged by presence, and one of amounts as a table. To decide that
    yourself, set `table` in `options`.

    Parameters
    ----------
    method : str, optional
        The method, as for `fsspark.select`.
    k : int or "auto", default "auto"
        How many columns to keep.
    target : {"classes", "numeric"}, optional
        What y is. By default its values decide.
    include, ban : list of str, optional
        Columns that are always kept, and columns that never are. Those of an array are x0, x1 and so on.
    model : str or estimator, optional
        The model of the methods "permutation", "rfe" and "boruta".
    feature_group : dict or list of str, optional
        Columns of X that are one feature, as {"at": ["x", "y"]}.
    time_column, group_column : str, optional
        The column of X that says when each row arose, and the column of the subject that rows repeat.
    seed : int, default 0
        The seed of folds, samples and random searches.
    options : dict, optional
        Any other keywords of `fsspark.select`, or a `strategy` and the keywords of `fsspark.search`.

    Attributes
    ----------
    selection_ : Selection
        The selected features, best first.
    support_ : ndarray of bool, shape (columns,)
        Which columns are kept.

    Examples
    --------
    >>> from fsspark.sklearn import ColumnSelector
    >>> X = customers.drop(columns="churn")
    >>> selector = ColumnSelector().fit(X, customers["churn"])
    >>> selector.get_feature_names_out().tolist()
    ['plan', 'calls']
    >>> selector.transform(X).shape
    (600, 2)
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
        """Select columns of X by the labels y, and return self."""
        values = X if hasattr(X, "columns") else check_array(X, "csr", dtype=None, ensure_min_samples=2, **ANY_VALUE)
        note_columns(self, X if hasattr(X, "columns") else values)
        check_order(X, y)
        self._columns = list(X.columns) if hasattr(X, "iloc") and not hasattr(self, "feature_names_in_") else None
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))
        options = self.get_params(deep=False) | (self.options or {})
        if options.get("text_column"):
            raise InputError("ColumnSelector keeps whole columns. For the terms of a text, use FeatureVectorizer.")
        if issparse(values) and not any(map(options.get, ("table", "feature_group", *ROLES))):
            steering_by_index = {
                key: [name.removeprefix("x") for name in getattr(self, key) or ()] for key in ("include", "ban")
            }
            selector = type(self)(**self.get_params(deep=False) | steering_by_index)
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
        """Return the selected columns of X.

        scikit-learn checks only names that are strings, so columns with others are first put back in their fitted
        order.
        """
        fitted_columns = getattr(self, "_columns", None)
        if fitted_columns and hasattr(X, "iloc") and X.columns.is_unique and set(X.columns) == set(fitted_columns):
            X = X[fitted_columns]
        if not hasattr(X, "columns"):
            return super().transform(X)
        check_is_fitted(self)
        note_columns(self, X, fitting=False)
        kept_indices = self.get_support(indices=True).tolist()
        frame = (
            X.iloc[:, kept_indices]
            if hasattr(X, "iloc")
            else X[:, kept_indices]
            if hasattr(X, "to_arrow")
            else X.select(kept_indices)
        )
        return _as_output(frame, self._output())

    def _get_support_mask(self) -> Array:
        """Return whether each column is kept, as SelectorMixin asks."""
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """Return the estimator's tags, for scikit-learn before 1.6."""
        return {"allow_nan": True, "requires_y": True}


def _as_output(frame: Any, output: str) -> Any:
    """Return a frame of pandas, Polars or Arrow as `set_output` asks, with the types of its columns where it can."""
    if output == "polars":
        import polars

        return frame if isinstance(frame, polars.DataFrame) else polars.from_arrow(as_table(frame))
    frame = frame if hasattr(frame, "iloc") else as_table(frame).to_pandas()
    return frame if output == "pandas" else frame.to_numpy()


class TermVectorizer(TransformerMixin, Selector):
    """Turn strings, or lists of tokens, into a sparse matrix of the best terms.

    Parameters
    ----------
    method : str, optional
        The method, as for `fsspark.select`.
    k : int, default 1000
        How many terms to keep.
    values : {"count", "binary", "tfidf"}, default "count"
        What the matrix holds.
    stop_words : str, optional
        A language, such as "english", or a file of words to drop.
    stem : str, optional
        A Snowball stemmer, such as "english".
    ngrams : int, default 1
        Also count runs of up to this many words.
    char_ngrams : str, int or pair of int, optional
        Make the terms runs of so many characters within words, as (3, 5).
    tokenizer : str or callable, optional
        A tokenizer.json of Hugging Face, or a function from a text to its tokens.
    min_df : int, default 2
        Drop the terms that are in fewer documents.
    max_df : float, default 1.0
        Drop the terms that are in more than this share of the documents.
    target : {"classes", "numeric"}, optional
        What y is. By default its values decide.
    include, ban : list of str, optional
        Terms that are always selected, and terms that never are.
    seed : int, default 0
        The seed of folds, samples and random searches.
    options : dict, optional
        Any other keywords of `fsspark.select`, or a `strategy` and the keywords of `fsspark.search`.

    Attributes
    ----------
    selection_ : Selection
        The selected terms, best first.
    vocabulary_ : dict
        Each term's column in the matrix.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from fsspark.sklearn import TermVectorizer
    >>> pipeline = make_pipeline(TermVectorizer(k=3, values="tfidf"), LogisticRegression())
    >>> pipeline.fit(tickets["body"], tickets["queue"]).predict(["I forgot my password"]).tolist()
    ['login']
    >>> pipeline[0].vocabulary_
    {'refund': 0, 'password': 1, 'parcel': 2}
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
        if not all(isinstance(token, str) for document in tokens for token in document):
            raise InputError("--tokenizer must return strings. Convert its tokens with str.")
        return pa.array(tokens, pa.list_(pa.string()))

    @in_python()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "TermVectorizer":
        """Select terms of the documents X by the labels y, and return self."""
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
        """Return the documents' matrix, shape (documents, terms). It is sparse unless `set_output` asks for a frame."""
        check_is_fitted(self)
        return self._as_asked(self.selection_.vectorise(self._documents(X), self.values))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the selected terms, in the order of the matrix's columns."""
        check_is_fitted(self)
        return np.array(self.selection_.features, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """Return the estimator's tags, for scikit-learn before 1.6."""
        return {"X_types": ["string"]}


def _has_inputs_of(selection: Selection, table: pa.Table) -> bool:
    """Return whether the table has every column that the selection reads."""
    header = Header(table.column_names)
    inputs = {
        header.source(column.name) if column.nested else column.name
        for coding in selection.codings
        for column in coding.inputs
    }
    return inputs.union(selection.text_columns) <= set(table.column_names)


class FeatureVectorizer(TransformerMixin, Selector):
    """Turn a raw frame into a matrix of its best columns and terms, which a linear model can take as it is.

    A number is standardised, with its mean for a missing one, and a category has an indicator for each value. The
    matrix is sparse, unless all that was selected is numbers or `values` is "woe". `get_feature_names_out` names its
    columns.

    Parameters
    ----------
    text : str or list of str, optional
        The columns of text.
    k : int or "auto", default "auto"
        How many features to keep, counting columns and terms together.
    method : str, optional
        The method, as for `fsspark.select`.
    values : {"density", "count", "binary", "tfidf", "woe"}, default "density"
        What a term holds. Its "density" is (1 + ln tf) over the root of the text's relative length. With "woe", which
        takes no text, each column holds its weight of evidence.
    binning, min_bin, cuts, event : optional
        How numbers are binned, and the class that the weight of evidence is about: see docs/options.md.
    target : {"classes", "numeric"}, optional
        What y is. By default its values decide.
    include, ban : list of str, optional
        Features that are always selected, and features that never are.
    feature_group, time_column, group_column : optional
        As for `ColumnSelector`.
    seed : int, default 0
        The seed of folds, samples and random searches.
    options : dict, optional
        Any other keywords of `fsspark.select`.

    Attributes
    ----------
    selection_ : Selection
        The selected columns and terms, best first.

    Examples
    --------
    >>> from fsspark.sklearn import FeatureVectorizer
    >>> X = customers.drop(columns="churn")
    >>> vectorizer = FeatureVectorizer().fit(X, customers["churn"])
    >>> vectorizer.get_feature_names_out().tolist()
    ['calls', 'plan=monthly', 'plan=yearly']
    >>> vectorizer.transform(X).shape
    (600, 3)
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
        """Select columns and terms of X by the labels y, learn how to scale them, and return self."""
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
        self.columns_ = {
            column.name: fitted(column, content) for coding in self.selection_.codings for column in coding.inputs
        }
        sizes = {text: lengths(text_of(table, text)) for text in self._terms()}
        self.lengths_ = {text: float(by_row.sum() / np.count_nonzero(by_row)) for text, by_row in sizes.items()}
        self._is_dense = not sizes and not any("codes" in column for column in self.columns_.values())
        return self

    def _terms(self) -> dict[str, list[str]]:
        """Return the selected terms of each column of text that has any."""
        texts = self.selection_.text_columns
        features = self.selection_.features
        by_text = {text: [name for name in features if source_of(name, texts)[0] == text] for text in texts}
        return {text: names for text, names in by_text.items() if names}

    def _content(self, table: pa.Table) -> pa.Table:
        """Return the cells of the table's columns that the selection reads."""
        columns = ColumnVectors(self.selection_.codings)
        names = columns.columns_in(table.column_names, InputOptions(), "The DataFrame", fixed=True)
        return columns.content(table, names)

    @in_python()
    def transform(self, X: Any) -> Any:
        """Return the matrix of X: first the columns, then each text's terms. X must have the fitted columns."""
        check_is_fitted(self)
        table = table_of(X)
        selection = self.selection_
        note_columns(self, X if hasattr(X, "columns") else np.empty((0, table.num_columns)), fitting=False)
        if hasattr(X, "columns") != hasattr(self, "feature_names_in_") and not _has_inputs_of(selection, table):
            table = table.rename_columns(input_names(self, None))  # an array's columns go by their places
        if self.values == "woe":
            return selection.vectorise(table, "woe").toarray()
        content = self._content(table)
        inputs = [column for coding in selection.codings for column in coding.inputs]
        blocks = [slots(column, self.columns_[column.name], content) for column in inputs]
        for text, names in self._terms().items():
            as_density = self.values == "density"
            text_selection = selection.without(set(selection.features).difference(names))
            terms = text_selection.vectorise(table, "count" if as_density else self.values)
            blocks.append(
                densities(terms, lengths(text_of(table, text)) / self.lengths_[text]) if as_density else terms
            )
        matrix = joined(blocks, len(table))
        return matrix.toarray() if self._is_dense else self._as_asked(matrix)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the name of each column of the matrix that `transform` gives."""
        check_is_fitted(self)
        input_names(self, input_features)
        if self.values == "woe":
            return np.array(self.selection_.features, object)
        terms = [name for names in self._terms().values() for name in names]
        return np.array([*(name for column in self.columns_.values() for name in column["names"]), *terms], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """Return the estimator's tags, for scikit-learn before 1.6."""
        return {"allow_nan": True, "requires_y": True}
