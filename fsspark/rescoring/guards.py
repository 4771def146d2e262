"""The guards that keep a bad night from being published. Each is a function, and a line in GUARDS.

A night is what is new since the last published run. A guard returns its reason to stop the run, or None.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from fsspark.errors import listing
from fsspark.options import RescoreOptions
from fsspark.rescoring.evidence import Drift
from fsspark.rescoring.judging import Judgement


class Case(NamedTuple):
    """What a guard may look at."""

    options: RescoreOptions
    facts: dict[str, Any]
    """The manifest of the new run."""
    published: dict[str, Any] | None = None
    """The manifest of the last published run."""
    judgement: Judgement = Judgement(Drift(None))
    repeats: str | None = None
    """The id of a run with the very same result, which was rolled back."""


def too_few_documents(case: Case) -> str | None:
    """Return a reason to stop if there are fewer documents than --min-documents."""
    documents = case.facts["documents"]
    least = case.options.min_documents
    if least is not None and documents < least:
        return f"There are {documents:,} documents, fewer than --min-documents {least:,}."
    return None


def collapse(case: Case) -> str | None:
    """Return a reason to stop if the documents, or the labelled ones, fell by more than --max-shrink."""
    if case.published is None:
        return None
    most = case.options.max_shrink
    manifests = (case.published, case.facts)
    documents = [facts["documents"] for facts in manifests]
    labelled = [facts["documents"] - facts.get("unlabelled", 0) for facts in manifests]
    for what, (before, now) in (("documents", documents), ("labelled documents", labelled)):
        if before - now > most * before:
            return f"The {what} fell from {before:,} to {now:,}, by more than --max-shrink {most:g}."
    return None


def too_many_rejected(case: Case) -> str | None:
    """Return a reason to stop if more records were rejected than --max-rejected allows."""
    rejected = sum(case.facts["rejected"].values())
    most = case.options.max_rejected
    records = case.facts["documents"] + rejected
    if most is not None and rejected > (most if most >= 1 else most * records):
        return f"{rejected:,} of {records:,} records were rejected, more than --max-rejected {most:g}."
    return None


def churn(case: Case) -> str | None:
    """Return a reason to stop if more of the selection changed than --max-churn allows."""
    share = case.facts.get("changes", {}).get("churn", 0)
    most = case.options.max_churn
    if most is not None and share > most:
        return f"{share:.1%} of the selection changed, more than --max-churn {most:g}."
    return None


def drift(case: Case) -> str | None:
    """Return a reason to stop if the new documents' drift is over --max-drift."""
    night_drift = case.judgement.drift
    most = case.options.max_drift
    if night_drift.amount is not None and night_drift.amount > most:
        return (
            f"The new documents' drift is {night_drift.amount:.2f}, more than --max-drift {most:g}: "
            f"{night_drift.finding}."
        )
    return None


def vanished_class(case: Case) -> str | None:
    """Return a reason to stop if the latest documents lack a class whose share was over --max-vanished."""
    most = case.options.max_vanished
    if lost_classes := sorted(
        (category for category in case.judgement.vanished if category.share > most),
        key=lambda category: -category.share,
    ):
        return (
            f"The latest documents have none of {listing(category.name for category in lost_classes)}, where about "
            f"{sum(category.expected for category in lost_classes):,.0f} were expected. Labels may be late. "
            f"{lost_classes[0].name!r} had "
            f"{lost_classes[0].share:.1%} of the earlier labels, more than --max-vanished {most:g}."
        )
    return None


def rolled_back(case: Case) -> str | None:
    """Return a reason to stop if a run that was rolled back had the same result."""
    return case.repeats and f"The result is that of run {case.repeats}, which was rolled back."


def empty_selection(case: Case) -> str | None:
    """Return a reason to stop if nothing was selected."""
    return None if case.facts["selected"] else "Nothing was selected."


GUARDS: list[Callable[[Case], str | None]] = [
    too_few_documents,
    collapse,
    too_many_rejected,
    churn,
    drift,
    vanished_class,
    rolled_back,
    empty_selection,
]


def tripped_guards(case: Case) -> list[str]:
    """Return the reason of each guard that stops the run."""
    return [reason for guard in GUARDS if (reason := guard(case))]
