"""Readers on their own, with no JVM."""

import gzip
import json
import pickle
import unicodedata
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import orc

from fsspark.data.layout import documents_of
from fsspark.data.readers import delimited, json_records, splitting, streams
from fsspark.data.readers.formats import read_pieces
from fsspark.data.readers.header import Row
from fsspark.data.readers.inputs import list_inputs
from fsspark.data.readers.plain_lines import plain_cells
from fsspark.data.records import LARGEST_RECORD, Piece, ReadLog
from fsspark.errors import InputError
from fsspark.files import locate
from fsspark.options import Options
from tests.support import write_csv

CLEAN = [(["a"], "one, two"), (["b"], "café")]


def read_with_audit(path, split=None, **given):
    options = Options().updated(**given)
    log = ReadLog()
    rows = []
    pieces = list_inputs([locate(path)], options.format).pieces
    for records in read_pieces([(piece, None) for piece in (split(pieces[0], options) if split else pieces)], options):
        documents = documents_of(records, options)
        log.add(records.log)
        rows += zip(map(sorted, documents.labels.to_pylist()), documents.content.to_pylist(), strict=True)
    return rows, log


def read(path, **given):
    return read_with_audit(path, **given)[0]


@pytest.fixture
def file(tmp_path):
    def write(content, name="in.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def test_quotes_and_backslashes_survive(file):
    rows = read(file('label,text\r\na,"one\r\ntwo, ""three"""\r\nb,"dir\\"\r\nb,four\r\n'))
    assert rows == [(["a"], 'one\r\ntwo, "three"'), (["b"], "dir\\"), (["b"], "four")]


@pytest.mark.parametrize("mode", ["fail", "skip"])
@pytest.mark.parametrize("rest", ["b,two\nb,three\n", 'b,"two"\nb,three\n', ""])
def test_a_quote_that_is_never_closed(file, mode, rest):
    with pytest.raises(InputError, match=r"in\.csv, line 3: a quote is never closed"):
        read(file(f'label,text\na,fine\na,"one\n{rest}'), on_bad_record=mode)


def test_skipping_invents_no_record_from_the_rest_of_a_broken_one(file):
    with pytest.raises(InputError, match="line 2"):
        read(file('label,text\na,"he said \\"hi\\" and\nThanks, Bob\nbye"\n'), on_bad_record="skip")


def test_with_no_header_the_delimiter_must_be_clear(file):
    assert read(file("a;one, two\nb;café\n"), columns=["label", "text"]) == CLEAN
    with pytest.raises(InputError, match="--delimiter"):
        read(file("a;one, two\nb;three, four\n"), columns=["label", "text"])


@pytest.mark.parametrize(
    ("text", "names"), [("id,tags\n1,a;b\n2,c;d\n3,e;f\n", ["id", "tags"]), ("x;y\n1,5;2,5\n3,5;4\n", ["x", "y"])]
)
def test_the_header_of_a_table_without_labels(file, text, names):
    [piece] = list_inputs([locate(file(text))], None).pieces
    assert next(read_pieces([(piece, None)], Options(table=True))).table.column_names == names


def test_partitions_are_not_classes_and_a_link_is_read_once(tmp_path):
    write_csv(tmp_path / "dt=a" / "part-0", [("a", "x")])
    with pytest.raises(InputError, match="--format"):
        read(tmp_path)
    (tmp_path / "dt=a" / "_committed_1").write_text("{}")
    (tmp_path / "current").symlink_to(tmp_path / "dt=a")
    assert read(tmp_path, format="csv") == [(["a"], "x")]


def test_tsv_has_no_quoting_unless_asked(file):
    assert read(file('label\ttext\na\t"so he said\nb\t5" disk\n', "in.tsv")) == [
        (["a"], '"so he said'),
        (["b"], '5" disk'),
    ]
    assert read(file('label\ttext\na\t"x\ny"\n', "in.tsv"), quote='"') == [(["a"], "x\ny")]


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff"label","text"\na,"one, two"\nb,café',
        "label;text\na;one, two\nb;café\n",
        "text\tlabel\none, two\ta\ncafé\tb\n",
        'label,text\r\na,"one, two"\rb,café\n',
        '\n\nlabel,text\n,\na,"one, two"\n  \n\nb,café\n,,,\n',
        'Text\nExport of "May, 2026\n\nlabel,text\na,"one, two"\nb,café\n',
        "sep=;\nlabel;text\na;one, two\nb;café\n",
        ' Label ,TEXT\n a , "one, two"\nb,café\n',
        'label,text,,\na,"one, two",,\nb,café\n',
        'label,text\na,"one, two"\nlabel,text\nb,café\n',
    ],
)
def test_as_spreadsheets_save_it(file, content):
    assert read(file(content)) == CLEAN


