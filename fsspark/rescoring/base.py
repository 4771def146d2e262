"""What a `rescore` builds on, read at once, since another may prune it at any time.

A run is published once LATEST has named it. Its markers are each category's leading terms, and its profile says how a
table's leading columns went with its classes.
"""

from dataclasses import dataclass, field

from fsspark import journal
from fsspark.errors import DamageError
from fsspark.files import Location
from fsspark.options import Options
from fsspark.rescoring.column_evidence import CodeCounts
from fsspark.rescoring.state import STATE, State, last_suspected, profile, suspects
from fsspark.selection import Selection
from fsspark.store.runs import MANIFEST, Output, Run, unless_gone
from fsspark.stored_json import load_json, passed_over_if_damaged


@dataclass
class Base:
    """The earlier runs that a `rescore` builds on and is judged against, with what they stored."""

    latest: Run | None = None
    served: Run | None = None
    """The last published run that made a selection."""
    counted: Run | None = None
    """The last published run of `rescore`."""
    state: State | None = None
    judged_against: Run | None = None
    """The `counted` run or, if there is none, a selection from the same inputs."""
    markers: list[str] = field(default_factory=list)
    profile: CodeCounts | None = None
    rolled_back: list[tuple[Run, State]] = field(default_factory=list)
    suspects: Location | None = None
    """Where the keys are of the rows for which the guard on drift last stopped a later run."""

    def rolled_back_with(self, selection: Selection) -> str | None:
        """Return the id of a rolled-back run that had these features and scores where LATEST has not, or None."""

        def had(run: Run) -> bool:
            """Return whether the run had these features and scores."""
            return (run.selection.features, run.selection.scores) == (selection.features, selection.scores)

        return next(
            (run.id for run, _ in self.rolled_back if had(run) and not (self.served and had(self.served))), None
        )

    def inherited_method(self, options: Options) -> str | None:
        """Return "ig" for a table that was ranked by it when that was the default, so that it stays on it."""
        if self.counted is None or not options.table or self.counted.manifest.get("method") != "ig":
            return None
        run_options = self.counted.manifest["options"]
        return None if run_options.get("method") or run_options.get("adjust") else "ig"


def base_of(output: Output, inputs: list[str], recount: bool) -> Base:
    """Read what a run in this OUT builds on. With `recount`, a LATEST that is damaged is passed over."""
    output.recover()
    try:
        while latest := output.latest():
            with unless_gone(latest.folder / MANIFEST):
                base = _read(output, latest, inputs)
                if latest.whole:
                    return base
    except DamageError as error:
        if not recount:
            raise
        journal.warn(f"{error} The changes since that run are not known.")
    return Base()


def _read(output: Output, latest: Run, inputs: list[str]) -> Base:
    """Return what a run builds on, read from LATEST and the runs around it."""
    last_rescore = latest if latest.manifest["command"] == "rescore" else _last_rescore(output, latest)
    serving_run = latest if latest.makes_a_selection else last_rescore
    base = Base(latest, serving_run, last_rescore, judged_against=last_rescore)
    _ = serving_run and serving_run.selection
    if serving_run and not last_rescore and serving_run.manifest["inputs"] == inputs:
        base.judged_against = serving_run
    with passed_over_if_damaged("Every file is counted again."):
        base.state = State.of(last_rescore)
    if reference_run := base.judged_against:
        with passed_over_if_damaged("The guard on drift does without it."):
            if (summary := reference_run.folder / "summary.json").exists():
                base.markers = sorted({term for terms in load_json(summary)["markers"].values() for term in terms})
            if (file := profile(output, reference_run.id)).exists():
                base.profile = CodeCounts.load(file)
    for run in output.runs(after=latest.id):
        with unless_gone(run.folder / STATE), passed_over_if_damaged():
            if output.has_served(run) and (state := State.of(run)):
                _ = run.selection
                base.rolled_back.append((run, state))
    if stopped_run := last_suspected(output, output.runs(after=(last_rescore or latest).id)):
        base.suspects = suspects(output, stopped_run.id)
    return base


def _last_rescore(output: Output, latest: Run) -> Run | None:
    """Return the `rescore` that another command's run was built on or, failing that, the last published before it."""
    runs = output.runs()
    earlier_runs = runs[: next((at for at, run in enumerate(runs) if run.id == latest.id), len(runs))]
    base_id = latest.built_on
    for run in reversed(earlier_runs):
        if run.id == base_id:
            if run.manifest["command"] == "rescore":
                return run
            base_id = run.built_on
    return next((run for run in reversed(output.published(earlier_runs)) if run.manifest["command"] == "rescore"), None)
