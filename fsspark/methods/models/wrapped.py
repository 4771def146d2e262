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
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from fsspark.errors import InputError
from fsspark.maths.arrays import Array, IntArray, offsets_of
from fsspark.methods.evaluation.confusion import DIRECT_MEASURES, REGRESSION_MEASURES, Confusion, Validation
from fsspark.methods.evaluation.rows import Rows
from fsspark.methods.models.estimators import quietly
from fsspark.methods.models.mean_coder import MeanCoder
from fsspark.methods.models.slots import Slots

SMALLEST_CHANCE = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Wrapped(Validation):
    steps: list[Any]
    model: Any
    slots: Slots | None = None
    """For a table."""

    def prepare(self, rows: Rows) -> Rows:
        if self.slots is None:
            return rows._replace(values=rows.values.astype(np.float64).tocsc())
        return rows._replace(values=rows.values.toarray() * 1.0) if issparse(rows.values) else rows

    def statistics(self, prepared: Rows, subsets: Sequence[Array], partial: bool) -> Iterator[Confusion]:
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
        """The model's columns for these features."""
        if not len(subset):
            return np.zeros((values.shape[0], 0))
        return values[:, subset].tocsr() if self.slots is None else self.slots.design(values, subset)

    def offsets(self, subset: Array) -> IntArray:
        """Where each feature's columns start in its design."""
        assert self.slots is not None
        return offsets_of(self.slots.widths[subset])

    def fit(self, design: Any, subset: Array, rows: Rows, trained: Array) -> Any:
        labels = rows.labels[trained]
        target = rows.target[trained] if self.regresses else labels.toarray() if self.multi_label else labels.indices
        means = self.slots.mean_slots(subset) if self.slots and len(subset) else np.zeros(0)
        steps = [MeanCoder(means, self.regresses)] * bool(means.size) + self.steps
        model = make_pipeline(*steps, OneVsRestClassifier(self.model) if self.multi_label else self.model)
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
        """Each class is set against the rest, and they are averaged; but of two, average precision is the rarer's.

        Log-loss is in nats.
        """
        if hasattr(model, "predict_proba"):
            found = model.predict_proba(design)
            found = (
                np.column_stack([part[:, -1] * (part.shape[1] > 1) for part in found])
                if isinstance(found, list)
                else found
            )
        elif name != "log-loss":
            found = model.decision_function(design)
            found = np.column_stack([-found, found]) if found.ndim == 1 else found
        else:
            raise InputError("log-loss needs a model that gives probabilities. Use --classifier linear or trees.")
        scores = np.zeros(truth.shape)
        scores[:, slice(None) if self.multi_label else model.classes_] = found
        mixed = [at for at, column in enumerate(truth.T) if 0 < column.sum() < len(column)]
        if name == "average-precision":
            mixed = (
                [int(truth.sum(axis=0).argmin())] if len(mixed) == 2 == self.classes and not self.multi_label else mixed
            )
            return float(np.mean([average_precision_score(truth[:, at], scores[:, at]) for at in mixed] or [0.0]))
        if name == "auc":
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
