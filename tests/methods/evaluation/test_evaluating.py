import csv
import shlex

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import precision_recall_fscore_support
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fsspark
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
    y, order = members if multi_label else members.argmax(axis=1), list(oracles.round_robin(rows[:100], "ig"))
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
    options = ("--table", "--label-column", "the target", "--folds", 2, "--classifier", "knn")
    done = cli("evaluate", path, *options, "-m", "jmi,pil", "-k", "1,2,4", "--tolerance", 0.05)
    advice, curves = (
        done.manifest["evaluation"]["recommendation"],
        list(csv.DictReader((done.folder / "curves.csv").open())),
    )
    best = max(float(row["f1_micro"]) for row in curves[1:])
    assert (len(curves), advice["k"]) == (
        8,
        min(int(row["k"]) for row in curves[1:] if float(row["f1_micro"]) >= best - 0.05),
    )
    manifest = cli(*shlex.split(advice["command"])[1:]).manifest
    assert (manifest["method"], manifest["selected"]) == (advice["method"], advice["k"])


def test_data_past_the_budget_is_refused_with_the_remedy(refused, eight):
    assert "--sample" in refused("evaluate", eight, "--test", eight, "-m", "ig", "-k", 2, "--memory", 0.0001)
