"""scikit-learn models by name, by import path or as objects, and the steps that prepare their columns."""

import ast
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler

from fsspark.errors import InputError
from fsspark.process_settings import WARNING_FILTERS


class BuiltIn(NamedTuple):
    """A model that has a name of ours: what makes it for classes and for a number, and its settings."""

    classifier: Callable[..., Any]
    regressor: Callable[..., Any] | None
    settings: dict[str, Any]
    scaled: bool = True
    """Whether it gets standardised numbers, or tf-idf."""


BUILT_IN = {
    "svm": BuiltIn(svm.LinearSVC, partial(svm.LinearSVR, loss="squared_epsilon_insensitive"), {"dual": "auto"}),
    "linear": BuiltIn(partial(linear_model.LogisticRegression, max_iter=1000), linear_model.Ridge, {}),
    "knn": BuiltIn(
        neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor, {"n_neighbors": 10, "weights": "distance"}
    ),
    "trees": BuiltIn(ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor, {}, scaled=False),
    "forest": BuiltIn(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, {"max_depth": 7}, scaled=False),
    "naive-bayes": BuiltIn(naive_bayes.MultinomialNB, None, {}, scaled=False),
}


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a model's own warnings, such as of convergence, which would come for every subset and fold."""
    with WARNING_FILTERS:
        warnings.filterwarnings("ignore", module=r"(sklearn|scipy|numpy|fsspark\.methods\.models\.wrapped)\b")
        yield


def _setting(text: str) -> tuple[str, Any]:
    """Parse NAME=VALUE. The value is a Python literal where it can be, and otherwise text."""
    name, _, value = text.partition("=")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


def _made(classifier: Any, dense: bool, regresses: bool) -> Any:
    """Return a new, unfitted model from a built-in name, an import path or an estimator."""
    if not isinstance(classifier, str):
        return clone(classifier)
    if classifier in BUILT_IN:
        maker = BUILT_IN[classifier].regressor if regresses else BUILT_IN[classifier].classifier
        if maker is None:
            raise TypeError("it cannot predict a number")
        distance = {"metric": "euclidean" if dense else "cosine"} if classifier == "knn" else {}
        return maker(**BUILT_IN[classifier].settings, **distance)
    module, _, attribute = classifier.rpartition(".")
    model_class = getattr(import_module(module), attribute)
    if not (isinstance(model_class, type) and hasattr(model_class, "fit") and hasattr(model_class, "get_params")):
        raise TypeError("it is not the class of an estimator")
    return model_class()


def model_of(
    classifier: Any, settings: Sequence[str], seed: int, dense: bool, frequencies: bool, regresses: bool
) -> tuple[list[Any], Any]:
    """Return the steps that prepare a subset's columns, and the model. It is tried once, so that it fails here."""
    try:
        model = _made(classifier, dense, regresses)
        if not (is_regressor if regresses else is_classifier)(model):
            raise TypeError("it is not a regressor, which r2 and rmse need" if regresses else "it is not a classifier")
        model.set_params(
            **{
                name: seed
                for name, value in model.get_params().items()
                if name.endswith("random_state") and value is None
            }
        )
        model.set_params(**dict(map(_setting, settings)))
        needs_dense = dense or not _takes_sparse(model)
        if needs_dense and not (isinstance(classifier, str) and classifier in BUILT_IN and not settings):
            _trial(model, np.asarray)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"--classifier {classifier!r} cannot be used: {error}. Give {', '.join(BUILT_IN)} or an import path "
            "such as sklearn.tree.DecisionTreeClassifier, with --classifier-option NAME=VALUE."
        ) from None
    is_scaled = isinstance(classifier, str) and classifier in BUILT_IN and BUILT_IN[classifier].scaled
    if dense:
        return [SimpleImputer(strategy="median", keep_empty_features=True), *[StandardScaler()] * is_scaled], model
    if is_scaled:
        return [TfidfTransformer(sublinear_tf=True) if frequencies else MaxAbsScaler()], model
    return [FunctionTransformer(csr_matrix.toarray)] * needs_dense, model


def _trial(model: Any, form: Any) -> None:
    """Fit a copy of the model to a little random data, which `form` makes dense or sparse."""
    with quietly():
        clone(model).fit(form(np.random.default_rng(0).random((60, 3))), np.arange(60) % 2)


def _takes_sparse(model: Any) -> bool:
    """Return whether the model can be fitted to a sparse matrix."""
    try:
        _trial(model, csr_matrix)
    except TypeError:
        return False
    return True
