"""Small corpora, and ways to write and read files."""

import csv
import os
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import fsspark
from fsspark.data.records import ReadLog, Records
from fsspark.data.sources import KeptSource

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
DATA = Path(os.environ.get("FSSPARK_DATA", ROOT.parent / "shared" / "data"))

EIGHT = [("sport", text) for text in ("the goal goal team", "the goal team", "the goal win", "the team rain")] + [
    ("money", text) for text in ("the bank loan", "the bank win", "the bank team", "the bank loan rain")
]
TENNIS_HEADER = ("Outlook", "Temperature", "Humidity", "Wind", "class")
_DAYS = """
Sunny Hot High Weak No
Sunny Hot High Strong No
Overcast Hot High Weak Yes
Rain Mild High Weak Yes
Rain Cool Normal Weak Yes
Rain Cool Normal Strong No
Overcast Cool Normal Strong Yes
Sunny Mild High Weak No
Sunny Cool Normal Weak Yes
Rain Mild Normal Weak Yes
Sunny Mild Normal Strong Yes
Overcast Mild High Strong Yes
Overcast Hot Normal Weak Yes
Rain Mild High Strong No
"""
TENNIS = [tuple(day.split()) for day in _DAYS.strip().splitlines()]


def write_csv(path, rows, header=("label", "text"), **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def rows_of(path, *keys):
    return sorted(pq.read_table(path).to_pylist(), key=lambda row: [row[key] for key in keys or ["feature"]])


def random_corpus(seed, documents=40, terms=14, classes=3, multi_label=False):
    """(labels, text) rows, with a duplicate term, a term in every document, and two terms that never meet."""
    random = np.random.default_rng(seed)
    rates = random.beta(0.7, 2, (classes, terms))
    rows = []
    for number in range(documents):
        own = {number % classes, *random.integers(classes, size=random.integers(3) * multi_label).tolist()}
        words = [
            f"t{term:02}" for term, count in enumerate(random.poisson(rates[number % classes])) for _ in range(count)
        ]
        words += ["twin"] * words.count("t00") + ["every", "odd" if random.random() < 0.4 else "even"]
        rows.append(([f"c{at}" for at in sorted(own)], " ".join(words)))
    return rows


def random_table(seed, rows=80, columns=6):
    """A header and rows of letters. The class follows the first two columns, and one column is nearly a copy."""
    random = np.random.default_rng(seed)
    codes = random.integers(random.integers(2, 5, columns), size=(rows, columns))
    codes[:, -1] = codes[:, 0]
    codes[0, -1] = codes[0, 0] == 0
    label = np.where(random.random(rows) < 0.1, random.integers(3, size=rows), (codes[:, 0] + codes[:, 1] // 2) % 3)
    cells = [["abcd"[code] for code in row] + [f"c{own}"] for row, own in zip(codes, label, strict=True)]
    return [f"f{at}" for at in range(columns)] + ["class"], cells


def reviews(seed, rows=400):
    """The label follows `stars` and three words. `top` only repeats five stars, and the rest is noise."""
    random = np.random.default_rng(seed)
    liked = random.random(rows) < 0.55
    stars = np.clip(np.rint(random.normal(2.6 + 1.6 * liked, 1.2)), 1, 5).astype(int)

    def text(rates):
        held = {word: random.random(rows) < np.where(liked, *rate) for word, rate in rates.items()}
        return [" ".join(word for word in held if held[word][row]) for row in range(rows)]

    review = text({"love": (0.5, 0.12), "awful": (0.04, 0.3)} | {f"w{at}": (0.2, 0.2) for at in range(8)})
    return pd.DataFrame(
        {
            "title": [own or None for own in text({"great": (0.4, 0.15), "love": (0.1, 0.1)})],
            "review": [own + " top" * (star == 5) for own, star in zip(review, stars.tolist(), strict=True)],
            "stars": stars,
            "colour": random.choice(["red", "green", "blue", None], rows),
            "size": random.choice(["s", "l"], rows),
            "label": np.where(liked, "yes", "no"),
        }
    )


def read(source, **options):
    """On the embedded engine, though another test has started Spark."""
    return fsspark.read(source, engine="embedded", **options)


def corpus_of(rows, partitions=2, spark=None, **options):
    """(labels, text) rows, in just so many partitions."""
    schema = pa.schema({"labels": pa.list_(pa.string()), "text": pa.string()})
    table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    return in_partitions(table, partitions, spark, **options)


def in_partitions(table, /, partitions, spark=None, **options):
    corpus = fsspark.read(spark, table, **options) if spark else read(table, **options)
    parts = [Records(table.take(rows), "rows", ReadLog()) for rows in np.array_split(np.arange(len(table)), partitions)]
    return replace(corpus, source=KeptSource(corpus.engine.spread(parts).keep()))


def corpus_in_files(folder, rows, spark=None, **options):
    path = write_csv(folder / "corpus.csv", [("|".join(labels), text) for labels, text in rows])
    return (
        fsspark.read(spark, path, label_separator="|", **options)
        if spark
        else read(path, label_separator="|", **options)
    )


def passes_under_the_sanitizers(source, user, tests, folder, flags=()):
    """Whether a file's quick tests pass with a checked build of a kernel in the module that uses it."""
    name = Path(source).name
    flags = [*flags, "-O1", "-g", "-shared", "-fPIC", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-Wall", "-Werror", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(["gcc", *flags, ROOT / "fsspark" / f"{source}.c", "-o", folder / f"{name}.so", "-lm"], check=True)
    code = f"""
import sys, pytest
sys.path.append({str(folder)!r})
import {name}, {user}
{user}._kernel = {name}
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", {tests!r}]))
"""
    names = ("libasan.so", "libstdc++.so.6")
    libraries = [subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip() for name in names]
    checking = {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    return subprocess.run([sys.executable, "-c", code], env=os.environ | checking, cwd=ROOT).returncode == 0
