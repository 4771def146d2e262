"""Confusion counts, which add over rows, and the metrics that come from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.core.arrays import Array, FloatArray, divide_or_zero, owners


class Confusion(NamedTuple):
    """Shape (folds, classes), and for the last two (folds,)."""

    hits: Array
    predicted: Array
    actual: Array
    right: Array
    rows: Array


Ratio = Callable[[Confusion], tuple[Array, Array]]
RATIOS: dict[str, Ratio] = {
    "f1": lambda counts: (2 * counts.hits, counts.predicted + counts.actual),
    "precision": lambda counts: (counts.hits, counts.predicted),
    "recall": lambda counts: (counts.hits, counts.actual),
}
WRAPPER_MEASURES = ("accuracy", "precision", "recall", "f1-micro", "f1-macro")


@dataclass(frozen=True)
class Validation:
    """What is measured, and how: each of the first `folds` folds is tested by a model of all the other rows."""

    names: tuple[str, ...]
    folds: int
    classes: int
    multi_label: bool

    def confusion(self, predicted: Array, labels: csr_matrix, folds: Array) -> Confusion:
        """From each row's predicted class or, with several labels, its row of flags."""
        shape = (self.folds, self.classes)

        def tally(rows: Array, classes: Array) -> Array:
            return np.bincount(rows * self.classes + classes, None, shape[0] * shape[1]).reshape(shape)

        if self.multi_label:
            owner, (guesser, guess) = owners(labels.indptr), predicted.nonzero()
            hit, true_folds, guess_folds = predicted[owner, labels.indices], folds[owner], folds[guesser]
            right = (np.bincount(owner, ~hit, len(folds)) == 0) & (predicted.sum(axis=1) == np.diff(labels.indptr))
        else:
            right = hit = predicted == labels.indices
            true_folds, guess_folds, guess = folds, folds, predicted
        counts = (
            tally(true_folds[hit], labels.indices[hit]),
            tally(guess_folds, guess),
            tally(true_folds, labels.indices),
        )
        return Confusion(*counts, *(np.bincount(own, None, self.folds) for own in (folds[right], folds)))

    def add(self, one: Confusion, other: Confusion) -> Confusion:
        return Confusion(*map(np.add, one, other))

    def values(self, statistics: Confusion) -> list[float]:
        """Each metric's mean over the folds, as scikit-learn's cross_val_score has it."""
        return [float(self._metric(name, statistics).mean()) for name in self.names]

    def _metric(self, name: str, counts: Confusion) -> FloatArray:
        if name == "accuracy":
            return divide_or_zero(counts.right, counts.rows)
        ratio, _, average = name.partition("-")
        top, bottom = RATIOS[ratio](counts)
        if average == "micro":
            return divide_or_zero(top.sum(axis=1), bottom.sum(axis=1))
        present = self.classes if self.multi_label else np.count_nonzero(counts.predicted + counts.actual, axis=1)
        return divide_or_zero(divide_or_zero(top, bottom).sum(axis=1), present)
