"""A step that puts the target's mean in place of each value of a category."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from fsspark.maths.arrays import Array, FloatArray

FOLDS = 5
PRIOR_ROWS = 10


def _means(codes: Array, aim: FloatArray, size: int) -> FloatArray:
    """Drawn towards the overall mean, which the last one is: that of a value never seen."""
    return (np.bincount(codes, aim, size + 1) + PRIOR_ROWS * aim.mean()) / (
        np.bincount(codes, None, size + 1) + PRIOR_ROWS
    )


class MeanCoder(TransformerMixin, BaseEstimator):
    """A training row gets the means of other rows, so a value that tells nothing looks no better than noise.

    `slots` has a row for each category. Unless the target is `numeric`, its columns are for the largest classes.
    """

    def __init__(self, slots: Array, numeric: bool) -> None:
        self.slots = slots
        self.numeric = numeric

    def fit(self, X: FloatArray, y: Any) -> "MeanCoder":
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: FloatArray, y: Any = None, **_: Any) -> FloatArray:
        target_loadings = y[:, None] if self.numeric else y if y.ndim == 2 else y[:, None] == np.unique(y)
        target_loadings = (
            target_loadings[:, np.resize(np.argsort(-target_loadings.sum(axis=0), kind="stable"), self.slots.shape[1])]
            * 1.0
        )
        coded = X.copy()
        folds = np.arange(len(X)) % FOLDS
        self.means_ = {}
        for own in self.slots:
            codes = X[:, own[0]].astype(np.intp)
            for slot, aim in zip(own.tolist(), target_loadings.T, strict=True):
                self.means_[slot] = _means(codes, aim, size := int(codes.max()) + 1)
                for held in (folds == fold for fold in range(min(FOLDS, len(X)))):
                    coded[held, slot] = _means(codes[~held], aim[~held], size)[codes[held]]
        return coded

    def transform(self, X: FloatArray) -> FloatArray:
        coded = X.copy()
        for slot, means in self.means_.items():
            coded[:, slot] = means.take(X[:, slot].astype(np.intp), mode="clip")
        return coded
