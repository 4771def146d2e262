"""What the scikit-learn estimators share: from X, y and their parameters to a selection."""

from inspect import signature
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import validation
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from fsspark import api, journal
from fsspark.data.layout import content_of
from fsspark.data.memory import as_column, as_table
from fsspark.data.names import Header
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import flags
from fsspark.messages import in_python
from fsspark.methods import registry
from fsspark.methods.selecting import method_name
from fsspark.options import SPECS, Options
from fsspark.selection import Selection

LABEL = "fsspark label"
WEIGHT = "fsspark weight"


class Selector(BaseEstimator):
    """The base of the estimators, which turns X, y and the parameters into a call of `select` or `search`."""

    options: dict[str, Any] | None

    @in_python()
    def _select(self, features: pa.Table, y: Any, sample_weight: Any, **reading: Any) -> Selection:
        """Return the selection from this table of features. `reading` holds keywords of `fsspark.read`."""
        parameters = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name not in ("options", "values", "text") and not (name == "tokenizer" and callable(value))
        }
        parameters = {name: value for name, value in parameters.items() if value is not None} | (self.options or {})
        if parameters.get("engine") not in (None, "embedded"):
            raise InputError(f"{type(self).__name__} runs embedded. Drop --engine, or use fsspark.ml on Spark.")
        default_k = signature(type(self)).parameters["k"].default
        has_another_cut = parameters.keys() & {"percent", "threshold", "p_value", "strategy"}
        if has_another_cut and parameters.get("k") == default_k and "k" not in (self.options or {}):
            parameters.pop("k", None)
        if y is None and (
            "strategy" in parameters or registry.METHODS[method_name(Options().updated(**reading | parameters))].labels
        ):
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if y is not None:
            check_consistent_length(range(len(features)), y)
            features = features.append_column(LABEL, _labels(y))
            reading = reading | {"label_column": LABEL}
        if sample_weight is not None:
            weights = _weights(sample_weight, len(features))
            features = features.append_column(WEIGHT, weights)
            reading = reading | {"weight_column": WEIGHT}
        reading_options = {name for name in parameters if name in SPECS and SPECS[name].group in ("input", "run")}
        keywords: Any = reading | {name: parameters.pop(name) for name in reading_options} | {"engine": "embedded"}
        corpus = api.read(features, **keywords)
        with journal.recording(_AllMayBeKept()):
            return api.search(corpus, **parameters) if "strategy" in parameters else api.select(corpus, **parameters)

    def _as_asked(self, matrix: csr_matrix) -> Any:
        """Return the matrix as it is, or dense where `set_output` asks for a frame."""
        return matrix if self._output() == "default" else matrix.toarray()

    def _output(self) -> str:
        """Return the kind of table that `set_output` asks for."""
        return str(getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"]))


class _AllMayBeKept(journal.Listener):
    """A listener that does not warn when k exceeds the features, as is usual in a scikit-learn pipeline."""

    def warn(self, message: str, category: type[journal.FsSparkWarning]) -> None:
        """Issue the warning, unless it is that there are too few features."""
        if category is not journal.TooFewFeaturesWarning:
            super().warn(message, category)


def _labels(y: Any) -> pa.Array:
    """Return y as an Arrow column. It may hold labels, lists of labels, or a matrix of indicators."""
    if isinstance(y, list) and y and isinstance(y[0], list | tuple | set) and len({*map(len, y)}) > 1:
        return pa.array([list(labels) for labels in y])
    is_categorical = str(getattr(y, "dtype", "")).lower().startswith(("categor", "enum"))
    y = y.toarray() if issparse(y) else np.asarray(y)
    if y.dtype.names:
        raise InputError(
            f"y has the fields {listing(y.dtype.names)}, as a survival outcome does, and a label must be one value. "
            "Give one of its fields."
        )
    if y.ndim == 2 and y.shape[1] > 1:
        if y.dtype.kind in "biuf" and np.isin(y, (-1, 1)).all():
            y = y > 0
        elif y.dtype.kind in "iuf" and (kind := type_of_target(y)) != "multilabel-indicator":
            raise ValueError(f"y is {kind}: it has several targets. Fit a selector to each of its columns.")
        return pa.array(y.tolist())
    y = column_or_1d(y, warn=True)
    labels = as_column(y)
    are_strings = not labels.type.equals(pa.null()) and all(
        isinstance(label, str) for label in y[flags(labels.is_valid())]
    )
    return labels.dictionary_encode() if is_categorical or are_strings else labels


def _weights(sample_weight: Any, rows: int) -> pa.Array:
    """Return `sample_weight` as an Arrow column with a weight for each row. Raise if the weights are bad."""
    weights = np.asarray(np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight, np.float64)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight has the shape {weights.shape}, and must have one number for each of {rows:,} rows."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("Each sample_weight must be a finite number that is not negative, and not all may be zero.")
    return pa.array(weights)


def check_order(X: Any, y: Any) -> None:
    """Warn if X and y have one index in different orders: rows are paired by position, as in all of scikit-learn."""
    if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index) and set(X.index) == set(y.index):
        journal.warn(
            "The indexes of X and y differ in order, and rows are paired by position. To pair them by index, "
            "pass y.loc[X.index]."
        )


ANY_VALUE = {next(name for name in signature(check_array).parameters if name.endswith("_all_finite")): False}


def note_columns(estimator: Any, X: Any, fitting: bool = True) -> None:
    """Note the number and the names of the columns or, after fitting, check them.

    scikit-learn 1.6 turned the method for that into a function.
    """
    if hasattr(validation, "validate_data"):
        validation.validate_data(estimator, X, skip_check_array=True, reset=fitting)
    else:
        estimator._validate_data(X, cast_to_ndarray=False, reset=fitting)


def input_names(estimator: Any, input_features: Any) -> list[str]:
    """Return the names of the fitted columns. Raise if `input_features` is given and does not fit them."""
    return list(OneToOneFeatureMixin.get_feature_names_out(estimator, input_features))


def documents_of(X: Any) -> pa.Array:
    """Return X as an Arrow column of documents. X is a sequence of them, or a table of columns of text."""
    if isinstance(X, str):
        raise ValueError("Give a list of documents, not a single one.")
    if hasattr(X, "columns"):
        table = as_table(X)
        return content_of(table, table.column_names, as_table=False)
    return as_column(X if hasattr(X, "__len__") else list(X))


def text_of(table: pa.Table, name: str) -> pa.Array:
    """Return the table's column of this name, or the field at this path, as text or tokens."""
    return content_of(table, [Header(table.column_names).reach(name) or name], as_table=False)


def table_of(X: Any) -> pa.Table:
    """Return X as an Arrow table. The columns of an array are named x0, x1 and so on."""
    if hasattr(X, "columns"):
        return as_table(X)
    values = check_array(X, dtype=None, **ANY_VALUE)
    return pa.table({f"x{at}": as_column(column) for at, column in enumerate(values.T)})
