"""Every method, strategy and command gives on Spark, and on Spark Connect, what it gives embedded."""

from pathlib import Path

import numpy as np
import pytest

from fsspark.methods.registry import METHODS
from fsspark.methods.search.strategies import STRATEGIES
from tests.contract import client
from tests.support import EIGHT, random_corpus, random_table, reviews, rows_of, write_csv

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    (header, rows) = random_table(1, rows=120)
    numbers = np.random.default_rng(0).normal(size=len(rows)).round(3)
    rows = [[number + (row[-1] == "c0"), *row] for number, row in zip(numbers, rows, strict=True)]
    documents = [(labels[0], text) for labels, text in random_corpus(0, documents=60)]
    frame = reviews(0, 200).assign(w=np.arange(200) % 7 / 3, day=np.arange(200) // 2, who=np.arange(200) % 30)
    frame.to_parquet(folder / "mixed.parquet")
    return {
        "mixed": folder / "mixed.parquet",
        "terms": write_csv(folder / "terms.csv", documents),
        "table": write_csv(folder / "table.csv", rows, ["x", *header]),
        "iv": write_csv(folder / "two.csv", [[*row[:-1], row[-1] == "c0"] for row in rows], ["x", *header]),
    }


STEERING = {"terms": {"include": ["T03"], "ban": ["t00"]}, "table": {"include": ["f3"], "ban": ["f1"]}}
KINDS = [
    (name, kind.replace("tables", "table"))
    for name, method in METHODS.items()
    for kind in method.kinds
    if (name, kind) not in (("permutation", "terms"), ("boruta", "terms")) and kind != "tables with text"
]


def both(on_spark, *arguments, **options):
    return client.api(None, *arguments, **options), on_spark(client.api, *arguments, **options)


@pytest.mark.parametrize(("method", "kind"), KINDS)
def test_every_method(on_spark, inputs, method, kind):
    options = {"reading": {"table": kind == "table"}, **STEERING[kind]}
    options |= {"model": "forest", "classifier_option": "n_estimators=5"} if METHODS[method].fits else {}
    options |= {"folds": 2} if METHODS[method].takes("folds") else {}
    embedded, found = both(on_spark, "select", inputs.get(method, inputs[kind]), method, 4, **options)
    assert embedded == found
    assert found.features[0] == STEERING[kind]["include"][0].lower()
    assert STEERING[kind]["ban"][0] not in found.features


@pytest.mark.parametrize("method", ["ig", "chi2", "mrmr", "jmi", "cmim", "least-squares"])
def test_text_beside_columns_with_weights(on_spark, inputs, method):
    reading = {"table": True, "text": "review", "exclude": ["title", "day", "who"], "weight_column": "w"}
    embedded, found = both(on_spark, "select", inputs["mixed"], method, 4, reading=reading)
    assert embedded == found
    assert {"stars", "review:love"} <= set(found.features)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy(on_spark, inputs, strategy):
    embedded, found = both(on_spark, "search", inputs["table"], strategy, reading={"table": True}, **STEERING["table"])
    assert embedded == found
    assert embedded.tables["history"] == found.tables["history"]
    assert found.features[0] == "f3"
    assert "f1" not in found.features


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("select", ("mst", 5), {"memory": 0.008, "tree": True}),
        ("search", ("genetic",), {"evaluator": "rows", "population": 8, "generations": 1}),
        ("search", ("greedy",), {"evaluator": "rows", "measure": "inconsistency", "max_features": 2}),
        ("search", ("greedy",), {"evaluator": "subsets", "max_features": 2}),
    ],
)
def test_work_that_stays_on_the_workers(on_spark, inputs, name, arguments, options):
    embedded, found = both(on_spark, name, inputs["terms"], *arguments, **options)
    assert embedded == found


def stored(manifest):
    folder = Path(manifest["run"])
    keys = {"cells": ["feature", "category"], "history": ["step"], "vectors": ["id"]}
    keys["periods"] = ["feature", "period"]
    tables = {
        path.stem: rows_of(path, *keys.get(path.stem, ())) for path in folder.glob("*.parquet") if path.stem != "groups"
    }
    texts = {
        path.name: path.read_text()
        for path in folder.iterdir()
        if path.suffix == ".csv" or path.name in ("counts.json", "summary.json")
    }
    return tables, texts, {key: manifest.get(key) for key in ("documents", "categories", "features", "warnings")}


