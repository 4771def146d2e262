"""`evaluate`."""

import shlex
from collections.abc import Sequence
from typing import Any

from fsspark.commands.job import job
from fsspark.data.corpus import Corpus
from fsspark.data.features import Keeping
from fsspark.methods import registry
from fsspark.methods.evaluation import comparison
from fsspark.methods.unread_options import unread_by_formats, unread_by_methods, unread_by_the_kind
from fsspark.options import GROUPS, SPECS, Options, flag
from fsspark.store.runs import Run
from fsspark.store.sheets import sheet


def evaluate(engine: Any, inputs: Sequence[str], out: str, options: Options) -> Run:
    """Compare methods and sizes, write their curves and a recommendation, and return the published run."""
    with job(engine, "evaluate", out, options) as work:
        data = work.dataset(inputs)
        options = data.options
        result = comparison.evaluate(data, work.corpus(list(options.test)) if options.test else None)
        if advice := result.recommendation:
            method_options = comparison.options_of(
                advice["method"], options.updated(ban=(*options.ban, *advice["ban"]))
            )
            advice["command"] = _select_command(inputs, out, data.corpus, method_options.updated(k=advice["k"]))
        work.facts["evaluation"] = result.to_json()
        with work.draft() as run:
            work.write_scores(run, data, data.features(labels=True), advice["features"] if advice else (), Keeping())
            (run.folder / "curves.csv").write(sheet(list(result.curves[0]), (row.values() for row in result.curves)))
            return work.publish(run)


def _select_command(inputs: Sequence[str], out: str, corpus: Corpus, options: Options) -> str:
    """Return the command that makes the recommended selection, with the options that shaped it."""
    name = str(options.method)
    words = ["fsspark", "select", *inputs, "-o", out, "-m", name, "-k", str(options.k)]
    unread_options = unread_by_methods([name], options) | unread_by_the_kind(options)
    unread_options |= unread_by_formats(corpus)
    uses_seed = registry.METHODS[name].fits or options.sample is not None
    for option in [*options.of_groups(*set(GROUPS["select"]) - {"select"}), *["seed"] * uses_seed]:
        value = options.value(option)
        if value != SPECS[option].default and option not in unread_options:
            words += _flags(option, value)
    return shlex.join(words)


def _flags(option: str, value: Any) -> list[str]:
    """Return the words that give an option this value on the command line."""
    if isinstance(value, bool):
        return [flag(option if value else f"no_{option}")]
    values = value if SPECS[option].many else [value]
    return [f"{flag(option)}={item}" for item in values]
