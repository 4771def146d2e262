"""The methods that fit models, and honest evaluation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import fsspark
from fsspark.methods.models.importance import decidable
from fsspark.methods.stability import nogueira
from tests.support import CASES, corpus_in_files, random_corpus, read, rows_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def numbers(rows=300, columns=6, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, columns)), columns=[f"x{at}" for at in range(columns)]
    )


def table(x, label, **options):
    return read(x.assign(label=label), table=True, **options)


def by_name(selection):
    return dict(zip(selection.features, selection.scores, strict=True))


def test_relieff_equals_skrebate():
    from skrebate import ReliefF

    x = numbers(150)
    label = (x.x0 * x.x1 > 0) * 1
    expected = ReliefF(n_neighbors=10).fit(x.to_numpy(), label.to_numpy()).feature_importances_
    found = fsspark.select(table(x, label), "relieff")
    assert sorted(found.features[:2]) == ["x0", "x1"]
    assert by_name(found) == pytest.approx(dict(zip(x, expected, strict=True)), abs=1e-9)


def test_rfe_equals_scikit_learns():
    x = numbers(columns=9)
    label = np.digitize(x.to_numpy() @ np.linspace(0, 1, 9) ** 2, [-0.5, 0.5])
    for k in (2, 6):
        expected = RFE(LogisticRegression(), n_features_to_select=k).fit(x, label).get_feature_names_out()
        assert sorted(fsspark.select(table(x, label), "rfe", k, model=LogisticRegression()).features) == list(expected)


def test_permutation_agrees_with_scikit_learns():
    x = numbers(2000, 3)
    fresh = numbers(2000, 3, seed=1)
    model = LinearRegression().fit(x, x @ [3, 1, 0])
    expected = permutation_importance(model, fresh, fresh @ [3, 1, 0], random_state=0).importances_mean
    found = fsspark.select(table(x, x @ [3, 1, 0]), "permutation", model=LinearRegression())
    assert found.scores == pytest.approx(expected, rel=0.1, abs=1e-9)


def test_boruta_goes_on_only_while_a_verdict_could_change():
    """With 20 features the level is 0.0025. In 100 tosses, 65 heads or more have p = 0.0018, and 64 or more 0.0033."""
    assert decidable(np.array([35, 36, 44, 45] * 5), 80, 100).tolist() == [True, False, False, True] * 5


@pytest.mark.parametrize("method", ["permutation", "rfe", "boruta"])
def test_a_planted_interaction_of_a_number_and_a_category(method):
    x = numbers(500, 5).assign(colour=np.random.default_rng(1).choice(["red", "green", "blue", "grey"], 500))
    model = {"model": RandomForestClassifier(15, max_features=0.5)}
    found = fsspark.select(
        table(x, (x.x2 > 0) ^ x.colour.isin(["red", "blue"])), method, None if method == "boruta" else 2, **model
    )
    assert sorted(found.details["boruta"]["confirmed"] if method == "boruta" else found.features) == ["colour", "x2"]


@pytest.mark.parametrize("metric", ["auc", "log-loss", "r2", "rmse"])
def test_the_metrics_equal_scikit_learns(metric):
    x = numbers(400, 3)
    regresses = metric in ("r2", "rmse")
    y = x.x0 + numbers(400, 1, seed=2).x0
    y, model = (y, LinearRegression()) if regresses else ((y > 0) * 1, LogisticRegression())
    found = fsspark.evaluate(table(x[:300], y[:300]), ["ig"], [1], table(x[300:], y[300:]), metric=metric, model=model)
    model.fit(x[:300], y[:300])
    predicted = model.predict(x[300:]) if regresses else model.predict_proba(x[300:])[:, 1]
    oracle = {
        "auc": roc_auc_score,
        "log-loss": log_loss,
        "r2": r2_score,
        "rmse": lambda a, b: np.mean((a - b) ** 2) ** 0.5,
    }
    assert found.baseline == pytest.approx(oracle[metric](y[300:], predicted), rel=1e-6)
    assert fsspark.search(table(x, y), "greedy", measure=metric, model="linear", max_features=1).features == ["x0"]


def test_folds_in_time_train_on_the_past():
    """The rule flips halfway, so a model of the past is always wrong about the last period."""
    x = numbers(300, 1).assign(day=pd.date_range("2020-01-01", periods=300).strftime("%d.%m.%Y"))
    corpus = table(x, (x.x0 > 0) ^ (np.arange(300) >= 200), time_column="day")
    found = fsspark.evaluate(corpus, ["ig"], [1], folds=2, model=DecisionTreeClassifier())
    assert (found.baseline, found.curves[0]["spread"]) == pytest.approx((0.5, np.std([0, 1], ddof=1)), abs=0.03)
    searched = fsspark.search(corpus, "eliminate", measure="accuracy", model="linear", folds=2, tolerance=0.001)
    assert searched.details["search"]["bound"] == pytest.approx([0.5], abs=0.04)


def test_a_recommendation_does_not_rest_on_noise():
    x = numbers(120, 8)
    found = fsspark.evaluate(table(x, x.x0 + x.x1 / 4 + numbers(120, 1, 5).x0 > 0), ["ig"], [1, 2, 4, 8], tolerance=0)
    best = max(found.curves[1:], key=lambda point: point["f1_micro"])
    assert found.recommendation["k"] == min(
        p["k"] for p in found.curves[1:] if p["f1_micro"] >= best["f1_micro"] - best["spread"] / 5**0.5
    )
    assert found.recommendation["tolerance"] == pytest.approx(best["spread"] / 5**0.5)
    assert set(found.recommendation["by_class"]) == {"false", "true"}


def test_a_leak_is_shown_and_not_recommended(cli):
    found = cli(
        "evaluate",
        CASES / "tables" / "junk.csv",
        "--table",
        "-m",
        "auto",
        "-k",
        "1,2",
        "--folds",
        2,
        "--model",
        "linear",
    )
    evaluation = found.manifest["evaluation"]
    assert evaluation["with_leak"][1]["f1_micro"] == 1
    assert evaluation["curves"][1]["f1_micro"] < 0.9
    assert "closed_on" not in evaluation["recommendation"]["features"]
    assert "--ban=closed_on" in evaluation["recommendation"]["command"]


@pytest.mark.parametrize(
    ("columns", "flags", "banned"),
    [(["id", "x"], [], ["id"]), (["id", "x"], ["--include", "id"], [])],
)
def test_evaluate_leaves_an_identifier_out_and_says_so(cli, tmp_path, columns, flags, banned):
    rows = np.arange(300)
    frame = pd.DataFrame({"id": [f"c{at}" for at in rows], "x": (rows + (rows % 7 == 0)) % 2, "label": rows % 2})
    frame[[*columns, "label"]].to_csv(tmp_path / "in.csv", index=False)
    done = cli("evaluate", tmp_path / "in.csv", "--table", "-m", "ig", "-k", 1, "--folds", 2, *flags)
    advice = done.manifest["evaluation"]["recommendation"]
    assert (advice["ban"], advice["features"]) == (banned, ["x"]) if banned else advice is None
    assert ("Left out 'id'" in done.err) == bool(banned)


def test_a_search_that_shows_nothing_says_so(cli, tmp_path):
    numbers(300, 30).assign(label=np.arange(300) % 2).to_csv(tmp_path / "in.csv", index=False)
    done = cli(
        "search", tmp_path / "in.csv", "--table", "--strategy", "greedy", "--holdout", 0.3, "--measure", "inconsistency"
    )
    assert "inconsistency shows nothing" in done.err
    assert "no better than a guess" in done.err
    assert done.manifest["search"]["holdout_prediction"] < 0.62


def test_stability(tmp_path):
    # Three repeats of {a, b}, {a, c}, {a, b} among four: the variances are 0, 1/3, 1/3 and 0, against 1/4 by chance.
    assert nogueira(np.array([1, 2 / 3, 1 / 3]), 3, 4) == pytest.approx(1 - (2 / 3 / 4) / 0.25)
    x = numbers(400, 12)
    steady = fsspark.select(table(x, x.x0 + x.x1 > 0), "ig", 2, stability=4).details["stability"]
    assert steady["index"] == 1
    assert steady["shares"] == {"x0": 1, "x1": 1}
    shuffled = [([f"c{at % 7 % 2}"], text) for at, (_, text) in enumerate(random_corpus(0, 200, 60))]
    assert fsspark.select(corpus_in_files(tmp_path, shuffled), "ig", 3, stability=6).details["stability"]["index"] < 0.5


def test_steering_terms(cli, refused, eight, tmp_path):
    (tmp_path / "ban.txt").write_text("GOALS\n\nthe Bank\n")
    done = cli(
        "select",
        eight,
        "--stem",
        "english",
        "--ngrams",
        2,
        "--min-df",
        2,
        "--ban",
        f"@{tmp_path / 'ban.txt'}",
        "--include",
        "Winning,team rain",
    )
    features = fsspark.load(done.folder).selection.features
    assert features[:2] == ["win", "team rain"]
    assert set(features[2:]) == {"loan", "team", "the", "rain"}
    assert fsspark.load(
        cli("select", done.folder, "--ban", "bank", "-m", "chi2", "-k", 1).folder
    ).selection.features == ["goal"]
    assert "'absent', which no document holds" in refused("select", eight, "--include", "absent")
    assert "more than -k 1" in refused("select", eight, "--include", "win,rain", "-k", 1)


def test_an_included_feature_counts_towards_redundancy(tmp_path):
    corpus = corpus_in_files(tmp_path, random_corpus(1, documents=90))
    for method in ("cmim", "least-squares"):
        found = by_name(fsspark.select(corpus, method, include="twin"))
        assert next(iter(found)) == "twin"
        assert found["t00"] == pytest.approx(0, abs=1e-9)


def test_groups_and_examples(cli, tmp_path):
    rows = [
        (labels[0], text + " Kind regards, Acme" * (at % 6 == 0))
        for at, (labels, text) in enumerate(random_corpus(0, 90))
    ]
    plain = cli("select", write_csv(tmp_path / "in.csv", rows), "--ban", "twin")
    assert [sorted(row["terms"]) for row in rows_of(plain.folder / "groups.parquet", "df")] == [
        ["acme", "kind", "regards"]
    ]
    assert "Kind regards" not in (plain.folder / "report.html").read_text()
    shown = [
        row
        for row in rows_of(cli("select", tmp_path / "in.csv", "--examples", 2).folder / "examples.parquet")
        if row["feature"] == "acme"
    ]
    assert [row["snippet"].endswith("Kind regards, Acme") for row in shown] == [True, True]


@pytest.mark.parametrize("seed", range(2))
def test_a_population_has_the_fitness_of_its_members(tmp_path, monkeypatch, seed):
    corpus = corpus_in_files(tmp_path, random_corpus(seed, documents=150, terms=30, classes=5))
    found = []
    for least in (0, 10**9):
        monkeypatch.setattr("fsspark.methods.models.naive_bayes.WORTH_SHARING", least)
        found.append(fsspark.search(corpus, "genetic", population=40, generations=3, evaluator="driver"))
    monkeypatch.setattr("fsspark.methods.models.naive_bayes.DENSE_CELLS", 100)
    found.append(fsspark.search(corpus, "genetic", population=40, generations=3, evaluator="driver"))
    assert found[0].tables["history"] == found[1].tables["history"] == found[2].tables["history"]
