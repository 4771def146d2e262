"""PySpark's daemon, as a command starts it in local mode. The workers that it forks are ready sooner."""

import gc
import os
import runpy
import sys
from importlib import import_module
from importlib.machinery import PathFinder

from fsspark.engines.startup import start_arrow_without_pandas

ARCHIVES = ("pyspark.zip", "py4j-", "spark-core")


def main() -> None:
    _prefer_installed_pyspark()
    if sys.platform == "linux":  # elsewhere a fork is not safe once these libraries are loaded
        gc.disable()
        start_arrow_without_pandas()
        for module in ("pyspark.worker", "fsspark.engines.spark.classic", "fsspark.workflows.commands"):
            import_module(module)
        gc.freeze()  # a worker collects garbage after every task
        gc.enable()
    runpy.run_module("pyspark.daemon", run_name="__main__")


def _prefer_installed_pyspark() -> None:
    """Spark puts archives first on the path. Python would compile them each time, and list them for every task."""
    folders = [entry for entry in sys.path if not os.path.basename(entry).startswith(ARCHIVES)]
    if all(PathFinder.find_spec(name, folders) for name in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()


if __name__ == "__main__":
    main()
