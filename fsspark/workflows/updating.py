"""Bringing the last run's counts up to date with the files that are there now."""

import json
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

from fsspark import journal
from fsspark.core.tally import Totals
from fsspark.core.tokens import Tokeniser
from fsspark.core.words import RULES, fold_label
from fsspark.errors import DamageError, InputError
from fsspark.methods.dataset import Dataset
from fsspark.options import Options
from fsspark.readers.checks import has_classes
from fsspark.readers.labels import PLAIN, LabelForm
from fsspark.readers.libsvm import label_as_number
from fsspark.readers.records import Piece, ReadLog
from fsspark.readers.tokeniser import tokeniser_of
from fsspark.steps.column_counting import ColumnCounts
from fsspark.steps.corpus import Corpus
from fsspark.steps.counting import Counts, reduce_tallies, stored_tallies
from fsspark.steps.drifting import drift_of_columns, drift_of_terms
from fsspark.steps.increments import FileFacts, Increment, count_by_file, withdrawn
from fsspark.steps.space import Space
from fsspark.store.runs import Output, Run
from fsspark.store.state import Counted, State, segment


@dataclass
class Update:
    output: Output
    base: Run | None
    corpus: Corpus
    pieces: Sequence[Piece]
    recipe: dict[str, Any]
    before: dict[str, Counted]
    """The files whose counts can be built on."""
    new: list[Piece]
    """The files that the last run did not see as they are now, whether or not the others must be counted too."""
    files: dict[str, Counted] = field(default_factory=dict)
    facts: dict[str, int] = field(default_factory=dict)
    added: Increment | None = None

    @classmethod
    def of(cls, output: Output, base: Run | None, corpus: Corpus, pieces: Sequence[Piece]) -> "Update":
        options = corpus.options
        try:
            state = State.of(base)
        except DamageError as error:
            journal.warn(f"{str(error).partition(' Restore')[0]} Every file is counted again.")
            state = None
        rules = RULES if state is None or options.recount else state.recipe["tokeniser"].get("rules", 1)
        recipe = _recipe(options, rules)
        usable = base and state and not options.recount and _is_usable(output, base, state, recipe)
        seen = state.files if state else {}
        if shrunk := [piece.path for piece in pieces if piece.path in seen and piece.size < seen[piece.path].size]:
            journal.warn(
                f"{len(shrunk):,} file(s) have shrunk or been emptied since the last run: {', '.join(shrunk[:5])}."
            )
        new = [piece for piece in pieces if piece.path not in seen or _counted(piece)[:3] != seen[piece.path][:3]]
        return cls(output, base, replace(corpus, rules=rules), pieces, recipe, seen if usable else {}, new)

    @property
    def changes_nothing(self) -> bool:
        return bool(self.pieces) and not self.new and len(self.before) == len(self.pieces)

    @property
    def state(self) -> State:
        return State(self.recipe, self.files)

    def dataset(self, run: Run) -> Dataset:
        options, counts, counted = self.corpus.options, None, len(self.pieces)
        dropped = len(self.before.keys() - {piece.path for piece in self.pieces})
        if options.table or options.target == "numeric" or not self.pieces:  # bins depend on every value
            self.files = {piece.path: _counted(piece) for piece in self.pieces}
        else:
            try:
                counts = self._counts(run)
            except Exception as error:
                if not self.before or (isinstance(error, InputError) and not isinstance(error, DamageError)):
                    raise
                cause = str(error).partition(" Restore")[0].splitlines()[0][:300]
                journal.warn(f"The stored counts cannot be built on: {cause} Every file is counted again.")
                segment(self.output, run.id).delete()
                self.before = {}
                counts = self._counts(run)
            counted = sum(file.segment == run.id for file in self.files.values())
        self.facts = {"counted": counted, "reused": len(self.pieces) - counted, "dropped": dropped}
        return Dataset(options, self.corpus, counts)

    def _counts(self, run: Run) -> Counts:
        """The base's total, less the files that are gone, plus the fresh ones."""
        corpus, stale = self.corpus, {piece.path for piece in self.new}
        engine, tokeniser = corpus.engine, tokeniser_of(corpus.options, corpus.rules)
        self.files = files = {
            p.path: self.before[p.path] for p in self.pieces if p.path in self.before and p.path not in stale
        }
        gone = {path: counted for path, counted in self.before.items() if path not in files}
        parts = []
        if files and self.base is not None:
            parts.append(stored_tallies(engine, self.base.folder))
            for name in sorted({counted.segment for counted in gone.values()}):  # older segments hold older versions
                paths = [path for path, counted in gone.items() if counted.segment == name]
                parts.append(withdrawn(engine, segment(self.output, name), paths))
        corpus.labelling.form = LabelForm.of(_log_of(self.before).label_shapes)
        if fresh := [piece for piece in self.pieces if piece.path not in files]:
            self.added = added = self._count(fresh, tokeniser, reusing=bool(files))
            added.save(segment(self.output, run.id))
            parts.append(added.tallies)
            for piece in fresh:
                totals, checksum, log = added.files.get(piece.path, FileFacts(Totals(), 0, ReadLog()))
                files[piece.path] = _counted(piece)._replace(
                    segment=run.id, documents=totals.documents, audit=log.to_json(), checksum=checksum
                )
        if LabelForm.of((log := _log_of(files)).label_shapes) != corpus.labelling.form:
            raise DamageError("the labels are now written in another way.")
        with journal.stage("Summing counts"):
            counts = reduce_tallies(engine.union(parts), tokeniser, corpus.options.text_column)
        sums = [counted.checksum for counted in files.values()]
        wrong = None not in sums and sum(filter(None, sums)) % 2**64 != counts.checksum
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

    def drift(self, data: Dataset, markers: dict[str, list[str]]) -> float:
        """0 where nothing is new, or everything."""
        if not 0 < len(self.new) < len(self.pieces) or not has_classes(data.counted.totals):
            return 0.0
        with journal.stage("Measuring drift"):
            if isinstance(data.counted, ColumnCounts):
                features = data.features(labels=True, binning="quantile")
                names = [name for name, facts in data.counted.summaries.items() if facts["quantile"]["values"] <= 100]
                names = features.among(names).shortlist(200)["feature"].to_pylist()
                return (
                    drift_of_columns(data.corpus, data.corpus.only(self.new), Space.of(features, True, names))
                    if names
                    else 0.0
                )
            added, paths = (
                self.added or count_by_file(data.corpus.only(self.new), data.counted.tokeniser),
                {p.path for p in self.new},
            )
            added = added._replace(parts=added.parts.flat_map(lambda part: [part] * (part[0] in paths)))
            totals = reduce(add, (facts.totals for path, facts in added.files.items() if path in paths), Totals())
            return drift_of_terms(data.counted, added.tallies, totals, markers)


