"""The two families of the model, as in a generalised linear model: logistic for classes, and Gaussian for a number.

All that depends on the kind of target is here. A question is one yes-or-no fork in the tree of classes, whose leaves
are the classes.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.methods.additive.questions import Question


class Pointwise(NamedTuple):
    """What each row contributes to a fit."""

    log_likelihoods: FloatArray
    residuals: FloatArray
    """The answers less their predictions."""
    curvatures: FloatArray
    """Minus the second derivative of the log-likelihood in the predictor."""


class Squares(NamedTuple):
    """Sums over rows with the weights w and the residuals r."""

    weight: float
    """Σw."""
    residuals: float
    """Σwr²."""
    scores: float
    """Σw²r²."""


class Logistic:
    """A question is answered with 0 or 1, and the predictor is the log-odds of 1."""

    unit = "bits for each row"
    score_of_a_nat = 1 / math.log(2)
    """What a nat of log-likelihood for each row is as a score."""

    def answers(self, leaves: IntArray, numbers: FloatArray, question: Question) -> FloatArray:
        """Return each row's answer to the question."""
        return (leaves >= question.first_yes).astype(np.float64)

    def intercepts(self, weights: FloatArray, answers: FloatArray) -> FloatArray:
        """Return each question's best constant predictor, from its rows' weight and its weighted sum of answers."""
        return np.log((answers + 1e-9) / (weights - answers + 1e-9))

    def pointwise(self, answers: FloatArray, predictor: FloatArray) -> Pointwise:
        """Return each row's log-likelihood, residual and curvature, from its answer and its log-odds."""
        chances = expit(predictor)
        log_likelihoods = answers * predictor - np.maximum(predictor, 0) + np.log(np.maximum(chances, 1 - chances))
        return Pointwise(log_likelihoods, answers - chances, chances * (1 - chances))

    def dispersion(self, squares: Squares, between: float = 0.0) -> float:
        """Return the variance of a score over its information, for independent rows. It is 1 without weights."""
        return float(squares.scores / squares.residuals) if squares.scores and squares.residuals else 1.0

    def variance_scale(self, dispersion: float, heaviest: float) -> float:
        """Return about how large the variance of a score can be for each unit of weight."""
        return heaviest

    def whole(self, log_likelihood: float) -> float:
        """Return the label's entropy in bits, from the empty model's log-likelihood for each row."""
        return -log_likelihood * self.score_of_a_nat

    def spelt(self, score: float) -> str:
        """Return a score as words for a sentence."""
        return f"{score:.2g} bits"


@dataclass(frozen=True)
class Gaussian:
    """The one question is answered with the standardised target, and the predictor is its mean. See `Logistic`."""

    mean: float
    deviation: float
    unit = "shares of the variance"
    score_of_a_nat = 2.0

    def answers(self, leaves: IntArray, numbers: FloatArray, question: Question) -> FloatArray:
        """Return each row's standardised target."""
        return (numbers - self.mean) / self.deviation

    def intercepts(self, weights: FloatArray, answers: FloatArray) -> FloatArray:
        """Return the best constant predictor, which is 0 for a standardised target."""
        return np.zeros(len(weights))

    def pointwise(self, answers: FloatArray, predictor: FloatArray) -> Pointwise:
        """Return each row's log-likelihood, residual and curvature, from its answer and its predicted mean."""
        residuals = answers - predictor
        return Pointwise(-(residuals**2) / 2, residuals, np.ones(len(answers)))

    def dispersion(self, squares: Squares, between: float = 0.0) -> float:
        """Return the variance of the residuals, without the share of it that lies `between` stretches of time."""
        return max(float(squares.scores / squares.weight), 1e-12) * max(1 - between, 1e-6)

    def variance_scale(self, dispersion: float, heaviest: float) -> float:
        """Return about how large the variance of a score can be for each unit of weight: the dispersion."""
        return dispersion

    def whole(self, log_likelihood: float) -> float:
        """Return 1, which is all of the variance."""
        return 1.0

    def spelt(self, score: float) -> str:
        """Return a score as words for a sentence."""
        return f"{score:.1%} of the variance"


Family = Logistic | Gaussian
