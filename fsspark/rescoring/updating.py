"""Bringing the last run's counts up to date with the files that are there now.

A recipe is the options that decide a file's counts. A segment is the stored counts of the files that one run was first
to count.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.data.records import Piece, ReadLog
from fsspark.data.spelling import RULES
from fsspark.data.totals import Totals
from fsspark.engines.parquet import write_tables
from fsspark.errors import DamageError, InputError, ResourceError
from fsspark.input_kinds import dataset_of
from fsspark.options import Options
from fsspark.rescoring.increments import FileFacts, Increment, count_by_file, withdrawn
from fsspark.rescoring.keys import KEY_SCHEMA, keys_by_file
from fsspark.rescoring.state import FRAME, Counted, State, rare_terms, row_keys, segment
from fsspark.store.runs import Output, Run
from fsspark.table.roles import with_roles
from fsspark.text.counting import Counts, reduce_tallies, stored_tallies
from fsspark.text.dataset import TextData
from fsspark.text.token_options import tokeniser_of
from fsspark.text.tokens import Tokeniser


@dataclass
class Update:
    """The work of bringing the last run's counts up to date: which files are new, and what was done with each."""

    output: Output
    base: Run | None
    corpus: Corpus
    pieces: list[Piece]
    recipe: dict[str, Any]
    earlier: State | None
    before: dict[str, Counted]
    """The files whose counts can be built on."""
    new: list[Piece]
    """The files that the last run did not see as they are now, whether or not the others must be counted too."""
    files: dict[str, Counted] = field(default_factory=dict)
    facts: dict[str, int] = field(default_factory=dict)
    added: Increment | None = None

    @classmethod
    def of(cls, output: Output, base: Run | None, state: State | None, corpus: Corpus, pieces: list[Piece]) -> "Update":
        """Return the work of updating the base run's state to these pieces. Warn of any file that has shrunk."""
        options = corpus.options
        recipe = _recipe(options)
        is_usable = base and state and not options.recount and _is_usable(output, state, recipe)
        earlier_files = state.files if state else {}
        files = [
            piece for piece in pieces if piece.path in earlier_files and not piece.stamp
        ]  # compaction shrinks a partition
        if shrunk_paths := [piece.path for piece in files if piece.size < earlier_files[piece.path].size]:
            journal.warn(
                f"{len(shrunk_paths):,} file(s) have shrunk or been emptied since the last run: "
                f"{', '.join(shrunk_paths[:5])}."
            )
        new_pieces = [
            piece for piece in pieces if piece.path not in earlier_files or not earlier_files[piece.path].is_of(piece)
        ]
        return cls(output, base, corpus, pieces, recipe, state, earlier_files if is_usable else {}, new_pieces)

    @property
    def changes_nothing(self) -> bool:
        """Whether the stored counts can be built on, and the files are just the ones that they were made from."""
        return bool(self.before and self.earlier and self.earlier.lists(self.pieces))

    @property
    def reads_alike(self) -> bool:
        """Return whether a record is read now as the last run read it, whatever becomes of its text."""
        return self.earlier is not None and set(_changed(self.earlier, self.recipe)) <= {"tokeniser", "on-bad-record"}

    def dataset(self, run: Run) -> Dataset:
        """Return the dataset of all the files, built on the stored counts where it can be. Set `files` and `facts`."""
        options = self.corpus.options
        counts = None
        files_counted = len(self.pieces)
        files_dropped = len(self.before.keys() - {piece.path for piece in self.pieces})
        needs_all_rows = (
            options.table or options.target == "numeric" or options.weight_column
        )  # bins and units depend on all
        if needs_all_rows or not self.pieces:
            self.files = {piece.path: Counted.of(piece) for piece in self.pieces}
        else:
            try:
                counts = self._counts(run)
            except Exception as error:
                is_refusal = isinstance(error, InputError | ResourceError) and not isinstance(error, DamageError)
                if is_refusal or not self.before:
                    raise
                cause = error.cause if isinstance(error, DamageError) else str(error).splitlines()[0][:300]
                journal.warn(f"The stored counts cannot be built on: {cause} Every file is counted again.")
                segment(self.output, run.id).delete()
                row_keys(self.output, run.id).delete()
                self.before = {}
                counts = self._counts(run)
            files_counted = sum(file.segment == run.id for file in self.files.values())
        self.facts = {"counted": files_counted, "reused": len(self.pieces) - files_counted, "dropped": files_dropped}
        return (
            dataset_of(self.corpus, options) if counts is None else TextData(counts, options, with_roles(self.corpus))
        )

    def _counts(self, run: Run) -> Counts:
        """Return the base's total, less the files that are gone, plus the fresh ones."""
        corpus = self.corpus
        stale_paths = {piece.path for piece in self.new}
        engine = corpus.engine
        tokeniser = tokeniser_of(corpus.options)
        self.files = files = {
            piece.path: self.before[piece.path]
            for piece in self.pieces
            if piece.path in self.before and piece.path not in stale_paths
        }
        gone_files = {path: entry for path, entry in self.before.items() if path not in files}
        parts = []
        if files and self.base is not None:
            parts.append(stored_tallies(engine, self.base.folder / "counts.parquet"))
            if (rare_folder := rare_terms(self.output, self.base.id)).exists():
                parts.append(stored_tallies(engine, rare_folder))
            for name in sorted({entry.segment for entry in gone_files.values()}):  # older segments hold older versions
                paths = [path for path, entry in gone_files.items() if entry.segment == name]
                parts.append(withdrawn(engine, segment(self.output, name), paths))
        corpus.labelling.form = corpus.label_form(_log_of(self.before))
        if fresh_pieces := [piece for piece in self.pieces if piece.path not in files]:
            self.added = increment = self._count(fresh_pieces, tokeniser, reusing=bool(files))
            increment.save(segment(self.output, run.id), row_keys(self.output, run.id))
            parts.append(increment.tallies())
            for piece in fresh_pieces:
                totals, checksum, log = increment.files.get(piece.path, FileFacts(Totals(), 0, ReadLog()))
                audit = log.to_json() | {"label_counts": dict(sorted(log.label_counts.items()))}
                files[piece.path] = Counted.of(piece)._replace(
                    segment=run.id, documents=totals.documents, audit=audit, checksum=checksum
                )
        if corpus.label_form(log := _log_of(files)) != corpus.labelling.form:
            raise DamageError("the labels are now written in another way.")
        with journal.stage("Summing counts"):
            counts = reduce_tallies(engine.union(parts), tokeniser, corpus.options.text_column)
        sums = [entry.checksum for entry in files.values()]
        checksum_differs = sum(filter(None, sums)) % 2**64 != counts.checksum
        if checksum_differs or counts.totals.documents != sum(entry.documents for entry in files.values()):
            raise DamageError(
                f"the counts in {self.base and self.base.path} or {segment(self.output, '')} are damaged."
            )
        log.kernels = {
            kernel for facts in (self.added.files.values() if self.added else ()) for kernel in facts.log.kernels
        }
        return replace(counts, log=log)

    def _count(self, pieces: list[Piece], tokeniser: Tokeniser, reusing: bool) -> Increment:
        """Return the counts of these pieces, by file.

        Unless `reusing` stored counts, this pass settles how labels are read.
        """
        corpus = self.corpus.only(pieces)
        if reusing:
            return count_by_file(corpus, tokeniser)
        return corpus.first_pass(
            lambda: count_by_file(corpus, tokeniser),
            lambda increment: ReadLog.sum(facts.log for facts in increment.files.values()),
        )

    def state(self, run: Run, data: Dataset) -> State:
        """Return the new run's state, after storing the keys of the rows where counting has not done so."""
        stale_paths = {piece.path for piece in self.new}
        earlier_keys = self.earlier.keys if self.earlier and self.reads_alike else {}
        keys = {path: earlier_keys[path] for path in self.files if path in earlier_keys and path not in stale_paths}
        if self.added is not None:
            keys |= {path: run.id for path, entry in self.files.items() if entry.segment == run.id}
        elif not self.pieces or not any(entry.segment for entry in self.files.values()):
            unkeyed_pieces = [piece for piece in self.pieces if piece.path not in keys]
            if unkeyed_pieces or not self.pieces:
                corpus = data.corpus.only(unkeyed_pieces) if keys else data.corpus
                with journal.stage("Writing state"):
                    write_tables(keys_by_file(corpus), KEY_SCHEMA, row_keys(self.output, run.id))
                keys |= dict.fromkeys([piece.path for piece in unkeyed_pieces] or [FRAME], run.id)
        return State(self.recipe, self.files, keys)


