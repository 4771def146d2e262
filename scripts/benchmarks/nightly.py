"""Incremental re-scoring."""

import os
import shutil
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fsspark
from benchmarks.harness import Bench, timed
from fsspark.options import Options
from fsspark.workflows import rescoring, selecting


def days_of(bench: Bench) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        table = bench.newsgroups()
        for day, rows in enumerate(np.array_split(np.arange(30 * len(table)) % len(table), 100)):
            pq.write_table(table.take(rows), folder / f"{day}.parquet")

    return bench.made("days", make)


def rescore(bench: Bench) -> None:
    """20 Newsgroups x30 in 100 files, and a new file (1%) each day for 100 days."""
    days, inbox, out = days_of(bench), bench.scratch("inbox"), str(bench.scratch("nightly"))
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


def drift(bench: Bench) -> None:
    """Twenty nights of each kind, each of new documents drawn at random, added to the rest of a training split."""
    for name in ("newsgroups", "reuters"):
        table = pq.read_table(bench.split(name))
        column = "label" if name == "newsgroups" else "labels"
        for share in (0.02, 0.1):
            found: dict[str, list[float]] = {"honest": [], "shuffled": [], "leaked": []}
            for seed in range(20):
                random, size = np.random.default_rng(seed), int(share * len(table))
                rows, inbox, out = table.take(random.permutation(len(table))), bench.scratch("inbox"), bench.scratch()
                inbox.mkdir()
                pq.write_table(rows[size:], inbox / "old.parquet")
                fsspark.rescore(inbox, out, engine="embedded", method="df")
                base, texts, labels = (
                    fsspark.load(out).id,
                    rows["text"][:size].to_pylist(),
                    rows[column][:size].to_pylist(),
                )
                nights = {
                    "honest": (texts, labels),
                    "shuffled": (texts, [labels[at] for at in random.permutation(size)]),
                    "leaked": ([f"{text} {label}" for text, label in zip(texts, labels, strict=True)], labels),
                }
                for kind, night in nights.items():
                    pq.write_table(pa.table(list(night), names=["text", column]), inbox / "new.parquet")
                    found[kind].append(fsspark.rescore(inbox, out, engine="embedded", method="df").manifest["drift"])
                    fsspark.rollback(out, base)
            ranges = (f"{kind} {min(some):.2f} to {max(some):.2f}" for kind, some in found.items())
            print(f"{name}, {share:.0%} new: {', '.join(ranges)}", flush=True)
