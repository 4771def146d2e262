"""A run sees one input, or gives no result."""

import os

import pytest

import fsspark
from fsspark.data.corpus import Corpus
from tests.support import EIGHT, TENNIS, TENNIS_HEADER, read, write_csv


def append(path):
    path.write_bytes(path.read_bytes() + path.read_bytes().split(b"\n", 1)[1])


def cut(path):
    path.write_bytes(path.read_bytes()[:-25])


def replace_alike(path):
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"a", b"o").replace(b"lobel", b"label").replace(b"closs", b"class"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def after_the_first_pass(monkeypatch):
    def arrange(change):
        first_pass = Corpus.first_pass

        def and_change(*arguments):
            monkeypatch.setattr(Corpus, "first_pass", first_pass)
            result = first_pass(*arguments)
            change()
            return result

        monkeypatch.setattr(Corpus, "first_pass", and_change)

    return arrange


@pytest.mark.parametrize("change", [append, cut, replace_alike, os.unlink])
@pytest.mark.parametrize(
    "command",
    [["select", "-m", "mrmr"], ["select", "--table"], ["search", "--strategy", "greedy"], ["rescore", "-m", "jmi"]],
    ids=str,
)
def test_a_file(refused, after_the_first_pass, tmp_path, command, change):
    path = write_csv(tmp_path / "in.csv", *((TENNIS, TENNIS_HEADER) if "--table" in command else (EIGHT * 3,)))
    after_the_first_pass(lambda: change(path))
    assert f"{path} changed while it was being read" in refused(*command, path)
    assert [file for file in (tmp_path / "refused").rglob("*") if file.is_file()] == []


def test_a_corpus_in_python_may_change_between_calls_but_not_within_one(after_the_first_pass, eight):
    corpus = read(eight)
    append(eight)
    assert fsspark.select(corpus, "mrmr", 2).documents == 16
    after_the_first_pass(lambda: append(eight))
    with pytest.raises(fsspark.InputError, match="changed while"):
        fsspark.select(corpus, "mrmr", 2)


def test_a_file_that_only_spark_can_reach(spark, refused, after_the_first_pass, mount):
    path = write_csv(mount / "growing" / "in.csv", EIGHT)
    after_the_first_pass(lambda: append(path))
    assert "in.csv changed" in refused("select", "viewfs://test/data/growing", "-m", "mrmr", engine="spark")


def test_a_catalog_table(spark, refused, after_the_first_pass):
    frame = spark.createDataFrame(EIGHT, ["label", "text"])
    frame.write.saveAsTable("growing")
    after_the_first_pass(lambda: frame.write.insertInto("growing"))
    assert "The table growing gave different rows" in refused(
        "select", "growing", "--format", "catalog", "-m", "mrmr", engine="spark"
    )


def test_a_dataframe_that_is_computed_at_random(spark):
    frame = spark.createDataFrame(EIGHT, ["label", "text"])
    frame = frame.selectExpr("label", "concat(text, ' ', reflect('java.util.UUID', 'randomUUID')) AS text")
    with pytest.raises(fsspark.InputError, match="different rows in two passes"):
        fsspark.select(fsspark.read(frame), "mrmr", 2)
