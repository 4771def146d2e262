"""`rescore`: publish what a full run would, counting only the files that are new or changed."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from pyspark.sql import SparkSession

from fsspark import __version__, journal
from fsspark.methods import registry
from fsspark.methods.dataset import Dataset
from fsspark.options import GROUPS, Options
from fsspark.readers.records import Audit, Piece
from fsspark.readers.tokeniser import tokeniser_of
from fsspark.readers.window import recent
from fsspark.spark.corpus import Corpus
from fsspark.spark.counting import Counts, reduce_tallies, stored_tallies
from fsspark.spark.increments import count_by_file, withdrawn
from fsspark.spark.sources import FileSource
from fsspark.store.runs import Run
from fsspark.store.state import Counted, State, prune, segment
from fsspark.workflows.changes import changes_since, tripped_guards
from fsspark.workflows.checking import check_window
from fsspark.workflows.publishing import Job, job
from fsspark.workflows.selecting import write_selected


def rescore(spark: SparkSession, inputs: Sequence[str], out: str, options: Options) -> Run:
    check_window(options)
    with job(spark, "rescore", out, options) as work:
        corpus = work.corpus(inputs)
        pieces = corpus.listing.pieces
        if options.window is not None:
            pieces = recent(pieces, options.window, options.window_by)
            corpus = _only(corpus, pieces) if pieces else corpus
        base = work.output.latest()
        state = _usable(work, State.of(base))
        fresh = [piece for piece in pieces if not _unchanged(piece, state.files.get(piece.path))]
        if base and pieces and not fresh and len(state.files) == len(pieces) and _asks_the_same(base, options):
            journal.note("Nothing has changed, so there is no new run. This is the last one.")
            run = base
        else:
            with work.output.draft(base) as run:
                _update(work, run, base, state, corpus, pieces, fresh)
        if options.keep and run.id == work.output.latest_id() and (removed := prune(work.output, options.keep)):
            journal.note(f"Removed {removed:,} old run(s).")
        return run


def _update(
    work: Job, run: Run, base: Run | None, state: State, corpus: Corpus, pieces: list[Piece], fresh: list[Piece]
) -> None:
    options = work.options
    stale = {piece.path for piece in fresh}
    files = {piece.path: state.files[piece.path] for piece in pieces if piece.path not in stale}
    gone = {path: counted for path, counted in state.files.items() if path not in files}
    if options.table or not pieces:  # bins depend on every value, and a catalog table has no files to compare
        data, files, fresh = Dataset(options, corpus), {piece.path: _counted(piece) for piece in pieces}, pieces
    else:
        data = Dataset(options, corpus, _counts(work, run, base if files else None, corpus, files, fresh, gone))
    dropped = len(gone.keys() - files.keys())
    work.facts["files"] = {"counted": len(fresh), "reused": len(files) - len(fresh), "dropped": dropped}
    selection = registry.select(data)
    write_selected(work, run, data, selection)
    State(state.recipe, files).save(run)
    if base is not None and base.selects:
        work.facts["changes"] = changes_since(base, selection, work.facts["categories"])
    work.facts["stopped_by_guards"] = stopped = list(tripped_guards(work.facts, options))
    work.publish(run, latest=not stopped)


def _counts(
    work: Job,
    run: Run,
    base: Run | None,
    corpus: Corpus,
    files: dict[str, Counted],
    fresh: list[Piece],
    gone: dict[str, Counted],
) -> Counts:
    """The base's total, less the files that are gone, plus the fresh ones, which are added to `files`."""
    spark, tokeniser, parts = work.spark, tokeniser_of(work.options), []
    if base is not None:
        parts.append(stored_tallies(spark, base.folder))
        for name in sorted({counted.segment for counted in gone.values()}):  # older segments hold older versions
            own = [path for path, counted in gone.items() if counted.segment == name]
            parts.append(withdrawn(spark, segment(work.output, name), own))
    if fresh:
        added = count_by_file(_only(corpus, fresh), tokeniser, segment(work.output, run.id))
        parts.append(added.tallies)
        for piece in fresh:
            documents, audit = added.documents.get(piece.path, 0), added.audits.get(piece.path, Audit())
            files[piece.path] = _counted(piece)._replace(segment=run.id, documents=documents, audit=audit.to_json())
    with journal.stage("Summing counts"):
        counts = reduce_tallies(spark, spark.sparkContext.union(parts), tokeniser, work.options.text_column)
    if counts.totals.documents != sum(counted.documents for counted in files.values()):
        raise RuntimeError(f"the counts stored in {work.output.folder} are incomplete: run once with --recount")
    return replace(counts, audit=Audit.sum(Audit.from_json(counted.audit) for counted in files.values()))


def _only(corpus: Corpus, pieces: list[Piece]) -> Corpus:
    return replace(corpus, source=FileSource(corpus.spark, pieces, corpus.options))


def _counted(piece: Piece) -> Counted:
    return Counted(piece.size, piece.modified, [list(pair) for pair in piece.columns], "", 0, {})


def _unchanged(piece: Piece, before: Counted | None) -> bool:
    return before is not None and _counted(piece)[:3] == before[:3]


def _usable(work: Job, state: State | None) -> State:
    """The last run's state, or an empty one where that cannot be built on."""
    options = work.options
    recipe: dict[str, Any] = options.of_groups("input") | {"tokeniser": asdict(tokeniser_of(options))}
    recipe = json.loads(json.dumps(recipe | {"seed": options.seed if options.sample else 0}))
    if state is None or options.recount:
        return State(recipe, {})
    if changed := [name.replace("_", "-") for name, value in recipe.items() if state.recipe.get(name) != value]:
        journal.warn(f"Options changed since the last run ({', '.join(changed)}), so every file is counted again.")
    elif not state.segments <= {folder.name for folder in segment(work.output, "").children()}:
        journal.warn("Part of the stored state is gone, so every file is counted again.")
    else:
        return state
    return State(recipe, {})


def _asks_the_same(base: Run, options: Options) -> bool:
    """Whether the base is what these options would publish, guards included."""
    wanted = options.of_groups(*(group for group in GROUPS["rescore"] if group != "rescore"))
    same = all(base.manifest["options"].get(name) == value for name, value in wanted.items())
    return (
        same
        and base.manifest["version"] == __version__
        and not any(tripped_guards(base.manifest | {"changes": {}}, options))
    )
