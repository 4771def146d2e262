"""The small inputs in tests/cases, and other forms of the same faults."""

import bz2
import datetime
import json
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from pyarrow import orc

import fsspark
from tests.support import CASES, EIGHT, read, rows_of, write_csv

XYZ = {"x": 3, "y": 3, "z": 2}
POSITIONS = {"0": 3, "1": 3, "2": 2}
FOURS = {"money": 4, "sport": 4}


@pytest.mark.parametrize(
    ("words", "categories", "said"),
    [
        ("labels/multi-hot.jsonl", POSITIONS, "read as indicators"),
        ("labels/list-in-cell.csv", XYZ, ""),
        ("labels/column-per-label.csv --label-columns x,y,z", XYZ, ""),
        ("labels/one-and-one-point-zero", {"0": 4, "1": 4}, ""),
        ("labels/one-and-one-point-zero --no-fold-labels", {"0": 2, "0.0": 2, "1": 2, "1.0": 2}, ""),
        ("labels/one-and-one-point-zero --fold-labels", {"0": 4, "1": 4}, ""),
        ("labels/plus-one.libsvm", {"-1": 3, "1": 3}, ""),
        ("labels/minus-one.csv", {"-1": 3, "0": 4, "1": 4}, "--unlabelled=-1"),
        ("labels/minus-one.csv --unlabelled=-1", {"0": 4, "1": 4}, "Left out 3"),
        ("formats/backslash-quotes.csv --escape \\", {"money": 2, "sport": 2}, ""),
        ("formats/r-row-names.csv --table", {"n": 6, "y": 6}, "row name"),
        ("formats/no-header.data --table --columns age,plan,label", {"n": 6, "y": 6}, ""),
        ("formats/fasttext.txt", XYZ, ""),
        ("formats/weather.arff --table", {"no": 2, "yes": 2}, ""),
        ("formats/nested.jsonl --text-column ticket.body --label-column ticket.meta.queue", FOURS, ""),
        ("formats/tickets.csv.zip", FOURS, ""),
        ("formats/tickets.csv.bz2", FOURS, ""),
    ],
)
@pytest.mark.parametrize("command", ["select", "rescore"])
def test_the_classes(cli, command, words, categories, said):
    name, *options = words.split()
    done = cli(command, CASES / name, *options)
    assert done.manifest["categories"] == categories
    assert said in done.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("formats/backslash-quotes.csv", "--escape '\\'"),
        ("formats/backslash-quotes.csv --on-bad-record skip", "--escape '\\'"),
        ("formats/no-header.data --table", "seems to have no header: if so, name its columns with --columns"),
    ],
)
def test_the_refusal_names_the_remedy(refused, words, message):
    assert message in refused("select", CASES / words.split()[0], *words.split()[1:])


@pytest.mark.parametrize(
    ("labels", "categories"),
    [
        ([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [0.0, 1.0]], {"0": 2, "1": 3}),
        ([[True, False, False], [False, False, True]] * 2, {"0": 2, "2": 2}),
        (["[1, 0, 0]", "[0 1 1]"] * 2, {"0": 2, "1": 2, "2": 2}),
        ([[0, 1], [1], [0], [1]], {"0": 2, "1": 3}),
        (["['a' 'b']", '["b, c"]', "[]", "['a']"], {"a": 2, "b": 1, "b, c": 1}),
        (["[1]", "other"] * 2, {"[1]": 2, "other": 2}),
        (["café", "cafe\u0301", "b", "b"], {"b": 2, "café": 2}),
    ],
)
def test_other_forms_of_labels(labels, categories):
    assert fsspark.count(read(pa.table({"text": ["a b"] * 4, "label": labels}))).totals.sizes == categories


def test_labels_that_stop_being_lists_are_counted_again(cli, tmp_path):
    write_csv(tmp_path / "in" / "a.csv", [("['x']", "a"), ("['y']", "a")])
    assert cli("rescore", tmp_path / "in").manifest["categories"] == {"x": 1, "y": 1}
    write_csv(tmp_path / "in" / "b.csv", [("z", "a")])
    assert cli("rescore", tmp_path / "in").manifest["categories"] == {"['x']": 1, "['y']": 1, "z": 1}


def test_test_labels_that_differ(cli, refused, tmp_path):
    train, test = (CASES / "labels" / "test-differs" / name for name in ("train.csv", "test.csv"))
    words = ("evaluate", train, "-m", "ig", "-k", 2, "--classifier", "naive-bayes", "--test")
    assert "'money.', 'sport.', are none of the input's, 'money', 'sport'. Pass --fold-labels" in refused(
        *words, test, "--no-fold-labels"
    )
    assert cli(*words, test).manifest["evaluation"]["baseline"] == 1
    assert (
        "20.0% of the test set's labels"
        in cli(*words, write_csv(tmp_path / "t.csv", [*EIGHT, *[("new", "x")] * 2])).err
    )


