"""A folder gives the same documents, labels and skipped files, whichever file system and engine list it."""

import json
import random
from dataclasses import dataclass, field

import pytest

from fsspark import files
from tests.contract import client
from tests.servers import s3_server
from tests.support import EIGHT, write_csv

CLASSES = ["spam", "ham", "two words", "é+1"]
SEEDS = range(12)


@dataclass
class Layout:
    """It knows the right answer because it made each file to be data or not."""

    files: dict = field(default_factory=dict)
    documents: list = field(default_factory=list)
    skipped: list = field(default_factory=list)
    glob: str = ""

    def add(self, name, label, fate="read"):
        text = f"document{len(self.files)}"
        row = {"text": text} | ({} if "label=" in name else {"label": label})
        forms = {"csv": f"{','.join(row)}\n{','.join(row.values())}\n", "jsonl": json.dumps(row)}
        self.files[name] = forms.get(name.rpartition(".")[2], text)
        self.documents += [(label, text)] * (fate == "read")
        self.skipped += [name] * (fate == "skipped")


def layout(seed):
    choose = random.Random(seed)
    made = Layout()
    kind = ("classes", "partitions", "plain")[seed % 3]
    globbed = seed % 2
    made.glob = globbed * {"classes": "/*/*.txt", "partitions": "/*/dt=2026-02*", "plain": "/*"}[kind]
    hidden = "unseen" if globbed else "skipped"  # no wildcard matches a leading dot
    for at, label in enumerate(choose.sample(CLASSES, 3)):
        if kind == "classes":
            for name in choose.sample(["1.txt", "a b.txt", "_2.txt", "50%.txt", "[x].txt"], 3):
                made.add(f"{label}/{name}", label)
            made.add(f"{label}/.DS_Store", label, hidden)
            continue
        folder = f"label={label}/dt=2026-02-0{at + 1}" if kind == "partitions" else f"d{at}"
        suffix = choose.choice(["csv", "jsonl"])
        made.add(f"{folder}/part {at}.{suffix}", label)
        made.files[f"{folder}/_SUCCESS"] = ""
        for name in choose.sample(["_temporary/0/x", ".spark-staging-1/x", ".hidden", "_private"], 2):
            made.add(f"{folder}/{name}.{suffix}", label, "skipped")
        if kind == "partitions":
            made.add(f"label={label}/dt=2026-03-01/late.{suffix}", label, "unseen" if globbed else "read")
        if choose.random() < 0.6:
            old, new, open_ = (f"part-0-tid-{number}-a-c000.{suffix}" for number in (1, 2, 3))
            for name, fate in ((old, "skipped"), (new, "read"), (open_, "skipped")):
                made.add(f"{folder}/{name}", label, fate)
            made.files[f"{folder}/_committed_1"] = json.dumps({"added": [old], "removed": []})
            made.files[f"{folder}/_committed_2"] = json.dumps({"added": [new], "removed": [old]})
            made.files |= {f"{folder}/_started_{number}": "" for number in (2, 3)}
    if kind != "classes":
        made.add(".spark-staging-x/staged.csv", "spam", hidden)
    return made


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def check(seed, documents_of, spellings):
    made = layout(seed)
    for spelling in spellings:
        found = documents_of(spelling.format(f"layout{seed}") + made.glob)
        assert not isinstance(found, str), found
        skipped = [path.partition(f"/layout{seed}/")[2] for path in found[1]]
        assert (found[0], skipped) == (sorted(made.documents), sorted(made.skipped)), spelling


@pytest.mark.parametrize("seed", range(30))
def test_a_local_layout(tmp_path, seed):
    write(tmp_path / f"layout{seed}", layout(seed).files)
    spellings = [f"{tmp_path}/{{}}", f"{tmp_path}//./{{}}/", f"file://{tmp_path}/{{}}", f"file:{tmp_path}/x/../{{}}"]
    check(seed, lambda path: client.documents(None, path), spellings)


@pytest.mark.slow
def test_layouts_on_s3(tmp_path, monkeypatch):
    with s3_server(tmp_path) as settings:
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        files._connection.cache_clear()
        for seed in SEEDS:
            for name, content in layout(seed).files.items():
                files.locate(f"s3://data/layout{seed}/{name}").write(content.encode())
            check(seed, lambda path: client.documents(None, path), ["s3://data/{}", "S3://data//{}/"])
        files._connection.cache_clear()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_layout_through_hadoop(on_spark, mount, seed):
    write(mount / f"layout{seed}", layout(seed).files)
    spellings = ["viewfs:///data/{}", "viewfs://test//data/{}/", "viewfs:/data/./{}", "viewfs://test/data/{}"]
    check(seed, lambda path: on_spark(client.documents, path), [spellings[seed // 3]])


@pytest.mark.slow
@pytest.mark.parametrize("part", ["", "/day=1", "/*/*.csv"])
def test_a_delta_table_is_refused(on_spark, mount, part):
    write(mount / "delta", {"_delta_log/0.json": "{}", "day=1/a.csv": "label,text\na,b\n"})
    assert "is a managed table" in on_spark(client.documents, f"viewfs:///data/delta{part}")


@pytest.mark.slow
def test_a_glob_of_many_files_is_listed_once(on_spark, mount):
    for at in range(30):
        write_csv(mount / "many" / f"{at}.csv", EIGHT)
    found, listings = on_spark(client.listings_for, "viewfs:///data/many/*.csv")
    assert found == 30
    assert listings < 10  # the others look for a table's log above them


def test_dated_folders_of_files_without_a_suffix_are_no_classes(tmp_path):
    write(tmp_path, {f"202{at}/01/01/00/events": json.dumps({"label": "a", "text": f"t{at}"}) for at in (5, 6)})
    assert "Name their format with" in client.documents(None, tmp_path)
    assert client.documents(None, tmp_path, format="jsonl") == ([("a", "t5"), ("a", "t6")], [])


def test_numbered_files_have_the_format_that_is_given(tmp_path):
    write(tmp_path, {"a.csv": "label,text\na,one\n", "000000_0": "label,text\nb,two\n", "README": "About this."})
    assert client.documents(None, tmp_path, format="csv") == ([("a", "one"), ("b", "two")], [f"{tmp_path}/README"])


@pytest.mark.slow
@pytest.mark.parametrize("glob", ["{a,b}/*.csv", "{a,{b,x}}", "[^c]/part_{?,??}.csv"])
def test_hadoops_braces(on_spark, mount, tmp_path, glob):
    for folder in "abc":
        for at in range(12):
            write_csv(mount / tmp_path.name / folder / f"part_{at}.csv", [(folder, f"text{at}")])
    expected = sorted((folder, f"text{at}") for folder in "ab" for at in range(12))
    assert client.documents(None, f"{mount / tmp_path.name}/{glob}") == (expected, [])
    path = f"viewfs://test/data/{tmp_path.name}/{glob}"
    status, manifest = on_spark(client.command, "select", path, "-m", "df", "-o", tmp_path / "out")
    assert status == 0, manifest
    assert manifest["categories"] == {"a": 12, "b": 12}


def test_a_folder_whose_name_has_braces(tmp_path):
    write_csv(tmp_path / "{a,b}" / "in.csv", EIGHT)
    assert client.documents(None, f"{tmp_path}/{{a,b}}/*.csv") == (sorted(EIGHT), [])
