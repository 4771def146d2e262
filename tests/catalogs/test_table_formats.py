"""Real Iceberg and Delta tables. Their jars are built for one version of Spark each."""

import pytest

from tests.catalogs.sessions import COLUMNS, catalog_session, night, scores_of
from tests.contract import client
from tests.servers import tool
from tests.support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.spark35]

ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.7.1"
DELTA = "io.delta:delta-spark_2.12:3.2.0 io.delta:delta-storage:3.2.0"
MERGE_ON_READ = "TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read')"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="module")
def catalog(warehouse):
    tool(f"maven_jars tables {ICEBERG} {DELTA}")
    extensions = ["org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"]
    extensions.append("io.delta.sql.DeltaSparkSessionExtension")
    conf = {
        "spark.driver.extraClassPath": f"{ROOT}/.tools/tables/*",
        "spark.sql.extensions": ",".join(extensions),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": warehouse / "ice",
        "spark.sql.warehouse.dir": warehouse / "spark",
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.databricks.delta.snapshotPartitions": 2,
    }
    with catalog_session(conf) as session:
        yield session


def test_nights_of_an_iceberg_table(catalog, tmp_path):
    table = "ice.db.nights"
    catalog.sql(f"CREATE TABLE {table} ({COLUMNS}) PARTITIONED BY (day) {MERGE_ON_READ}")
    catalog.append(table, range(1, 21), rows=1000)
    assert night(catalog, table, tmp_path) == (20, 0, 0)

    catalog.append(table, [21], rows=200)
    words = ["rescore", table, "--format", "catalog", "-m", "ig-round-robin", "-o", tmp_path / "nightly"]
    manifest, records = catalog.records_read(*words)
    assert manifest["documents"] == 20_200
    assert 200 <= records < 0.05 * 20_200
    assert night(catalog, table, tmp_path) == (1, 20, 0)
    assert catalog.done(*words)["run"] == manifest["run"]

    catalog.sql(f"DELETE FROM {table} WHERE id BETWEEN 30000 AND 30099")
    assert catalog.sql(f"SELECT count(*) FROM {table}.delete_files") == [(1,)]
    assert night(catalog, table, tmp_path) == (1, 20, 0)

    catalog.sql(
        "CALL ice.system.rewrite_data_files(table => 'db.nights', options => map('delete-file-threshold', '1'))"
    )
    assert night(catalog, table, tmp_path) == (1, 20, 0)

    catalog.sql(f"DELETE FROM {table} WHERE day = '2026-01-01'")
    assert night(catalog, table, tmp_path) == (0, 20, 1)


def test_where_reads_no_other_partition(catalog, tmp_path):
    table = "ice.db.filtered"
    catalog.sql(f"CREATE TABLE {table} ({COLUMNS}) PARTITIONED BY (day)")
    catalog.append(table, range(1, 21), rows=100)
    words = ["select", table, "--format", "catalog", "-m", "chi2", "--where", "day = '2026-01-05'", "-o", tmp_path]
    manifest, records = catalog.records_read(*words)
    assert manifest["documents"] == 100
    assert records < 500


@pytest.mark.parametrize(("kind", "transform"), [("timestamp", "days"), ("timestamp_ntz", "hours")])
def test_a_window_on_icebergs_hidden_partitions(catalog, tmp_path, kind, transform):
    table = f"ice.db.by_{transform}"
    columns = COLUMNS.replace("date", kind)
    catalog.sql(f"CREATE TABLE {table} ({columns}) PARTITIONED BY ({transform}(day), bucket(1, id))")
    catalog.append(table, [1, 2, 3, 4])
    rescored = catalog.done("rescore", table, "--format", "catalog", "--window", "2d", "-o", tmp_path / "window")
    days = "2026-01-03 00:00:00Z" if kind == "timestamp" else "2026-01-03"
    words = [table, "--format", "catalog", "-m", "ig-round-robin", "--where", f"day >= '{days}'"]
    assert scores_of(rescored) == scores_of(catalog.done("select", *words, "-o", tmp_path / "fresh"))
    assert rescored["files"]["counted"] == 2


def test_an_iceberg_table_whose_partitioning_has_changed(catalog, tmp_path):
    table = "ice.db.evolved"
    catalog.sql(f"CREATE TABLE {table} ({COLUMNS}) PARTITIONED BY (months(day))")
    catalog.append(table, [1, 40])
    catalog.sql(f"ALTER TABLE {table} ADD PARTITION FIELD label")
    catalog.append(table, [2])
    assert night(catalog, table, tmp_path) == (2, 0, 0)
    catalog.append(table, [41])
    assert night(catalog, table, tmp_path) == (1, 1, 0)


def test_nights_of_a_delta_table(catalog, warehouse, tmp_path):
    table = f"delta.`{warehouse}/delta`"
    vectors = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')"
    catalog.sql(f"CREATE TABLE {table} ({COLUMNS}) USING delta PARTITIONED BY (day) {vectors}")
    catalog.append(table, [1, 2, 3])
    assert night(catalog, table, tmp_path) == (3, 0, 0)
    catalog.append(table, [4])
    catalog.sql(f"DELETE FROM {table} WHERE id = 20005")
    assert list((warehouse / "delta").glob("deletion_vector_*"))
    assert night(catalog, table, tmp_path) == (2, 2, 0)
    assert "is a managed table" in catalog.call(client.documents, f"{warehouse}/delta/day=*")


def test_an_iceberg_table_that_was_made_from_files_in_place(catalog, warehouse):
    folder = warehouse / "ice" / "db" / "migrated"
    catalog.sql(f"CREATE TABLE files ({COLUMNS}) USING parquet PARTITIONED BY (day) LOCATION '{folder}'")
    catalog.append("files", [1, 2])
    catalog.sql(f"CREATE TABLE ice.db.migrated ({COLUMNS}) PARTITIONED BY (day)")
    catalog.sql("CALL ice.system.add_files('db.migrated', 'spark_catalog.default.files')")
    assert "is a managed table" in catalog.call(client.documents, f"{folder}/day=*")


def test_vectors_in_an_iceberg_table(catalog, tmp_path):
    catalog.sql(f"CREATE TABLE ice.db.texts ({COLUMNS})")
    catalog.append("ice.db.texts", [1])
    source = ["ice.db.texts", "--format", "catalog"]
    catalog.done("select", *source, "--include", "goal", "-k", 1, "-o", tmp_path / "terms")
    catalog.done(
        "transform",
        *source,
        "--selection",
        tmp_path / "terms",
        "--output-table",
        "ice.db.vectors",
        "-o",
        tmp_path / "out",
    )
    found = catalog.sql("SELECT id FROM ice.db.vectors WHERE size(features.indices) = 1 ORDER BY id")
    assert found == catalog.sql("SELECT id FROM ice.db.texts WHERE text LIKE '%goal%' ORDER BY id")
    assert found
