"""Tables as people have them: the inputs in tests/cases/tables, and other forms of the same faults."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import f_oneway
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics.cluster import contingency_matrix, expected_mutual_information

import fsspark
from tests import oracles
from tests.support import CASES, in_partitions, random_table, read, rows_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


@pytest.mark.parametrize(
    ("words", "first", "said"),
    [
        ("numeric-target.csv --label-column price", ["area", "rooms", "colour"], "--target classes"),
        ("numeric-target.csv --label-column price -m f-test", ["area", "rooms", "colour"], ""),
        ("numeric-target.csv --label-column price -m least-squares", ["area", "rooms", "colour"], ""),
        ("many-valued-noise.csv", ["contract", "town"], ""),
        ("many-valued-noise.csv -m ig", ["town", "contract"], "'town' tells no more of the label than chance"),
        ("many-valued-noise.csv -m cmim --adjust", ["contract", "town"], ""),
        ("many-valued-noise.csv -k auto", ["contract"], ""),
        ("many-valued-noise.csv -k auto -m ig", ["contract"], ""),
        ("dates.csv", ["joined", "contract", "birthday"], ""),
        ("numbers-with-units.csv", ["term", "contract", "weight"], ""),
        ("pandas-index.csv", ["contract"], "identifier"),
        ("integer-codes.csv", ["branch", "contract"], "as categories"),
        ("integer-codes.csv -m ig -k 1", ["branch"], "--categorical"),
        ("junk.csv", ["closed_on", "charge", "contract", "noise"], "'closed_on' may be a leak"),
        ("junk.csv --include country -k 1", ["country"], ""),
        ("dense.libsvm -k 1", ["1"], ""),
    ],
)
def test_the_order(cli, words, first, said):
    cut = [] if "-k" in words or "--p" in words else ["--percent", 100]
    done = cli("select", CASES / "tables" / words.split()[0], "--table", *words.split()[1:], *cut)
    assert fsspark.load(done.folder).selection.features == first
    assert said in done.err


def test_the_account_of_each_column(cli):
    done = cli("select", CASES / "tables" / "junk.csv", "--table", "-k", 3)
    found = {
        row["feature"]: (row["status"], row["verdict"] or row["reason"].split(":")[0])
        for row in rows_of(done.folder / "columns.parquet")
    }
    assert found == {
        "charge": ("selected", "confirmed"),
        "charge_cents": ("left out", "duplicate of 'charge'"),
        "closed_on": ("selected", "confirmed"),
        "contract": ("selected", "confirmed"),
        "country": ("left out", "constant"),
        "empty": ("left out", "constant"),
        "noise": ("not selected", "no signal"),
        "row_id": ("left out", "identifier"),
    }
    assert "leak" in done.manifest["warnings"][0]


def test_what_the_cases_say_of_bins(cli, tmp_path):
    dates = fsspark.select(read(CASES / "tables" / "dates.csv", table=True), k=1)
    beyond = dates.vectorise([{"joined": "1999-01-01"}, {"joined": pd.Timestamp("2050-01-01")}])
    assert beyond.toarray().ravel().tolist() == [0, len(dates.bins[0].cuts)]
    cuts = fsspark.select(read(CASES / "tables" / "mostly-zero.csv", table=True), "jmi").bins[0].cuts
    gains = pd.read_csv(CASES / "tables" / "mostly-zero.csv").gain
    assert len(cuts) == 4
    assert 0 < cuts[0] < gains[gains > 0].min()
    codes = pd.read_csv(CASES / "tables" / "integer-codes.csv")
    found = fsspark.select(read(codes, table=True, categorical="branch"), "ig", 1)
    assert found.scores == pytest.approx([oracles.mi(codes.branch.values, codes.label.values)])
    assert cli("select", CASES / "tables" / "dense.libsvm").manifest["kind"] == "table"
    path = write_csv(tmp_path / "in.csv", [("#DIV/0!" if at < 3 else at, at > 15) for at in range(30)], ("x", "label"))
    done = cli("select", path, "--table")
    assert fsspark.load(done.folder).selection.df == [27]
    assert "#DIV/0!" in done.err


def noisy(seed, rows=400, columns=8):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, columns)), columns=[f"x{at}" for at in range(columns)]), random


@pytest.mark.parametrize(
    ("labels", "target", "said"),
    [
        (np.arange(400) % 20, "classes", ""),
        (np.arange(400) % 40, "classes", "--target numeric"),
        (np.arange(400) % 40 * 3, "numeric", "--target classes"),
    ],
)
def test_what_the_label_is_taken_as(cli, tmp_path, labels, target, said):
    noisy(0)[0].assign(label=labels).to_csv(tmp_path / "in.csv", index=False)
    done = cli("select", tmp_path / "in.csv", "--table")
    assert done.manifest["target"] == target
    assert said in done.err


def test_f_test_equals_scikit_learns():
    x, random = noisy(0)
    x = x + 1e6
    classes = random.integers(3, size=400)
    groups = random.choice(list("abc"), 400)
    amount = x.x0 + random.normal(size=400) + (groups == "a")
    centred = x - 1e6
    for label, oracle in ((classes, f_classif), (amount, f_regression)):
        found = fsspark.select(read(x.assign(label=label), table=True), "f-test")
        assert dict(zip(found.features, found.scores, strict=True)) == pytest.approx(
            dict(zip(x, oracle(centred, label - label.mean() * (oracle is f_regression))[0], strict=True)), rel=1e-6
        )
    found = fsspark.select(read(x.assign(g=groups, label=amount), table=True), "f-test", p_value=1e-4)
    assert found.features == ["x0", "g"]
    assert found.scores[1] == pytest.approx(f_oneway(*(amount[groups == g] for g in "abc"))[0])


def test_a_numeric_target_on_text():
    random = np.random.default_rng(0)
    present = random.random((200, 5)) < 0.4
    price = present @ [5.0, 0, -3, 0, 1] + random.normal(size=200) + 1000
    corpus = read(
        pa.table({"text": [" ".join(f"t{at}" for at in np.flatnonzero(row)) for row in present], "label": price}),
        target="numeric",
    )
    expected = oracles.least_squares(present * 1.0, price[:, None], 3)
    found = fsspark.select(corpus, "least-squares", 3)
    assert found.features == [f"t{at}" for at in expected]
    assert found.scores == pytest.approx(list(expected.values()))
    assert fsspark.select(corpus, "f-test", 1).scores == pytest.approx(f_regression(present * 1.0, price)[0][:1])
    assert fsspark.evaluate(corpus, ["ig"], [3], folds=2).baseline > 0.6


def test_adjust_subtracts_the_expected_gain():
    header, rows = random_table(0, rows=60)
    frame = pd.DataFrame(rows, columns=header)

    def adjusted(part, name):
        table = contingency_matrix(part[name], part["class"])
        return oracles.table_mi(table) - expected_mutual_information(table, len(part)) / np.log(2)

    found = fsspark.select(read(frame, table=True), "ig", adjust=True)
    assert found.scores == pytest.approx([adjusted(frame, name) for name in found.features], abs=1e-5)
    first, second = (found := fsspark.select(read(frame, table=True), "cmim", 2, adjust=True)).features
    assert found.scores[1] == pytest.approx(
        sum(len(part) / 60 * adjusted(part, second) for _, part in frame.groupby(first)), abs=1e-5
    )


def test_auto_finds_columns_that_matter_only_together():
    x, random = noisy(1, 800, 40)
    bits = (x > 0).astype(int)
    for frame, pair in ((x, (x.x7 > 0) ^ (x.x31 > 0)), (bits, bits.x7 ^ bits.x31)):
        label = (pair + 0) ^ (random.random(800) < 0.05)
        assert sorted(fsspark.select(read(frame.assign(label=label), table=True), k="auto").features) == ["x31", "x7"]


def test_shuffled_labels_select_nothing(cli, tmp_path):
    x, random = noisy(0, 500, 20)
    x = x.assign(
        town=random.integers(150, size=500).astype(str).astype(object) + "t" + "x", plan=random.choice(list("abc"), 500)
    )
    x["town"] = "t" + x.town
    trials = [
        fsspark.select(read(x.assign(label=random.permutation(x.x0 > 0.5)), table=True), k="auto") for _ in range(20)
    ]
    assert sum(not len(selection) for selection in trials) >= 18
    x.assign(label=np.arange(500) % 2).to_csv(tmp_path / "in.csv", index=False)
    done = cli("select", tmp_path / "in.csv", "--table", "-k", "auto", plain=True)
    assert done.status == 0
    assert "nothing is selected" in done.err


def left_out(frame, **options):
    account = fsspark.select(read(frame, table=True), **options).tables["columns"].to_pylist()
    return {row["feature"]: row["reason"] for row in account if row["status"] == "left out"}


@pytest.mark.parametrize("rows", [300, 80_000])
def test_duplicates_and_identifiers(rows):
    x, random = noisy(0, rows, 2)
    codes = random.integers(15, size=rows)
    frame = x.assign(
        y0=32 - 1.8 * x.x0, code=codes, name=[f"n{code * 7 % 15}" for code in codes], row=np.arange(rows) + 5
    )
    frame = frame.assign(
        day=pd.Timestamp("2000-01-01") + pd.to_timedelta(random.permutation(rows), "s"), label=(x.x0 + x.x1 > 0)
    )
    found = left_out(frame)
    assert len(found) == 3
    assert found["row"][:10] == "identifier"
    assert all(
        sum(found.get(a) == f"duplicate of {b!r}" for a, b in (pair, pair[::-1])) == 1
        for pair in (("x0", "y0"), ("code", "name"))
    )


def test_the_users_limits_hold_for_every_method_in_any_order():
    x, random = noisy(0, columns=4)
    frame = x.assign(near=x.x0 + random.normal(0, 0.4, 400), x1=x.x1.mask(x.x2 > 0), x3=x.x3 / 100, label=x.x0 > 0)
    limits = {"max_missing": 0.3, "min_variance": 0.01, "max_correlation": 0.9, "method": "jmi"}
    assert (
        left_out(frame, **limits)
        == left_out(frame[frame.columns[::-1]], **limits)
        == {
            "near": f"correlation {frame.near.corr(frame.x0):.3f} with 'x0', over --max-correlation",
            "x1": f"{frame.x1.isna().mean():.1%} missing, over --max-missing",
            "x3": f"variance {frame.x3.var(ddof=0):.3g}, under --min-variance",
        }
    )


def test_many_distinct_numbers_give_the_same_cuts_under_any_partitioning():
    x, random = noisy(0, 200_000, 1)
    frame = x.assign(label=(x.x0 + random.normal(size=len(x)) > 0) * 1)
    found = [
        fsspark.select(in_partitions(pa.table(some), parts, table=True), "ig")
        for some, parts in ((frame, 1), (frame.sort_values("x0"), 7))
    ]
    assert found[0] == found[1]
    assert found[0].scores == pytest.approx(
        [oracles.mi(np.searchsorted(found[0].bins[0].cuts, frame.x0), frame.label.values)], abs=1e-12
    )


@pytest.mark.parametrize("binning", ["mdl", "quantile"])
def test_a_column_scores_among_others_as_it_does_alone(binning):
    x, random = noisy(1, 600, 1)
    label = random.integers(3, size=600)
    x = x.x0.to_numpy()
    columns = {
        "a signal": x + label,
        "b ends where the next starts": np.minimum(x + label, 1).round(1),
        "c": np.maximum(x + label, 1).round(1),
        "d codes": random.permutation(30)[label * 10 + random.integers(10, size=600)] * 1.0,
        "e few": (x > 0) * 1.0,
        "f gaps": np.where(x > 1, np.nan, x - label),
        "g zeros": np.where(x > 1, x + label, 0),
        "h words": pd.Series(list("pqrs")).take(label + (x > 0)).where(x < 1).to_numpy(),
        "i same words": np.array(list("srq"))[random.integers(3, size=600)],
    }
    frame = pd.DataFrame(columns).assign(label=pd.Series(label).mask(random.random(600) < 0.1))

    def found(names, parts):
        corpus = in_partitions(pa.table(frame[[*names, "label"]]), parts, table=True)
        chosen = fsspark.select(corpus, "ig", len(names), binning=binning)
        return {bins.name: (bins, round(score, 10)) for bins, score in zip(chosen.bins, chosen.scores, strict=True)}

    assert found(list(columns), 3) == {name: found([name], 1)[name] for name in columns}


def test_a_table_with_several_labels():
    rows = [("a", ["x", "y"]), ("a", ["x"]), ("b", ["y"]), ("b", ["z", "y"]), ("c", [])]
    found = fsspark.select(read(pa.table(list(zip(*rows, strict=True)), names=["f", "labels"]), table=True), "ig")
    assert found.scores == pytest.approx([oracles.table_mi([[2, 1, 0], [0, 2, 1]])])
    assert found.df == [5]
