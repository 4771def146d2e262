"""Scorecard bins, applying a selection on Spark, embeddings and runs of characters, each beside its peer."""

import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import fsspark
from benchmarks.harness import MASTER, Bench, Timed, apart, command
from benchmarks.release import trees_of
from benchmarks.tables import floats, load

SMALLEST_BIN = 0.05


def _information_value(bins: np.ndarray, events: pd.Series) -> float:
    counts = pd.crosstab(bins, events.to_numpy()).clip(lower=0.5)
    others, of_events = (counts / counts.sum()).to_numpy().T
    return float(((of_events - others) * np.log(of_events / others)).sum())


def _our_bins(numbers: pd.DataFrame, events: pd.Series) -> pd.DataFrame:
    corpus = fsspark.read(numbers.assign(event=events), label="event", table=True, engine="embedded")
    selection = fsspark.select(corpus, "iv", len(numbers.columns), binning="monotone")
    return pd.DataFrame(selection.vectorise(numbers, values="codes").toarray(), columns=selection.features)


def _their_bins(numbers: pd.DataFrame, events: pd.Series) -> pd.DataFrame:
    from optbinning import OptimalBinning

    def bins_of(column: pd.Series) -> np.ndarray:
        binning = OptimalBinning(monotonic_trend="auto_asc_desc", min_bin_size=SMALLEST_BIN)
        return binning.fit(column, events).transform(column, metric="indices", metric_missing=-1)

    return numbers.apply(bins_of)


def monotone(bench: Bench) -> None:
    """Monotone bins of every number, against optbinning's under the same limits: warm times, and the summed IV."""
    warnings.simplefilter("ignore")
    for name in ("bank", "adult", "telco"):
        frame, target = load(bench, name)
        numbers = frame.select_dtypes("number")
        events = (target == target.value_counts().idxmin()).astype(int)
        ways = {"fsspark": _our_bins, "optbinning": _their_bins}
        found = bench.race({f"{name}, {way}": partial(bins, numbers, events) for way, bins in ways.items()})
        ours, theirs = (sum(_information_value(bins[name], events) for name in bins) for _, bins in found.values())
        print(f"  information value {ours:.4f} against {theirs:.4f}: {ours / theirs:.1%}")


TRANSFORM = f"""
import sys, time, fsspark
spark = fsspark.local_session(master="{MASTER}")
table = fsspark.read(sys.argv[1], table=True, engine="embedded")
selection = fsspark.select(table, "ig", 20, binning="quantile", adjust=True)
frame = spark.read.parquet(sys.argv[1])
for _ in range(3):
    start = time.perf_counter()
    selection.transform(frame).select("features").write.mode("overwrite").parquet(sys.argv[2])
print(time.perf_counter() - start)
"""


def spark_transform(bench: Bench) -> None:
    """The codes of 20 columns for a million rows, from Parquet to Parquet in a warm session, against --release."""

    def run(tree: dict[str, Any]) -> Timed:
        words = [sys.executable, "-c", TRANSFORM, str(floats(bench, 1_000_000, 20)), str(bench.scratch())]
        return Timed(float(subprocess.check_output(words, **tree)))

    bench.race({name: partial(run, tree) for name, tree in trees_of(bench).items()})


def _write_embeddings(path: Path, rows: int = 1_000_000, width: int = 384, group: int = 50_000) -> None:
    random = np.random.default_rng(0)
    with pq.ParquetWriter(path, pa.schema({"emb": pa.list_(pa.float32(), width), "label": pa.int64()})) as writer:
        for _ in range(rows // group):
            label = random.integers(2, size=group)
            numbers = random.standard_normal((group, width), np.float32)
            numbers[:, ::40] += label[:, None] / 2
            embeddings = pa.FixedSizeListArray.from_arrays(pa.array(numbers.ravel()), width)
            writer.write_table(pa.table({"emb": embeddings, "label": label}))


def embeddings(bench: Bench) -> None:
    """The default selection from a million rows with an embedding of 384 numbers, as a whole process, once."""
    path = bench.made("embeddings.parquet", partial(apart, _write_embeddings))
    bench.race({"auto": partial(command, "select", path, "--table", "-o", bench.scratch())}, rounds=1)


COUNT = """
import sys, fsspark
fsspark.count(fsspark.read(sys.argv[1], engine="embedded"), char_ngrams="3-5")
"""
CHAR_WB = """
import sys, pandas
from sklearn.feature_extraction.text import CountVectorizer
texts = pandas.read_parquet(sys.argv[1])["text"]
CountVectorizer(analyzer="char_wb", ngram_range=(3, 5), binary=True).fit_transform(texts)
"""


def char_ngrams(bench: Bench) -> None:
    """Runs of three to five characters in the 20 Newsgroups training split, as whole processes."""
    path = bench.split("newsgroups")
    bench.race(
        {
            "counting": partial(subprocess.run, [sys.executable, "-c", COUNT, path], check=True),
            "a whole select": partial(
                command, "select", path, "--char-ngrams=3-5", "-m", "chi2", "-o", bench.scratch()
            ),
            "scikit-learn's counting": partial(subprocess.run, [sys.executable, "-c", CHAR_WB, path], check=True),
        }
    )
