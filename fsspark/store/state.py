"""What `rescore` keeps between runs, and pruning it.

A run's state.json lists each file that it counted, and the segment that holds that file's own counts. A segment,
OUT/state/<run id>/, is written once by the run that first counted those files, and never changes. Runs at the same time
therefore share nothing that either writes.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from fsspark.errors import DamageError
from fsspark.files import Location
from fsspark.store.runs import MANIFEST, Output, Run
from fsspark.versioned import load_json, save_json

STATE = "state.json"
LONGEST_RUN = timedelta(days=1)
"""A claim older than this is taken to be that of a run that died."""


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


class State(NamedTuple):
    recipe: dict[str, Any]
    """The options that decide a file's counts."""
    files: dict[str, Counted]

    def save(self, run: Run) -> None:
        files = {path: counted._asdict() for path, counted in self.files.items()}
        save_json(run.folder / STATE, {"recipe": self.recipe, "files": files}, indent=None, checked=True)

    @classmethod
    def of(cls, run: Run | None) -> "State | None":
        if run is None or not (run.folder / STATE).exists():
            return None
        saved = load_json(run.folder / STATE)
        return cls(saved["recipe"], {path: Counted(**counted) for path, counted in saved["files"].items()})

    @property
    def segments(self) -> set[str]:
        return {counted.segment for counted in self.files.values()} - {""}


def segment(output: Output, name: str) -> Location:
    return output.folder / "state" / name


def _ours(folders: Iterable[Location]) -> list[Location]:
    return [folder for folder in folders if Run(folder).started is not None]


@contextmanager
def unless_gone(file: Location) -> Iterator[None]:
    """A failure to read is no fault where another run has just removed the file."""
    try:
        yield
    except Exception:
        if file.exists():
            raise


def prune(output: Output, keep: int) -> int:
    """Remove all but the newest runs, and state that none of the rest uses. LATEST and runs in progress are safe.

    Folders are listed before claims, and LATEST is read last, so whatever a run is doing meanwhile is seen in one.
    """
    folders, segments = (_ours((output.folder / name).children()) for name in ("runs", "state"))
    needed = set()
    for claim in _ours((output.folder / "running").children()):
        if datetime.now(timezone.utc) - (Run(claim).started or datetime.now(timezone.utc)) > LONGEST_RUN:
            claim.delete()
            continue
        needed.add(claim.name)
        with unless_gone(claim):
            needed.add(claim.read().decode())
    whole = output.runs()
    needed |= {run.id for run in (*whole[-keep:], output.latest()) if run}
    old = [folder for folder in folders if folder.name not in needed]
    for folder in old:
        output.remove(Run(folder))
    remaining = output.runs()
    for run in remaining:
        with unless_gone(run.folder / MANIFEST), suppress(DamageError):  # a damaged state can use no segment
            needed |= state.segments if (state := State.of(run)) else set()
    if [run.id for run in output.runs()] == [run.id for run in remaining]:  # else a new run may need any segment
        for folder in segments:
            if folder.name not in needed:
                folder.delete()
    return len(old)
