import csv
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

import fsspark
from fsspark.cli import main
from fsspark.cli.arguments import parse
from fsspark.errors import InputError
from fsspark.options import SPECS, flag
from scripts import options_page
from tests.support import EIGHT, ROOT, TENNIS, TENNIS_HEADER, read, rows_of, write_csv


def test_a_run_folder(cli, eight, tmp_path):
    done = cli("select", eight, "-m", "chi2-max", "-k", 2)
    manifest = done.manifest
    assert (tmp_path / "out" / "LATEST").read_text().strip() == done.folder.name
    assert json.loads((done.folder / "manifest.json").read_text()) | {"run": str(done.folder)} == manifest
    expected = {"format_version": 1, "command": "select", "documents": 8, "rejected": {}, "features": 7, "warnings": []}
    assert {key: manifest[key] for key in expected} == expected
    assert manifest["spark"] == {"version": version("pyspark"), "master": "embedded", "executors": 0}
    assert manifest["engine"] == "embedded"
    assert manifest["options"]["k"] == 2
    assert list(csv.reader((done.folder / "selection.csv").open())) == [
        ["rank", "feature", "score", "df", "category"],
        ["1", "bank", "8.0", "4", "money"],
        ["2", "goal", "4.8", "3", "sport"],
    ]
    team = [
        [row[key] for key in ("category", *"abcd")]
        for row in rows_of(done.folder / "cells.parquet")
        if row["feature"] == "team"
    ]
    assert team == [["money", 1, 3, 3, 1], ["sport", 3, 1, 1, 3]]


def test_earlier_runs_serve_without_the_text(cli, refused, tmp_path):
    halves = [write_csv(tmp_path / f"{at}.csv", EIGHT[at::2]) for at in (0, 1)]
    runs = [cli("score", half, out=tmp_path / half.stem).folder for half in halves]
    for half in halves:
        half.unlink()
    done = cli("select", runs[0], tmp_path / "1", "-m", "chi2", "-k", 2, plain=True)
    assert re.search(r"bank +8\.0000 +4 +money.*goal +4\.8000.*from 8 documents in 2 categories", done.out, re.S)
    assert "needs the documents" in refused("select", runs[0], "-m", "mrmr")
    assert "another --label-column" in refused("select", runs[0], "--label-column", "text")
    assert "other tokeniser options" in refused("select", runs[0], "--ngrams", 2)


def test_users_text_stays_text_in_the_sheet_and_the_terminal(cli, tmp_path):
    rows = [{"label": label, "text": [token]} for label, token in (("=1+1", "@SUM(A1)"), ("[red]\x1b[2J", "-2,\n"))] * 2
    (tmp_path / "in.json").write_text(json.dumps(rows))
    done = cli("select", tmp_path / "in.json", "-m", "ig", plain=True)
    assert "\x1b" not in done.out
    assert "[red]\\x1b[2J" in done.out
    with open(f"{fsspark.load(tmp_path / 'out').path}/selection.csv", newline="") as file:
        assert [(row[1], row[4]) for row in csv.reader(file)][1:] == [
            ("'-2,\n", "[red]\\x1b[2J"),
            ("'@SUM(A1)", "'=1+1"),
        ]


@pytest.mark.parametrize(("values", "expected"), [("count", [0, 2]), ("binary", [0, 1]), ("tfidf", [0, 1])])
def test_transform(spark, cli, tmp_path, values, expected):
    path = write_csv(
        tmp_path / "in.csv", [(f"{at:03}", *row) for at, row in enumerate(EIGHT)], ("doc.id", "label", "body")
    )
    fitted = cli("select", path, "--text-column", "body", "-m", "chi2", "-k", 2).folder
    done = cli("transform", path, "--selection", fitted, "--values", values, out=tmp_path / "vectors")
    frame = spark.read.parquet(str(done.folder / "vectors.parquet"))
    assert frame.columns == ["doc.id", "label", "features"]
    assert frame.schema["features"].metadata["ml_attr"]["num_attrs"] == 2
    vectors = {row[0]: row.features.toArray().tolist() for row in frame.collect()}
    assert len(vectors) == 8
    assert vectors["000"] == expected
    assert vectors["003"] == [0, 0]


def test_tfidf_equals_scikit_learns(eight):
    from sklearn.feature_extraction.text import TfidfVectorizer

    selection = fsspark.select(read(eight), k=5)
    texts = [text for _, text in EIGHT]
    expected = TfidfVectorizer(vocabulary=selection.features, sublinear_tf=True).fit_transform(texts)
    assert selection.vectorise(texts, "tfidf").toarray() == pytest.approx(expected.toarray())


def test_transform_of_a_table_and_of_sparse_features(spark, cli, refused, tmp_path):
    def vectors(path, fitted):
        folder = cli("transform", path, "--selection", fitted, out=tmp_path / "vectors").folder
        return [
            row.features.toArray().tolist() for row in spark.read.parquet(str(folder / "vectors.parquet")).collect()
        ]

    fitted = cli("select", write_csv(tmp_path / "in.csv", TENNIS, TENNIS_HEADER), "--table", "-m", "ig", "-k", 2).folder
    new = write_csv(tmp_path / "new.csv", [("High", "Sunny"), ("", "Snow")], ("humidity", "Outlook"))
    assert vectors(new, fitted) == [[2, 0], [4, 2]]
    assert "lacks the selected column" in refused(
        "transform", write_csv(new, [("High", 1)], ("Humidity", "x")), "--selection", fitted
    )
    (tmp_path / "in.svm").write_text("a 5:2.5 9:1\na 5:-1\nb 9:3\nb 1:1\n")
    fitted = cli("select", tmp_path / "in.svm", "--no-table").folder
    assert vectors(tmp_path / "in.svm", fitted) == [[2.5, 1], [-1, 0], [0, 3], [0, 0]]


