"""Inputs and platforms as clusters have them. `viewfs://test/data` stands for any file system of Hadoop's."""

import json
import os
import runpy
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsspark
from fsspark.data.readers import remote, splitting
from fsspark.engines import choice
from fsspark.options import Options
from tests.support import EIGHT, ROOT, random_corpus, read, write_csv

FOURS = {"money": 4, "sport": 4}


@pytest.fixture
def folder(mount, tmp_path):
    """A folder, and its remote name."""
    (mount / tmp_path.name).mkdir()
    return mount / tmp_path.name, f"viewfs://test/data/{tmp_path.name}"


def test_the_rule_that_chooses_an_engine(eight, monkeypatch, caplog):
    monkeypatch.delitem(sys.modules, "pyspark.sql")

    def needs(inputs=(str(eight),), out="out", **options):
        return choice.needs_spark(Options().updated(**options), [*inputs, out])

    assert [needs(), needs(out="s3://bucket/out"), needs(engine="embedded")] == [False] * 3
    assert all(
        [
            needs(master="local"),
            needs(conf="a=b"),
            needs(remote="sc://x"),
            needs(engine="spark"),
            needs(out="hdfs:/out"),
        ]
    )
    os.truncate(eight, 50 << 30)  # a hole, which takes no room
    assert not needs()
    with pytest.raises(fsspark.InputError, match="hdfs:/in needs Spark"):
        needs(["hdfs:/in"], engine="embedded")


def test_an_active_session_is_used(spark, eight):
    assert (fsspark.read(eight).spark, read(eight).spark) == (spark, None)


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("part", ["", "/data/day=1", "/data/*/*.csv", "/data/day=1/a.csv"])
def test_no_part_of_a_managed_table_is_read_by_its_path(refused, tmp_path, log, part):
    write_csv(tmp_path / "table" / "data" / "day=1" / "a.csv", EIGHT)
    write_csv(tmp_path / "table" / log, [])
    assert "--format catalog" in refused("select", f"{tmp_path}/table{part}")


@pytest.mark.parametrize("pattern", ["", "/*", "/**/*.csv*"])
def test_unfinished_files_are_skipped_and_listed(spark, folder, pattern):
    for name in ("a.csv", "b.csv._COPYING_", "_temporary/0/c.csv"):
        write_csv(folder[0] / name, EIGHT)
    for root in folder:
        with pytest.warns(fsspark.FsSparkWarning, match="Skipped 2 file"):
            assert [piece.path[-5:] for piece in fsspark.read(spark, f"{root}{pattern}").listing.pieces] == ["a.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("whole", [16 << 20, 0], ids=["small", "large"])
def test_remote_parquet(spark, folder, monkeypatch, whole):
    monkeypatch.setattr(remote, "FETCHED_WHOLE", whole)
    frame = pd.DataFrame(EIGHT, columns=["label", "text"])
    pq.write_table(pa.table(frame[:4].assign(unused=pd.Timestamp(1))), folder[0] / "a.parquet")
    pq.write_table(pa.table(frame[4:].assign(unused="text")), folder[0] / "b.parquet")
    session = spark.newSession()
    session.conf.set("spark.sql.files.ignoreCorruptFiles", "true")
    assert fsspark.count(fsspark.read(session, folder[1])).totals.sizes == FOURS
    (folder[0] / "b.parquet").write_bytes((folder[0] / "b.parquet").read_bytes()[:-20])
    with pytest.raises(fsspark.InputError, match=r"b\.parquet: cannot be read"):
        fsspark.count(fsspark.read(session, folder[1]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("in.csv", True),
        ("in.jsonl", True),
        ("stray.csv", False),
        ("in.json", False),
        ("wide.csv", False),
        ("in.csv.gz", False),
    ],
)
def test_a_large_remote_text_file(spark, folder, monkeypatch, name, split):
    monkeypatch.setattr(remote, "FETCHED_WHOLE", 0)
    monkeypatch.setattr(splitting, "SMALLEST_TEXT_SPLIT", 0)
    rows = [(labels[0], text.replace(" t0", '\n"t0') + " }") for labels, text in random_corpus(0, documents=400)]
    frame, path = pd.DataFrame(rows, columns=["label", "text"]), folder[0] / name
    options = {"encoding": "utf-16"} if name == "wide.csv" else {}
    frame.to_json(path, orient="records", lines="jsonl" in name) if "json" in name else frame.to_csv(
        path, index=False, **options
    )
    if name == "stray.csv":
        path.write_text(path.read_text() + 'c0,5" disk\n')
    session = spark.newSession()
    session.conf.set("spark.sql.files.maxPartitionBytes", 3000)
    corpus = fsspark.read(session, f"{folder[1]}/{name}", **options)
    assert fsspark.select(corpus, "chi2") == fsspark.select(read(path, **options), "chi2")
    assert (len(corpus.scan(lambda batches: [len(batch) for batch in batches]).collect()) > 3) == split
    if split:
        path.write_text(path.read_text() + "broken\n")
        with pytest.raises(fsspark.InputError, match=f"line {len(path.read_text().splitlines())}:"):
            fsspark.count(fsspark.read(session, f"{folder[1]}/{name}"))


@pytest.mark.slow
def test_many_small_remote_files_share_tasks(spark, folder):
    for at in range(2000):
        write_csv(folder[0] / f"{at}.csv", [EIGHT[at % 8]])
    found = fsspark.read(spark, folder[1]).scan(lambda batches: [sum(map(len, batches))]).collect()
    assert (sum(found), len(found) <= 4) == (2000, True)


@pytest.mark.slow
def test_a_scheme_with_one_slash_is_remote(spark, cli, eight, folder):
    session, out = spark.sparkContext._jsc.hadoopConfiguration(), f"viewfs:/data/{folder[0].name}"
    session.set("fs.viewfs.mounttable.default.link./data", folder[0].parent.as_uri())
    first, _ = (cli("select", eight, out=out, engine=None).folder.name for _ in range(2))
    assert (cli("rollback", out=out, engine=None).status, (folder[0] / "LATEST").read_text().strip()) == (0, first)


def test_a_job_that_succeeds_raises_no_system_exit(eight, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["job", str(eight), "-o", str(tmp_path / "out"), "--engine", "embedded"])
    runpy.run_path(str(ROOT / "jobs" / "select_features.py"), run_name="__main__")
    sys.argv.append("-k0")
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(ROOT / "jobs" / "select_features.py"), run_name="__main__")


