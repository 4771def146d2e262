"""Tables in a real Hive metastore."""

import json
import os
import subprocess
import sys

import pytest

from tests.catalogs.sessions import COLUMNS, catalog_session, night
from tests.servers import hive_metastore, write_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def metastore(tmp_path_factory):
    with hive_metastore(tmp_path_factory.mktemp("hive")) as address:
        yield address


@pytest.fixture(scope="module")
def catalog(metastore, tmp_path_factory):
    conf = {"spark.hadoop.hive.metastore.uris": metastore, "spark.sql.warehouse.dir": tmp_path_factory.mktemp("tables")}
    with catalog_session(conf | {"spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict"}) as session:
        session.sql("CREATE DATABASE db")
        yield session


def installed(*words, folder):
    """Run the command with only the settings in this folder, as on a site."""
    words = [sys.executable, "-m", "fsspark", *map(str, words), "-o", "out", "--json", "--quiet"]
    environment = os.environ | {"SPARK_CONF_DIR": str(folder)}
    return subprocess.run(words, env=environment, cwd=folder, capture_output=True, text=True)


def test_the_sites_metastore_is_found_or_its_setting_is_named(catalog, metastore, tmp_path):
    catalog.sql(f"CREATE TABLE db.found ({COLUMNS}) STORED AS orc")
    catalog.append("db.found", [1])
    words = ["select", "db.found", "--format", "catalog", "-m", "chi2"]
    without = installed(*words, folder=tmp_path)
    assert without.returncode == 2
    assert "spark.sql.catalogImplementation=hive" in without.stderr
    write_site(tmp_path / "hive-site.xml", {"hive.metastore.uris": metastore})
    assert json.loads(installed(*words, folder=tmp_path).stdout)["documents"] == 40


def test_no_table_is_made_in_a_catalog_that_ends_with_the_command(cli, eight, tmp_path):
    cli("select", eight, out=tmp_path / "terms")
    done = installed("transform", eight, "--selection", "terms", "--output-table", "vectors", folder=tmp_path)
    assert done.returncode == 2
    assert "outlasts the command" in done.stderr


def test_nights_of_a_hive_table(catalog, tmp_path):
    table = "db.nights"
    catalog.sql(
        f"CREATE TABLE {table} (id long, label string, text string) PARTITIONED BY (day date) STORED AS textfile"
    )
    catalog.append(table, [1, 2, 3])
    assert night(catalog, table, tmp_path) == (3, 0, 0)
    catalog.append(table, [3, 4], rows=30)
    catalog.sql(f"ALTER TABLE {table} DROP PARTITION (day = '2026-01-01')")
    assert night(catalog, table, tmp_path) == (2, 1, 1)
    (elsewhere := tmp_path / "50% else where").mkdir()
    (elsewhere / "000000_0").write_text("1\x01sport\x01goal team\n")
    catalog.sql(f"ALTER TABLE {table} PARTITION (day = '2026-01-02') SET LOCATION '{elsewhere}'")
    assert night(catalog, table, tmp_path) == (1, 2, 0)
    (elsewhere / "000001_0").write_text("2\x01money\x01bank loan\n")
    assert night(catalog, table, tmp_path) == (1, 2, 0)
