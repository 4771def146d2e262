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
    size: int
    modified: float
    columns: list[list[str | None]]
    segment: str
    """Empty where the file's counts are not stored, as for tables."""
    documents: int
    audit: dict[str, Any]
    """Its ReadLog."""
    checksum: int | None = None
    """Of its counts. Format 1 has none."""
    stamp: str = ""
    """As a `Piece` has it."""

    @classmethod
    def of(cls, piece: Piece) -> "Counted":
        return cls(piece.size, piece.modified, [list(pair) for pair in piece.columns], "", 0, {}, stamp=piece.stamp)

    def is_of(self, piece: Piece) -> bool:
        """Whether the file is as it was."""
        return self[:3] == Counted.of(piece)[:3] and self.stamp == piece.stamp


@dataclass(frozen=True)
class State:
    recipe: dict[str, Any]
    """The options that decide a file's counts."""
    files: dict[str, Counted]
    keys: dict[str, str] = field(default_factory=dict)
    """For each file, the run that stored the keys of its rows. Formats 1 and 2 have none."""
    absent: dict[str, float] = field(default_factory=dict)
    """For each class that the latest documents lack, how many of them it should have had."""

    def save(self, run: Run) -> None:
        files = {path: counted._asdict() for path, counted in self.files.items()}
        save_json(run.folder / STATE, vars(self) | {"files": files}, indent=None)

    @classmethod
    def of(cls, run: Run | None) -> "State | None":
        if run is None or not (run.folder / STATE).exists():
            return None
        saved = load_json(run.folder / STATE)
        files = {path: Counted(**counted) for path, counted in saved["files"].items()}
        for counted in files.values():
            if "samples" in counted.audit:  # which drops the content that older formats stored
                counted.audit["samples"] = ReadLog.from_json(counted.audit).samples
        return cls(saved["recipe"], files, saved.get("keys", {}), saved.get("absent", {}))

    @property
    def segments(self) -> set[str]:
        return {counted.segment for counted in self.files.values()} - {""}

    def lists(self, pieces: list[Piece]) -> bool:
        """Whether these are its files, as they were."""
        same = (piece.path in self.files and self.files[piece.path].is_of(piece) for piece in pieces)
        return bool(pieces) and len(pieces) == len(self.files) and all(same)


def segment(output: Output, id: str) -> Location:
    """The counts of each file that this run was first to count."""
    return output.folder / "state" / id


def row_keys(output: Output, id: str) -> Location:
    """The keys of the rows of each file that this run was first to read."""
    return output.folder / "state" / "keys" / id


def rare_terms(output: Output, id: str) -> Location:
    """The counts that --min-df keeps out of this run's folder. With those in it, they are the whole."""
    return output.state_of(id) / "rare.parquet"


def suspects(output: Output, id: str) -> Location:
    """The keys of the rows for which the guard on drift stopped this run."""
    return output.state_of(id) / "suspects.parquet"


def last_suspected(output: Output, runs: list[Run]) -> Run | None:
    return next((run for run in reversed(runs) if suspects(output, run.id).exists()), None)


def profile(output: Output, id: str) -> Location:
    """How a table's leading columns went with its classes in this run."""
    return output.state_of(id) / "profile.json"