def test_text_in_an_unnamed_column_draws_a_warning(file):
    rows, log = read_with_audit(file('label,text,\na,"one, two",note\nb,café,\n'))
    assert rows == CLEAN
    assert "line 2 has text in a column without a name" in log.warnings["unnamed"]


def test_no_header_and_another_delimiter(file):
    assert read(file("a|one, two\nb|café\n", "in.txt"), format="csv", columns=["label", "text"], delimiter="|") == CLEAN


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_labels_stay_strings(file, name):
    labels = ["NA", "null", "007", "1.0"]
    lines = (
        [f"{label},nan" for label in labels]
        if name == "in.csv"
        else [json.dumps({"label": x, "text": "nan"}) for x in labels]
    )
    assert read(file("label,text\n" * (name == "in.csv") + "\n".join(lines), name)) == [([x], "nan") for x in labels]


@pytest.mark.parametrize(
    ("codec", "spelling"), [("cp1252", "Windows-1252"), ("utf-16", "UTF16"), ("utf-16-be", "utf_16_be")]
)
@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.json"])
def test_other_encodings_need_their_name(file, codec, spelling, name):
    records = [json.dumps({"label": label, "text": text}, ensure_ascii=False) for [label], text in CLEAN]
    text = {"csv": 'label,text\na,"one, two"\nb,café\n', "jsonl": "\n".join(records), "json": f"[{','.join(records)}]"}
    path = file(text[name[3:]].encode(codec), name)
    assert read(path, encoding=spelling) == CLEAN
    with pytest.raises(InputError, match=r"line \d.*--encoding"):
        read(path, on_bad_record="skip")


def test_a_bad_byte_is_placed_on_its_line(file):
    with pytest.raises(InputError, match="line 5002"):
        read(file(b"label,text\n" + b"a,some words\n" * 5000 + b"b,caf\xe9\n"))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("layout", ["{}\n\n{}\r\n{}", "\ufeff [\n{},\n{} , {}]\n"])
def test_json_labels_of_any_type(file, zipped, layout):
    text = layout.format('{"label": 1.0, "text": "x"}', '{"Label": "1.0", "TEXT": "y"}', '{"label": [1.0, "b", "b"]}')
    path = file(gzip.compress(text.encode()), "in.json.gz") if zipped else file(text, "in.json")
    assert read(path) == [(["1.0"], "x"), (["1.0"], "y"), (["1.0", "b"], None)]


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("in.jsonl", '{"label": "a", "text": '),
        ("in.jsonl", "17"),
        ("in.jsonl", '{"label": "a", "text": {"x": 1}}'),
        ("in.jsonl", '{"label": "a", "text": "x", "text": "y"}'),
        ("in.jsonl", '{"label": "a", "text": "\\ud800"}'),
        pytest.param("in.jsonl", '{"text": "x", "deep": ' + "[" * 300 + "]" * 300 + "}", id="deep"),
        pytest.param("in.jsonl", '{"text": ' + "[" * 10**6, id="very deep"),
        ("in.csv", "a,hello, world"),
        ("in.csv", "a"),
        ("in.csv", 'a,"x"y'),
        ("in.libsvm", "1 3:x"),
        ("in.libsvm", "1 3:1 3:2"),
        ("in.libsvm", "1 3:nan"),
    ],
)
def test_a_bad_record_is_refused_or_counted(file, name, bad):
    first, good = {
        "jsonl": ("", '{"label": "a", "text": "x"}'),
        "csv": ("label,text", "a,x"),
        "libsvm": ("#", "1 1:1"),
    }[name[3:]]
    path = file(f"{first}\n{good}\n{bad}\n{good}\n", name)
    with pytest.raises(InputError, match=rf"{name}, line 3: .*--on-bad-record skip"):
        read(path)
    rows, log = read_with_audit(path, on_bad_record="skip")
    assert len(rows) == 2
    assert log.rejected.total() == 1
    assert log.samples[0]["at"] == 3


