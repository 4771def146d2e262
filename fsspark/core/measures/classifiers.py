"""Any scikit-learn classifier as the wrapped one."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC

from fsspark.core.arrays import Array
from fsspark.core.measures.confusion import Confusion, Validation
from fsspark.core.measures.rows import Rows
from fsspark.errors import InputError

BUILT_IN = {
    "svm": lambda kind: LinearSVC(dual="auto"),
    "knn": lambda kind: KNeighborsClassifier(
        10, weights="distance", metric="euclidean" if kind == "table" else "cosine"
    ),
}


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


def classifier(name: str, settings: Sequence[str], seed: int, kind: str) -> tuple[list[Any], Any]:
    """The steps that prepare a subset's columns, and the classifier. It is tried once, so that it fails here."""
    try:
        module, _, attribute = name.rpartition(".")
        if name not in BUILT_IN and not isinstance(maker := getattr(import_module(module), attribute), type):
            raise TypeError("it is not a class")
        if name not in BUILT_IN and not (hasattr(maker, "fit") and hasattr(maker, "get_params")):
            raise TypeError("it is not an estimator")
        model = BUILT_IN[name](kind) if name in BUILT_IN else maker()
        if not is_classifier(model):
            raise TypeError("it is not a classifier")
        model.set_params(**({"random_state": seed} if "random_state" in model.get_params() else {}))
        model.set_params(**dict(map(_setting, settings)))
        dense = kind == "table" or not _takes_sparse(model)
        if dense:
            _trial(model, np.asarray)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"--classifier {name} cannot be used: {error}. Give svm, naive-bayes, knn or an import path such as "
            "sklearn.tree.DecisionTreeClassifier, with --classifier-option NAME=VALUE."
        ) from None
    if kind == "table":
        steps = [SimpleImputer(strategy="median", keep_empty_features=True), *[StandardScaler()] * (name in BUILT_IN)]
    elif name in BUILT_IN:
        steps = [MaxAbsScaler() if kind == "sparse" else TfidfTransformer(sublinear_tf=True)]
    else:
        steps = [FunctionTransformer(csr_matrix.toarray)] * dense
    return steps, model


def _trial(model: Any, form: Any) -> None:
    with warnings.catch_warnings(action="ignore"):
        clone(model).fit(form(np.random.default_rng(0).random((60, 3))), np.arange(60) % 2)


def _takes_sparse(model: Any) -> bool:
    try:
        _trial(model, csr_matrix)
    except TypeError:
        return False
    return True


@dataclass(frozen=True)
class Wrapped(Validation):
    steps: list[Any]
    model: Any
    word_counts: tuple[int, ...] | None = None
    """For a table: how many indicators each categorical column becomes, and 0 for a numeric one."""

    def prepare(self, rows: Rows) -> Rows:
        return rows._replace(values=rows.values.astype(np.float64).tocsc()) if self.word_counts is None else rows

    def statistics(self, prepared: Rows, subsets: Sequence[Array], partial: bool) -> Iterator[Confusion]:
        for subset in subsets:
            design = self._design(prepared.values, subset)
            yield reduce(self.add, (self._fold(design, prepared, prepared.folds == fold) for fold in range(self.folds)))

    def _design(self, values: Any, subset: Array) -> Any:
        if not len(subset):
            return np.zeros((values.shape[0], 0))
        if self.word_counts is None:
            return values[:, subset].tocsr()
        sizes = self.word_counts
        return (
            np.hstack([values[:, [at]] == np.arange(sizes[at]) if sizes[at] else values[:, [at]] for at in subset])
            * 1.0
        )

    def _fold(self, design: Any, rows: Rows, tested: Array) -> Confusion:
        labels = rows.labels[~tested]
        target = labels.toarray() if self.multi_label else labels.indices
        model = OneVsRestClassifier(self.model) if self.multi_label else self.model
        model = make_pipeline(*self.steps, model)
        if not design.shape[1] or (target == target[0]).all():
            model = DummyClassifier(strategy="most_frequent")
        try:
            with warnings.catch_warnings(action="ignore"):
                predicted = clone(model).fit(design[~tested], target).predict(design[tested])
        except ValueError as error:
            raise InputError(
                f"The classifier failed on this data: {error} Change it, or --classifier-option."
            ) from None
        predicted = predicted.astype(bool) if self.multi_label else predicted
        return self.confusion(predicted, rows.labels[tested], rows.folds[tested].astype(np.intp))
