"""Tables and views in the session's own catalog."""

import pytest

from tests.contract import client
from tests.support import EIGHT

pytestmark = pytest.mark.slow

ROWS = ", ".join(f"('{label}', '{text}')" for label, text in EIGHT)
UNGUARDED = ["--max-drift", 1, "--max-shrink", 1]


def insert(table, day, site):
    return f"INSERT INTO {table} SELECT *, {day}, {site} FROM VALUES {ROWS}"


@pytest.fixture
def table(on_spark):
    """Eight rows in each of four partitions."""
    create = "CREATE TABLE tickets (label string, text string) USING parquet PARTITIONED BY (day date, site string)"
    partitions = [("01", "'a/b=c'"), ("02", r"'it\'s 50%'"), ("02", "NULL"), ("09", "'a/b=c'")]
    on_spark(client.sql, create, *(insert("tickets", f"DATE '2026-01-{day}'", site) for day, site in partitions))
    yield "tickets"
    on_spark(client.sql, "DROP TABLE tickets", "DROP TABLE IF EXISTS vectors", "DROP VIEW IF EXISTS sport")


@pytest.fixture
def command(on_spark, tmp_path):
    def run(name, source, *words, out="out"):
        return on_spark(client.command, name, source, "--format", "catalog", *words, "-o", tmp_path / out)

    return run


def test_rescore_reads_only_the_partitions_that_changed(on_spark, table, command):
    _, first = command("rescore", table)
    assert first["documents"] == 32
    assert command("rescore", table)[1]["run"] == first["run"]
    gone = f"ALTER TABLE {table} DROP PARTITION (day = '2026-01-01', site = 'a/b=c')"
    on_spark(client.sql, insert(table, "DATE '2026-01-02'", "NULL"), gone)
    _, second = command("rescore", table)
    assert second["files"] == {"counted": 1, "reused": 2, "dropped": 1}
    assert second["categories"] == {"money": 16, "sport": 16}


def test_a_window_and_a_condition_on_partitions(table, command):
    assert command("rescore", table, "--window", "8d")[1]["documents"] == 24
    earlier = ["--window", "1d", "--where", "day < '2026-01-05'"]
    assert command("rescore", table, *earlier, out="earlier")[1]["documents"] == 16


def test_a_condition_whose_rows_change_while_the_files_do_not(on_spark, table, command):
    words = ["--where", "text NOT LIKE (SELECT max(pattern) FROM sport)", *UNGUARDED]
    for pattern, documents in (("%rain", 24), ("%team", 20)):
        on_spark(client.sql, f"CREATE OR REPLACE VIEW sport AS SELECT '{pattern}' AS pattern")
        assert command("rescore", table, *words)[1]["documents"] == documents


def test_a_view_that_has_not_changed_makes_no_new_run(on_spark, table, command):
    on_spark(client.sql, f"CREATE VIEW sport AS SELECT label, text FROM {table}")
    _, first = command("rescore", "sport")
    assert command("rescore", "sport")[1]["run"] == first["run"]
    assert "partitioned by date" in command("rescore", "sport", "--window", "1d")[1]


def test_where(on_spark, eight):
    assert on_spark(client.documents_where, EIGHT, "text LIKE '%rain'")[0] == [EIGHT[7], EIGHT[3]]
    assert "`colour`" in on_spark(client.documents_where, EIGHT, "colour = 1")
    assert "is not a condition" in on_spark(client.documents_where, EIGHT, "text LIKE")
    assert "where= applies to a catalog table" in on_spark(client.documents, eight, where="label = 'sport'")


def test_transform_makes_a_table_and_replaces_none(on_spark, table, command, tmp_path):
    command("select", table, "-m", "chi2", "-k", 2, out="terms")
    words = ["--selection", tmp_path / "terms", "--output-table", "vectors", "--where", "site IS NULL"]
    status, manifest = command("transform", table, *words)
    assert status == 0, manifest
    written = on_spark(client.sql, "SELECT label, features FROM vectors")
    found = sorted((label, vector.toArray().tolist()) for label, vector in written)
    assert found == sorted((label, [text.count("bank"), text.count("goal")]) for label, text in EIGHT)
    status, refusal = command("transform", table, *words)
    assert status == 2
    assert "vectors already exists" in refusal
