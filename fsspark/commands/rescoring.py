"""`rescore`: publish what a full run would, counting only the files that are new or changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fsspark import __version__, journal
from fsspark.commands.checking import check_window
from fsspark.commands.job import Job, job
from fsspark.commands.selecting import write_selected
from fsspark.data.corpus import Corpus, Labelling, paths_in
from fsspark.data.features import Keeping
from fsspark.data.records import Piece
from fsspark.data.steering import listed
from fsspark.engines.choice import spark_engine
from fsspark.input_kinds import kind_for, table_options
from fsspark.methods.selecting import make_selection
from fsspark.methods.unread_options import suits_a_table
from fsspark.options import GROUPS, Options
from fsspark.rescoring.base import Base, base_of
from fsspark.rescoring.changes import changes_since
from fsspark.rescoring.guards import Case, tripped_guards
from fsspark.rescoring.judging import judge
from fsspark.rescoring.pruning import prune
from fsspark.rescoring.state import rare_terms
from fsspark.rescoring.updating import Update
from fsspark.rescoring.window import recent
from fsspark.store.runs import MANIFEST, Run, unless_gone


def rescore(engine: Any, inputs: Sequence[str], out: str, options: Options) -> Run:
    """Select again from the inputs, and return the new run, or the last one if nothing has changed."""
    check_window(options)
    options = replace(
        options, include=tuple(listed(options.include, "--include")), ban=tuple(listed(options.ban, "--ban"))
    )
    with job(engine, "rescore", out, options) as work:
        corpus, pieces = _in_pieces(work.corpus(inputs), paths_in(inputs))
        if options.window is not None:
            pieces = recent(pieces, options.window, options.window_by)
            corpus = corpus.only(pieces) if pieces else corpus
        work.sources[-1] = corpus.source
        base = base_of(work.output, work.facts["inputs"], options.recount)
        if _may_be_a_table(pieces, base, options) and (as_table := table_options(corpus, ("label", "features"))):
            work.options = as_table
            corpus = replace(corpus, options=as_table)
        update = Update.of(work.output, base.counted, base.state, replace(corpus, labelling=Labelling()), pieces)
        if (run := _already_answered(work, base, update)) is None:
            work.facts["built_on"] = base.latest and base.latest.id
            with work.draft(base.counted) as run:
                _publish(work, run, base, update)
        if options.keep and (removed := prune(work.output, options.keep)):
            journal.note(f"Removed {removed:,} old run(s).")
        return run


def _in_pieces(corpus: Corpus, names: list[str]) -> tuple[Corpus, list[Piece]]:
    """Return the corpus, and the pieces that it can be read in: its files, or the partitions of its catalog tables."""
    if corpus.options.format != "catalog":
        return corpus, corpus.listing.pieces
    from fsspark.data.partitions import PartitionSource  # it imports PySpark

    with journal.stage("Listing partitions"):
        source = PartitionSource.listed(spark_engine(corpus.engine), names, corpus.options.where)
    return replace(corpus, source=source), list(source.pieces)


def _may_be_a_table(pieces: list[Piece], base: Base, options: Options) -> bool:
    """Return whether the input is LIBSVM that may be read as a table. Once counted as terms, it needs --recount."""
    counted_as_terms = base.state is not None and not base.state.recipe["table"] and not options.recount
    return (
        {piece.format for piece in pieces} == {"libsvm"} and not counted_as_terms and suits_a_table("rescore", options)
    )


def _already_answered(work: Job, base: Base, update: Update) -> Run | None:
    """Return LATEST if it, or a run that was rolled back to it, is what this run would make; and otherwise None."""
    options = work.options
    latest = base.latest
    if latest is None or latest is not base.served or options.recount:
        return None
    is_unchanged = latest is base.counted and update.changes_nothing and latest.manifest["version"] == __version__
    if (
        is_unchanged
        and _asks_the_same(latest, options)
        and not tripped_guards(Case(options, latest.manifest | {"changes": {}}))
    ):
        journal.note("Nothing has changed, so there is no new run. This is the last one.")
        return latest
    for run, state in base.rolled_back:
        if state.lists(update.pieces) and _asks_the_same(run, options):
            journal.note(f"Nothing has changed since run {run.id}, which was rolled back. So LATEST stays as it is.")
            return latest
    return None


def _publish(work: Job, run: Run, base: Base, update: Update) -> None:
    """Update the counts, select, and write the run. It becomes LATEST unless a guard trips."""
    options = work.options
    reference_run = base.judged_against
    data = update.dataset(run)
    method = options.method or base.inherited_method(options) or kind_for(options).counted_method
    selection = make_selection(data, replace(options, method=method), explain=bool(options.examples))
    write_selected(work, run, data, selection, Keeping(rare_terms=rare_terms(work.output, run.id)))
    judgement = judge(run, data, update, base)
    replace(update.state(run, data), absent=judgement.absent).save(run)
    work.facts |= {"files": update.facts, "drift": judgement.drift.amount, "unjudged": judgement.drift.unjudged or None}
    if base.served:
        work.facts["changes"] = changes_since(base.served, selection, work.facts["categories"])
    repeats = None if options.recount else base.rolled_back_with(selection)
    tripped = tripped_guards(
        Case(options, work.facts, reference_run.manifest if reference_run else None, judgement, repeats)
    )
    work.facts["stopped_by_guards"] = tripped
    work.publish(run, latest=not tripped)
    with unless_gone(run.folder / MANIFEST):  # read for the caller, while the draft's claim still protects it
        _ = run.manifest, run.selection


def _asks_the_same(run: Run, options: Options) -> bool:
    """Return whether the run was made with these options, leaving aside those that belong to `rescore` alone."""
    groups = [group for group in GROUPS["rescore"] if group != "rescore"]
    run_options = Options().of_groups(*groups) | run.manifest["options"]
    return all(
        run_options[name] == value for name, value in (options.of_groups(*groups) | {"seed": options.seed}).items()
    )
