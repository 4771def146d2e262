"""What `rescore` keeps between runs.

A run's state.json lists each file that it counted, and the segment that holds that file's own counts. A segment is
written once, by the run that first counted those files, and never changes. Runs at the same time therefore share
nothing that either writes.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fsspark.data.records import Piece, ReadLog
from fsspark.files import Location
from fsspark.store.runs import Output, Run
from fsspark.stored_json import load_json, save_json

STATE = "state.json"
FRAME = ""
"""Stands for a file where the input is a DataFrame. Before format 5, it stood for a catalog table too."""


class Counted(NamedTuple):
    """What a run's state says of one file that it read."""

    size: int
    modified: float
    columns: list[list[str | None]]
    segment: str
    """The id of the run whose segment holds the file's counts. It is empty where none are stored, as for tables."""
    documents: int
    audit: dict[str, Any]
    """The file's ReadLog, as JSON."""
    checksum: int | None = None
    """The checksum of the file's counts. Format 1 has none."""
    stamp: str = ""
    """The `stamp` of its Piece, which a partition of a catalog table has."""

    @classmethod
    def of(cls, piece: Piece) -> "Counted":
        """Return the entry for a piece that has not been counted yet."""
        return cls(piece.size, piece.modified, [list(pair) for pair in piece.columns], "", 0, {}, stamp=piece.stamp)

    def is_of(self, piece: Piece) -> bool:
        """Return whether the piece is this file, unchanged."""
        return self[:3] == Counted.of(piece)[:3] and self.stamp == piece.stamp


@dataclass(frozen=True)
class State:
    """The content of a run's state.json."""

    recipe: dict[str, Any]
    """The options that decide a file's counts."""
    files: dict[str, Counted]
    keys: dict[str, str] = field(default_factory=dict)
    """For each file, the run that stored the keys of its rows. Formats 1 and 2 have none."""
    absent: dict[str, float] = field(default_factory=dict)
    """For each class that the latest documents lack, how many of them it should have had."""

    def save(self, run: Run) -> None:
        """Write the state to the run's state.json."""
        files = {path: entry._asdict() for path, entry in self.files.items()}
        save_json(run.folder / STATE, vars(self) | {"files": files}, indent=None)

    @classmethod
    def of(cls, run: Run | None) -> "State | None":
        """Load a run's state, or return None if it has none."""
        if run is None or not (run.folder / STATE).exists():
            return None
        saved = load_json(run.folder / STATE)
        files = {path: Counted(**entry) for path, entry in saved["files"].items()}
        for entry in files.values():
            if "samples" in entry.audit:  # which drops the content that older formats stored
                entry.audit["samples"] = ReadLog.from_json(entry.audit).samples
        return cls(saved["recipe"], files, saved.get("keys", {}), saved.get("absent", {}))

    @property
    def segments(self) -> set[str]:
        """The ids of the runs whose segments hold the files' counts."""
        return {entry.segment for entry in self.files.values()} - {""}

    def lists(self, pieces: list[Piece]) -> bool:
        """Return whether these pieces are exactly the state's files, unchanged."""
        unchanged_flags = (piece.path in self.files and self.files[piece.path].is_of(piece) for piece in pieces)
        return bool(pieces) and len(pieces) == len(self.files) and all(unchanged_flags)


def segment(output: Output, id: str) -> Location:
    """Return the folder with the counts of each file that this run was first to count."""
    return output.folder / "state" / id


def row_keys(output: Output, id: str) -> Location:
    """Return the folder with the keys of the rows of each file that this run was first to read."""
    return output.folder / "state" / "keys" / id


def rare_terms(output: Output, id: str) -> Location:
    """Return the place of the counts that --min-df keeps out of this run's folder. With those in it, they are all."""
    return output.state_of(id) / "rare.parquet"


def suspects(output: Output, id: str) -> Location:
    """Return the place of the keys of the rows for which the guard on drift stopped this run."""
    return output.state_of(id) / "suspects.parquet"


def last_suspected(output: Output, runs: list[Run]) -> Run | None:
    """Return the last of these runs that the guard on drift stopped, or None."""
    return next((run for run in reversed(runs) if suspects(output, run.id).exists()), None)


def profile(output: Output, id: str) -> Location:
    """Return the file that says how a table's leading columns went with its classes in this run."""
    return output.state_of(id) / "profile.json"
