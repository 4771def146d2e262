"""Forward selection: each step adds the feature that offers most, and fits the model again.

A scan is a pass that gives the evidence for every term that could be added. A partner is a chosen column that the
others are tried in pairs with, and a prospect is a column that may belong to a pair of which neither is chosen yet.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsspark import journal
from fsspark.maths.arrays import Array, FloatArray, IntArray, rounded, top_positions
from fsspark.methods.additive import hidden_pairs
from fsspark.methods.additive.alone import Alone, extended
from fsspark.methods.additive.model import Fit, fitted
from fsspark.methods.additive.offers import Addition, Offers
from fsspark.methods.additive.rows import Rows
from fsspark.methods.additive.scan import Scan, scan, scan_pairs

ODDS = 5
"""A feature is confirmed if its Bayes factor is so many times the number of features that were tried."""
PARTNERS = 8
GROWTH = 10
"""A round adds one feature, and one more for every so many that the model has."""
MOST_COEFFICIENTS = 3000
WORDS_FITTED_ALONE = 100


class AddedFeature(NamedTuple):
    """One step of the forward selection."""

    addition: Addition
    gain: float
    """What it added to the log-likelihood, beyond luck."""
    net: float
    """The gain less the cost of naming the feature, and at least 0."""
    evidence: float
    """The log of its Bayes factor or, for the first of a pair, of the pair's factor over the number of features."""
    partner: int | None = None
    """For the first of a pair, the second feature."""

    @property
    def feature(self) -> int:
        """The feature that the step added."""
        return self.addition.feature


class _Scanned(NamedTuple):
    """A scan, with the model that it was made under."""

    model: list[Fit]
    scan: Scan


