"""What the default guards of `rescore` make of honest and of bad nights."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fsspark
from benchmarks.harness import Bench

HONEST = 100
BAD = 20


class History(NamedTuple):
    """The rows that are published first, those that nights are drawn from, and those of a class that comes later."""

    old: pd.DataFrame
    later: pd.DataFrame
    of_a_new_class: pd.DataFrame
    label: str
    options: dict[str, Any]
    flag: str = "TX_DURING_NIGHT"
    """The column of a table that a leak overwrites with the label."""


def _corpus(bench: Bench, name: str, new_class: str) -> History:
    old, later = (pd.read_parquet(bench.split(name, part)) for part in ("train", "test"))
    label = "labels" if "labels" in old else "label"
    in_old, in_later = (rows[label].map(lambda labels: new_class in np.atleast_1d(labels)) for rows in (old, later))
    return History(old[~in_old], later[~in_later], later[in_later], label, {})


def _fraud(bench: Bench) -> History:
    rows = pd.read_parquet(bench.data / "business" / "fraud.parquet").drop(columns="TX_FRAUD_SCENARIO")
    old = rows[: len(rows) * 3 // 4]
    later = rows[len(rows) * 3 // 4 :]
    return History(old, later, later[-100:].assign(TX_FRAUD=2), "TX_FRAUD", {"table": True, "label": "TX_FRAUD"})


def _subjects() -> History:
    """Return 2,000 subjects with 20 rows each, in order. A subject keeps its label, and most of each of its numbers."""
    random = np.random.default_rng(0)
    traits = random.normal(size=(2000, 6))
    labels = (traits[:, :3].sum(axis=1) + random.normal(size=2000) > 0).astype(int)
    rows = pd.DataFrame(traits.repeat(20, axis=0) + random.normal(0, 0.3, (40_000, 6))).add_prefix("x")
    rows = rows.assign(
        flag=random.integers(2, size=40_000), subject=np.arange(2000).repeat(20), label=labels.repeat(20)
    )
    options = {"table": True, "group_column": "subject"}
    return History(rows[:30_000], rows[30_000:], rows[-100:].assign(label=2), "label", options, "flag")


def _nights(history: History, random: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    """Sizes go from 20 rows to a tenth of the data, evenly in their logarithm. A table's nights are runs of rows."""
    later = history.later
    label = history.label
    table = history.options.get("table")
    leaks = ["leaked into a column"] if table else ["leaked by name", "leaked by code"]
    for kind in ["honest", "shuffled", *leaks]:
        sizes = np.geomspace(20, (len(history.old) + len(later)) / 10, HONEST if kind == "honest" else BAD).astype(int)
        for number, size in enumerate(sizes):
            start = random.integers(len(later) - size)
            night = (later[start : start + size] if table else later.sample(size, random_state=random)).copy()
            labels = night[label].map(np.atleast_1d)
            if kind == "honest" and number % 5 == 0:
                night = pd.concat([night, history.of_a_new_class[: size // 5]])
            elif kind == "shuffled":
                night[label] = random.permutation(night[label].to_numpy())
            elif kind == "leaked by name":
                night["text"] += " " + labels.map(" ".join)
            elif kind == "leaked by code":
                night["text"] += " " + labels.map(lambda names: " ".join(name.encode().hex() for name in names))
            elif kind == "leaked into a column":
                night[history.flag] = night[label]
            yield kind, night


def drift(bench: Bench) -> None:
    """Nights of each kind, each added alone to the same published rows, with no flags."""
    histories = {
        "newsgroups": _corpus(bench, "newsgroups", "sci.space"),
        "reuters": _corpus(bench, "reuters", "coffee"),
        "intents": _corpus(bench, "intents", "weather"),
        "fraud": _fraud(bench),
        "subjects": _subjects(),
    }
    warnings.simplefilter("ignore", fsspark.FsSparkWarning)
    for name, history in histories.items():
        inbox = bench.scratch("inbox")
        out = bench.scratch()
        inbox.mkdir()
        history.old.to_parquet(inbox / "old.parquet", index=False)
        base = fsspark.rescore(inbox, out, engine="embedded", **history.options)
        verdicts: dict[str, Counter[str]] = {}
        largest_unjudged: dict[str, int] = {}
        for kind, night in _nights(history, np.random.default_rng(0)):
            night.to_parquet(inbox / "new.parquet", index=False)
            run = fsspark.rescore(inbox, out, engine="embedded", **history.options)
            unjudged = kind.split()[0] in (run.manifest["unjudged"] or "")
            verdict = "stopped" if not run.is_latest else "too small to judge" if unjudged else "published"
            verdicts.setdefault(kind, Counter())[verdict] += 1
            if verdict == "too small to judge":
                largest_unjudged[kind] = len(night)
            elif (verdict == "stopped") == (kind == "honest"):
                print(f"  wrong: {kind}, {len(night):,} rows, drift {run.manifest['drift']}", *run.objections()[:1])
            fsspark.rollback(out, base.id)
            run.folder.delete()
        for kind, counts in verdicts.items():
            small = f" (up to {largest_unjudged[kind]:,} rows)" if kind in largest_unjudged else ""
            print(f"{name}, {kind}: {', '.join(f'{n} {v}' for v, n in sorted(counts.items()))}{small}", flush=True)
