"""Text beside columns, and weights: their quality beside scikit-learn's, and what they cost."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import fsspark
from benchmarks.harness import Bench, command
from benchmarks.pairs import with_rare_terms
from benchmarks.tables import PLAIN, floats, load
from fsspark.sklearn import FeatureVectorizer

TEXTS = ["Title", "Review Text"]
LABEL = "Recommended IND"


def _reviews(bench: Bench) -> pd.DataFrame:
    return pd.read_parquet(bench.data / "business" / "reviews.parquet").drop(columns=["Rating", "Unnamed: 0"])


def _by_scikit_learn(frame: pd.DataFrame, score: Any, k: int) -> list[Any]:
    numbers = list(frame.select_dtypes("number"))
    words = [name for name in frame if name not in (*numbers, *TEXTS)]
    parts: list[Any] = [
        ((MinMaxScaler if score is chi2 else StandardScaler)(), numbers),
        (OneHotEncoder(handle_unknown="ignore"), words),
    ]
    parts += [(TfidfVectorizer(min_df=2, sublinear_tf=True), name) for name in TEXTS]
    return [make_column_transformer(*parts), SelectKBest(score, k=k)]


def mixed_quality(bench: Bench) -> None:
    """The AUC of a logistic model on reviews.parquet without Rating, over three folds."""
    warnings.simplefilter("ignore")
    frame = _reviews(bench).fillna("")
    label = frame.pop(LABEL)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    for k in (30, 100, 300):
        contenders = {"FeatureVectorizer": [FeatureVectorizer(TEXTS, k)]}
        contenders |= {
            f"SelectKBest({score.__name__})": _by_scikit_learn(frame, score, k) for score in (f_classif, chi2)
        }
        for name, steps in contenders.items():
            model = make_pipeline(*steps, LogisticRegression(max_iter=1000))
            print(f"{k:>4} {name:<24}{cross_val_score(model, frame, label, cv=folds, scoring='roc_auc').mean():.4f}")


def _select(bench: Bench, path: Path, *words: Any) -> Any:
    return partial(command, "select", path, "-o", bench.scratch(), *words)


def mixed_speed(bench: Bench) -> None:
    """300 features of ten copies of the reviews, together and apart; and with a million more terms, for its memory."""
    table = pa.Table.from_pandas(_reviews(bench).fillna("").rename(columns={LABEL: "label", TEXTS[1]: "text"}))
    rare = table.set_column(table.column_names.index("text"), "text", with_rare_terms(table, 1_000_000)["text"])
    texts = ["--text-column", "Title", "--text-column", "text"]
    for path in (bench.copies(10, table, "reviews"), bench.copies(1, rare, "reviews-rare")):
        for method in ("auto", "ig", "jmi", "least-squares"):
            run = partial(_select, bench, path, "-m", method, "-k", 300)
            contenders = {f"{method}, together": run("--table", *texts), "text": run(*texts)}
            together, *apart = bench.race(contenders | {"columns": run("--table", "--exclude", "Title,text")}).values()
            print(f"together / apart: {together.seconds / sum(own.seconds for own in apart):.2f}")


def weights(bench: Bench) -> None:
    """The same inputs with and without --weight-column."""

    def weighted(table: pa.Table) -> pa.Table:
        return table.append_column("w", [np.random.default_rng(0).lognormal(size=len(table))])

    text = bench.copies(10, weighted(bench.newsgroups()), "newsgroups-weighted")
    tall = bench.copies(1, weighted(pq.read_table(floats(bench, 500_000, 40))), "floats-weighted")
    train = bench.copies(1, weighted(pq.read_table(bench.split("newsgroups"))), "train-weighted")
    of_text: list[tuple[Path, tuple[str, ...], list[str]]] = [
        (text, ("chi2", "auto"), []),
        (train, ("mrmr", "jmi", "cmim", "least-squares"), []),
    ]
    for path, methods, reading in (*of_text, (tall, ("ig", "auto"), ["--table", "--exclude", "w"])):
        for method in methods:
            run = partial(_select, bench, path, "-m", method, *reading)
            bench.race({f"{path.name}, {method}": run(), "with weights": run("--weight-column", "w")})


def information_value(bench: Bench) -> None:
    """The largest difference from optbinning's information value on the same bins, where no bin lacks a class."""
    from optbinning.binning.metrics import jeffrey

    warnings.simplefilter("ignore")
    for name in ("telco", "bank", "adult"):
        frame, label = load(bench, name)
        corpus = fsspark.read(frame.assign(**{PLAIN[name][1]: label}), label=PLAIN[name][1], table=True)
        selection = fsspark.select(corpus, "iv")
        differences = []
        for score, codes in zip(selection.scores, selection.vectorise(frame).toarray().T, strict=True):
            if (shares := pd.crosstab(codes, label, normalize="columns").to_numpy()).all():
                differences.append(abs(score - jeffrey(*shares.T, return_sum=True)))
        print(f"{name}: {max(differences):.1e} over {len(differences)} columns")