@pytest.mark.parametrize(
    "text",
    ['[{"text": "x"}', '[{"text": "x"},]', '[{"text": "x"} {"text": "y"}]', '[{"text": "x"}] 1', '[{"text": x}]'],
)
def test_a_broken_array_is_refused(file, text):
    with pytest.raises(InputError, match="line 1"):
        read(file(text, "in.json"), on_bad_record="skip")


def test_an_array_streams_across_reads(file, monkeypatch):
    monkeypatch.setattr(json_records, "CHUNK", 7)
    records = [{"label": str(at), "text": "é\n" * at, "more": [True, None, -1e5]} for at in range(30)]
    assert read(file(json.dumps(records, indent=1), "in.json")) == [([own["label"]], own["text"]) for own in records]


def test_libsvm_keeps_its_numbering(file):
    rows = read(file("1,2\t0:1.5 50000000:2 # note\n\n-1 qid:4 7:0\n 3:1\n", "in.svm"))
    found = [(labels, [tuple(entry.values()) for entry in entries]) for labels, entries in rows]
    assert found == [(["1", "2"], [(0, 1.5), (50_000_000, 2)]), (["-1"], [(7, 0)]), ([], [(3, 1)])]


@pytest.mark.parametrize(
    ("name", "start"), [("in.csv", b'label,text\na,"'), ("in.jsonl", b'{"text": "'), ("in.json", b'[{"text": "')]
)
def test_a_record_past_the_limit(file, name, start):
    with pytest.raises(InputError, match="64 MB"):
        read(file(gzip.compress(start + b"x" * (LARGEST_RECORD + (4 << 20)), 1), f"{name}.gz"))


@pytest.mark.parametrize("name", ["in.csv.gz", "in.parquet", "in.orc"])
def test_a_damaged_file(file, name):
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read(file(gzip.compress(b"label,text\na,b\n" * 99)[:-9], name))


LABELS = st.text(min_size=1, max_size=8).filter(lambda label: label == label.strip())
ROWS = st.lists(st.tuples(LABELS, st.text(max_size=30) | st.text('",;\t\r\n \\x', max_size=8)), min_size=1, max_size=6)


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "json", "parquet", "orc", "folders"])
@given(rows=ROWS)
def test_any_text_and_labels_round_trip(tmp_path_factory, format, rows):
    path = tmp_path_factory.mktemp("trip") / f"in.{format}"
    records = [{"label": x, "text": y} for x, y in rows]
    if format in ("csv", "tsv"):
        write_csv(path, rows, delimiter="," if format == "csv" else "\t", quoting=1)
    elif format in ("jsonl", "json"):
        lines = [json.dumps(record, ensure_ascii=False) for record in records]
        path.write_bytes(("\n".join(lines) if format == "jsonl" else f"[{','.join(lines)}]").encode())
    elif format == "folders":
        rows = [(f"x{label}".replace("/", "").replace("\0", "").strip(), text.lstrip("\ufeff")) for label, text in rows]
        for number, (label, text) in enumerate(rows):
            (path / label).mkdir(parents=True, exist_ok=True)
            (path / label / str(number)).write_bytes(text.encode())
    else:
        (pq if format == "parquet" else orc).write_table(pa.Table.from_pylist(records), path)
    found = Counter((label, text) for [label], text in read(path, quote='"', format=format))
    assert found == Counter((unicodedata.normalize("NFC", label), text) for label, text in rows)


