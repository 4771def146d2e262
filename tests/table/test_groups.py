"""Several columns as one feature."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fsspark
from fsspark.sklearn import ColumnSelector, FeatureVectorizer
from tests import oracles
from tests.support import ROOT, read, reviews, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
CITY = {"feature_group": "city=city_*"}


def towns(rows=300):
    random = np.random.default_rng(0)
    city = random.integers(4, size=rows)
    x = random.normal(size=rows)
    y = random.normal(size=rows)
    label = (city % 3 + x + random.normal(size=rows) > 1) * 1
    frame = pd.DataFrame({"city": np.array(["Bern", "New_York", "Oslo", "Rome"])[city], "x": x, "y": y, "label": label})
    return frame, pd.get_dummies(frame, columns=["city"])


@pytest.mark.parametrize(
    "method", ["auto", "ig", "chi2", "iv", "gain-ratio", "mrmr", "jmi", "cmim", "least-squares", "mst"]
)
def test_dummies_score_as_the_column_that_they_were_made_from(method):
    frame, dummies = towns()
    expected = fsspark.select(read(frame, table=True), method, 3)
    for table in (dummies, dummies.drop(columns="city_Bern"), dummies * 1.0):
        found = fsspark.select(read(table, table=True), method, 3, **CITY)
        assert found.features == expected.features
        assert found.scores == pytest.approx(expected.scores)


def test_a_group_is_the_combination_of_its_columns():
    frame = reviews(0)[["stars", "colour", "size", "label"]]
    found = fsspark.select(read(frame, table=True), "ig", 1, feature_group={"look": ["Colour", "stars"]})
    gain = oracles.mi(*(frame[name].fillna("").to_numpy() for name in ("colour", "stars", "label")))
    assert found.features == ["look"]
    assert found.scores == [pytest.approx(gain)]
    assert list(found.keep_columns(frame)) == ["colour", "stars"]
    codes = found.vectorise(frame).toarray().ravel()
    assert (pd.factorize(codes)[0] == frame.groupby(["colour", "stars"], sort=False, dropna=False).ngroup()).all()
    assert found.vectorise([{"colour": "mauve", "stars": 1}])[0, 0] == found.bins[0].size


def test_many_numbers_in_a_group_are_binned_coarsely_enough_to_tell():
    frame = towns()[0].assign(**{f"e{at}": np.random.default_rng(at + 1).normal(size=300) for at in range(12)})
    assert set(fsspark.select(read(frame, table=True), feature_group="all=x,y,e*").features) == {"all", "city"}


def test_the_case(cli):
    path = ROOT / "tests" / "cases" / "mixed" / "dummies-as-one.csv"
    [note] = [note for note in cli("select", path, "--table").manifest["notes"] if "dummies" in note]
    assert note.endswith("pass --feature-group 'city=city_*'.")
    done = cli("select", path, "--table", "-k", 2, "--feature-group", "city=city_*")
    assert set(fsspark.load(done.folder).selection.features) == {"city", "z"}
    assert done.manifest["notes"] == []
    bins = {row["bin"] for row in rows_of(done.folder / "bins.parquet") if row["feature"] == "city"}
    assert bins == {f"city_{at}" for at in range(5)}
    served = cli("transform", path, "--selection", done.folder)
    assert served.manifest["shift"] == {"city": 0, "z": 0}
    assert "city_3" in pq.read_schema(next((served.folder / "vectors.parquet").iterdir())).names


def test_flags_that_can_be_on_together_are_no_dummies(cli, tmp_path):
    frame = towns()[0].assign(has_pool=lambda frame: frame["x"] > 1, has_lift=lambda frame: frame["y"] > 1)
    frame.to_csv(path := tmp_path / "in.csv", index=False)
    assert cli("select", path, "--table").manifest["notes"] == []


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["city"], "needs a new name and its columns"),
        (["a=x", "a=y"], "needs a new name"),
        (["city=town_*"], "names 'town_\\*', which is not among"),
        (["a=x,label"], "names 'label'"),
        (["a=x,y", "b=y"], "'y' is in the groups 'a' and 'b'"),
        (["x=city_*"], "has the name of a column"),
    ],
)
def test_refusals(groups, message):
    with pytest.raises(fsspark.InputError, match=message):
        fsspark.select(read(towns()[1], table=True), feature_group=groups)


def test_searches_models_and_estimators_keep_it_whole():
    dummies = towns()[1]
    corpus = read(dummies, table=True, **CITY)
    label = dummies.pop("label")
    assert set(fsspark.search(corpus, "greedy", measure="accuracy", max_features=2, folds=3).features) == {"city", "x"}
    assert set(fsspark.evaluate(corpus, ["auto"], [2], folds=2).recommendation["features"]) == {"city", "x"}
    kept = ColumnSelector(k=2, **CITY).fit(dummies, label).get_feature_names_out()
    assert list(kept) == [name for name in dummies if name != "y"]
    vectoriser = FeatureVectorizer(k=1, include=["city"], **CITY).fit(dummies * 1, label)
    assert (vectoriser.transform(dummies * 1) == dummies.filter(like="city_")).all(axis=None)


def test_rescore(cli, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    dummies = towns(900)[1]
    for night in range(2):
        dummies[night::2].to_csv(inbox / f"{night}.csv", index=False)
        done = cli("rescore", inbox, "--table", "--feature-group", "city=city_*")
    assert done.status == 0
    assert done.manifest["drift"] == 0
    assert fsspark.load(done.folder).selection == fsspark.select(read(dummies, table=True), **CITY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ban": ["X"]}, "'x', which is in the group 'both'"),
        ({"include": ["y"]}, "'y', which is in the group 'both'"),
        ({"method": "f-test"}, "f-test cannot compare"),
    ],
)
def test_what_a_group_cannot_honour(options, message):
    frame = pd.DataFrame({"x": [1, 2, 3, 4] * 5, "y": [0, 1] * 10, "label": [*"aabb"] * 5})
    with pytest.raises(fsspark.InputError, match=message):
        fsspark.select(read(frame, table=True), feature_group=["both=x,y"], **options)
