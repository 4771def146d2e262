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
    """Return the first 16 hexadecimal digits of the SHA-256 of the content's JSON."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _deciding_options(options: Options) -> dict[str, Any]:
    """Return the options that decide a search's course and are not at their defaults."""
    defaults, values = (
        version.of_groups(*GROUPS["search"]) | {"seed": version.seed} for version in (Options(), options)
    )
    return {name: value for name, value in values.items() if value != defaults[name] and name not in MAY_CHANGE}


def _about(data: dict[str, Any], options: Options) -> dict[str, Any]:
    """Return what identifies a checkpoint: a digest of the data, and the options that decide the search's course."""
    return {"data": _digest(data), "options": _deciding_options(options)}


def _values_in(folder: Location) -> dict[Subset, Sequence[float]]:
    """Return the values of each subset that a checkpoint's folder holds. A damaged part is passed over."""
    values_by_subset: dict[Subset, Sequence[float]] = {}
    for file in folder.children():
        if file.name.startswith("part-"):
            with passed_over_if_damaged():
                part = read_table(file).to_pydict()
                values_by_subset |= {
                    int(subset, 16): values for subset, values in zip(part["subset"], part["values"], strict=True)
                }
    return values_by_subset


class Checkpoints:
    """The checkpoints in one OUT. It opens a search's checkpoint, and saves new values to it every few seconds."""

    def __init__(self, out: Location) -> None:
        self._root = self._folder = out / "checkpoints"
        self._about: dict[str, Any] = {}
        """What the checkpoint is of, until that has been written."""
        self._pending: dict[Subset, Sequence[float]] = {}
        self._saved_at = -float("inf")

    def _saved(self) -> list[tuple[Location, dict[str, Any]]]:
        """Return the folder of each checkpoint, with the content of its checkpoint.json."""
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
        checkpoints = self._saved()
        known_values = _values_in(self._folder)
        if not self._folder.exists():
            known_values = self._of_earlier_versions(checkpoints, search, options)
            self._pending = dict(known_values)
        if known_values:
            journal.note(f"Resuming from {len(known_values):,} evaluated subsets.")
        return known_values

    def _of_earlier_versions(
        self, checkpoints: list[tuple[Location, dict[str, Any]]], search: Resumable, options: Options
    ) -> Values:
        """Return the values of an earlier version's checkpoint. Formats 1 and 2 numbered the screened columns too."""
        deciding_options = _deciding_options(options)
        folders = [
            place
            for place, about in checkpoints
            if about["options"] == deciding_options and about.get("rules", 1) < RULES
        ]
        if not folders:
            self._explain_absence(deciding_options)
            return {}
        for folder, former_features in product(folders, (search.features, search.with_screened())):
            if known_values := migrated(_values_in(folder), former_features, search.features, search.evaluate):
                return known_values
        journal.warn(
            "The checkpoint is of an earlier version, and its values no longer hold. The search starts afresh."
        )
        return {}

    def _explain_absence(self, deciding_options: dict[str, Any]) -> None:
        """Warn if there is no checkpoint at all, and otherwise raise an error that names what has changed."""
        saved_options = [about["options"] for _, about in self._saved()]
        if not saved_options:
            journal.warn("There is no checkpoint to resume, so the search starts afresh.")
            return
        differences = [
            [name for name in sorted({*old, *deciding_options}) if old.get(name) != deciding_options.get(name)]
            for old in saved_options
        ]
        fewest_differences = min(differences, key=len)
        cause = ", ".join(map(flag, fewest_differences)) or "the data"
        raise InputError(f"Cannot resume: {cause} changed since the checkpoint. Change it back, or drop --resume.")

    def add(self, values: dict[Subset, Sequence[float]]) -> None:
        """Take the values of newly evaluated subsets, and save them if the last save was some seconds ago."""
        self._pending |= values
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.flush()

    def flush(self) -> None:
        """Write any values that are not yet saved, as a new part."""
        if self._pending:
            if self._about:
                save_json(self._folder / ABOUT, self._about)
                self._about = {}
            table = pa.table(
                {"subset": [f"{subset:x}" for subset in self._pending], "values": list(self._pending.values())}
            )
            write_table(table, self._folder / f"part-{uuid.uuid4().hex}.parquet")
            self._pending = {}
            self._saved_at = time.monotonic()
