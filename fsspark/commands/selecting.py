"""`score` and `select`."""

from typing import Any

from fsspark.commands.job import Job, job
from fsspark.data.dataset import Dataset
from fsspark.data.features import Keeping
from fsspark.methods import registry
from fsspark.methods.selecting import make_selection
from fsspark.options import Options
from fsspark.selection import Selection
from fsspark.store.runs import Run


def score(engine: Any, inputs: Any, out: str, options: Options) -> Run:
    """Score every feature, and return the published run."""
    with job(engine, "score", out, options) as work:
        data = work.dataset(inputs)
        features = data.features(labels=True)
        best = make_selection(data, data.options.updated(method="ig", k=min(features.count, 20)))
        work.facts["best"] = dict(zip(best.features, best.scores, strict=True))
        with work.draft() as run:
            work.write_scores(run, data, features, (), Keeping(pruned=False))
            return work.publish(run)


def select(engine: Any, inputs: Any, out: str, options: Options, command: str = "select") -> Run:
    """Select features, and return the published run, whose manifest names `command`."""
    with job(engine, command, out, options) as work:
        data = work.dataset(inputs)
        selection = make_selection(data, explain=True)
        with work.draft() as run:
            write_selected(work, run, data, selection, Keeping())
            return work.publish(run)


def write_selected(work: Job, run: Run, data: Dataset, selection: Selection, keeping: Keeping) -> None:
    """Write the selection to the run, with the scores of the features as its method saw them."""
    work.write_scores(run, data, registry.METHODS[selection.method].features(data), selection.features, keeping)
    work.write_selection(run, selection)
