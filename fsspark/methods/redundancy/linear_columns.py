"""A linear model of a table's columns. Numbers are standardised, with the median for a missing one. A category is its
indicators.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, hstack

from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.data.features import Features
from fsspark.errors import InputError
from fsspark.maths.arrays import FloatArray, IntArray, divide_or_zero, offsets_of
from fsspark.maths.incidence import one_hot
from fsspark.methods.redundancy.groups import GroupedLeastSquares
from fsspark.methods.space import Space


class _Covariances(NamedTuple):
    """The centred products of the columns with each other and with the targets, and the features' offsets."""

    gram: FloatArray
    cross: FloatArray
    spread: FloatArray
    """The variance of each target."""
    offsets: IntArray


def _covariances(
    data: Dataset, features: Features, space: Space, targets_of: Callable[[Documents, csr_matrix], csr_matrix]
) -> _Covariances:
    """Return the centred products of the columns with each other and with the targets, from one pass."""
    space = replace(space, encoder=space.encoder.for_models())
    sizes = np.array(space.encoder.indicators)
    offsets = offsets_of(np.maximum(sizes, 1))
    (middles, spans) = features.centres(space.names.to_pylist())
    width = int(offsets[-1])
    rows_per_unit = space.totals.rows_per_unit
    if 32 * (width + len(space.categories)) ** 2 > data.options.budget:
        raise InputError(
            f"This method holds {width:,} x {width:,} values, over --memory. Raise that, "
            "--exclude columns of many values, or use --candidates."
        )

    def products(encoder: Encoder, documents: Documents, labels: csr_matrix) -> FloatArray:
        """Return one batch's Gram matrix of the columns, the targets and a constant."""
        values = encoder.encode(documents.content)
        design = one_hot(np.where(sizes, values, 0).astype(np.int64), offsets).astype(np.float64)
        design.data = np.where(sizes, 1.0, np.nan_to_num((values - middles) / spans)).ravel()
        design = hstack([design, targets_of(documents, labels), csr_matrix(np.ones((len(values), 1)))], "csr")
        if documents.weights is not None:
            design = csr_matrix(design.multiply(np.sqrt(documents.weights * rows_per_unit)[:, None]))
        dense = design.toarray() if width < 4 * len(sizes) else None
        return (design.T @ design).toarray() if dense is None else dense.T @ dense

    total = space.scan(data.corpus, products).fold(np.add)
    n = total[-1, -1]
    sums = total[-1, :-1]
    centred_products = total[:-1, :-1] - np.outer(sums, sums / n)
    spread = np.maximum(centred_products.diagonal() / n, 0)
    scales = np.where(np.repeat(sizes, np.diff(offsets)), 1.0, np.sqrt(divide_or_zero(1, spread[:width])))
    gram = centred_products[:width, :width] * np.outer(scales, scales)
    return _Covariances(gram, centred_products[:width, width:] * scales[:, None], spread[width:], offsets)


def model_of_columns(
    data: Dataset, features: Features, space: Space, ridge: float, balance: float
) -> GroupedLeastSquares:
    """Return the linear model that predicts the categories' indicators, or the numeric target, from the columns."""
    target = data.corpus.target

    def target_loadings(documents: Documents, labels: csr_matrix) -> csr_matrix:
        """Return a batch's targets: its indicators of the categories, or its number beyond the lowest."""
        return (
            labels if target is None or documents.target is None else csr_matrix(documents.target[:, None] - target.low)
        )

    gram, cross, spread, offsets = _covariances(data, features, space, target_loadings)
    return GroupedLeastSquares.of(
        gram, cross * np.sqrt(divide_or_zero(spread.mean(), spread) ** balance), offsets, ridge
    )


def model_of_themselves(data: Dataset, features: Features, space: Space) -> GroupedLeastSquares:
    """Return the linear model that predicts every column. Each has an equal share of a total variance of 1."""
    gram, *_, offsets = _covariances(data, features, space, lambda documents, _: csr_matrix((len(documents), 0)))
    variances = np.repeat(np.add.reduceat(gram.diagonal(), offsets[:-1]), np.diff(offsets))
    return GroupedLeastSquares.of(gram, gram * np.sqrt(divide_or_zero(1 / len(space), variances)), offsets)
