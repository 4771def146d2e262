"""Killing the driver, with its JVM and workers, as a lost machine would."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import psutil
import pytest

import fsspark
from tests.support import random_corpus, rows_of, write_csv

pytestmark = pytest.mark.slow

# Dies just before its nth step: a job, a write, a deletion, or a look at LATEST.
DYING = """
import os, signal, sys
import psutil
from fsspark.cli import main
from fsspark.engines.base import Blocks
from fsspark.files import LocalLocation, StoreLocation
from fsspark.store.runs import Output

steps, last = 0, int(sys.argv[1])

def counted(function):
    def step(*arguments):
        global steps
        steps += 1
        if steps == last:
            for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
                try:
                    process.kill()
                except psutil.NoSuchProcess:
                    pass
        return function(*arguments)
    return step

files = [(kind, name) for kind in (LocalLocation, StoreLocation) for name in ("write", "delete")]
for owner, name in ((Blocks, "collect"), (Output, "latest_id"), *files):
    setattr(owner, name, counted(getattr(owner, name)))
sys.exit(main(sys.argv[2:]))
"""


def write_day(folder, day):
    write_csv(folder / f"{day}.csv", [(labels[0], text) for labels, text in random_corpus(day, documents=12)])


@pytest.mark.parametrize(
    ("engine", "stride"), [(["--engine", "embedded"], 1), (["--master", "local[1]"], 7)], ids=["embedded", "spark"]
)
def test_killing_the_driver_at_every_step_of_a_rescore(cli, tmp_path, engine, stride):
    """The driver publishes by the same code on each engine. Spark needs a new JVM for each kill, so it gets fewer."""
    inbox = tmp_path / "in"
    out = tmp_path / "out"

    def night(day, last):
        write_day(inbox, day + 2)
        (inbox / f"{day}.csv").unlink()
        command = [sys.executable, "-c", DYING, str(last), "rescore", inbox, "-o", out, "--keep", "1", *engine]
        return subprocess.run(command, capture_output=True, text=True)

    for day in (0, 1):
        write_day(inbox, day)
        cli("rescore", inbox, "--keep", 1)
    for day, step in enumerate(count(stride, stride)):
        before = rows_of(f"{fsspark.load(out).path}/scores.parquet")
        if (status := night(day, step).returncode) != -signal.SIGKILL:
            break
        after = rows_of(cli("select", inbox, "-m", "ig-round-robin", out=tmp_path / "full").folder / "scores.parquet")
        survivor = fsspark.load(out)
        assert rows_of(f"{survivor.path}/scores.parquet") in (before, after)
        assert len(survivor.selection) == survivor.manifest["selected"]
        assert rows_of(cli("rescore", inbox, "--keep", 1).folder / "scores.parquet") == after
    assert status == 0
    assert step > 20


def test_a_search_on_one_core_resumes_after_a_kill_to_the_result_on_two(cli, tmp_path):
    path = write_csv(
        tmp_path / "in.csv", [(labels[0], text) for labels, text in random_corpus(0, documents=300, terms=200)]
    )
    words = [
        "search",
        str(path),
        "--strategy",
        "genetic",
        "--generations",
        "30",
        "--patience",
        "99",
        "--population",
        "20",
        "--seed",
        "0",
    ]
    command = [sys.executable, "-m", "fsspark", *words, "-o", tmp_path / "killed", "--master", "local[1]", "--json"]
    driver = psutil.Popen(command)
    while not any((tmp_path / "killed").glob("checkpoints/*/part-*")):
        with pytest.raises(psutil.TimeoutExpired):
            driver.wait(0.05)
    for process in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    driver.wait()
    assert not os.path.exists(tmp_path / "killed" / "LATEST")
    done = subprocess.run([*command, "--resume"], capture_output=True, text=True, check=True)
    resumed = json.loads(done.stdout)["run"]
    whole = cli(*words).folder
    assert "Resuming from" in done.stderr
    assert fsspark.load(resumed).selection == fsspark.load(whole).selection
    assert rows_of(f"{resumed}/history.parquet", "step") == rows_of(whole / "history.parquet", "step")


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_worker_behind(tmp_path, sign, status):
    """The pattern takes a very long time on this text, so the workers are busy when the signal comes."""
    for part in "ab":
        write_csv(tmp_path / "in" / f"{part}.csv", [(part, "a" * 28 + "!")] * 40_000)
    words = ["rescore", tmp_path / "in", "-o", tmp_path / "out", "--token-pattern", "(a+)+b"]
    driver = psutil.Popen([sys.executable, "-m", "fsspark", *words])
    while len(workers := driver.children()) < 2:
        with pytest.raises(psutil.TimeoutExpired):
            driver.wait(0.05)
    time.sleep(0.5)
    driver.send_signal(sign)
    assert driver.wait(20) == status
    alive = [worker for worker in psutil.wait_procs(workers, 3)[1] if worker.status() != psutil.STATUS_ZOMBIE]
    for worker in alive:
        worker.kill()
    assert alive == []
    assert sign == signal.SIGKILL or [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == []
