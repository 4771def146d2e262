"""Monotone bins, the user's own cuts, the least size of a bin, and the event."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fsspark
from fsspark.sklearn import FeatureVectorizer
from tests.support import CASES, in_partitions, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
SCORECARD = CASES / "serving" / "scorecard.csv"
WOE = CASES / "serving" / "woe.csv"


def information_value(codes, label):
    shares = pd.crosstab(codes, label, normalize="columns").to_numpy()
    return (shares[:, 1] - shares[:, 0]) @ np.log(shares[:, 1] / shares[:, 0])


@pytest.mark.parametrize("seed", range(4))
def test_monotone_bins_are_the_best_that_any_cuts_give(seed):
    random = np.random.default_rng(seed)
    x = random.integers(8, size=400)
    label = random.random(400) < 0.5 + (-1) ** seed * (x - 4) / 15 + random.normal(0, 0.1, 8)[x]
    best = 0
    for cuts in (own for count in range(1, 8) for own in combinations(np.arange(7) + 0.5, count)):
        bins = pd.Series(label).groupby(np.searchsorted(cuts, x)).agg(["mean", "size"])
        steps = np.diff(bins["mean"])
        if bins["size"].min() >= 60 and bins["mean"].between(0, 1, "neither").all() and (steps * steps[0] > 0).all():
            best = max(best, information_value(np.searchsorted(cuts, x), label))
    corpus = read(pd.DataFrame({"x": x, "label": label}), table=True)
    assert fsspark.select(corpus, "iv", binning="monotone", min_bin=0.15).scores == [pytest.approx(best)]


@pytest.mark.parametrize("method", ["iv", "auto"])
def test_special_codes_have_bins_of_their_own_beside_monotone_ones(method):
    found = fsspark.select(read(SCORECARD, table=True), method, 1, binning="monotone")
    [coding] = found.bins
    steps = np.diff(coding.woe[: coding.ordered])
    assert coding.sentinels == (-9, -8, -7)
    assert len(steps) > 1
    assert (steps * steps[0] > 0).all()
    assert min(coding.rows[: coding.ordered]) >= 0.05 * found.documents


@pytest.mark.parametrize(("method", "options", "least"), [("iv", {}, 0.05), ("ig", {"min_bin": 0.2}, 0.2)])
def test_no_bin_is_small(method, options, least):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.geometric(0.45, 1000), "plan": random.geometric(0.4, 1000).astype(str)})
    frame = frame.assign(plan="p" + frame["plan"], label=random.random(1000) < frame["x"] / 8)
    found = fsspark.select(read(frame, table=True), method, 2, **options)
    for coding, codes in zip(found.bins, found.vectorise(frame).toarray().T, strict=True):
        rows = np.bincount(codes.astype(int))
        assert len(rows) > 1
        assert np.delete(rows, [coding.unlisted_code] if coding.words else []).min() >= least * 1000


@pytest.mark.parametrize("rows", [500, 70_000])
def test_the_users_own_cuts_are_counted_exactly(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"Age": np.where(random.random(rows) < 0.1, np.nan, random.uniform(18, 80, rows))})
    frame.loc[:20, "Age"] = 40
    frame["label"] = random.random(rows) < frame["Age"].fillna(50) / 100
    found = fsspark.select(in_partitions(pa.table(frame), 2, table=True), "iv", cuts="age=25.001,40,60")
    codes = np.where(frame["Age"].isna(), 4, np.searchsorted([25.001, 40, 60], frame["Age"]))
    assert found.bins[0].cuts == (25.001, 40, 60)
    assert found.bins[0].rows == tuple(np.bincount(codes))
    assert found.scores == [pytest.approx(information_value(codes, frame["label"]))]


@pytest.mark.parametrize("options", [{"binning": "monotone"}, {"min_bin": 0.2}, {}])
@pytest.mark.parametrize("kind", ["text", "typed", "duration"])
def test_dates_and_durations_are_binned_as_their_numbers_are(kind, options):
    random = np.random.default_rng(0)
    days = random.integers(1000, size=600)
    label = random.random(600) < days / 1000
    spans = pd.to_timedelta(days, "D")
    dates = pd.Timestamp("2022-01-01") + spans
    cells = {"text": dates.strftime("%Y-%m-%d"), "typed": dates, "duration": spans}[kind]
    cuts = ["x=365,730", "x=365d,730d" if kind == "duration" else "x=2023-01-01,2024-01-01"]
    codes = []
    for column, its_cuts in zip((days, cells), cuts, strict=True):
        frame = pd.DataFrame({"x": column, "label": label})
        selection = fsspark.select(read(frame, table=True), "iv", **options or {"cuts": its_cuts})
        codes.append(selection.vectorise(frame).toarray().ravel().tolist())
        assert selection.bins[0].rows[:-1] == tuple(np.bincount(np.array(codes[-1], int)))
    assert codes[0] == codes[1]
    assert len(set(codes[0])) > 2


def test_cuts_that_part_no_rows_are_named_as_the_cause():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 60), "other": [*"ab"] * 30, "label": [*"ab"] * 30})
    reasons = fsspark.select(read(frame, table=True), cuts="x=25,50").tables["columns"].to_pandas()
    assert reasons.set_index("feature")["reason"]["x"] == "constant: --cuts puts every row in one bin"


@pytest.mark.parametrize(
    ("names", "event", "expected"),
    [((0, 1), None, "1"), (("No", "Yes"), None, "Yes"), (("good", "bad"), None, "good"), ((0, 1), 0, "0")],
)
def test_the_event(names, event, expected):
    """The second name is the commoner, and its rate rises with x."""
    x = np.arange(400) % 4
    frame = pd.DataFrame({"x": x, "label": np.array(names)[(np.arange(400) // 4 % 10 < 5 + x) * 1]})
    found = fsspark.select(read(frame, table=True), "iv", event=event)
    assert found.details["event"] == expected
    rises = expected == str(names[1])
    assert [low < high for low, high in pairwise(found.bins[0].woe[:4])] == [rises] * 3


def test_the_run_says_which_class_is_the_event(cli):
    assert "The event is '1'" in cli("select", WOE, "--table", "-m", "iv", plain=True).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--cuts x=40,25", "in rising order"),
        ("--cuts x=a,b", "must be numbers"),
        ("--cuts 25,40", "needs a column and its cuts"),
        ("--cuts y=1", "has no column 'y'"),
        ("--cuts region=1", "holds categories"),
        ("--event 2", "--event '2' is no class"),
        ("--event N --label-column region", "two classes"),
        ("--binning monotone --label-column region", "two classes"),
    ],
)
def test_bad_options_are_refused(refused, words, message):
    assert message in refused("select", WOE, "--table", *words.split())


def test_a_logistic_regression_on_one_columns_woe_has_a_slope_of_one():
    frame = pd.read_csv(WOE)
    vectoriser = FeatureVectorizer(k=1, method="iv", values="woe", binning="monotone")
    model = make_pipeline(vectoriser, LogisticRegression(C=1e9, tol=1e-9)).fit(frame.drop(columns="label"), frame.label)
    assert model[-1].coef_.ravel() == pytest.approx([1], abs=1e-4)
    assert list(vectoriser.get_feature_names_out()) == vectoriser.selection_.features
