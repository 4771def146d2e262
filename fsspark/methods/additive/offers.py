"""What each feature offers the model, from the evidence for its terms.

A term is an effect of some shape for one input (a column or a word) in the equation of one question (a yes-or-no fork
among the classes). A partner is the other column of a term for a pair.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import Array, FloatArray
from fsspark.maths.random_groups import student
from fsspark.methods.additive.evidence import Evidence, if_tried
from fsspark.methods.additive.inputs import LINE_UNIT
from fsspark.methods.additive.model import Shape, Term
from fsspark.methods.additive.rows import Frame
from fsspark.methods.additive.scan import Scan

LARGEST_FACTOR = 4


class Addition(NamedTuple):
    """The terms that a feature brings."""

    feature: int
    terms: list[tuple[int, Term]]
    """Pairs of a question's number and a term for that question."""
    cost: float
    """What luck would gain by them, in the units of the log-likelihood: the Occam factor."""


class _Family(NamedTuple):
    """The evidence for the terms of one shape, or for the pairs with one partner, over the inputs."""

    shape: Shape
    partner: int
    evidence: Evidence
    log_factor: FloatArray
    """The log Bayes factor, after allowing for the other terms that were tried."""
    log_odds: FloatArray
    """The log of the odds that the term is there."""


class Offers:
    """What each feature would add to the model. The arrays have an entry for each feature."""

    def __init__(self, frame: Frame, scan: Scan, partners: Sequence[int], count: int) -> None:
        self._inputs = frame.inputs
        self._scan = scan
        features = frame.inputs.features
        terms_tried = sum((freedom > 0).sum(axis=0) for freedom in scan.freedom.values())
        self._families = [
            _family(shape, -1, evidence, np.maximum(terms_tried, 1), scan.freedom[shape] > 0)
            for shape, evidence in scan.shapes.items()
        ]
        of_columns = features[: len(frame.inputs.columns)]
        pairs_tried = len(partners) * len(frame.questions) * np.bincount(of_columns)[of_columns]
        self._families += [
            _family("pair", partner, scan.pairs[partner], pairs_tried, of_columns != features[partner])
            for partner in partners
        ]
        self.log_factor = np.zeros(count)
        """The log of the feature's Bayes factor."""
        self.value = np.zeros(count)
        """What the feature would add to the log-likelihood, beyond luck."""
        for family in self._families:
            of_inputs = features[: family.log_factor.shape[1]]
            self.log_factor += np.bincount(of_inputs, family.log_factor.sum(axis=0), count)
            self.value += np.bincount(of_inputs, (family.log_factor * family.evidence.dispersion).sum(axis=0), count)
        groups = frame.design.fewest_groups
        self.evidence = self.log_factor if groups is None else student(self.log_factor, groups)
        """The log Bayes factor, less what a design effect from few groups leaves in doubt."""

    def _terms(self, feature: int) -> Iterator[tuple[float, int, Term, float]]:
        """Yield each of the feature's terms as its log-odds, its question's number, the term, and what it would fit."""
        for input in np.flatnonzero(self._inputs.features == feature).tolist():
            for shape, partner, evidence, _, log_odds in self._families:
                if input >= log_odds.shape[1]:
                    continue
                is_likely = (log_odds[:, input] > 0) | (log_odds[:, input] == log_odds[:, input].max())
                for number in np.flatnonzero(is_likely).tolist():
                    _, scale, fit, dispersion = (float(part[number, input]) for part in evidence)
                    variance = scale**2 * (2 if self._inputs.is_word(input) else 1)  # a word's two effects are one
                    term = self._with_factors(Term(shape, input, partner, dispersion / variance), number, variance)
                    yield float(log_odds[number, input]), number, term, fit * dispersion

    def _with_factors(self, term: Term, number: int, variance: float) -> Term:
        """Return the term with the factors of its one coefficient, if it has only one."""
        if self._inputs.is_word(term.input):
            return term
        column = self._inputs.columns[term.input]
        if term.shape == "line":
            return term._replace(factors=column.line)
        if term.shape == "split":
            return term._replace(factors=column.side(self._scan.splits[number, term.input]))
        if term.shape != "values" or term.input not in self._scan.cells:
            return term
        scores, variances = self._scan.cells[term.input][:, number]
        effects = scores / (variances + term.penalty**2 * variance)
        factors = np.rint(effects / (np.abs(effects).max() or 1) * LARGEST_FACTOR / LINE_UNIT) * LINE_UNIT
        return term._replace(penalty=term.penalty * float(factors @ factors or 1), factors=factors)

    def addition(self, feature: int) -> Addition:
        """Return the terms that are more likely there than not, or else the likeliest if the feature has evidence."""
        terms = list(self._terms(feature))
        likely_terms = [offer for offer in terms if offer[0] > 0]
        if not likely_terms and self.evidence[feature] > 0:
            likely_terms = [max(terms, key=lambda offer: offer[0])]
        cost = sum(fit for *_, fit in likely_terms) - self.value[feature] if likely_terms else 0.0
        return Addition(feature, [(number, term) for _, number, term, _ in likely_terms], float(cost))


def _family(shape: Shape, partner: int, evidence: Evidence, tried: Array, possible: Array) -> _Family:
    """Return the evidence for some terms, allowing for how many were `tried`.

    A term that is not `possible` has none.
    """
    log_factor = np.where(possible, if_tried(evidence.log_factor, tried), 0.0)
    return _Family(
        shape, partner, evidence, log_factor, np.where(possible, evidence.log_factor - np.log(tried), -np.inf)
    )
