"""Cross-validated naive Bayes with α = 1. The rows are counted once for each fold, and a subset is then a slice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, hstack, vstack

from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray, IntArray, ranges, row_indices
from fsspark.maths.incidence import one_hot
from fsspark.methods.evaluation.confusion import Confusion, Validation
from fsspark.methods.evaluation.rows import Rows

DENSE_CELLS = 1 << 22
"""How much of columns x folds x classes is held at once."""
WORTH_SHARING = 50_000
"""A subset with fewer entries of the data than this is quickest to predict by itself."""


class Training(NamedTuple):
    """What each tested fold's model is trained on. These add over rows."""

    sums: csr_matrix
    """Shape (folds x (classes + 1), columns): the sum of each column in each class, and then over all rows."""
    sizes: FloatArray
    """The training rows in each class and then in all, shape (folds, classes + 1)."""

    @classmethod
    def of(cls, rows: Rows, validation: Validation, offsets: IntArray | None) -> "Training":
        """Return the training sums of one block of rows. A table has the `offsets` of its features' codes."""
        values = _columns(rows, offsets)
        if values.nnz and not values.data.min() >= 0:
            raise InputError("Naive Bayes needs values that are not negative. Choose another --classifier.")
        members = hstack([rows.labels, csr_matrix(np.ones((len(rows.folds), 1)))], "csr")
        members_by_fold = [
            members.multiply(validation.trains(rows.folds, fold)[:, None]) for fold in range(validation.folds)
        ]
        weights = vstack([part.T for part in members_by_fold], "csr")
        return cls(weights @ values, np.asarray(weights.sum(axis=1)).reshape(validation.folds, -1))

    def plus(self, other: "Training") -> "Training":
        """Return the training sums of the rows of both."""
        return Training(self.sums + other.sums, self.sizes + other.sizes)


def _columns(rows: Rows, offsets: IntArray | None) -> csr_matrix:
    """Return terms as they are, and a table as a column for each code, with one more for a value never seen."""
    return rows.values if offsets is None else one_hot(rows.values, offsets)


class Tested(NamedTuple):
    """The rows of the tested folds. Column c of fold f is at c x folds + f, so one product applies every model."""

    values: csc_matrix
    labels: csr_matrix
    folds: Array