@given(st.lists(st.text(st.characters(categories=["L", "N", "M"]), min_size=1, max_size=6), min_size=1, max_size=5))
def test_labels_round_trip_through_libsvm(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("trip") / "in.libsvm"
    path.write_bytes("".join(f"{label} 1:1\n" for label in labels).encode())
    assert [label for [label], _ in read(path)] == [unicodedata.normalize("NFC", label) for label in labels]


@given(st.lists(st.text('ab",\r\n', max_size=6), min_size=5, max_size=30), st.integers(2, 5), st.integers(0, 40))
def test_a_split_file_reads_as_the_whole_one(tmp_path_factory, texts, parts, stray):
    path = write_csv(tmp_path_factory.mktemp("split") / "in.csv", [("x", text) for text in texts])
    with path.open("a", newline="") as file:
        file.write('y,5" disk\n' * (stray % 2) + "bad\n" + "z,last\r\n" * stray)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK", 11)
        split = read_with_audit(
            path, lambda piece, options: splitting.split_text(piece, parts, options), on_bad_record="skip"
        )
    whole = read_with_audit(path, on_bad_record="skip")
    assert split[0] == whole[0]
    assert split[1].samples == whole[1].samples


def test_a_regular_file_really_splits(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK", 50)
    [piece] = list_inputs([locate(write_csv(tmp_path / "in.csv", [("x", 'a\n"b"')] * 100))], None).pieces
    assert len(splitting.split_text(piece, 4, Options())) == 4


@pytest.mark.parametrize("parts", [2, 3, 7])
def test_parquet_splits_within_row_groups(tmp_path, parts):
    pq.write_table(pa.table({"text": [str(at) for at in range(50)]}), tmp_path / "in.parquet", row_group_size=16)
    rows = read(tmp_path / "in.parquet", split=lambda piece, _: splitting.split_columnar(piece, parts))
    assert rows == [([], str(at)) for at in range(50)]


def test_a_kept_batch_of_a_wide_csv_is_no_larger_than_its_cells():
    data = "\n".join(",".join(f"c{row}-{at}" for at in range(300)) for row in range(50)).encode()
    [records] = read_pieces([(Piece("in.csv", "csv", len(data)), iter([data]))], Options(table=True))
    stored = pickle.dumps(records)
    assert pickle.loads(stored).table == records.table
    assert len(stored) < 3 * len(data)


def outcome(data, format, **given):
    options = Options(table=True).updated(**given)
    try:
        batches = list(read_pieces([(Piece("in", format, len(data)), iter([data]))], options))
    except InputError as error:
        return str(error)
    return [row for batch in batches for row in batch.table.to_pylist()], ReadLog.sum(batch.log for batch in batches)


ODD_CELLS = [
    "",
    " ",
    "\x1f",
    "\xa0",
    "a",
    "label",
    "\ufeffa",
    '"a"',
    '""',
    '" é"',
    " x",
    "x ",
    '"x" ',
    '"x',
    'x"',
    "\0",
]
ODD_CELLS += ['"x,y"', '"x\ny"', '"x""y"', "x\ry", "x\x0by", "x\u2028y", "1.5", "'x'"]


@settings(max_examples=400)
@given(
    st.lists(st.lists(st.sampled_from(ODD_CELLS), min_size=1, max_size=3) | st.just(["1", '"x"']), max_size=6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([("csv", ",", {}), ("tsv", "\t", {}), ("csv", "|", {"delimiter": "|", "quote": "'"})]),
    st.sampled_from([1, 70, 1 << 20]),
    st.sampled_from(["fail", "skip"]),
)
def test_plain_lines_read_as_the_strict_parser_reads_them(rows, end, dialect, run, mode):
    format, delimiter, options = dialect
    data = end.join(delimiter.join(row) for row in [["a", "label"], *rows]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "RUN_BYTES", run)
        quick = outcome(data, format, on_bad_record=mode, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "plain_cells", lambda *_: None)
        assert quick == outcome(data, format, on_bad_record=mode, **options)


def test_which_lines_are_plain():
    header = Row(["a", "b"], ",", 0, 1)
    assert plain_cells(['1," é"\r\n', ",x\n", '"",2'], header, '"').to_pylist() == ["1", " é", "", "x", "", "2"]
    for line in ('"1,2"\n', '"1""",2\n', "1, 2\n", "1,2,3\n", ",\n", "\n", "a,b\n"):
        assert plain_cells(["1,2\n", line], header, '"') is None


@pytest.mark.parametrize("last", [b"3,4,5\n", b"3,\xff\n"])
def test_a_fault_after_many_plain_lines_has_its_line_number(last):
    assert outcome(b"a,label\n" + b'1,"x\ny"\n' + b"1,2\n" * 100_000 + last, "csv").startswith("in, line 100004: ")
