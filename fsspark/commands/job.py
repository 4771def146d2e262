"""What every command does around its own work: open the inputs, write a run's files, and publish it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timezone
from functools import reduce
from operator import add
from typing import Any

from fsspark import __version__, journal
from fsspark.data.corpus import Corpus, blaming_changes, open_corpus, paths_in
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features, Keeping
from fsspark.data.names import AS_NUMBERS
from fsspark.data.records import ReadLog
from fsspark.data.sources import Source
from fsspark.engines.base import Engine
from fsspark.engines.choice import engine_of, session_of
from fsspark.engines.parquet import write_table
from fsspark.errors import DamageError, InputError, ResourceError
from fsspark.files import LocalLocation, Location
from fsspark.input_kinds import dataset_of
from fsspark.methods.periods import by_period
from fsspark.methods.registry import meaning_of
from fsspark.methods.unread_options import check_reading, suits_a_table
from fsspark.options import GROUPS, Options, flag
from fsspark.report import write_report
from fsspark.selection import Selection
from fsspark.store.runs import MANIFEST, Output, Run, find_run, now
from fsspark.store.sheets import selection_sheet
from fsspark.stored_json import READ_BY_PEOPLE, save_json
from fsspark.text.dataset import TextData
from fsspark.text.token_options import tokeniser_of
from fsspark.text.tokens import Tokeniser

MOST_SKIPPED = 1000


def _check_writable(out: Location) -> None:
    """Raise InputError if runs cannot be written to this folder."""
    if out.exists() and not out.is_folder():
        raise InputError(f"{out} is a file. Give a folder to -o.")
    try:
        out.try_writing()
        for name in ("runs", "running", "state") if isinstance(out, LocalLocation) else ():
            (out / name).try_writing()
    except OSError as error:
        has_remedy = isinstance(error, ResourceError)
        raise InputError(str(error) if has_remedy else f"Cannot write to {out}: {error}. Choose another -o.") from None


class Job:
    """One command's run, from its inputs to LATEST."""

    def __init__(self, engine: Engine, command: str, out: str, options: Options, notes: journal.Journal) -> None:
        self.engine = engine
        self.command = command
        self.options = options
        self._notes = notes
        self.output = Output(engine.locate(out), session_of(engine))
        _check_writable(self.output.folder)
        self.facts: dict[str, Any] = {"inputs": [], "listed": now(), "built_on": None}
        """What the manifest will say."""
        with suppress(DamageError):
            self.facts["built_on"] = self.output.latest_id()
        self._latest_before: str | None = self.facts.get("built_on")
        self.sources: list[Source] = []
        """What the run reads."""
        self._tasks = engine.tasks_by_executor()
        self._start = time.perf_counter()

    def check_unchanged(self) -> None:
        """Raise if any input has changed since it was opened."""
        for source in self.sources:
            source.check_unchanged()

    def draft(self, base: Run | None = None) -> AbstractContextManager[Run]:
        """Return a context that yields a new, unpublished run of this command."""
        return self.output.draft(self.command, base)

    def corpus(self, inputs: Any) -> Corpus:
        """Open the inputs as a corpus and note them for the manifest. Refuse any that overlap the output."""
        out = self.output.folder
        names = paths_in(inputs)
        for name in names if self.options.format != "catalog" else ():
            if self.engine.locate(name).holds(out):
                raise InputError(f"The output {out} is inside the input {name}. Choose an -o outside it.")
        with journal.stage("Listing files"):
            corpus = open_corpus(self.engine, inputs, self.options)
        self.facts["listed"] = now()
        if not self.sources:  # a test set is read with the options of the input
            check_reading(corpus)
        for root in corpus.listing.roots:
            if root.holds(out) or (out / "runs").holds(root):
                raise InputError(f"The input {root} and the output {out} overlap. Choose another -o.")
        self.facts["inputs"] += names
        self.sources.append(corpus.source)
        return corpus

    def dataset(self, inputs: Any) -> Dataset:
        """Return the dataset of the inputs or, where they are earlier runs, the dataset of the sum of their counts."""
        names = paths_in(inputs) if self.options.format is None else []
        input_runs = [find_run(name, self.engine) for name in names]
        if not any(input_runs):
            corpus = self.corpus(inputs)
            dataset = dataset_of(
                corpus, self.options, suits_a_table(self.command, self.options), self.command == "select"
            )
            self.options = dataset.options
            return dataset
        if not all(input_runs):
            data_path = names[input_runs.index(None)]
            remedy = "Run `fsspark score` on the data, and then give the runs."
            if "*" in data_path:
                remedy = "A pattern is taken for data, so name each run, or let the shell expand it."
            raise InputError(f"The inputs mix runs and data: {data_path} is not a run. {remedy}")
        runs = {run.id if run.started else run.folder.real(): run for run in input_runs if run}.values()
        defaults = Options().of_groups("input", "roles")
        for name, value in (
            self.options.of_groups("input") | {role: self.options.value(role) for role in AS_NUMBERS}
        ).items():
            if value != defaults[name] and any(run.manifest["options"].get(name) != value for run in runs):
                raise InputError(f"The run was counted with another {flag(name)}. Drop it, or give the data itself.")
        counts = reduce(add, [run.counts(self.engine) for run in runs])
        tokeniser = tokeniser_of(self.options)
        if tokeniser != Tokeniser() and not tokeniser.has_the_options_of(counts.tokeniser):
            raise InputError("The run was counted with other tokeniser options. Drop these, or give the corpus itself.")
        self.facts["inputs"] = [run.path for run in runs]
        data = TextData(counts, self.options)
        self.options = data.options
        return data

    def account(self, run: Run, log: ReadLog, skipped: Sequence[str]) -> None:
        """Note the rejected records and skipped files for the manifest, and write any samples to rejected.json."""
        self.facts |= {
            "rejected": dict(log.rejected),
            "skipped": skipped[:MOST_SKIPPED],
            "skipped_files": len(skipped),
            "kernel": " and ".join(sorted(log.kernels)) or None,
        }
        if log.samples:
            save_json(run.folder / "rejected.json", {"records": log.samples}, version=READ_BY_PEOPLE)

    def write_scores(
        self, run: Run, data: Dataset, features: Features, selected: Sequence[str], keeping: Keeping
    ) -> None:
        """Write the scores, the summary and any tables by period to the run, and note the data's facts."""
        self.facts |= data.describe(features)
        self.account(run, data.log, data.skipped)
        with journal.stage("Writing scores"):
            if summary := features.write(run.folder, selected, keeping):
                save_json(run.folder / "summary.json", summary, version=READ_BY_PEOPLE)
            for name, table in by_period(data, features, selected).items():
                write_table(table, run.folder / f"{name}.parquet")

    def write_selection(self, run: Run, selection: Selection) -> None:
        """Write the selection's JSON, CSV and tables to the run, and note its facts for the manifest."""
        (run.folder / "selection.json").write(selection.to_text().encode())
        (run.folder / "selection.csv").write(selection_sheet(selection))
        for name, table in selection.tables.items():
            write_table(table, run.folder / f"{name}.parquet")
        self.facts |= {"method": selection.method, "selected": len(selection), "score": meaning_of(selection)}
        self.facts |= selection.details

    def publish(self, run: Run, latest: bool = True) -> Run:
        """Write the run's report and manifest, which makes it whole, and with `latest` offer it to LATEST."""
        self.check_unchanged()
        manifest = {
            "version": __version__,
            "command": self.command,
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "options": self.options.of_groups(*GROUPS[self.command]) | {"seed": self.options.seed},
            **self.facts,
            "warnings": self._notes.warnings,
            "notes": self._notes.notes,
            "timings": self._notes.timings | {"total": round(time.perf_counter() - self._start, 3)},
            "engine": self.engine.name,
            "spark": self.engine.describe(self._tasks),
        }
        write_report(run.folder, manifest)
        save_json(run.folder / MANIFEST, manifest, version=READ_BY_PEOPLE)
        if latest:
            self.output.publish(run, self._latest_before)
        return run


@contextmanager
def job(engine: Any, command: str, out: str, options: Options) -> Iterator[Job]:
    """Yield a Job with a journal of its own. `engine` is an engine, a Spark session, or None for the embedded one."""
    with journal.recording() as notes:
        work = Job(engine_of(engine), command, out, options, notes)
        with blaming_changes(work.check_unchanged):
            yield work
