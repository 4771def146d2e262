"""OUT/runs/<id>/ and OUT/LATEST. A run is whole once it has a manifest, and only a whole run becomes LATEST."""

import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cached_property
from typing import Any

from fsspark import journal
from fsspark.engines.choice import engine_of
from fsspark.errors import DamageError, InputError
from fsspark.files import Location
from fsspark.report.page import framed
from fsspark.selection import Selection
from fsspark.steps.counting import Counts
from fsspark.versioned import load_json

MANIFEST = "manifest.json"
ID_TIME = "%Y%m%dT%H%M%S.%fZ"
WHOLE_ID = re.compile(r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{4}")
PATIENCE = (0.1, 0.2, 0.4, 0.8, 0)
"""Seconds to wait for a LATEST that is being written, on a store without atomic writes."""


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Run:
    """A published run: its `id`, `path`, `manifest`, `selection` and `counts()`.

    >>> selection = fsspark.load("out").selection
    """

    folder: Location
    spark: Any = None

    def __repr__(self) -> str:
        return f"<Run {self.path}>"

    def _repr_html_(self) -> str:
        return framed((self.folder / "report.html").read().decode())

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def path(self) -> str:
        return self.folder.path

    @property
    def started(self) -> datetime | None:
        """From the id; None for a folder that is not named as a run."""
        try:
            return datetime.strptime(self.id.rpartition("-")[0], ID_TIME).replace(tzinfo=timezone.utc)
        except ValueError:
            return None

    @property
    def whole(self) -> bool:
        return (self.folder / MANIFEST).exists()

    @property
    def is_latest(self) -> bool:
        return Output(self.folder.at(self.path.rsplit("/", 2)[0])).latest_id() == self.id

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return load_json(self.folder / MANIFEST)

    @cached_property
    def selects(self) -> bool:
        return (self.folder / "selection.json").exists()

    @cached_property
    def selection(self) -> Selection:
        if not self.selects:
            raise InputError(
                f"{self.path} is a run of `{self.manifest['command']}`, which selects nothing. "
                "Run `fsspark select`, or name another run's folder."
            )
        return replace(Selection.from_json(load_json(self.folder / "selection.json")), about=self.manifest)

    def counts(self, spark: Any = None) -> Counts:
        """Its term counts, on this session, or else on the one that it was loaded with, or else embedded."""
        if not (self.folder / "counts.json").exists():
            raise InputError(f"{self.path} stores no term counts. Give the data itself as the input.")
        return Counts.load(spark or self.spark, self.folder.uri)


@dataclass(frozen=True)
class Output:
    folder: Location
    spark: Any = None

    def run(self, id: str) -> Run:
        return Run(self.folder / "runs" / id, self.spark)

    def runs(self) -> list[Run]:
        """The whole runs, oldest first."""
        runs = (Run(folder, self.spark) for folder in (self.folder / "runs").children())
        return [run for run in runs if run.started and run.whole]

    def latest_id(self) -> str | None:
        pointer = self.folder / "LATEST"
        for seconds in PATIENCE:
            if not pointer.exists():
                return None
            id = pointer.read().decode(errors="replace").strip()
            if WHOLE_ID.fullmatch(id) or (id.isprintable() and id and self.run(id).whole):
                return id
            time.sleep(seconds)
        raise DamageError(f"{pointer} is empty or half written. Mend it with `fsspark rollback`, or run `rescore`.")

    def recover(self) -> bool:
        """Point a LATEST that is empty or half written at the newest published run. Says whether it had to."""
        try:
            self.latest_id()
        except DamageError:
            published = [run for run in self.runs() if not run.manifest.get("stopped_by_guards")]
            if published:
                self.point_to(max(published, key=lambda run: (run.manifest.get("listed", ""), run.id)))
            else:
                (self.folder / "LATEST").delete()
            journal.warn("LATEST was empty or half written, and now names the newest published run.")
            return True
        return False

    def latest(self) -> Run | None:
        if (id := self.latest_id()) is None:
            return None
        if self.run(id).whole:
            return self.run(id)
        if self.latest_id() != id:  # another run has just replaced and pruned it
            return self.latest()
        raise InputError(f"LATEST in {self.folder} names a run that is gone. Mend it with `fsspark rollback`.")

    def point_to(self, run: Run) -> None:
        (self.folder / "LATEST").write(f"{run.id}\n".encode())

    def publish(self, run: Run) -> None:
        """Point LATEST at the run, unless one that listed its inputs later has been published meanwhile."""
        with self.folder.locked():
            with suppress(InputError):
                rival = self.latest()
                if rival and run.manifest["listed"] < rival.manifest.get("listed", "") <= now():
                    journal.warn(f"Run {rival.id} read newer inputs and finished first, so it stays LATEST.")
                    return
            self.point_to(run)

    def remove(self, run: Run) -> None:
        """The manifest goes first, so a run that is half removed is never taken for whole."""
        (run.folder / MANIFEST).delete()
        run.folder.delete()

    @contextmanager
    def draft(self, base: Run | None = None) -> Iterator[Run]:
        """A new run's folder, which is removed if the run fails. A claim keeps it and its base from being pruned."""
        run = self.run(f"{datetime.now(timezone.utc).strftime(ID_TIME)}-{uuid.uuid4().hex[:4]}")
        claim = self.folder / "running" / run.id
        try:
            try:
                claim.write((base.id if base else "").encode())
            except OSError as error:
                raise InputError(
                    f"Cannot write to {self.folder}: {error.strerror or error}. Choose another -o."
                ) from None
            yield run
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                if not run.whole:
                    run.folder.delete()
                    (self.folder / "state" / run.id).delete()
            raise
        finally:
            with suppress(Exception):
                claim.delete()


def find_run(path: str | os.PathLike[str], spark: Any = None) -> Run | None:
    """The run in this folder, or the latest one of this OUT."""
    folder = engine_of(spark).locate(path)
    if not folder.is_folder():
        return None
    run = Run(folder, spark)
    stored = run.whole and any((folder / name).exists() for name in ("report.html", "counts.json", "selection.json"))
    return run if stored else Output(folder, spark).latest() if (folder / "runs").is_folder() else None


def load(path: str | os.PathLike[str], spark: Any = None) -> Run:
    """A run, by its own folder or as the latest in an OUT. A session is needed only for Hadoop's file systems.

    >>> fsspark.load("out").manifest["documents"]
    """
    run = find_run(path, spark)
    if run is None:
        raise InputError(f"{path} holds no run. Give the folder that was named with -o, or one of its runs.")
    _ = run.manifest
    return run
