"""Inputs and platforms as clusters have them. `viewfs://test/data` stands for any file system of Hadoop's."""

import json
import os
import re
import runpy
import subprocess
import sys
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import fsspark
from fsspark import files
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
    assert fsspark.read(eight).spark == spark
    assert read(eight).spark is None


@pytest.mark.parametrize(
    "folders", [("base_2", "delta_1_1"), ("delta_0000001_0000001_0000",), ("base_0000005_v0000012",)]
)
@pytest.mark.parametrize("part", ["", "/day=1", "/*/*/*"])
def test_a_hive_acid_table_is_not_read_by_its_path(refused, tmp_path, folders, part):
    for name in folders:
        write_csv(tmp_path / "table" / "day=1" / name / "bucket_00000.csv", EIGHT)
    assert "--format catalog" in refused("select", f"{tmp_path}/table{part}")


def test_folders_that_are_only_named_like_hives_deltas(cli, tmp_path):
    for name in ("delta_2026_01", "delta_2026_02"):
        write_csv(tmp_path / "in" / name / "a.csv", EIGHT)
    assert cli("select", tmp_path / "in").manifest["documents"] == 16


def test_an_empty_mark_of_a_commit_is_not_trusted(refused, tmp_path):
    write_csv(tmp_path / "in" / "part-0-tid-1-a-c000.csv", EIGHT)
    (tmp_path / "in" / "_committed_1").touch()
    assert "--format catalog" in refused("select", tmp_path / "in")


@pytest.mark.parametrize("part", ["", "/dt=*"])
def test_emrs_marks_of_folders_and_parq_files(cli, tmp_path, part):
    (tmp_path / "in" / "dt=1").mkdir(parents=True)
    pd.DataFrame(EIGHT, columns=["label", "text"]).to_parquet(tmp_path / "in" / "dt=1" / "0.parq")
    (tmp_path / "in" / "dt=1_$folder$").touch()
    manifest = cli("select", f"{tmp_path}/in{part}", "-k", 2).manifest
    assert manifest["categories"] == FOURS
    assert manifest["skipped"] == []


def test_each_of_sparks_jobs_says_its_stage(spark, eight):
    context = spark.sparkContext
    context.setJobGroup("described", "Nightly")
    try:
        fsspark.select(fsspark.read(spark, eight), "chi2", 2)
        assert context.getLocalProperty("spark.job.description") == "Nightly"
    finally:
        for name in ("spark.job.description", "spark.jobGroup.id"):
            context.setLocalProperty(name, None)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    store = context._jsc.sc().statusStore()
    found = {store.job(id).description().get() for id in context.statusTracker().getJobIdsForGroup("described")}
    assert {"Nightly: Counting terms", "Nightly: Selecting"} <= found


def test_a_log_has_the_times_and_the_runs_id(cli, eight):
    done = cli("rescore", eight, "-k", 2)
    assert re.search(rf"^\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d run {done.folder.name} Counting terms$", done.err, re.M)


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
    monkeypatch.setattr(splitting, "SMALLEST_TASK", 1)
    rows = [(labels[0], text.replace(" t0", '\n"t0') + " }") for labels, text in random_corpus(0, documents=400)]
    frame = pd.DataFrame(rows, columns=["label", "text"])
    path = folder[0] / name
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
    assert (len(corpus.scan(lambda batches: [len(batch) for batch in batches]).collect()) > 1) == split
    if split:
        path.write_text(path.read_text() + "broken\n")
        with pytest.raises(fsspark.InputError, match=f"line {len(path.read_text().splitlines())}:"):
            fsspark.count(fsspark.read(session, f"{folder[1]}/{name}"))


@pytest.mark.slow
def test_a_large_remote_file_of_lines_is_split_and_not_shuffled(spark, folder):
    lines = [json.dumps({"label": label, "text": text + " filler" * 140}) for label, text in EIGHT]
    (folder[0] / "in.jsonl").write_text("\n".join(lines * 2600))
    batches = fsspark.read(spark, f"{folder[1]}/in.jsonl").scan(lambda batches: [sum(map(len, batches))])
    by_task = batches.collect()
    assert sum(by_task) == 8 * 2600
    assert max(by_task) < 0.7 * sum(by_task)
    assert b"Shuffle" not in batches.source.toDebugString()


@pytest.mark.slow
def test_many_small_remote_files_share_tasks(spark, folder):
    for at in range(2000):
        write_csv(folder[0] / f"{at}.csv", [EIGHT[at % 8]])
    found = fsspark.read(spark, folder[1]).scan(lambda batches: [sum(map(len, batches))]).collect()
    assert sum(found) == 2000
    assert len(found) <= 4


@pytest.mark.slow
def test_a_scheme_with_one_slash_is_remote(spark, cli, eight, folder):
    out = f"viewfs:/data/{folder[0].name}"
    first, _ = (cli("select", eight, out=out, engine=None).folder.name for _ in range(2))
    assert cli("rollback", out=out, engine=None).status == 0
    assert (folder[0] / "LATEST").read_text().strip() == first


