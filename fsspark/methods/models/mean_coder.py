"""A step that puts the target's mean in place of each value of a category."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from fsspark.maths.arrays import Array, FloatArray

FOLDS = 5
PRIOR_ROWS = 10


def _means(codes: Array, target: FloatArray, size: int) -> FloatArray:
    """Return the target's mean for each code, drawn towards the overall mean, shape (size + 1,).

    The last entry is the overall mean itself, for a value that was never seen.
    """
    return (np.bincount(codes, target, size + 1) + PRIOR_ROWS * target.mean()) / (
        np.bincount(codes, None, size + 1) + PRIOR_ROWS
    )


class MeanCoder(TransformerMixin, BaseEstimator):
    """Target encoding, cross-fitted.

    A training row gets the means of other rows, so a value that tells nothing looks no better than noise. `slots` has a
    row for each category, which lists the columns of X that hold its codes and will hold its means. Unless the target
    is `numeric`, those columns are for the largest classes.
    """

    def __init__(self, slots: Array, numeric: bool) -> None:
        self.slots = slots
        self.numeric = numeric

    def fit(self, X: FloatArray, y: Any) -> "MeanCoder":
        """Learn each code's means, and return self."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: FloatArray, y: Any = None, **_: Any) -> FloatArray:
        """Learn each code's means, and return X with each code replaced by its mean in the other folds."""
        targets = y[:, None] if self.numeric else y if y.ndim == 2 else y[:, None] == np.unique(y)
        targets = targets[:, np.resize(np.argsort(-targets.sum(axis=0), kind="stable"), self.slots.shape[1])] * 1.0
        result = X.copy()
        folds = np.arange(len(X)) % FOLDS
        self.means_ = {}
        for category_slots in self.slots:
            codes = X[:, category_slots[0]].astype(np.intp)
            for slot, target in zip(category_slots.tolist(), targets.T, strict=True):
                self.means_[slot] = _means(codes, target, size := int(codes.max()) + 1)
                for in_fold in (folds == fold for fold in range(min(FOLDS, len(X)))):
                    result[in_fold, slot] = _means(codes[~in_fold], target[~in_fold], size)[codes[in_fold]]
        return result

    def transform(self, X: FloatArray) -> FloatArray:
        """Return X with each code replaced by its mean in the training rows."""
        result = X.copy()
        for slot, means in self.means_.items():
            result[:, slot] = means.take(X[:, slot].astype(np.intp), mode="clip")
        return result
