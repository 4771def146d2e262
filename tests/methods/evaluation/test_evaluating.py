import csv
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import precision_recall_fscore_support
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fsspark
from fsspark.methods.evaluation.model_sample import ModelSample
from tests import oracles
from tests.support import corpus_in_files, random_corpus, random_table, write_csv

MODELS = {
    "svm": make_pipeline(TfidfTransformer(sublinear_tf=True), LinearSVC(dual="auto", random_state=0)),
    "naive-bayes": MultinomialNB(),
    "knn": make_pipeline(
        TfidfTransformer(sublinear_tf=True), KNeighborsClassifier(10, weights="distance", metric="cosine")
    ),
}


@pytest.mark.parametrize(
    ("classifier", "multi_label"), [("svm", False), ("svm", True), ("naive-bayes", False), ("knn", False)]
)
def test_curves_equal_scikit_learns(tmp_path, classifier, multi_label):
    rows = random_corpus(0, documents=160, terms=40, multi_label=multi_label)
    train, test = (corpus_in_files(tmp_path / name, own) for name, own in (("a", rows[:100]), ("b", rows[100:])))
    result = fsspark.evaluate(train, ["ig-round-robin"], [25], test, classifier=classifier)
    terms, counts, _, members = oracles.dense(rows)
    y = members if multi_label else members.argmax(axis=1)
    order = list(oracles.round_robin(rows[:100], "ig"))
    model = OneVsRestClassifier(MODELS[classifier]) if multi_label else MODELS[classifier]
    for point, names in zip(result.curves[:-1], (order, order[:25]), strict=True):
        x = counts[:, sorted(map(terms.index, names))]
        predicted = model.fit(x[:100], y[:100]).predict(x[100:])
        for average in ("micro", "macro"):
            expected = precision_recall_fscore_support(y[100:], predicted, average=average, zero_division=0)[:3]
            assert [point[f"{name}_{average}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_shuffled_labels_give_chance(tmp_path):
    """With many more terms than documents, a selection that saw the test rows would look far better than chance."""
    random = np.random.default_rng(0)
    rows = [(["ab"[at % 2]], " ".join(f"t{term}" for term in random.integers(3000, size=300))) for at in range(200)]
    corpus = corpus_in_files(tmp_path, rows)
    honest = fsspark.evaluate(corpus, ["chi2"], [100], folds=3)
    assert [abs(point["f1_micro"] - 0.5) < 0.12 for point in honest.curves] == [True] * 3
    leaked = set(fsspark.select(corpus, "chi2", 100).features)
    rows = [(labels, " ".join(word for word in text.split() if word in leaked)) for labels, text in rows]
    assert fsspark.evaluate(corpus_in_files(tmp_path, rows), ["chi2"], [99], folds=3).baseline > 0.8


def test_the_recommended_command_makes_the_recommended_selection(cli, tmp_path):
    header, rows = random_table(0, rows=300)
    path = write_csv(tmp_path / "it's $(here).csv", rows, [*header[:-1], "the target"])
    options = ("--table", "--label-column", "the target", "--folds", 2, "--classifier", "knn", "--no-fold-labels")
    done = cli("evaluate", path, *options, "-m", "jmi,pil", "-k", "1,2,4", "--tolerance", 0.05)
    advice = done.manifest["evaluation"]["recommendation"]
    curves = list(csv.DictReader((done.folder / "curves.csv").open()))
    best = max(float(row["f1_micro"]) for row in curves[1:])
    assert len(curves) == 8
    assert advice["k"] == min(int(row["k"]) for row in curves[1:] if float(row["f1_micro"]) >= best - 0.05)
    manifest = cli(*shlex.split(advice["command"])[1:]).manifest
    assert manifest["method"] == advice["method"]
    assert manifest["selected"] == advice["k"]


def test_a_model_that_cannot_hold_the_rows_gets_a_sample_that_keeps_the_rare_class(cli, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(20_000, 3)), columns=[*"abc"]).assign(label=np.arange(20_000) < 200)
    frame["a"] += 3 * frame["label"]
    frame.to_parquet(path := tmp_path / "in.parquet")
    command = ("evaluate", path, "--table", "-m", "ig", "-k", 1, "--folds", 2, "--model", "linear")
    whole = cli(*command).manifest["evaluation"]
    done = cli(*command, "--memory", 0.3)
    sampled = done.manifest["evaluation"]
    assert "model_rows" not in whole
    assert 2000 < sampled["model_rows"] < 5000
    assert sampled["recommendation"]["features"] == ["a"]
    assert sampled["baseline"] == pytest.approx(whole["baseline"], abs=0.05)
    assert "on a sample of about" in (done.folder / "report.html").read_text()


def test_a_sample_has_the_same_room_for_each_class():
    sample = ModelSample.of(np.array([10, 900, 90]), 0.15, seed=0)
    assert sample.chances * [10, 900, 90] == pytest.approx([10, 70, 70])


def test_a_model_that_cannot_serve_is_refused_before_any_selection(cli, tmp_path):
    pd.DataFrame({"x": range(40), "w": [1, 2] * 20, "label": [*"ab"] * 20}).to_csv(tmp_path / "in.csv", index=False)
    done = cli("evaluate", tmp_path / "in.csv", "--table", "--weight-column", "w", "--include", "x", "--model", "knn")
    assert "cannot honour" in done.err
    assert "Selecting" not in done.err