class Forward:
    """The state of a selection among `count` features, which were the best of so many `tried`."""

    def __init__(self, rows: Rows, count: int, tried: int) -> None:
        self.rows = rows
        self._count = count
        self._inputs = rows.frame.inputs
        self.tried = tried
        self.naming = math.log(max(tried, 2))
        """What it costs to say which of the features is taken, in nats."""
        self.bar = self.naming + math.log(ODDS)
        """The evidence that confirms a feature."""
        self.alone = Alone(rows)
        self.model = self.alone.empty_model
        self.steps: list[AddedFeature] = []
        self._equations = {0: [fit.equation for fit in self.model]}
        """The model's equations at the end of each round, by the number of steps so far."""
        self._prospects: list[int] = []
        self._last: _Scanned | None = None
        self.first_offers = self.offers()

    def _partners(self) -> list[int]:
        """Return the chosen columns that others are paired with: the first few, and the latest."""
        of_columns = self._inputs.features[: len(self._inputs.columns)]
        chosen_columns = [int(at) for step in self.steps for at in np.flatnonzero(of_columns == step.feature)]
        return list(dict.fromkeys(chosen_columns[:PARTNERS] + chosen_columns[-1:]))

    def _scan(self) -> Scan:
        """Return the scan under the current model. The last one is reused, and given any partners that it lacks."""
        partners = list(dict.fromkeys(self._partners() + self._prospects))
        if self._last is None or self._last.model is not self.model:
            effects = None if self._last is None else self._last.scan.design_effects
            self._last = _Scanned(self.model, scan(self.rows, self.model, partners, effects))
        if missing_partners := [partner for partner in partners if partner not in self._last.scan.pairs]:
            self._last.scan.pairs.update(
                scan_pairs(self.rows, self.model, missing_partners, self._last.scan.design_effects)
            )
        return self._last.scan

    def offers(self) -> Offers:
        """Return what each feature offers the model as it is."""
        return Offers(self.rows.frame, self._scan(), self._partners(), self._count)

    def step_alone(self, feature: int) -> AddedFeature:
        """Return the step that the feature would make in first place."""
        addition = self.first_offers.addition(feature)
        return self._step(addition, self.alone.fit(addition)[0] if addition.terms else 0.0, self.first_offers)

    def _step(self, addition: Addition, fit: float, offers: Offers) -> AddedFeature:
        """Return a step that fitted so much. Unless its evidence pays for its name, it gains at most its offer."""
        evidence = float(offers.evidence[addition.feature])
        value = float(offers.value[addition.feature])
        if evidence <= self.naming:
            return AddedFeature(addition, max(min(fit - addition.cost, value), 0.0), 0.0, evidence)
        gain = max(fit - addition.cost, 0.0)
        return AddedFeature(
            addition, gain, max(gain - self.naming * value / offers.log_factor[addition.feature], 0.0), evidence
        )

    def add(self, features: Sequence[int]) -> None:
        """Add these features. Of several, those after the first are left out if they no longer pay for their terms."""
        offers = self.offers()
        additions = [offers.addition(feature) for feature in features]
        while True:
            fits = fitted(self.rows, extended([fit.equation for fit in self.model], additions, self.rows.frame))
            gain = sum(fit.objective - self.model[number].objective for number, fit in fits.items())
            shares = self._shares(additions, fits)
            steps = [
                self._step(addition, gain * share, offers) for addition, share in zip(additions, shares, strict=True)
            ]
            paying_steps = steps[:1] + [step for step in steps[1:] if step.gain > offers.value[step.feature] / 2]
            if len(paying_steps) == len(steps):
                break
            additions = [step.addition for step in paying_steps]
        self.model = [fits.get(number, fit) for number, fit in enumerate(self.model)] if fits else self.model
        self.steps += steps
        self._equations[len(self.steps)] = [fit.equation for fit in self.model]

    def _shares(self, additions: list[Addition], fits: dict[int, Fit]) -> FloatArray:
        """Return each addition's share of their gain, by Wald's statistic for it beyond those before it."""
        statistics = np.zeros(len(additions))
        for number, fit in fits.items():
            squares = np.square(fit.factor.T @ fit.equation.coefficients)
            start = len(self.model[number].equation.coefficients)
            for at, addition in enumerate(additions):
                width = sum(term.width(self._inputs) for question, term in addition.terms if question == number)
                statistics[at] += squares[start : start + width].sum()
                start += width
        return statistics / (statistics.sum() or 1)

    def go_back_to(self, size: int) -> None:
        """Return the model to what it was after the first so many steps."""
        if size >= len(self.steps):
            return
        self.steps = self.steps[:size]
        self._prospects = []
        self._equations = {steps: step_equations for steps, step_equations in self._equations.items() if steps <= size}
        start = max(self._equations)
        later_additions = [step.addition for step in self.steps[start:]]
        equations = dict(enumerate(self._equations[start])) | extended(
            self._equations[start], later_additions, self.rows.frame
        )
        self.model = list(fitted(self.rows, equations).values())

    def rounds(self, allowed: Array) -> Iterator[None]:
        """Add some of the allowed features in each round, for as long as any has evidence."""
        searched_at = -1
        while (is_candidate := allowed & ~np.isin(np.arange(self._count), [step.feature for step in self.steps])).any():
            if max(len(fit.equation.coefficients) for fit in self.model) > MOST_COEFFICIENTS:
                journal.note(
                    f"The model is full after {len(self.steps):,} features. The rest follow by what they tell alone."
                )
                return
            offers = self.offers()
            confirmed_steps = sum(step.evidence > self.bar for step in self.steps)
            runs_dry = not (offers.evidence[is_candidate] > self.bar).any()
            if confirmed_steps > searched_at and (runs_dry or (searched_at < 0 and self.steps)):
                searched_at = confirmed_steps
                self._prospects = hidden_pairs.prospects(self.rows, self.model, self._columns_to_pair(is_candidate))
            best = self._ranking(offers, is_candidate)
            if not self._add_a_pair(offers, is_candidate, best[0]):
                if offers.evidence[best[0]] <= 0:
                    return
                is_like_the_best = (offers.evidence[best] > self.bar) == (offers.evidence[best[0]] > self.bar)
                self.add(best[is_like_the_best & (offers.evidence[best] > 0)][: 1 + len(self.steps) // GROWTH].tolist())
            yield

    def _ranking(self, offers: Offers, is_candidate: Array) -> IntArray:
        """Return the candidates in order: the confirmed ones by their value, and then the others by their evidence."""
        confirmed_features = np.flatnonzero(is_candidate & (offers.evidence > self.bar))
        others = np.flatnonzero(is_candidate & (offers.evidence <= self.bar))
        values = offers.value[confirmed_features]
        if not self.steps:
            words = np.isin(confirmed_features, self._inputs.features_of_words)
            lesser_words = np.flatnonzero(words)[top_positions(values[words])[WORDS_FITTED_ALONE:]]
            values = np.array(
                [
                    0 if at in lesser_words else self.step_alone(feature).net
                    for at, feature in enumerate(confirmed_features.tolist())
                ]
            )
        order = np.argsort(-rounded(values / self.rows.frame.weight), kind="stable")
        return np.append(
            confirmed_features[order], others[np.argsort(-rounded(offers.evidence[others]), kind="stable")]
        )

    def _columns_to_pair(self, is_candidate: Array) -> IntArray:
        """Return the columns to try in every pair: the candidates that tell most alone."""
        features = self._inputs.features[: len(self._inputs.columns)]
        columns = np.flatnonzero(is_candidate[features])
        if len(columns) > hidden_pairs.MOST_COLUMNS:
            journal.note(
                f"Only the {hidden_pairs.MOST_COLUMNS:,} columns that tell most alone were tried in every pair. The "
                "others were tried alone, and with the first columns that were chosen."
            )
        return np.sort(columns[top_positions(self.first_offers.evidence[features[columns]], hidden_pairs.MOST_COLUMNS)])

    def _add_a_pair(self, offers: Offers, is_candidate: Array, best: int) -> bool:
        """Add a confirmed pair, if half of its value is more than the best single feature's. Return whether it did."""
        frame = self.rows.frame
        features = self._inputs.features[: len(self._inputs.columns)]
        confirmed_pairs = []
        for first in (at for at in self._prospects if is_candidate[features[at]]):
            pair_offers = Offers(frame, self._scan()._replace(shapes={}, freedom={}), [first], self._count)
            second = int(np.argmax(np.where(is_candidate, pair_offers.evidence, -np.inf)))
            evidence = float(pair_offers.evidence[second]) - self.naming
            if evidence > self.bar:
                pair = sorted([int(features[first]), second], key=lambda feature: -offers.value[feature])
                confirmed_pairs.append(
                    (float(pair_offers.value[second] + offers.value[pair[0]]), evidence, pair, first)
                )
        self._prospects = [first for *_, first in confirmed_pairs]
        if not confirmed_pairs:
            return False
        value, evidence, pair, _ = max(confirmed_pairs)
        if offers.evidence[best] > self.bar and value / 2 <= offers.value[best]:
            return False
        self.add(pair[:1])
        self.steps[-1] = self.steps[-1]._replace(evidence=max(evidence, self.steps[-1].evidence), partner=pair[1])
        self.add(pair[1:])
        return True
