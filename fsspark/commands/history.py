"""`runs` and `rollback`. Both return the runs and the id in LATEST."""

from collections.abc import Sequence
from typing import Any

from fsspark.engines.choice import engine_of, session_of
from fsspark.errors import InputError
from fsspark.store.runs import Output, Run


def _output(engine: Any, out: str) -> Output:
    return Output(engine_of(engine).locate(out), session_of(engine_of(engine)))


def runs(engine: Any, inputs: Sequence[str], out: str) -> tuple[list[Run], str | None]:
    output = _output(engine, out)
    if not (found := output.runs()):
        raise InputError(f"{output.folder} holds no runs. Give the folder that a command wrote its runs to.")
    return found, output.latest_id()


def rollback(engine: Any, inputs: Sequence[str], out: str) -> tuple[list[Run], str | None]:
    """To the run whose id starts as given or, by default, to the published one that LATEST replaced."""
    output = _output(engine, out)
    recovered = output.recover()
    found, latest = runs(engine, inputs, out)
    if recovered and not inputs:
        return found, latest
    published = output.published(found)
    standing = max((run.standing for run in published), default=0)
    chosen = _named(found, inputs[0]) if inputs else _previous(found, published, standing, latest or "")
    if chosen.standing < standing:
        raise InputError(
            f"Run {chosen.id} is of `{chosen.manifest['command']}`, so {output.folder} would no longer serve a "
            "selection of its own. Name another run."
        )
    output.point_to(chosen)
    return found, chosen.id


def _named(found: list[Run], start: str) -> Run:
    chosen = [run for run in found if run.id.startswith(start)]
    if len(chosen) != 1:
        raise InputError(f"{len(chosen)} runs have an id that starts {start!r}. `fsspark runs` lists them.")
    return chosen[0]


def _previous(found: list[Run], published: list[Run], standing: int, latest: str) -> Run:
    """What LATEST was built on, if that is still there, since the runs in between were rolled back."""
    ids = [run.id for run in found]
    earlier = set(ids[: ids.index(latest)] if latest in ids else [id for id in ids if id < latest])
    candidates = {run.id: run for run in published if run.id in earlier and run.standing == standing}
    if not candidates:
        raise InputError("There is no published run before LATEST. Name a run with --to.")
    base = found[ids.index(latest)].built_on if latest in ids else None
    return candidates.get(base or "") or list(candidates.values())[-1]
