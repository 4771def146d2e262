"""Two rescores into one OUT. The rival runs from start to end, and prunes, at each step of the other in turn."""

import fcntl
import itertools
import os
import shutil

import pytest

import fsspark
from fsspark.commands.rescoring import rescore
from fsspark.files import LocalLocation
from fsspark.options import Options
from tests.support import EIGHT, write_csv

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")]


def is_locked(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


class Rival:
    """Cuts in before the operation on OUT that has this number, unless it would have to wait for the lock."""

    def __init__(self, step, out, work):
        self.left = step
        self.out = out
        self.work = work
        self.process = os.getpid()

    def before(self, operation):
        def interrupted(location, *arguments):
            if os.getpid() == self.process and location.path.startswith(str(self.out)) and not is_locked(self.out):
                self.left -= 1
                if self.left == 0:
                    self.work()
            return operation(location, *arguments)

        return interrupted


@pytest.mark.parametrize("new_files", [0, 1])
def test_a_rival_at_every_step(tmp_path, monkeypatch, new_files):
    inbox = tmp_path / "in"
    out = tmp_path / "out"

    def night(*names):
        for name in names:
            write_csv(inbox / f"{name}.csv", [*EIGHT, ("sport", f"only{name}")])
        return rescore(None, [str(inbox)], str(out), Options(keep=1))

    night("first")
    shutil.copytree(out, tmp_path / "before")
    for step in itertools.count(1):
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "before", out)
        (inbox / "late.csv").unlink(missing_ok=True)
        rival = Rival(step, out, lambda: night("late"))
        with monkeypatch.context() as patch:
            for name in ("exists", "children", "read", "write", "delete"):
                patch.setattr(LocalLocation, name, rival.before(getattr(LocalLocation, name)))
            run = night(*["second"] * new_files)
        assert run.selection.features[0] == "bank", step
        assert "changes" in run.manifest or not new_files, step  # without them --max-churn guards nothing
        if rival.left > 0:
            break
        newest = fsspark.load(out)
        assert newest.counts().totals.documents == newest.manifest["documents"] == 9 * (2 + new_files), step
        assert night().id == newest.id, step
    assert step > 20
