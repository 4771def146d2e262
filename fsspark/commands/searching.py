"""`search`."""

from typing import Any

from fsspark.commands.job import job
from fsspark.data.features import Keeping
from fsspark.methods.search.subset_search import Search
from fsspark.options import Options
from fsspark.store.checkpoints import Checkpoints
from fsspark.store.runs import Run


def search(engine: Any, inputs: Any, out: str, options: Options) -> Run:
    """Search for a subset, with checkpoints in the folder of runs, and return the published run."""
    with job(engine, "search", out, options) as work:
        checkpoints = Checkpoints(work.output.folder)
        problem = Search(work.dataset(inputs))
        work.options = problem.options
        selection = problem.run(checkpoints)
        with work.draft() as run:
            work.write_scores(run, problem.data, problem.features, selection.features, Keeping(not options.holdout))
            work.write_selection(run, selection)
            work.facts["held_out"] = problem.documents - work.facts["documents"]
            work.facts["documents"] = problem.documents
            return work.publish(run)
