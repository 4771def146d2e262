"""`runs` and `rollback`. Both return the runs and the id in LATEST."""

from collections.abc import Sequence
from typing import Any

from fsspark.engines.choice import engine_of, session_of
from fsspark.errors import InputError
from fsspark.store.runs import Output, Run


def _output(engine: Any, out: str) -> Output:
    """Return the folder of runs at this path."""
    return Output(engine_of(engine).locate(out), session_of(engine_of(engine)))


def runs(engine: Any, inputs: Sequence[str], out: str) -> tuple[list[Run], str | None]:
    """Return the runs in the folder and the id in LATEST. A folder without runs is refused."""
    output = _output(engine, out)
    if not (all_runs := output.runs()):
        raise InputError(f"{output.folder} holds no runs. Give the folder that a command wrote its runs to.")
    return all_runs, output.latest_id()


def rollback(engine: Any, inputs: Sequence[str], out: str) -> tuple[list[Run], str | None]:
    """Point LATEST at the run whose id starts as given or, by default, at the published run that it replaced.

    Return all the runs and the new id in LATEST.
    """
    output = _output(engine, out)
    recovered = output.recover()
    all_runs, latest = runs(engine, inputs, out)
    if recovered and not inputs:
        return all_runs, latest
    published = output.published(all_runs)
    standing = max((run.standing for run in published), default=0)
    target_run = _named(all_runs, inputs[0]) if inputs else _previous(all_runs, published, standing, latest or "")
    if target_run.standing < standing:
        raise InputError(
            f"Run {target_run.id} is of `{target_run.manifest['command']}`, so {output.folder} would no longer serve a "
            "selection of its own. Name another run."
        )
    output.point_to(target_run)
    return all_runs, target_run.id


def _named(all_runs: list[Run], start: str) -> Run:
    """Return the one run whose id has this start."""
    matches = [run for run in all_runs if run.id.startswith(start)]
    if len(matches) != 1:
        raise InputError(f"{len(matches)} runs have an id that starts {start!r}. `fsspark runs` lists them.")
    return matches[0]


def _previous(all_runs: list[Run], published: list[Run], standing: int, latest: str) -> Run:
    """Return the run to roll back to: LATEST's base if that is still there, or else the last published before it.

    The base comes first, since any runs between it and LATEST were rolled back.
    """
    ids = [run.id for run in all_runs]
    earlier_ids = set(ids[: ids.index(latest)] if latest in ids else [id for id in ids if id < latest])
    candidates = {run.id: run for run in published if run.id in earlier_ids and run.standing == standing}
    if not candidates:
        raise InputError("There is no published run before LATEST. Name a run with --to.")
    base = all_runs[ids.index(latest)].built_on if latest in ids else None
    return candidates.get(base or "") or list(candidates.values())[-1]
