"""Files as users have them, through the command line."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors

import fsspark
from tests.support import EIGHT, rows_of, write_csv

RECORDS = [{"label": label, "text": text} for label, text in EIGHT]


def scores(done):
    return {row["feature"]: row for row in rows_of(done.folder / "scores.parquet")}


def assert_eight(counts):
    found = fsspark.select(counts, "chi2", 4)
    assert counts.totals.sizes == {"money": 4, "sport": 4}
    assert found.features == ["bank", "goal", "loan", "team"]
    assert found.scores == pytest.approx([8, 4.8, 8 / 3, 2])


def test_columns_are_matched_by_name(spark, tmp_path):
    first = write_csv(tmp_path / "a.csv", EIGHT[:3])
    second = write_csv(tmp_path / "b.csv", [row[::-1] for row in EIGHT[3:]], ("TEXT", "label"))
    assert_eight(fsspark.count(fsspark.read(spark, [first, second, first])))


def test_labels_that_differ_in_case(cli, tmp_path):
    path = write_csv(tmp_path / "in.csv", [("Spam", "a"), ("spam", "a"), (" spam ", "a"), ("ham", "a")])
    done = cli("score", path)
    assert done.manifest["categories"] == {"spam": 3, "ham": 1}
    assert done.manifest["warnings"] == []
    assert cli("score", path, "--no-fold-labels").manifest["categories"] == {"Spam": 1, "spam": 2, "ham": 1}
    assert cli("score", path, "--fold-labels").manifest["categories"] == {"spam": 3, "ham": 1}


def test_a_folder_for_each_class(cli, tmp_path):
    files = {
        "hot news/1.txt": "a b",
        "hot news/_2.txt": "a",
        "misc/3.txt": "",
        "misc/4": "b",
        "README": "a",
        ".DS_Store": "",
    }
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
    manifest = cli("score", tmp_path / "in").manifest
    assert manifest["documents"] == 4
    assert manifest["categories"] == {"hot news": 2, "misc": 2}
    assert [path.rpartition("/")[2] for path in manifest["skipped"]] == [".DS_Store", "README"]


@pytest.mark.parametrize("remote", [False, True])
def test_awkward_paths_and_globs(spark, tmp_path, mount, remote):
    folder = mount / "a b [1]" if remote else tmp_path / "a b [1]"
    base = "viewfs://test/data/a b [1]" if remote else folder
    write_csv(folder / "_100%20 {x}.csv", EIGHT[:2])
    write_csv(folder / "50%25 [y].csv", EIGHT[2:4])
    pq.write_table(pa.Table.from_pylist(RECORDS[4:6]), folder / "_p q.parquet")
    pq.write_table(pa.Table.from_pylist(RECORDS[6:]), folder / "p%41 [z].parquet")
    assert_eight(fsspark.count(fsspark.read(spark, [f"{base}/{path.name}" for path in folder.iterdir()])))
    assert fsspark.count(fsspark.read(spark, f"{str(base)[:-3]}*/5*.csv")).totals.documents == 2


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_partitioned_by_label(spark, mount, format):
    frame = spark.createDataFrame(
        [(label.replace("money", "m/n 007"), text) for label, text in EIGHT], ["label", "text"]
    )
    frame.write.partitionBy("label").save(str(mount / format), format)
    for path in (mount / format, f"viewfs://test/data/{format}"):
        counts = fsspark.count(fsspark.read(spark, path))
        assert counts.totals.sizes == {"m/n 007": 4, "sport": 4}
        assert fsspark.select(counts, "chi2", 1).scores == [8]


def test_a_catalog_table(spark, refused):
    spark.createDataFrame(EIGHT, ["label", "text"]).write.saveAsTable("eight")
    assert_eight(fsspark.count(fsspark.read(spark, "eight", format="catalog")))
    assert "nine" in refused("score", "nine", "--format", "catalog", engine="spark")


def test_remote_files_stream_unchanged(spark, mount):
    text = "label,text\r\n" + "".join(f'{label},"{text.replace(" ", chr(10))}"\r\n' for label, text in EIGHT)
    for codec in ("utf-16", "utf-16-be"):
        (mount / f"{codec}.csv").write_bytes(text.encode(codec))
        assert_eight(fsspark.count(fsspark.read(spark, f"viewfs://test/data/{codec}.csv", encoding=codec)))
    (mount / "zipped.json.gz").write_bytes(gzip.compress(json.dumps(RECORDS, indent=900).encode(), 0))
    assert_eight(fsspark.count(fsspark.read(spark, "viewfs://test/data/zipped.json.gz")))
    with pytest.raises(fsspark.InputError, match="encoding="):
        fsspark.count(fsspark.read(spark, "viewfs://test/data/utf-16.csv"))


def test_libsvm_and_vectors_go_the_way_of_terms(spark, cli, tmp_path):
    (tmp_path / "in.libsvm").write_text("a 0:1 50000000:2\na 0:-3 7:0\nb 50000000:1 7:1\nb 7:1\n")
    done = cli("score", tmp_path / "in.libsvm", "--no-table")
    found = {name: (row["df"], row["chi2"]) for name, row in scores(done).items()}
    assert found == {"0": (2, 4), "7": (2, 4), "50000000": (2, 0)}
    rows = [("a", Vectors.dense(1, 0, 2)), ("a", Vectors.sparse(3, {0: 5})), ("b", Vectors.dense(0, 0, 1)), ("b", None)]
    corpus = fsspark.read(spark, spark.createDataFrame(rows, ["label", "features"]), table=False)
    selection = fsspark.select(corpus, "chi2", 2)
    assert selection.features == ["0", "2"]
    assert selection.scores == [4, 0]


def test_missing_text_and_labels(cli, tmp_path):
    rows = [("a", "x y"), ("a", None), ("b", ""), ("b", "y"), (None, "x"), (" ", "x")]
    pq.write_table(pa.table(list(zip(*rows, strict=True)), names=["label", "text"]), tmp_path / "in.parquet")
    done = cli("select", tmp_path / "in.parquet", "--min-df", 1)
    assert done.manifest["documents"] == 6
    assert done.manifest["unlabelled"] == 2
    assert scores(done)["x"]["df"] == 1
    assert scores(done)["x"]["chi2"] == pytest.approx(4 / 3)
    assert "Left out 2 document(s) that have no label" in done.err
    kept = cli("select", tmp_path / "in.parquet", "-m", "df")
    assert scores(kept)["x"]["df"] == 3
    assert kept.manifest["warnings"] == []


def test_the_label_column_must_be_the_same_in_every_record(refused, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "a", "label": "x", "category": "y"}\n{"text": "a", "category": "z"}')
    assert "'category', 'label'. Choose one with --label-column" in refused("score", tmp_path / "in.jsonl")


def test_no_label_column(cli, refused, tmp_path):
    path = write_csv(tmp_path / "in.csv", [(text,) for _, text in EIGHT], ("text",))
    assert scores(cli("select", path, "-m", "df"))["the"] == {"feature": "the", "df": 8}
    assert "no column 'label'; it has 'text'" in refused("select", path)


def test_several_labels_and_several_text_columns(cli, tmp_path):
    rows = [("x", "red", ""), ("x|y|x", "red", "blue"), ("y", "", "blue"), ("z", "grey", "")]
    path = write_csv(tmp_path / "in.csv", rows, ("labels", "title", "body"))
    done = cli("score", path, "--label-separator", "|", "--text-column", "title", "--text-column", "body")
    assert done.manifest["documents"] == 4
    assert scores(done)["red"]["df"] == 2
    red = {row["category"]: row["chi2"] for row in rows_of(done.folder / "cells.parquet") if row["feature"] == "red"}
    assert red == {"x": 4, "y": 0}
    assert scores(done)["red"]["chi2_avg"] == pytest.approx((2 * 4 + 2 * 0 + 4 / 3) / 5)


def test_skipped_records_are_accounted_for(cli, tmp_path):
    lines = [*map(json.dumps, RECORDS), "{broken", "[1]", "{broken too"]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    done = cli("score", tmp_path / "in.jsonl", "--on-bad-record", "skip")
    assert done.manifest["documents"] == 8
    assert done.manifest["rejected"] == {"invalid JSON": 2, "wrong type": 1}
    saved = json.loads((done.folder / "rejected.json").read_text())["records"]
    assert [own["at"] for own in saved] == list(range(9, len(lines) + 1))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("label,text\na,x\na,x\n", [], "only one class, 'a'"),
        ("label,text\n", [], "no documents"),
        ("", [], "no documents"),
        ("label,text\na,x\nb,y\n", [], "No term is left"),
        (
            "label,body\na,x\n",
            ["--text-column", "bdy"],
            "no column 'bdy'; it has 'label', 'body'. Did you mean 'body'?",
        ),
        ("topic,text\na,x\n", ["--label-column", "topc"], "it has 'text', 'topic'"),
        ("label,text,text\na,x,y\n", [], "two columns named 'text'"),
        ('label,text\na,"x\nb,y\n', [], "in.csv, line 2: a quote is never closed"),
        pytest.param(
            "label,text\n" + "".join(f"{at},x\n" for at in range(300)), [], "probably an identifier", id="ids"
        ),
        pytest.param(
            "label,text\n" + "".join(f"{at},x\n" for at in range(50_001)), [], "50,000 categories", id="limit"
        ),
    ],
)
def test_refusals(refused, tmp_path, content, options, message):
    (tmp_path / "in.csv").write_text(content)
    assert message in refused("select", tmp_path / "in.csv", *options)


def test_paths_that_cannot_be_used(cli, refused, eight, tmp_path):
    assert "does not exist" in refused("select", tmp_path / "absent.csv")
    assert "--format" in refused("select", __file__)
    assert "inside the input" in refused("select", tmp_path, out=tmp_path / "within")
    assert [path.name for path in tmp_path.iterdir()] == ["eight.csv"]
    done = cli("select", cli("select", eight).folder / "selection.csv", "--text-column", "feature")
    assert done.status == 2
    assert "overlap" in done.err


@pytest.mark.slow
def test_newsgroups_in_every_layout_gives_the_same_scores(cli, data, tmp_path):
    rows = pq.read_table(data / "newsgroups").to_pylist()
    write_csv(tmp_path / "in.csv", [(row["label"], row["text"]) for row in rows])
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for number, row in enumerate(rows):
        (tmp_path / "in" / row["label"]).mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / row["label"] / str(number)).write_bytes(row["text"].encode())
    expected = scores(cli("score", data / "newsgroups"))
    for name in ("in.csv", "in.jsonl", "in"):
        done = cli("score", tmp_path / name)
        assert done.manifest["documents"] == 18_846
        assert scores(done) == expected
