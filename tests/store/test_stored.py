"""What users have stored must open whole in every release. Never make a fixture again: add the next beside it."""

import json
import os
import pickle
import shutil
from contextlib import nullcontext
from datetime import timedelta
from unittest.mock import patch

import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from scipy.sparse import issparse

import fsspark
from fsspark.files import locate
from fsspark.stored_json import load_json, save_json
from fsspark.text.tokens import Tokeniser
from tests.support import EIGHT, ROOT, TENNIS, TENNIS_HEADER, read, rows_of, write_csv

V1, V2, V3, V4 = (ROOT / "tests" / "fixtures" / name for name in ("v1", "v2", "v3", "v4"))


def moved(state, old, new):
    """Makes a copy of a fixture's state name an input in another place."""
    file = locate(state)
    saved = json.loads(json.dumps(load_json(file)).replace(old, str(new)))
    save_json(file, saved, version=saved["format_version"])


@pytest.fixture
def out(tmp_path):
    """A rescore of the eight documents in two files, /tmp/fsspark-v1/a.csv and b.csv, with -m chi2 -k 3."""
    return shutil.copytree(V1 / "out", tmp_path / "out")


def test_a_run(spark, out):
    run = fsspark.load(out)
    assert run.manifest["documents"] == 8
    assert run.selection.features == ["bank", "goal", "loan"]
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
    assert done.manifest["files"] == {"counted": 2, "reused": 0, "dropped": 0}
    assert "made by an earlier version, so every file is counted again" in done.err
    assert fsspark.load(out).selection.scores == pytest.approx([8, 4.8, 8 / 3])


def test_a_checkpoint(cli, eight, tmp_path):
    shutil.copytree(V1 / "checkpoints", tmp_path / "out" / "checkpoints")
    done = cli("search", eight, "--strategy", "breadth-first", "--measure", "inconsistency", "--resume")
    assert "Resuming from 4" in done.err
    assert fsspark.load(done.folder).selection.features == ["bank"]


def test_an_old_checkpoint_whose_values_no_longer_hold_is_not_used(cli, tmp_path):
    shutil.copytree(V1 / "checkpoints", tmp_path / "out" / "checkpoints")
    path = write_csv(tmp_path / "other.csv", [*EIGHT, ("sport", "the bank")])
    done = cli("search", path, "--strategy", "breadth-first", "--measure", "inconsistency", "--resume")
    assert "its values no longer hold" in done.err
    assert "Resuming" not in done.err


def test_a_model(spark):
    frame = spark.createDataFrame([("goal goal loan",)], ["text"])
    assert PipelineModel.load(str(V1 / "model")).transform(frame).first().best.toArray().tolist() == [0, 2]


@pytest.mark.parametrize("name", ["manifest.json", "selection.json", "counts.json", "state.json"])
def test_an_unknown_version_is_refused(cli, out, eight, name):
    file = out / "runs" / fsspark.load(out).id / name
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    done = cli("select", out) if name == "counts.json" else cli("rescore", eight)
    assert done.status == 2
    assert "format version 99" in done.err
    assert "Upgrade" in done.err


def test_format_1_is_applied_by_its_own_token_rules_and_counted_again_by_todays(cli, out, tmp_path):
    assert fsspark.load(out).selection.vectorise(["go\u00adal"]).nnz == 0
    path = write_csv(tmp_path / "in.csv", [(label, f"{text} kredit\u00adkarte") for label, text in EIGHT])
    assert "kreditkarte" in fsspark.load(cli("rescore", path).folder).selection.features


def test_a_table_that_was_ranked_by_the_old_default_stays_on_it(cli, tmp_path):
    path = write_csv(tmp_path / "in.csv", TENNIS, TENNIS_HEADER)
    manifest = cli("rescore", path, "--table", "-m", "ig").folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"method": "ig"', '"method": null', 1))
    assert [cli("rescore", path, "--table", "-k", k).manifest["method"] for k in (2, 3)] == ["ig", "ig"]


def test_format_2(cli, eight, tmp_path):
    """Made as format 1's were, but with --emoji, and of a table with a date and a unit."""
    out = shutil.copytree(V2 / "out", tmp_path / "out")
    run = fsspark.load(out)
    assert run.selection.vectorise(["go\u00adal"]).toarray().tolist() == [[0, 1, 0]]
    assert run.selection.tokeniser.emoji
    assert fsspark.select(run.counts(), "chi2", 4).scores == pytest.approx([8, 4.8, 8 / 3, 2])
    done = cli("rescore", eight, "-m", "chi2", "-k", 3, "--emoji")
    assert done.manifest["documents"] == 8
    table = fsspark.Selection.load(V2 / "table-selection.json")
    assert table.vectorise([{"day": "20/01/2026", "size": "3 kg"}]).toarray().tolist() == [[1, 0]]
    shutil.copytree(V2 / "checkpoints", out / "checkpoints")
    assert (
        "Resuming from 4"
        in cli("search", eight, "--strategy", "breadth-first", "--measure", "inconsistency", "--resume").err
    )


