"""LATEST, --keep and rollback."""

import json
import os
import random
import shutil
from datetime import datetime, timedelta

import pytest

import fsspark
from fsspark.store import runs
from tests.rescoring.nights import latest, rows, write


@pytest.fixture
def set_clock(monkeypatch):
    def set_clock(days):
        class Shifted(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.now(zone) + timedelta(days)

        monkeypatch.setattr(runs, "datetime", Shifted)

    return set_clock


@pytest.fixture
def night(cli, tmp_path):
    """Writes the file of a day, and gives the id of its run."""

    def night(day, *flags, fault=""):
        write(tmp_path / "in" / f"{day}.csv", rows(day, 150 if day else 900, fault))
        return cli("rescore", tmp_path / "in", *flags).folder.name

    return night


def ids(tmp_path):
    return sorted(os.listdir(tmp_path / "out" / "runs"))


def test_keep_counts_only_published_runs(cli, night, tmp_path):
    good = [night(day, "--keep", 3) for day in range(3)]
    stopped = [night(3, "--keep", 3, fault=fault) for fault in ("shuffled", "leaked")]
    assert ids(tmp_path) == good + stopped
    good.append(night(3, "--keep", 3))
    assert ids(tmp_path) == good[1:]
    cli("rollback")
    assert latest(tmp_path / "out") == good[2]


def test_other_commands_leave_latest_on_the_selection_and_are_never_pruned(cli, night, tmp_path):
    first = night(0)
    inbox = tmp_path / "in"
    out = tmp_path / "out"
    commands = (["evaluate", "-k", 3, "-m", "ig", "--folds", 2], ["score"], ["transform", "--selection", out])
    others = [cli(command, inbox, *flags).folder.name for command, *flags in commands]
    assert fsspark.load(out).id == first
    assert len(fsspark.load(out).selection) == 19
    assert cli("rollback", "--to", others[1]).status == 2
    chosen = cli("select", inbox, "-k", 2).folder.name
    assert latest(out) == chosen
    last = night(1, "--keep", 1)
    assert fsspark.load(out).manifest["files"] == {"counted": 1, "reused": 1, "dropped": 0}
    assert ids(tmp_path) == [*others, chosen, last]


def test_latest_moves_in_an_out_that_serves_no_selection(cli, eight, tmp_path):
    for _ in range(2):
        assert cli("score", eight).folder.name == latest(tmp_path / "out")


def test_a_clock_that_is_set_back(cli, night, set_clock, tmp_path):
    made = [night(0), night(1)]
    set_clock(-400)
    made.append(night(2, "--keep", 2))
    assert [run["id"] for run in cli("runs").manifest] == made[1:]
    assert latest(tmp_path / "out") == made[2]


def test_runs_that_were_named_by_a_wrong_clock_go_by_what_they_were_built_on(cli, night, tmp_path):
    made = [night(day) for day in range(3)]
    out = tmp_path / "out"
    early = "2001" + made[2][4:]
    (out / "runs" / made[2]).rename(out / "runs" / early)
    (out / "LATEST").write_text(early)
    assert [run["id"] for run in cli("runs").manifest] == [*made[:2], early]


def test_a_rollback_holds_until_the_input_changes(cli, night, tmp_path):
    good = night(0)
    bad = night(1)
    cli("rollback")
    done = cli("rescore", tmp_path / "in", "--keep", 1)
    assert done.status == 0
    assert latest(tmp_path / "out") == good
    assert f"{bad}, which was rolled back" in done.err
    assert cli("rescore", tmp_path / "in", "--keep", 1).folder.name == good
    assert night(2, "--keep", 2) == latest(tmp_path / "out")
    cli("rollback")
    assert latest(tmp_path / "out") == good


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("FSSPARK_HISTORIES", 3))))
def test_random_histories(cli, set_clock, tmp_path, seed):
    chance = random.Random(seed)
    inbox = tmp_path / "in"
    out = tmp_path / "out"
    keep = 1 + seed % 3
    table = seed % 2 == 1
    flags = ["-m", "chi2", "-k", 5, *["--table"] * table]
    files = {"0": rows(0, 900, table=table)}
    inputs_of = {}
    published = []
    others = []
    write(inbox / "0.csv", files["0"])
    actions = ["good", "good", "bad", "bad", "rewrite", "touch", "delete", "other", "rollback", "clock", "nothing"]
    for step, action in enumerate(["nothing", *chance.sample(actions, len(actions)), *chance.sample(actions, 4)], 1):
        name = chance.choice(sorted(files))
        before = published and latest(out)
        if action in ("good", "bad"):
            name = str(step)
            files[name] = rows(step, 150, chance.choice(["shuffled", "leaked"]) * (action == "bad"), table=table)
        elif action == "rewrite":
            files[name] = files[name][20:] + rows(step, 30, table=table)
        elif action == "clock":
            set_clock(chance.choice([-400, -1, 400]))
        if action in ("good", "bad", "rewrite", "touch"):
            write(inbox / f"{name}.csv", files[name])
        if action == "delete" and name != "0":
            del files[name]
            (inbox / f"{name}.csv").unlink()

        if action == "other":
            command = chance.choice([["score"], ["transform", "--selection", out]])
            others.append(cli(*command, inbox, *["--table"] * table).folder.name)
            assert latest(out) == before
        elif action == "rollback":
            assert cli("rollback").status in (0, 2)
        else:
            done = cli("rescore", inbox, *flags, "--keep", keep)
            assert done.status == 3 or action != "bad"
            inputs_of.setdefault(done.folder.name, dict(files))
            published += [done.folder.name] * (done.status == 0 and done.folder.name not in published)
        if action == "bad":
            del files[name]
            (inbox / f"{name}.csv").unlink()

        served = fsspark.load(out)
        then = tmp_path / "then"
        recorded = json.loads((out / "runs" / served.id / "state.json").read_text())["files"]
        assert set(recorded) == {str(inbox / f"{name}.csv") for name in inputs_of[served.id]}
        shutil.rmtree(then, ignore_errors=True)
        for name, some in inputs_of[served.id].items():
            write(then / f"{name}.csv", some)
        assert served.selection == fsspark.load(cli("select", then, *flags, out=tmp_path / "fresh").folder).selection
        assert served.id in published
        assert {*published[-keep:], *others} <= set(ids(tmp_path))
