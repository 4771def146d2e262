"""Selectors for scikit-learn pipelines. They run on the embedded engine, so they need no JVM."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import validation
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from fsspark import api, journal
from fsspark.data.layout import content_of
from fsspark.data.memory import as_column, as_table
from fsspark.data.names import ROLES, Header
from fsspark.engines.spark_types import as_vectors
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import Array
from fsspark.messages import in_python
from fsspark.methods import registry
from fsspark.methods.selecting import method_name
from fsspark.mixed.linear import densities, fitted, joined, lengths, slots
from fsspark.mixed.names import source_of
from fsspark.options import SPECS, InputOptions, Options
from fsspark.selection import Selection
from fsspark.table.vectors import ColumnVectors
from fsspark.text.vectors import TermVectors

__all__ = ["ColumnSelector", "FeatureVectorizer", "TermVectorizer"]
LABEL, WEIGHT = "fsspark label", "fsspark weight"


class _Selector(BaseEstimator):
    options: dict[str, Any] | None

    @in_python()
    def _select(self, features: pa.Table, y: Any, sample_weight: Any, **reading: Any) -> Selection:
        given = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name not in ("options", "values", "text")
        }
        given = {name: value for name, value in given.items() if value is not None} | (self.options or {})
        if given.get("engine") not in (None, "embedded"):
            raise InputError(f"{type(self).__name__} runs embedded. Drop --engine, or use fsspark.ml on Spark.")
        default_k = signature(type(self)).parameters["k"].default
        if given.keys() & {"percent", "threshold", "p_value"} or ("strategy" in given and given.get("k") == default_k):
            given.pop("k", None)
        if y is None and (
            "strategy" in given or registry.METHODS[method_name(Options().updated(**reading | given))].labels
        ):
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if y is not None:
            check_consistent_length(range(len(features)), y)
            features, reading = features.append_column(LABEL, _labels(y)), reading | {"label_column": LABEL}
        if sample_weight is not None:
            weights = _weights(sample_weight, len(features))
            features, reading = features.append_column(WEIGHT, weights), reading | {"weight_column": WEIGHT}
        at_reading = {name for name in given if name in SPECS and SPECS[name].group in ("input", "run")}
        keywords: Any = reading | {name: given.pop(name) for name in at_reading} | {"engine": "embedded"}
        corpus = api.read(features, **keywords)
        with journal.recording(_AllMayBeKept()):
            return api.search(corpus, **given) if "strategy" in given else api.select(corpus, **given)

    def _as_asked(self, matrix: csr_matrix) -> Any:
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return matrix if output == "default" else matrix.toarray()


class _AllMayBeKept(journal.Listener):
    """As with scikit-learn's own selectors in a pipeline, k may be more than there are."""

    def warn(self, message: str) -> None:
        if not message.endswith("all are kept."):
            super().warn(message)


def _labels(y: Any) -> pa.Array:
    """Labels, lists of them, or a matrix of indicators."""
    if isinstance(y, list) and y and isinstance(y[0], list | tuple | set) and len({*map(len, y)}) > 1:
        return pa.array([list(labels) for labels in y])
    y = y.toarray() if issparse(y) else np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1:
        if y.dtype.kind in "biuf" and np.isin(y, (-1, 1)).all():
            y = y > 0
        elif y.dtype.kind in "iuf" and (kind := type_of_target(y)) != "multilabel-indicator":
            raise ValueError(f"y is {kind}: it has several targets. Fit a selector to each of its columns.")
        return pa.array(y.tolist())
    return as_column(column_or_1d(y, warn=True))


def _weights(sample_weight: Any, rows: int) -> pa.Array:
    weights = np.asarray(np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight, np.float64)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight has the shape {weights.shape}, and must have one number for each of {rows:,} rows."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("Each sample_weight must be a finite number that is not negative, and not all may be zero.")
    return pa.array(weights)


def _check_order(X: Any, y: Any) -> None:
    """Rows are paired by position, as everywhere in scikit-learn."""
    if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index) and set(X.index) == set(y.index):
        journal.warn(
            "The indexes of X and y differ in order, and rows are paired by position. To pair them by index, "
            "pass y.loc[X.index]."
        )


