"""Contenders take turns, and each gets a median time and its peak memory."""

import csv
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import fsspark

INSTALLED = Path(sys.executable).with_name("fsspark")
MASTER = "local[2]"
DAEMONS = {"pyspark.daemon", "fsspark.engines.spark.local_workers"}


class Timed(NamedTuple):
    """From a contender that keeps its own time, to leave out its set-up."""

    seconds: float
    result: Any = None


def timed(work: Callable[..., Any], *arguments: Any) -> Timed:
    start = time.perf_counter()
    result = work(*arguments)
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)


def apart(work: Callable[..., Any], *arguments: Any, limit: float | None = None) -> Timed:
    """Run in a fresh process, so that its memory is its own. Starting that process is not timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(_started, work).result())
        try:
            return pool.submit(timed, work, *arguments).result(limit)
        except TimeoutError:
            print(f"stopped unfinished after {limit:g} s: that time is a lower bound")
            return Timed(limit or 0)
        finally:  # joblib's idle workers would keep the process alive for minutes
            for child in [*process.children(recursive=True), process]:
                with suppress(psutil.Error):
                    child.kill()


def _started(work: Callable[..., Any]) -> int:
    """Receiving the work imports its module."""
    return os.getpid()


def command(*arguments: Any) -> None:
    subprocess.run([INSTALLED, *map(str, arguments), "--quiet"], check=True, stdout=subprocess.DEVNULL)


def _kind(process: psutil.Process) -> str:
    if process.name() == "java":
        return "jvm"
    return "Spark worker" if DAEMONS & set(process.cmdline()) else "python"


@contextmanager
def watching_memory(peaks: dict[str, int]) -> Iterator[None]:
    """The largest resident size of any one process of each kind below this one, and of all together."""
    stop = threading.Event()
    me = psutil.Process()

    def watch() -> None:
        while not stop.wait(0.2):
            total = 0
            for process in me.children(recursive=True):
                with suppress(psutil.Error):
                    kind = _kind(process)
                    peaks[kind] = max(peaks.get(kind, 0), size := process.memory_info().rss >> 20)
                    total += size
            peaks["all"] = max(peaks.get("all", 0), total)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


@dataclass
class Bench:
    data: Path
    work: Path
    rounds: int
    limit: float | None = None
    release: str = "HEAD"

    @cached_property
    def spark(self) -> SparkSession:
        return fsspark.local_session(master=MASTER)

    def race(self, contenders: dict[str, Callable[[], Any]], rounds: int | None = None) -> dict[str, Timed]:
        """Prints each median, its ratio to the first contender's, and every round from the quickest to the slowest."""
        turns: dict[str, list[Timed]] = {name: [] for name in contenders}
        peaks: dict[str, dict[str, int]] = {name: {} for name in contenders}
        for _ in range(rounds or self.rounds):
            for name, contender in contenders.items():
                with watching_memory(peaks[name]):
                    turns[name].append(timed(contender))
        medians = {
            name: Timed(statistics.median(t.seconds for t in some), some[-1].result) for name, some in turns.items()
        }
        first = next(iter(medians.values())).seconds
        for name, (seconds, _) in medians.items():
            each = " ".join(f"{seconds:.2f}" for seconds in sorted(turn.seconds for turn in turns[name]))
            memory = ", ".join(f"{kind} {size} MB" for kind, size in sorted(peaks[name].items()))
            print(f"{name:<34}{seconds:8.2f} s {seconds / first:7.2f}x   [{each}]  {memory}", flush=True)
        return medians

    def scratch(self, name: str = "out") -> Path:
        """An empty place."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        self.work.mkdir(parents=True, exist_ok=True)
        return self.work / name

    def made(self, name: str, make: Callable[[Path], Any]) -> Path:
        """A generated input, kept for later runs."""
        path = self.work / name
        if not path.exists():
            draft = self.scratch("draft")
            draft.mkdir()
            make(draft / name)
            (draft / name).rename(path)
        return path

    def split(self, corpus: str, part: str = "train") -> str:
        return str(self.data / corpus / f"{part}.parquet")

    def newsgroups(self) -> pa.Table:
        return pa.concat_tables(pq.read_table(self.split("newsgroups", part)) for part in ("train", "test"))

    def copies(self, count: int, table: pa.Table | None = None, name: str = "newsgroups") -> Path:
        """All of 20 Newsgroups, or another table, so many times over: a Parquet file for each copy."""

        def make(folder: Path) -> None:
            folder.mkdir()
            rows = self.newsgroups() if table is None else table
            for copy in range(count):
                pq.write_table(rows, folder / f"{copy:02}.parquet", row_group_size=4096)

        return self.made(f"{name}-x{count}", make)

    def csv_file(self, copies: int) -> Path:
        """All of 20 Newsgroups, so many times over, in one CSV file."""

        def make(path: Path) -> None:
            rows = self.newsgroups().to_pylist()
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(rows[0].keys())
                writer.writerows(row.values() for row in rows * copies)

        return self.made(f"x{copies}.csv", make)

    def class_folders(self, files: int) -> Path:
        """So many documents of 20 Newsgroups, repeated as needed, each a file in its label's folder."""

        def make(folder: Path) -> None:
            for number, row in enumerate(islice(cycle(self.newsgroups().to_pylist()), files)):
                (folder / row["label"]).mkdir(parents=True, exist_ok=True)
                (folder / row["label"] / str(number)).write_bytes(row["text"].encode())

        return self.made(f"folders-{files}", make)
