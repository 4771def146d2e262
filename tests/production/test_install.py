"""Installed outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.production.submitting import finish, script
from tests.servers import tool
from tests.support import ROOT

pytestmark = pytest.mark.slow

OLDEST = "3.10"
NEWEST = "3.15"
NEWEST_WITH_WHEELS = "3.14"  # PyStemmer has none for 3.15, and its build needs the internet


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """An empty environment, and a git repository of the tracked files."""
    folder = tmp_path_factory.mktemp("outside")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]:
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Copy"],
    ):
        subprocess.run(["git", *words], cwd=folder / "source", check=True, capture_output=True)
    return folder


@pytest.mark.parametrize(("source", "kernel"), [("wheel", "compiled"), ("git", "plain")])
def test_the_demo_runs(outside, monkeypatch, source, kernel):
    """pip builds a wheel of the repository, so each kernel needs only one of the sources."""
    if kernel == "plain":
        monkeypatch.setenv("CC", "/no/compiler")
    shutil.rmtree(outside / "source" / "build", ignore_errors=True)
    tools = outside / "venv" / "bin"
    target = f"git+{(outside / 'source').as_uri()}"
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--wheel", "-o", outside / kernel, outside / "source"],
            check=True,
            capture_output=True,
        )
        [target] = (outside / kernel).glob("*.whl")
    subprocess.run([tools / "pip", "uninstall", "-qqy", "fsspark"], check=True)
    subprocess.run([tools / "pip", "install", "-qq", "-c", ROOT / "conf" / "constraints.txt", target], check=True)
    done = subprocess.run([tools / "fsspark", "demo", "--json", "--quiet"], cwd=outside, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr == ""
    assert json.loads(done.stdout)["kernel"] == kernel
    assert "logger" in Path(json.loads(done.stdout)["run"], "report.html").read_text()


# Has another thread, as a notebook does, so that Python 3.12 and later would warn of each fork.
USING_BOTH_KERNELS = """
import sys, threading, warnings
import fsspark
from fsspark.engines import pool
from fsspark.maths.compiled import load_kernel

warnings.filterwarnings("always", ".*fork")
threading.Thread(target=threading.Event().wait, daemon=True).start()
assert pool.run_tasks(abs, 2) == [0, 1]
assert load_kernel("fsspark.maths", "_pairs") and load_kernel("fsspark.maths", "_sums")
run = fsspark.demo("out", method="mst", k=5)
print(run.manifest["kernel"], len(run.selection))
"""


@pytest.mark.parametrize(("builder", "user"), [(NEWEST, OLDEST), (OLDEST, NEWEST_WITH_WHEELS)])
def test_a_wheel_runs_on_another_python_than_built_it(tmp_path, builder, user):
    pythons = {}
    for version in (builder, user):
        name = f"python{version.replace('.', '')}"
        tool(f"conda_tool {name} python={version}")
        pythons[version] = ROOT / ".tools" / name / "bin" / "python"
    built = finish(script("package", "--no-environment", tmp_path, FSSPARK_BUILD_PYTHON=pythons[builder]))
    subprocess.run([pythons[user], "-m", "venv", tmp_path / "venv"], check=True)
    tools = tmp_path / "venv" / "bin"
    subprocess.run([tools / "pip", "install", "-qq", "--no-compile", built.split()[-1]], check=True)
    done = subprocess.run([tools / "python", "-c", USING_BOTH_KERNELS], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "compiled 5\n", done.stderr
    assert "fork" not in done.stderr
