"""`rescore`: publish what a full run would, counting only the files that are new or changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fsspark import __version__, journal
from fsspark.errors import DamageError
from fsspark.methods import registry
from fsspark.methods.explaining import with_explanations
from fsspark.methods.steering import listed
from fsspark.options import GROUPS, Options
from fsspark.readers.window import recent
from fsspark.steps.corpus import Labelling
from fsspark.store.runs import MANIFEST, Run
from fsspark.store.state import prune, unless_gone
from fsspark.workflows.changes import changes_since, tripped_guards
from fsspark.workflows.checking import check_window
from fsspark.workflows.publishing import Job, job
from fsspark.workflows.selecting import write_selected
from fsspark.workflows.updating import Update


def rescore(engine: Any, inputs: Sequence[str], out: str, options: Options) -> Run:
    check_window(options)
    options = replace(
        options, include=tuple(listed(options.include, "--include")), ban=tuple(listed(options.ban, "--ban"))
    )
    with job(engine, "rescore", out, options) as work:
        corpus = work.corpus(inputs)
        pieces = corpus.listing.pieces
        if options.window is not None:
            pieces = recent(pieces, options.window, options.window_by)
            corpus = corpus.only(pieces) if pieces else corpus
        base = _base(work)
        update = Update.of(work.output, base, replace(corpus, labelling=Labelling()), pieces)
        if base and update.changes_nothing and _asks_the_same(base, options):
            journal.note("Nothing has changed, so there is no new run. This is the last one.")
            run = base
        else:
            with work.output.draft(base) as run:
                _publish(work, run, base, update)
        if options.keep and run.id == work.output.latest_id() and (removed := prune(work.output, options.keep)):
            journal.note(f"Removed {removed:,} old run(s).")
        return run


def _base(work: Job) -> Run | None:
    """The run to build on. With --recount, one that is damaged is passed over."""
    work.output.recover()
    try:
        while (base := work.output.latest()) and not _opens(base):
            pass
    except DamageError as error:
        if not work.options.recount:
            raise
        journal.warn(f"{error} The changes since that run are not known.")
        return None
    return base


def _opens(run: Run) -> bool:
    """Reads what is needed of the run, since another rescore may prune it. False if that has already happened."""
    with unless_gone(run.folder / MANIFEST):
        _ = run.manifest and run.selects and run.selection
    return run.whole


def _publish(work: Job, run: Run, base: Run | None, update: Update) -> None:
    options = work.options
    data = update.dataset(run)
    selection = registry.select(data, replace(options, method=options.method or _inherited_method(base, options)))
    selection = with_explanations(selection, data) if options.examples else selection
    summary = write_selected(work, run, data, selection)
    update.state.save(run)
    work.facts |= {"files": update.facts, "drift": update.drift(data, summary.get("markers", {}))}
    if base is not None and base.selects:
        work.facts["changes"] = changes_since(base, selection, work.facts["categories"])
    work.facts["stopped_by_guards"] = stopped = list(tripped_guards(work.facts, options))
    _opens(work.publish(run, latest=not stopped))  # for the caller, while the draft's claim still protects it


def _inherited_method(base: Run | None, options: Options) -> str | None:
    """A table that was ranked by `ig` when that was the default stays on it."""
    if base is None or not options.table or base.manifest.get("method") != "ig":
        return None
    return None if base.manifest["options"].get("method") or base.manifest["options"].get("adjust") else "ig"


def _asks_the_same(base: Run, options: Options) -> bool:
    """Whether the base is what these options would publish, guards included."""
    groups = [group for group in GROUPS["rescore"] if group != "rescore"]
    asked = Options().of_groups(*groups) | base.manifest["options"]
    same = all(asked[name] == value for name, value in (options.of_groups(*groups) | {"seed": options.seed}).items())
    unchanged = base.manifest | {"changes": {}, "drift": 0}
    return same and base.manifest["version"] == __version__ and not any(tripped_guards(unchanged, options))
