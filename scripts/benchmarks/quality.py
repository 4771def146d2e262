"""Micro-F1 of scikit-learn's LinearSVC on sublinear tf-idf of the selected terms."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import chi2
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import fsspark
from benchmarks.harness import Bench

SIZES = (100, 300, 1000)
CORPORA = ("intents", "films", "reuters", "newsgroups")
METHODS = ("auto", "ig-round-robin", "ig", "chi2-max", "least-squares", "mrmr", "jmi", "cmim")


def _f1(splits: list[dict[str, Any]], counts: list[Any]) -> float:
    weights = TfidfTransformer(sublinear_tf=True).fit(counts[0].tocsr())
    model = LinearSVC(random_state=0, dual=True)
    train, test = (split.get("labels") or split["label"] for split in splits)
    if "labels" in splits[0]:
        model = OneVsRestClassifier(model)
        (train, test) = map(MultiLabelBinarizer().fit(train).transform, (train, test))
    model.fit(weights.transform(counts[0].tocsr()), train)
    return float(f1_score(test, model.predict(weights.transform(counts[1].tocsr())), average="micro"))


def on_test(bench: Bench, name: str, selection: fsspark.Selection) -> float:
    splits = [pq.read_table(bench.split(name, part)).to_pydict() for part in ("train", "test")]
    return _f1(splits, [selection.vectorise(split["text"]) for split in splits])


def unlabelled(bench: Bench) -> None:
    """1,000 terms of Reuters, chosen without labels, on the test split."""
    corpus = fsspark.read(bench.split("reuters"), engine="embedded")
    for method, weight in (("mst", "mi"), ("pil", "mi"), ("df", "mi"), ("term-strength", "mi"), ("mst", "pmi")):
        weighing: Any = {"weight": weight} if method in ("mst", "pil") else {}
        print(f"{method}, {weight}: {on_test(bench, 'reuters', fsspark.select(corpus, method, 1000, **weighing)):.4f}")


def _by_peers(bench: Bench, name: str, every: fsspark.Selection) -> dict[str, list[str]]:
    """Recursive elimination drops the weaker half by an SVM's squared weights, and from 4,000 terms on a fifth."""
    train = pq.read_table(bench.split(name)).to_pydict()
    y = MultiLabelBinarizer().fit_transform(train.get("labels") or [[label] for label in train["label"]])
    counts = every.vectorise(train["text"]).tocsc()
    terms = np.array(every.features)
    left = np.arange(len(terms))
    dropped = list[int]()
    while len(left) > SIZES[0]:
        x = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, left].tocsr())
        models = OneVsRestClassifier(LinearSVC(random_state=0, tol=0.01, dual=True), n_jobs=2).fit(x, y).estimators_
        order = left[np.argsort(-sum(model.coef_[0] ** 2 for model in models))]
        keep = max(len(left) // 2 if len(left) > 8000 else int(0.8 * len(left)), *(k for k in SIZES if k < len(left)))
        left = order[:keep]
        dropped = [*order[keep:], *dropped]
    by_chi2 = np.argsort(-chi2(counts, y)[0])
    return {
        "scikit-learn's chi2": terms[by_chi2].tolist(),
        "elimination with an SVM": terms[[*left, *dropped]].tolist(),
    }


def terms(bench: Bench) -> None:
    """k = 100, 300 and 1,000, on the test splits of four corpora."""
    warnings.simplefilter("ignore")
    rows = []
    for name in CORPORA:
        corpus = fsspark.read(bench.split(name), engine="embedded")
        every = fsspark.select(corpus, "df", percent=100)
        chosen = {method: fsspark.select(corpus, method, SIZES[-1]).features for method in METHODS}
        splits = [pq.read_table(bench.split(name, part)).to_pydict() for part in ("train", "test")]
        counts = [every.vectorise(split["text"]).tocsc() for split in splits]
        place = every.features.index
        for method, names in (chosen | _by_peers(bench, name, every)).items():
            columns = [*map(place, names[: SIZES[-1]])]
            rows += [(name, method, k, _f1(splits, [part[:, columns[:k]] for part in counts])) for k in SIZES]
    results = pd.DataFrame(rows, columns=["corpus", "method", "k", "f1"])
    for k, some in results.groupby("k"):
        print(
            f"\n{k}\n{some.pivot_table('f1', 'method', 'corpus', margins=True, sort=False)[:-1].round(4).to_string()}"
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