@pytest.mark.slow
def test_adult(cli, data):
    words = ("evaluate", data / "business/adult_train.csv", "--test", data / "business/adult_test.csv", "--table")
    words += ("--label-column", "target", "-m", "ig", "-k", 3, "--classifier", "naive-bayes")
    assert cli(*words).manifest["evaluation"]["baseline"] > 0.8


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("emoji.csv", {"flight": 2, "crew": 2, "seat": 2}),
        ("emoji.csv --emoji", {"flight": 2, "crew": 2, "seat": 2, "😡": 3, "❤": 2, "👍": 2}),
        ("invisible.csv", {"kreditkarte": 3, "verloren": 2, "zu": 2, "spät": 2}),
    ],
)
def test_tokens(cli, words, expected):
    done = cli("select", CASES / "tokens" / words.split()[0], *words.split()[1:])
    found = {row["feature"]: row["df"] for row in rows_of(done.folder / "scores.parquet")}
    assert found.items() >= expected.items()
    assert "\ufe0f" not in found
    assert ("--emoji" in done.err) == (words == "emoji.csv")


def test_khmer_and_lao_are_in_bigrams():
    assert {"បា", "ທະ"} <= set(fsspark.select(read(CASES / "tokens" / "khmer-lao.csv")).features)


def test_declared_types_and_other_kinds_of_arff(tmp_path):
    chosen = fsspark.select(read(CASES / "formats" / "weather.arff", table=True), "ig")
    assert {coding.name: coding.type for coding in chosen.bins} == {
        "sky colour": "category",
        "wind": "number",
        "zone": "category",
    }
    (tmp_path / "a.arff").write_text(
        "@relation r\n@attribute a real\n@attribute c {n,y}\n@data\n{0 2,1 y}\n{}\n{0 2,1 y}\n{}\n"
    )
    assert fsspark.select(read(tmp_path / "a.arff", table=True), "ig").scores == [1]
    lines = "".join(f"'{text}',{label}\n" for label, text in EIGHT)
    (tmp_path / "b.arff").write_text(
        f"@relation r\n@attribute text string\n@attribute topic {{sport,money}}\n@data\n{lines}"
    )
    assert fsspark.select(read(tmp_path / "b.arff"), "chi2", 2).scores == [8, 4.8]


def test_fields_of_structs(tmp_path):
    rows = [{"t": {"body": text, "q": "wrong"}, "t.q": label} for label, text in EIGHT]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet")
    (tmp_path / "in.json").write_text(json.dumps(rows))
    for source in (tmp_path / "in.parquet", tmp_path / "in.json", pa.Table.from_pylist(rows)):
        assert fsspark.select(read(source, text="t.body", label="t.q"), "chi2", 2).scores == [8, 4.8]


def test_archives(refused, eight, tmp_path):
    content = eight.read_bytes()
    for suffix, packed in {"xz": lzma.compress(content), "zst": pa.compress(content, "zstd", asbytes=True)}.items():
        (tmp_path / f"in.csv.{suffix}").write_bytes(packed)
        assert fsspark.count(read(tmp_path / f"in.csv.{suffix}")).totals.sizes == FOURS
        (tmp_path / f"in.csv.{suffix}").write_bytes(packed[:-9])
        assert "cannot be read" in refused("select", tmp_path / f"in.csv.{suffix}")
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("export/tickets.csv", content)
        archive.writestr("__MACOSX/._tickets.csv", b"")
    assert fsspark.count(read(tmp_path / "in.zip")).totals.sizes == FOURS
    (tmp_path / "bomb.csv.bz2").write_bytes(
        bz2.compress(b"label,text\n") + bz2.compress((b" " * 99_999 + b"\n") * 100) * 5000
    )
    assert "unpacks to over 500 times" in refused("select", tmp_path / "bomb.csv.bz2")


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_infinity_is_a_number_in_every_format(tmp_path):
    frame = pd.DataFrame({"x": [*range(12), np.inf, -np.inf, np.nan], "label": list("aaaaaabbbbbbbab")})
    frame.to_csv(tmp_path / "in.csv", index=False)
    frame.to_parquet(tmp_path / "in.parquet")
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))
    found = [fsspark.select(read(path, table=True), "ig") for path in tmp_path.iterdir()]
    assert [(selection.df, selection.bins[0].cuts) for selection in found] == [([14], (5.5,))] * 3


def test_a_workbook_that_opens_with_notes(refused, tmp_path):
    path = write_workbook(tmp_path / "in.xlsx", notes=[("Exported", "May")], data=[("label", "text"), *EIGHT])
    assert "name that with --sheet" in refused("select", path)
    assert fsspark.count(read(path, sheet="data")).totals.sizes == FOURS


