"""--keep: removing the old runs of `rescore`, and the state that only they used."""

import time
from collections.abc import Iterable
from contextlib import suppress

from fsspark.errors import DamageError
from fsspark.files import Location
from fsspark.rescoring.state import STATE, State, last_suspected, row_keys, segment
from fsspark.store.runs import Output, Run, unless_gone

LONGEST_RUN = 24 * 3600
"""A claim of `rescore` that is older than so many seconds is taken to be that of a run that died."""


def prune(output: Output, keep: int) -> int:
    """Remove the old runs of `rescore` and the state that only they used, and return how many runs were removed.

    Those of other commands, and those in progress, are safe. Folders are listed before claims, and LATEST is read last,
    so whatever a run is doing meanwhile is seen in one.
    """
    folders = output.folders()
    segments, keys = (_named_as_runs(place(output, "").children()) for place in (segment, row_keys))
    claimed = _claimed(output)
    runs = output.runs()
    needed = claimed | _wanted(output, runs, keep)
    ours = {run.id for run in runs if run.manifest["command"] == "rescore"}
    # An unfinished folder without a claim is of a `rescore` that died, since other commands keep their claims.
    old = [run for run in folders if run.id not in needed and (run.id in ours or not run.whole)]
    for run in old:
        output.remove(run)

    remaining = output.folders()
    used_segments = set(claimed)
    used_keys = set(claimed)
    for run in remaining:
        with unless_gone(run.folder / STATE), suppress(DamageError):  # a damaged state can use nothing
            if state := State.of(run):
                used_segments |= state.segments
                used_keys.update(state.keys.values())
    if [run.id for run in output.folders()] == [run.id for run in remaining]:  # else a new run may need any of them
        for stored, used in ((segments, used_segments), (keys, used_keys)):
            for folder in stored:
                if folder.name not in used:
                    folder.delete()
    return len(old)


def _named_as_runs(folders: Iterable[Location]) -> list[Location]:
    return [folder for folder in folders if Run(folder).started is not None]


def _claimed(output: Output) -> set[str]:
    """Return the ids of the runs in progress and of those that they build on. Delete a dead `rescore`'s claim."""
    claimed = set()
    for claim in _named_as_runs((output.folder / "running").children()):
        claimed.add(claim.name)
        with unless_gone(claim):
            base, _, command = claim.read().decode().partition("\n")
            started = Run(claim).started
            assert started is not None
            age = time.time() - min(started.timestamp(), next(claim.walk()).modified)
            if age > LONGEST_RUN and command in ("", "rescore"):
                claim.delete()
                claimed.remove(claim.name)
            else:
                claimed.add(base)
    return claimed


def _wanted(output: Output, runs: list[Run], keep: int) -> set[str]:
    """Return the ids of the runs to keep.

    They are the last published runs, LATEST and those that a rollback would reach, and the last that await a decision.
    """
    rescores = [run for run in runs if run.manifest["command"] == "rescore"]
    published = [run.id for run in output.published(runs) if run.manifest["command"] == "rescore"]
    newest = next((at for at, run in enumerate(rescores) if run.id in published[-1:]), -1)
    wanted = {*published[-keep:], *(run.id for run in rescores[newest + 1 :][-keep:])}
    if stopped := last_suspected(output, rescores[newest + 1 :]):  # or good nights could hide its rows
        wanted.add(stopped.id)
    bases = {run.id: run.built_on for run in runs}
    id = output.latest_id()
    for _ in range(keep):
        wanted.add(id or "")
        id = bases.get(id or "")
    return wanted
