"""What a feature tells alone. A model of one column needs only the sums in its cells, and so no pass of its own.

A question is one yes-or-no fork among the classes, with an equation of its own. A cell is one value or bin of an input,
and a stripe is a run of inputs that are summed at once.
"""

from functools import partial

import numpy as np

from fsspark.maths.arrays import FloatArray, divide_or_zero
from fsspark.maths.sums import in_units
from fsspark.methods.additive.model import Equation, Sums, Term, fitted, newton
from fsspark.methods.additive.offers import Addition
from fsspark.methods.additive.rows import Block, Frame, Rows
from fsspark.methods.additive.scan import by_cell


def _answers_by_cell(frame: Frame, block: Block) -> FloatArray:
    """Return the weight of each cell, and the weighted sum of its answers, shape (questions, cells, 2)."""
    sums = []
    for question in frame.questions:
        asked_rows = block.asked(question)
        weights = block.weights[asked_rows]
        values = in_units(np.column_stack([weights, weights * frame.answers(block, question)]), 2 * frame.weight)
        groups = np.zeros(len(weights), np.int32)
        sums.append(
            np.vstack([by_cell(stripe, block, asked_rows, values, groups, 1)[0] for stripe in frame.inputs.stripes])
        )
    return np.stack(sums)


class Alone:
    """Fits features to the label one at a time."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._sums = rows.total(_answers_by_cell)
        weights, answers = self._sums[:, : rows.frame.inputs.offsets[1]].sum(axis=1).T
        intercepts = rows.frame.family.intercepts(weights, answers)
        starts = {number: Equation((), np.array([intercept])) for number, intercept in enumerate(intercepts)}
        self.empty_model = list(fitted(rows, starts).values())
        self._fits: dict[int, tuple[float, dict[int, Equation]]] = {}

    def fit(self, addition: Addition) -> tuple[float, dict[int, Equation]]:
        """Return what the penalised log-likelihood gains by these terms alone, and each equation that has any."""
        if addition.feature not in self._fits:
            frame = self._rows.frame
            equations = extended([fit.equation for fit in self.empty_model], [addition], frame)
            if len({term.input for _, term in addition.terms}) == 1:
                fits = newton(equations, partial(self._from_cells, addition.terms[0][1].input), frame)
            else:
                fits = fitted(self._rows, equations)
            gain = sum(fit.objective - self.empty_model[number].objective for number, fit in fits.items())
            self._fits[addition.feature] = gain, {number: fit.equation for number, fit in fits.items()}
        return self._fits[addition.feature]

    def _from_cells(self, input: int, equations: dict[int, Equation]) -> list[Sums]:
        """Return each equation's sums, computed from one input's sums by cell, without a pass over the rows."""
        frame = self._rows.frame
        cells = slice(*frame.inputs.offsets[input : input + 2])
        sums = []
        for number, equation in equations.items():
            empty_fit = self.empty_model[number]
            weights, answers = self._sums[number, cells].T
            means = divide_or_zero(answers, weights)
            design = np.hstack([np.ones((len(weights), 1)), *(self._columns(term) for term in equation.terms)])
            fits, residuals, curvatures = frame.family.pointwise(means, design @ equation.coefficients)
            empty_log_likelihoods = frame.family.pointwise(
                means, empty_fit.equation.coefficients + 0 * means
            ).log_likelihoods
            sums.append(
                empty_fit.sums._replace(
                    log_likelihood=empty_fit.sums.log_likelihood + float(weights @ (fits - empty_log_likelihoods)),
                    gradient=(weights * residuals) @ design,
                    curvature=design.T * (weights * curvatures) @ design,
                )
            )
        return sums

    def _columns(self, term: Term) -> FloatArray:
        """Return a term's part of the design matrix, with a row for each cell."""
        inputs = self._rows.frame.inputs
        if inputs.is_word(term.input):
            return np.array([[0.0], [1.0]])
        column = inputs.columns[term.input]
        if term.factors is not None:
            return term.factors[:, None]
        return np.eye(term.width(inputs))[column.step if term.shape == "steps" else slice(None)]


def extended(model: list[Equation], additions: list[Addition], frame: Frame) -> dict[int, Equation]:
    """Return the equations that these additions change, with their new coefficients at 0."""
    new_terms: dict[int, list[Term]] = {}
    for number, term in (numbered_term for addition in additions for numbered_term in addition.terms):
        new_terms.setdefault(number, []).append(term)
    return {number: model[number].extended(terms, frame.inputs) for number, terms in new_terms.items()}
