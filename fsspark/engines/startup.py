"""Settings for a process that is fsspark's own: a command, or one of its workers. A library call changes none."""

import atexit
import gc
import os
import sys
from importlib import import_module
from importlib.abc import MetaPathFinder
from typing import Any


def prepare_process(module: str) -> None:
    """Tune this process, and then import `module`. It must be called before NumPy is imported."""
    gc.disable()  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # and the operating system frees them sooner than a last collection would
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or its idle threads spin, and take a core from the workers
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that Arrow and NumPy reuse each other's memory
    start_arrow_without_pandas()
    import_module(module)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


class _NoPandas(MetaPathFinder):
    """An import hook that makes pandas seem not to be installed."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        """Refuse to import pandas, and leave any other module to the other finders."""
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start_arrow() -> None:
    """Make a first array, since Arrow leaves some of its imports until then."""
    import pyarrow as pa

    pa.array([0]).to_numpy()


def start_arrow_without_pandas() -> None:
    """Start Arrow without letting it import pandas.

    It would do so with its first array, to see whether it was given a Series, and a command never gives it one.

    This saves a quarter of a second. Whatever asks for pandas later still gets it, as does Arrow's `to_pandas`.
    """
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        start_arrow()
    finally:
        sys.meta_path.remove(finder)


def launched_by_spark_submit() -> bool:
    """Return whether spark-submit started this process, which then already has a JVM."""
    return "PYSPARK_GATEWAY_PORT" in os.environ
