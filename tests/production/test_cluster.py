"""Every job by spark-submit, on a standalone cluster whose workers have only what is shipped to them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from tests.production.submitting import assert_as_local, finish, script
from tests.servers import free_port
from tests.support import EIGHT, ROOT

pytestmark = pytest.mark.slow

DYNAMIC = ["enabled=true", "shuffleTracking.enabled=true", "executorIdleTimeout=2s", "shuffleTracking.timeout=2s"]
FIXED = ["scheduler.minRegisteredResourcesRatio=1", "scheduler.maxRegisteredResourcesWaitingTime=120s"]
"""Under dynamic allocation no executor comes before the first job, so that would only wait."""
SITE_LOG = """
rootLogger.level = warn
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = {file}
"""


class Cluster:
    def __init__(self, folder, dist):
        port = free_port()
        self.folder = folder
        self.settings = {"FSSPARK_CLUSTER": folder, "FSSPARK_PORT": port, "FSSPARK_DIST": dist}
        self.url = finish(script("cluster", "start", **self.settings)).strip()

    def submit(self, *arguments, shipping=("--environment",), dynamic=False, **environment):
        conf = ["ui.enabled=false", "driver.host=127.0.0.1", "cores.max=2", "locality.wait=0"]
        conf += [f"dynamicAllocation.{each}" for each in DYNAMIC] if dynamic else FIXED
        options = [word for setting in conf for word in ("--conf", f"spark.{setting}")]
        return script(
            "submit", *shipping, "--master", self.url, *options, *arguments, "--json", **self.settings, **environment
        )

    def kill_an_executor(self, process, when):
        """One that this cluster's workers started, as soon as `when(executor)` holds."""
        workers = [psutil.Process(int(path.read_text())) for path in self.folder.glob("worker?.pid")]
        while process.poll() is None:
            for executor in (child for worker in workers for child in worker.children()):
                if when(executor):
                    executor.kill()
                    return
            time.sleep(0.05)
        pytest.fail("the job ended before an executor could be killed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, dist):
    started = Cluster(tmp_path_factory.mktemp("cluster"), dist)
    daemons = [psutil.Process(int(path.read_text())) for path in started.folder.glob("*.pid")]
    yield started
    finish(script("cluster", "stop", COLUMNS=40, **started.settings))  # `ps` cuts its lines to the terminal's width
    alive = [daemon for daemon in psutil.wait_procs(daemons, 30)[1] if daemon.status() != psutil.STATUS_ZOMBIE]
    assert len(daemons) == 3
    assert alive == []


@pytest.mark.parametrize(
    "arguments",
    [
        "score {train}",
        "select {train} -m mst --tree --min-df 20 --memory 8",
        "search {train} --strategy genetic --generations 2 --population 20 --max-features 30 --evaluator rows",
        "evaluate {train} --test {test} -m ig,least-squares -k 20,50 --classifier naive-bayes",
        "rescore {train} {test}",
        "transform {train} --selection {fitted}",
        "demo",
    ],
    ids=lambda arguments: arguments.split()[0],
)
def test_every_job_equals_the_embedded_engine(cluster, bare_python, cli, data, tmp_path, arguments):
    paths = {name: data / "reuters" / f"{name}.parquet" for name in ("train", "test")} | {"fitted": tmp_path / "fitted"}
    words = [word.format(**paths) for word in arguments.split()]
    if words[0] == "transform":
        cli("select", paths["test"], "-k", 50, out=paths["fitted"])
    by_zip = {} if words[0] == "select" else {"shipping": (), "PYSPARK_PYTHON": bare_python}
    manifest = json.loads(finish(cluster.submit(*words, "-o", tmp_path / "cluster", dynamic=True, **by_zip)))
    assert manifest["spark"]["master"] == cluster.url
    assert manifest["spark"]["executors"] > 0
    assert manifest["kernel"] == (None if words[0] == "transform" else "compiled")
    assert_as_local(manifest, cli(*words))


def test_killing_an_executor_while_counting(cluster, bare_python, cli, data, tmp_path):
    table = pq.read_table(data / "newsgroups")
    for copy in range(8):
        (tmp_path / "in").mkdir(exist_ok=True)
        pq.write_table(table, tmp_path / "in" / f"{copy}.parquet")

    def is_reading(executor):
        try:
            return any(
                str(tmp_path / "in") in file.path for own in executor.children(True) for file in own.open_files()
            )
        except psutil.Error:
            return False

    words = ["select", tmp_path / "in", "-m", "ig-round-robin"]
    (tmp_path / "log4j2.properties").write_text(SITE_LOG.format(file=tmp_path / "site.log"))
    site = {"SPARK_CONF_DIR": tmp_path, "PYSPARK_PYTHON": bare_python}
    job = cluster.submit(*words, "-o", tmp_path / "cluster", shipping=(), **site)
    cluster.kill_an_executor(job, is_reading)
    assert_as_local(json.loads(finish(job)), cli(*words))
    assert "Lost executor" in (tmp_path / "site.log").read_text()


def test_killing_an_executor_during_the_genetic_algorithm(cluster, bare_python, cli, data, tmp_path):
    words = [
        "search",
        data / "newsgroups" / "test.parquet",
        "--strategy",
        "genetic",
        "--generations",
        12,
        "--patience",
        99,
    ]
    words += ["--max-features", 50, "--evaluator", "rows"]
    job = cluster.submit(*words, "-o", tmp_path / "cluster", shipping=(), PYSPARK_PYTHON=bare_python)
    cluster.kill_an_executor(job, lambda _: any((tmp_path / "cluster").glob("checkpoints/*/part-*")))
    assert_as_local(json.loads(finish(job)), cli(*words))


def test_plain_spark_submit_in_local_mode(eight, tmp_path):
    tools = Path(sys.executable).parent
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    command = [
        tools / "spark-submit",
        "--master",
        "local[2]",
        "--conf",
        "spark.ui.enabled=false",
        ROOT / "jobs" / "select_features.py",
    ]
    manifest = json.loads(subprocess.check_output([*command, eight, "-o", tmp_path / "out", "--json"], env=environment))
    assert manifest["spark"]["master"] == "local[2]"
    assert manifest["selected"] == 7


def test_large_remote_files_under_dynamic_allocation(cluster, bare_python, cli, tmp_path):
    for name, last in (("a", ""), ("b", 'sport,a 5" disk\n')):
        rows = "".join(
            f'{label},"{text}\n{at % 50}th{" filler" * 20}"\n' for at in range(14_000) for label, text in EIGHT
        )
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / f"{name}.csv").write_text(f"label,text\n{rows}{last}")
    mount = ("--conf", f"spark.hadoop.fs.viewfs.mounttable.test.link./in={(tmp_path / 'in').as_uri()}")
    for part in ("/a.csv", ""):
        words = (*mount, "select", f"viewfs://test/in{part}", "-m", "chi2", "-o", tmp_path / "cluster")
        job = cluster.submit(*words, shipping=(), dynamic=True, PYSPARK_PYTHON=bare_python)
        assert_as_local(json.loads(finish(job)), cli("select", f"{tmp_path}/in{part}", "-m", "chi2"))
