"""The Bayes factor for adding a term to the model, from the score and the information of its coefficients.

Each coefficient has a normal prior with the term's scale, and the likelihood is taken to be normal too.

A cell is one value or bin of an input, and a parent is a run of cells that share a free mean. A question is one
yes-or-no fork among the classes.
"""

from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero

SCALES = 2.0 ** np.arange(-5, 3)
"""The standard deviations that a term's prior may have, in log-odds or in standard deviations of a numeric target."""
TINY = 1e-300


class Cells(NamedTuple):
    """How the cells of many terms lie on one axis: runs of cells make parents, and runs of parents make terms."""

    parents: IntArray
    """The offsets of the parents among the cells."""
    terms: IntArray
    """The offsets of the terms among the parents."""

    def by_parent(self, values: Array) -> FloatArray:
        """Return the sum of the cells' values in each parent, along the last axis."""
        return np.add.reduceat(values, self.parents[:-1], axis=-1)

    def by_term(self, values: Array) -> FloatArray:
        """Return the sum of the cells' values in each term, along the last axis."""
        return np.add.reduceat(values, self.parents[self.terms[:-1]], axis=-1)

    def of_terms(self, values: Array) -> FloatArray:
        """Return each term's value for each of its cells."""
        return np.repeat(values, np.diff(self.parents[self.terms]), axis=-1)

    def centred(self, scores: FloatArray, variances: FloatArray) -> FloatArray:
        """Return the scores that are left once each parent's mean has been fitted."""
        means = divide_or_zero(self.by_parent(scores), self.by_parent(variances))
        return scores - variances * np.repeat(means, np.diff(self.parents), axis=-1)

    def freedom(self, variances: FloatArray) -> FloatArray:
        """Return each term's degrees of freedom: its cells that hold any row, less its parents that do."""
        parents = np.add.reduceat((self.by_parent(variances) > 0) * 1.0, self.terms[:-1], axis=-1)
        return self.by_term((variances > 0) * 1.0) - parents


class Evidence(NamedTuple):
    """What is known of many terms. Each array has the shape (questions, terms)."""

    log_factor: FloatArray
    """The log of the Bayes factor, averaged over SCALES."""
    scale: FloatArray
    """The scale with the highest factor."""
    fit: FloatArray
    """What the penalised log-likelihood would gain at that scale."""
    dispersion: FloatArray
    """The variance of the scores over their information. It is 1 for independent rows without weights."""

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Evidence":
        """Return the evidence for terms that cannot be there: a Bayes factor of 1, and nothing to fit."""
        return cls(np.zeros(shape), np.full(shape, SCALES[0]), np.zeros(shape), np.ones(shape))


def of_slopes(scores: FloatArray, variances: FloatArray, dispersion: FloatArray) -> Evidence:
    """Return the evidence for terms of one coefficient each."""
    ratios = np.multiply.outer(SCALES**2, variances / dispersion**2)
    fits = divide_or_zero(scores**2, variances) / 2 * ratios / (1 + ratios)
    return _averaged(fits, np.log1p(ratios) / 2, dispersion)


def of_effects(scores: FloatArray, variances: FloatArray, dispersion: FloatArray, cells: Cells) -> Evidence:
    """Return the evidence for terms with an effect in each cell, beside a free mean in each parent.

    The scores must be `centred`.
    """
    of_cells = cells.of_terms(dispersion)
    scores = scores / of_cells
    information = variances / of_cells**2
    of_parents = cells.by_parent(information) + TINY
    fits = []
    costs = []
    for scale in SCALES:
        prior_share = 1 / (1 + scale**2 * information)
        shrunk_scores = scores * prior_share
        shrunk_information = cells.by_parent(information * prior_share) + TINY
        of_means = cells.by_parent(shrunk_scores) ** 2 / shrunk_information
        fits.append(scale**2 * cells.by_term(scores * shrunk_scores) + np.add.reduceat(of_means, cells.terms[:-1], -1))
        costs.append(
            np.add.reduceat(np.log(shrunk_information / of_parents), cells.terms[:-1], -1)
            - cells.by_term(np.log(prior_share))
        )
    return _averaged(np.array(fits) / 2, np.array(costs) / 2, dispersion)


def of_any(by_cell: Evidence, possible: Array, cells: Cells) -> tuple[Evidence, IntArray]:
    """Return the evidence for a term of any one of an input's cells, all equally likely, and the best cell."""
    starts = cells.parents[:-1]
    log_factors = np.where(possible, by_cell.log_factor, -1 / TINY)
    highest = cells.of_terms(np.maximum.reduceat(log_factors, starts, axis=-1))
    places = np.arange(log_factors.shape[-1])
    best = np.minimum.reduceat(np.where(log_factors >= highest - 1e-9, places, places[-1]), starts, axis=-1)
    mean = divide_or_zero(cells.by_term(np.exp(log_factors - highest) * possible), cells.by_term(possible * 1.0))
    of_best = Evidence(*(np.take_along_axis(part, best, axis=-1) for part in by_cell))
    return of_best._replace(log_factor=of_best.log_factor + np.log(mean + TINY)), best - starts


def _averaged(fits: FloatArray, costs: FloatArray, dispersion: FloatArray) -> Evidence:
    """Return the evidence from each scale's fit and cost, which have the shape (scales, questions, terms)."""
    factors = fits - costs
    best = factors.argmax(axis=0)
    fit = np.take_along_axis(fits, best[None], axis=0)[0]
    highest = factors.max(axis=0)
    log_mean = highest + np.log(np.exp(factors - highest).mean(axis=0))
    return Evidence(log_mean, SCALES[best], fit, dispersion + 0 * fit)


def if_tried(log_factor: FloatArray, tried: Array | int) -> FloatArray:
    """Return the log factor of a term that is one of so many tried, and is there with a chance of 1 / (tried + 1)."""
    return np.logaddexp(log_factor, np.log(tried)) - np.log(tried + 1)
