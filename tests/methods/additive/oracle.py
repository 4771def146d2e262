"""`auto` on tables as docs/methods.md defines it, with dense matrices and a general optimiser.

It is for independent rows, up to ten steps, numbers that are all distinct or at most eight, and up to eight categories.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import norm

SCALES = [2.0**power for power in range(-5, 3)]


def indicators(codes):
    return pd.get_dummies(np.asarray(codes)).to_numpy(float)


class Column:
    """Each row's cell, line, step and level, and the indicators of the possible splits."""

    def __init__(self, values, is_word=False):
        self.is_word = is_word
        present = values.notna().to_numpy()
        ordered = values.dtype.kind in "fi" and not is_word
        cells = _bins(values) if ordered and values.nunique() > 10 else pd.factorize(values, sort=True)[0]
        self.cell = np.where(present, cells, 1000)
        count = len(set(cells[present])) if ordered else 0
        rank = (pd.Series(np.where(present, cells, np.nan)).rank().to_numpy() - 0.5) / present.sum()
        self.line = np.nan_to_num(np.round(16 * norm.ppf(rank)) / 16) if count > 2 else np.zeros(len(values))
        self.step = np.where(present, np.floor(8 * rank), 8) if count > 8 else np.zeros(len(values))
        self.level = np.where(present, np.floor(4 * rank), 4) if count > 8 else self.cell
        self.sides = [self.cell <= at if ordered and at < 1000 else self.cell == at for at in np.unique(self.cell)]