@pytest.mark.parametrize("mode", [["--deploy-mode", "cluster"], ["--conf", "spark.submit.deployMode=cluster"], []])
def test_submit_in_cluster_mode_names_nothing_of_this_machine(tmp_path, mode):
    """A stand-in for spark-submit prints what it is given, since a standalone master has no such mode for Python."""
    (tmp_path / "spark-submit").write_text('#!/bin/sh\necho "$PYSPARK_DRIVER_PYTHON|$SPARK_SUBMIT_OPTS|$*"\n')
    (tmp_path / "spark-submit").chmod(0o755)
    (tmp_path / "spark-defaults.conf").write_text("" if mode else "spark.submit.deployMode cluster\n")
    environment = {name: value for name, value in os.environ.items() if "SPARK" not in name}
    environment |= {
        "SPARK_SUBMIT": f"{tmp_path}/spark-submit",
        "FSSPARK_DIST": str(tmp_path),
        "SPARK_CONF_DIR": str(tmp_path),
    }
    given = subprocess.check_output([ROOT / "scripts" / "submit", *mode, "demo"], env=environment, text=True)
    assert (given.startswith("||"), "log4j" in given) == (True, False)


@pytest.mark.slow
def test_submit_keeps_the_sites_settings(eight, tmp_path):
    options = f"-Xlog:gc:file={tmp_path}/gc.log"
    (tmp_path / "spark-defaults.conf").write_text(
        f"spark.master local[1]\nspark.ui.enabled false\nspark.driver.extraJavaOptions {options}\n"
    )
    environment = os.environ | {
        "SPARK_CONF_DIR": str(tmp_path),
        "FSSPARK_DIST": str(tmp_path),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    words = [ROOT / "scripts" / "submit", "select", eight, "-o", tmp_path / "out", "--json"]
    out = subprocess.check_output(words, env=environment, cwd=tmp_path)  # so that workers import the zip
    manifest = json.loads(out)
    assert (manifest["spark"]["master"], (tmp_path / "gc.log").exists(), manifest["kernel"]) == (
        "local[1]",
        True,
        "compiled",
    )


@pytest.mark.slow
@pytest.mark.parametrize("remote", ["nothing", "by its scheme", "by default"])
def test_a_command_starts_spark_sql_only_for_hadoops_files(eight, tmp_path, remote):
    path = {"nothing": eight, "by its scheme": f"viewfs://test/data/{eight.name}", "by default": f"/data/{eight.name}"}
    conf = [
        f"spark.driver.extraJavaOptions=-Xlog:class+load:file={tmp_path}/classes.log",
        f"spark.hadoop.fs.viewfs.mounttable.test.link./data={eight.parent.as_uri()}",
        *["spark.hadoop.fs.defaultFS=viewfs://test/"] * (remote == "by default"),
    ]
    words = ["select", path[remote], "-o", (tmp_path / "out").as_uri(), "-m", "chi2", "-k", "4", "--master", "local[1]"]
    subprocess.run([sys.executable, "-m", "fsspark", *words, *(f"--conf={each}" for each in conf)], check=True)
    assert fsspark.load(tmp_path / "out").selection.scores == pytest.approx([8, 4.8, 8 / 3, 2])
    assert ("sql.internal.SessionState " in (tmp_path / "classes.log").read_text()) == (remote != "nothing")


def test_the_demo_needs_no_java(tmp_path):
    (tmp_path / "java").write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\nexit 1\n")
    (tmp_path / "java").chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"} | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}"
    }
    out = subprocess.check_output([ROOT / "scripts" / "run", "demo", "--json"], env=environment, cwd=tmp_path)
    assert (json.loads(out)["engine"], (tmp_path / "asked").exists()) == ("embedded", False)
