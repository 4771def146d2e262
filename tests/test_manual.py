"""The examples in the manual, run as they are written."""

import re
import shlex

import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import fsspark
from fsspark.cli import main
from tests.support import EIGHT, ROOT, write_csv


def run_page(page, kinds=("sh", "python"), **names):
    for kind, block in re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.S):
        if kind == "python" and kind in kinds:
            exec(block, names)
        elif kind in kinds:
            assert main([*shlex.split(block.replace("\\\n", ""))[1:], "--engine", "embedded"]) == 0
    return names


def test_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "tickets.csv", EIGHT, ("queue", "body"))
    with pytest.warns(fsspark.FsSparkWarning, match="all are kept"):
        names = run_page("README.md", ["python"])
    assert (names["selection"].features[0], names["matrix"].nnz) == ("bank", 1)


@pytest.mark.slow
def test_the_tutorial(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in ("newsgroups/train.parquet", "newsgroups/test.parquet", "business/telco.csv"):
        (tmp_path / (data / path).name).symlink_to(data / path)
    names = run_page("docs/tutorial.md")
    advice = [fsspark.load(out).manifest["evaluation"]["recommendation"] for out in ("news-trial", "churn-trial")]
    assert [(some["method"], some["k"]) for some in advice] == [("ig-round-robin", 3000), ("auto", 3)]
    assert (names["subject"], "geb" in names["terms"].features) == ("sci.space", False)
    assert roc_auc_score(names["left"], names["risk"]) > 0.8


def test_adding_a_method_and_a_format(cli, tmp_path, monkeypatch):
    from fsspark.data.readers import fasttext, formats
    from fsspark.methods import registry

    monkeypatch.setitem(registry.METHODS, "rare", None)  # so that both entries are removed afterwards
    monkeypatch.setitem(formats.FORMATS, "notes", None)
    run_page("docs/architecture.md", ["python"], **vars(registry) | vars(fasttext) | vars(formats) | {"pa": pa})
    (tmp_path / "in.notes").write_text("a: x y\na: x y\nb: x z\nb: x y z\n")
    assert fsspark.load(cli("select", tmp_path / "in.notes", "-m", "rare", "-k", 2).folder).selection.features == [
        "z",
        "y",
    ]
