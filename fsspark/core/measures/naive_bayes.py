"""Cross-validated naive Bayes with α = 1. The rows are counted once for each fold, and a subset is then a slice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix

from fsspark.core.arrays import Array, FloatArray, IntArray, owners, ranges
from fsspark.core.measures.confusion import Confusion, Validation
from fsspark.core.measures.rows import Rows
from fsspark.core.pairwise.incidence import one_hot
from fsspark.errors import InputError


class Training(NamedTuple):
    """What each tested fold's model is trained on. These add over rows."""

    columns: FloatArray
    """Shape (columns, folds, classes): each class's sum of each column."""
    everyone: FloatArray
    """Shape (columns, folds, 1): the same over all rows."""
    sizes: FloatArray
    rows: FloatArray

    @classmethod
    def of(cls, rows: Rows, folds: int, offsets: IntArray | None) -> "Training":
        values = _columns(rows, offsets)
        if values.nnz and not values.data.min() >= 0:
            raise InputError("Naive Bayes needs values that are not negative. Choose another --classifier.")
        trained = [(values[own], rows.labels[own]) for own in (rows.folds != fold for fold in range(folds))]
        return cls(
            np.stack([(x.T @ y).toarray() for x, y in trained], axis=1) * 1.0,
            np.stack([np.asarray(x.sum(axis=0)).T for x, _ in trained], axis=1) * 1.0,
            np.concatenate([np.asarray(y.sum(axis=0)) for _, y in trained]) * 1.0,
            np.array([[x.shape[0]] for x, _ in trained]) * 1.0,
        )

    def plus(self, other: "Training") -> "Training":
        return Training(*map(np.add, self, other))


def _columns(rows: Rows, offsets: IntArray | None) -> csr_matrix:
    """Terms as they are; a table as a column for each code, and one more for a value that was never seen."""
    return rows.values if offsets is None else one_hot(rows.values, offsets)


class Tested(NamedTuple):
    """The rows of the tested folds. Column c of fold f is at c x folds + f, so one product applies every model."""

    values: csc_matrix
    labels: csr_matrix
    folds: Array


@dataclass(frozen=True)
class NaiveBayes(Validation):
    """Multinomial on terms, categorical on a table (which has `offsets`), one against the rest with several labels."""

    training: Training
    offsets: IntArray | None = None

    def prepare(self, rows: Rows) -> Tested:
        tested = rows.folds < self.folds
        values, folds = _columns(rows, self.offsets)[tested], rows.folds[tested].astype(np.intp)
        columns = values.indices.astype(np.int64) * self.folds + folds[owners(values.indptr)]
        spread = csr_matrix((values.data * 1.0, columns, values.indptr), (len(folds), values.shape[1] * self.folds))
        return Tested(spread.tocsc(), rows.labels[tested], folds)

    def statistics(self, prepared: Tested, subsets: Sequence[Array], partial: bool) -> Iterator[Confusion]:
        values, labels, folds = prepared
        priors, place = self._priors, np.empty(len(folds), np.int32)
        without_evidence = self._decide(priors)[folds]
        for subset in subsets:
            columns = subset if self.offsets is None else ranges(self.offsets[subset], np.diff(self.offsets)[subset])
            part = values[:, (columns[:, None] * self.folds + np.arange(self.folds)).ravel()]
            touched, rows = np.zeros(len(folds), bool), part.indices.astype(np.intp)
            touched[rows] = True
            active = touched.nonzero()[0]
            place[active] = np.arange(len(active))
            part = csc_matrix((part.data, place.take(rows), part.indptr), (len(active), part.shape[1]))
            predicted = without_evidence.copy()
            if len(active):
                evidence = part @ self._weights(columns).reshape(-1, self.classes)
                evidence += priors.take(folds.take(active), axis=0)
                predicted[active] = self._decide(evidence)
            yield self.confusion(predicted, labels, folds)

    def _decide(self, scores: FloatArray) -> Array:
        return scores > 0 if self.multi_label else scores.argmax(axis=1)

    @cached_property
    def _priors(self) -> FloatArray:
        sizes, rows = self.training.sizes, self.training.rows
        with np.errstate(divide="ignore"):
            return np.log(sizes) - np.log(rows - sizes if self.multi_label else rows)

    def _weights(self, columns: Array) -> FloatArray:
        """log P(column | class), or its excess over the rest's; shape (columns, folds, classes)."""
        training = self.training
        own = self._likelihoods(columns, training.columns[columns], training.sizes)
        if not self.multi_label:
            return own
        rest = training.everyone[columns] - training.columns[columns]
        return own - self._likelihoods(columns, rest, training.rows - training.sizes)

    def _likelihoods(self, columns: Array, counts: FloatArray, sizes: FloatArray) -> FloatArray:
        totals = (counts + 1).sum(axis=0) if self.offsets is None else sizes + self._value_counts[columns, None, None]
        return np.log(counts + 1) - np.log(totals)

    @cached_property
    def _value_counts(self) -> Array:
        """For each column of a table, how many values its feature takes in the training rows of any fold."""
        assert self.offsets is not None
        seen = np.add.reduceat(self.training.everyone.any(axis=(1, 2)), self.offsets[:-1], dtype=np.int64)
        return np.repeat(seen, np.diff(self.offsets))
