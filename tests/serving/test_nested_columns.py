"""A nested table gives what the same table gives when it is flattened by hand."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsspark
from fsspark.sklearn import ColumnSelector, FeatureVectorizer
from tests.support import CASES, in_partitions, read, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
TAGS = ["gold", "Gold", "new.york", "rare"]


def records(rows=600):
    random = np.random.default_rng(0)
    found = []
    for at in range(rows):
        tags = [tag for tag, rate in zip(TAGS, (0.4, 0.3, 0.3, 0.01), strict=True) if random.random() < rate]
        emb = random.normal(size=4).round(3).tolist()
        device = {"os": str(random.choice(["ios", "android"])), "screen": {"width": int(random.integers(300, 900))}}
        label = 2 * ("gold" in tags) + emb[3] + 1.5 * (device["os"] == "ios") + random.normal() > 1.5
        row = {"tags": tags, "emb": emb, "device": device, "age": int(random.integers(18, 70)), "label": bool(label)}
        found.append(row | {name: None for place, name in enumerate(("tags", "emb", "device")) if at % 20 == place})
    return found


def by_hand(rows):
    columns = {f"tags:{tag}": [float(tag in (row["tags"] or ())) for row in rows] for tag in TAGS}
    columns |= {f"emb[{at}]": [row["emb"] and row["emb"][at] for row in rows] for at in range(4)}
    columns["device.os"] = [row["device"] and row["device"]["os"] for row in rows]
    columns["device.screen.width"] = [row["device"] and row["device"]["screen"]["width"] for row in rows]
    return pa.table(columns | {name: [row[name] for row in rows] for name in ("age", "label")})


def stored(rows, route, folder):
    table = pa.Table.from_pylist(rows)
    if route == "parquet":
        pq.write_table(table, folder / "in.parquet")
    elif route == "jsonl":
        lines = (json.dumps({name: cell for name, cell in row.items() if cell is not None}) for row in rows)
        (folder / "in.jsonl").write_text("\n".join(lines))
    return {"pandas": pd.DataFrame(rows), "polars": pl.from_arrow(table)}.get(route, folder / f"in.{route}")


@pytest.mark.parametrize("method", ["auto", "ig"])
@pytest.mark.parametrize("route", ["parquet", "jsonl", "pandas", "polars", "parts"])
def test_the_features_and_scores_are_those_of_the_flat_table(route, method, tmp_path):
    rows = records()
    corpus = in_partitions(pa.Table.from_pylist(rows), 9, table=True)
    found = fsspark.select(corpus if route == "parts" else read(stored(rows, route, tmp_path), table=True), method, 11)
    expected = fsspark.select(read(by_hand(rows), table=True), method, 11)
    assert set(found.features[:3]) == {"tags:gold", "emb[3]", "device.os"}
    assert found.features == expected.features
    assert found.scores == expected.scores
    for some in (rows, rows[:1], rows[1:2], rows[5:6]):
        assert (found.vectorise(some) != expected.vectorise(by_hand(some))).nnz == 0


def test_on_spark_with_a_vector(spark, tmp_path):
    from pyspark.ml.functions import array_to_vector

    rows = [row for row in records() if row["emb"]]
    frame = spark.read.parquet(str(stored(rows, "parquet", tmp_path)))
    frame = frame.withColumn("emb", array_to_vector("emb"))
    found = fsspark.select(fsspark.read(frame, table=True))
    expected = fsspark.select(read(by_hand(rows), table=True))
    assert found.scores == expected.scores
    found.transform(frame).write.parquet(f"{tmp_path}/out")
    vectors = [row.features.toArray().tolist() for row in spark.read.parquet(f"{tmp_path}/out").collect()]
    assert sorted(vectors) == sorted(expected.vectorise(by_hand(rows)).toarray().tolist())


@pytest.mark.parametrize("name", ["emb.parquet", "lists.parquet", "lists.jsonl"])
def test_every_command_on_the_cases(cli, name):
    path = CASES / "serving" / name
    run = cli("select", path, "--table").folder
    selection = fsspark.load(run).selection
    assert any(feature.startswith("emb[") for feature in selection.features)
    frame = pd.read_json(path, lines=True) if name.endswith("jsonl") else pd.read_parquet(path)
    written = pd.read_parquet(cli("transform", path, "--selection", run).folder / "vectors.parquet")
    assert sum(own["values"].sum() for own in written["features"]) == selection.vectorise(frame).sum()
    assert cli("rescore", path, "--table").manifest["selected"] == len(selection)
    assert cli("evaluate", path, "--table", "-m", "ig", "-k", 2, "--folds", 2).manifest["evaluation"]["recommendation"]


def test_a_column_is_kept_if_any_of_its_features_is():
    frame = pd.DataFrame(records())
    label = frame.pop("label")
    assert set(ColumnSelector(k=3).fit(frame, label).get_feature_names_out()) == {"tags", "emb", "device"}
    selection = fsspark.select(read(frame.assign(label=label), table=True, exclude=["device.os", "emb"]), k=1)
    assert list(selection.keep_columns(frame)) == ["tags"]
    assert FeatureVectorizer(k=3, values="woe").fit(frame, label).transform(frame).shape == (600, 3)


def test_a_map_a_ragged_list_and_a_value_of_one_row_are_left_out(cli, tmp_path):
    table = pa.Table.from_pylist(
        [row | {"tags": [*(row["tags"] or ()), f"secret{at}"]} for at, row in enumerate(records())]
    )
    table = table.append_column("pairs", pa.array([[("a", 1)]] * 600, pa.map_(pa.string(), pa.int64())))
    table = table.append_column("visits", pa.array([[1.0] * (1 + at // 300) for at in range(600)]))
    (tmp_path / "in").mkdir()
    for half in range(2):
        pq.write_table(table[300 * half : 300 * half + 300], tmp_path / "in" / f"{half}.parquet")
    folder = cli("select", tmp_path / "in", "--table").folder
    reasons = {row["feature"]: row["reason"] for row in rows_of(folder / "columns.parquet")}
    assert reasons["pairs"] == "it holds a map"
    assert reasons["visits"] == "it holds lists of numbers that differ in length"
    assert [name for name in reasons if "secret" in name or name.startswith("visits[")] == []


@pytest.mark.parametrize("change", [{"emb": [1.0, 2.0]}, {"device": {"system": "ios"}}])
def test_a_selected_field_or_position_that_is_gone_is_refused(change):
    selection = fsspark.select(read(pd.DataFrame(records()), table=True))
    with pytest.raises(fsspark.InputError, match="lacks the selected"):
        selection.vectorise([records(4)[3] | change])


@pytest.mark.parametrize("odd", ["", "gold", [1], {"gold": 1}])
def test_a_row_without_a_list_never_changes_the_tags_of_another(odd):
    selection = fsspark.select(read(pd.DataFrame(records()), table=True), k=1, include="tags:gold")
    rows = [{"tags": [" gold"]}, {"tags": []}, {"tags": None}]
    assert selection.vectorise(rows).toarray().tolist() == [[1], [0], [0]]
    assert selection.vectorise(rows[1:]).nnz == 0
    for batch in ([*rows, {"tags": odd}], [{"tags": odd}]):
        with pytest.raises(fsspark.InputError, match="held lists of strings"):
            selection.vectorise(batch)


def test_infinity_and_a_quoted_number_are_numbers_in_a_json_list(tmp_path):
    lists = ["[1, Infinity]", '["2.5", 3]', "[4, 5]", "[6, 7]"]
    lines = [f'{{"emb": {cell}, "label": {at % 2}}}' for at, cell in enumerate(lists)]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    selection = fsspark.select(read(tmp_path / "in.jsonl", table=True), "ig", include=["emb[0]", "emb[1]"])
    assert selection.bins[0].numbers == (1, 2.5, 4, 6)
    assert selection.df == [4, 4]
