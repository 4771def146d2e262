"""Incremental re-scoring."""

import os
import shutil
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import Bench, timed
from fsspark.commands import rescoring, selecting
from fsspark.options import Options


def days_of(bench: Bench, copies: int = 30) -> Path:
    """So many copies of 20 Newsgroups in 100 files, each with a share of every class."""

    def make(folder: Path) -> None:
        folder.mkdir()
        table = bench.newsgroups()
        table = table.take(np.random.default_rng(0).permutation(len(table)))
        for day, rows in enumerate(np.array_split(np.arange(copies * len(table)) % len(table), 100)):
            pq.write_table(table.take(rows), folder / f"{day}.parquet")

    return bench.made(f"days-x{copies}", make)


def rescore(bench: Bench) -> None:
    """20 Newsgroups x30 in 100 files, and a new file (1%) each day for 100 days."""
    days = days_of(bench)
    inbox = bench.scratch("inbox")
    out = str(bench.scratch("nightly"))
    shutil.copytree(days, inbox, copy_function=os.link)
    arrivals = iter(range(10**6))

    def night() -> None:
        day = next(arrivals)
        os.link(days / f"{day % 100}.parquet", inbox / f"new-{day}.parquet")
        rescoring.rescore(bench.spark, [str(inbox)], out, Options())

    def full() -> None:
        selecting.select(bench.spark, [str(inbox)], str(bench.scratch()), Options())

    print(f"first rescore, which counts every file: {timed(night).seconds:.1f} s")
    first = bench.race({"rescore": night, "full select": full})["rescore"].seconds
    later = [timed(night).seconds for _ in range(100 + bench.rounds)]
    last = statistics.median(later[-bench.rounds :])
    print(f"after 100 more runs: {last:.2f} s, {last / first:.2f}x the first")
    print(
        f"with no change: {timed(partial(rescoring.rescore, bench.spark, [str(inbox)], out, Options())).seconds:.2f} s"
    )
