"""Judging what is there now against what was last published.

A night is the labelled documents that are new since the last published run. A witness measures its drift, by terms or
by columns.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.dataset import Dataset
from fsspark.errors import DamageError
from fsspark.mixed.dataset import MixedData, only_text
from fsspark.mixed.names import COLUMNS, by_source
from fsspark.rescoring.base import Base
from fsspark.rescoring.column_evidence import ColumnWitness
from fsspark.rescoring.drift import absence_is_significant, expected_sizes
from fsspark.rescoring.evidence import Drift, Witness
from fsspark.rescoring.nights import Night, night_of
from fsspark.rescoring.state import profile, suspects
from fsspark.rescoring.subjects import rows_for_one_label
from fsspark.rescoring.term_evidence import TermWitness
from fsspark.rescoring.updating import Update
from fsspark.store.runs import Run
from fsspark.table.dataset import TableData
from fsspark.text.dataset import TextData

REPORTED = -1.0
"""Stands for the expected documents of a class that has vanished. Once such a run is published, it is accepted."""


class Vanished(NamedTuple):
    """A class that the latest documents lack: its share of the earlier labels, and how many documents were expected."""

    name: str
    share: float
    expected: float


@dataclass
class Judgement:
    """What the guards need to know of a night."""

    drift: Drift
    absent: dict[str, float] = field(default_factory=dict)
    """For each class that the latest documents lack, how many of them it should have had, or REPORTED."""
    vanished: list[Vanished] = field(default_factory=list)
    """The absent classes that chance does not explain, and that the user has not yet accepted."""


def _witness(run: Run, data: Dataset, update: Update, base: Base, text: str | None = None) -> Witness | None:
    """Return what measures drift on this kind of data, or None if nothing can.

    A table's counts are also stored, for a later night that has none of these rows.
    """
    reference_run = base.judged_against
    if isinstance(data, MixedData):
        parts = {COLUMNS: data.table, **data.texts}
        witnesses = {name: part and _witness(run, part, update, base, name) for name, part in parts.items()}
        return (
            Witnesses({name: of_part for name, of_part in witnesses.items() if of_part})
            if any(witnesses.values())
            else None
        )
    if isinstance(data, TextData):
        markers = by_source(base.markers, [text])[text] if text else base.markers
        return TermWitness(data, reference_run, markers, data.options.min_df) if reference_run else None
    assert isinstance(data, TableData)
    witness = ColumnWitness(data, base.profile, reference_run.manifest["documents"] if reference_run else 0)
    if witness.whole:
        witness.whole.save(profile(update.output, run.id))
    return witness


@dataclass(frozen=True)
class Witnesses:
    """The witnesses of a table's columns and of each of its texts. The worst drift holds."""

    parts: dict[str, Witness]

    def drift(self, night: Night) -> Drift:
        """Return the worst drift of any part. It is unjudged only if every part is."""
        drifts = []
        for name, witness in self.parts.items():
            part = replace(night, documents=night.documents.map(partial(only_text, name))) if name else night
            drifts.append(witness.drift(part))
        worst = max(drifts, key=lambda drift: -1 if drift.amount is None else drift.amount)
        return worst._replace(unjudged=worst.unjudged if all(drift.unjudged for drift in drifts) else "")


def judge(run: Run, data: Dataset, update: Update, base: Base) -> Judgement:
    """Measure the drift of the new documents, and find the classes that they lack."""
    published = base.judged_against
    with journal.stage("Measuring drift"):
        witness = _witness(run, data, update, base) if has_classes(data.totals) else None
        if published is None:
            cause = "The last selection was made from other inputs" if base.served else "Nothing was published before"
            return Judgement(Drift(None, unjudged=f"{cause}, so drift is not measured."))
        if witness is None:
            return Judgement(Drift(None, unjudged="There are no classes, so drift is not measured."))
        try:
            night = night_of(update, data.corpus, published, data.totals.documents)
            drift = _worst_drift(run, night, witness, update, base)
        except DamageError as error:
            journal.warn(cause := f"{error.cause} So drift is not measured.")
            return Judgement(Drift(None, unjudged=cause))
    judgement = Judgement(drift)
    if not data.numeric:
        sizes = night.totals.sizes if night else Counter()
        lacks_a_class = not sizes.keys() >= {*data.totals.sizes, *published.manifest["categories"]}
        rows_for_one = rows_for_one_label(data, night) if night and sizes and lacks_a_class else 1.0
        _find_absent(judgement, data.totals.sizes, sizes, rows_for_one, update, published)
    return judgement


def _worst_drift(run: Run, night: Night | None, witness: Witness, update: Update, base: Base) -> Drift:
    """Return the night's drift, and save the keys of its rows if that is over the limit.

    Rows that stopped an earlier run are also judged alone, so that the good nights after them cannot hide them.
    """
    if night is None:
        return Drift(None, unjudged="No document is new, so drift is not measured.")
    drift = witness.drift(night)
    limit = update.corpus.options.max_drift
    if (drift.amount or 0) <= limit and base.suspects and base.suspects.exists():
        drift_of_suspects = witness.drift(part := night.among(base.suspects))
        drift, night = (drift_of_suspects, part) if (drift_of_suspects.amount or 0) > limit else (drift, night)
    if (drift.amount or 0) > limit:
        night.save_keys(suspects(update.output, run.id))
    return drift


def _find_absent(
    judgement: Judgement, whole: Counter[str], night: Counter[str], rows_for_one: float, update: Update, published: Run
) -> None:
    """Fill in the judgement's `absent` and `vanished` classes.

    A class's expected documents add up from night to night for as long as it is absent. So many of the
    night's rows count for one.
    """
    is_comparable = update.reads_alike and published.manifest.get("target") != "numeric"
    earlier_sizes = Counter(published.manifest["categories"]) if is_comparable else whole - night
    if not earlier_sizes:
        return
    absent_before = update.earlier.absent if update.earlier and is_comparable else {}
    names = list(earlier_sizes)
    shares = np.array(list(earlier_sizes.values())) / earlier_sizes.total()
    sizes = np.array([night[name] for name in names])
    of_new_classes = sorted(size for name, size in night.items() if name not in earlier_sizes)
    new_class_sizes = of_new_classes[:-1]  # one new class is no loss
    carried_over = np.array([absent_before.get(name, 0.0) for name in names])
    on_time = sizes * (carried_over == 0)  # late labels are no sign that other documents should have come with them
    expected_tonight = (expected_sizes(shares, on_time) + shares * sum(new_class_sizes)) / rows_for_one
    expected = np.maximum(carried_over, 0) + expected_tonight
    is_gone = np.array([name not in whole for name in names])
    expected = np.where(is_gone, np.maximum(expected, shares * whole.total()), expected)
    has_vanished = (sizes == 0) & absence_is_significant(expected)
    judgement.vanished = [
        Vanished(names[at], float(shares[at]), float(expected[at]))
        for at in np.flatnonzero(has_vanished & (carried_over != REPORTED))
    ]
    expected[has_vanished | (carried_over == REPORTED)] = REPORTED
    judgement.absent = {name: float(expected[at]) for at, name in enumerate(names) if not sizes[at] and not is_gone[at]}
