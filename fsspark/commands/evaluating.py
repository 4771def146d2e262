"""`evaluate`."""

import shlex
from collections.abc import Sequence
from typing import Any

from fsspark.commands.job import job
from fsspark.data.features import Keeping
from fsspark.methods import registry
from fsspark.methods.evaluation import comparison
from fsspark.options import GROUPS, SPECS, Options, flag
from fsspark.store.runs import Run
from fsspark.store.sheets import sheet


def evaluate(engine: Any, inputs: Sequence[str], out: str, options: Options) -> Run:
    with job(engine, "evaluate", out, options) as work:
        data = work.dataset(inputs)
        result = comparison.evaluate(data, work.corpus(list(options.test)) if options.test else None)
        advice = result.recommendation
        chosen = comparison.options_of(advice["method"], options.updated(ban=(*options.ban, *advice["ban"])))
        advice["command"] = _select_command(inputs, out, chosen.updated(k=advice["k"]))
        work.facts["evaluation"] = result.to_json()
        with work.draft() as run:
            work.write_scores(run, data, data.features(labels=True), advice["features"], Keeping())
            (run.folder / "curves.csv").write(sheet(list(result.curves[0]), (row.values() for row in result.curves)))
            return work.publish(run)


def _select_command(inputs: Sequence[str], out: str, options: Options) -> str:
    """The command that makes the recommended selection, with the options that shaped it."""
    words = ["fsspark", "select", *inputs, "-o", out, "-m", str(options.method), "-k", str(options.k)]
    if options.table and (grouping := options.group_column or options.time_column):
        options = options.updated(exclude=(*options.exclude, grouping))
    fits = registry.METHODS[str(options.method)].fits
    names = [
        *options.of_groups(*(group for group in GROUPS["select"] if group != "select" and (fits or group != "model")))
    ]
    for name in [*names, *["seed"] * (fits or options.sample is not None)]:
        value = getattr(options, name)
        if value != getattr(Options(), name):
            values = value if SPECS[name].many else [value]
            words += [flag(name)] if value is True else [f"{flag(name)}={item}" for item in values]
    return shlex.join(words)