@pytest.mark.parametrize("table", [[], ["--table"]])
@pytest.mark.parametrize("name", ["in.jsonl", "in.json", "in.csv"])
def test_an_empty_file(refused, tmp_path, name, table):
    (tmp_path / name).touch()
    assert "holds no documents" in refused("select", tmp_path / name, *table)


def test_an_unnamed_index_is_not_taken_for_the_label(tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"": 1, "text": text}) + "\n" for _, text in EIGHT))
    assert fsspark.count(read(tmp_path / "in.jsonl")).totals.unlabelled == 8


def test_workbooks(refused, tmp_path):
    rows = [("label", "text"), *EIGHT]
    path = write_workbook(tmp_path / "in.xlsx", first=[("Export",), (), *rows], second=rows[:6])
    assert fsspark.count(read(path)).totals.sizes == FOURS
    assert fsspark.count(read(path, sheet="Second")).totals.documents == 5
    assert "Give --sheet one of 'first', 'second'" in refused("select", path, "--sheet", "third")
    assert "an Excel workbook" in refused("select", path.rename(tmp_path / "in.csv"))
    old = xlwt.Workbook()
    sheet = old.add_sheet("only")
    for (row, column), cell in np.ndenumerate(rows):
        sheet.write(row, column, str(cell))
    old.save(tmp_path / "in.xls")
    assert fsspark.count(read(tmp_path / "in.xls")).totals.sizes == FOURS
    far = openpyxl.Workbook()
    far.active["A1"] = far.active["XFD1048576"] = "x"
    far.save(tmp_path / "far.xlsx")
    assert "over the limit" in refused("select", tmp_path / "far.xlsx")


def typed_table(seed):
    random = np.random.default_rng(seed)
    n = 60
    label = random.integers(2, size=n)
    columns = {
        "member": random.random(n) < 0.3 + 0.4 * label,
        "plan": 10 * random.integers(1, 4, n) + 10 * label,
        "rate": random.choice([0.1, 0.2, 0.7, np.nan], n),
        "amount": (random.normal(size=n) + 2 * label).round(2),
        "day": [
            datetime.date(2024, 1, 1) + datetime.timedelta(int(days))
            for days in random.integers(90, size=n) + 60 * label
        ],
        "town": random.choice(["Zürich", 'say "hi", ok', "a\\b"], n),
    }
    return pd.DataFrame(columns | {"label": np.array(["no", "yes"])[label]})


@pytest.mark.parametrize("seed", range(3))
def test_one_table_in_every_format_and_spelling(tmp_path, seed):
    frame = typed_table(seed)
    respelt = frame.assign(
        member=frame.member.map({True: "TRUE", False: "FALSE"}),
        plan=frame.plan * 1.0,
        rate=frame.rate.astype("float32"),
        day=pd.to_datetime(frame.day),
        town=frame.town.str.normalize("NFD"),
    )
    sources = [pl.from_pandas(frame), respelt]
    for at, table in enumerate((frame, respelt)):
        table.to_csv(tmp_path / f"{at}.csv", index=False)
        table.to_json(tmp_path / f"{at}.jsonl", orient="records", lines=True, date_format="iso", double_precision=6)
        table.to_parquet(tmp_path / f"{at}.parquet")
        table.to_excel(tmp_path / f"{at}.xlsx", index=False)
    orc.write_table(pa.table(frame), tmp_path / "0.orc")
    options = {"table": True, "categorical": "plan"}
    expected = fsspark.score(read(frame, **options))
    fitted = fsspark.select(read(frame, **options), "jmi")
    for source in [*sources, *sorted(tmp_path.iterdir())]:
        assert fsspark.score(read(source, **options)).equals(expected), source
        served = fsspark.select(read(source, **options), "jmi").vectorise(frame)
        assert (served != fitted.vectorise(respelt)).nnz == 0, source


@pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_what_pandas_writes_by_default(tmp_path, format):
    frame = typed_table(0).sample(frac=1, random_state=0)
    getattr(frame, f"to_{format}")(tmp_path / f"in.{format}")
    assert fsspark.score(read(tmp_path / f"in.{format}", table=True)).equals(fsspark.score(read(frame, table=True)))


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_what_spark_writes_by_default(spark, refused, tmp_path, format):
    frame = typed_table(0).assign(note=['a "b"\nc', "ends\\", 'both\\"', "x,\\"] * 15)
    spark.createDataFrame(frame.astype(object).where(frame.notna(), None)).write.save(str(tmp_path / "in"), format)
    options = {"columns": list(frame), "escape": "\\"} if format == "csv" else {}
    if options:
        assert "--escape" in refused("score", tmp_path / "in", "--table", "--columns", ",".join(frame))
    assert fsspark.score(read(tmp_path / "in", table=True, **options)).equals(fsspark.score(read(frame, table=True)))
    fitted = fsspark.select(read(tmp_path / "in", table=True, **options), "ig")
    assert set(fitted.bins[fitted.features.index("note")].words) == set(frame.note)
