import numpy as np
import pytest
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

import fsspark
from tests import oracles
from tests.support import TENNIS, TENNIS_HEADER, random_table, read, rows_of, write_csv


def scores(source, **options):
    found = fsspark.score(read(source, table=True, **options))
    return {row.feature: row for row in (found.itertuples(index=False) if hasattr(found, "iloc") else found.collect())}


def test_play_tennis(cli, tmp_path):
    path = write_csv(
        tmp_path / "in.csv",
        [(f"D{day}", *row) for day, row in enumerate(TENNIS, 1)],
        ("Date", *TENNIS_HEADER),
    )
    assert "Left out 'Date' (identifier" in cli("select", path, "--table", "-m", "ig").err
    done = cli("select", path, "--table", "-m", "ig", "--include", "date")
    selection = fsspark.load(done.folder).selection
    assert selection.features == ["Date", "Outlook", "Humidity", "Wind", "Temperature"]
    assert selection.scores == pytest.approx([0.940, 0.247, 0.152, 0.048, 0.029], abs=5e-4)
    assert rows_of(done.folder / "scores.parquet")[0]["gain_ratio"] == pytest.approx(0.247, abs=5e-4)
    done = cli("select", path, "--table", "--exclude", "date", "-k", 4)
    assert done.manifest["features"] == 4
    assert done.manifest["warnings"] == []


def test_the_identifier_of_splice_is_left_out(data):
    features = fsspark.select(read(data / "tables" / "splice.csv", table=True), "ig").features
    assert len(features) == 60
    assert "Instance_name" not in features


def test_scores_equal_the_oracles_and_chi2_ranks_by_p_value(tmp_path):
    header, rows = random_table(5, columns=12)
    path = write_csv(tmp_path / "in.csv", rows, header)
    cells = np.array(rows)
    tables = {name: crosstab(cells[:, at], cells[:, -1]).count for at, name in enumerate(header[:-1])}
    for name, row in scores(path).items():
        test = chi2_contingency(tables[name], correction=False)
        assert (row.ig, row.chi2, row.p_value) == pytest.approx((oracles.table_mi(tables[name]), *test[:2]), rel=1e-9)
    expected = sorted(tables, key=lambda name: (chi2_contingency(tables[name], correction=False)[1], name))
    assert expected != oracles.best({name: oracles.table_chi2(table) for name, table in tables.items()})
    assert fsspark.select(read(path, table=True), "chi2").features == expected


def test_numbers_are_the_same_however_they_are_written(spark, tmp_path):
    random = np.random.default_rng(0)
    numbers = [
        (None if at % 9 == 0 else round(random.normal() + 3 * (at % 2), 2), 1.0, "ab"[at % 2]) for at in range(90)
    ]
    header = ("len.cm", "unit price", "class")
    spelt = [
        (["?", "", "NA"][at % 4 % 3] if x is None else str(x).replace(".", ","), "1", c)
        for at, (x, _, c) in enumerate(numbers)
    ]
    frame = spark.createDataFrame(numbers, header).repartition(3)
    expected = scores(frame)
    found = scores(write_csv(tmp_path / "in.csv", spelt, header, delimiter=";"))
    assert [tuple(row) for row in found.values()] == [tuple(row) for row in expected.values()]
    assert expected["len.cm"].df == 80
    assert expected["unit price"].ig == 0
    assert expected["unit price"].chi2 == 0
    selection = fsspark.select(read(frame, table=True), "ig", 1)
    known = [(x, label) for x, _, label in numbers if x is not None]
    [cut] = oracles.mdl_cuts(*map(np.array, zip(*known, strict=True)))
    assert selection.bins[0].cuts == (cut,)
    vectors = {row["len.cm"]: row.features[0] for row in selection.transform(frame).collect()}
    assert vectors == {x: 2 if x is None else x > cut for x, _, _ in numbers}


def test_doubtful_numbers_are_refused_until_the_user_says(refused, tmp_path):
    path = write_csv(tmp_path / "in.csv", [(f"{at},{at:03}", "ab"[at > 10]) for at in range(1, 21)], ("x", "class"))
    assert "--decimal" in refused("score", path, "--table")
    cuts = [fsspark.select(read(path, table=True, decimal=mark), "ig").bins[0].cuts[0] for mark in ",."]
    assert cuts == pytest.approx([10.5105, 10510.5])


def test_json_records_that_lack_a_key_have_it_missing(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "1.jsonl").write_text('{"x": true, "y": 1, "class": "a"}\n' * 2)
    (tmp_path / "in" / "2.jsonl").write_text('{"y": 1, "class": "b"}\n' * 2)
    assert {name: (row.df, row.ig) for name, row in scores(tmp_path / "in").items()} == {
        "x": (2, 1),
        "y": (4, 0),
    }


def test_single_letters_that_differ_only_in_case_draw_a_warning(tmp_path):
    path = write_csv(tmp_path / "in.csv", [("R", "a"), ("r", "a"), ("b", "b")] * 2, ("colour", "class"))
    with pytest.warns(fsspark.FsSparkWarning, match="values in 'colour' are nearly the same, such as 'R', 'r'"):
        assert scores(path)["colour"].values == 3


def test_missing_markers_in_typed_columns_and_columns_without_numbers(spark):
    frame = spark.createDataFrame([(-999.0, "None", "a"), (None, "", "b")] * 2, "x double, y string, class string")
    assert {name: (row.df, row.ig) for name, row in scores(frame, missing="-999").items()} == {
        "x": (0, 0),
        "y": (2, 1),
    }


def test_refusals(refused, tmp_path):
    first = write_csv(tmp_path / "a.csv", TENNIS, TENNIS_HEADER)
    second = write_csv(tmp_path / "b.csv", [row[1:] for row in TENNIS], TENNIS_HEADER[1:])
    assert "differ in their columns: 'Outlook'" in refused("score", first, second, "--table")
    assert "Did you mean 'Wind'" in refused("score", first, "--table", "--exclude", "Wnd")
    assert "does not apply to tables" in refused("select", first, "--table", "-m", "bns-max")
    assert "present or absent" in refused("select", first, "--table", "-m", "mst", "--weight", "pmi")


def test_the_number_of_jobs_does_not_grow_with_the_columns(spark, tmp_path, jobs):
    used = []
    for columns in (3, 300):
        header, rows = random_table(0, columns=columns)
        before = jobs()
        fsspark.select(fsspark.read(spark, str(write_csv(tmp_path / f"{columns}.csv", rows, header)), table=True))
        used.append(jobs() - before)
    assert used[0] == used[1]
