"""Which selected feature covers most of what another feature tells.

A question is one yes-or-no fork among the classes, with an equation of its own.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fsspark.maths.arrays import FloatArray, IntArray, divide_or_zero, spans
from fsspark.maths.sums import in_units
from fsspark.methods.additive.model import Equation
from fsspark.methods.additive.rows import Block, Frame, Rows

UNIT = 1 / 8
LARGEST = 16
"""Effects are rounded to UNIT of their largest coefficient, and held within so many of it, so their sums are exact."""
EFFECTS_AT_ONCE = 128
"""How many effects' predictions for a block are held at once. It bounds the memory, and changes no result."""
Effect = dict[int, Equation]
"""A feature's model alone, for each question that it bears on."""


def _predictions(effects: Sequence[Effect], frame: Frame, block: Block, number: int) -> FloatArray:
    """Return each effect's scaled and rounded prediction for one question's rows, shape (effects, rows)."""
    asked_rows = block.asked(frame.questions[number])
    predictions = np.zeros((len(effects), asked_rows.stop - asked_rows.start))
    for at, effect in enumerate(effects):
        if equation := effect.get(number):
            largest = max(np.abs(other.coefficients[1:]).max() for other in effect.values()) or 1.0
            scaled = (equation.predictor(frame, block, asked_rows) - equation.coefficients[0]) / largest
            predictions[at] = np.rint(scaled.clip(-LARGEST, LARGEST) / UNIT**2)
    return predictions


def _moments(
    selected: Sequence[Effect], others: Sequence[Effect], frame: Frame, block: Block
) -> list[list[FloatArray]]:
    """Return, for each question, the weight, the sums of both kinds of effect, the selected squares and products."""
    moments = []
    for number, question in enumerate(frame.questions):
        weights = in_units(block.weights[block.asked(question)], frame.weight * (LARGEST / UNIT**2) ** 2)
        sums = np.zeros(len(selected))
        squares = np.zeros(len(selected))
        other_sums = np.zeros(len(others))
        products = np.zeros((len(others), len(selected)))
        for run in spans(np.ones(len(selected)), EFFECTS_AT_ONCE):
            predictions = _predictions(selected[run], frame, block, number)
            weighted_predictions = predictions * weights
            sums[run] = weighted_predictions.sum(axis=1)
            squares[run] = np.einsum("er,er->e", weighted_predictions, predictions)
            for other_run in spans(np.ones(len(others)), EFFECTS_AT_ONCE):
                predictions = _predictions(others[other_run], frame, block, number)
                other_sums[other_run] = predictions @ weights
                products[other_run, run] = predictions @ weighted_predictions.T
        moments.append([weights.sum(keepdims=True), sums, other_sums, squares, products])
    return moments


def closest(rows: Rows, selected: Sequence[Effect], others: Sequence[Effect]) -> IntArray:
    """Return, for each other feature, the place of the selected one whose effect is most correlated with its own."""
    count = len(selected)
    covariances = np.zeros((len(others), count))
    variances = np.zeros(count)
    for weight, sums, other_sums, squares, products in rows.total(partial(_moments, selected, others)):
        means = divide_or_zero(sums, weight)
        covariances += products - np.outer(other_sums, means)
        variances += squares - sums * means
    return np.asarray(divide_or_zero(covariances, np.sqrt(np.maximum(variances, 0))).argmax(axis=1))