@dataclass(frozen=True)
class NaiveBayes(Validation):
    """Naive Bayes as the measure of a subset.

    It is multinomial on terms, categorical on a table (which has `offsets`), and one against the rest with several
    labels.
    """

    training: Training
    offsets: IntArray | None = None

    def prepare(self, rows: Rows) -> Tested:
        """Return the rows of the tested folds, with each column spread into one for each fold."""
        is_tested = rows.folds < self.folds
        values = _columns(rows, self.offsets)[is_tested]
        folds = rows.folds[is_tested].astype(np.intp)
        columns = values.indices.astype(np.int64) * self.folds + folds[row_indices(values.indptr)]
        spread_values = csr_matrix(
            (values.data * 1.0, columns, values.indptr), (len(folds), values.shape[1] * self.folds)
        )
        return Tested(spread_values.tocsc(), rows.labels[is_tested], folds)

    def statistics(self, prepared: Tested, subsets: Sequence[Array], partial: bool) -> Iterator[Confusion]:
        """Yield the confusion counts of each subset on these rows."""
        entries = np.diff(prepared.values.indptr[:: self.folds])
        can_share = self.offsets is None and not self.multi_label and self._dense is not None
        large_flags = [can_share and entries[subset].sum() > WORTH_SHARING for subset in subsets]
        population = _Population(self, prepared, list(compress(subsets, large_flags))) if sum(large_flags) > 3 else None
        for subset, is_large in zip(subsets, large_flags, strict=True):
            predicted = population.predict(subset) if population and is_large else self.predict(prepared, subset)
            yield self.confusion(predicted, prepared.labels, prepared.folds)

    def spread(self, columns: Array) -> Array:
        """Return where these columns are in `Tested.values`, which has each once for every fold."""
        return (columns[:, None] * self.folds + np.arange(self.folds)).ravel()

    def predict(self, prepared: Tested, subset: Array) -> Array:
        """Return each tested row's class by its fold's model of the subset or, with several labels, a row of flags."""
        values, _, folds = prepared
        columns = subset if self.offsets is None else ranges(self.offsets[subset], np.diff(self.offsets)[subset])
        part = values[:, self.spread(columns)]
        has_a_value = np.zeros(len(folds), bool)
        rows = part.indices.astype(np.intp)
        has_a_value[rows] = True
        active_rows = has_a_value.nonzero()[0]
        place = np.empty(len(folds), np.int32)
        place[active_rows] = np.arange(len(active_rows))
        part = csc_matrix((part.data, place.take(rows), part.indptr), (len(active_rows), part.shape[1]))
        predicted = self._decide(self.priors)[folds]
        if len(active_rows):
            totals = self.totals(columns)
            step = max(DENSE_CELLS // self.training.sizes.size, 1)
            if len(columns) <= step:
                evidence = part @ self.weights(columns, totals)
            else:
                evidence = sum(
                    part[:, at * self.folds : (at + step) * self.folds] @ self.weights(columns[at : at + step], totals)
                    for at in range(0, len(columns), step)
                )
            evidence += self.priors.take(folds.take(active_rows), axis=0)
            predicted[active_rows] = self._decide(evidence)
        return predicted

    def _decide(self, scores: FloatArray) -> Array:
        """Return the best class or, with several labels, whether each label's log-odds is positive."""
        return scores > 0 if self.multi_label else scores.argmax(axis=1)

    @cached_property
    def priors(self) -> FloatArray:
        """Return the log prior of each class, or its log-odds with several labels, shape (folds, classes)."""
        sizes = self.training.sizes[:, :-1]
        rows = self.training.sizes[:, -1:]
        with np.errstate(divide="ignore"):
            return np.log(sizes) - np.log(rows - sizes if self.multi_label else rows)

    @cached_property
    def _by_column(self) -> csr_matrix:
        """The training sums, shape (columns, folds x (classes + 1))."""
        return self.training.sums.T.tocsr()

    @cached_property
    def _dense(self) -> FloatArray | None:
        """The same sums as `_by_column` in a dense array, or None if that would be too large."""
        is_small = np.prod(self._by_column.shape) <= DENSE_CELLS
        return self._by_column.toarray() if is_small else None

    def counts(self, columns: Array) -> FloatArray:
        """Return these columns' training sums in each class and then in all, shape (columns, folds, classes + 1)."""
        sums = self._by_column[columns].toarray() if self._dense is None else self._dense[columns]
        return sums.reshape(len(columns), *self.training.sizes.shape)

    def totals(self, columns: Array) -> FloatArray:
        """Return what the counts of a class are out of, in each fold.

        For a table that is its rows, shape (folds, classes + 1). For terms it is its count of the subset's terms, and
        one more column holds the size of the subset, for smoothing.
        """
        if self.offsets is not None:
            return self.training.sizes
        sums = (self._by_column if self._dense is None else self._dense)[columns].sum(axis=0)
        return np.append(
            np.reshape(np.asarray(sums), self.training.sizes.shape), np.full((self.folds, 1), len(columns)), axis=1
        )

    def weights(self, columns: Array, totals: FloatArray) -> FloatArray:
        """Return the smoothed log P(column | class), shape (columns x folds, classes).

        With several labels, log P(column | not the label) is subtracted.
        """
        counts = self.counts(columns)
        classes = self.classes
        smoothing = totals[:, -1:] if self.offsets is None else self._value_counts[columns, None, None]
        weights = np.log(counts[..., :classes] + 1) - np.log(totals[:, :classes] + smoothing)
        if self.multi_label:
            rest, rest_totals = (part[..., classes : classes + 1] - part[..., :classes] for part in (counts, totals))
            weights -= np.log(rest + 1) - np.log(rest_totals + smoothing)
        return weights.reshape(-1, classes)

    @cached_property
    def _value_counts(self) -> Array:
        """Return, for each column of a table, how many values its feature takes in the training rows of any fold."""
        assert self.offsets is not None
        values_seen = np.add.reduceat(np.diff(self._by_column.indptr) > 0, self.offsets[:-1], dtype=np.int64)
        return np.repeat(values_seen, np.diff(self.offsets))


class _Population:
    """Predicts for large subsets of terms that are much alike, as a generation's are.

    The evidence of the terms that most of them hold is summed once, in float32, and each subset then adds and takes
    away the few in which it differs. A row that is too close to call at that precision is worked out in full.
    """

    def __init__(self, model: NaiveBayes, tested: Tested, subsets: Sequence[Array]) -> None:
        self._model = model
        self._folds = tested.folds
        self._values = tested.values.astype(np.float32)
        self._by_row = tested.values.tocsr()
        terms = tested.values.shape[1] // model.folds
        self._common_terms = 2 * np.bincount(np.concatenate(subsets), minlength=terms) > len(subsets)
        self._counts = np.ascontiguousarray(model.counts(np.arange(terms))[..., :-1])
        self._logs = np.log(self._counts + 1)
        self._table = np.append(self._logs, np.ones((terms, model.folds, 1)), axis=2).astype(np.float32)
        self._in_fold = (self._folds == np.arange(model.folds)[:, None]).astype(np.float32)
        self._priors = np.pad(model.priors.T, ((0, 1), (0, 0))).astype(np.float32).take(self._folds, axis=1)
        self._base = np.add(self._priors, self._sums(np.flatnonzero(self._common_terms), 1), order="C")
        largest = np.log(model.totals(np.arange(terms)).max() + terms)
        words = np.asarray(self._by_row.sum(axis=1)).ravel()
        lengths = np.diff(self._by_row.indptr)
        self._doubt = (2.0**-21 * (lengths + 8) * (words + 1) * largest).astype(np.float32)  # bounds the rounding

    def _sums(self, columns: Array, signs: Any) -> Array:
        """Return each row's sums over these columns, shape (classes + 1, rows). A sign of -1 removes a column.

        For each class it is Σ sign x value x log(1 + the class's training count), and the last is Σ sign x value.
        """
        weights = self._table[columns] * np.reshape(signs, (-1, 1, 1)).astype(np.float32)
        return (self._values[:, self._model.spread(columns)] @ weights.reshape(-1, weights.shape[2])).T

    def predict(self, subset: Array) -> Array:
        """Return each tested row's class by its fold's model of the subset."""
        model = self._model
        in_subset = np.zeros(len(self._common_terms), bool)
        in_subset[subset] = True
        changed_terms = np.flatnonzero(in_subset != self._common_terms)
        if len(subset) < len(changed_terms):
            sums = np.add(self._priors, self._sums(subset, 1), order="C")
        else:
            sums = np.add(self._base, self._sums(changed_terms, 2 * in_subset[changed_terms] - 1), order="C")
        log_totals = np.log(np.tensordot(in_subset * 1.0, self._counts, 1) + len(subset))
        evidence = sums[:-1]
        evidence -= log_totals.T.astype(np.float32) @ (self._in_fold * sums[-1])
        is_near_best = (evidence >= evidence.max(axis=0) - self._doubt).view(np.uint8)
        predicted = (is_near_best * np.arange(model.classes, dtype=np.uint16)[:, None]).max(axis=0).astype(np.intp)
        if len(close_rows := np.flatnonzero(is_near_best.sum(axis=0, dtype=np.uint16) != 1)):
            predicted[close_rows] = self._exactly(close_rows, in_subset, log_totals)
        return predicted

    def _exactly(self, rows: Array, in_subset: Array, log_totals: FloatArray) -> Array:
        """Return the classes of these rows under the terms that are `in_subset`, worked out in double precision."""
        part = self._by_row[rows]
        used_columns, places = np.unique(part.indices, return_inverse=True)
        terms, folds = np.divmod(used_columns, self._model.folds)
        weights = (self._logs[terms, folds] - log_totals[folds]) * in_subset[terms, None]
        evidence = csr_matrix((part.data, places, part.indptr), (len(rows), len(used_columns))) @ weights
        return (evidence + self._model.priors[self._folds[rows]]).argmax(axis=1)
