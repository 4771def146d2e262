"""The examples in the manual, run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import fsspark
from fsspark.cli import main
from fsspark.data.nested import sources
from fsspark.data.readers import fasttext, formats
from fsspark.data.readers.formats import FORMATS
from fsspark.methods import registry
from fsspark.methods.method import best_of
from fsspark.methods.ranking import univariate
from fsspark.methods.registry import METHODS
from fsspark.options import SPECS
from fsspark.rescoring import guards
from fsspark.table import screens
from fsspark.table.screens import SCREENS
from tests.support import CASES, EIGHT, ROOT, read, write_csv


def run_page(page, kinds=("sh", "python"), **names):
    for kind, block in re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.S):
        if kind == "python" and kind in kinds:
            exec(block, names)
        elif kind == "toml":
            Path("reviews.toml").write_text(block)
        elif kind in kinds:
            assert main([*shlex.split(block.replace("\\\n", ""))[1:], "--engine", "embedded"]) == 0
    return names


def test_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "tickets.csv", EIGHT, ("queue", "body"))
    with pytest.warns(fsspark.FsSparkWarning, match="all are kept"):
        names = run_page("README.md", ["python"])
    assert names["selection"].features[0] == "bank"
    assert names["matrix"].nnz == 1


@pytest.mark.slow
def test_the_tutorial(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in ("newsgroups/train.parquet", "newsgroups/test.parquet", "business/reviews.parquet"):
        (tmp_path / (data / path).name).symlink_to(data / path)
    names = run_page("docs/tutorial.md")
    advice = [fsspark.load(out).manifest["evaluation"]["recommendation"] for out in ("news-trial", "liked-trial")]
    assert [(some["method"], some["k"]) for some in advice] == [("auto", 3000), ("auto", 300)]
    assert names["subject"] == "sci.space"
    assert "geb" not in names["terms"].features
    assert names["accuracy"] > 0.75
    assert fsspark.load("liked").selection.features[0] == "Rating"
    assert roc_auc_score(names["liked_later"], names["chance"]) > 0.93


@pytest.mark.slow
def test_serving(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    customers = pd.read_csv(CASES / "serving" / "woe.csv").rename(columns={"label": "churn"})
    customers.assign(id=customers.index).to_parquet("customers.parquet")
    names = run_page("docs/serving.md", ["python"], spark=spark, folder=tmp_path)
    expected = names["matrix"].toarray()
    assert names["scored"].sort_values("id").drop(columns="id").to_numpy() == pytest.approx(expected)
    assert [
        list(row.features) for row in spark.read.parquet(f"{tmp_path}/scored").sort("id").collect()
    ] == expected.tolist()
    assert names["log_odds"] == pytest.approx(names["scorecard"].decision_function(names["inputs"]))
    assert names["chances"] == pytest.approx(names["scorecard"].predict_proba(names["inputs"]))


@pytest.fixture
def extended(monkeypatch):
    """Runs the examples of the architecture page, and takes what they add away again."""
    for table, name in ((METHODS, "rare"), (SPECS, "at_least"), (FORMATS, "notes"), (SCREENS, "negative")):
        monkeypatch.setitem(table, name, None)
    monkeypatch.setattr(guards, "GUARDS", list(guards.GUARDS))
    monkeypatch.setattr(sources, "SOURCES", list(sources.SOURCES))
    modules = (univariate, registry, fasttext, formats, screens, guards, sources)
    names = {name: own for module in modules for name, own in vars(module).items()}
    run_page("docs/architecture.md", ["python"], **names, best_of=best_of)


def test_adding_a_method_and_a_format(extended, cli, refused, tmp_path, capsys):
    (path := tmp_path / "in.notes").write_text("a: x y w\na: x y w\nb: x z\nb: x y z w\n")
    done = cli("select", path, "-m", "rare", "-k", 2, "--at-least", 3)
    assert fsspark.load(done.folder).selection.features == ["w", "y"]
    assert done.manifest["options"]["at_least"] == 3
    assert fsspark.select(read(path), "rare", 1).features == ["z"]
    assert fsspark.select(read(path), "rare", 1, at_least=4).features == ["x"]
    assert "applies to 'rare'" in refused("select", path, "--at-least", 3)
    with pytest.raises(SystemExit):
        main(["select", "--help-all"])
    assert re.search(r"--at-least N +rare: fewest.*keep the rarest +rare", capsys.readouterr().out, re.S)


def test_adding_a_screen_and_a_guard(extended, cli, tmp_path):
    path = write_csv(tmp_path / "in.csv", [("a", -1, 1), ("a", 2, 1), ("", 2, 2), ("b", 3, 2)], ("label", "x", "y"))
    done = cli("rescore", path, "--table", "-m", "ig")
    assert "Left out 'x' (has negative values)" in done.err
    assert done.manifest["stopped_by_guards"] == ["Some documents have no label."]


def test_adding_a_source_of_features(extended):
    stays = [[("nights", at % 7)] * (1 + at % 2) for at in range(60)]
    table = pa.table({"extras": pa.array(stays, pa.map_(pa.string(), pa.int64())), "label": [*"ab"] * 30})
    found = fsspark.select(read(table, table=True))
    assert found.features == ["extras.size"]
    assert found.vectorise(table[:2], "raw").toarray().tolist() == [[1], [2]]


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


@pytest.mark.slow
def test_the_api_reference_has_the_parameters_and_the_examples(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "api_reference.py", tmp_path], check=True)
    section = (tmp_path / "fsspark.html").read_text().partition('<section id="select">')[2].partition("</section>")[0]
    assert "Parameters" in section
    assert "Examples" in section
