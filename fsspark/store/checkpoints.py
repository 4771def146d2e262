"""A search's checkpoint: the value of every subset so far, in OUT/checkpoints/<digest of the data and options>/."""

import hashlib
import json
import time
import uuid
from collections.abc import Sequence
from itertools import product
from typing import Any

import pyarrow as pa

from fsspark import journal
from fsspark.data.spelling import RULES
from fsspark.engines.parquet import read_table, write_table
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.methods.search.subset_search import Resumable
from fsspark.methods.search.subsets import Subset
from fsspark.options import GROUPS, Options, flag
from fsspark.store.old_checkpoints import Values, migrated
from fsspark.stored_json import load_json, passed_over_if_damaged, save_json

MAY_CHANGE = ("resume", "max_evaluations", "max_seconds", "generations", "evaluator", "memory")
"""Options that decide how far a search gets, or where it runs, but not its course."""
SECONDS_BETWEEN_SAVES = 2.0
ABOUT = "checkpoint.json"


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _chosen(options: Options) -> dict[str, Any]:
    """Return the options that decide a search's course and are not at their defaults."""
    defaults, given = (each.of_groups(*GROUPS["search"]) | {"seed": each.seed} for each in (Options(), options))
    return {name: value for name, value in given.items() if value != defaults[name] and name not in MAY_CHANGE}


def _about(data: dict[str, Any], options: Options) -> dict[str, Any]:
    """Return what identifies a checkpoint: a digest of the data, and the options that decide the search's course."""
    return {"data": _digest(data), "options": _chosen(options)}


def _values_in(folder: Location) -> dict[Subset, Sequence[float]]:
    """Return the values of each subset that a checkpoint's folder holds. A damaged part is passed over."""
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
    """The checkpoints in one OUT. It opens that of a search, and saves new values to it every few seconds."""

    def __init__(self, out: Location) -> None:
        self._root = self._folder = out / "checkpoints"
        self._about: dict[str, Any] = {}
        """What the checkpoint is of, until that has been written."""
        self._pending: dict[Subset, Sequence[float]] = {}
        self._saved_at = -float("inf")

    def _saved(self) -> list[tuple[Location, dict[str, Any]]]:
        """Return the folder of each checkpoint, and what that is of."""
        checkpoints = []
        for folder in self._root.children():
            with passed_over_if_damaged():
                checkpoints += [(folder, load_json(folder / ABOUT))] if (folder / ABOUT).exists() else []
        return checkpoints

    def open(self, search: Resumable, options: Options) -> Values:
        """Return the values that the search resumes from, and save its new ones from now on."""
        about = _about(search.identity | {"rules": RULES}, options)
        self._folder = self._root / _digest(about)
        self._about = about | {"rules": RULES}
        if not options.resume:
            return {}
        saved = self._saved()
        known = _values_in(self._folder)
        if not self._folder.exists():
            known = self._of_earlier_versions(saved, search, options)
            self._pending = dict(known)
        if known:
            journal.note(f"Resuming from {len(known):,} evaluated subsets.")
        return known

    def _of_earlier_versions(
        self, saved: list[tuple[Location, dict[str, Any]]], search: Resumable, options: Options
    ) -> Values:
        """Return the values of an earlier version's checkpoint. Formats 1 and 2 numbered the screened columns too."""
        chosen = _chosen(options)
        folders = [place for place, about in saved if about["options"] == chosen and about.get("rules", 1) < RULES]
        if not folders:
            self._explain_absence(chosen)
            return {}
        for folder, former in product(folders, (search.features, search.with_screened())):
            if known := migrated(_values_in(folder), former, search.features, search.evaluate):
                return known
        journal.warn(
            "The checkpoint is of an earlier version, and its values no longer hold. The search starts afresh."
        )
        return {}

    def _explain_absence(self, chosen: dict[str, Any]) -> None:
        """Warn if there is no checkpoint at all, and otherwise raise an error that names what has changed."""
        others = [about["options"] for _, about in self._saved()]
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
                save_json(self._folder / ABOUT, self._about)
                self._about = {}
            table = pa.table({"subset": [f"{s:x}" for s in self._pending], "values": list(self._pending.values())})
            write_table(table, self._folder / f"part-{uuid.uuid4().hex}.parquet")
            self._pending = {}
            self._saved_at = time.monotonic()
