"""The model: for each question, an intercept and some terms, fitted by Newton's method to the penalised likelihood.

A question is one yes-or-no fork among the classes, and `asked_rows` is the slice of a block's rows that it is put to.
An input is a column or a word, and its cells are its values or bins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import scipy  # which loads linalg when that is first used
from scipy.sparse import csc_matrix, csr_matrix

from fsspark.maths.arrays import Array, FloatArray, offsets_of
from fsspark.maths.sums import gram, in_units
from fsspark.methods.additive.families import Squares
from fsspark.methods.additive.inputs import Inputs
from fsspark.methods.additive.rows import Block, Frame, Rows

Shape = Literal["line", "steps", "values", "split", "pair"]
SETTLED = 0.1
"""Newton's method takes a last step, without a pass to check it, once it expects to gain less than so many nats."""
MOST_PASSES = 60
LINE_ROOM = 1 << 8
"""How much room a sum needs for a factor that is a normal score, which has eight bits."""


class Term(NamedTuple):
    """One term of an equation: an effect of some shape for an input, or for a pair of inputs."""

    shape: Shape
    input: int
    partner: int
    """The other input of a pair."""
    penalty: float
    """The dispersion over the variance of its prior."""
    factors: FloatArray | None = None
    """Where the term has one coefficient, what that is multiplied by in each cell."""

    def width(self, inputs: Inputs) -> int:
        """Return how many coefficients it has."""
        if self.factors is not None or inputs.is_word(self.input):
            return 1
        column = inputs.columns[self.input]
        if self.shape == "pair":
            return int((column.level[-1] + 1) * (inputs.columns[self.partner].level[-1] + 1))
        return int(column.step[-1] + 1 if self.shape == "steps" else len(column.rows))

    def entries(self, inputs: Inputs, codes: Array) -> tuple[Array | int, FloatArray | float]:
        """Return which of the term's coefficients each row has, and that coefficient's factor.

        `codes` has every column.
        """
        column = inputs.columns[self.input]
        cells = codes[self.input]
        if self.factors is not None:
            return 0, self.factors.take(cells)
        if self.shape == "pair":
            levels = inputs.columns[self.partner].level
            return (column.level * (levels[-1] + 1)).take(cells) + levels.take(codes[self.partner]), 1.0
        return column.step.take(cells) if self.shape == "steps" else cells, 1.0


def _holders(terms: Sequence[Term], inputs: Inputs, block: Block, asked_rows: slice) -> csc_matrix:
    """Return which of the asked rows hold the word of each of these terms, shape (rows, terms)."""
    return block.words[:, [term.input - len(inputs.columns) for term in terms]][asked_rows]


class Sums(NamedTuple):
    """Sums over one question's rows, under some coefficients. w is a weight, and r an answer less its prediction."""

    log_likelihood: float
    gradient: FloatArray
    curvature: FloatArray
    squares: Squares
    by_stretch: FloatArray
    """Σwr and the curvature's own sum in each stretch of time, shape (2, stretches)."""


@dataclass(frozen=True)
class Equation:
    """The model of one question."""

    terms: tuple[Term, ...]
    coefficients: FloatArray

    def design(self, frame: Frame, block: Block, asked_rows: slice) -> csr_matrix:
        """Return the design matrix of the block's asked rows: the intercept's column, and then each term's."""
        terms = self.terms
        inputs = frame.inputs
        starts = 1 + offsets_of([term.width(inputs) for term in terms])
        of_columns = [at for at, term in enumerate(terms) if not inputs.is_word(term.input)]
        of_words = [at for at, term in enumerate(terms) if inputs.is_word(term.input)]
        codes = block.codes[:, asked_rows]
        count = codes.shape[1]
        indices = np.zeros((1 + len(of_columns), count), np.int32)
        factors = np.ones(indices.shape)
        for place, at in enumerate(of_columns, 1):
            indices[place], factors[place] = terms[at].entries(inputs, codes)
            indices[place] += starts[at]
        offsets = np.arange(count + 1, dtype=np.int32) * len(indices)
        design = csr_matrix((factors.T.ravel(), indices.T.ravel(), offsets), (count, starts[-1]))
        if not of_words:
            return design
        holders = _holders([terms[at] for at in of_words], inputs, block, asked_rows)
        # Each word's column moves to its coefficient's place, and the columns between those are empty.
        column_starts = holders.indptr[starts[of_words].searchsorted(np.arange(starts[-1] + 1))]
        return design + csc_matrix((holders.data, holders.indices, column_starts), design.shape).tocsr()

    def predictor(self, frame: Frame, block: Block, asked_rows: slice) -> FloatArray:
        """Return each row's log-odds, or its predicted number."""
        inputs = frame.inputs
        predictions = np.full(asked_rows.stop - asked_rows.start, self.coefficients[0])
        word_terms = []
        of_words = []
        start = 1
        for term in self.terms:
            coefficients = self.coefficients[start : start + term.width(inputs)]
            start += len(coefficients)
            if inputs.is_word(term.input):
                word_terms.append(term)
                of_words.append(coefficients[0])
            else:
                places, factors = term.entries(inputs, block.codes[:, asked_rows])
                predictions += coefficients.take(places) * factors
        if word_terms:
            predictions += _holders(word_terms, inputs, block, asked_rows) @ np.array(of_words)
        return predictions

    def penalties(self, inputs: Inputs) -> FloatArray:
        """Return the ridge penalty of each coefficient. The intercept's is 0."""
        return np.append(
            0, np.repeat([term.penalty for term in self.terms], [term.width(inputs) for term in self.terms])
        )

    def extended(self, terms: Sequence[Term], inputs: Inputs) -> "Equation":
        """Return the equation with these terms added, and their coefficients at 0."""
        zeros = np.zeros(sum(term.width(inputs) for term in terms))
        return Equation((*self.terms, *terms), np.append(self.coefficients, zeros))


