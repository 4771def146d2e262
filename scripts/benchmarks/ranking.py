"""From text to a published chi2 selection."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.ml import Pipeline
from pyspark.ml.feature import CountVectorizer, RegexTokenizer, StringIndexer, UnivariateFeatureSelector
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

import fsspark
from benchmarks.harness import MASTER, Bench, apart, command
from fsspark.options import Options
from fsspark.workflows.selecting import select

SEPARATORS = r"[^\p{L}\p{M}\p{N}]+"


def product(bench: Bench, path: Path) -> None:
    select(bench.spark, [str(path)], str(bench.scratch()), Options(method="chi2", k=1000))


def mllib(spark: SparkSession, path: Path) -> None:
    selector = UnivariateFeatureSelector(featuresCol="counts", labelCol="class", outputCol="selected")
    stages: list[Any] = [
        RegexTokenizer(inputCol="text", outputCol="tokens", pattern=SEPARATORS),
        CountVectorizer(inputCol="tokens", outputCol="counts", binary=True, minDF=2),
        StringIndexer(inputCol="label", outputCol="class"),
        selector.setFeatureType("categorical").setLabelType("categorical").setSelectionThreshold(1000),
    ]
    Pipeline(stages=stages).fit(spark.read.parquet(str(path)))


def sql(spark: SparkSession, path: Path) -> None:
    """Only the counts: no scores, and nothing written."""
    terms = f.explode(f.array_distinct(f.split(f.lower("text"), SEPARATORS))).alias("term")
    counts = spark.read.parquet(str(path)).select("label", terms).groupBy("term", "label").count()
    counts.write.format("noop").mode("overwrite").save()


def scikit_learn(path: Path) -> None:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.feature_selection import SelectKBest, chi2

    table = pq.read_table(path)
    counts = CountVectorizer(binary=True, min_df=2, token_pattern=r"[^\W_]+").fit_transform(table["text"].to_pylist())
    SelectKBest(chi2, k=1000).fit(counts, table["label"].to_pylist())


def warm(bench: Bench) -> None:
    """20 Newsgroups x10 in a warm session."""
    path, small = bench.copies(10), Path(bench.split("newsgroups", "test"))
    peers = {"fsspark": partial(product, bench), "SQL": partial(sql, bench.spark), "MLlib": partial(mllib, bench.spark)}
    for peer in peers.values():
        peer(small)
    contenders = {name: partial(peer, path) for name, peer in peers.items()}
    bench.race({**contenders, "scikit-learn": partial(apart, scikit_learn, path)})


def cold(bench: Bench) -> None:
    """20 Newsgroups x10, as whole processes."""
    path = bench.copies(10)
    ours = partial(command, "select", path, "-o", bench.scratch(), "-m", "chi2", "--master", MASTER)
    bench.race({"fsspark": ours, "MLlib": partial(subprocess.run, [sys.executable, "-m", __name__, path], check=True)})


def scaling(bench: Bench) -> None:
    """Ten times the documents."""
    product(bench, bench.copies(1))
    bench.race({f"x{count}": partial(product, bench, bench.copies(count)) for count in (1, 10)})


def unicode(bench: Bench) -> None:
    """20 Newsgroups x3, with its letters mapped to other scripts."""
    table, latin = bench.newsgroups(), "abcdefghijklmnopqrstuvwxyz"
    greek = "αβγδεζηθικλμνξοπρστυφχψωάέ"
    maps = {
        "ascii": {},
        "greek": str.maketrans(latin + latin.upper(), greek + greek.upper()),
        "han": {ord(letter): 0x4E00 + at for at, letter in enumerate(latin + latin.upper())} | {ord(" "): None},
    }
    paths, sizes = {}, {}
    for name, mapping in maps.items():
        text = pa.array([text.translate(mapping) for text in table["text"].to_pylist()])
        paths[name] = bench.copies(3, pa.table({"text": text, "label": table["label"]}), name)
        sizes[name] = 3 * pc.sum(pc.binary_length(text)).as_py() / 1e6
    product(bench, bench.copies(1))
    for name, (seconds, _) in bench.race({name: partial(product, bench, path) for name, path in paths.items()}).items():
        print(f"{name}: {sizes[name]:.0f} MB at {sizes[name] / seconds:.1f} MB/s")


def formats(bench: Bench) -> None:
    """Ten copies as one CSV and one JSON Lines file, and one copy as class folders, against Parquet."""
    rows = bench.newsgroups().to_pylist()
    jsonl = bench.made("x10.jsonl", lambda path: path.write_text("".join(json.dumps(row) + "\n" for row in rows) * 10))
    product(bench, bench.copies(1))
    for paths in (
        {"Parquet x10": bench.copies(10), "CSV x10": bench.csv_file(10), "JSON Lines x10": jsonl},
        {"Parquet x1": bench.copies(1), "18,846 files": bench.class_folders(len(rows))},
    ):
        bench.race({name: partial(product, bench, path) for name, path in paths.items()})


if __name__ == "__main__":
    mllib(fsspark.local_session(master=MASTER), Path(sys.argv[1]))
