"""`evaluate`."""

import shlex
from collections.abc import Sequence

from pyspark.sql import SparkSession

from fsspark.methods import evaluating, registry
from fsspark.options import GROUPS, SPECS, Options, flag
from fsspark.store.runs import Run
from fsspark.store.sheets import sheet
from fsspark.workflows.publishing import job


def evaluate(spark: SparkSession, inputs: Sequence[str], out: str, options: Options) -> Run:
    with job(spark, "evaluate", out, options) as work:
        data = work.dataset(inputs)
        result = evaluating.evaluate(data, work.corpus(list(options.test)) if options.test else None)
        advice = result.recommendation
        advice["command"] = _select_command(inputs, out, options, advice["method"], advice["k"])
        work.facts["evaluation"] = result._asdict() | {"metric": options.metric}
        with work.output.draft() as run:
            work.write_scores(run, data, data.features(labels=True))
            (run.folder / "curves.csv").write(sheet(list(result.curves[0]), (row.values() for row in result.curves)))
            return work.publish(run)


def _select_command(inputs: Sequence[str], out: str, options: Options, method: str, k: int) -> str:
    """The command that makes the recommended selection, with the options that shaped it."""
    words = ["fsspark", "select", *inputs, "-o", out, "-m", method, "-k", str(k)]
    if options.table and options.group_column:
        options = options.updated(exclude=(*options.exclude, options.group_column))
    names = [*options.of_groups(*GROUPS["select"]), *["seed"] * (options.sample is not None)]
    for name in names:
        value = getattr(options, name)
        if value != getattr(Options(), name) and (name != "candidates" or registry.METHODS[method].documents):
            values = value if SPECS[name].many else [value]
            words += [flag(name)] if value is True else [f"{flag(name)}={item}" for item in values]
    return shlex.join(words)
