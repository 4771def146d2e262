"""A run's folder holds no more of the data than its result needs."""

import pyarrow.parquet as pq
import pytest

import fsspark
from tests.support import EIGHT, random_corpus, random_table, rows_of, write_csv

COMMANDS = [
    ["select"],
    ["select", "-m", "ig"],
    ["select", "-m", "jmi"],
    ["select", "-m", "mst"],
    ["search", "--strategy", "greedy"],
    ["evaluate", "--folds", 2, "-k", 2],
    ["rescore"],
]
CARD = "4111111111111111"


def files_with(marker, folder):
    def content(file):
        return str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text()

    return [file.name for file in folder.rglob("*") if file.is_file() and marker in content(file).lower()]


@pytest.mark.parametrize("command", COMMANDS, ids=str)
@pytest.mark.parametrize("table", [False, True])
def test_no_marker_reaches_a_runs_folder(cli, tmp_path, command, table):
    if table:
        header, rows = random_table(0, 120)
        days = [f"2026-01-{1 + at % 28:02} 10:{at // 28:02}" for at in range(119)]
        rows = [
            [*row, f"secret{at}@example.com", day]
            for at, (row, day) in enumerate(zip(rows, [*days, "secret"], strict=True))
        ]
        header = [*header, "email", "when"]
    else:
        header = ["label", "text"]
        rows = [[labels[0], text] for labels, text in random_corpus(0, 120)]
        rows[5][1] += " secretcard"
    rows = [[*row, f"secret-ssn-{at % 3}"] for at, row in enumerate(rows)] + [["secret-rejected"]]
    flags = ["--exclude", "ssn", "--on-bad-record", "skip", *["--table"] * table]
    for day in range(1 + (command == ["rescore"])):
        write_csv(
            tmp_path / "in" / f"{day}.csv",
            rows[day::2] + rows[-1:] * day if command == ["rescore"] else rows,
            [*header, "ssn"],
        )
        done = cli(*command, tmp_path / "in", *flags)
        assert files_with("secret", done.folder) == []
        assert "rejected.json" in files_with(f"{day}.csv", done.folder)


@pytest.fixture
def with_card(tmp_path):
    return write_csv(tmp_path / "in.csv", [*EIGHT, ("money", f"the bank {CARD}")])


def test_unpruned_counts_stay_where_they_are_the_purpose(cli, with_card, tmp_path):
    assert files_with(CARD, cli("score", with_card).folder)
    fsspark.count(fsspark.read(with_card, engine="embedded")).save(tmp_path / "saved")
    assert files_with(CARD, tmp_path / "saved")
    cli("rescore", with_card.parent / "in.csv", out=tmp_path / "nightly")
    assert files_with(CARD, tmp_path / "nightly" / "state")


def test_a_term_that_was_dropped_one_night_counts_in_full_the_next(cli, tmp_path):
    for day in range(2):
        write_csv(tmp_path / "in" / f"{day}.csv", [*EIGHT, ("money", CARD)])
        done = cli("rescore", tmp_path / "in")
    assert done.manifest["files"]["reused"] == 1
    assert done.manifest["warnings"] == []
    assert rows_of(done.folder / "scores.parquet")[0]["df"] == 2


def test_a_pruned_run_is_an_input_but_is_not_added(cli, refused, with_card, eight, tmp_path):
    run = cli("select", with_card, "--min-df", 3).folder
    out = tmp_path / "out"
    again = cli("select", out, run, "-m", "chi2", out=tmp_path / "again")
    direct = cli("select", with_card, "--min-df", 3, "-m", "chi2", out=tmp_path / "direct")
    assert again.manifest["documents"] == 9
    assert again.manifest["options"]["min_df"] == 3
    assert fsspark.load(again.folder).selection == fsspark.load(direct.folder).selection
    assert "fewer than 3 documents" in refused("select", run, "--min-df", 2)
    assert "`fsspark score`" in refused("select", again.folder, cli("score", eight).folder)


def test_a_run_that_is_given_twice_counts_once(cli, eight, tmp_path):
    run = cli("score", eight).folder
    assert cli("select", tmp_path / "out", run, out=tmp_path / "again").manifest["documents"] == 8
