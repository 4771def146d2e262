"""The F statistic, from sums that add over the rows."""

from dataclasses import replace
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, issparse

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents, on_unit_scale
from fsspark.data.effects import design_effects
from fsspark.data.encoder import Encoder
from fsspark.data.features import Features
from fsspark.data.totals import Totals
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, offsets_of, weigh_columns
from fsspark.maths.cutoffs import Cut, by_significance, ranked
from fsspark.maths.incidence import one_hot
from fsspark.maths.independence import tail_under_design
from fsspark.maths.moments import correlations, explained_by_groups, f_statistic, significant
from fsspark.methods.method import Ranked
from fsspark.methods.space import Space


def f_test(data: Dataset, features: Features, cut: Cut) -> Ranked:
    """Rank by the F statistic of ANOVA between a number and classes, or of regression between two numbers.

    In ANOVA, either the number or the classes may be the target.
    """
    if data.options.feature_group and not data.numeric:
        raise InputError("f-test cannot compare a --feature-group with classes. Drop it, or use -m chi2.")
    space = Space.shortlisted(features, labels=True, size=data.options.candidates)
    effects = design_effects(data.corpus, data.design, space.encoder, space.totals)
    space = replace(space, encoder=space.encoder.for_models())
    target = data.corpus.target
    widths = np.array(space.encoder.indicators or np.zeros(len(space), int))
    is_numeric = widths == 0
    (middles, spans) = features.centres(space.names.to_pylist())
    rows_per_unit = space.totals.rows_per_unit
    if target is None and not is_numeric.all():
        journal.warn(
            f"f-test cannot compare the categories of {listing(space.named(np.flatnonzero(~is_numeric)))} with "
            "classes, so they score 0. Use -m chi2."
        )

    def count(encoder: Encoder, documents: Documents, labels: csr_matrix) -> _Sums:
        """Return the sums over one batch of documents."""
        values = encoder.encode(documents.content)
        if not issparse(values):
            codes = values[:, ~is_numeric].astype(np.int64)
            values = ((values - middles) / spans)[:, is_numeric]
        weights = np.ones(len(documents)) if documents.weights is None else documents.weights * rows_per_unit
        if target is None or documents.target is None:
            return _Sums.of(values, weigh_columns(labels.T.tocsr(), weights))
        y = on_unit_scale(documents, target) - 0.5
        powers = csr_matrix(np.stack([y**0, y, y**2]) * weights)
        by_code = (powers @ one_hot(codes, offsets_of(widths[~is_numeric]))).toarray() if not is_numeric.all() else 0.0
        return _Sums.of(values, powers)._replace(by_code=by_code)

    with journal.stage("Summing"):
        sums = space.scan(data.corpus, count).fold(lambda *pair: _Sums(*map(add, *pair)))
    f = np.zeros(len(space))
    p = np.ones(len(space))

    def test(tested: Array, explained: FloatArray, groups: Array, n: Array) -> None:
        """Fill in F and its p-value, under the design's effects, for the features that are `tested`."""
        f[tested], independent_p = f_statistic(explained, groups, n)
        freedom = np.maximum(groups - 1, 1)
        tested_effects = effects.take(tested)
        tested_effects = tested_effects._replace(
            evenness=tested_effects.evenness * _evenness_of_classes(space.totals)
            if target is None
            else tested_effects.evenness
        )
        p[tested] = np.maximum(independent_p, tail_under_design(f[tested] * freedom, freedom, tested_effects))

    test(is_numeric, *(sums.of_classes() if target is None else sums.of_lines()))
    if target is not None and not is_numeric.all():
        test(~is_numeric, *sums.of_categories(offsets_of(widths[~is_numeric])))

    def rank(view: Features, cut: Cut) -> pa.Table:
        """Return what the cut keeps of the ranking of all the features or, for any other view, of the included ones."""
        table = pa.table({"feature": space.names, "score": f, "p_value": p})
        table = table if view is features else table.take(space.included)
        by_p = (
            cut.p_value is not None or bool(data.design.dealings) or (target is not None and not is_numeric.all())
        )  # the degrees of freedom differ
        return cut.apply(by_significance(table) if by_p else ranked(table), len(table))

    return Ranked.of(rank, features, cut)


def _evenness_of_classes(totals: Totals) -> float:
    """Return Satterthwaite's share of the degrees of freedom, where weights give the classes unequal variances."""
    shares = totals.masses / totals.masses.sum()
    variances = 1 / totals.class_rows_per_unit
    squares = variances**2 @ (1 - 2 * shares) + (variances @ shares) ** 2
    return float(significant((variances @ (1 - shares)) ** 2 / squares / (len(shares) - 1)))


_Fit = tuple[FloatArray, Array, Array]
"""For each feature: the share of the variance that is explained, the number of groups, and the number of rows."""


class _Sums(NamedTuple):
    """Weighted sums of the features. Each row is for one weighting: a class, or a power of a numeric target."""

    weights: FloatArray
    absent: csr_matrix
    """The weight of the documents in which a feature is missing."""
    values: csr_matrix
    squares: csr_matrix
    by_code: Any = 0.0

    @classmethod
    def of(cls, values: Any, weights: csr_matrix) -> "_Sums":
        """Return the sums of a batch's values, under each row of `weights`."""
        absent = csr_matrix(values.shape) if issparse(values) else csr_matrix(np.isnan(values))
        values = values * 1.0 if issparse(values) else np.nan_to_num(values)
        squares = weights @ (values.power(2) if issparse(values) else values**2)
        return cls(
            np.asarray(weights.sum(axis=1)).ravel(), weights @ absent, csr_matrix(weights @ values), csr_matrix(squares)
        )

    def of_classes(self) -> _Fit:
        """Return how well the classes explain each numeric feature."""
        sums = self.values.tocoo()
        absent = self.absent.tocoo()
        sizes = self.weights[sums.row] - (
            np.asarray(self.absent[sums.row, sums.col]).ravel() if absent.nnz and sums.nnz else 0
        )
        width = sums.shape[1]
        n = self.weights.sum() - np.bincount(absent.col, absent.data, width)
        groups = np.count_nonzero(self.weights) - np.bincount(
            absent.col, np.isclose(absent.data, self.weights[absent.row], 1e-12, 0), width
        )
        between, total = (np.bincount(sums.col, part, width) for part in (sums.data**2 / sizes, sums.data))
        squares = np.asarray(self.squares.sum(axis=0)).ravel()
        return (explained_by_groups(between, n, total, squares), groups, n)

    def of_lines(self) -> _Fit:
        """Return how well a line in each numeric feature explains the numeric target."""
        n, y, yy = self.weights[:, None] - self.absent.toarray()
        x, xy, _ = self.values.toarray()
        return (correlations(np.stack([n, x, y, self.squares.toarray()[0], yy, xy])) ** 2, np.full(len(n), 2), n)

    def of_categories(self, offsets: IntArray) -> _Fit:
        """Return how well the values of each categorical feature explain the numeric target."""
        sizes, sums, _ = self.by_code
        between, groups = (
            np.add.reduceat(part * 1.0, offsets[:-1]) for part in (divide_or_zero(sums**2, sizes), sizes > 0)
        )
        n, total, squares = self.weights
        return (explained_by_groups(between, n, total, squares), groups, np.full(len(groups), n))
