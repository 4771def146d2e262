"""A search's checkpoint: the value of every subset so far, in OUT/checkpoints/<digest of the data and options>/."""

import hashlib
import json
import time
import uuid
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from fsspark import journal
from fsspark.data.spelling import RULES
from fsspark.engines.parquet import read_table, write_table
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.methods.search.subsets import Subset
from fsspark.options import GROUPS, Options, flag
from fsspark.versioned import load_json, passed_over_if_damaged, save_json

MAY_CHANGE = ("resume", "max_evaluations", "max_seconds", "generations", "evaluator", "memory")
"""Options that decide how far a search gets, or where it runs, but not its course."""
SECONDS_BETWEEN_SAVES = 2.0
ABOUT = "checkpoint.json"


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _chosen(options: Options) -> dict[str, Any]:
    defaults, given = (each.of_groups(*GROUPS["search"]) | {"seed": each.seed} for each in (Options(), options))
    return {name: value for name, value in given.items() if value != defaults[name] and name not in MAY_CHANGE}


def _about(data: dict[str, Any], options: Options) -> dict[str, Any]:
    return {"data": _digest(data), "options": _chosen(options)}


def _values_in(folder: Location) -> dict[Subset, Sequence[float]]:
    known: dict[Subset, Sequence[float]] = {}
    for file in folder.children():
        if file.name.startswith("part-"):
            with passed_over_if_damaged():
                part = read_table(file).to_pydict()
                known |= {
                    int(subset, 16): values for subset, values in zip(part["subset"], part["values"], strict=True)
                }
    return known


class Checkpoints:
    def __init__(self, out: Location) -> None:
        self._root = self._folder = out / "checkpoints"
        self._about: dict[str, Any] = {}
        """What the checkpoint is of, until that has been written."""
        self._pending: dict[Subset, Sequence[float]] = {}
        self._saved_at = -float("inf")

    def _saved(self) -> list[dict[str, Any]]:
        """What each checkpoint is of."""
        found = []
        for folder in self._root.children():
            with passed_over_if_damaged():
                found += [load_json(folder / ABOUT)] if (folder / ABOUT).exists() else []
        return found

    def rules(self, options: Options) -> int:
        """A search that is resumed keeps the rules for tokens and bins that it began with."""
        saved = self._saved() if options.resume else ()
        return max((about.get("rules", 1) for about in saved if about["options"] == _chosen(options)), default=RULES)

    def open(self, data: dict[str, Any], options: Options, unscreened: list[str]) -> dict[Subset, Sequence[float]]:
        about = _about(data, options)
        self._folder, self._about = self._root / _digest(about), about | {"rules": data.get("rules", 1)}
        if not options.resume:
            return {}
        known = _values_in(self._folder)
        if unscreened != data["features"]:
            known = self._without_screened(data, options, unscreened) | known
        if known:
            journal.note(f"Resuming from {len(known):,} evaluated subsets.")
        elif not self._folder.exists():
            self._explain_absence(_chosen(options))
        return known

    def _without_screened(
        self, data: dict[str, Any], options: Options, unscreened: list[str]
    ) -> dict[Subset, Sequence[float]]:
        """The subsets of a checkpoint that had screened columns among its features, renumbered without those."""
        included = [data["features"][at] for at in data.get("included", ())]
        former = data | {"features": unscreened}
        former |= {"included": [unscreened.index(name) for name in included]} if "included" in data else {}
        old, new = ([name for name in names[::-1] if name not in included] for names in (unscreened, data["features"]))
        bits, known = {name: 1 << at for at, name in enumerate(new)}, {}
        for subset, values in _values_in(self._root / _digest(_about(former, options))).items():
            names = [name for at, name in enumerate(old) if subset >> at & 1]
            if all(name in bits for name in names):
                known[sum(bits[name] for name in names)] = values
        return known

    def _explain_absence(self, chosen: dict[str, Any]) -> None:
        others = [about["options"] for about in self._saved()]
        if not others:
            journal.warn("There is no checkpoint to resume, so the search starts afresh.")
            return
        differences = [
            [name for name in sorted({*old, *chosen}) if old.get(name) != chosen.get(name)] for old in others
        ]
        fewest = min(differences, key=len)
        changed = ", ".join(map(flag, fewest)) or "the data"
        raise InputError(f"Cannot resume: {changed} changed since the checkpoint. Change it back, or drop --resume.")

    def add(self, values: dict[Subset, Sequence[float]]) -> None:
        self._pending |= values
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            if self._about:
                save_json(self._folder / ABOUT, self._about, version=2)
                self._about = {}
            table = pa.table({"subset": [f"{s:x}" for s in self._pending], "values": list(self._pending.values())})
            write_table(table, self._folder / f"part-{uuid.uuid4().hex}.parquet")
            self._pending, self._saved_at = {}, time.monotonic()
