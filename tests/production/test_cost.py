"""What the default commands ask of Spark, by its event log."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support import ROOT, random_corpus

MEASURE = """
import contextlib, functools, json, sys
from scripts.benchmarks.cost import command, metered
with metered(4) as measure, contextlib.redirect_stdout(None):
    costs = [measure(functools.partial(command, *words, **options)) for *words, options in json.loads(sys.argv[1])]
print(json.dumps([cost._asdict() for cost in costs]))
"""


def floats(rows, columns, path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    frame.assign(id=np.arange(rows), label=frame["x0"] + random.normal(size=rows) > 0).to_parquet(path)
    return str(path)


@pytest.mark.slow
def test_the_passes_and_the_shuffle_follow_neither_the_rows_nor_the_columns(tmp_path):
    """It runs in a process of its own, since only a new session can be given an event log."""
    small = floats(100_000, 8, tmp_path / "small.parquet")
    tall = floats(1_000_000, 8, tmp_path / "tall.parquet")
    wide = floats(300, 1500, tmp_path / "wide.parquet")
    pd.DataFrame(random_corpus(0, 300), columns=["labels", "text"]).to_parquet(text := tmp_path / "text.parquet")
    table = {"table": True}
    runs = [("select", small, table), ("select", tall, table), ("select", wide, table), ("select", str(text), {})]
    runs += [("rescore", small, table), ("evaluate", small, table | {"methods": "ig", "sizes": 1, "folds": 3})]
    runs = [(name, path, str(tmp_path / f"out{at}"), options) for at, (name, path, options) in enumerate(runs)]
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, json.dumps(runs)], cwd=ROOT)
    of_small, of_tall, of_wide, of_text, of_rescore, of_evaluate = json.loads(printed)
    assert [own["passes"] for own in (of_small, of_tall, of_wide)] == [3, 3, 3]
    assert of_tall["shuffled"] <= 1.5 * of_small["shuffled"]
    assert of_text["passes"] <= 2
    assert of_rescore["passes"] <= 4
    assert of_evaluate["passes"] <= 8
