"""Large inputs, each as a whole process with a 1 GB driver."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

import fsspark
from benchmarks.harness import MASTER, Bench, apart, command
from fsspark.core.arrays import pack


def small_driver(bench: Bench, name: str, verb: str, path: Path, *options: Any) -> None:
    out = bench.scratch()
    run = partial(command, verb, path, "-o", out, "--master", MASTER, "--conf", "spark.driver.memory=1g", *options)
    bench.race({name: run}, rounds=1)
    done = fsspark.load(out)
    facts, report = done.manifest, Path(done.path, "report.html").stat().st_size
    print(f"  {facts['documents']:,} documents, {facts['features']:,} features, report {report >> 10} kB")


def write_corpus(terms: int, documents: int, categories: int, path: Path) -> None:
    """Each term is in two documents or so, beside words of a Zipf distribution."""
    random = np.random.default_rng(0)
    path.mkdir()
    for part, own in enumerate(np.array_split(random.permutation(2 * terms) % terms, 20)):
        rows = documents // 20
        ids = np.hstack([own.reshape(rows, -1), random.zipf(1.3, (rows, 50)) % terms])
        words = pc.binary_join_element_wise("t", pa.array(ids.ravel()).cast(pa.string()), "")
        text = pc.binary_join(pack(words, np.arange(rows + 1) * ids.shape[1]), " ")
        pq.write_table(
            pa.table({"text": text, "label": random.integers(categories, size=rows)}), path / f"{part}.parquet"
        )


def write_table(rows: int, columns: int, path: Path) -> None:
    """Half the columns are continuous, and half have five values. Every tenth depends on the class."""
    random = np.random.default_rng(0)
    label = random.integers(3, size=rows)
    cells = {}
    for at in range(columns):
        values = random.normal(size=rows) + label * (at % 10 == 0)
        cells[f"c{at}"] = pa.array(list("abcde")).take(random.integers(5, size=rows)) if at % 2 else values.round(6)
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pq.write_table)(pa.table(cells | {"class": label}), path)


def vocabulary(bench: Bench) -> None:
    """Ten million distinct terms."""
    path = bench.made("vocabulary", partial(apart, write_corpus, 10_000_000, 200_000, 20))
    small_driver(bench, "select", "select", path, "--min-df", 1)


def categories(bench: Bench) -> None:
    """A thousand categories."""
    small_driver(
        bench, "select", "select", bench.made("categories", partial(apart, write_corpus, 100_000, 100_000, 1000))
    )


def tall(bench: Bench) -> None:
    """A table of 1,000,000 rows x 100 columns, in Parquet."""
    small_driver(
        bench, "select", "select", bench.made("tall.parquet", partial(apart, write_table, 10**6, 100)), "--table"
    )


def wide(bench: Bench) -> None:
    """A table of 2,000 rows x 20,000 columns, in CSV."""
    small_driver(
        bench, "select", "select", bench.made("wide.csv", partial(apart, write_table, 2000, 20_000)), "--table"
    )


def one_file(bench: Bench) -> None:
    """One CSV file of 5 GB: 140 copies of 20 Newsgroups."""
    small_driver(bench, "select", "select", bench.csv_file(140))


def many_files(bench: Bench) -> None:
    """100,000 files in class folders."""
    small_driver(bench, "select", "select", bench.class_folders(100_000))


def pairs_x10(bench: Bench) -> None:
    """The methods without labels on ten copies of the training split, with its 55,691 terms."""
    path = bench.copies(10, pq.read_table(bench.split("newsgroups")), "train")
    for method in (["mst", "--tree"], ["pil"], ["term-strength", "--similarity", "0.3"]):
        small_driver(bench, " ".join(method), "select", path, "--min-df", 20, "-m", *method)


def genetic_x10(bench: Bench) -> None:
    """The genetic algorithm with rows spread over the executors, on 20 Newsgroups x10."""
    options = ("--strategy", "genetic", "--evaluator", "rows", "--max-features", 100, "--generations", 5)
    small_driver(bench, "search", "search", bench.copies(10), *options)
