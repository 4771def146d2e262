"""The defaults are safe to follow: what `auto` keeps, and what `evaluate` recommends."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from scipy.stats import entropy
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fsspark
from fsspark.maths import tables as maths
from fsspark.maths.chance import expected_bits
from fsspark.methods import shortlists
from fsspark.methods.additive import hidden_pairs
from fsspark.methods.redundancy import auto_terms
from tests import oracles
from tests.methods.pairs.test_pairs import assert_same
from tests.methods.pairs.test_shortlists import straining
from tests.support import ROOT, corpus_of, read

CASES = ROOT / "tests" / "cases" / "advice"
pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def chosen(source, *arguments, label=None, **options):
    return fsspark.select(read(source, table=True, label=label), *arguments, **options).features


def clear_gain(held, label):
    sizes = np.bincount(label)
    n = len(label)
    rate = held.mean()
    adjusted = oracles.mi(held, label) - expected_bits(np.array([held.sum(), n - held.sum()], int), sizes).sum() / n
    rates = np.bincount(label, held) / sizes
    beyond = sizes * [entropy([own, 1 - own], [rate, 1 - rate], base=2) for own in rates] - np.log2(len(sizes) - 1)
    clear = beyond[rates > 0].clip(0).sum() + max(beyond[rates == 0].sum(), 0)
    return min(adjusted, max(clear / n, adjusted / 10))


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_the_clear_gain_equals_its_definition(classes):
    random = np.random.default_rng(classes)
    label = random.permutation(np.arange(240) ** 2 * classes // 240**2)
    rates = random.random((classes, 60)) ** random.integers(1, 12, 60) * (random.random((classes, 60)) < 0.7)
    held = np.column_stack([random.random((240, 60)) < rates[label], random.random((240, 20)) < 0.4]) * 1
    tables = maths.PresenceTables(csr_matrix(held.T @ np.eye(classes, dtype=int)[label]), np.bincount(label))
    assert maths.clear_gain(tables) == pytest.approx([clear_gain(own, label) for own in held.T], abs=1e-9)


def test_among_few_documents_a_word_of_one_class_beats_common_and_lucky_ones():
    """Each of 20 classes has a word in five of its 15 documents. The 1,000 other words are in a third of all."""
    random = np.random.default_rng(0)
    common = np.array([f"w{at}" for at in range(1000)])
    rows = [
        ([f"c{label}"], " ".join([*common[random.random(1000) < 1 / 3], *[f"mark{label}"] * (at < 5)]))
        for label in range(20)
        for at in range(15)
    ]
    assert sum(term.startswith("mark") for term in fsspark.select(corpus_of(rows, 1), k=20).features) >= 18


@pytest.mark.parametrize("memory", [512, 0.008, 0.001], ids=["on the driver", "from rows", "from documents"])
@pytest.mark.parametrize("seed", [0, 1])
def test_auto_on_terms_equals_its_definition(monkeypatch, seed, memory):
    monkeypatch.setattr(shortlists, "SMALLEST", 3)
    monkeypatch.setitem(shortlists.FIRST_SIZES, "clear_ig", 1)
    monkeypatch.setattr(auto_terms, "SHRINKAGE", 5.0)
    rows = straining(seed)
    terms, counts, _, members = oracles.dense(rows)
    held = (counts > 0) * 1.0
    (documents, label) = members.nonzero()
    x = held - held.mean(axis=0)
    y = members - members.mean(axis=0)
    gains = [clear_gain(own, label) for own in held[documents].T]

    def linear(j, some):
        known = x[:, some]
        rest = x[:, j] - known @ np.linalg.solve(known.T @ known + 5 * np.eye(len(some)), known.T @ x[:, j])
        return ((rest @ y) ** 2).sum() / (rest @ x[:, j] + 5)

    def criterion(j, some):
        return gains[j] * min(linear(j, some) / linear(j, []), 1) if gains[j] > 1e-12 else gains[j]

    found = fsspark.select(corpus_of(rows, 2, memory=memory), k=4)
    assert_same(found, terms, oracles.greedy(criterion, len(terms), 4))
    assert found.method == "auto"
    assert found.details["weighed"] < len(terms)


def test_counts_and_rescore_keep_a_ranking(eight, tmp_path):
    assert fsspark.select(fsspark.count(read(eight)), k=2).method == "ig-round-robin"
    assert fsspark.rescore(eight, tmp_path / "out", k=2, engine="embedded").selection.method == "ig-round-robin"


def test_a_table_keeps_only_what_beats_chance():
    assert "noise" not in (found := chosen(CASES.parent / "labels" / "clean.csv"))
    assert found == chosen(CASES.parent / "labels" / "clean.csv", k="auto") != []


def test_a_rare_tail():
    assert chosen(CASES / "auto-misses-rare-tail.csv")[0] == "amount"


@pytest.mark.slow
def test_few_rows(data):
    frame = pd.read_parquet(data / "plain" / "glioma.parquet")
    assert len(chosen(frame.sample(37, random_state=0))) >= 15


@pytest.mark.parametrize("rows", [40, 400])
def test_shuffled_labels_select_nothing(data, rows):
    frame = pd.read_parquet(data / "plain" / "cells.parquet")[:rows]
    trials = (frame.assign(label=np.random.default_rng(seed).permutation(frame.label)) for seed in range(10))
    assert sum(bool(chosen(trial)) for trial in trials) <= 1


def test_a_category_of_many_values():
    random = np.random.default_rng(0)
    zips = random.integers(5000, size=60_000)
    label = (zips % 2 == 0) ^ (random.random(60_000) < 0.1)
    frame = pd.DataFrame({"zip": [f"z{at}" for at in zips], "weak": label ^ (random.random(60_000) < 0.3)})
    assert chosen(frame.assign(label=label, noise=[f"n{at}" for at in random.permutation(zips)])) == ["zip", "weak"]


def test_every_column_is_weighed_among_many_classes():
    random = np.random.default_rng(0)
    label = random.integers(100, size=4000)
    values = random.normal(size=(100, 120))[label] + random.normal(size=(4000, 120))
    frame = pd.DataFrame(values).add_prefix("x").assign(label=[f"c{at}" for at in label])
    verdicts = fsspark.select(read(frame, table=True), k=10).tables["columns"]["verdict"].to_pylist()
    assert len(verdicts) == 120
    assert "no signal" not in verdicts


@pytest.mark.parametrize(("numbers", "memory"), [(True, 512), (False, 2)])
@pytest.mark.slow
def test_xor_among_a_thousand(numbers, memory):
    values = np.random.default_rng(0).normal(size=(600, 1000))
    frame = pd.DataFrame(values if numbers else (values > 0) * 1).add_prefix("x")
    assert set(chosen(frame.assign(label=(values[:, 17] > 0) ^ (values[:, 900] > 0)), memory=memory)) == {"x17", "x900"}


def test_what_was_not_tried_is_said(cli, data, monkeypatch):
    monkeypatch.setattr(hidden_pairs, "MOST_COLUMNS", 10)
    done = cli("select", data / "tables" / "vote.csv", "--table", "-k", 16)
    assert "Only the 10 columns that tell most alone were tried in every pair" in done.err
    assert done.manifest["selected"] == 16


def test_a_column_that_adds_nothing(data):
    found = chosen(data / "business" / "crashes.csv", label="dead")
    assert not {"abcat", "deploy"} <= set(found) and not {"abcat", "airbag"} <= set(found)


def test_without_a_label_the_columns_rebuild_the_rest(data):
    frame = pd.read_parquet(data / "plain" / "cells.parquet").drop(columns="label")
    with pytest.warns(fsspark.FsSparkWarning, match="There is no label"):
        found = fsspark.select(read(frame, table=True), k=15)
    x = ((frame - frame.mean()) / frame.std(ddof=0)).to_numpy()
    kept = x[:, frame.columns.get_indexer(found.features)]
    rebuilt = (kept @ np.linalg.lstsq(kept, x, rcond=None)[0]).var(axis=0).mean()
    assert rebuilt > 0.8
    assert sum(found.scores) == pytest.approx(rebuilt, abs=0.01)


def evaluated(source, *arguments, label=None, **options):
    return fsspark.evaluate(read(source, table=True, label=label), *arguments, **options)


@pytest.mark.slow
def test_a_rare_class_is_judged_by_average_precision():
    found = evaluated(CASES / "evaluate-rare-class.csv")
    assert found.metric == "average-precision"
    assert sorted(found.recommendation["features"]) == ["x1", "x2"]
    frame = pd.read_csv(CASES / "evaluate-rare-class.csv")
    assert found.curves[-1]["average_precision"] == pytest.approx(frame.label.mean(), abs=0.002)
    train = frame[:600]
    test = frame[600:]
    model = make_pipeline(StandardScaler(), LinearSVC(dual="auto")).fit(train.iloc[:, :-1], train.label)
    expected = average_precision_score(test.label, model.decision_function(test.iloc[:, :-1]))
    assert evaluated(train, ["ig"], [1], read(test, table=True)).baseline == pytest.approx(expected, abs=1e-3)
    assert chosen(CASES / "permutation-rare-class.csv", "permutation", 1, model="linear") == ["x2"]


def test_uneven_classes_are_judged_by_macro_f1():
    random = np.random.default_rng(0)
    label = random.choice(3, 300, p=[0.8, 0.1, 0.1])
    found = evaluated(pd.DataFrame({"x": label + random.normal(size=300) / 3, "label": label}), ["ig"], folds=2)
    assert found.metric == "f1-macro"
    assert found.curves[-1]["f1_macro"] == pytest.approx(1 / 3)


@pytest.mark.slow
def test_fraud_needs_several_columns(data):
    corpus = read(data / "business" / "fraud.parquet", table=True, label="TX_FRAUD", exclude="TX_FRAUD_SCENARIO")
    assert fsspark.evaluate(corpus, ["auto"], folds=2).recommendation["k"] >= 5


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1), (0.8, 0.1, 0.1)])
def test_nothing_is_recommended_for_shuffled_labels(cli, tmp_path, shares):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 6))).add_prefix("x")
    frame.assign(label=random.choice(len(shares), 300, p=shares)).to_csv(tmp_path / "in.csv", index=False)
    done = cli("evaluate", tmp_path / "in.csv", "--table", "-m", "ig", plain=True)
    assert done.status == 0
    assert "A guess has" in done.out
    assert "Recommended" not in done.out
    assert "nothing is recommended" in done.err


def test_copies_share_a_fold():
    found = evaluated(CASES / "copies-across-folds.csv", ["ig"], [5], model="knn", metric="auc")
    assert abs(found.baseline - 0.5) < 0.12


def test_copied_test_rows_are_left_out_and_short_ones_stay():
    train, test = (pd.read_csv(CASES / "test-rows-in-train" / f"{part}.csv") for part in ("train", "test"))
    short = pd.DataFrame({"text": ["w53"], "label": ["a"]})
    copies = test.text.isin(train.text).sum()
    with pytest.warns(fsspark.FsSparkWarning, match=f"Left out {copies} test row"):
        found = fsspark.evaluate(
            read(pd.concat([train, short])),
            ["ig"],
            [50],
            read(pd.concat([test.assign(text=test.text.str.upper()), short])),
        )
    assert found.recommendation is None


@pytest.mark.parametrize(("method", "k"), [("rfe", 2), ("boruta", None)])
def test_many_values_are_no_advantage(method, k):
    settings = {"classifier_option": {"n_estimators": 20}} if method == "boruta" else {}
    assert set(chosen(CASES / f"{method}-many-values.csv", method, k, **settings)) - {"town"} == {"plan", "age"}


@pytest.mark.slow
def test_a_column_of_thousands_of_values_is_evaluated():
    random = np.random.default_rng(0)
    town = random.integers(7000, size=30_000)
    frame = pd.DataFrame({"town": [f"t{at}" for at in town], "x": random.normal(size=30_000), "label": town % 2})
    frame.loc[::5, "label"] = random.integers(2, size=6000)
    assert evaluated(frame, ["auto"], [1], folds=2, memory=16).recommendation["features"] == ["town"]


def test_time_and_groups_together():
    """Each subject has one label and its own habits, which a fold in time alone would remember."""
    random = np.random.default_rng(0)
    subject = np.arange(900) % 90
    frame = pd.DataFrame(random.normal(size=(90, 4))[subject] + random.normal(size=(900, 4)) / 50).add_prefix("x")
    frame = frame.assign(day=np.arange(900), who=subject, label=random.integers(2, size=90)[subject])
    alone = fsspark.evaluate(read(frame, table=True, exclude="who"), ["ig"], [4], model="knn", time_column="day")
    both = evaluated(frame, ["ig"], [4], model="knn", time_column="day", group_column="who")
    assert alone.baseline > 0.9
    assert both.baseline < 0.7
