"""From text to a published chi2 selection."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.ml import Pipeline
from pyspark.ml.feature import CountVectorizer, RegexTokenizer, StringIndexer, UnivariateFeatureSelector
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

import fsspark
from benchmarks.harness import MASTER, Bench, Timed, apart, command, timed
from fsspark.commands.selecting import select
from fsspark.options import Options

SEPARATORS = r"[^\p{L}\p{M}\p{N}]+"


def product(bench: Bench, path: Path) -> None:
    select(bench.spark, [str(path)], str(bench.scratch()), Options(method="chi2", k=1000))


def _selector() -> list[Any]:
    selector = UnivariateFeatureSelector(featuresCol="counts", labelCol="class", outputCol="selected")
    return [selector.setFeatureType("categorical").setLabelType("categorical").setSelectionThreshold(1000)]


def mllib(spark: SparkSession, path: Path, cached: bool = False) -> None:
    """As one Pipeline, which tokenises again for each pass; or with the tokens and the vectors cached."""
    frame = RegexTokenizer(inputCol="text", outputCol="tokens", pattern=SEPARATORS).transform(
        spark.read.parquet(str(path))
    )
    stages: list[Any] = [
        CountVectorizer(inputCol="tokens", outputCol="counts", binary=True, minDF=2),
        StringIndexer(inputCol="label", outputCol="class"),
    ]
    if not cached:
        Pipeline(stages=stages + _selector()).fit(frame)
        return
    tokens = frame.select(f.array_distinct("tokens").alias("tokens"), "label").cache()
    vectors = Pipeline(stages=stages).fit(tokens).transform(tokens).select("counts", "class").cache()
    Pipeline(stages=_selector()).fit(vectors)
    spark.catalog.clearCache()


def sql(spark: SparkSession, path: Path) -> None:
    """Only the counts: no scores, and nothing written."""
    terms = f.explode(f.array_distinct(f.split(f.lower("text"), SEPARATORS))).alias("term")
    counts = spark.read.parquet(str(path)).select("label", terms).groupBy("term", "label").count()
    counts.write.format("noop").mode("overwrite").save()


ONE_CORE = r"""
import sys, pyarrow.parquet
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
table = pyarrow.parquet.read_table(sys.argv[1])
counts = CountVectorizer(binary=True, min_df=2, token_pattern=r"[^\W_]+").fit_transform(table["text"].to_pylist())
SelectKBest(chi2, k=1000).fit(counts, table["label"].to_pylist())
"""
BOTH_CORES = r"""
import sys, joblib, numpy, pyarrow.parquet, scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
def count(half):
    texts = pyarrow.parquet.read_table(sys.argv[1], columns=["text"])["text"]
    vectoriser = CountVectorizer(binary=True, token_pattern=r"[^\W_]+")
    counts = vectoriser.fit_transform(texts[half * len(texts) // 2 : (half + 1) * len(texts) // 2].to_pylist())
    return counts, vectoriser.get_feature_names_out()
halves = joblib.Parallel(2, backend="multiprocessing")(joblib.delayed(count)(half) for half in (0, 1))
terms = {term: at for at, term in enumerate({*halves[0][1], *halves[1][1]})}
moved = [(x.data, numpy.array([terms[name] for name in names])[x.indices], x.indptr) for x, names in halves]
counts = scipy.sparse.vstack([scipy.sparse.csr_matrix(x, (len(x[2]) - 1, len(terms))) for x in moved])
labels = pyarrow.parquet.read_table(sys.argv[1], columns=["label"])["label"].to_pylist()
SelectKBest(chi2, k=1000).fit(counts[:, counts.getnnz(axis=0) > 1], labels)
"""
DUCKDB = r'''
import sys, duckdb
duckdb.sql("SET enable_progress_bar = false")
duckdb.sql(f"""
    SELECT count(*) FROM (SELECT term, label, count(*) FROM (
        SELECT label, unnest(list_distinct(regexp_extract_all(lower(text), '[\\pL\\pM\\pN]+'))) AS term
        FROM '{sys.argv[1]}/*.parquet') GROUP BY ALL)""").fetchall()
'''
POLARS = r"""
import sys, polars as pl
terms = pl.col("text").str.to_lowercase().str.extract_all(r"[\pL\pM\pN]+").list.unique()
rows = pl.scan_parquet(sys.argv[1]).select("label", term=terms).explode("term")
rows.group_by("term", "label").len().collect(engine="streaming")
"""
READING = "import sys, pyarrow.parquet; pyarrow.parquet.read_table(sys.argv[1], columns=['text', 'label'])"


def script(code: str, *arguments: Any) -> Any:
    return partial(subprocess.run, [sys.executable, "-c", code, *arguments], check=True)


def _mllib_process(path: Path, cached: bool) -> Any:
    return partial(subprocess.run, [sys.executable, "-m", __name__, path, *["cached"] * cached], check=True)


def _ours(bench: Bench, path: Any, *options: Any) -> Any:
    return partial(command, "select", path, "-o", bench.scratch(), "-m", "chi2", *options)


def warm(bench: Bench) -> None:
    """20 Newsgroups x10 in a warm Spark session."""
    path = bench.copies(10)
    small = Path(bench.split("newsgroups", "test"))
    peers = {"fsspark": partial(product, bench), "SQL": partial(sql, bench.spark), "MLlib": partial(mllib, bench.spark)}
    peers["MLlib, cached"] = partial(mllib, bench.spark, cached=True)
    for peer in peers.values():
        peer(small)
    bench.race({name: partial(peer, path) for name, peer in peers.items()})


def _on_connect(url: str, path: Path, out: str, rounds: int) -> Timed:
    spark = fsspark.local_session(remote=url)
    return Timed(
        median(timed(select, spark, [str(path)], out, Options(method="chi2")).seconds for _ in range(rounds + 2))
    )


def connect(bench: Bench) -> None:
    """The same through a Spark Connect server on loopback, against a classic session. Both are warm."""
    from tests.servers import connect_server

    path = bench.copies(10)
    folder = bench.scratch("server")
    folder.mkdir()
    with connect_server(folder) as url:
        remote = apart(_on_connect, url, path, str(bench.scratch()), bench.rounds).seconds
    classic = median(timed(product, bench, path).seconds for _ in range(bench.rounds + 2))
    print(f"classic {classic:.2f} s, Connect {remote:.2f} s: {remote / classic:.2f}x")


def _processes(bench: Bench, path: Path, untuned: bool) -> None:
    contenders = {
        "fsspark, embedded": _ours(bench, path),
        "fsspark, local Spark": _ours(bench, path, "--master", MASTER),
    }
    contenders |= {"only reading": script(READING, path), "scikit-learn, both cores": script(BOTH_CORES, path)}
    contenders |= {"DuckDB": script(DUCKDB, path), "Polars": script(POLARS, path)}
    contenders["MLlib, cached"] = _mllib_process(path, True)
    if untuned:
        contenders["MLlib"] = _mllib_process(path, False)
    bench.race(contenders)


def cold(bench: Bench) -> None:
    """20 Newsgroups x10, as whole processes."""
    _processes(bench, bench.copies(10), untuned=True)


def default(bench: Bench) -> None:
    """The default method on 20 Newsgroups x10 and on its training split, as whole processes."""
    path = bench.copies(10)
    for engine, flags in {"embedded": [], "local Spark": ["--master", MASTER]}.items():
        auto = partial(command, "select", path, "-o", bench.scratch(), *flags)
        contenders = {f"chi2, {engine}": _ours(bench, path, *flags), f"auto, {engine}": auto}
        bench.race(contenders if flags else contenders | {"scikit-learn, both cores": script(BOTH_CORES, path)})
    train = bench.split("newsgroups")
    auto = partial(command, "select", train, "-o", bench.scratch())
    bench.race({"auto, the training split": auto, "scikit-learn": script(ONE_CORE, train)})


def nearest(bench: Bench) -> None:
    """The same, against only the quickest peers."""
    path = bench.copies(10)
    bench.race({"fsspark": _ours(bench, path), "DuckDB": script(DUCKDB, path), "Polars": script(POLARS, path)})


def growing(bench: Bench) -> None:
    """Three copies whose vocabulary grows, as whole processes: each copy spells its words of 8 letters or more anew."""

    def make(folder: Path) -> None:
        folder.mkdir()
        table = bench.newsgroups()
        for copy in range(3):
            text = pc.replace_substring_regex(table["text"], r"\b([a-zA-Z]{8,})\b", rf"\1x{copy}")
            pq.write_table(
                pa.table({"text": text, "label": table["label"]}), folder / f"{copy}.parquet", row_group_size=4096
            )

    _processes(bench, bench.made("growing", make), untuned=False)


def small(bench: Bench) -> None:
    """Small inputs on the embedded engine, as whole processes: the training split of 20 Newsgroups, and vote.csv."""
    train = bench.split("newsgroups")
    vote = bench.data / "tables" / "vote.csv"
    ours = partial(command, "select", train, "-m", "ig-round-robin", "-o", bench.scratch())
    bench.race({"fsspark": ours, "scikit-learn": script(ONE_CORE, train)})
    ours = partial(command, "select", vote, "--table", "-o", bench.scratch())
    bench.race(
        {
            "fsspark --table": ours,
            "importing pandas and scikit-learn": script("import pandas, sklearn.feature_selection"),
        }
    )


def scaling(bench: Bench) -> None:
    """Ten times the documents."""
    product(bench, bench.copies(1))
    bench.race({f"x{count}": partial(product, bench, bench.copies(count)) for count in (1, 10)})


def in_scripts(bench: Bench) -> tuple[dict[str, Path], dict[str, float]]:
    """20 Newsgroups x3, with its letters mapped to other scripts; and the MB of each."""
    table = bench.newsgroups()
    latin = "abcdefghijklmnopqrstuvwxyz"
    greek = "αβγδεζηθικλμνξοπρστυφχψωάέ"
    maps = {
        "ascii": {},
        "greek": str.maketrans(latin + latin.upper(), greek + greek.upper()),
        "han": {ord(letter): 0x4E00 + at for at, letter in enumerate(latin + latin.upper())} | {ord(" "): None},
    }
    paths = {}
    sizes = {}
    for name, mapping in maps.items():
        text = pa.array([text.translate(mapping) for text in table["text"].to_pylist()])
        paths[name] = bench.copies(3, pa.table({"text": text, "label": table["label"]}), name)
        sizes[name] = 3 * pc.sum(pc.binary_length(text)).as_py() / 1e6
    return paths, sizes


def unicode(bench: Bench) -> None:
    """Three copies in ASCII, Greek and Han letters, in a warm Spark session."""
    paths, sizes = in_scripts(bench)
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
    mllib(fsspark.local_session(master=MASTER), Path(sys.argv[1]), "cached" in sys.argv[2:])
