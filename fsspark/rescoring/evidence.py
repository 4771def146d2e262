"""What the guard on drift needs of terms and of columns alike, and its verdict.

A night is the labelled documents that are new since the last published run. A marker is a feature that told of a class
before.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, FloatArray, top_positions
from fsspark.rescoring.drift import Occurrences, gained, gained_names, lost, marker_weights, surplus
from fsspark.rescoring.nights import Night
from fsspark.rescoring.subjects import rows_for_one_feature

MOST_CLASSES = 200


class Drift(NamedTuple):
    """How unlike the earlier documents a night is, from 0 to 1, and in what way."""

    amount: float | None
    """From 0 to 1, or None where nothing could be measured."""
    finding: str = ""
    """What the amount is of, as a clause."""
    unjudged: str = ""
    """What could not be judged, and why, as a sentence."""


@dataclass(frozen=True)
class Evidence:
    """The counts of a few telling features in the earlier documents and in the night."""

    old: Occurrences
    new: Occurrences
    classes: tuple[str, ...]
    encoder: Encoder
    descriptions: list[str]
    """How a message may name each feature."""
    markers: Array
    """Which features may be expected to tell tonight what they told before."""
    tried: int
    """How many cells of a feature and a class the markers were chosen from."""
    features_each: float
    """The number of features in a document."""
    in_name: Array
    """Which features are words of each class's name."""
    unmatched: bool
    """Whether hardly any document was recognised. The night may then hold the published ones in another spelling."""


class Witness(Protocol):
    """Something that measures a night's drift, by terms or by columns."""

    def drift(self, night: Night) -> Drift:
        """Return how unlike the earlier documents the night is."""


def largest_classes(*totals: Totals) -> tuple[str, ...]:
    """Return the names of the classes that are among the MOST_CLASSES largest in any of these totals, sorted."""
    return tuple(
        sorted({part.categories[at] for part in totals for at in top_positions(part.size_array, MOST_CLASSES)})
    )


def enough_is_left(whole: Totals, night: Night, published: int) -> bool:
    """Return whether the documents that are not new can stand for those that were published."""
    return whole.labelled - night.totals.labelled >= max(published / 4, 1)


def drift_of(data: Dataset, night: Night, evidence_of: Callable[[Night], Evidence | None]) -> Drift:
    """Return the night's drift. `evidence_of` gives None where nothing published can be compared with the night."""
    documents = night.totals.labelled
    if not documents:
        return Drift(None, unjudged="No labelled document is new, so drift is not measured.")
    if (evidence := evidence_of(night)) is None:
        return Drift(None, unjudged="Nothing that was published is like the new input, so drift is not measured.")
    rows_for_one = rows_for_one_feature(data, night, evidence.encoder)
    drift = _measured(night, evidence, rows_for_one)
    if not evidence.unmatched:
        return drift
    if parts := surplus(evidence.old, evidence.new, evidence.markers):
        drift_of_surplus = _measured(night, replace(evidence, old=parts[0], new=parts[1]), rows_for_one)
        return drift if (drift.amount or 0) > (drift_of_surplus.amount or 0) else drift_of_surplus
    return drift._replace(
        unjudged=drift.unjudged
        or f"All {documents:,} documents seem new, and are judged together: a few bad ones would not be noticed."
    )


def _measured(night: Night, evidence: Evidence, rows_for_one: tuple[float, float]) -> Drift:
    """Return the worst finding of the tests for shuffled and for leaked labels, and what they could not judge."""
    encoder = evidence.encoder
    documents = evidence.new.n
    old = evidence.old.divided(rows_for_one[0])
    new = evidence.new.without(old.sizes == 0).divided(rows_for_one[1])  # nothing is known of a new class

    def variances(weights: FloatArray) -> FloatArray:
        """Return, for each class, the variance over the night's documents of the weighted sum of their features."""

        def moments(batch: Documents) -> FloatArray:
            """Return the sum of a batch's weighted sums, and the sum of their squares."""
            sums = encoder.incidence(batch.content) @ weights
            return np.stack([sums.sum(axis=0), (sums**2).sum(axis=0)])

        means, squares = night.documents.map(moments).fold(np.add) / night.totals.labelled
        return np.maximum(squares - means**2, 0)

    weights = marker_weights(old, evidence.tried) * evidence.markers[:, None]
    loss = lost(old, new, weights, variances)
    gain = gained(old, new, evidence.features_each)
    findings = [] if loss is None else [(loss, "their labels no longer go with their features, as if shuffled")]
    for rise in filter(None, (gain, gained_names(old, new, evidence.in_name))):
        feature = evidence.descriptions[rise.feature]
        category = evidence.classes[rise.category]
        findings.append((rise.amount, f"their labels seem to have leaked, as {feature} now marks {category!r}"))
    amount, finding = max(findings, default=(None, ""))
    faults = [fault for fault, measure in (("shuffled", loss), ("leaked", gain)) if measure is None]
    if not faults:
        return Drift(amount, finding)
    is_too_small = gain is None or weights.any()
    cause = (
        f"is too small to judge, with {documents:,} new document(s)"
        if is_too_small
        else "has no earlier markers to go by"
    )
    return Drift(amount or None, finding, f"The night {cause}: {' or '.join(faults)} labels would not be noticed.")
