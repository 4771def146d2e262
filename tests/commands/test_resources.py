"""A failure of disk, permission or memory names the place, the cause and the remedy."""

import errno
import os
import subprocess
import sys
import tempfile

import pytest

from tests.support import random_corpus, write_csv

# No file may grow past a size, which a process meets as it would a full disk or a quota.
LIMITED = """
import resource, sys
from fsspark.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(main(sys.argv[2:]))
"""
KILLED = """
import os, signal, sys
from fsspark.cli import main
from fsspark.engines import pool
pool.usable_cores = lambda: 2
pool._one_thread_each = lambda: os.kill(os.getpid(), signal.SIGKILL)
sys.exit(main(sys.argv[1:]))
"""


def run(program, *arguments, **environment):
    command = [sys.executable, "-B", "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.parametrize("most_bytes", [100, 3000, 7000])
def test_a_full_disk(eight, tmp_path, most_bytes):
    (tmp_path / "tmp").mkdir()
    done = run(LIMITED, most_bytes, "select", eight, "-o", tmp_path / "out", TMPDIR=str(tmp_path / "tmp"))
    place = f"the temporary folder {tmp_path / 'tmp'}" if most_bytes == 100 else f"{tmp_path / 'out'}/runs/"
    assert done.returncode == 1
    assert f"error: Cannot write to {place}" in done.stderr
    assert "File too large. Free some space there" in done.stderr
    assert [file for file in (tmp_path / "out").rglob("*") if file.is_file()] == []


def test_a_read_only_out_is_refused_before_the_input_is_read(refused, tmp_path, monkeypatch):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    (tmp_path / "refused").mkdir(0o555)
    if os.access(tmp_path / "refused", os.W_OK):  # permissions do not bind root
        monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    message = refused("select", tmp_path / "absent.csv")
    assert f"Cannot write to {tmp_path / 'refused'}" in message
    assert "Allow writing there, or choose another -o" in message


def test_a_worker_that_is_killed(tmp_path):
    for name in "ab":
        write_csv(tmp_path / "in" / f"{name}.csv", [(labels[0], text * 30) for labels, text in random_corpus(0)] * 60)
    done = run(KILLED, "select", tmp_path / "in", "-o", tmp_path / "out")
    assert done.returncode == 1
    assert "A worker was killed, most likely for lack of memory. Give the job more memory" in done.stderr
