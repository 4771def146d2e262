"""The guards, with no flags."""

import os
import shlex

import numpy as np
import pandas as pd
import pytest

import fsspark
from fsspark.cli import main
from fsspark.rescoring.drift import Occurrences, absence_is_significant, gained, lost
from tests.rescoring.nights import latest, rows, write
from tests.support import write_csv

RARE = (0.6, 0.39, 0.01)


def arrange(way, inbox, old, night, other_command):
    """Brings a night into an inbox that holds the old rows as old.csv."""
    if way == "appended":
        write(inbox / "old.csv", old + night)
    elif way == "sliding":
        write(inbox / "old.csv", old[len(night) :] + night)
    elif way == "replaced":
        write(inbox / "old.csv", night * (len(old) // len(night)))
    elif way == "compacted":
        (inbox / "old.csv").unlink(missing_ok=True)
        write(inbox / "all.csv", night + old)
    else:
        write(inbox / "new.csv", night)
    if way == "touched":
        write(inbox / "old.csv", old)
    if way == "after evaluate":
        other_command("evaluate", "-m", "ig", "-k", 2, "--folds", 2)


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize(
    "way", ["new file", "after evaluate", "touched", "appended", "sliding", "replaced", "compacted"]
)
def test_a_bad_night_is_stopped_however_the_files_came_to_differ(cli, tmp_path, way, table):
    inbox = tmp_path / "in"
    old = rows(0, 1500, table=table)
    flags = ["--table"] * table
    write(inbox / "old.csv", old)
    first = cli("rescore", inbox, *flags).folder.name
    for fault, clue in (("shuffled", "as if shuffled"), ("leaked", "leaked"), ("", "")):
        night = rows(1, 1500 if way == "replaced" else 150, fault, table=table)
        arrange(way, inbox, old, night, lambda command, *more: cli(command, inbox, *flags, *more))
        done = cli("rescore", inbox, *flags)
        assert done.status == (3 if fault else 0), done.err
        assert clue in done.err
        assert round(done.manifest["drift"]) == bool(fault)
        assert latest(tmp_path / "out") == (first if fault else done.folder.name)


def test_the_first_rescore_is_judged_against_a_select_of_the_same_input(cli, tmp_path):
    os.utime(write(tmp_path / "in" / "old.csv", rows(0, 1500)), (10**9, 10**9))
    cli("select", tmp_path / "in")
    write(tmp_path / "in" / "new.csv", rows(1, 150, "shuffled"))
    assert cli("rescore", tmp_path / "in").status == 3


def test_a_selection_of_other_data_in_the_same_out_stops_nothing(cli, tmp_path):
    cli("select", write(tmp_path / "other.csv", rows(0, 1500)))
    assert cli("rescore", write(tmp_path / "in.csv", rows(1, 100, "shuffled"))).status == 0


@pytest.mark.parametrize("table", [False, True])
def test_a_table_in_memory_is_judged_by_its_new_rows(tmp_path, table):
    def night(some):
        frame = pd.DataFrame(some, columns=["label", *("abcdefg" if table else ["text"])])
        return fsspark.rescore(frame, tmp_path / "out", table=table, engine="embedded")

    old = rows(0, 1500, table=table)
    night(old)
    with pytest.warns(fsspark.FsSparkWarning, match="drift"):
        assert not night(old + rows(1, 150, "shuffled", table=table)).is_latest
    assert night(old + rows(1, 150, table=table)).is_latest


@pytest.mark.parametrize("one_export", [False, True])
def test_good_nights_do_not_hide_a_bad_one_that_is_still_there(cli, tmp_path, one_export):
    nights = [rows(0, 1500)]

    def night():
        for at, part in enumerate([[row for some in nights for row in some]] if one_export else nights):
            write(tmp_path / "in" / f"{at}.csv", part)
        return cli("rescore", tmp_path / "in", "--keep", 1).status

    assert night() == 0
    for some in (rows(1, 150, "shuffled"), rows(2, 400), rows(3, 400)):
        nights.append(some)
        assert night() == 3
    nights[1] = rows(1, 150)
    assert night() == 0


def test_the_message_says_how_to_accept_a_run_and_a_guard_can_be_turned_off(cli, tmp_path):
    write(tmp_path / "in" / "old.csv", rows(0, 1500))
    out = tmp_path / "my out"
    cli("rescore", tmp_path / "in", out=out)
    write(tmp_path / "in" / "new.csv", rows(1, 150, "shuffled"))
    stopped = cli("rescore", tmp_path / "in", out=out)
    assert main(shlex.split(stopped.err.splitlines()[-1].partition(": fsspark ")[2])) == 0
    assert cli("rescore", tmp_path / "in", out=out).folder == stopped.folder
    write(tmp_path / "in" / "newer.csv", rows(2, 150, "shuffled"))
    assert [cli("rescore", tmp_path / "in", *flags, out=out).status for flags in ([], ["--max-drift", 1])] == [3, 0]


def test_what_cannot_be_measured_says_so_and_is_not_0(cli, tmp_path):
    def judged():
        done = cli("rescore", tmp_path / "in")
        assert done.status == 0
        assert done.manifest["drift"] is None
        assert done.manifest["unjudged"] in (done.folder / "report.html").read_text()
        return done.manifest["unjudged"]

    write(tmp_path / "in" / "old.csv", rows(0, 1500))
    assert "Nothing was published before" in judged()
    write(tmp_path / "in" / "old.csv", rows(0, 1500))
    assert "No document is new" in judged()
    write(tmp_path / "in" / "new.csv", rows(1, 3))
    assert "too small to judge" in judged()


def test_a_selection_from_other_inputs_is_named_as_the_reason_for_no_drift(cli, tmp_path):
    write(tmp_path / "sample" / "old.csv", rows(0, 200))
    write(tmp_path / "in" / "old.csv", rows(1, 200))
    cli("select", tmp_path / "sample")
    assert "made from other inputs" in cli("rescore", tmp_path / "in").manifest["unjudged"]


def test_a_new_class_is_no_drift(cli, tmp_path):
    write(tmp_path / "in" / "old.csv", rows(0, 1500))
    cli("rescore", tmp_path / "in")
    write(tmp_path / "in" / "a.csv", rows(1, 150) + [("novel", "quite new words")] * 60)
    assert cli("rescore", tmp_path / "in").status == 0
    write(tmp_path / "in" / "b.csv", [("another", "other new words")] * 200)
    assert cli("rescore", tmp_path / "in").status == 0


def test_a_leak_of_the_labels_own_name_shows_with_one_document_in_a_class(cli, tmp_path):
    documents = [(f"topic{at % 40}", f"about{at % 40} filler{at % 7}") for at in range(2000)]
    write(tmp_path / "in" / "old.csv", documents)
    cli("rescore", tmp_path / "in")
    write(tmp_path / "in" / "new.csv", [(label, f"{text} {label}") for label, text in documents[:20]])
    assert cli("rescore", tmp_path / "in").status == 3


def test_a_leak_in_a_weak_column_of_a_wide_table(cli, tmp_path):
    def write_rows(name, count, leaked):
        random = np.random.default_rng(count)
        label = random.integers(2, size=count)
        cells = np.where(random.random((count, 230)) < 0.3, label[:, None], random.integers(2, size=(count, 230)))
        cells[:, 0] = label if leaked else random.integers(2, size=count)
        write_csv(tmp_path / "in" / name, np.column_stack([label, cells]), ["label", *(f"x{at}" for at in range(230))])
        return cli("rescore", tmp_path / "in", "--table", "-m", "ig", "-k", 5)

    write_rows("old.csv", 2000, False)
    assert "the column 'x0'" in write_rows("new.csv", 60, True).err


@pytest.mark.parametrize("table", [False, True])
def test_a_numeric_target_in_an_export_that_is_replaced(cli, tmp_path, table):
    def night(seed, fault):
        noise = np.random.default_rng(seed).random(600)
        some = zip(rows(seed, 600, fault, table=table), noise, strict=True)
        write(tmp_path / "in.csv", [(int(row[0][1]) + more, *row[1:]) for row, more in some])
        return cli("rescore", tmp_path / "in.csv", "--target", "numeric", *["--table"] * table).status

    assert [night(0, ""), night(1, "shuffled"), night(2, "")] == [0, 3, 0]


@pytest.mark.parametrize("table", [False, True])
def test_a_rare_class_whose_labels_are_late(cli, tmp_path, table):
    """A night should have 2 of it, which chance may withhold. Five nights should have 10."""
    command = ("rescore", tmp_path / "in", *["--table"] * table)
    write(tmp_path / "in" / "old.csv", rows(0, 6000, shares=RARE, table=table))
    cli(*command)
    for day in range(1, 6):
        write(tmp_path / "in" / f"{day}.csv", rows(day, 200, shares=(0.6, 0.4), table=table))
        done = cli(*command)
        assert done.status == (3 if day == 5 else 0)
    assert "none of 'c2'" in done.err
    assert cli(*command, "--max-vanished", 0.02).status == 0
    write(tmp_path / "in" / "6.csv", rows(6, 2000, shares=(0.6, 0.4), table=table))
    assert cli(*command).status == 0


def test_a_class_whose_file_is_gone(cli, tmp_path):
    for name in ("c0", "c1", "c2"):
        write(tmp_path / "in" / f"{name}.csv", [row for row in rows(0, 300) if row[0] == name])
    cli("rescore", tmp_path / "in")
    (tmp_path / "in" / "c1.csv").unlink()
    assert "none of 'c1'" in cli("rescore", tmp_path / "in").manifest["stopped_by_guards"][0]


def test_the_documents_fall_by_more_than_half(cli, tmp_path):
    for name, count in (("a", 100), ("b", 101)):
        write(tmp_path / "in" / f"{name}.csv", rows(count, count))
    cli("rescore", tmp_path / "in")
    (tmp_path / "in" / "b.csv").unlink()
    done = cli("rescore", tmp_path / "in")
    assert done.status == 3
    assert "fell from 201 to 100" in done.err
    assert cli("rescore", tmp_path / "in", "--max-shrink", 0.6).status == 0


def test_a_mistyped_year_never_displaces_the_window(cli, tmp_path):
    def night(date, count):
        write(tmp_path / "in" / f"date={date}" / "part.csv", rows(int(date[-2:]), count))
        return cli("rescore", tmp_path / "in", "--window", "30d")

    night("2020-12-05", 2500)
    for date, count, documents in (("2062-12-06", 20, 2500), ("2020-12-07", 100, 2600)):
        done = night(date, count)
        assert done.status == 0
        assert done.manifest["documents"] == documents
        assert "date=2062-12-06/part.csv" in done.err


def test_rewritten_files_on_spark(spark, cli, mount):
    inbox = "viewfs://test/data/export"
    out = "viewfs://test/data/guarded"
    old = rows(0, 1500)
    statuses = []
    for night in ([], rows(1, 150, "shuffled"), rows(1, 150)):
        write(mount / "export" / "all.csv", old + night)
        statuses.append(cli("rescore", inbox, out=out, engine="spark").status)
    assert statuses == [0, 3, 0]


def two_classes(inside, outside, size):
    """One feature, in so many documents of the first class and of the second."""
    return Occurrences(np.array([[inside, outside]]), np.array([inside + outside]), np.array([size, size]), 2 * size)


def test_the_measures_by_hand():
    million = 10**6
    weights = np.array([[1.0, 0.0]])
    old = two_classes(0.8 * million, 0.2 * million, million)
    halved = two_classes(6500, 3500, 10_000)  # the rates were 0.6 apart, and are 0.3 apart
    assert lost(old, halved, weights, None) == pytest.approx(0.5, abs=0.001)
    assert lost(old, two_classes(8000, 2000, 10_000), weights, None) == 0
    assert gained(old, two_classes(10_000, 0, 10_000), 1).amount == pytest.approx(0.4)
    assert gained(old, two_classes(3, 0, 3), 1) is None
    assert absence_is_significant(np.array([8.0, 9.0, 500.0])).tolist() == [
        False,
        True,
        True,
    ]  # 1.4^-20 > 0.001 > 1.45^-20


def test_what_tells_a_class_from_a_new_one_is_no_leak():
    old = Occurrences(np.array([[300, 0]]), np.array([300]), np.array([1000, 0]), 1000)
    assert gained(old, two_classes(40, 0, 40), 1) is None


def export(path, cells, night, change):
    """A table's whole export, whose old rows are spelt in another way after the first night."""
    frame = pd.DataFrame(cells, columns=["label", *"abcdefg"]).assign(visits=np.arange(len(cells)) % 4)
    if change == "stamp":
        frame["exported"] = f"2026-01-0{night + 1}"
    elif change == "numbered":
        frame["row"] = np.arange(len(frame)) + 5000 * night
    elif change == "blank" and night:
        frame.loc[len(frame) - 1, "visits"] = None  # so pandas writes 3.0 for 3
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    frame.to_parquet(path.with_suffix(".parquet")) if change == "format" and night else frame.to_csv(path, index=False)


@pytest.mark.parametrize("change", ["stamp", "numbered", "blank", "format"])
def test_an_export_that_spells_its_old_rows_anew_hides_no_bad_night(cli, tmp_path, change):
    path = tmp_path / "in" / "all.csv"
    old = rows(0, 2000, table=True)
    export(path, old, 0, change)
    cli("rescore", path.parent, "--table")
    for fault, status in (("shuffled", 3), ("leaked", 3), ("", 0)):
        export(path, old + rows(1, 200, fault, table=True), 1, change)
        assert cli("rescore", path.parent, "--table").status == status


@pytest.mark.slow
def test_separate_samples_are_not_taken_for_one_within_the_other(cli, tmp_path):
    for night in range(12):
        export(tmp_path / "in" / "all.csv", rows(night, 600 + 60 * night, table=True), night, "numbered")
        done = cli("rescore", tmp_path / "in", "--table")
        assert done.status == 0
        assert ("judged together" in done.manifest["unjudged"]) == (night > 0)


def test_an_export_that_gains_a_copy_of_the_label_is_stopped(cli, tmp_path):
    frame = pd.DataFrame(rows(0, 1000, table=True), columns=["label", *"abcdefg"])
    frame[:900].to_csv(path := tmp_path / "all.csv", index=False)
    cli("rescore", path, "--table")
    frame.assign(routed=frame.label.str.upper()).to_csv(path, index=False)
    done = cli("rescore", path, "--table")
    assert done.status == 3
    assert "'routed' now marks" in done.err


@pytest.mark.parametrize("way", ["touched", "appended", "dated back"])
def test_a_select_is_a_base_whatever_the_files_times_say(cli, tmp_path, way):
    old = rows(0, 1500)
    night = rows(1, 150, "shuffled")
    write(tmp_path / "in" / "old.csv", old)
    cli("select", tmp_path / "in")
    arrange(way, tmp_path / "in", old, night, None)
    if way == "dated back":
        os.utime(tmp_path / "in" / "new.csv", (10**9, 10**9))
    assert cli("rescore", tmp_path / "in").status == 3


def test_late_labels_pass_when_they_come(cli, tmp_path):
    inbox = tmp_path / "in"
    night = rows(1, 400)
    write(inbox / "old.csv", rows(0, 1500))
    cli("rescore", inbox)
    write(inbox / "new.csv", [row for row in night if row[0] != "c2"])
    stopped = cli("rescore", inbox)
    fsspark.rollback(tmp_path / "out", stopped.folder.name)
    write(inbox / "new.csv", night)
    assert stopped.status == 3
    assert cli("rescore", inbox).status == 0


@pytest.mark.parametrize("between", [("rescore", "--keep", 1, "--min-documents", 9999, "--max-drift", 1), ("select",)])
def test_rows_that_stopped_a_run_are_not_forgotten(cli, tmp_path, between):
    inbox = tmp_path / "in"
    write(inbox / "old.csv", rows(0, 1500))
    cli("rescore", inbox)
    write(inbox / "bad.csv", rows(1, 150, "shuffled"))
    assert cli("rescore", inbox).status == 3
    cli(between[0], inbox, *between[1:])
    write(inbox / "good.csv", rows(2, 900))
    assert cli("rescore", inbox).status == 3


def test_touching_a_file_does_not_undo_a_rollback(cli, tmp_path):
    write(tmp_path / "in" / "old.csv", rows(0, 500))
    first = cli("rescore", tmp_path / "in").folder.name
    write(tmp_path / "in" / "new.csv", rows(1, 100))
    second = cli("rescore", tmp_path / "in").folder.name
    fsspark.rollback(tmp_path / "out")
    write(tmp_path / "in" / "new.csv", rows(1, 100))
    done = cli("rescore", tmp_path / "in")
    assert done.status == 3
    assert f"{second}, which was rolled back" in done.err
    assert latest(tmp_path / "out") == first
