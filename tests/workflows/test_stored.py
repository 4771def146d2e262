"""What users have stored must open whole in every release. Never make tests/fixtures/v1 again: add v2 beside it."""

import json
import os
import shutil

import pytest
from pyspark.ml import PipelineModel

import fsspark
from tests.support import EIGHT, ROOT, write_csv

V1 = ROOT / "tests" / "fixtures" / "v1"


@pytest.fixture
def out(tmp_path):
    """A rescore of the eight documents in two files, /tmp/fsspark-v1/a.csv and b.csv, with -m chi2 -k 3."""
    return shutil.copytree(V1 / "out", tmp_path / "out")


def test_a_run(spark, out):
    run = fsspark.load(out)
    assert (run.manifest["documents"], run.selection.features) == (8, ["bank", "goal", "loan"])
    assert run.selection.vectorise(["Goal, goal, BANK"]).toarray().tolist() == [[1, 2, 0]]
    assert fsspark.select(run.counts(spark), "chi2", 4).scores == pytest.approx([8, 4.8, 8 / 3, 2])


def test_a_tables_selection():
    selection = fsspark.Selection.load(V1 / "table-selection.json")
    assert selection.vectorise([{"size": 3, "colour": "red"}, {"size": 17.5}]).toarray().tolist() == [[1, 0], [2, 1]]


def test_rescore_state(cli, out, tmp_path):
    state = out / "runs" / fsspark.load(out).id / "state.json"
    kept = write_csv(tmp_path / "in" / "a.csv", EIGHT[::2])
    os.utime(kept, (10**9, 10**9))
    state.write_text(state.read_text().replace("/tmp/fsspark-v1/a.csv", str(kept)))
    write_csv(tmp_path / "in" / "c.csv", EIGHT[1::2])
    done = cli("rescore", tmp_path / "in", "-m", "chi2", "-k", 3)
    assert done.manifest["files"] == {"counted": 1, "reused": 1, "dropped": 1}
    assert fsspark.load(out).selection.scores == pytest.approx([8, 4.8, 8 / 3])


def test_a_checkpoint(cli, eight, tmp_path):
    shutil.copytree(V1 / "checkpoints", tmp_path / "out" / "checkpoints")
    done = cli("search", eight, "--strategy", "breadth-first", "--measure", "inconsistency", "--resume")
    assert ("Resuming from 4" in done.err, fsspark.load(done.folder).selection.features) == (True, ["bank"])


def test_a_model(spark):
    frame = spark.createDataFrame([("goal goal loan",)], ["text"])
    assert PipelineModel.load(str(V1 / "model")).transform(frame).first().best.toArray().tolist() == [0, 2]


@pytest.mark.parametrize("name", ["manifest.json", "selection.json", "counts.json", "state.json"])
def test_an_unknown_version_is_refused(cli, out, eight, name):
    file = out / "runs" / fsspark.load(out).id / name
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    done = cli("select", out) if name == "counts.json" else cli("rescore", eight)
    assert (done.status, "format version 99" in done.err, "Upgrade" in done.err) == (2, True, True)
