"""Weighted rows, against repeated rows and plain sums."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import f_oneway
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, r2_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

import fsspark
from fsspark.data.weights import sum_of_squares
from fsspark.sklearn import ColumnSelector, FeatureVectorizer, TermVectorizer
from tests import oracles
from tests.support import ROOT, in_partitions, random_corpus, read, reviews, rows_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
TEXT = {"text": "review"}
TABLE = {"table": True, "exclude": ["title", "review"]}
KINDS = {"text": TEXT, "table": TABLE, "mixed": {"table": True, "text": ["title", "review"]}}


def weighted(seed, rows=300, whole=True):
    random = np.random.default_rng(seed)
    frame = reviews(seed, rows)
    weights = random.integers(4, size=rows) if whole else random.lognormal(size=rows)
    return frame.assign(w=weights * np.where(frame["size"] == "s", 1, 1 + 4 * (frame["label"] == "yes")))


def repeated(frame):
    return frame.loc[frame.index.repeat(frame["w"])].drop(columns="w")


def scores(frame, reading, **options):
    return fsspark.score(read(frame, **reading, **options)).set_index("feature").sort_index()


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


def rao_scott(frame):
    """Return the rows that a weighted table counts for: Kish's count of each class, by Rao and Scott's mean."""
    by_class = frame.groupby("label")["w"]
    shares = by_class.sum() / frame["w"].sum()
    return (len(shares) - 1) / ((1 - shares) * shares / by_class.apply(kish)).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_whole_weights_are_repeated_rows_and_chi2_takes_the_effective_rows(kind):
    frame = weighted(0)
    found = scores(frame, KINDS[kind], weight_column="w")
    expected = scores(repeated(frame), KINDS[kind])
    for name in set(found) - {"df", "values", "p_value"}:
        factor = rao_scott(frame) / frame["w"].sum() if name.startswith("chi2") else 1
        assert found[name].to_dict() == pytest.approx((expected[name] * factor).to_dict(), abs=1e-10), name
    assert found["df"].equals(scores(frame[frame["w"] > 0].drop(columns="w"), KINDS[kind])["df"])


def test_several_labels_and_rows_without_one():
    rows = [*random_corpus(0, documents=60, multi_label=True), ([], "t01 t02")]
    frame = pd.DataFrame(rows, columns=["labels", "text"]).assign(w=np.arange(61) % 5)
    found = scores(frame, {}, weight_column="w", min_df=1)
    expected = scores(repeated(frame), {}, min_df=1)
    for name in ("ig", "gain_ratio", "pmi_max", "pmi_avg", "ig_max", "bns_avg"):
        assert found[name][expected.index].to_dict() == pytest.approx(expected[name].to_dict(), abs=1e-10), name


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["mrmr", "jmi", "cmim", "least-squares"])
def test_greedy_methods(kind, method):
    frame = weighted(1)
    how = {"ridge": 0} if method == "least-squares" else {}
    found = fsspark.select(read(frame, weight_column="w", **KINDS[kind]), method, 3, **how)
    expected = fsspark.select(read(repeated(frame), **KINDS[kind]), method, 3, **how)
    factor = rao_scott(frame) / frame["w"].sum() if how else 1
    assert found.features == expected.features
    assert found.scores == pytest.approx(np.array(expected.scores) * factor)


def with_numbers(frame):
    random = np.random.default_rng(1)
    return frame.assign(x=random.normal(frame["label"] == "yes"), noise=random.normal(size=len(frame)))


@pytest.mark.parametrize(
    ("kind", "target", "method"),
    [
        ("text", "classes", "auto"),
        ("text", "numeric", "least-squares"),
        ("table", "classes", "auto"),
        ("table", "classes", "ig"),
        ("table", "numeric", "least-squares"),
        ("mixed", "classes", "jmi"),
        ("mixed", "numeric", "auto"),
    ],
)
def test_neither_the_scale_of_the_weights_nor_the_partitioning_matters(kind, target, method):
    frame = with_numbers(weighted(2, whole=False))
    options = {"adjust": True} if method in ("ig", "jmi") else {}
    frame = frame.assign(label=frame["stars"] + frame["noise"]) if target == "numeric" else frame

    def select(frame, partitions=1, **more):
        corpus = in_partitions(pa.Table.from_pandas(frame), partitions, target=target, **KINDS[kind], **more)
        found = fsspark.select(corpus, method, 4, **options)
        return found.features, found.scores

    features, found = select(frame, weight_column="w")
    assert select(frame[::-1], 3, weight_column="w") == (features, pytest.approx(found, rel=1e-12))
    assert select(frame.assign(w=frame["w"] * 1e-7), weight_column="w") == (features, pytest.approx(found))
    features, plain = select(frame.drop(columns="w"))
    assert select(frame.assign(w=0.3), weight_column="w") == (features, pytest.approx(plain, abs=1e-7))


def test_large_weights_do_not_make_noise_significant():
    found = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.integers(3, size=(600, 6))).assign(label=random.integers(2, size=600))
        frame["w"] = random.uniform(1, 1000, 600)
        found += bool(fsspark.select(read(frame, table=True, weight_column="w")).features)
    assert found <= 1


def test_bins_and_cells_are_sums_of_weights(cli, tmp_path):
    frame = with_numbers(weighted(0, whole=False))
    frame.to_parquet(path := tmp_path / "in.parquet")
    done = cli("select", path, "--table", "--weight-column", "w", "-m", "iv", "--include", "size", "-k", 1)
    assert done.manifest["effective_rows"] == pytest.approx(kish(frame["w"]))
    table = frame.pivot_table("w", "size", "label", "sum")
    bins = rows_of(done.folder / "bins.parquet", "bin")
    shares = table / table.sum()
    assert [row["rows"] for row in bins] == frame.groupby("size").size().tolist()
    assert [dict(row["shares"])["no"] for row in bins] == pytest.approx((table["no"] / table.sum(axis=1)).tolist())
    assert [row["woe"] for row in bins] == pytest.approx(np.log(shares["yes"] / shares["no"]).tolist())
    numeric = fsspark.select(read(frame, table=True, label="x", weight_column="w"), "ig", 1, include=["size"])
    means = (frame["x"] * frame["w"]).groupby(frame["size"]).sum() / table.sum(axis=1)
    assert numeric.tables["bins"]["mean"].to_pylist() == pytest.approx(means.tolist())

    folder = cli("select", path, "--text-column", "review", "--weight-column", "w", "-m", "chi2").folder
    cells = {(row["feature"], row["category"]): row for row in rows_of(folder / "cells.parquet")}
    expected = frame.groupby([~frame["review"].str.contains("love"), frame["label"] == "no"])["w"].sum()
    assert [cells["love", "yes"][cell] for cell in "abcd"] == pytest.approx(expected.tolist())
    assert fsspark.select(fsspark.load(folder).counts(), "chi2") == fsspark.load(folder).selection
    with pytest.raises(fsspark.InputError, match="cannot be added"):
        fsspark.load(folder).counts() + fsspark.load(folder).counts()


def test_a_number_that_matters_only_in_the_heavy_rows_gets_its_cut():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=600), "w": np.tile([1, 9], 300)})
    frame["label"] = (frame["x"] > 0) == (frame["w"] > 1)
    found = fsspark.select(read(frame, table=True, weight_column="w"), "ig")
    assert found.scores == [
        pytest.approx(
            oracles.table_mi(pd.crosstab(frame["x"] > 0, frame["label"], frame["w"], aggfunc="sum")), abs=0.01
        )
    ]


def test_the_f_test():
    frame = with_numbers(weighted(0))[["x", "label", "w"]]
    rows = repeated(frame)
    f = f_oneway(*(own for _, own in rows.groupby("label")["x"])).statistic
    found = fsspark.select(read(frame, table=True, weight_column="w"), "f-test")
    assert found.scores == [pytest.approx(f * (rao_scott(frame) - 2) / (len(rows) - 2))]


@pytest.mark.parametrize("metric", ["auc", "f1-macro", "r2"])
def test_models_and_metrics_get_the_weights(metric):
    train, test = (with_numbers(weighted(seed, whole=False))[["x", "stars", "label", "w"]] for seed in (0, 1))
    train, test = (own.assign(label=own["stars"] + own["w"]) if metric == "r2" else own for own in (train, test))
    result = fsspark.evaluate(
        read(train, table=True),
        ["ig"],
        [1],
        read(test.assign(x=test["x"] + 1e-3), table=True),
        model="linear",
        metric=metric,
        weight_column="w",
    )
    scaler = StandardScaler().fit(train[["x", "stars"]])
    x, unseen = (scaler.transform(own[["x", "stars"]]) for own in (train, test.assign(x=test["x"] + 1e-3)))
    model = (Ridge if metric == "r2" else LogisticRegression)().fit(x, train["label"], train["w"] / train["w"].mean())
    expected = {
        "auc": lambda **weights: roc_auc_score(test["label"], model.decision_function(unseen), **weights),
        "f1-macro": lambda **weights: f1_score(test["label"], model.predict(unseen), average="macro", **weights),
        "r2": lambda **weights: r2_score(test["label"], model.predict(unseen), **weights),
    }[metric]
    assert result.baseline == pytest.approx(expected(sample_weight=test["w"]), abs=1e-6)


def test_models_of_several_labels_and_model_based_methods():
    frame = pd.DataFrame(random_corpus(0, documents=90, multi_label=True), columns=["labels", "text"])
    plain = fsspark.evaluate(read(frame), ["ig"], [5], folds=2, model="linear").baseline
    assert fsspark.evaluate(
        read(frame.assign(w=7), weight_column="w"), ["ig"], [5], folds=2, model="linear"
    ).baseline == pytest.approx(plain)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=400), "b": random.normal(size=400), "w": [100, 1, 1, 1] * 100})
    frame["label"] = np.where(frame["w"] > 1, frame["a"], frame["b"]) > 0
    for method in ("rfe", "permutation"):
        assert fsspark.select(read(frame, table=True, weight_column="w"), method, 1, model="linear").features == ["a"]
        assert fsspark.select(read(frame, table=True, exclude="w"), method, 1, model="linear").features == ["b"]
    x = frame[["a", "b"]]
    label = frame["label"]
    weights = frame["w"]
    assert list(ColumnSelector(k=1).fit(x, label, sample_weight=weights).get_feature_names_out()) == ["a"]
    assert list(FeatureVectorizer(k=1).fit(x, label, sample_weight=weights).get_feature_names_out()) == ["a"]
    texts = np.where(frame["a"] > 0, "a ", "") + np.where(frame["b"] > 0, "b", "").astype(object)
    assert TermVectorizer(k=1).fit(texts, label, sample_weight=weights).vocabulary_ == {"a": 0}


@pytest.mark.parametrize("cell", ["-1", "", "nan", "inf", "heavy"])
@pytest.mark.parametrize("table", [[], ["--table"]])
def test_a_bad_weight_is_a_bad_record(cli, refused, tmp_path, cell, table):
    rows = [("a", "x", "1.5"), ("a", "x", "2"), ("b", "y", "1"), ("b", "x", cell), ("b", "y", "0")]
    command = (
        "select",
        write_csv(tmp_path / "in.csv", rows, ("label", "text", "w")),
        *table,
        "--weight-column",
        "w",
        "-m",
        "ig",
    )
    assert "in.csv, line 5: a weight must be" in refused(*command)
    done = cli(*command, "--on-bad-record", "skip")
    assert done.manifest["rejected"] == {"bad weight": 1}
    assert done.manifest["documents"] == 3
    assert fsspark.load(done.folder).selection.scores[0] == pytest.approx(oracles.table_mi([[35, 0], [0, 10]]))


def test_weights_are_read_as_any_numbers_are(refused, tmp_path):
    frame = weighted(0, whole=False).round(2)
    frame.to_csv(tmp_path / "comma.csv", sep=";", decimal=",", index=False)
    frame.to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    for path in tmp_path.iterdir():
        assert scores(path, TEXT, weight_column="W").equals(scores(frame, TEXT, weight_column="w"))
    frame.assign(w=frame["w"].where(frame.index != 200, -2)).to_parquet(path := tmp_path / "in.parquet")
    assert "row 201: a weight must be" in refused("select", path, "--table", "--weight-column", "w")
    assert "no number above 0" in refused("select", path, "--table", "--weight-column", "size")
    assert "has no column 'weight'" in refused("select", path, "--table", "--weight-column", "weight")
    with pytest.raises(fsspark.InputError, match="Only one class, 'no', has any weight"):
        scores(frame.assign(w=(frame["label"] == "no") * 1), TABLE, weight_column="w")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *((f"select -m {name}", f"{name} cannot honour") for name in ("df", "mst", "pil", "term-strength", "relieff")),
        ("evaluate --model knn -m ig -k 2", "'knn' cannot honour"),
    ],
)
def test_what_cannot_honour_weights_refuses_them_by_name(refused, tmp_path, words, message):
    weighted(0).to_csv(path := tmp_path / "in.csv", index=False)
    assert f"{message} --weight-column" in refused(
        *words.split(), path, "--text-column", "review", "--weight-column", "w"
    )


def test_rescore_with_weights_and_then_without(cli, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    command = ("rescore", inbox, "--text-column", "review")
    frames = [weighted(0), weighted(1, whole=False)]
    for night, frame in enumerate(frames):
        frame.to_parquet(inbox / f"{night}.parquet")
        done = cli(*command, "--weight-column", "w")
    assert done.status == 0
    assert done.manifest["drift"] == 0
    for options, run in (({"weight_column": "w"}, done), ({}, cli(*command))):
        assert fsspark.load(run.folder).selection == fsspark.select(read(inbox, **TEXT, **options), "ig-round-robin")


def test_the_sum_of_squares_is_exact():
    units = np.random.default_rng(0).integers(1 << 40, size=1000)
    assert sum_of_squares(units) == sum(unit * unit for unit in units.tolist())


def test_stored_counts_with_weights_open(tmp_path):
    """Of `goal` (sport, weight 3), `bank` (money, 1) and `goal bank` (money, 2). Kish's rows are 36/14."""
    counts = fsspark.Counts.load(shutil.copytree(ROOT / "tests" / "fixtures" / "v4" / "counts", tmp_path / "counts"))
    assert fsspark.select(counts, "chi2").scores == pytest.approx([36 / 14, 36 / 14 / 5])
