"""Bringing the last run's counts up to date with the files that are there now."""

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
        options = corpus.options
        recipe = _recipe(options)
        usable = base and state and not options.recount and _is_usable(output, state, recipe)
        seen = state.files if state else {}
        files = [piece for piece in pieces if piece.path in seen and not piece.stamp]  # compaction shrinks a partition
        if shrunk := [piece.path for piece in files if piece.size < seen[piece.path].size]:
            journal.warn(
                f"{len(shrunk):,} file(s) have shrunk or been emptied since the last run: {', '.join(shrunk[:5])}."
            )
        new = [piece for piece in pieces if piece.path not in seen or not seen[piece.path].is_of(piece)]
        return cls(output, base, corpus, pieces, recipe, state, seen if usable else {}, new)

    @property
    def changes_nothing(self) -> bool:
        return bool(self.before and self.earlier and self.earlier.lists(self.pieces))

    @property
    def reads_alike(self) -> bool:
        """Return whether a record is read now as the last run read it, whatever becomes of its text."""
        return self.earlier is not None and set(_changed(self.earlier, self.recipe)) <= {"tokeniser", "on-bad-record"}

    def dataset(self, run: Run) -> Dataset:
        """Return the dataset of all the files, built on the stored counts where it can be. Set `files` and `facts`."""
        options = self.corpus.options
        counts = None
        counted = len(self.pieces)
        dropped = len(self.before.keys() - {piece.path for piece in self.pieces})
        whole = options.table or options.target == "numeric" or options.weight_column  # bins and units depend on all
        if whole or not self.pieces:
            self.files = {piece.path: Counted.of(piece) for piece in self.pieces}
        else:
            try:
                counts = self._counts(run)
            except Exception as error:
                refused = isinstance(error, InputError | ResourceError) and not isinstance(error, DamageError)
                if refused or not self.before:
                    raise
                cause = error.cause if isinstance(error, DamageError) else str(error).splitlines()[0][:300]
                journal.warn(f"The stored counts cannot be built on: {cause} Every file is counted again.")
                segment(self.output, run.id).delete()
                row_keys(self.output, run.id).delete()
                self.before = {}
                counts = self._counts(run)
            counted = sum(file.segment == run.id for file in self.files.values())
        self.facts = {"counted": counted, "reused": len(self.pieces) - counted, "dropped": dropped}
        return (
            dataset_of(self.corpus, options) if counts is None else TextData(counts, options, with_roles(self.corpus))
        )

    def _counts(self, run: Run) -> Counts:
        """Return the base's total, less the files that are gone, plus the fresh ones."""
        corpus = self.corpus
        stale = {piece.path for piece in self.new}
        engine = corpus.engine
        tokeniser = tokeniser_of(corpus.options)
        self.files = files = {
            p.path: self.before[p.path] for p in self.pieces if p.path in self.before and p.path not in stale
        }
        gone = {path: counted for path, counted in self.before.items() if path not in files}
        parts = []
        if files and self.base is not None:
            parts.append(stored_tallies(engine, self.base.folder / "counts.parquet"))
            if (rare := rare_terms(self.output, self.base.id)).exists():
                parts.append(stored_tallies(engine, rare))
            for name in sorted({counted.segment for counted in gone.values()}):  # older segments hold older versions
                paths = [path for path, counted in gone.items() if counted.segment == name]
                parts.append(withdrawn(engine, segment(self.output, name), paths))
        corpus.labelling.form = corpus.label_form(_log_of(self.before))
        if fresh := [piece for piece in self.pieces if piece.path not in files]:
            self.added = added = self._count(fresh, tokeniser, reusing=bool(files))
            added.save(segment(self.output, run.id), row_keys(self.output, run.id))
            parts.append(added.tallies())
            for piece in fresh:
                totals, checksum, log = added.files.get(piece.path, FileFacts(Totals(), 0, ReadLog()))
                audit = log.to_json() | {"label_counts": dict(sorted(log.label_counts.items()))}
                files[piece.path] = Counted.of(piece)._replace(
                    segment=run.id, documents=totals.documents, audit=audit, checksum=checksum
                )
        if corpus.label_form(log := _log_of(files)) != corpus.labelling.form:
            raise DamageError("the labels are now written in another way.")
        with journal.stage("Summing counts"):
            counts = reduce_tallies(engine.union(parts), tokeniser, corpus.options.text_column)
        sums = [counted.checksum for counted in files.values()]
        wrong = sum(filter(None, sums)) % 2**64 != counts.checksum
        if wrong or counts.totals.documents != sum(counted.documents for counted in files.values()):
            raise DamageError(
                f"the counts in {self.base and self.base.path} or {segment(self.output, '')} are damaged."
            )
        log.kernels = {
            kernel for facts in (self.added.files.values() if self.added else ()) for kernel in facts.log.kernels
        }
        return replace(counts, log=log)

    def _count(self, pieces: list[Piece], tokeniser: Tokeniser, reusing: bool) -> Increment:
        corpus = self.corpus.only(pieces)
        if reusing:
            return count_by_file(corpus, tokeniser)
        return corpus.first_pass(
            lambda: count_by_file(corpus, tokeniser), lambda added: ReadLog.sum(f.log for f in added.files.values())
        )

    def state(self, run: Run, data: Dataset) -> State:
        """Return the new run's state, after storing the keys of the rows where counting has not done so."""
        stale = {piece.path for piece in self.new}
        held = self.earlier.keys if self.earlier and self.reads_alike else {}
        keys = {path: held[path] for path in self.files if path in held and path not in stale}
        if self.added is not None:
            keys |= {path: run.id for path, counted in self.files.items() if counted.segment == run.id}
        elif not self.pieces or not any(counted.segment for counted in self.files.values()):
            lacking = [piece for piece in self.pieces if piece.path not in keys]
            if lacking or not self.pieces:
                corpus = data.corpus.only(lacking) if keys else data.corpus
                with journal.stage("Writing state"):
                    write_tables(keys_by_file(corpus), KEY_SCHEMA, row_keys(self.output, run.id))
                keys |= dict.fromkeys([piece.path for piece in lacking] or [FRAME], run.id)
        return State(self.recipe, self.files, keys)


def _log_of(files: dict[str, Counted]) -> ReadLog:
    return ReadLog.sum(ReadLog.from_json(counted.audit) for counted in files.values())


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
    elif changed := _changed(state, recipe):
        cause = f"Options changed since the last run ({', '.join(changed)})"
    elif not state.segments <= {folder.name for folder in segment(output, "").children()}:
        cause = "Part of the stored state is gone"
    else:
        return True
    journal.warn(f"{cause}, so every file is counted again.")
    return False
