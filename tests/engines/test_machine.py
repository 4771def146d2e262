"""Containers' limits, and platforms that lack some of Linux's calls. Both are imitated."""

import subprocess
import sys

import pytest
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor

from fsspark.engines import machine


@pytest.mark.parametrize(
    ("group", "limits", "cores", "memory"),
    [
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "max 100000"}, 3, 2**40),
        ("0::/pod/box", {"pod/box/memory.max": f"{1500 << 20}", "pod/memory.max": "max"}, 2, 1500 << 20),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1, 2**40),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, 2**40),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": f"{256 << 20}"}, 1, 256 << 20),
    ],
)
def test_a_containers_limits_are_honoured(tmp_path, monkeypatch, group, limits, cores, memory):
    for name, content in (limits | {"membership": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine.os, "sysconf", lambda _: 2**20)
    for name in ("usable_memory", "_allowed_cores"):
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)
    assert machine.usable_cores() == cores
    assert machine.usable_memory() == memory


LACKS = {
    "semaphores": """
import _multiprocessing
class SemLock(_multiprocessing.SemLock):
    def __new__(cls, *_):
        raise OSError(38, "Function not implemented")
_multiprocessing.SemLock = SemLock
""",
    "posix": """
import subprocess
sys.modules["fcntl"] = sys.modules["resource"] = None
del os.fork, os.pwrite, os.pread, os.register_at_fork, os.sched_getaffinity, os.sysconf
""",
}
WORK = """
import fsspark
from fsspark.cli import main
assert main(["rescore", sys.argv[1], sys.argv[2], "-o", sys.argv[3], "-m", "chi2", "-k", "2", "--quiet"]) == 0
print(fsspark.load(sys.argv[3]).selection.vectorise(["goal goal bank"]).toarray().tolist())
"""


@pytest.mark.parametrize("lack", LACKS)
def test_selecting_and_serving_need_no_special_calls(eight, tmp_path, lack):
    (tmp_path / "more.csv").write_text("label,text\n" + "sport,the goal\nmoney,the bank\n" * 100_000)
    code = f"import os, sys\n{LACKS[lack]}{WORK}"
    out = subprocess.check_output([sys.executable, "-c", code, eight, tmp_path / "more.csv", tmp_path / "out"])
    assert out.decode().splitlines()[-1] == "[[1.0, 2.0]]"


def test_a_worker_of_joblib_keeps_to_its_share_of_the_cores():
    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(machine.usable_cores)() for _ in range(2)) == [1, 1]
    get_reusable_executor().shutdown()
