"""Each feature's verdict, with a sentence that says why."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from fsspark.methods.additive.forward import AddedFeature, Forward
from fsspark.methods.additive.offers import Offers
from fsspark.methods.additive.overlaps import closest

CONFIRMED = "confirmed"
TENTATIVE = "tentative"
REDUNDANT = "redundant"
MINOR = "minor"
NO_SIGNAL = "no signal"
VERDICTS = (CONFIRMED, TENTATIVE, REDUNDANT, MINOR, NO_SIGNAL)


class Verdict(NamedTuple):
    """A feature's verdict, its score alone, any selected feature that it repeats, and the reason in a sentence."""

    verdict: str
    alone: float
    repeats: str | None
    reason: str


class Judge:
    """Gives verdicts under the model of the selected features. `unit` turns a log-likelihood into a score."""

    def __init__(self, forward: Forward, offers: Offers, names: Sequence[str], unit: float) -> None:
        self._forward = forward
        self._offers = offers
        self._names = names
        self._unit = unit

    def _alone(self, feature: int) -> float:
        """Return the feature's score in first place, or 0 if its evidence does not pay for naming it."""
        pays = self._forward.first_offers.evidence[feature] > self._forward.naming
        return self._forward.step_alone(feature).net * self._unit if pays else 0.0

    def _tells_alone(self, feature: int) -> bool:
        """Return whether the feature would be confirmed in first place."""
        return bool(self._forward.first_offers.evidence[feature] > self._forward.bar)

    def _amount(self, score: float) -> str:
        """Return a score as words for a sentence, in bits or as a share of the variance."""
        return self._forward.rows.frame.family.spelt(score)

    def of_selected(self, feature: int, step: AddedFeature | None, asked_for: bool) -> Verdict:
        """Return the verdict on a feature that the model took in this step, or that only fills the size asked for."""
        score_alone = self._alone(feature)
        if step is not None and step.evidence > self._forward.bar:
            reason = f"It adds {self._amount(step.net * self._unit)}, which chance does not explain."
            if step.partner is not None:
                reason = f"It tells together with {self._names[step.partner]!r}, which chance does not explain."
            return Verdict(CONFIRMED, score_alone, None, reason)
        if asked_for:
            return Verdict(TENTATIVE, score_alone, None, "It was asked for, and what it adds could be chance.")
        return Verdict(TENTATIVE, score_alone, None, "It probably helps, but the rows are too few to prove that.")

    def of_others(self, features: Sequence[int], selected: Sequence[int]) -> list[Verdict]:
        """Return the verdicts on features that were not selected: redundant, minor or no signal."""
        first_offers = self._forward.first_offers
        offers = self._offers
        adds = offers.evidence > self._forward.bar
        covered_features = [
            at
            for at in features
            if self._tells_alone(at) and not adds[at] and offers.value[at] < first_offers.value[at] / 2
        ]
        repeats = self._repeated(covered_features, selected)
        verdicts = []
        for feature in features:
            score_alone = self._alone(feature)
            if feature in repeats:
                covers = f"The selected features tell that already, above all {repeats[feature]!r}."
                reason = f"Alone it tells {self._amount(score_alone)}. {covers}"
                verdicts.append(Verdict(REDUNDANT, score_alone, repeats[feature], reason))
            elif adds[feature] or self._tells_alone(feature):
                amount = self._amount(max(offers.value[feature], 0) * self._unit)
                verdicts.append(
                    Verdict(MINOR, score_alone, None, f"It would add about {amount}, which is under the cut.")
                )
            else:
                verdicts.append(Verdict(NO_SIGNAL, score_alone, None, self._without_signal()))
        return verdicts

    def _without_signal(self) -> str:
        """Return the reason that is given for the verdict "no signal"."""
        reason = "It beats chance neither alone nor beside the selected features."
        if any(self._forward.rows.frame.design.in_time):
            return f"{reason} Only its changes within stretches of time count, since a slow drift cannot be judged."
        return reason

    def _repeated(self, features: Sequence[int], selected: Sequence[int]) -> dict[int, str]:
        """Return, for each of the features, the name of the selected one whose effect is closest to its own."""
        if not features or not selected:
            return {}
        forward = self._forward
        effects = [
            [forward.alone.fit(forward.first_offers.addition(at))[1] for at in group] for group in (selected, features)
        ]
        places = closest(forward.rows, *effects)
        return {feature: self._names[selected[place]] for feature, place in zip(features, places, strict=True)}


def with_verdicts(
    columns: pa.Table, verdicts: dict[str, Verdict], selected: Sequence[str], notes: dict[str, str]
) -> pa.Table:
    """Return the rows of columns.parquet with these verdicts. A `note` on a column stands before its reason."""
    selected_names = set(selected)
    rows: list[dict[str, Any]] = columns.to_pylist()
    for row in rows:
        if verdict := verdicts.get(row["feature"]):
            reason = " ".join(filter(None, [notes.get(row["feature"]), verdict.reason]))
            row |= verdict._asdict() | {
                "status": "selected" if row["feature"] in selected_names else "not selected",
                "reason": reason,
            }
    return pa.Table.from_pylist(rows, columns.schema)
