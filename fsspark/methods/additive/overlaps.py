"""Which selected feature covers most of what another feature tells.

A question is one yes-or-no fork among the classes, with an equation of its own.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fsspark.maths.arrays import FloatArray, IntArray, divide_or_zero
from fsspark.maths.sums import in_units
from fsspark.methods.additive.model import Equation
from fsspark.methods.additive.rows import Block, Frame, Rows

UNIT = 1 / 8
LARGEST = 16
"""Effects are rounded to UNIT of their largest coefficient, and held within so many of it, so their sums are exact."""
Effect = dict[int, Equation]
"""A feature's model alone, for each question that it bears on."""


def _predictions(effects: Sequence[Effect], frame: Frame, block: Block, number: int) -> FloatArray:
    """Return each effect's scaled and rounded prediction for one question's rows, shape (effects, rows)."""
    asked_rows = block.asked(frame.questions[number])
    predictions = np.zeros((len(effects), asked_rows.stop - asked_rows.start))
    for at, effect in enumerate(effects):
        if equation := effect.get(number):
            largest = max(np.abs(other.coefficients[1:]).max() for other in effect.values()) or 1.0
            predictions[at] = (equation.predictor(frame, block, asked_rows) - equation.coefficients[0]) / largest
    return np.rint(predictions.clip(-LARGEST, LARGEST) / UNIT**2)


def _moments(
    selected: Sequence[Effect], others: Sequence[Effect], frame: Frame, block: Block
) -> list[list[FloatArray]]:
    """Return, for each question, the weight, the sums and squares of all the effects, and their products."""
    moments = []
    for number, question in enumerate(frame.questions):
        weights = in_units(block.weights[block.asked(question)], frame.weight * (LARGEST / UNIT**2) ** 2)
        effects = _predictions([*selected, *others], frame, block, number)
        products = effects[len(selected) :] @ (effects[: len(selected)] * weights).T
        moments.append([weights.sum(keepdims=True), effects @ weights, effects**2 @ weights, products])
    return moments


def closest(rows: Rows, selected: Sequence[Effect], others: Sequence[Effect]) -> IntArray:
    """Return, for each other feature, the place of the selected one whose effect is most correlated with its own."""
    count = len(selected)
    covariances = np.zeros((len(others), count))
    variances = np.zeros(count)
    for weight, sums, squares, products in rows.total(partial(_moments, selected, others)):
        means = divide_or_zero(sums[:count], weight)
        covariances += products - np.outer(sums[count:], means)
        variances += squares[:count] - sums[:count] * means
    return np.asarray(divide_or_zero(covariances, np.sqrt(np.maximum(variances, 0))).argmax(axis=1))
