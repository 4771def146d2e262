import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import fsspark
from fsspark.commands.rescoring import rescore
from fsspark.files import LocalLocation
from fsspark.options import Options
from tests.support import EIGHT, TENNIS, TENNIS_HEADER, random_corpus, rows_of, write_csv


def write_day(path, seed):
    """Each day has a term and a class of its own, which must vanish with it."""
    rows = [(labels[0], text) for labels, text in random_corpus(seed, documents=9)] + [
        (f"day{seed}", f"only{seed}")
    ] * 2
    write_csv(path, rows)
    os.utime(path, (10**9 + seed,) * 2)


def published(done, folder=None):
    folder = folder or done.folder
    files = [rows_of(folder / "scores.parquet"), rows_of(folder / "cells.parquet", "feature", "category")]
    facts = [done.manifest[key] for key in ("documents", "categories", "rejected", "features")]
    return files, rows_of(folder / "counts.parquet"), (folder / "selection.json").read_text(), facts


def latest(out):
    return (out / "LATEST").read_text().strip()


@pytest.mark.parametrize("seed", range(2))
def test_any_history_of_changes_gives_what_a_full_run_would(cli, tmp_path, seed):
    chance = random.Random(seed)
    inbox = tmp_path / "in"
    for day in range(3):
        write_day(inbox / f"{day}.csv", day)
    cli("rescore", inbox)
    for step, action in enumerate(chance.sample(["add", "change", "delete", "retry", "add change delete"], 5), 10):
        old = chance.sample(sorted(inbox.iterdir()), 2)
        if "add" in action:
            write_day(inbox / f"{step}.csv", step)
        if "change" in action:
            write_day(old[0], step + 100)
        if "delete" in action:
            old[1].unlink()
        before = latest(tmp_path / "out")
        done = cli("rescore", inbox, "--keep", 1)
        assert published(done) == published(cli("select", inbox, "-m", "ig-round-robin", out=tmp_path / "full"))
        if action == "retry":
            assert done.folder.name == before
        else:
            files = done.manifest["files"]
            assert files["counted"] == ("add" in action) + ("change" in action)
            assert files["dropped"] == ("delete" in action)
        state = json.loads((done.folder / "state.json").read_text())["files"].values()
        assert os.listdir(tmp_path / "out" / "runs") == [latest(tmp_path / "out")]
        segments = {own["segment"] for own in state}
        assert set(os.listdir(tmp_path / "out" / "state")) == segments | {"keys", "runs"}
        assert set(os.listdir(tmp_path / "out" / "state" / "keys")) == segments
        assert os.listdir(tmp_path / "out" / "state" / "runs") == [latest(tmp_path / "out")]


def test_old_files_are_not_read_again_and_their_rejects_are_remembered(cli, tmp_path):
    old = write_csv(tmp_path / "in" / "a.csv", [*EIGHT, ("short",)])
    cli("rescore", tmp_path / "in", "--on-bad-record", "skip")
    status = old.stat()
    old.write_bytes(b"\xff" * status.st_size)
    os.utime(old, ns=(status.st_atime_ns, status.st_mtime_ns))
    write_csv(tmp_path / "in" / "b.csv", [("rain", "rain")] * 3)
    manifest = cli("rescore", tmp_path / "in", "--on-bad-record", "skip").manifest
    assert manifest["documents"] == 11
    assert manifest["rejected"] == {"wrong number of fields": 1}
    assert manifest["changes"]["categories"] == {"rain": [0, 3]}
    assert cli("rescore", tmp_path / "in", "--on-bad-record", "skip", "--recount").status == 2


def test_what_forces_a_recount(cli, eight, tmp_path):
    cli("rescore", eight)
    assert cli("rescore", eight, "-m", "mrmr", "-k", 2).manifest["files"]["counted"] == 0
    done = cli("rescore", eight, "--ngrams", 2)
    assert done.manifest["files"]["counted"] == 1
    assert "Options changed since the last run (tokeniser)" in done.err
    shutil.rmtree(tmp_path / "out" / "state")
    assert "state is gone" in cli("rescore", eight, "--ngrams", 2).err


def test_windows(cli, tmp_path):
    for seed, day in enumerate(["2026-03-01", "2026-02-28", "2026-02-27"]):
        write_day(tmp_path / "in" / f"date={day}" / "part.csv", seed)
    days = [set(cli("rescore", tmp_path / "in", *own).manifest["categories"]) - {"c0", "c1", "c2"}
            for own in (["--window", "2d"], ["--window", "1h", "--window-by", "modified"])]  # fmt: skip
    assert days == [{"day0", "day1"}, {"day0", "day1", "day2"}]
    os.utime(tmp_path / "in" / "date=2026-02-27" / "part.csv", (10**9 + 7200,) * 2)
    assert cli("rescore", tmp_path / "in", "--window", "1h", "--window-by", "modified").manifest["documents"] == 11


