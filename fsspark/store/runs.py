"""OUT/runs/<id>/ and OUT/LATEST. A run is whole once it has a manifest, and only a whole run becomes LATEST."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fsspark.errors import InputError
from fsspark.files import Location, locate
from fsspark.selection import Selection
from fsspark.stored import read_json

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from fsspark.spark.counting import Counts

MANIFEST = "manifest.json"
ID_TIME = "%Y%m%dT%H%M%S.%fZ"


@dataclass(frozen=True)
class Run:
    """A published run. Its manifest and selection need no JVM where the folder is local."""

    folder: Location
    spark: "SparkSession | None" = None

    def __repr__(self) -> str:
        return f"<Run {self.path}>"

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
            return datetime.strptime(self.id.rpartition("-")[0], ID_TIME).replace(tzinfo=UTC)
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
        return read_json(self.folder / MANIFEST)

    @property
    def selects(self) -> bool:
        return (self.folder / "selection.json").exists()

    @cached_property
    def selection(self) -> Selection:
        if not self.selects:
            raise InputError(
                f"{self.path} is a run of `{self.manifest['command']}`, which selects nothing. "
                "Run `fsspark select`, or name another run's folder."
            )
        return Selection.load((self.folder / "selection.json").uri, self.spark)

    def counts(self, spark: "SparkSession") -> "Counts":
        from fsspark.spark.counting import Counts

        if not (self.folder / "counts.json").exists():
            raise InputError(f"{self.path} stores no term counts. Give the data itself as the input.")
        return Counts.load(spark, self.folder.uri)


@dataclass(frozen=True)
class Output:
    folder: Location
    spark: "SparkSession | None" = None

    def run(self, id: str) -> Run:
        return Run(self.folder / "runs" / id, self.spark)

    def runs(self) -> list[Run]:
        """The whole runs, oldest first."""
        runs = (Run(folder, self.spark) for folder in (self.folder / "runs").children())
        return [run for run in runs if run.started and run.whole]

    def latest_id(self) -> str | None:
        pointer = self.folder / "LATEST"
        return pointer.read().decode().strip() if pointer.exists() else None

    def latest(self) -> Run | None:
        if (id := self.latest_id()) is None:
            return None
        if not self.run(id).whole:
            raise InputError(f"LATEST in {self.folder} names a run that is gone. Mend it with `fsspark rollback`.")
        return self.run(id)

    def point_to(self, run: Run) -> None:
        (self.folder / "LATEST").write(f"{run.id}\n".encode())

    def remove(self, run: Run) -> None:
        """The manifest goes first, so a run that is half removed is never taken for whole."""
        (run.folder / MANIFEST).delete()
        run.folder.delete()

    @contextmanager
    def draft(self, base: Run | None = None) -> Iterator[Run]:
        """A new run's folder, which is removed if the run fails. A claim keeps it and its base from being pruned."""
        run = self.run(f"{datetime.now(UTC).strftime(ID_TIME)}-{uuid.uuid4().hex[:4]}")
        claim = self.folder / "running" / run.id
        try:
            claim.write((base.id if base else "").encode())
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}. Choose another -o.") from None
        try:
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


def find_run(path: str | os.PathLike[str], spark: "SparkSession | None" = None) -> Run | None:
    """The run in this folder, or the latest one of this OUT."""
    folder = locate(path, spark)
    if not folder.is_folder():
        return None
    run = Run(folder, spark)
    stored = run.whole and any((folder / name).exists() for name in ("report.html", "counts.json", "selection.json"))
    return run if stored else Output(folder, spark).latest() if (folder / "runs").is_folder() else None


def load(path: str | os.PathLike[str], spark: "SparkSession | None" = None) -> Run:
    """A run, by its own folder or as the latest in an OUT. A session is needed only for remote file systems."""
    run = find_run(path, spark)
    if run is None:
        raise InputError(f"{path} holds no run. Give the folder that was named with -o, or one of its runs.")
    _ = run.manifest
    return run