def _log_of(files: dict[str, Counted]) -> ReadLog:
    """Return the sum of the files' stored logs."""
    return ReadLog.sum(ReadLog.from_json(entry.audit) for entry in files.values())


def _recipe(options: Options) -> dict[str, Any]:
    """Return the options that decide a file's counts, as JSON gives them back."""
    recipe = options.of_groups("input") | {"tokeniser": tokeniser_of(options).to_json()}
    recipe["weight_column"] = options.weight_column
    recipe["count_column"] = options.count_column
    return dict(json.loads(json.dumps(recipe | {"seed": options.seed if options.sample else 0})))


def _changed(state: State, recipe: dict[str, Any]) -> list[str]:
    """Return the names of the options in which the recipe differs from the stored one."""
    old = Options().of_groups("input", "roles") | state.recipe
    return [name.replace("_", "-") for name, value in recipe.items() if old[name] != value]


def _is_usable(output: Output, state: State, recipe: dict[str, Any]) -> bool:
    """Return whether the stored counts can be built on. If not, a warning says why."""
    if state.recipe["tokeniser"].get("rules") != RULES:
        cause = "The last run was made by an earlier version"
    elif changed_options := _changed(state, recipe):
        cause = f"Options changed since the last run ({', '.join(changed_options)})"
    elif not state.segments <= {folder.name for folder in segment(output, "").children()}:
        cause = "Part of the stored state is gone"
    else:
        return True
    journal.warn(f"{cause}, so every file is counted again.")
    return False