def test_guards_the_list_of_runs_and_rolling_back(cli, tmp_path):
    inbox = tmp_path / "in"
    out = tmp_path / "out"
    write_csv(inbox / "a.csv", EIGHT)
    command = ("rescore", inbox, "-m", "chi2", "-k", 2, "--on-bad-record", "skip")
    first = cli(*command).folder.name
    write_csv(inbox / "b.csv", [("weather", "rain")] * 20 + [("short",)])
    done = cli(*command, "--max-churn", 0.4, "--max-rejected", 0.01, "--min-documents", 100)
    assert done.status == 3
    assert latest(out) == first
    assert len(done.manifest["stopped_by_guards"]) == 3
    changes = done.manifest["changes"]
    assert changes["entered"] == ["the"]
    assert changes["left"] == ["goal"]
    assert changes["overlap"] == 0.5
    assert "Not published" in (done.folder / "report.html").read_text()
    third = cli(*command, "--max-churn", 0.5, "--max-rejected", 1).folder.name
    assert [(run["id"], run["latest"]) for run in cli("runs").manifest] == [
        (first, False),
        (done.folder.name, False),
        (third, True),
    ]
    assert cli("rollback").status == 0
    assert latest(out) == first
    assert cli("rollback").status == 2
    assert cli(*command, "--keep", 1, "--recount").manifest["documents"] == 28


def test_a_table(cli, tmp_path):
    for name in ("a", "b"):
        write_csv(tmp_path / "in" / f"{name}.csv", TENNIS, TENNIS_HEADER)
        done = cli("rescore", tmp_path / "in", "--table", "-k", 4)
    assert done.manifest["documents"] == 28
    assert cli("rescore", tmp_path / "in", "--table", "-k", 4).folder == done.folder


def test_input_output_and_state_on_another_scheme(spark, cli, mount, tmp_path):
    inbox = "viewfs://test/data/inbox"
    out = "viewfs://test/data/out [1]"
    for day in range(2):
        write_day(mount / "inbox" / f"{day}.csv", day)
    cli("rescore", inbox, out=out, engine="spark")
    (mount / "inbox" / "0.csv").unlink()
    write_day(mount / "inbox" / "2.csv", 2)
    done = cli("rescore", inbox, "--keep", 1, out=out, engine="spark")
    full = cli("select", mount / "inbox", "-m", "ig-round-robin")
    assert done.manifest["files"] == {"counted": 1, "reused": 1, "dropped": 1}
    assert published(done, mount / "out [1]" / "runs" / latest(mount / "out [1]")) == published(full)
    assert fsspark.load(out, spark).selection == fsspark.load(full.folder).selection


@pytest.mark.parametrize("name", ["counts.json", "state.json", "manifest.json", "LATEST"])
def test_a_failing_write_leaves_latest_as_it_was(cli, tmp_path, monkeypatch, name):
    write_day(tmp_path / "in" / "0.csv", 0)
    first = cli("rescore", tmp_path / "in").folder.name
    write = LocalLocation.write
    write_day(tmp_path / "in" / "1.csv", 1)

    def full_disk(location, content):
        if location.name == name:
            raise OSError(28, "No space left on device")
        write(location, content)

    with monkeypatch.context() as patch:
        patch.setattr(LocalLocation, "write", full_disk)
        done = cli("rescore", tmp_path / "in")
    assert done.status == 1
    assert "No space left" in done.err
    assert latest(tmp_path / "out") == first
    assert cli("rescore", tmp_path / "in").manifest["documents"] == 22


@pytest.mark.parametrize("name", ["running", "state.json"])
def test_pruning_while_another_run_removes_its_files(cli, eight, tmp_path, monkeypatch, name):
    other = cli("rescore", eight).folder
    claim = tmp_path / "out" / "running" / other.name
    read = LocalLocation.read
    kept = cli("rescore", eight, "-k", 2).folder
    claim.write_text("")

    def too_late(location):
        if location.path == str(claim if name == "running" else other / name):
            claim.unlink() if name == "running" else shutil.rmtree(other)
        return read(location)

    monkeypatch.setattr(LocalLocation, "read", too_late)
    done = cli("rescore", eight, "-k", 2, "--keep", 1)
    assert done.status == 0
    assert done.folder == kept
    assert not (claim.exists() and other.exists())
    assert set(os.listdir(tmp_path / "out" / "state")) == {other.name, "keys", "runs"}


def test_two_runs_at_once(cli, tmp_path):
    inbox = tmp_path / "in"
    for day in range(3):
        write_day(inbox / f"{day}.csv", day)
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(rescore, None, [str(inbox)], str(tmp_path / "out"), Options(keep=1)) for _ in range(2)]
        assert latest(tmp_path / "out") in [run.result().id for run in runs]
    (inbox / "1.csv").unlink()
    done = cli("rescore", inbox)
    assert done.manifest["files"]["counted"] == 0
    assert published(done) == published(cli("select", inbox, "-m", "ig-round-robin", out=tmp_path / "full"))
