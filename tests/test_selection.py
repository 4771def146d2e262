"""A selection gives the right vectors, or says why it cannot."""

import pickle
from dataclasses import replace

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors

import fsspark
from tests.support import CASES, read

SERVING = CASES / "serving"


def vectors(done):
    rows = pq.read_table(done.folder / "vectors.parquet")["features"].to_pylist()
    return [Vectors.sparse(row["size"], row["indices"], row["values"]).toArray().tolist() for row in rows]


@pytest.mark.parametrize(
    ("name", "options", "cells", "codes"),
    [
        ("boolean/new.jsonl", [], [True, "False"], [[1], [0]]),
        ("code/new.csv", ["--categorical", "plan"], [10.0, 20], [[0], [1]]),
    ],
)
def test_a_value_has_one_code_whatever_its_type(cli, tmp_path, name, options, cells, codes):
    fitted = cli("select", (SERVING / name).parent / "train.csv", "--table", *options).folder
    done = cli("transform", SERVING / name, "--selection", fitted)
    selection = fsspark.load(fitted).selection
    [column] = selection.features
    assert vectors(done) == codes
    assert done.manifest["unseen"] == {column: 0}
    assert selection.vectorise([{column: cell} for cell in cells]).toarray().tolist() == codes


def test_rows_are_never_lost_and_what_is_unknown_is_reported(cli, refused, tmp_path):
    fitted = cli("select", SERVING / "column-absent" / "train.csv", "--table").folder
    assert "lacks the selected column 'plan'" in refused(
        "transform", SERVING / "column-absent" / "new.jsonl", "--selection", fitted
    )
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "1.jsonl").write_text('{"plan": "a"}\n{"plan": "new"}\n')
    (tmp_path / "new" / "2.jsonl").write_text('{"other": 1}\n{}\n')
    done = cli("transform", tmp_path / "new", "--selection", fitted)
    assert vectors(done) == [[0], [3], [2], [2]]
    assert done.manifest["unseen"] == {"plan": 0.25}
    assert done.manifest["empty_vectors"] == 0.75
    assert "never seen in fitting" in done.err
    assert "vectors are empty" in done.err


def test_columns_pass_through_unchanged(spark, cli, eight, tmp_path):
    frame = spark.createDataFrame([("goal", Vectors.dense(1, 2), {"a": [1]})], ["text", "vector", "map"]).selectExpr(
        "*", "timestamp '9999-12-31 00:00:00' as end", "timestamp_ntz '2024-03-31 02:30:00' as local", "1.10BD as price"
    )
    frame.write.parquet(str(tmp_path / "in"))
    done = cli("transform", tmp_path / "in", "--selection", cli("select", eight).folder)
    found = spark.read.parquet(str(done.folder / "vectors.parquet")).drop("features")
    expected = frame.drop("text")
    assert found.dtypes == expected.dtypes
    assert found.collect() == expected.collect()


@pytest.mark.parametrize("flags", [[], ["--no-table"]])
def test_sparks_libsvm_reader_counts_from_0(spark, cli, tmp_path, flags):
    (tmp_path / "in.libsvm").write_text("1 2:5 3:1\n1 2:6 3:1\n0 1:7 3:1\n0 3:1\n")
    fitted = cli("select", tmp_path / "in.libsvm", "-k", 1, *flags).folder
    frame = spark.read.load(str(tmp_path / "in.libsvm"), "libsvm")
    assert [row.best[0] for row in fsspark.load(fitted).selection.transform(frame, output="best").collect()] == [
        5,
        6,
        0,
        0,
    ]
    frame.write.parquet(str(tmp_path / "loaded"))
    assert vectors(cli("transform", tmp_path / "loaded", "--selection", fitted)) == [[5], [6], [0], [0]]


def test_transform_is_as_with_column(spark, eight, tmp_path, capsys):
    spark.createDataFrame([(1, "goal", 1), (2, "bank", 2)], ["id", "text", "day"]).write.partitionBy("day").parquet(
        str(tmp_path / "in")
    )
    frame = spark.read.parquet(str(tmp_path / "in"))
    out = fsspark.select(read(eight), "chi2", 2).transform(frame).where("day = 2")
    assert [(row.id, row.features.toArray().tolist()) for row in out.select(frame.id, "features").collect()] == [
        (2, [1, 0])
    ]
    out.explain()
    assert "PartitionFilters: [isnotnull(day" in capsys.readouterr().out


def test_features_that_are_taken_out(eight):
    selection = fsspark.select(read(eight), "chi2", 3)
    texts = ["goal loan loan bank"]
    expected = fsspark.select(read(eight), "chi2", 2, ban="bank")
    assert selection.without("bank") == expected == pickle.loads(pickle.dumps(expected))
    selection.vectorise(texts)
    selection.features.remove("bank")
    assert (
        selection.vectorise(texts, "tfidf").toarray().tolist() == expected.vectorise(texts, "tfidf").toarray().tolist()
    )
    with pytest.raises(fsspark.InputError, match="without"):
        replace(expected, features=["goal"]).vectorise(texts, "tfidf")


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_in_memory(kind):
    frame = kind({"noise": [1, 2] * 4, "plan": list("aaaabbbb"), "label": list("xxxxyyyy")})
    selection = fsspark.select(read(frame, table=True), k=1)
    kept = selection.keep_columns(frame)
    assert type(kept) is type(frame)
    assert kept.shape == (8, 1)
    assert [*map(str, kept["plan"])] == list("aaaabbbb")
    assert [list(row) for row in selection.transform(frame)["features"]] == [[0]] * 4 + [[1]] * 4
    assert selection.to_pandas()[["rank", "feature", "df"]].values.tolist() == [[1, "plan", 8]]
