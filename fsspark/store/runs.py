"""OUT/runs/<id>/ and OUT/LATEST. A run is whole once it has a manifest, and only a whole run becomes LATEST.

OUT is the folder of runs, and LATEST is the file in it that names the run to serve.
"""

import os
import re
import shlex
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from functools import cached_property
from typing import Any

from fsspark import journal
from fsspark.engines.choice import engine_of
from fsspark.errors import DamageError, InputError, writing_to
from fsspark.files import Location
from fsspark.messages import in_python
from fsspark.report.page import framed
from fsspark.selection import Selection
from fsspark.stored_json import load_json, passed_over_if_damaged
from fsspark.text.counting import Counts

MANIFEST = "manifest.json"
ID_TIME = "%Y%m%dT%H%M%S.%fZ"
WHOLE_ID = re.compile(r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{4}")
PATIENCE = (0.1, 0.2, 0.4, 0.8, 0)
"""Seconds to wait for a LATEST that is being written, on a store without atomic writes."""


def now() -> str:
    """Return the present time in UTC, in ISO form."""
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


@contextmanager
def unless_gone(file: Location) -> Iterator[None]:
    """Suppress an error if the file no longer exists, since another run may have just removed it."""
    try:
        yield
    except Exception:
        if file.exists():
            raise


@dataclass(frozen=True)
class Run:
    """The folder of files that one command wrote. Get one from `fsspark.load` or `fsspark.runs`.

    Parameters
    ----------
    folder : Location
        The run's folder.
    spark : SparkSession, optional
        The session that `counts` uses by default.

    Attributes
    ----------
    id : str
        The folder's name, which begins with the time when the run started.
    path : str
        The folder's absolute path or URI.
    manifest : dict
        The content of manifest.json: the command, its options, what it read, and its warnings.
    selection : Selection
        The selection that the run made or applied. A run that has none raises InputError.
    is_latest : bool
        Whether LATEST names this run.

    Examples
    --------
    >>> run = fsspark.rescore("tickets.csv", "out", text="body", label="queue", k=3, engine="embedded")
    >>> run.manifest["command"], run.manifest["documents"]
    ('rescore', 300)
    >>> run.counts()
    <Counts of 300 documents in 3 categories>
    """

    folder: Location
    spark: Any = None

    def __repr__(self) -> str:
        return f"<Run {self.path}>"

    def _repr_html_(self) -> str:
        """Return the run's report in a frame, for a notebook."""
        return framed((self.folder / "report.html").read().decode())

    @property
    def id(self) -> str:
        """The folder's name, which begins with the time when the run started."""
        return self.folder.name

    @property
    def path(self) -> str:
        """The folder's absolute path or URI."""
        return self.folder.path

    @property
    def started(self) -> datetime | None:
        """Return the time in the id, or None for a folder that is not named as a run."""
        try:
            return datetime.strptime(self.id.rpartition("-")[0], ID_TIME).replace(tzinfo=timezone.utc)
        except ValueError:
            return None

    @property
    def whole(self) -> bool:
        """Return whether the run was finished, which its manifest shows."""
        return (self.folder / MANIFEST).exists()

    @property
    def is_latest(self) -> bool:
        """Whether LATEST names this run."""
        return Output(self.folder.at(self._out)).latest_id() == self.id

    @property
    def _out(self) -> str:
        """The path of the folder of runs that holds this run."""
        return self.path.rsplit("/", 2)[0]

    @property
    def built_on(self) -> str | None:
        """Return the id that LATEST held when the run began. Older manifests have it only for `rescore`."""
        id: str | None = self.manifest.get("built_on") or self.manifest.get("changes", {}).get("since")
        return id

    @property
    def stopped(self) -> list[str]:
        """Return the reasons of the guards that stopped the run, if any did."""
        return list(self.manifest.get("stopped_by_guards", []))

    @property
    def makes_a_selection(self) -> bool:
        """Whether the run made a selection of its own, and did not only apply one."""
        return self.selects and self.manifest["command"] != "transform"

    @property
    def standing(self) -> int:
        """Return 2 if the run made a selection, 1 if it applied one, and else 0. LATEST never moves to a lower one."""
        return self.selects + self.makes_a_selection

    def objections(self) -> list[str]:
        """Return lines that say why guards kept the run from being published, and how to accept it; or no lines."""
        if not self.stopped or self.is_latest:
            return []
        command = shlex.join(["fsspark", "rollback", self._out, "--to", self.id])
        return [*self.stopped, f"LATEST is as it was. To publish this run all the same: {command}"]

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The content of manifest.json."""
        return load_json(self.folder / MANIFEST)

    @cached_property
    def selects(self) -> bool:
        """Return whether the run holds a selection, which it made or applied."""
        return (self.folder / "selection.json").exists()

    @cached_property
    def selection(self) -> Selection:
        """The selection that the run made or applied. A run that has none raises InputError."""
        if not self.selects:
            raise InputError(
                f"{self.path} is a run of `{self.manifest['command']}`, which selects nothing. "
                "Run `fsspark select`, or name another run's folder."
            )
        return replace(Selection.from_json(load_json(self.folder / "selection.json")), about=self.manifest)

    def counts(self, spark: Any = None) -> Counts:
        """Load the run's term counts: on this session, or else on the one that it was loaded with, or else embedded."""
        if not (self.folder / "counts.json").exists():
            raise InputError(f"{self.path} stores no term counts. Give the data itself as the input.")
        return Counts.load(spark or self.spark, self.folder.uri)


@dataclass(frozen=True)
class Output:
    """A folder of runs (OUT), with its LATEST pointer and its state."""

    folder: Location
    spark: Any = None

    def run(self, id: str) -> Run:
        """Return the run with this id, whether or not it exists."""
        return Run(self.folder / "runs" / id, self.spark)

    def state_of(self, id: str) -> Location:
        """Return the folder of one run's state. It is apart from the run's because it is as sensitive as the data."""
        return self.folder / "state" / "runs" / id

    def folders(self) -> list[Run]:
        """Return every folder that is named as a run, whole or not, in the order of the ids."""
        runs = (Run(folder, self.spark) for folder in (self.folder / "runs").children())
        return [run for run in runs if run.started]

    def runs(self, after: str = "") -> list[Run]:
        """Return the whole runs with an id later than `after`, in the order of building.

        A damaged one is named in a warning and left out.
        """
        by_id = {}
        for run in self.folders():
            if run.id > after and run.whole:
                with passed_over_if_damaged(), unless_gone(run.folder / MANIFEST):
                    by_id[run.id] = run, run.built_on, run.selects

        def place(id: str) -> tuple[str, int]:
            """Return a key that sorts a run after its base.

            An older release named a run by the clock alone, so it may have an earlier id than its base.
            """
            line = [id]
            while (base := by_id[line[-1]][1]) in by_id and base not in line:
                line.append(str(base))
            return max(line), line.index(max(line))

        ids_are_in_order = all(base is None or base < id for id, (_, base, _) in by_id.items())
        return [by_id[id][0] for id in (by_id if ids_are_in_order else sorted(by_id, key=place))]

    def published(self, runs: list[Run]) -> list[Run]:
        """Return those of the runs that no guard stopped, or that the user has accepted since."""
        served_ids = {self.latest_id(), *(run.built_on for run in runs)}
        return [run for run in runs if not run.stopped or run.id in served_ids or self.has_served(run)]

    def has_served(self, run: Run) -> bool:
        """Return whether LATEST once named this run of `rescore`. For one of an older release, that is presumed."""
        return (self.state_of(run.id) / "served").exists() or not ("built_on" in run.manifest or run.stopped)

    def latest_id(self) -> str | None:
        """Return the id in LATEST, or None if there is no such file. It waits a little for one that is half written."""
        pointer = self.folder / "LATEST"
        for seconds in PATIENCE:
            if not pointer.exists():
                return None
            id = pointer.read().decode(errors="replace").strip()
            if WHOLE_ID.fullmatch(id) or (id.isprintable() and id and self.run(id).whole):
                return id
            time.sleep(seconds)
        raise DamageError(f"{pointer} is empty or half written. Repair it with `fsspark rollback`, or run `rescore`.")

    def recover(self) -> bool:
        """Point a LATEST that is empty or half written at the newest published run. Return whether it had to."""
        try:
            self.latest_id()
        except DamageError:
            published_runs = [run for run in self.runs() if not run.stopped or self.has_served(run)]
            if published_runs:
                self.point_to(max(reversed(published_runs), key=lambda run: run.standing))
            else:
                (self.folder / "LATEST").delete()
            journal.warn("LATEST was empty or half written, and now names the newest published run.")
            return True
        return False

    def latest(self) -> Run | None:
        """Return the run that LATEST names, or None if there is no LATEST. Raise if that run is gone."""
        if (id := self.latest_id()) is None:
            return None
        if self.run(id).whole:
            return self.run(id)
        if self.latest_id() != id:  # another run has just replaced and pruned it
            return self.latest()
        raise InputError(f"LATEST in {self.folder} names a run that is gone. Repair it with `fsspark rollback`.")

    def point_to(self, run: Run) -> None:
        """Make LATEST name this run, and note that it has served if it is a run of `rescore`."""
        (self.folder / "LATEST").write(f"{run.id}\n".encode())
        if run.manifest["command"] == "rescore":
            (self.state_of(run.id) / "served").write(b"")

    def publish(self, run: Run, before: str | None) -> None:
        """Point LATEST at the run, unless it would lose its selection, or a run on newer inputs has just taken it.

        `before` is what LATEST named before this run listed its inputs.
        """
        with self.folder.locked():
            with suppress(InputError):
                if (serving_run := self.latest()) and serving_run.standing > run.standing:
                    journal.note(f"LATEST stays on the selection of run {serving_run.id}.")
                    return
                rival = (
                    serving_run
                    if serving_run and serving_run.id != before and serving_run.standing == run.standing
                    else None
                )
                if rival and run.manifest["listed"] < rival.manifest.get("listed", "") <= now():
                    journal.warn(f"Run {rival.id} read newer inputs and finished first, so it stays LATEST.")
                    return
            self.point_to(run)

    def remove(self, run: Run) -> None:
        """Delete a run and its state. The manifest goes first, so a half-removed run is never taken for whole."""
        (run.folder / MANIFEST).delete()
        self.state_of(run.id).delete()
        run.folder.delete()

    def _new_id(self) -> str:
        """Return an id from the time, or from just after the newest id if the clock has been set back.

        So ids are in the order of building.
        """
        earliest_times = [run.started + timedelta(microseconds=1) for run in self.folders()[-1:] if run.started]
        return f"{max([datetime.now(timezone.utc), *earliest_times]).strftime(ID_TIME)}-{uuid.uuid4().hex[:4]}"

    @contextmanager
    def draft(self, command: str, base: Run | None = None) -> Iterator[Run]:
        """Yield a new run, which is removed if it fails. A claim in OUT/running keeps it and its base from pruning."""
        run = self.run(self._new_id())
        journal.run_named(run.id)
        claim = self.folder / "running" / run.id
        try:
            with writing_to(self.folder, "choose another -o"):
                claim.write(f"{base.id if base else ''}\n{command}".encode())
                yield run
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                if not run.whole:
                    state = self.folder / "state"
                    for folder in (run.folder, self.state_of(run.id), state / run.id, state / "keys" / run.id):
                        folder.delete()
            raise
        finally:
            with suppress(Exception):
                claim.delete()


def find_run(path: str | os.PathLike[str], spark: Any = None) -> Run | None:
    """Return the run in this folder, or the latest one if it is an OUT, or else None."""
    folder = engine_of(spark).locate(path)
    if not folder.is_folder():
        return None
    run = Run(folder, spark)
    is_a_run = run.whole and any((folder / name).exists() for name in ("report.html", "counts.json", "selection.json"))
    return run if is_a_run else Output(folder, spark).latest() if (folder / "runs").is_folder() else None


@in_python()
def load(path: str | os.PathLike[str], spark: Any = None) -> Run:
    """Load a run from its own folder, or the latest run from a folder of runs.

    Parameters
    ----------
    path : path
        A run's folder, or the folder that a command wrote its runs to.
    spark : SparkSession, optional
        It is needed only for Hadoop's file systems.

    Returns
    -------
    Run

    Examples
    --------
    >>> run = fsspark.rescore("tickets.csv", "out", text="body", label="queue", k=3, engine="embedded")
    >>> fsspark.load("out").selection.features
    ['refund', 'password', 'parcel']
    """
    run = find_run(path, spark)
    if run is None:
        raise InputError(f"{path} holds no run. Give the folder that a command wrote its runs to, or one of them.")
    _ = run.manifest
    return run
