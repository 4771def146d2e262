"""Rows that have a time, or repeat a subject."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fsspark
from tests import oracles
from tests.support import ROOT, in_partitions, read, rows_of
from tests.table.test_evidence import by_hand

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
CASES = ROOT / "tests" / "cases" / "mixed"


def year(seed, rows=6000):
    """The label grows commoner. `once` tells it in May alone, and `steady` a little all year."""
    random = np.random.default_rng(seed)
    days = random.integers(365, size=rows)
    when = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    label = random.random(rows) < 0.15 + days / 1000
    return pd.DataFrame(
        {
            "when": when,
            "day": days,
            "counter": days * 7.3 + random.normal(size=rows) * 200,
            "release": np.array(["old", "new", "newer"])[days // 130],
            "once": np.where(when.month == 5, label * 9.0 - 4.5, 0) + random.normal(size=rows),
            "steady": label * 0.25 + random.normal(size=rows),
            "inflated": days / 150 + label * 0.8 + random.normal(size=rows) * 0.6,
            "weekend": when.day_of_week > 4,
            "label": label,
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_clock_fails_on_its_merits_and_what_tells_all_year_is_kept(seed):
    frame = year(seed)
    blind = fsspark.select(read(frame.drop(columns=["inflated", "when"]), table=True)).features
    assert {"day", "counter", "release"} & set(blind)
    found = fsspark.select(read(frame.drop(columns="inflated"), table=True), time_column="when")
    assert set(found.features) - {"once"} == {"steady"}
    columns = found.tables["columns"].to_pandas().set_index("feature")
    assert set(columns.verdict[["day", "counter", "release"]]) == {"no signal"}
    assert "a slow drift cannot be judged" in columns.reason["counter"]
    assert columns.reason["when"] == "named by --time-column"
    assert fsspark.select(read(frame, table=True), time_column="when").features[0] == "inflated"


@pytest.mark.parametrize("table", [False, True])
def test_a_word_of_one_month_counts_for_less(table):
    frame = year(0, rows=12_000)
    random = np.random.default_rng(0)
    rates = {
        "sale": np.where(frame["when"].dt.month == 5, frame["label"] * 1.0, 0.02),
        "late": 0.2 + 0.08 * frame["label"],
    }
    frame["text"] = np.sum(
        [np.where(random.random(len(frame)) < rate, f"{word} ", "").astype(object) for word, rate in rates.items()],
        axis=0,
    )
    corpus = read(frame[["when", "text", "label"]], text="text", table=table, **{"exclude": "when"} if table else {})
    prefix = "text:" * table
    blind = fsspark.select(corpus, k=1)
    assert blind.features == [prefix + "sale"]
    found = fsspark.select(corpus, k=2, time_column="when")
    assert found.scores[found.features.index(prefix + "sale")] < 0.6 * blind.scores[0]
    may = frame[frame["when"].dt.month == 5]
    row = found.tables["periods"].to_pylist()[12 * found.features.index(prefix + "sale") + 4]
    held, always = (own["text"].str.contains("sale") for own in (may, frame))
    assert (row["ig"], row["psi"]) == pytest.approx(
        (oracles.mi(held.to_numpy(), may["label"].to_numpy()), by_hand(held, always)[1])
    )


def test_periods_against_plain_calculations(cli, tmp_path):
    frame = year(0, rows=1500)
    frame.loc[:9, "when"] = None
    frame.to_csv(path := tmp_path / "in.csv", index=False, date_format="%d %b %Y")
    folder = cli("select", path, "--table", "--time-column", "when", "-k", 3).folder
    selection = fsspark.load(folder).selection
    rows = rows_of(folder / "periods.parquet", "feature", "period")
    months = frame["when"].dt.strftime("%Y-%m").fillna("(missing)")
    label = frame["label"].to_numpy()
    for name, codes in zip(selection.features, selection.vectorise(frame).toarray().T, strict=True):
        expected = [
            {
                "feature": name,
                "period": month,
                "rows": own.sum(),
                "ig": pytest.approx(oracles.mi(codes[own], label[own])),
                "psi": pytest.approx(by_hand(codes[own], codes)[1]),
            }
            for month in sorted(set(months))
            for own in [(months == month).to_numpy()]
        ]
        assert [row for row in rows if row["feature"] == name] == expected
    assert "period by period" in (folder / "report.html").read_text()
    for command in ("score", "rescore"):
        assert (cli(command, path, "--table", "--time-column", "when").folder / "periods.parquet").exists()
    assert "when" in rows_of(cli("transform", path, "--selection", folder).folder / "vectors.parquet", "label")[0]


@pytest.mark.parametrize(
    ("times", "first", "count"),
    [
        (pd.date_range("2001-03-01", "2011-02-01", 200), "2001", 11),
        (pd.date_range("2024-05-01", "2024-07-10", 200), "2024-04-29", 11),
        (pd.date_range("2024-05-01", "2024-05-01 09:30", 200), "2024-05-01", 10),
        ([pd.Timestamp("1900-01-01"), *pd.date_range("2024-01-05", "2024-10-20", 199)], "1900-01", 11),
        (np.arange(200) // 2 % 6 + 1997, "1997", 6),
        (np.arange(200) * 0.5 + 3, "0", 11),
        (np.zeros(200), "0", 1),
        ([pd.Timestamp("2024-05-06")] * 200, "2024-05-06", 1),
        ([pd.Timestamp("1970-01-01"), *pd.date_range("2024-01-05", "2024-10-20", 199)], "1970-01", 11),
    ],
)
def test_about_ten_periods_of_the_calendar(times, first, count):
    frame = pd.DataFrame({"when": times, "x": np.arange(200) % 2, "label": np.arange(200) % 4 == 0})
    periods = fsspark.select(read(frame, table=True, time_column="when")).tables["periods"].to_pydict()
    assert periods["period"][0] == first
    assert len(periods["period"]) == count
    assert sum(periods["rows"]) == 200


@pytest.mark.parametrize("role", ["--time-column", "--weight-column", "--group-column"])
@pytest.mark.parametrize("kind", [["--table"], [], ["--table", "--text-column", "text"]])
def test_a_file_without_rows_is_refused_as_such(refused, tmp_path, role, kind):
    (path := tmp_path / "in.csv").write_text("own,x,text,label\n")
    assert refused("select", path, *kind, role, "own") == refused("select", path, *kind)


def test_words_are_no_times():
    with pytest.raises(fsspark.InputError, match="'release' must hold dates or numbers"):
        fsspark.select(read(year(0, 100), table=True), time_column="release")


def patients(seed, count=60, visits=12):
    """All but `dose` and `noise` vary only between patients. `risk` tells a patient's label, and `dose` a visit's."""
    random = np.random.default_rng(seed)
    rows = count * visits
    ill = random.random(count) < 0.5
    own = {f"a{at}": random.normal(size=count) for at in range(4)}
    own |= {"ward": [f"w{at}" for at in random.integers(25, size=count)], "risk": ill * 3 + random.normal(size=count)}
    frame = pd.DataFrame(own | {"patient": np.arange(count), "label": ill}).loc[np.arange(count).repeat(visits)]
    frame["label"] ^= random.random(rows) < 0.05
    return frame.assign(dose=frame["label"] * 0.9 + random.normal(size=rows), noise=random.normal(size=rows))


@pytest.mark.parametrize("method", ["auto", "ig"])
@pytest.mark.parametrize("seed", range(3))
def test_chance_is_judged_by_the_subjects(seed, method):
    frame = patients(seed)
    assert len(fsspark.select(read(frame, table=True, exclude="patient"), "ig", "auto").features) > 2
    found = fsspark.select(read(frame, table=True), method, "auto", group_column="patient")
    assert set(found.features) == {"risk", "dose"}


def test_a_subject_counts_about_once_where_nothing_varies_within_it():
    random = np.random.default_rng(0)
    once = pd.DataFrame(random.integers(2, size=(400, 41))).add_prefix("a").rename(columns={"a0": "label"})
    repeated = once.assign(patient=once.index).loc[once.index.repeat(8)]
    found = fsspark.score(read(repeated, table=True, group_column="patient")).set_index("feature").sort_index()
    expected = fsspark.score(read(once, table=True)).set_index("feature").sort_index()
    assert found["chi2"].to_numpy() == pytest.approx(8 * expected["chi2"].to_numpy())
    assert (found["p_value"] - expected["p_value"]).abs().mean() < 0.05


@pytest.mark.parametrize("seed", range(6))
def test_a_subjects_own_words_are_not_taken_for_signs(seed):
    frame = patients(seed)
    frame["note"] = [f"{ward} {'high' * (dose > 0.5)}" for ward, dose in zip(frame["ward"], frame["dose"], strict=True)]
    reading = {"text": "note", "table": True}
    assert len(fsspark.select(read(frame[["note", "label"]], **reading), "ig", "auto").features) > 1
    assert fsspark.select(read(frame[["note", "label", "patient"]], **reading), group_column="patient").features == [
        "note:high"
    ]


@pytest.mark.parametrize("whole", [False, True])
def test_measurements_of_one_subject_are_no_duplicates(whole):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)) * 1e6, columns=[*"abc"])
    frame = (frame.round() if whole else frame).loc[np.arange(200).repeat(10)]
    frame = frame.assign(label=frame["a"] + frame["b"] > 0, copy=frame["c"] * -2, patient=frame.index)
    found = fsspark.select(read(frame, table=True), group_column="patient")
    assert set(found.features) == {"a", "b"}
    assert [row["reason"] for row in found.tables["columns"].to_pylist() if row["feature"] == "copy"] == [
        "duplicate of 'c'"
    ]


@pytest.mark.parametrize("table", [False, True])
def test_terms_that_vary_only_between_subjects_are_judged_as_if_each_came_once(table):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{at}" for at in range(6) if random.random() < 0.4) for _ in range(60)]
    once = pd.DataFrame({"text": texts, "label": random.integers(2, size=60), "patient": np.arange(60)})
    corpus = read(once.loc[once.index.repeat(8)], text="text", table=table, group_column="patient")
    assert fsspark.select(corpus, "chi2", p_value=0.01, correction="fwe").features == []
    blind = read(once.loc[once.index.repeat(8), ["text", "label"]], text="text", table=table)
    assert fsspark.select(blind, "chi2", p_value=0.01, correction="fwe").features != []
    apart = read(once[["text", "label"]], text="text", table=table)
    for method in ("ig", "jmi"):
        found, expected = (fsspark.select(own, method, 1, adjust=True) for own in (corpus, apart))
        assert found.scores == pytest.approx(expected.scores, abs=0.005)


def test_a_word_that_only_tracks_time_is_not_selected():
    random = np.random.default_rng(0)
    month = np.arange(3000) // 300
    frame = pd.DataFrame({"month": month, "label": random.random(3000) < 0.1 + 0.08 * month})
    liked = random.random(3000) < np.where(frame["label"], 0.5, 0.3)
    frame["note"] = np.char.add(np.where(month > 4, "late ", "early "), np.where(liked, "good", ""))
    assert fsspark.select(read(frame, text="note", table=True), time_column="month").features == ["note:good"]
    assert fsspark.select(read(frame, text="note"), k=1, time_column="month").features == ["good"]


def test_any_partitioning():
    frame = year(0, 2000).assign(who=lambda frame: frame["day"] % 50, w=lambda frame: frame["day"] % 7 + 0.1)
    roles = {"table": True, "time_column": "when", "group_column": "who", "weight_column": "w"}
    one, other = (
        fsspark.select(in_partitions(pa.Table.from_pandas(own), parts, **roles), k=4)
        for own, parts in ((frame, 1), (frame[::-1].reset_index(drop=True), 6))
    )
    assert one == other
    assert one.tables["periods"] == other.tables["periods"]


def test_the_cases(cli):
    path = CASES / "repeated-rows-beat-chance.csv"
    assert cli("select", path, "--table", "--group-column", "patient", "--stability", 10).manifest["selected"] == 0
    stability = cli("select", path, "--table", "--group-column", "patient", "--stability", 10, "-k", 2).manifest[
        "stability"
    ]
    assert stability["index"] < 0.5
    assert (
        0
        < fsspark.load(cli("select", CASES / "information-value.csv", "--table", "-m", "iv").folder).selection.scores[0]
        < 10
    )
    fitted = cli("select", CASES / "shift-at-serving" / "train.csv", "--table").folder
    assert "'amount' has shifted" in cli("transform", CASES / "shift-at-serving" / "new.csv", "--selection", fitted).err


@pytest.mark.slow
def test_fraud(data):
    frame = pd.read_parquet(data / "business" / "fraud.parquet")
    random = np.random.default_rng(0)
    frame["always"] = random.normal(size=len(frame)) + frame["TX_FRAUD"]
    corpus = read(frame, table=True, label="TX_FRAUD", exclude="TX_FRAUD_SCENARIO")
    found = fsspark.select(corpus, time_column="TX_DATETIME", group_column="CUSTOMER_ID").features
    assert "always" in found
    assert {"TRANSACTION_ID", "TX_TIME_SECONDS", "TX_TIME_DAYS", "TX_DATETIME", "CUSTOMER_ID"}.isdisjoint(found)
    assert "TX_AMOUNT" in found[:4]
