"""Looking among all the pairs of columns for those that tell together what neither tells alone.

A column's levels are a few coarse groups of its values. The first question is the fork among the classes that is put to
every row.
"""

from functools import partial

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, top_positions
from fsspark.methods.additive.inputs import QUARTERS, Input
from fsspark.methods.additive.model import Fit
from fsspark.methods.additive.rows import Block, Frame, Rows
from fsspark.methods.additive.scan import Residuals

MOST_COLUMNS = 1200
PROSPECTS = 4
ROWS_AT_ONCE = 4096
SCORE_UNITS = 64
"""Scores are rounded to so many units of their root mean square, and held within as many of those. So the sums of
ROWS_AT_ONCE of them are exact in single precision."""


def _quarters(column: Input) -> IntArray:
    """Return the quarter of the column's levels that each of its cells is in."""
    return column.level * min(column.level[-1] + 1, QUARTERS) // (column.level[-1] + 1)


def _products(residuals: Residuals, columns: IntArray, unit: float, frame: Frame, block: Block) -> Array:
    """Return the sum of the scores where two indicators both hold. Each column has one for its last three quarters."""
    scores = residuals.of_rows(frame, block, 0)[:, 0]
    scores = np.rint(scores / unit).clip(-(SCORE_UNITS**2), SCORE_UNITS**2).astype(np.float32)
    quarters = np.stack([_quarters(frame.inputs.columns[at]).astype(np.uint8).take(block.codes[at]) for at in columns])
    sums = np.zeros((len(columns) * (QUARTERS - 1),) * 2)
    for start in range(0, len(scores), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        in_quarter = quarters[:, None, rows] == np.arange(1, QUARTERS, dtype=np.uint8)[:, None]
        indicators = in_quarter.reshape(len(sums), -1).astype(np.float32)
        sums += (indicators * scores[rows]) @ indicators.T
    return sums


def _whitening(shares: FloatArray) -> FloatArray:
    """Return, for each column, the matrix that makes its centred indicators uncorrelated, with a variance of 1."""
    covariances = shares[:, :, None] * (np.eye(QUARTERS - 1) - shares[:, None, :])
    variances, directions = np.linalg.eigh(covariances)
    return np.asarray(directions * (np.where(variances > 1e-9, variances, np.inf) ** -0.5)[:, None, :])


def prospects(rows: Rows, model: list[Fit], columns: IntArray) -> list[int]:
    """Return a column from each of the few pairs whose quarters show the most interaction in the first question."""
    if len(columns) < 2:
        return []
    frame = rows.frame
    unit = (model[0].sums.squares.scores / frame.weight) ** 0.5 / SCORE_UNITS or 1.0
    sums = rows.total(partial(_products, Residuals.of(model[0], frame), columns, unit))
    inputs = [frame.inputs.columns[at] for at in columns]
    shares = np.array(
        [np.bincount(_quarters(column), column.rows, QUARTERS)[1:] / column.rows.sum() for column in inputs]
    )
    whitening = _whitening(shares)
    freedom = np.count_nonzero(whitening.any(axis=1), axis=1)
    count = len(columns)
    shape = (count, QUARTERS - 1)
    margins = sums.diagonal().reshape(shape)
    highest_scores = []
    for at, products in enumerate(sums.reshape(*shape, *shape)[:-1]):
        later_columns = slice(at + 1, count)
        expected = np.multiply.outer(shares[at], margins[later_columns]) + np.multiply.outer(
            margins[at], shares[later_columns]
        )
        whitened_products = (
            whitening[at].T @ (products[:, later_columns] - expected).transpose(1, 0, 2) @ whitening[later_columns]
        )
        chi_squares = np.square(whitened_products).sum(axis=(1, 2)) / (SCORE_UNITS**2 * frame.weight)
        highest_scores.append(np.max(np.sqrt(chi_squares) - np.sqrt(freedom[at] * freedom[later_columns])))
    return list(columns[top_positions(np.array(highest_scores), PROSPECTS)].tolist())
