"""What was stored is checked when it is read, and a night can always be mended."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import fsspark
from fsspark.commands.job import Job
from tests.support import random_corpus, rows_of, write_csv


def write_day(folder, day, documents=12):
    return write_csv(folder / f"{day}.csv", [(labels[0], text) for labels, text in random_corpus(day, documents)])


@pytest.fixture
def night(cli, tmp_path):
    for day in range(2):
        write_day(tmp_path / "in", day)
    return cli("rescore", tmp_path / "in").folder


def assert_right(cli, tmp_path, *options):
    done = cli("rescore", tmp_path / "in", *options)
    full = cli("select", tmp_path / "in", out=tmp_path / "full")
    assert rows_of(done.folder / "counts.parquet") == rows_of(full.folder / "counts.parquet")
    return done.err


@pytest.mark.parametrize("place", np.linspace(0.01, 0.99, 9))
def test_a_changed_byte_in_a_segment(cli, night, tmp_path, place):
    [part] = (tmp_path / "out" / "state").glob("*/part-*")
    content = bytearray(part.read_bytes())
    content[int(place * len(content) / 2)] ^= 1
    part.write_bytes(content)
    (tmp_path / "in" / "0.csv").unlink()
    assert_right(cli, tmp_path)


def test_counts_that_were_rewritten_whole(cli, refused, night, tmp_path):
    [part] = (night / "counts.parquet").iterdir()
    pq.write_table(pq.read_table(part)[:-1], part)
    assert "counts.parquet is missing or damaged" in refused("select", night)
    write_day(tmp_path / "in", 2)
    assert "Every file is counted again" in assert_right(cli, tmp_path)


@pytest.mark.parametrize("name", ["state.json", "counts.parquet/part-00000.parquet", "selection.json", "manifest.json"])
def test_recount_gets_past_any_damage(cli, night, tmp_path, name):
    (night / name).write_bytes(b"")
    write_day(tmp_path / "in", 2)
    done = cli("rescore", tmp_path / "in")
    assert str(night / name) in done.err
    assert done.status == 0 or "--recount" in done.err
    assert_right(cli, tmp_path, "--recount", "--keep", 5)


def test_a_changed_digit_in_a_selection(night):
    text = (night / "selection.json").read_text()
    (night / "selection.json").write_text(text.replace('"documents": 24', '"documents": 25'))
    with pytest.raises(fsspark.InputError, match="checksum"):
        fsspark.Selection.load(night / "selection.json")


def test_a_file_that_has_shrunk(cli, night, tmp_path):
    (tmp_path / "in" / "1.csv").write_text("")
    assert f"shrunk or been emptied since the last run: {tmp_path / 'in' / '1.csv'}" in assert_right(cli, tmp_path)


@pytest.mark.parametrize(("command", "length"), [("rescore", 0), ("rollback", 9)])
def test_a_half_written_latest(cli, night, tmp_path, monkeypatch, command, length):
    monkeypatch.setattr("fsspark.store.runs.PATIENCE", (0.01, 0))
    (tmp_path / "out" / "LATEST").write_text(night.name[:length])
    with pytest.raises(fsspark.InputError, match="half written"):
        fsspark.load(tmp_path / "out")
    assert cli(command, *[tmp_path / "in"] * (command == "rescore")).status == 0
    assert fsspark.load(tmp_path / "out").id == night.name


def test_the_run_with_older_inputs_does_not_become_latest(cli, night, tmp_path, monkeypatch):
    publish = Job.publish
    newer = []

    def overtaken(job, *arguments, **keywords):
        monkeypatch.setattr(Job, "publish", publish)
        write_day(tmp_path / "in", 3)
        newer.append(fsspark.rescore(tmp_path / "in", tmp_path / "out", engine="embedded"))
        return publish(job, *arguments, **keywords)

    write_day(tmp_path / "in", 2)
    monkeypatch.setattr(Job, "publish", overtaken)
    assert cli("rescore", tmp_path / "in").status == 0
    assert fsspark.load(tmp_path / "out").id == newer[0].id


def test_a_cut_manifest_is_named_and_passed_over(cli, night, tmp_path):
    write_day(tmp_path / "in", 2)
    damaged = cli("rescore", tmp_path / "in").folder / "manifest.json"
    write_day(tmp_path / "in", 3)
    last = cli("rescore", tmp_path / "in").folder
    damaged.write_bytes(damaged.read_bytes()[:100])
    listed = cli("runs")
    assert [run["id"] for run in listed.manifest] == [night.name, last.name]
    assert f"{damaged} is missing or damaged" in listed.err
    assert cli("rollback").status == 0
    assert fsspark.load(tmp_path / "out").id == night.name


@pytest.mark.parametrize("name", ["checkpoint.json", "part-*"])
def test_a_cut_checkpoint_is_named_and_passed_over(cli, eight, tmp_path, name):
    command = ("search", eight, "--strategy", "breadth-first", "--measure", "inconsistency")
    cli(*command)
    damaged = next((tmp_path / "out").glob(f"checkpoints/*/{name}"))
    damaged.write_bytes(damaged.read_bytes()[:20])
    done = cli(*command, "--resume")
    assert str(damaged) in done.err
    assert fsspark.load(done.folder).selection.features == ["bank"]
