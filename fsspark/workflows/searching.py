"""`search`."""

from pyspark.sql import SparkSession

from fsspark.methods.search_request import settled
from fsspark.methods.searching import Search
from fsspark.options import Options
from fsspark.spark.corpus import Inputs
from fsspark.store.checkpoints import Checkpoints
from fsspark.store.runs import Run
from fsspark.workflows.publishing import job


def search(spark: SparkSession, inputs: Inputs, out: str, options: Options) -> Run:
    with job(spark, "search", out, settled(options)) as work:
        problem = Search(work.dataset(inputs))
        selection = problem.run(Checkpoints(work.output.folder))
        with work.output.draft() as run:
            work.write_scores(run, problem.data, problem.features, counts=not options.holdout)
            work.write_selection(run, selection)
            work.facts["held_out"] = problem.documents - work.facts["documents"]
            work.facts["documents"] = problem.documents
            return work.publish(run)