def _bins(values):
    numbers = np.sort(values.dropna())
    n = len(numbers)
    bins = min(max(n // 5, 5), 32)
    rows_below = {math.ceil(n * at / bins) for at in range(1, bins)}
    for tail in (n // 2**power for power in range(6, 12)):
        rows_below |= {tail, n - tail} if tail >= 5 else set()
    return np.searchsorted([numbers[rows - 1] for rows in sorted(rows_below)], values)


def questions(label, weights):
    """Return the rows and the answers of each fork of Huffman's tree."""
    if label.dtype.kind == "f":
        mean = np.average(label, weights=weights)
        deviation = np.average((label - mean) ** 2, weights=weights) ** 0.5
        return [(np.ones(len(label), bool), ((label - mean) / deviation).to_numpy())]
    nodes = [(label == name).to_numpy() for name in sorted(set(label))]
    forks = []
    while len(nodes) > 1:
        one, other, *nodes = sorted(nodes, key=lambda rows: weights[rows].sum())
        forks.append((one | other, other * 1.0))
        nodes.append(one | other)
    return forks


class Term(NamedTuple):
    log_factor: float
    fit: float
    design: np.ndarray
    penalty: float


class Fitted:
    """One question's penalised fit, and each row's score and variance under it."""

    def __init__(self, question, terms, weights, numeric):
        self.rows, answers = question
        self.terms = terms
        y = answers[self.rows]
        w = weights[self.rows]
        x = np.column_stack([np.ones(len(answers)), *(term.design for term in terms)])[self.rows]
        penalties = np.concatenate([[0], *(np.full(term.design.shape[1], term.penalty) for term in terms)])

        def loss(beta):
            eta = x @ beta
            losses = (y - eta) ** 2 / 2 if numeric else np.logaddexp(0, eta) - y * eta
            residuals = y - (eta if numeric else expit(eta))
            return w @ losses + penalties @ beta**2 / 2, penalties * beta - x.T @ (w * residuals)

        best = minimize(loss, np.zeros(x.shape[1]), jac=True, method="BFGS", tol=1e-7)
        self.objective = -best.fun
        mean = x @ best.x if numeric else expit(x @ best.x)
        self.scores = w * (y - mean)
        self.dispersion = self.scores @ self.scores / (w.sum() if numeric else w @ (y - mean) ** 2)
        self.variances = (2 * self.dispersion * w * (1 if numeric else mean * (1 - mean)) + self.scores**2) / 3

    def beyond(self, scores, known):
        known = known[self.rows]
        coefficients = np.linalg.pinv(known.T * self.variances @ known, 1e-10) @ known.T @ scores
        return scores - self.variances * (known @ coefficients)

    def term(self, design, scores, known):
        """Return a term whose information is taken beyond the known columns, or None where it has none."""
        z = design[self.rows]
        information = z.T @ np.column_stack([self.beyond(self.variances * own, known) for own in z.T])
        if np.trace(information) < 1e-7:
            return None
        information /= self.dispersion**2
        gradient = z.T @ self.beyond(scores, known) / self.dispersion
        unit = np.eye(len(gradient))
        fits = [gradient @ np.linalg.solve(information + unit / scale**2, gradient) / 2 for scale in SCALES]
        costs = [np.linalg.slogdet(unit + scale**2 * information)[1] / 2 for scale in SCALES]
        factors = np.subtract(fits, costs)
        best = factors.argmax()
        return Term(logsumexp(factors) - np.log(8), fits[best], design, self.dispersion / SCALES[best] ** 2)

    def shapes(self, column):
        """Return the terms of a column that are tried."""
        ones = np.ones((len(self.rows), 1))
        with_line = np.column_stack([ones, column.line])
        rest = self.beyond(self.scores, with_line)
        line = self.term(column.line[:, None], self.scores, ones)
        steps = self.term(indicators(column.step), rest, ones)
        values = self.term(indicators(column.cell), rest, indicators(column.step))
        if column.is_word and values:
            values = values._replace(design=column.cell[:, None] * 1.0, penalty=values.penalty / 2)
        splits = [*filter(None, (self.term(side[:, None] * 1.0, rest, with_line) for side in column.sides))]
        curve = [term for term in (steps, values) if term]
        if splits and len(set(column.cell[self.rows])) > 2:
            mean = logsumexp([term.log_factor for term in splits]) - np.log(len(splits))
            split = max(splits, key=lambda term: round(term.log_factor, 7))._replace(log_factor=mean)
            if mean > sum(max(term.log_factor, 0) for term in curve):
                curve = [split, *(term._replace(log_factor=0.0) for term in curve)]
            else:
                curve = [*curve, split._replace(log_factor=0.0)]
        return [line, *curve] if line else curve

    def pair(self, column, partner):
        scores = self.beyond(self.scores, indicators(partner.level))
        return self.term(indicators(column.level * 2000 + partner.level), scores, indicators(column.level))


class Offer(NamedTuple):
    evidence: float
    value: float
    cost: float
    terms: list


def offer(column, model, partners):
    singles = [(at, term) for at, fit in enumerate(model) for term in fit.shapes(column)]
    tried = [(at, term, len(singles)) for at, term in singles]
    for partner in [] if column.is_word else partners:
        pairs = [(at, fit.pair(column, partner)) for at, fit in enumerate(model)]
        tried += [(at, term, len(partners) * len(model)) for at, term in pairs if term]
    factors = [np.logaddexp(term.log_factor, np.log(count)) - np.log(count + 1) for _, term, count in tried]
    value = sum(factor * model[at].dispersion for factor, (at, _, _) in zip(factors, tried, strict=True))
    odds = [term.log_factor - np.log(count) for _, term, count in tried]
    kept = [(at, term) for own, (at, term, _) in zip(odds, tried, strict=True) if own > 0 or own == max(odds)]
    return Offer(sum(factors), value, sum(term.fit * model[at].dispersion for at, term in kept) - value, kept)


def forward(columns, label, weights):
    """Return the features that are confirmed in turn, with their scores."""
    weights = weights / weights.mean()
    numeric = label.dtype.kind == "f"
    asked = questions(label, weights)
    model = [Fitted(question, [], weights, numeric) for question in asked]
    naming = np.log(len(columns))

    def step(own):
        terms = [[*fit.terms, *(term for at, term in own.terms if at == number)] for number, fit in enumerate(model)]
        after = [Fitted(question, some, weights, numeric) for question, some in zip(asked, terms, strict=True)]
        gain = sum(fit.objective for fit in after) - sum(fit.objective for fit in model) - own.cost
        return max(gain - naming * own.value / own.evidence, 0), after

    chosen = {}
    while True:
        partners = [columns[name] for name in chosen if not columns[name].is_word]
        offers = {name: offer(column, model, partners) for name, column in columns.items() if name not in chosen}
        confirmed = {name: own for name, own in offers.items() if own.evidence > np.log(5 * len(columns))}
        if not confirmed:
            return chosen
        best = max(confirmed, key=lambda name: confirmed[name].value if chosen else step(confirmed[name])[0])
        net, model = step(confirmed[best])
        chosen[best] = net * (2 if numeric else 1 / np.log(2)) / len(label)
