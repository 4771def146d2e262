"""A search's checkpoint: the value of every subset so far, in OUT/checkpoints/<digest of the data and options>/."""

import hashlib
import json
import time
import uuid
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from fsspark import journal
from fsspark.core.search.subsets import Subset
from fsspark.core.words import RULES
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.options import GROUPS, Options, flag
from fsspark.steps.parquet import read_table, write_table
from fsspark.versioned import load_json, save_json

MAY_CHANGE = ("resume", "max_evaluations", "max_seconds", "generations", "evaluator", "memory")
"""Options that decide how far a search gets, or where it runs, but not its course."""
SECONDS_BETWEEN_SAVES = 2.0
ABOUT = "checkpoint.json"


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _chosen(options: Options) -> dict[str, Any]:
    defaults, given = (each.of_groups(*GROUPS["search"]) | {"seed": each.seed} for each in (Options(), options))
    return {name: value for name, value in given.items() if value != defaults[name] and name not in MAY_CHANGE}


class Checkpoints:
    def __init__(self, out: Location) -> None:
        self._root = self._folder = out / "checkpoints"
        self._about: dict[str, Any] = {}
        self._pending: dict[Subset, Sequence[float]] = {}
        self._saved_at = -float("inf")

    def _saved(self) -> list[dict[str, Any]]:
        return [load_json(folder / ABOUT) for folder in self._root.children() if (folder / ABOUT).exists()]

    def rules(self, options: Options) -> int:
        """A search that is resumed keeps the rules for tokens and bins that it began with."""
        alike = [about for about in self._saved() if about["options"] == _chosen(options)] if options.resume else []
        return max((about.get("rules", 1) for about in alike), default=RULES)

    def open(self, data: dict[str, Any], options: Options) -> dict[Subset, Sequence[float]]:
        chosen = _chosen(options)
        self._about = {"data": _digest(data), "options": chosen}
        self._folder = self._root / _digest(self._about)
        self._about |= {"rules": data.get("rules", 1)}
        if not options.resume:
            return {}
        if not (self._folder / ABOUT).exists():
            self._explain_absence(chosen)
            return {}
        load_json(self._folder / ABOUT)
        parts = [read_table(part).to_pydict() for part in self._folder.children() if part.name.startswith("part-")]
        known = {int(s, 16): values for part in parts for s, values in zip(part["subset"], part["values"], strict=True)}
        journal.note(f"Resuming from {len(known):,} evaluated subsets.")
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
            if not (self._folder / ABOUT).exists():
                save_json(self._folder / ABOUT, self._about, checked=True)
            table = pa.table({"subset": [f"{s:x}" for s in self._pending], "values": list(self._pending.values())})
            write_table(table, self._folder / f"part-{uuid.uuid4().hex}.parquet")
            self._pending, self._saved_at = {}, time.monotonic()