def test_a_job_that_succeeds_raises_no_system_exit(eight, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["job", str(eight), "-o", str(tmp_path / "out"), "--engine", "embedded"])
    runpy.run_path(str(ROOT / "jobs" / "select_features.py"), run_name="__main__")
    sys.argv.append("-k0")
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(ROOT / "jobs" / "select_features.py"), run_name="__main__")


@pytest.fixture
def stand_in(tmp_path):
    """The environment for a spark-submit that only prints what it is given, a line for each word."""
    (tmp_path / "spark-submit").write_text(
        '#!/bin/sh\nprintf "%s\\n" "$PYSPARK_DRIVER_PYTHON$SPARK_SUBMIT_OPTS" "$@"\n'
    )
    (tmp_path / "spark-submit").chmod(0o755)
    (tmp_path / "environment.tar.gz").touch()
    folders = {"FSSPARK_DIST": str(tmp_path), "SPARK_CONF_DIR": str(tmp_path)}
    return folders | {"SPARK_SUBMIT": f"{tmp_path}/spark-submit", "PATH": os.environ["PATH"]}


def submitted(environment, *words):
    return subprocess.check_output([ROOT / "scripts" / "submit", *words], env=environment, text=True).splitlines()


def test_submit_keeps_the_users_options_and_files(stand_in, tmp_path):
    words = submitted(stand_in, "--queue", "search", "--py-files", "own.py", "--archives=own.zip", "select", "in")
    assert words[-8:] == [
        *("--queue", "search", "--py-files", f"own.py,{tmp_path}/fsspark.zip", "--archives", "own.zip"),
        *(f"{ROOT}/jobs/select_features.py", "in"),
    ]


def test_the_environment_outranks_the_sites_python(stand_in, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text("spark.pyspark.python /site/python\nspark.archives site.zip\n")
    words = submitted(stand_in, "--environment", "demo")
    assert "spark.pyspark.python=./environment/bin/python" in words
    assert words[words.index("--archives") + 1] == f"site.zip,{tmp_path}/environment.tar.gz#environment"


def test_the_crontab_runs_with_only_its_own_environment(stand_in):
    *settings, line = (each for each in (ROOT / "conf" / "crontab").read_text().splitlines() if each[:1] not in "#")
    environment = stand_in | dict(each.split("=", 1) for each in settings) | {"SPARK_SUBMIT": stand_in["SPARK_SUBMIT"]}
    command = line.split(maxsplit=5)[-1].replace("/opt/fsspark", str(ROOT)).removesuffix(">/dev/null")
    words = subprocess.check_output(["/bin/sh", "-c", command], env=environment, text=True).splitlines()
    assert words[-4:] == [f"{ROOT}/jobs/rescore_features.py", "--config", "conf/rescore.toml", "--quiet"]


@pytest.mark.slow
def test_a_remote_file_that_must_go_whole_has_a_limit(spark, folder):
    with (folder[0] / "huge.csv.zst").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(fsspark.InputError, match="over 2 GB, which is the limit"):
        fsspark.count(fsspark.read(spark, folder[1]))


def test_a_bucket_is_asked_for_its_region(monkeypatch):
    """Only AWS has regions, so its answer is imitated. Nothing connects."""
    monkeypatch.setattr(os, "environ", {"AWS_REGION": "us-east-1"})
    monkeypatch.setattr(pyarrow.fs, "resolve_s3_region", {"far": "eu-west-2"}.get)
    monkeypatch.setattr(pyarrow.fs, "S3FileSystem", dict)
    assert files._connection.__wrapped__("far", 0)["region"] == "eu-west-2"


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
    assert manifest["spark"]["master"] == "local[1]"
    assert (tmp_path / "gc.log").exists()
    assert manifest["kernel"] == "compiled"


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
    assert json.loads(out)["engine"] == "embedded"
    assert not (tmp_path / "asked").exists()


@pytest.mark.slow
def test_too_old_a_library_is_named_at_once(eight, tmp_path):
    code = "import sys, pyarrow, fsspark.cli; pyarrow.__version__ = '9.0.0'; sys.exit(fsspark.cli.main(sys.argv[1:]))"
    words = [sys.executable, "-c", code, "select", eight, "-o", tmp_path / "out", "--master", "local[1]"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2
    assert "too old for this PySpark" in done.stderr
    assert "9.0.0" in done.stderr


def test_a_kernel_that_cannot_load_is_done_without_and_said_once(eight, tmp_path):
    with ZipFile(archive := tmp_path / "fsspark.zip", "w") as shipped:
        for file in (ROOT / "fsspark").rglob("*"):
            if file.suffix not in (".so", ".pyc"):
                shipped.write(file, file.relative_to(ROOT))
        shipped.writestr("fsspark/text/_kernel.abi3.so", "for another machine")
    words = [
        sys.executable,
        "-m",
        "fsspark",
        "select",
        eight,
        write_csv(tmp_path / "b.csv", EIGHT),
        "-o",
        "o",
        "--json",
    ]
    environment = os.environ | {"PYTHONPATH": str(archive)}
    done = subprocess.run(words, env=environment, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["kernel"] == "plain"
    assert done.stderr.count("compiled kernel is not at hand") == 1
