"""Any scikit-learn model as the measure of a subset."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from fsspark.errors import InputError
from fsspark.maths.arrays import Array, IntArray, offsets_of
from fsspark.methods.evaluation.confusion import DIRECT_MEASURES, REGRESSION_MEASURES, Confusion, Validation
from fsspark.methods.evaluation.rows import Rows
from fsspark.methods.models.estimators import quietly

SMALLEST_CHANCE = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Wrapped(Validation):
    steps: list[Any]
    model: Any
    indicators: tuple[int, ...] | None = None
    """For a table: how many indicators each categorical column becomes, and 0 for a numeric one."""

    def prepare(self, rows: Rows) -> Rows:
        if self.indicators is None:
            return rows._replace(values=rows.values.astype(np.float64).tocsc())
        return rows._replace(values=rows.values.toarray() * 1.0) if issparse(rows.values) else rows

    def statistics(self, prepared: Rows, subsets: Sequence[Array], partial: bool) -> Iterator[Confusion]:
        for subset in subsets:
            design = self.design(prepared.values, subset)
            models = (
                (fold, self.fit(design, prepared, self.trains(prepared.folds, fold))) for fold in range(self.folds)
            )
            yield reduce(
                self.add, (self.judge(model, design[prepared.folds == fold], prepared, fold) for fold, model in models)
            )

    def design(self, values: Any, subset: Array) -> Any:
        """The model's columns for these features."""
        if not len(subset):
            return np.zeros((values.shape[0], 0))
        if self.indicators is None:
            return values[:, subset].tocsr()
        sizes = self.indicators
        return (
            np.hstack([values[:, [at]] == np.arange(sizes[at]) if sizes[at] else values[:, [at]] for at in subset])
            * 1.0
        )

    def offsets(self, subset: Array) -> IntArray:
        """Where each feature's columns start in its design."""
        return offsets_of([max((self.indicators or ())[at], 1) for at in subset])

    def fit(self, design: Any, rows: Rows, trained: Array) -> Any:
        labels = rows.labels[trained]
        target = rows.target[trained] if self.regresses else labels.toarray() if self.multi_label else labels.indices
        model = make_pipeline(*self.steps, OneVsRestClassifier(self.model) if self.multi_label else self.model)
        if not design.shape[1] or (target == target[0]).all():
            model = DummyRegressor() if self.regresses else DummyClassifier()
        with _failing_clearly():
            return clone(model).fit(design[trained], target)

    def judge(self, model: Any, design: Any, rows: Rows, fold: int) -> Confusion:
        """`design` has the rows of this fold."""
        tested, direct = rows.folds == fold, np.zeros((len(self.names), self.folds))
        labels, truth = rows.labels[tested], rows.target[tested]
        with _failing_clearly():
            predicted = model.predict(design)
            for at, name in enumerate(self.names):
                if name in REGRESSION_MEASURES:
                    direct[at, fold] = (
                        r2_score(truth, predicted) if name == "r2" else np.sqrt(np.mean((truth - predicted) ** 2))
                    )
                elif name in DIRECT_MEASURES:
                    direct[at, fold] = self._of_confidence(name, model, design, labels.toarray())
        predicted = labels.indices if self.regresses else predicted.astype(bool) if self.multi_label else predicted
        return self.confusion(predicted, labels, rows.folds[tested].astype(np.intp))._replace(
            direct=np.nan_to_num(direct)
        )

    def _of_confidence(self, name: str, model: Any, design: Any, truth: Array) -> float:
        """AUC is each class's against the rest, averaged. Log-loss is in nats."""
        if hasattr(model, "predict_proba"):
            found = model.predict_proba(design)
            found = (
                np.column_stack([part[:, -1] * (part.shape[1] > 1) for part in found])
                if isinstance(found, list)
                else found
            )
        elif name == "auc":
            found = model.decision_function(design)
            found = np.column_stack([-found, found]) if found.ndim == 1 else found
        else:
            raise InputError("log-loss needs a model that gives probabilities. Use --classifier linear or trees.")
        scores = np.zeros(truth.shape)
        scores[:, slice(None) if self.multi_label else model.classes_] = found
        if name == "auc":
            mixed = [at for at, column in enumerate(truth.T) if 0 < column.sum() < len(column)]
            return float(np.mean([roc_auc_score(truth[:, at], scores[:, at]) for at in mixed] or [0.5]))
        given = np.where(truth, scores, 1 - scores) if self.multi_label else scores[truth > 0]
        return float(-np.log(np.maximum(given, SMALLEST_CHANCE)).mean())


@contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        with quietly():
            yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The classifier failed on this data: {error} Change it, or --classifier-option.") from None
