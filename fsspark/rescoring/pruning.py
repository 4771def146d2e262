"""--keep: removing the old runs of `rescore`, and the state that only they used.

A claim is a file in OUT/running that marks a run in progress. A segment is the stored counts of the files that one run
was first to count.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

from fsspark.errors import DamageError
from fsspark.files import Location
from fsspark.rescoring.state import STATE, State, last_suspected, row_keys, segment
from fsspark.store.runs import Output, Run, unless_gone

LONGEST_RUN = 24 * 3600
"""A claim of `rescore` that is older than so many seconds is taken to belong to a run that died."""


def prune(output: Output, keep: int) -> int:
    """Remove the old runs of `rescore` and the state that only they used, and return how many runs were removed.

    Other commands' runs, and runs in progress, are safe. Folders are listed before claims, and LATEST is read last,
    so whatever a run is doing meanwhile is seen in one of the three.
    """
    folders = output.folders()
    segments, keys = (_named_as_runs(place(output, "").children()) for place in (segment, row_keys))
    claimed_ids = _claimed_ids(output)
    runs = output.runs()
    needed_ids = claimed_ids | _ids_to_keep(output, runs, keep)
    rescore_ids = {run.id for run in runs if run.manifest["command"] == "rescore"}
    # An unfinished folder without a claim is of a `rescore` that died, since other commands keep their claims.
    old_runs = [run for run in folders if run.id not in needed_ids and (run.id in rescore_ids or not run.whole)]
    for run in old_runs:
        output.remove(run)

    remaining_runs = output.folders()
    used_segments = set(claimed_ids)
    used_keys = set(claimed_ids)
    for run in remaining_runs:
        with unless_gone(run.folder / STATE), suppress(DamageError):  # a damaged state can use nothing
            if state := State.of(run):
                used_segments |= state.segments
                used_keys.update(state.keys.values())
    if [run.id for run in output.folders()] == [
        run.id for run in remaining_runs
    ]:  # else a new run may need any of them
        for stored_folders, used_ids in ((segments, used_segments), (keys, used_keys)):
            for folder in stored_folders:
                if folder.name not in used_ids:
                    folder.delete()
    return len(old_runs)


def _named_as_runs(folders: Iterable[Location]) -> list[Location]:
    """Return the folders or files whose names are runs' ids."""
    return [folder for folder in folders if Run(folder).started is not None]


def _claimed_ids(output: Output) -> set[str]:
    """Return the ids of the runs in progress and of those that they build on. Delete a dead `rescore`'s claim."""
    ids = set()
    for claim in _named_as_runs((output.folder / "running").children()):
        ids.add(claim.name)
        with unless_gone(claim):
            base, _, command = claim.read().decode().partition("\n")
            started = Run(claim).started
            assert started is not None
            age = time.time() - min(started.timestamp(), next(claim.walk()).modified)
            if age > LONGEST_RUN and command in ("", "rescore"):
                claim.delete()
                ids.remove(claim.name)
            else:
                ids.add(base)
    return ids


def _ids_to_keep(output: Output, runs: list[Run], keep: int) -> set[str]:
    """Return the ids of the runs to keep.

    They are the last published runs, LATEST and those that a rollback would reach, and the last that await a decision.
    """
    rescores = [run for run in runs if run.manifest["command"] == "rescore"]
    published_ids = [run.id for run in output.published(runs) if run.manifest["command"] == "rescore"]
    newest = next((at for at, run in enumerate(rescores) if run.id in published_ids[-1:]), -1)
    ids = {*published_ids[-keep:], *(run.id for run in rescores[newest + 1 :][-keep:])}
    if stopped_run := last_suspected(output, rescores[newest + 1 :]):  # or good nights could hide its rows
        ids.add(stopped_run.id)
    bases = {run.id: run.built_on for run in runs}
    id = output.latest_id()
    for _ in range(keep):
        ids.add(id or "")
        id = bases.get(id or "")
    return ids