def test_demo_ends_by_naming_its_report(cli):
    lines = cli("demo", plain=True).out.splitlines()
    assert any(re.search(r"logger .* logging", line) for line in lines)
    with open(lines[-1].removeprefix("Report: "), encoding="utf-8") as report:
        assert "asyncio" in report.read()


def test_flags_win_over_the_configuration(tmp_path):
    (tmp_path / "c.toml").write_text(
        'input = "a.csv"\noutput = "o"\nmin-df = 5\nk = 7\ntable = true\nconf = {a = true}\n'
    )
    _, inputs, out, options = parse(
        ["select", "--config", str(tmp_path / "c.toml"), "--percent", "3", "--no-table", "--conf", "b=2"]
    )
    assert inputs == ["a.csv"]
    assert out == "o"
    assert options.min_df == 5
    assert options.k is None
    assert options.percent == 3
    assert not options.table
    assert options.conf == ("a=true", "b=2")
    (tmp_path / "c.toml").write_text("mindf = 5")
    with pytest.raises(InputError, match=r"unknown key 'mindf'\. Did you mean 'min-df'"):
        parse(["select", "--config", str(tmp_path / "c.toml")])


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.toml")), ids=lambda path: path.name)
def test_the_example_configurations_parse(path):
    assert parse([path.stem, "in", "-o", "out", "--config", str(path)]).options.label_column


def test_the_page_of_options_is_current_and_whole():
    text = (ROOT / "docs" / "options.md").read_text()
    assert text == options_page.page(), "Run scripts/docs."
    assert [name for name in SPECS if f"`{flag(name)}`" not in text] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-k", 0], "-k must be at least 1"),
        (["-k", "ten"], "whole number"),
        (["-k", 5, "--percent", 5], "one cut-off"),
        (["--threshold", "nan"], "finite"),
        (["--min-fd", 5], "Did you mean '--min-df'"),
        (["-m", "chi-max"], "Did you mean 'chi2-max'"),
        (["--p-value", 0.1], "only to chi2"),
        (["--encoding", "klingon"], "unknown"),
        (["--stem", "klingon"], "english"),
        (["--token-pattern", "("], "regular expression"),
        (["--threshold", 99], "passes the cut-off"),
    ],
)
def test_bad_options(refused, eight, options, message):
    assert message in refused("select", eight, *options)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("selct", "Did you mean 'select'"),
        ("select -m chi-max", "Did you mean 'chi2-max'"),
        ("search", "Give --strategy"),
        ("evaluate -m ig,mrrm", "Did you mean 'mrmr'"),
        ("rescore --window soon", "hours, days or weeks"),
        ("rescore --window 1d --window-by modified --format catalog", "dated by its partitions"),
        ("transform", "with --selection"),
        ("transform --selection out --sample 0.5", "keeps every record"),
    ],
)
def test_bad_options_are_refused_before_spark_starts(monkeypatch, capsys, words, message):
    monkeypatch.setattr("fsspark.engines.spark.session.session_for", lambda _: pytest.fail("Spark was started"))
    assert main([*words.split(), "in.csv", "-o", "out", "--engine", "spark"]) == 2
    assert message in capsys.readouterr().err


def test_help_and_stored_selections_need_no_spark():
    code = f"""
import sys, contextlib, fsspark, fsspark.cli
with contextlib.suppress(SystemExit):
    fsspark.cli.main(["select", "--help"])
run = fsspark.load({str(ROOT / "tests" / "fixtures" / "v1" / "out")!r})
print(run.selection.vectorise(["goal"]).nnz, "pyspark" in sys.modules)
"""
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--min-df" in out
    assert out.splitlines()[-1] == "1 False"


@pytest.mark.parametrize(
    ("words", "status", "errors"), [("select", 0, 0), ("select --json", 0, 0), ("rescore --min-documents 9", 3, 2)]
)
def test_a_reader_that_leaves_early_changes_no_status(eight, tmp_path, words, status, errors):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fsspark", *words.split(), eight, "-o", tmp_path / "out"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert done.returncode == status
    assert done.stderr.lower().count("error") == errors


def test_a_command_does_not_import_pandas_but_can(eight, tmp_path):
    code = """
import sys, pyarrow, fsspark.cli
fsspark.cli.run()
print("pandas" in sys.modules, pyarrow.table({"a": [1, 2]}).to_pandas()["a"].sum())
"""
    words = [sys.executable, "-c", code, "select", eight, "-o", tmp_path / "out"]
    imported, total = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()[-2:]
    assert total == "3"
    assert imported == "False" or version("pyarrow").startswith("15.")  # that one looks for pandas again


def test_the_callers_session_is_left_alone(spark, eight, tmp_path):
    before = spark.sql("SET").collect()
    assert main(["select", str(eight), "-o", str(tmp_path / "out"), "--quiet"]) == 0
    assert spark.sql("SET").collect() == before