def _counted(piece: Piece) -> Counted:
    return Counted(piece.size, piece.modified, [list(pair) for pair in piece.columns], "", 0, {})


def _log_of(files: dict[str, Counted]) -> ReadLog:
    log = ReadLog.sum(ReadLog.from_json(counted.audit) for counted in files.values())
    log.label_shapes |= {PLAIN for counted in files.values() if counted.checksum is None}  # format 1 read them so
    return log


def _recipe(options: Options, rules: int) -> dict[str, Any]:
    recipe = options.of_groups("input") | {"tokeniser": asdict(tokeniser_of(options, rules))}
    return dict(json.loads(json.dumps(recipe | {"seed": options.seed if options.sample else 0})))


def _is_usable(output: Output, base: Run, state: State, recipe: dict[str, Any]) -> bool:
    old = (
        Options().of_groups("input")
        | state.recipe
        | {"tokeniser": {"emoji": False, "rules": 1} | state.recipe["tokeniser"]}
    )
    if changed := [name.replace("_", "-") for name, value in recipe.items() if old[name] != value]:
        cause = f"Options changed since the last run ({', '.join(changed)})"
    elif not state.segments <= {folder.name for folder in segment(output, "").children()}:
        cause = "Part of the stored state is gone"
    elif "listed" not in base.manifest and any(_respelt(name, base.manifest) for name in base.manifest["categories"]):
        cause = "Some stored labels are now spelt in another way"
    else:
        return True
    journal.warn(f"{cause}, so every file is counted again.")
    return False


def _respelt(label: str, manifest: dict[str, Any]) -> bool:
    """Whether a label of format 1 would now be read as another."""
    name = fold_label(label) if manifest["options"].get("fold_labels") else unicodedata.normalize("NFC", label)
    return label != (label_as_number(name) if manifest["kind"] == "sparse" else name)
