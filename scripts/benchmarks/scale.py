"""Large inputs, each as a whole process with a 1 GB driver."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

import fsspark
from benchmarks.harness import MASTER, Bench, apart, command
from benchmarks.pairs import with_rare_terms
from benchmarks.tables import floats
from fsspark.engines.embedded import EmbeddedEngine
from fsspark.maths.arrays import pack

RANKING = ("-m", "ig-round-robin")


def small_driver(bench: Bench, name: str, verb: str, path: Path, *options: Any, memory: str = "1g") -> None:
    out = bench.scratch()
    run = partial(
        command, verb, path, "-o", out, "--master", MASTER, "--conf", f"spark.driver.memory={memory}", *options
    )
    bench.race({name: run}, rounds=1)
    done = fsspark.load(out)
    facts = done.manifest
    report = Path(done.path, "report.html").stat().st_size
    print(f"  {facts['documents']:,} documents, {facts['features']:,} features, report {report >> 10} kB")


def corpus_of(bench: Bench, terms: int, documents: int, categories: int) -> Path:
    return bench.made(
        f"terms-{terms}-{documents}-{categories}", partial(apart, write_corpus, terms, documents, categories)
    )


def write_corpus(terms: int, documents: int, categories: int, path: Path) -> None:
    """Each term is in two documents or so, beside words of a Zipf distribution."""
    random = np.random.default_rng(0)
    path.mkdir()
    for part, rare in enumerate(np.array_split(random.permutation(2 * terms) % terms, 20)):
        rows = documents // 20
        ids = np.hstack([rare.reshape(rows, -1), random.zipf(1.3, (rows, 50)) % terms])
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


def tall_table(bench: Bench) -> Path:
    return bench.made("tall.parquet", partial(apart, write_table, 10**6, 100))


def wide_table(bench: Bench) -> Path:
    return bench.made("wide.csv", partial(apart, write_table, 2000, 20_000))


def vocabulary(bench: Bench) -> None:
    """Thirty million distinct terms."""
    small_driver(bench, "select", "select", corpus_of(bench, 30_000_000, 200_000, 20), "--min-df", 1, *RANKING)


def write_padded(split: str, path: Path) -> None:
    path.mkdir()
    table = pq.read_table(split)
    for part in range(20):
        some = table.take(np.arange(part, len(table), 20))
        pq.write_table(with_rare_terms(some, 1_500_000, part * 1_500_000), path / f"{part}.parquet")


def shortlists(bench: Bench) -> None:
    """The 20 Newsgroups training split, with thirty million more terms."""
    path = bench.made("padded", partial(apart, write_padded, bench.split("newsgroups")))
    for method in ("mst", "mrmr", "cmim"):
        small_driver(bench, method, "select", path, "-m", method)


def many_categories(bench: Bench) -> None:
    """100,000 documents in 1,000 and in 10,000 categories, as whole embedded processes."""
    select = partial(command, "select", "-o", bench.scratch(), "-m")
    for method in ("chi2", "ig-round-robin"):
        paths = {count: corpus_of(bench, 100_000, 100_000, count) for count in (1000, 10_000)}
        bench.race({f"{method}, {count:,}": partial(select, method, path) for count, path in paths.items()})


def long_factor(bench: Bench) -> None:
    """least-squares picks 300 of a million terms, with a 2 GB driver."""
    small_driver(
        bench,
        "select",
        "select",
        corpus_of(bench, 10**6, 100_000, 20),
        "--min-df",
        1,
        "-m",
        "least-squares",
        "-k",
        300,
        memory="2g",
    )


def categories(bench: Bench) -> None:
    """A million terms in a thousand categories."""
    small_driver(bench, "select", "select", corpus_of(bench, 10**6, 100_000, 1000), "--min-df", 1, "-m", "chi2-max")


def tall(bench: Bench) -> None:
    """A table of 1,000,000 rows x 100 columns, in Parquet."""
    small_driver(bench, "select", "select", tall_table(bench), "--table", "-m", "ig")


def wide(bench: Bench) -> None:
    """A table of 2,000 rows x 20,000 columns, in CSV."""
    small_driver(bench, "select", "select", wide_table(bench), "--table", "-m", "ig")


def very_tall(bench: Bench) -> None:
    """50 million rows x 4 columns of distinct floats."""
    small_driver(bench, "select", "select", floats(bench, 50_000_000, 4), "--table", "-m", "ig")


def largest_embedded(bench: Bench) -> None:
    """5 GB of text in one CSV file, and 5 GB of floats in Parquet: embedded, and on local Spark."""
    inputs: dict[str, Any] = {"text": [bench.csv_file(140), *RANKING]}
    inputs["table"] = [floats(bench, 16_000_000, 40), "--table"]
    for name, words in inputs.items():
        with open(words[0], "rb") as file:  # or the first contender alone would wait for the disk
            while file.read(64 << 20):
                pass
        run = partial(command, "select", *words, "-o", bench.scratch())
        bench.race({f"{name}, embedded": run, f"{name}, local Spark": partial(run, "--master", MASTER)}, 1)


def weigh(path: Path, method: str) -> str:
    """What one selection moves between workers and to the driver. Every engine moves the same blocks."""
    moved = {"shuffled": 0, "to the driver": 0}
    collect = EmbeddedEngine.collect
    shuffle = EmbeddedEngine.shuffle

    def collecting(engine: Any, blocks: Any) -> Any:
        moved["to the driver"] += len(pickle.dumps(found := collect(engine, blocks)))
        return found

    def shuffling(engine: Any, blocks: Any, partitions: int) -> Any:
        result = shuffle(engine, blocks, partitions)
        moved["shuffled"] += sum(size for partition in result.source for _, size in partition.args[0])
        return result

    with patch.multiple(EmbeddedEngine, collect=collecting, shuffle=shuffling):
        fsspark.select(fsspark.read(path, engine="embedded", min_df=1), method, 20)
    return ", ".join(f"{name} {size / 1e6:,.1f} MB" for name, size in moved.items())


def sizing(bench: Bench) -> None:
    """A ranking, a greedy method and a method on pairs at three sizes, embedded, to check the table for planning."""
    for method in ("chi2", "mrmr", "mst"):
        for terms in (50_000, 100_000, 200_000):
            seconds, moved = apart(weigh, corpus_of(bench, terms, terms // 10, 20), method)
            print(f"{method}, {terms:,} terms in {terms // 10:,} documents: {seconds:.1f} s, {moved}", flush=True)


def one_file(bench: Bench) -> None:
    """One CSV file of 5 GB: 140 copies of 20 Newsgroups."""
    small_driver(bench, "select", "select", bench.csv_file(140), *RANKING)


def many_files(bench: Bench) -> None:
    """100,000 files in class folders."""
    small_driver(bench, "select", "select", bench.class_folders(100_000), *RANKING)


def pairs_x10(bench: Bench) -> None:
    """The methods without labels on ten copies of the training split, with its 55,691 terms."""
    path = bench.copies(10, pq.read_table(bench.split("newsgroups")), "train")
    for method in (["mst", "--tree"], ["pil"], ["term-strength", "--similarity", "0.3"]):
        small_driver(bench, " ".join(method), "select", path, "--min-df", 20, "-m", *method)


def genetic_x10(bench: Bench) -> None:
    """The genetic algorithm with rows spread over the executors, on 20 Newsgroups x10."""
    options = ("--strategy", "genetic", "--evaluator", "rows", "--max-features", 100, "--generations", 5)
    small_driver(bench, "search", "search", bench.copies(10), *options)


def very_wide(bench: Bench) -> None:
    """The default on 200,000 columns of 200 rows and of 2,000, on the embedded engine, once."""
    for rows in (200, 2000):
        select = partial(command, "select", floats(bench, rows, 200_000), "--table", "-o", bench.scratch())
        bench.race({f"auto, {rows:,} rows": select}, rounds=1)


def sampled(bench: Bench) -> None:
    """The default on 500,000 rows x 40 columns, with all the rows and with a tenth."""
    select = partial(command, "select", floats(bench, 500_000, 40), "--table", "-o", bench.scratch())
    bench.race({"all the rows": select, "--sample 0.1": partial(select, "--sample", 0.1)})


def large_evaluations(bench: Bench) -> None:
    """`evaluate` of the default at one size, with the default --memory and two folds, on the embedded engine, once."""
    evaluate = partial(command, "evaluate", "-m", "auto", "--folds", 2, "-o", bench.scratch())
    contenders: dict[str, Any] = {
        "1,000,000 x 200": partial(evaluate, floats(bench, 1_000_000, 200), "--table", "-k", 10),
        "20 Newsgroups x10": partial(evaluate, bench.copies(10), "-k", 1000),
    }
    bench.race(contenders, rounds=1)
