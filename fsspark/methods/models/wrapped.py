"""Any scikit-learn model as the measure of a subset.

A slot is one column of the model's design matrix.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack, issparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from fsspark.errors import InputError
from fsspark.maths.arrays import Array, IntArray, offsets_of
from fsspark.methods.evaluation.confusion import DIRECT_MEASURES, REGRESSION_MEASURES, Confusion, Validation
from fsspark.methods.evaluation.rows import Rows
from fsspark.methods.models.estimators import quietly
from fsspark.methods.models.mean_coder import MeanCoder
from fsspark.methods.models.slots import Slots

SMALLEST_CHANCE = np.finfo(np.float64).eps
_OF_RANKS = {"average-precision": (average_precision_score, 0.0), "auc": (roc_auc_score, 0.5)}


@dataclass(frozen=True)
class Wrapped(Validation):
    """A measure that fits and judges a scikit-learn model for each subset and fold."""

    steps: list[Any]
    model: Any
    slots: Slots | None = None
    """How a table's columns become the model's. It is None for terms."""
    term_steps: list[Any] | None = None
    """The steps that prepare the terms beside a table's columns. The terms follow those in a sparse design."""

    def prepare(self, rows: Rows) -> Rows:
        """Return the rows with their values in the form from which a subset's columns are quickest to take."""
        if self.slots is None or self.term_steps is not None:
            return rows._replace(values=rows.values.astype(np.float64).tocsc())
        return rows._replace(values=rows.values.toarray() * 1.0) if issparse(rows.values) else rows

    def statistics(self, prepared: Rows, subsets: Sequence[Array], partial: bool) -> Iterator[Confusion]:
        """Yield each subset's confusion counts and direct measures, from a model fitted for each fold."""
        for subset in subsets:
            design = self.design(prepared.values, subset)
            models = (
                (fold, self.fit(design, subset, prepared, self.trains(prepared.folds, fold)))
                for fold in range(self.folds)
            )
            yield reduce(
                self.add, (self.judge(model, design[prepared.folds == fold], prepared, fold) for fold, model in models)
            )

    def design(self, values: Any, subset: Array) -> Any:
        """Return the model's design matrix for these features."""
        if not len(subset):
            return np.zeros((values.shape[0], 0))
        if self.slots is None:
            return values[:, subset].tocsr()
        terms = self.slots.terms[subset]
        columns = self.slots.design(values, subset[~terms])
        return hstack([csr_matrix(columns), values[:, subset[terms]]], "csr") if terms.any() else columns

    def offsets(self, subset: Array) -> IntArray:
        """Return where each feature's columns start in the subset's design matrix."""
        assert self.slots is not None
        return offsets_of(self.slots.widths[subset])

    def fit(self, design: Any, subset: Array, rows: Rows, trained: Array) -> Any:
        """Return a model fitted to the `trained` rows. It is a constant one if there is no feature or no variation."""
        labels = rows.labels[trained]
        target = rows.target[trained] if self.regresses else labels.toarray() if self.multi_label else labels.indices
        weights = None if rows.weights is None else rows.weights[trained] / max(rows.weights[trained].mean(), 1)
        fit_params = (
            {} if weights is None or not has_fit_parameter(self.model, "sample_weight") else {"sample_weight": weights}
        )
        weighted_targets = target if weights is None else target[weights > 0]
        with _failing_clearly():
            if not design.shape[1] or (weighted_targets == weighted_targets[:1]).all():
                return (DummyRegressor() if self.regresses else DummyClassifier()).fit(
                    design[trained], target, **fit_params
                )
            steps = clone(make_pipeline(*self._steps(subset), "passthrough"))
            model_input = steps.fit_transform(design[trained], target)
            model = clone(self.model)
            with config_context(enable_metadata_routing=self.multi_label and bool(fit_params)):
                if self.multi_label:
                    model = OneVsRestClassifier(model.set_fit_request(sample_weight=True) if fit_params else model)
                model.fit(model_input, target, **fit_params)
            return make_pipeline(*(step for _, step in steps.steps[:-1]), model)

    def _steps(self, subset: Array) -> list[Any]:
        """Return the steps that prepare this subset's design matrix for the model."""
        if self.slots is None:
            return self.steps
        columns = subset[~self.slots.terms[subset]]
        means = self.slots.mean_slots(columns)
        width = int(self.slots.widths[columns].sum())
        steps = [MeanCoder(means, self.regresses)] * bool(means.size) + self.steps
        if len(columns) == len(subset):
            return steps
        parts = [(make_pipeline(FunctionTransformer(csr_matrix.toarray), *steps), slice(width))] * bool(width)
        terms = make_pipeline(*self.term_steps) if self.term_steps else "passthrough"
        return [make_column_transformer(*parts, (terms, slice(width, None)), sparse_threshold=1)]

    def judge(self, model: Any, design: Any, rows: Rows, fold: int) -> Confusion:
        """Return the model's confusion counts and direct measures on a fold. `design` has only that fold's rows."""
        is_tested = rows.folds == fold
        direct_values = np.zeros((len(self.names), self.folds))
        labels = rows.labels[is_tested]
        truth = rows.target[is_tested]
        weights = None if rows.weights is None else rows.weights[is_tested]
        with _failing_clearly():
            predicted = model.predict(design)
            for at, name in enumerate(self.names):
                if name in REGRESSION_MEASURES:
                    r2 = r2_score(truth, predicted, sample_weight=weights)
                    direct_values[at, fold] = (
                        r2 if name == "r2" else np.sqrt(np.average((truth - predicted) ** 2, weights=weights))
                    )
                elif name in DIRECT_MEASURES:
                    direct_values[at, fold] = self._of_confidence(name, model, design, labels.toarray(), weights)
        predicted = labels.indices if self.regresses else predicted.astype(bool) if self.multi_label else predicted
        return self.confusion(predicted, labels, rows.folds[is_tested].astype(np.intp), weights)._replace(
            direct=np.nan_to_num(direct_values)
        )

    def _of_confidence(self, name: str, model: Any, design: Any, truth: Array, weights: Array | None) -> float:
        """Return the average precision, the AUC or the log-loss, in nats, from the model's confidence.

        Each class is set against the rest, and they are averaged; but of two, average precision is the rarer's.
        """
        if hasattr(model, "predict_proba"):
            confidence = model.predict_proba(design)
            confidence = (
                np.column_stack([part[:, -1] * (part.shape[1] > 1) for part in confidence])
                if isinstance(confidence, list)
                else confidence
            )
        elif name != "log-loss":
            confidence = model.decision_function(design)
            confidence = np.column_stack([-confidence, confidence]) if confidence.ndim == 1 else confidence
        else:
            raise InputError("log-loss needs a model that gives probabilities. Use --classifier linear or trees.")
        scores = np.zeros(truth.shape)
        scores[:, slice(None) if self.multi_label else model.classes_] = confidence
        weights = np.ones(len(truth)) if weights is None else weights / max(weights.mean(), 1)
        judged_classes = [at for at, column in enumerate(truth[weights > 0].T) if 0 < column.sum() < len(column)]
        if name == "average-precision" and len(judged_classes) == 2 == self.classes and not self.multi_label:
            judged_classes = [int((weights @ truth).argmin())]
        if name in _OF_RANKS:
            metric, of_a_guess = _OF_RANKS[name]
            return float(
                np.mean(
                    [metric(truth[:, at], scores[:, at], sample_weight=weights) for at in judged_classes]
                    or [of_a_guess]
                )
            )
        chances_of_truth = np.where(truth, scores, 1 - scores) if self.multi_label else scores[truth > 0][:, None]
        return float(np.average(-np.log(np.maximum(chances_of_truth, SMALLEST_CHANCE)).mean(axis=1), weights=weights))


@contextmanager
def _failing_clearly() -> Iterator[None]:
    """Silence a model's warnings, and turn its ValueError into an InputError."""
    try:
        with quietly():
            yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The classifier failed on this data: {error} Change it, or --classifier-option.") from None
