"""Jobs on a real YARN, from a real HDFS and to it. FSSPARK_EVERY_YARN_JOB=1 runs every combination."""

import json
import os
import signal
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

import fsspark
from tests.production.submitting import assert_as_local, finish, script
from tests.support import random_corpus, write_csv

pytestmark = pytest.mark.slow

EVERY_JOB = list(product(["select", "rescore", "transform"], ["client", "cluster"], ["zip", "environment"]))
SOME_JOBS = [("select", "client", "zip"), ("rescore", "cluster", "environment"), ("transform", "cluster", "zip")]
SMALL = ["--num-executors", 1, "--executor-memory", "512m", "--driver-memory", "512m"]

# Dies with its JVM once the new LATEST is written under its hidden name, or once that has replaced the old.
DYING = """
import sys, psutil
from fsspark.cli import main
from fsspark.engines.spark.locations import HadoopLocation

replace_with = HadoopLocation._replace_with

def dying(self, temporary):
    if self.name != "LATEST" or sys.argv[1] == "after":
        replace_with(self, temporary)
    if self.name == "LATEST":
        for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
            process.kill()

HadoopLocation._replace_with = dying
sys.exit(main(sys.argv[2:]))
"""


class Hadoop:
    def __init__(self, conf):
        tools = Path(sys.executable).parent
        self.settings = {"HADOOP_CONF_DIR": conf, "SPARK_CONF_DIR": conf, "PATH": f"{tools}:{os.environ['PATH']}"}

    def files(self, *words):
        """Run Hadoop's own shell."""
        command = ["spark-class", "org.apache.hadoop.fs.FsShell", *map(str, words)]
        subprocess.run(command, env=os.environ | self.settings, check=True)

    def fetched(self, out, folder):
        """Return the latest run of an OUT on HDFS, from a local copy."""
        self.files("-get", out, folder)
        return fsspark.load(folder)


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory):
    state = {"FSSPARK_HADOOP": tmp_path_factory.mktemp("hadoop")}
    yield Hadoop(finish(script("hadoop", "start", **state)).strip())
    finish(script("hadoop", "stop", **state))


@pytest.fixture(scope="module")
def local(hadoop, tmp_path_factory):
    """A folder that is also at /data on HDFS. It has a corpus in three files, and a selection from it."""
    folder = tmp_path_factory.mktemp("data")
    for day in range(3):
        rows = [(labels[0], text, f"{day}-{at}") for at, (labels, text) in enumerate(random_corpus(day, 300, 60))]
        write_csv(folder / "in" / f"{day}.csv", rows, ("label", "text", "id"))
    fsspark.rescore(folder / "in", folder / "fitted", k=10, engine="embedded")
    hadoop.files("-put", folder, "/data")
    return folder


@pytest.mark.parametrize(
    ("job", "mode", "shipping"), EVERY_JOB if os.environ.get("FSSPARK_EVERY_YARN_JOB") else SOME_JOBS
)
def test_a_job_equals_the_embedded_engine(hadoop, local, dist, bare_python, cli, tmp_path, job, mode, shipping):
    def words(root):
        return [job, f"{root}/in", *(["--selection", f"{root}/fitted"] if job == "transform" else ["-k", 10])]

    options = ["--environment"] if shipping == "environment" else ["--conf", f"spark.pyspark.python={bare_python}"]
    options += ["--master", "yarn", "--deploy-mode", mode, *SMALL]
    out = f"hdfs:///{job}-{mode}-{shipping}"
    finish(script("submit", *options, *words("hdfs:///data"), "-o", out, FSSPARK_DIST=dist, **hadoop.settings))
    run = hadoop.fetched(out, tmp_path / "copy")
    assert run.manifest["spark"]["master"] == "yarn"
    assert run.manifest["kernel"] == (None if job == "transform" else "compiled")
    assert_as_local(run.manifest | {"run": run.path}, cli(*words(local)))


def test_a_driver_that_is_killed_while_it_publishes_leaves_latest_whole(hadoop, local, tmp_path):
    hadoop.files("-cp", "/data/fitted", "/killed")
    for moment, k, served in (("before", 5, 10), ("after", 7, 7)):
        words = [
            "select",
            "hdfs:///data/in",
            "-o",
            "hdfs:///killed",
            "-m",
            "chi2",
            "-k",
            str(k),
            "--master",
            "local[1]",
        ]
        done = subprocess.run([sys.executable, "-c", DYING, moment, *words], env=os.environ | hadoop.settings)
        assert done.returncode == -signal.SIGKILL
        run = hadoop.fetched("/killed", tmp_path / moment)
        assert len(run.selection) == served
        assert json.loads((tmp_path / moment / "runs" / run.id / "manifest.json").read_text())["selected"] == served