@pytest.mark.parametrize(
    "words",
    [
        "score {terms}",
        "select {terms} --examples 2",
        "select {table} --table -k auto",
        "evaluate {terms} --test {terms} -m ig -k 3",
        "evaluate {table} --table -m auto -k 2 --folds 2 --metric auc",
        "select {mixed} --table --text-column title --text-column review --feature-group look=colour,size -k 12 "
        "--weight-column w --time-column day --group-column who",
        "score {mixed} --text-column review --weight-column w",
        "transform {numbered} --selection {fitted}",
        "demo",
    ],
    ids=lambda words: " ".join(words.split()[:2]),
)
def test_every_command(on_spark, inputs, tmp_path, words):
    numbered = write_csv(tmp_path / "new.csv", [(at, f"t0{at} twin") for at in range(9)], ("id", "text"))
    client.command(None, "select", inputs["terms"], "-o", tmp_path / "fitted")
    words = [word.format(**inputs, numbered=numbered, fitted=tmp_path / "fitted") for word in words.split()]
    (_, embedded) = client.command(None, *words, "-o", tmp_path / "a")
    (status, found) = on_spark(client.command, *words, "-o", tmp_path / "b")
    assert status == 0, found
    assert stored(found) == stored(embedded)
    assert embedded["engine"] == "embedded"
    assert found["engine"] in ("spark", "connect")
    assert found["spark"]["executors"] > 0


def test_each_continues_what_the_other_stored(on_spark, inputs, tmp_path):
    inbox = tmp_path / "in"
    out = tmp_path / "out"
    engines = [lambda *words: client.command(None, *words)[1], lambda *words: on_spark(client.command, *words)[1]]
    for day in range(3):
        for name in (day, day + 1):
            if not (inbox / f"{name}.csv").exists():
                write_csv(inbox / f"{name}.csv", [(labels[0], text) for labels, text in random_corpus(name)])
        (inbox / f"{day - 1}.csv").unlink(missing_ok=True)
        night = engines[day % 2]("rescore", inbox, "-o", out)
        assert night["files"]["reused"] == (day > 0)
        assert stored(night) == stored(engines[0]("select", inbox, "-m", "ig-round-robin", "-o", tmp_path / "full"))
        assert stored(engines[1 - day % 2]("select", out, "-o", tmp_path / "again")) == stored(night)
    assert [run["latest"] for run in engines[1]("rollback", out)] == [False, True, False]
    search = ("search", inputs["terms"], "--strategy", "greedy", "--evaluator", "driver")
    whole = engines[0](*search, "-o", tmp_path / "whole")
    for first in (0, 1):
        engines[first](*search, "--max-evaluations", 20, "-o", tmp_path / str(first))
        resumed = engines[1 - first](*search, "--resume", "-o", tmp_path / str(first))
        assert resumed["search"] == whole["search"]
        assert "Resuming from 20 evaluated subsets." in resumed["notes"]


def test_a_connect_server_that_keeps_no_blocks(without_persist, inputs, tmp_path):
    for arguments, options in (
        (("select", inputs["terms"], "mrmr", 4), {}),
        (("select", inputs["table"], "auto", 4), {"reading": {"table": True}}),
        (("search", inputs["terms"], "greedy"), {"evaluator": "rows", "max_features": 1}),
    ):
        embedded, found = both(without_persist, *arguments, **options)
        assert embedded == found
    status, night = without_persist(client.command, "rescore", inputs["terms"], "-o", tmp_path / "a")
    assert status == 0, night
    assert stored(night) == stored(
        client.command(None, "select", inputs["terms"], "-m", "ig-round-robin", "-o", tmp_path / "b")[1]
    )
    test_dataframes(without_persist)


def test_dataframes(on_spark):
    scores, vectors = on_spark(client.frames, EIGHT)
    assert scores == pytest.approx({"bank": 8, "goal": 4.8, "loan": 8 / 3, "team": 2, "rain": 0, "the": 0, "win": 0})
    assert vectors == [[0, 2], [0, 1], [0, 1], [0, 0], [1, 0]]


def test_blocks_go_where_they_are_sent(on_spark):
    places = [(at, [100_000 * n for n in range(at, 11, 7)]) for at in range(7)]
    assert on_spark(client.blocks) == client.blocks(None) == (list(range(11)), places, 55 * (5 << 20))


def test_a_refusal_on_a_worker_is_a_refusal(on_spark, tmp_path):
    status, error = on_spark(
        client.command, "select", write_csv(tmp_path / "in.csv", [*EIGHT, ("short",)]), "-o", tmp_path / "out"
    )
    assert status == 2
    assert "in.csv, line 10" in error


def test_input_on_a_file_system_of_hadoops(on_spark, mount, tmp_path):
    for at in range(2):
        write_csv(mount / "contract" / "deep" / f"{at}.csv", EIGHT[at::2])
    for path in ("viewfs://test/data/contract", "viewfs://test/data/contract/**/*.csv"):
        assert on_spark(client.api, "select", path, "chi2", 2).scores == [8, 4.8]
    status, found = on_spark(client.command, "select", mount / "contract", "-o", f"viewfs://test/data/{tmp_path.name}")
    assert found["engine"] == "spark" if status == 0 else "Spark Connect cannot write to viewfs:" in found