def test_an_out_of_format_2_whose_latest_is_a_score_goes_on(cli, tmp_path):
    """A rescore of a.csv and b.csv, which had a term in one document and a rejected row; and then a score."""
    out = shutil.copytree(V2 / "out-after-score", tmp_path / "out")
    kept = write_csv(tmp_path / "in" / "a.csv", [*EIGHT[::2], ("sport", "the once"), ("secret-row",)])
    os.utime(kept, (10**9, 10**9))
    moved(next(out.glob("runs/*/state.json")), "/tmp/fsspark-v2/in/a.csv", kept)
    write_csv(tmp_path / "in" / "c.csv", [*EIGHT[1::2], ("sport", "once")])
    done = cli("rescore", tmp_path / "in", "-m", "chi2", "--on-bad-record", "skip")
    assert done.manifest["documents"] == 10
    assert "once" in fsspark.load(out).selection.features
    assert not any("secret-row" in (done.folder / name).read_text() for name in ("state.json", "rejected.json"))


def test_a_checkpoint_that_has_screened_columns(cli, tmp_path):
    """It has the empty set, each of the six columns alone, and all together. Two columns are now left out."""
    shutil.copytree(V2 / "table-checkpoints", tmp_path / "out" / "checkpoints")
    days = [(f"day {chr(97 + at)}", "x", *row) for at, row in enumerate(TENNIS)]
    path = write_csv(tmp_path / "days.csv", days, ("Day", "Kind", *TENNIS_HEADER))
    command = ("search", path, "--table", "--strategy", "breadth-first", "--measure", "information-gain")
    done = cli(*command, "--resume")
    afresh = cli(*command, out=tmp_path / "afresh")
    assert "Resuming from 5" in done.err
    assert rows_of(done.folder / "history.parquet", "step") == rows_of(afresh.folder / "history.parquet", "step")


def test_format_3(cli, tmp_path):
    """A rescore of the same two files without the rejected row. Its run lacks the term `once`, and its state has it."""
    out = shutil.copytree(V3 / "out", tmp_path / "out")
    counts = fsspark.load(out).counts()
    assert counts.min_df == 2
    assert fsspark.select(counts, "chi2", 1).scores == pytest.approx([9])
    kept = write_csv(tmp_path / "in" / "a.csv", [*EIGHT[::2], ("sport", "the once")])
    os.utime(kept, (10**9, 10**9))
    moved(next(out.glob("runs/*/state.json")), "/tmp/fsspark-v3/in/a.csv", kept)
    write_csv(tmp_path / "in" / "c.csv", [*EIGHT[1::2], ("sport", "once")])
    done = cli("rescore", tmp_path / "in", "-m", "chi2")
    assert done.manifest["files"]["counted"] == 2
    assert "once" in fsspark.load(out).selection.features


def test_a_tables_state_of_format_3(cli, tmp_path):
    """A rescore of the tennis table, twenty times over. Its replacement has every label the other way round."""
    shutil.copytree(V3 / "table-out", tmp_path / "out")
    flipped = [(*row[:-1], {"Yes": "No", "No": "Yes"}[row[-1]]) for row in TENNIS]
    assert cli("rescore", write_csv(tmp_path / "in.csv", flipped * 20, TENNIS_HEADER), "--table").status == 3


def test_pickled_estimators_of_version_2():
    terms, columns = (
        pickle.loads((V2 / "pickles" / f"{name}.pickle").read_bytes())
        for name in ("term-vectorizer", "column-selector")
    )
    assert terms.transform(["The bank, the BANK", "a goal"]).toarray().tolist() == [[1, 0, 0], [0, 1, 0]]
    assert "the" in terms.selection_.tokeniser.stop_words
    frame = pd.DataFrame(TENNIS, columns=TENNIS_HEADER).drop(columns="class")
    assert columns.transform(frame)[0].tolist() == ["Sunny", "High"]
    assert columns.selection_.vectorise(frame[:1]).toarray().tolist() == [[2, 0]]
    assert pickle.loads(pickle.dumps(columns)).selection_ == columns.selection_


def test_a_pipeline_of_version_2_and_its_model(spark):
    frame = spark.createDataFrame(EIGHT, ["label", "text"])
    for model in (Pipeline.load(str(V2 / "pipeline")).fit(frame), PipelineModel.load(str(V2 / "model"))):
        assert model.transform(frame).first().best.toArray().tolist() == [0, 2]


