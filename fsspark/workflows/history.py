"""`runs` and `rollback`. Both return the runs and the id in LATEST."""

from collections.abc import Sequence
from typing import Any

from fsspark.engines.choice import engine_of
from fsspark.errors import InputError
from fsspark.store.runs import Output, Run


def _output(engine: Any, out: str) -> Output:
    return Output(engine_of(engine).locate(out), engine_of(engine).session)


def runs(engine: Any, inputs: Sequence[str], out: str) -> tuple[list[Run], str | None]:
    output = _output(engine, out)
    if not (found := output.runs()):
        raise InputError(f"{output.folder} holds no runs. Give the folder that was named with -o.")
    return found, output.latest_id()


def rollback(engine: Any, inputs: Sequence[str], out: str) -> tuple[list[Run], str | None]:
    """To the run whose id starts as given or, by default, to the published one before LATEST."""
    recovered = _output(engine, out).recover()
    found, latest = runs(engine, inputs, out)
    if recovered and not inputs:
        return found, latest
    if inputs:
        chosen = [run for run in found if run.id.startswith(inputs[0])]
        if len(chosen) != 1:
            raise InputError(f"{len(chosen)} runs have an id that starts {inputs[0]!r}. `fsspark runs` lists them.")
    else:
        chosen = [run for run in found if run.id < (latest or "") and not run.manifest.get("stopped_by_guards")]
        if not chosen:
            raise InputError("There is no published run before LATEST. Name a run with --to.")
    _output(engine, out).point_to(chosen[-1])
    return found, chosen[-1].id
