"""PySpark's daemon, as fsspark starts it in local mode. The workers that it forks are ready sooner."""

import gc
import os
import runpy
import sys
from importlib import import_module
from importlib.machinery import PathFinder

from fsspark.engines.startup import start_arrow, start_arrow_without_pandas

ARCHIVES = ("pyspark.zip", "py4j-", "spark-core")


def main() -> None:
    """Import what the workers will need, and then run PySpark's own daemon."""
    _prefer_installed_pyspark()
    if sys.platform == "linux":  # elsewhere a fork is not safe once these libraries are loaded
        gc.disable()
        _import_for_workers()
        gc.freeze()  # a worker collects garbage after every task
        gc.enable()
    runpy.run_module("pyspark.daemon", run_name="__main__")


def _import_for_workers() -> None:
    """Import what the workers will need, before they are forked.

    A session that is kept also runs the user's own functions, which may use pandas or draw random numbers.
    """
    import numpy as np

    if "FSSPARK_ONE_RUN" in os.environ:
        start_arrow_without_pandas()
    else:
        start_arrow()
    for module in ("pyspark.worker", "fsspark.engines.spark.classic", "fsspark.commands.dispatch"):
        import_module(module)
    os.register_at_fork(after_in_child=np.random.seed)


def _prefer_installed_pyspark() -> None:
    """Take Spark's archives off the path, where PySpark is installed too.

    Spark puts them first, and Python would compile them each time, and list them for every task.
    """
    folders = [entry for entry in sys.path if not os.path.basename(entry).startswith(ARCHIVES)]
    if all(PathFinder.find_spec(name, folders) for name in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()


if __name__ == "__main__":
    main()
