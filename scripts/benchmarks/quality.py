"""Micro-F1 of scikit-learn's LinearSVC on sublinear tf-idf of the selected terms."""

from typing import Any

import pyarrow.parquet as pq
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import fsspark
from benchmarks.harness import Bench

SIZES = (100, 300, 1000)


def on_test(bench: Bench, name: str, selection: fsspark.Selection) -> float:
    train, test = (pq.read_table(bench.split(name, part)).to_pydict() for part in ("train", "test"))
    model: Any = LinearSVC(random_state=0)
    if name == "reuters":
        flags = MultiLabelBinarizer().fit(train["labels"])
        model, train["label"], test["label"] = (
            OneVsRestClassifier(model),
            *map(flags.transform, (train["labels"], test["labels"])),
        )
    model.fit(selection.vectorise(train["text"], "tfidf"), train["label"])
    return float(f1_score(test["label"], model.predict(selection.vectorise(test["text"], "tfidf")), average="micro"))


def unlabelled(bench: Bench) -> None:
    """1,000 terms of Reuters, chosen without labels, on the test split."""
    corpus = fsspark.read(bench.spark, bench.split("reuters"))
    weight: Any
    for method, weight in (("mst", "mi"), ("pil", "mi"), ("df", "mi"), ("term-strength", "mi"), ("mst", "pmi")):
        print(
            f"{method}, {weight}: {on_test(bench, 'reuters', fsspark.select(corpus, method, 1000, weight=weight)):.4f}"
        )


def least_squares(bench: Bench) -> None:
    """k = 100, 300 and 1,000, on the test splits."""
    options: Any
    for name in ("reuters", "newsgroups"):
        corpus = fsspark.read(bench.spark, bench.split(name))
        for method, options in (
            ("least-squares", {}),
            ("least-squares", {"term_frequency": True}),
            ("ig-round-robin", {}),
        ):
            selection = fsspark.select(corpus, method, SIZES[-1], **options)
            print(
                name, method, options, *(f"{on_test(bench, name, selection.first(k)):.4f}" for k in SIZES), flush=True
            )


def together(bench: Bench) -> None:
    """The README's recipe for columns that matter only together, on madelon's validation split."""
    train, test = (
        fsspark.read(bench.data / "tables" / f"madelon_{part}.csv", table=True, engine="embedded")
        for part in ("train", "valid")
    )
    found = fsspark.evaluate(train, ["auto", "jmi"], [10, 20], test, model="trees")
    print(
        *(f"{point['method']}, k = {point['k']}: accuracy {point['f1_micro']:.3f}" for point in found.curves), sep="\n"
    )
