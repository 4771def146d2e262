"""What every command does around its own work: open the inputs, write a run's files, and publish it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import reduce
from operator import add
from typing import Any

from pyspark.sql import SparkSession

from fsspark import __version__, journal
from fsspark.core.ranking.terms import CELL_SCHEMA, TermBlock
from fsspark.errors import InputError
from fsspark.files import locate
from fsspark.methods.dataset import Dataset, Features
from fsspark.options import GROUPS, Options, flag
from fsspark.readers.records import Audit
from fsspark.readers.tokeniser import tokeniser_of
from fsspark.report import write_report
from fsspark.selection import Selection
from fsspark.spark import session
from fsspark.spark.columns import Columns
from fsspark.spark.corpus import Corpus, Inputs, open_corpus
from fsspark.spark.parquet import write_table, write_tables
from fsspark.store.runs import MANIFEST, Output, Run, find_run
from fsspark.store.sheets import selection_sheet
from fsspark.stored import write_json

MOST_SKIPPED = 1000


def _names(inputs: Inputs) -> list[str]:
    """The paths or tables that were named; none for a DataFrame."""
    return [str(name) for name in inputs] if isinstance(inputs, list | tuple) else []


class Job:
    """One command's run, from its inputs to LATEST."""

    def __init__(self, spark: SparkSession, command: str, out: str, options: Options, notes: journal.Journal) -> None:
        self.spark, self.command, self.options, self._notes = spark, command, options, notes
        self.output = Output(locate(out, spark), spark)
        if self.output.folder.exists() and not self.output.folder.is_folder():
            raise InputError(f"{self.output.folder} is a file. Give a folder to -o.")
        self.facts: dict[str, Any] = {"inputs": []}
        """What the manifest will say."""
        self._tasks, self._start = session.tasks_by_executor(spark), time.perf_counter()

    def corpus(self, inputs: Inputs, options: Options | None = None) -> Corpus:
        options = options or self.options
        out, names = self.output.folder, _names(inputs)
        for name in names if options.format != "catalog" else ():
            if locate(name, self.spark).holds(out):
                raise InputError(f"The output {out} is inside the input {name}. Choose an -o outside it.")
        with journal.stage("Listing files"):
            corpus = open_corpus(self.spark, inputs, options)
        for root in corpus.listing.roots:
            if root.holds(out) or (out / "runs").holds(root):
                raise InputError(f"The input {root} and the output {out} overlap. Choose another -o.")
        self.facts["inputs"] += names
        return corpus

    def dataset(self, inputs: Inputs) -> Dataset:
        """A corpus; or, where the inputs are earlier runs, the sum of their counts."""
        names = _names(inputs) if self.options.format is None else []
        runs = [find_run(name, self.spark) for name in names]
        if not any(runs):
            return Dataset(self.options, self.corpus(inputs))
        if not all(runs):
            raise InputError("The inputs mix runs and data. Run `fsspark score` on the data, and then give the runs.")
        defaults = Options().of_groups("input")
        for name, value in self.options.of_groups("input").items():
            if value != defaults[name] and any(run and run.manifest["options"].get(name) != value for run in runs):
                raise InputError(f"The run was counted with another {flag(name)}. Drop it, or give the data itself.")
        counts = reduce(add, [run.counts(self.spark) for run in runs if run])
        if tokeniser_of(self.options) not in (tokeniser_of(Options()), counts.tokeniser):
            raise InputError("The run was counted with other tokeniser options. Drop these, or give the corpus itself.")
        self.facts["inputs"] = [run.path for run in runs if run]
        return Dataset(self.options, counts=counts)

    def account(self, run: Run, audit: Audit, skipped: Sequence[str]) -> None:
        self.facts |= {
            "rejected": dict(audit.rejected),
            "skipped": skipped[:MOST_SKIPPED],
            "skipped_files": len(skipped),
        }
        if audit.samples:
            write_json(run.folder / "rejected.json", {"records": audit.samples})

    def describe(self, run: Run, data: Dataset, features: Features) -> None:
        totals = features.totals
        self.facts |= {"kind": data.kind, "documents": totals.documents, "unlabelled": totals.unlabelled}
        self.facts |= {"categories": dict(sorted(totals.sizes.items())), "features": features.count}
        self.account(run, data.counted.audit, data.skipped)
        if not isinstance(features, Columns):
            with journal.stage("Summarising"):
                write_json(run.folder / "summary.json", features.summary())

    def write_scores(self, run: Run, data: Dataset, features: Features, counts: bool = True) -> None:
        self.describe(run, data, features)
        with journal.stage("Writing scores"):
            if isinstance(features, Columns):
                write_table(features.table, run.folder / "scores.parquet")
                return
            if counts:
                features.counts.save(run.folder.uri)
            write_tables(self.spark, features.scores(), features.schema, run.folder / "scores.parquet")
            if features.score_columns:
                write_tables(
                    self.spark, features.each_block(TermBlock.cells), CELL_SCHEMA, run.folder / "cells.parquet"
                )

    def write_selection(self, run: Run, selection: Selection) -> None:
        selection.save((run.folder / "selection.json").uri, self.spark)
        (run.folder / "selection.csv").write(selection_sheet(selection))
        for name, table in selection.tables.items():
            write_table(table, run.folder / f"{name}.parquet")
        self.facts |= {"method": selection.method, "selected": len(selection)} | selection.details

    def publish(self, run: Run, latest: bool = True) -> Run:
        manifest = {
            "version": __version__,
            "command": self.command,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "options": self.options.of_groups(*GROUPS[self.command]) | {"seed": self.options.seed},
            **self.facts,
            "warnings": self._notes.warnings,
            "timings": self._notes.timings | {"total": round(time.perf_counter() - self._start, 3)},
            "spark": session.describe(self.spark, self._tasks),
        }
        write_report(run.folder, manifest)
        write_json(run.folder / MANIFEST, manifest)
        if latest:
            self.output.point_to(run)
        return run


@contextmanager
def job(spark: SparkSession, command: str, out: str, options: Options) -> Iterator[Job]:
    with journal.recording() as notes:
        yield Job(spark, command, out, options, notes)
