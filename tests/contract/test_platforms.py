"""Catalogs, saved models, time zones and clients, as managed platforms have them."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.contract import client
from tests.support import EIGHT, ROOT

pytestmark = pytest.mark.slow


def test_counts_of_a_table_never_mix_two_of_its_states(on_spark):
    found = on_spark(client.select_after_an_append, EIGHT)
    assert found == [8, 4.8] or "Count it afresh" in found


def test_a_model_is_saved_in_one_place(on_spark, without_persist, mount, tmp_path):
    path = f"viewfs://test/data/{tmp_path.name}"
    on_spark(client.save_model, EIGHT, path)
    assert sorted(each.name for each in (mount / tmp_path.name).glob("[!.]*")) == ["metadata", "selection.json"]
    assert without_persist(client.saved_vocabulary, path) == ["bank", "goal"]


@pytest.mark.parametrize("zone", ["GMT+8", "PST", "UTC+05:30"])
def test_javas_names_for_time_zones(on_spark, zone):
    assert on_spark(client.select_in_zone, zone) == (["seen"], [1.0])
    assert on_spark(client.select_by_time_in_zone, zone) == 365


@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.null(), pa.time64("us"), pa.float16()], ids=str)
def test_a_large_remote_parquet_file_with_a_type_that_spark_lacks(on_spark, mount, tmp_path, kind):
    numbers = np.arange(200)
    cells = pa.array((numbers // 2).astype(np.float16) if kind == pa.float16() else numbers // 2 * 10**8)
    odd = pa.nulls(200) if kind == pa.null() else cells.cast(kind)
    path = mount / f"{tmp_path.name}.parquet"
    pq.write_table(pa.table({"odd": odd, "plain": numbers % 7, "label": numbers < 80}), path)
    found = on_spark(client.select_from_large_files, f"viewfs://test/data/{path.name}")
    assert found == client.select_from_large_files(None, path)
    assert ("odd" in found.features) == (kind != pa.null())


def test_a_folder_given_as_a_catalog_table_has_a_cause_and_a_remedy(on_spark, tmp_path):
    refusal = on_spark(client.documents, str(tmp_path), format="catalog")
    assert "that is a path" in refusal
    assert "delta.`PATH`" in refusal


def test_the_platform_wheel_beside_a_client_with_no_jvm(server, eight, tmp_path):
    import pyspark

    built = subprocess.check_output([ROOT / "scripts" / "package", "--no-environment", tmp_path], text=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    tools = tmp_path / "venv" / "bin"
    wanted = [built.split()[-1], f"pyspark-client=={pyspark.__version__}"]
    subprocess.run([tools / "pip", "install", "-qq", "-c", ROOT / "conf" / "constraints.txt", *wanted], check=True)
    installed = {each["name"] for each in json.loads(subprocess.check_output([tools / "pip", "list", "--format=json"]))}
    assert not installed & {"pyspark", "py4j"}
    words = [tools / "fsspark", "select", eight, "-o", tmp_path / "out", "-m", "chi2", "--remote", server, "--json"]
    environment = {"PATH": str(tools), "HOME": os.fspath(tmp_path)}
    manifest = json.loads(subprocess.check_output(words, env=environment, cwd=tmp_path))
    assert manifest["engine"] == "connect"
    assert manifest["kernel"] == "compiled"
    assert manifest["selected"] == 7