def test_codings_with_other_spellings_and_words():
    """Fitted by ig. The class changes after 20 of 50 rows, and `boat` is `A` in the last 10."""
    selection = fsspark.Selection.load(V3 / "meaning" / "selection.json")
    new = {
        "boat": ["3", "A"],
        "day": ["5 Jan 2020", "2020-02-08"],
        "plan": ["GOLD", "basic"],
        "ratio": [0, float("inf")],
    }
    found = (selection.vectorise(pd.DataFrame(new), values).toarray().T.tolist() for values in ("codes", "raw"))
    codes, raw = (dict(zip(selection.features, columns, strict=True)) for columns in found)
    assert codes == {"boat": [0, 2], "day": [0, 1], "plan": [1, 0], "ratio": [0, 1]}
    assert raw["ratio"] == [0, 48]


@pytest.fixture
def values():
    """The rows that version 0.3 was fitted on, and the vectors that it gave for them."""
    return pd.read_parquet(V4 / "values" / "rows.parquet"), json.loads((V4 / "values" / "vectors.json").read_text())


@pytest.mark.parametrize("kind", ["codes", "raw", "woe"])
def test_a_table_of_version_3_with_durations_long_codes_and_sentinels(values, kind):
    rows, vectors = values
    selection = fsspark.Selection.load(V4 / "values" / "table.json")
    assert selection.vectorise(rows, kind).toarray().tolist() == vectors[f"table {kind}"]


def test_a_selection_that_lacks_a_durations_unit_says_so(values):
    rows = values[0].astype({"wait": "timedelta64[us]"})
    with pytest.warns(fsspark.FsSparkWarning, match="'wait' was fitted without its unit"):
        fsspark.Selection.load(V4 / "values" / "table.json").vectorise(rows)


@pytest.mark.parametrize("name", ["feature-vectorizer", "term-vectorizer", "column-selector"])
def test_pickled_estimators_of_version_3(values, name):
    rows, vectors = values
    unread = {"feature-vectorizer": ["label"], "column-selector": ["label", "text", "wait"]}
    given = rows.drop(columns=unread[name]) if name in unread else rows["text"]
    found = pickle.loads((V4 / "values" / f"{name}.pickle").read_bytes()).transform(given)
    assert (found.toarray() if issparse(found) else found).tolist() == vectors[name]


def test_rescore_state_of_version_3(cli, values, tmp_path):
    rows, vectors = values
    out = shutil.copytree(V4 / "values" / "out", tmp_path / "out")
    assert fsspark.load(out).selection.vectorise(list(rows["text"])).toarray().tolist() == vectors["rescore"]
    (tmp_path / "in").mkdir()
    for name in "ab":
        rows[["label", "text"]].to_csv(tmp_path / "in" / f"{name}.csv", index=False)
    os.utime(tmp_path / "in" / "a.csv", (10**9, 10**9))
    moved(next(out.glob("runs/*/state.json")), "/tmp/fsspark-v4/in/a.csv", tmp_path / "in" / "a.csv")
    done = cli("rescore", tmp_path / "in", "-k", 6)
    assert done.manifest["files"] == {"counted": 2, "reused": 0, "dropped": 0}
    assert fsspark.load(out).selection == fsspark.select(read(tmp_path / "in"), "ig-round-robin", 6)
    assert cli("rescore", tmp_path / "in", "-k", 5).manifest["files"]["reused"] == 2


def test_counts_are_added_only_if_their_terms_are_alike(eight, tmp_path):
    new = fsspark.count(read(eight))
    with pytest.raises(fsspark.InputError, match="earlier version"):
        fsspark.load(V1 / "out").counts() + new
    for text, alike in (("bank", True), ("İADE", False)):
        with patch("fsspark.text.counting.tokeniser_of", lambda _: Tokeniser(rules=3)):
            old = fsspark.count(read(write_csv(tmp_path / "old.csv", [("money", text)])))
        with nullcontext() if alike else pytest.raises(fsspark.InputError, match="earlier version"):
            assert (old + new).totals.documents == 9


def test_a_table_of_format_5():
    """Fitted by ig on the same rows, with a sentinel, pooled names and a duration."""
    selection = fsspark.Selection.load(ROOT / "tests" / "fixtures" / "v5" / "table.json")
    rows = [{"tenure": -999, "name": "once 9", "wait": timedelta(0)}, {"tenure": 1, "name": "bob", "wait": "2h"}]
    assert selection.vectorise(rows).toarray().tolist() == [[3, 2, 0], [0, 1, 2]]
