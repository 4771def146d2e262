"""Confusion counts, which add over rows, and the metrics that come from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, row_indices
from fsspark.methods.evaluation.folds import trains_without_its_subjects


class Confusion(NamedTuple):
    """Counts of predictions. The first three have the shape (folds, classes), and `right` and `rows` (folds,)."""

    hits: Array
    predicted: Array
    actual: Array
    right: Array
    rows: Array
    direct: Any = 0.0
    """Shape (measures, folds): the values of the measures that do not come from counts."""


Ratio = Callable[[Confusion], tuple[Array, Array]]
RATIOS: dict[str, Ratio] = {
    "f1": lambda counts: (2 * counts.hits, counts.predicted + counts.actual),
    "precision": lambda counts: (counts.hits, counts.predicted),
    "recall": lambda counts: (counts.hits, counts.actual),
}
REGRESSION_MEASURES = ("r2", "rmse")
DIRECT_MEASURES = ("average-precision", "auc", "log-loss", *REGRESSION_MEASURES)
WRAPPER_MEASURES = ("accuracy", "precision", "recall", "f1-micro", "f1-macro", *DIRECT_MEASURES)
LOWER_IS_BETTER = ("inconsistency", "log-loss", "rmse")


@dataclass(frozen=True)
class Validation:
    """What is measured, and how: each of the first `folds` folds is tested by a model of all the other rows."""

    names: tuple[str, ...]
    folds: int
    classes: int
    multi_label: bool
    in_time: bool
    """Whether the folds are periods, newest first. Each is then tested by a model of the older ones."""
    by_class: bool
    """Whether the F1 of each class follows the measures."""
    by_subject: bool = field(default=False, kw_only=True)
    """Whether each period holds back some subjects too, as `Periods` does."""

    @property
    def regresses(self) -> bool:
        """Whether the measures are for a numeric target."""
        return self.names[0] in REGRESSION_MEASURES

    def trains(self, folds: Array, fold: int) -> Array:
        """Return which rows the model of a fold learns from."""
        if self.by_subject:
            return trains_without_its_subjects(folds, fold)
        return folds > fold if self.in_time else folds != fold

    def confusion(self, predicted: Array, labels: csr_matrix, folds: Array, weights: Array | None = None) -> Confusion:
        """Return the confusion counts, from each row's predicted class or, with several labels, its row of flags."""

        def tally(rows: Array | slice, classes: Array, wanted: Array | None = None) -> Array:
            """Return the weight of these rows, or of the `wanted` among them, shape (folds, classes)."""
            row_weights = wanted if weights is None else weights[rows] * (1 if wanted is None else wanted)
            cells = np.bincount(folds[rows] * self.classes + classes, row_weights, self.folds * self.classes)
            return cells.astype(np.int64, copy=False).reshape(self.folds, self.classes)

        all_rows = slice(None)
        if not self.multi_label:
            hits = tally(all_rows, predicted, predicted == labels.indices)
            actual = tally(all_rows, labels.indices)
            return Confusion(hits, tally(all_rows, predicted), actual, hits.sum(axis=1), actual.sum(axis=1))
        label_rows = row_indices(labels.indptr)
        (predicted_rows, predicted_classes) = predicted.nonzero()
        is_hit = predicted[label_rows, labels.indices]
        is_right = (np.bincount(label_rows, ~is_hit, len(folds)) == 0) & (
            predicted.sum(axis=1) == np.diff(labels.indptr)
        )
        return Confusion(
            tally(label_rows, labels.indices, is_hit),
            tally(predicted_rows, predicted_classes),
            tally(label_rows, labels.indices),
            *(tally(all_rows, 0 * folds, mask)[:, 0] for mask in (is_right, None)),
        )

    def add(self, one: Confusion, other: Confusion) -> Confusion:
        """Return the sum of two sets of counts."""
        return Confusion(*map(np.add, one, other))

    def values(self, statistics: Confusion) -> list[float]:
        """Return each metric's mean over the folds, as cross_val_score has it, and then any F1 by class."""
        by_class = divide_or_zero(*RATIOS["f1"](statistics)).mean(axis=0).tolist() if self.by_class else []
        return [float(self._metric(name, statistics).mean()) for name in self.names] + by_class

    def _metric(self, name: str, counts: Confusion) -> FloatArray:
        """Return a metric's value in each fold."""
        if name in DIRECT_MEASURES:
            return np.asarray(counts.direct[self.names.index(name)])
        if name == "accuracy":
            return divide_or_zero(counts.right, counts.rows)
        ratio, _, average = name.partition("-")
        top, bottom = RATIOS[ratio](counts)
        if average == "micro":
            return divide_or_zero(top.sum(axis=1), bottom.sum(axis=1))
        classes_present = (
            self.classes if self.multi_label else np.count_nonzero(counts.predicted + counts.actual, axis=1)
        )
        return divide_or_zero(divide_or_zero(top, bottom).sum(axis=1), classes_present)
