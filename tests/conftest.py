import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import fsspark
from fsspark.cli import main
from tests.support import DATA, EIGHT, ROOT, write_csv

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # these JVMs are short-lived


NO_DATA = "the public data is not in"


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that need Spark, a server or minutes")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = {item for item in items if "slow" in item.keywords or "spark" in item.fixturenames}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]
    if not version("pyspark").startswith("3.5"):
        others = [item for item in items if "spark35" in item.keywords]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if "spark35" not in item.keywords]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("FSSPARK_NO_SKIPS") and NO_DATA not in report.longrepr[2]:
        report.outcome = "failed"
        report.longrepr = f"No test may skip here: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def mount(tmp_path_factory):
    """The folder behind viewfs://test/data."""
    return tmp_path_factory.mktemp("mount")


@pytest.fixture(scope="session")
def spark(mount, tmp_path_factory):
    conf = {
        "spark.hadoop.fs.viewfs.mounttable.test.link./data": mount.as_uri(),
        "spark.hadoop.fs.viewfs.mounttable.default.link./data": mount.as_uri(),
        "spark.sql.warehouse.dir": tmp_path_factory.mktemp("warehouse"),
        "spark.sql.shuffle.partitions": 2,
        "spark.executorEnv.PYTHONPATH": ROOT,
        "spark.driver.maxResultSize": "64m",
    }
    session = fsspark.local_session(master="local[2]", conf=conf)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def data():
    if not (DATA / "reuters").is_dir():
        pytest.skip(f"{NO_DATA} {DATA}")
    return DATA


@pytest.fixture
def eight(tmp_path):
    return write_csv(tmp_path / "eight.csv", EIGHT)


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def manifest(self):
        assert self.status in (0, 3), self.err
        return json.loads(self.out)

    @property
    def folder(self):
        return Path(self.manifest["run"])


@pytest.fixture
def cli(request, tmp_path, capsys):
    """Runs a command in this process: by default embedded, with --json, and into tmp_path/out."""

    def run(*arguments, out=tmp_path / "out", plain=False, engine="embedded"):
        if engine == "spark":
            request.getfixturevalue("spark")
        arguments = (*arguments, "--engine", engine) if engine else arguments
        capsys.readouterr()
        status = main([*map(str, arguments), "-o", str(out), *([] if plain else ["--json"])])
        return Done(status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(cli, tmp_path):
    """Runs a command that must be refused in one line and publish nothing. Returns that line."""

    def run(*arguments, out=tmp_path / "refused", **how):
        done = cli(*arguments, out=out, **how)
        errors = [line for line in done.err.splitlines() if line.startswith("error: ")]
        assert (done.status, done.out, len(errors)) == (2, "", 1), done.err
        assert "Traceback" not in done.err
        assert not (Path(out) / "LATEST").exists()
        return errors[0]

    return run


@pytest.fixture
def jobs(spark):
    """The number of Spark jobs so far."""

    def count():
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return max(spark.sparkContext.statusTracker().getJobIdsForGroup(), default=-1)

    return count
