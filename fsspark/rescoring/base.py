"""What a `rescore` builds on, read at once, since another may prune it at any time."""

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
            return (run.selection.features, run.selection.scores) == (selection.features, selection.scores)

        return next(
            (run.id for run, _ in self.rolled_back if had(run) and not (self.served and had(self.served))), None
        )

    def inherited_method(self, options: Options) -> str | None:
        """Return "ig" for a table that was ranked by it when that was the default, so that it stays on it."""
        if self.counted is None or not options.table or self.counted.manifest.get("method") != "ig":
            return None
        asked = self.counted.manifest["options"]
        return None if asked.get("method") or asked.get("adjust") else "ig"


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
    counted = latest if latest.manifest["command"] == "rescore" else _last_rescore(output, latest)
    served = latest if latest.makes_a_selection else counted
    base = Base(latest, served, counted, judged_against=counted)
    _ = served and served.selection
    if served and not counted and served.manifest["inputs"] == inputs:
        base.judged_against = served
    with passed_over_if_damaged("Every file is counted again."):
        base.state = State.of(counted)
    if published := base.judged_against:
        with passed_over_if_damaged("The guard on drift does without it."):
            if (summary := published.folder / "summary.json").exists():
                base.markers = sorted({term for terms in load_json(summary)["markers"].values() for term in terms})
            if (file := profile(output, published.id)).exists():
                base.profile = CodeCounts.load(file)
    for run in output.runs(after=latest.id):
        with unless_gone(run.folder / STATE), passed_over_if_damaged():
            if output.has_served(run) and (state := State.of(run)):
                _ = run.selection
                base.rolled_back.append((run, state))
    if last := last_suspected(output, output.runs(after=(counted or latest).id)):
        base.suspects = suspects(output, last.id)
    return base


def _last_rescore(output: Output, latest: Run) -> Run | None:
    """Return the `rescore` that another command's run was built on or, failing that, the last published before it."""
    runs = output.runs()
    earlier = runs[: next((at for at, run in enumerate(runs) if run.id == latest.id), len(runs))]
    wanted = latest.built_on
    for run in reversed(earlier):
        if run.id == wanted:
            if run.manifest["command"] == "rescore":
                return run
            wanted = run.built_on
    return next((run for run in reversed(output.published(earlier)) if run.manifest["command"] == "rescore"), None)