def _sums(equations: dict[int, Equation], frame: Frame, block: Block) -> list[Sums]:
    """Return each equation's sums over one block."""
    sums = []
    for number, equation in equations.items():
        asked_rows = block.asked(frame.questions[number])
        design = equation.design(frame, block, asked_rows)
        weights = block.weights[asked_rows]
        answers = frame.answers(block, frame.questions[number])
        log_likelihoods, residuals, curvatures = frame.family.pointwise(answers, design @ equation.coefficients)
        scores = in_units(weights * residuals, frame.weight * LINE_ROOM)
        information = in_units(weights * curvatures, frame.weight * LINE_ROOM**2)
        squares = [weights, weights * residuals**2, (weights * residuals) ** 2]
        stretches = frame.design.stretches_of(block.groups[:, asked_rows])
        sums.append(
            Sums(
                float(in_units(weights * log_likelihoods, frame.weight * LINE_ROOM).sum()),
                design.T @ scores,
                gram(design, information),
                Squares(*(in_units(part, frame.weight * frame.heaviest).sum() for part in squares)),
                np.array([np.bincount(stretches, part, frame.design.stretches) for part in (scores, information)]),
            )
        )
    return sums


class Fit(NamedTuple):
    """An equation with its sums over the rows, and what Newton's method makes of them."""

    equation: Equation
    sums: Sums
    objective: float
    """The penalised log-likelihood."""
    factor: FloatArray
    """The lower Cholesky factor of the penalised curvature."""
    step: FloatArray
    """Newton's next step in the coefficients."""

    @classmethod
    def of(cls, equation: Equation, sums: Sums, penalties: FloatArray) -> "Fit":
        """Return the fit of an equation with these sums and ridge penalties, with Newton's next step."""
        coefficients = equation.coefficients
        gradient = sums.gradient - penalties * coefficients
        least_penalty = 1e-10 * sums.curvature[0, 0] + 1e-12  # so that rounding cannot make it singular
        factor = scipy.linalg.cholesky(
            sums.curvature + np.diag(penalties + least_penalty), lower=True, check_finite=False
        )
        step = scipy.linalg.cho_solve((factor, True), gradient, check_finite=False)
        return cls(equation, sums, sums.log_likelihood - float(penalties @ coefficients**2) / 2, factor, step)

    @property
    def expected_gain(self) -> float:
        """Return what Newton's next step is expected to add to the objective."""
        return float(np.square(self.factor.T @ self.step).sum()) / 2

    def after_its_step(self) -> "Fit":
        """Return the fit that Newton's next step is expected to give."""
        equation = replace(self.equation, coefficients=self.equation.coefficients + self.step)
        return self._replace(equation=equation, objective=self.objective + self.expected_gain, step=0 * self.step)


Summing = Callable[[dict[int, Equation]], list[Sums]]


def newton(equations: dict[int, Equation], sums_of: Summing, frame: Frame) -> dict[int, Fit]:
    """Return the best fit of each equation. They share each pass over the rows. A step that overshoots is halved."""
    penalties = {number: equation.penalties(frame.inputs) for number, equation in equations.items()}
    best: dict[int, Fit] = {}
    for _ in range(MOST_PASSES):
        tried_equations = equations
        equations = {}
        for (number, equation), sums in zip(tried_equations.items(), sums_of(tried_equations), strict=True):
            fit = Fit.of(equation, sums, penalties[number])
            if number in best and not fit.objective >= best[number].objective:
                fit = best[number]._replace(step=best[number].step / 2)
            best[number] = fit
            if fit.expected_gain > SETTLED * frame.family.dispersion(fit.sums.squares):
                equations[number] = replace(fit.equation, coefficients=fit.equation.coefficients + fit.step)
        if not equations:
            break
    return {number: fit.after_its_step() for number, fit in best.items()}


def fitted(rows: Rows, equations: dict[int, Equation]) -> dict[int, Fit]:
    """Return the best fit of each of these equations, by the number of its question."""
    return (
        newton(equations, lambda tried_equations: rows.total(partial(_sums, tried_equations)), rows.frame)
        if equations
        else {}
    )