class ColumnSelector(SelectorMixin, _Selector):
    """Keeps the best columns of a frame, an array or a sparse matrix, unchanged and in their order.

    `method` and `k` are those of `fsspark.select`; `k` may be "auto". `target` is "classes" or "numeric". `include`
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
        k: int | str | None = 10,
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
        self.method, self.k, self.target, self.include, self.ban = method, k, target, include, ban
        self.model, self.seed, self.options = model, seed, options
        self.feature_group, self.time_column, self.group_column = feature_group, time_column, group_column

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "ColumnSelector":
        values = X if hasattr(X, "columns") else check_array(X, "csr", dtype=None, ensure_min_samples=2, **_ANY_VALUE)
        _validate(self, X if hasattr(X, "columns") else values)
        _check_order(X, y)
        self._columns = list(X.columns) if hasattr(X, "iloc") and not hasattr(self, "feature_names_in_") else None
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))
        options = self.get_params(deep=False) | (self.options or {})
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
        self.support_ = np.isin(names, self.selection_.inputs)
        return self

    def transform(self, X: Any) -> Any:
        """scikit-learn checks only names that are strings, so columns with others are put back in their order."""
        fitted = getattr(self, "_columns", None)
        if fitted and hasattr(X, "iloc") and X.columns.is_unique and set(X.columns) == set(fitted):
            X = X[fitted]
        return super().transform(X)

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


_ANY_VALUE = {next(name for name in signature(check_array).parameters if name.endswith("_all_finite")): False}


def _validate(estimator: Any, X: Any) -> None:
    """Notes the number and the names of the columns. scikit-learn 1.6 turned the method for that into a function."""
    check = getattr(validation, "validate_data", None)
    check(estimator, X, skip_check_array=True) if check else estimator._validate_data(X, cast_to_ndarray=False)


class TermVectorizer(TransformerMixin, _Selector):
    """Turns strings, or lists of tokens, into a sparse matrix of the best terms.

    `method` and `k` are those of `fsspark.select`, and `values` is "count", "binary" or "tfidf". The other keywords are
    the options of the same names, and `options` holds any more.

    After `fit`, `selection_` is the Selection, and `vocabulary_` gives each term's column.

    >>> make_pipeline(TermVectorizer("least-squares", k=300, values="tfidf"), model).fit(texts, labels)
    """

    def __init__(
        self,
        method: str | None = None,
        k: int | None = 1000,
        *,
        values: str = "count",
        stop_words: str | None = None,
        stem: str | None = None,
        ngrams: int = 1,
        min_df: int = 2,
        max_df: float = 1.0,
        target: str | None = None,
        include: Sequence[str] | None = None,
        ban: Sequence[str] | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method, self.k, self.values, self.stop_words, self.stem = method, k, values, stop_words, stem
        self.ngrams, self.min_df, self.max_df, self.target = ngrams, min_df, max_df, target
        self.include, self.ban, self.seed, self.options = include, ban, seed, options

    @in_python()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "TermVectorizer":
        _check_order(X, y)
        self.selection_ = self._select(pa.table({"text": _documents(X)}), y, sample_weight)
        self.selection_.check_values(self.values)
        self.vocabulary_ = {term: at for at, term in enumerate(self.selection_.features)}
        return self

    def transform(self, X: Any) -> Any:
        """A sparse matrix or, where `set_output` asks for a frame, a dense one."""
        check_is_fitted(self)
        return self._as_asked(self.selection_.vectorise(_documents(X), self.values))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.selection_.features, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"X_types": ["string"]}


def _documents(X: Any) -> pa.Array:
    if isinstance(X, str):
        raise ValueError("Give a list of documents, not a single one.")
    if hasattr(X, "columns"):
        table = as_table(X)
        return content_of(table, table.column_names, as_table=False)
    return as_column(X if hasattr(X, "__len__") else list(X))


class FeatureVectorizer(TransformerMixin, _Selector):
    """Turns a raw frame into a sparse matrix of its best columns and terms, which a linear model can take as it is.

    `text` names the columns of text, and `k` counts columns and terms together. A number is standardised, with its mean
    for a missing one. A category has an indicator for each value, and a term holds its `values`: "density" is
    (1 + ln tf) over the root of the text's relative length, and the others are those of `TermVectorizer`. The other
    keywords are the options of the same names, and `options` holds any more.

    After `fit`, `selection_` is the Selection, and `get_feature_names_out` names the columns of the matrix.

    >>> make_pipeline(FeatureVectorizer(text=["title", "review"], k=100), LogisticRegression()).fit(frame, liked)
    """

    def __init__(
        self,
        text: str | Sequence[str] | None = None,
        k: int | str | None = None,
        *,
        method: str | None = None,
        values: str = "density",
        target: str | None = None,
        include: Sequence[str] | None = None,
        ban: Sequence[str] | None = None,
        feature_group: Any = None,
        time_column: str | None = None,
        group_column: str | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.text, self.k, self.method, self.values, self.target = text, k, method, values, target
        self.include, self.ban, self.seed, self.options = include, ban, seed, options
        self.feature_group, self.time_column, self.group_column = feature_group, time_column, group_column

    @in_python()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "FeatureVectorizer":
        if self.values not in (allowed := ("density", *TermVectors.values)):
            raise InputError(f"--values cannot be {self.values!r}: use one of {listing(allowed)}.")
        table = _table(X)
        _validate(self, X if hasattr(X, "columns") else np.empty((len(table), table.num_columns)))
        _check_order(X, y)
        texts = None if self.text is None else [self.text] if isinstance(self.text, str) else list(self.text)
        self.selection_ = self._select(table, y, sample_weight, table=True, text_column=texts or None)
        content = self._content(table)
        self.columns_ = {own.name: fitted(own, content) for coding in self.selection_.codings for own in coding.inputs}
        sizes = {text: lengths(_text(table, text)) for text in self._terms()}
        self.lengths_ = {text: float(own.sum() / np.count_nonzero(own)) for text, own in sizes.items()}
        return self

    def _terms(self) -> dict[str, list[str]]:
        """The selected terms of each text that has any."""
        texts, features = self.selection_.text_columns, self.selection_.features
        found = {text: [name for name in features if source_of(name, texts)[0] == text] for text in texts}
        return {text: names for text, names in found.items() if names}

    def _content(self, table: pa.Table) -> pa.Table:
        columns = ColumnVectors(self.selection_.codings)
        return columns.content(table, columns.columns_in(table.column_names, InputOptions(), "The DataFrame", True))

    @in_python()
    def transform(self, X: Any) -> Any:
        """The columns come first, and then the terms of each text. X needs only what was selected."""
        check_is_fitted(self)
        table, selection = _table(X), self.selection_
        if not hasattr(X, "columns") and table.num_columns != self.n_features_in_:
            raise ValueError(
                f"X has {table.num_columns} features, but FeatureVectorizer is expecting {self.n_features_in_} "
                "features as input."
            )
        content, inputs = self._content(table), [own for coding in selection.codings for own in coding.inputs]
        blocks = [slots(own, self.columns_[own.name], content) for own in inputs]
        for text, names in self._terms().items():
            dense, own = self.values == "density", selection.without(set(selection.features).difference(names))
            terms = own.vectorise(table, "count" if dense else self.values)
            blocks.append(densities(terms, lengths(_text(table, text)) / self.lengths_[text]) if dense else terms)
        return self._as_asked(joined(blocks, len(table)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        terms = [name for names in self._terms().values() for name in names]
        return np.array([*(name for own in self.columns_.values() for name in own["names"]), *terms], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"allow_nan": True, "requires_y": True}


def _text(table: pa.Table, name: str) -> pa.Array:
    return content_of(table, [Header(table.column_names).reach(name) or name], as_table=False)


def _table(X: Any) -> pa.Table:
    """The columns of an array are x0, x1 and so on."""
    if hasattr(X, "columns"):
        return as_table(X)
    values = check_array(X, dtype=None, **_ANY_VALUE)
    return pa.table({f"x{at}": as_column(column) for at, column in enumerate(values.T)})
