"""What the default commands ask of Spark, from its event log. These counts, unlike times, are not noisy."""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import VectorAssembler

import fsspark
from fsspark.cli import main
from fsspark.data.sources import INPUT
from fsspark.engines.base import Engine

Event = dict[str, Any]
SHAPES = ((100_000, 20), (1_000_000, 20), (100_000, 200))


class Cost(NamedTuple):
    jobs: int
    passes: int
    """Over the input's own files."""
    shuffled: int
    to_the_driver: int

    def __str__(self) -> str:
        return f"{self.jobs:>6}{self.passes:>8}{self.shuffled / 1e6:>9.1f} MB{self.to_the_driver / 1e6:>9.1f} MB"


def cost_of(events: list[Event]) -> Cost:
    """Return the cost that these events show."""
    by_kind: dict[str, list[Event]] = {}
    for event in events:
        by_kind.setdefault(event["Event"].removeprefix("SparkListener"), []).append(event)
    cached: set[int] = set()
    passes = sum(_passes(event["Stage Info"]["RDD Info"], cached) for event in by_kind["StageCompleted"])
    metrics = [event["Task Metrics"] for event in by_kind["TaskEnd"]]
    shuffled = sum(own["Shuffle Write Metrics"]["Shuffle Bytes Written"] for own in metrics)
    return Cost(len(by_kind["JobStart"]), passes, shuffled, sum(own["Result Size"] for own in metrics))


def _passes(lineage: list[Event], cached: set[int]) -> int:
    """Return how often a stage read the input, and add the RDDs that it cached to the others."""
    by_id = {rdd["RDD ID"]: rdd for rdd in lineage}

    def reads(number: int) -> int:
        if number in cached or number not in by_id:
            return 0
        if by_id[number]["Storage Level"]["Use Disk"]:
            cached.add(number)
        return 1 if by_id[number]["Name"] == INPUT else sum(map(reads, by_id[number]["Parent IDs"]))

    return reads(max(by_id))


@contextmanager
def metered(partitions: int) -> Iterator[Callable[[Callable[[Any], Any]], Cost]]:
    """Yield what measures some work on a new session. The rows stay on the executors, as those of a large input do."""
    with tempfile.TemporaryDirectory() as folder, patch.object(Engine, "drivers_share", 0):
        logging = {"enabled": "true", "dir": folder, "compress": "false", "rolling.enabled": "false"}
        conf = {f"spark.eventLog.{name}": value for name, value in logging.items()}
        spark = fsspark.local_session(master="local[2]", conf=conf | {"spark.default.parallelism": partitions})
        try:
            with next(Path(folder).glob("local-*")).open() as log:

                def measure(work: Callable[[Any], Any]) -> Cost:
                    work(spark)
                    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
                    return cost_of([*map(json.loads, log)])

                yield measure
        finally:
            spark.stop()


def command(name: str, path: Path | str, out: Path, spark: Any, **options: Any) -> None:
    """Run a command as the command line does, with its report."""
    flags = [f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in options.items()]
    if main([name, str(path), "-o", str(out), "--engine", "spark", "--quiet", "--json", *flags]):
        raise RuntimeError(f"fsspark {name} failed")


def tree(path: Path, spark: Any) -> None:
    frame = spark.read.parquet(str(path))
    vectors = VectorAssembler(inputCols=frame.columns[:-1], outputCol="features").transform(frame)
    DecisionTreeClassifier().fit(vectors)


def cost(bench: Any) -> None:
    """Jobs, passes over the input, bytes shuffled and bytes to the driver, at two sizes and two partition counts."""
    from benchmarks.tables import floats

    warnings.simplefilter("ignore")
    tables = {f"{rows:,} x {columns}": floats(bench, rows, columns) for rows, columns in SHAPES}
    small, large, wide = tables
    corpora = {"19,000 posts": bench.copies(1), "57,000 posts": bench.copies(3)}
    runs: list[tuple[str, str, dict[str, Any]]] = [("select", name, {"table": True}) for name in tables]
    runs += [("select", name, {}) for name in corpora]
    runs += [("rescore", name, {"table": True}) for name in (small, large)] + [
        ("rescore", name, {}) for name in corpora
    ]
    runs += [("evaluate", small, {"table": True, "sizes": 5, "folds": 2})]
    print(f"{'':<44}{'jobs':>6}{'passes':>8}{'shuffle':>12}{'driver':>12}")
    for partitions in (2, 16):
        with metered(partitions) as measure:
            for name, data, options in runs:
                with redirect_stdout(None):
                    found = measure(partial(command, name, (tables | corpora)[data], bench.scratch(), **options))
                print(f"{f'{name}, {data}, {partitions} partitions':<44}{found}", flush=True)
            print(f"{f'tree, {wide}, {partitions} partitions':<44}{measure(partial(tree, tables[wide]))}", flush=True)
