"""Information value, weights of evidence, bins.parquet and PSI, against plain calculations."""

import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import fsspark
from tests.support import ROOT, read, rows_of, write_csv


def by_hand(one, other):
    """Each value's weight of evidence, and their weighted sum."""
    first = Counter(one)
    second = Counter(other)
    weights = {}
    total = 0
    for value in first | second:
        half = 0 if first[value] and second[value] else 0.5
        p = (first[value] + half) / len(one)
        q = (second[value] + half) / len(other)
        weights[value] = math.log(p / q)
        total += (p - q) * math.log(p / q)
    return weights, total


def messy(seed, rows=400):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    label = np.where(x + random.normal(size=rows) > 0.8, "bad", "good")
    near = (x + random.normal(size=rows)).round(2)
    return pd.DataFrame(
        {
            "number": np.where(random.random(rows) < 0.1, np.nan, x),
            "few": np.clip(near.round(), -2, 2),
            "word": random.choice(["red", "green", "blue", None], rows),
            "mixed": np.where(random.random(rows) < 0.1, "refused", (near + x).round(2).astype(str)),
            "label": np.where(random.random(rows) < 0.05, None, label),
        }
    )


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("binning", ["mdl", "quantile"])
def test_information_value_and_the_weights_that_are_served(seed, binning):
    frame = messy(seed)
    selection = pickle.loads(pickle.dumps(fsspark.select(read(frame, table=True), "iv", 4, binning=binning)))
    codes, served = (selection.vectorise(frame, values).toarray().T for values in ("codes", "woe"))
    for own, weights, score in zip(codes, served, selection.scores, strict=True):
        woe, value = by_hand(own[frame["label"] == "bad"], own[frame["label"] == "good"])
        assert score == pytest.approx(value)
        assert weights == pytest.approx([woe.get(code, 0) for code in own])
    assert selection.scores == sorted(selection.scores, reverse=True)


GRADES = [("a", "no")] * 6 + [("b", "no")] * 3 + [("b", "yes")] * 3 + [("c", "yes"), ("d", "no"), ("", "yes")]


def test_a_grade_with_one_class_and_rare_grades(cli, tmp_path):
    folder = cli("select", write_csv(tmp_path / "in.csv", GRADES, ("grade", "label")), "--table", "-m", "iv").folder
    bins = rows_of(folder / "bins.parquet")
    assert [(row["bin"], row["rows"], dict(row["shares"])) for row in bins] == [
        ("a", 6, {"no": 1}),
        ("b", 6, {"no": 0.5, "yes": 0.5}),
        ("(missing)", 1, {"yes": 1}),
        ("(rare values)", 2, {"no": 0.5, "yes": 0.5}),
    ]
    assert [row["woe"] for row in bins] == pytest.approx(np.log([1 / 10, 2, 4, 2]))
    served = fsspark.load(folder).selection.vectorise([{"grade": "b"}, {"grade": "new"}], "woe")
    assert served.toarray().ravel() == pytest.approx([math.log(2), math.log(2)])  # a new grade is a rare one
    page = (folder / "report.html").read_text()
    assert "share of “yes”" in page
    assert "50.0%" in page


def test_two_classes_are_needed():
    corpus = read(pd.DataFrame({"x": list("aabbcc") * 3, "label": list("pqrpqq") * 3}), table=True)
    with pytest.raises(fsspark.InputError, match="iv needs two classes, and the label has 3"):
        fsspark.select(corpus, "iv")
    with pytest.raises(fsspark.InputError, match="cannot be 'woe'"):
        fsspark.select(corpus, "chi2", include=["x"]).vectorise([{"x": "a"}], "woe")


def test_the_mean_of_a_numeric_target_in_each_bin():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(2 * random.integers(100, size=300), "D")})
    frame["label"] = frame["day"].dt.month * 1e3 + random.normal(size=300) * 3e3
    selection = fsspark.select(read(frame, table=True, target="numeric"), k=1)
    expected = frame.groupby(selection.vectorise(frame).toarray().ravel()).agg({"label": "mean", "day": "max"})
    bins = selection.tables["bins"].to_pydict()
    assert bins["mean"] == pytest.approx(expected["label"].tolist(), abs=1e-4)
    assert expected["day"].iloc[0] < pd.Timestamp(bins["bin"][0].removeprefix("up to ")) < expected["day"].iloc[1]


@pytest.mark.parametrize(("factor", "rows", "warned"), [(100, 400, True), (1, 400, False), (1, 3, False)])
def test_a_shift_at_serving(cli, tmp_path, factor, rows, warned):
    old = messy(0).dropna(subset="label")
    new = messy(1, rows)
    new["number"] *= factor
    for name, frame in (("old", old), ("new", new)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    fitted = cli("select", tmp_path / "old.csv", "--table", "-k", 4).folder
    done = cli("transform", tmp_path / "new.csv", "--selection", fitted)
    selection = fsspark.load(fitted).selection
    codes = zip(selection.features, *(selection.vectorise(frame).toarray().T for frame in (new, old)), strict=True)
    assert done.manifest["shift"] == pytest.approx({name: by_hand(now, then)[1] for name, now, then in codes})
    assert [line.partition(" since")[0] for line in done.manifest["warnings"]] == ["'number' has shifted"] * warned


def test_the_stored_weights_open():
    selection = fsspark.Selection.load(ROOT / "tests" / "fixtures" / "v3" / "evidence.json")
    assert selection.bins[0].rows == (6, 6, 1, 1, 1)
    assert selection.vectorise([{"grade": "b"}], "woe")[0, 0] == pytest.approx(math.log(2))
