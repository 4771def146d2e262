"""Settings for a process that is fsspark's own: a command, or one of its workers. A library call changes none."""

import atexit
import ctypes
import gc
import os
import sys
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def prepare_process(module: str) -> None:
    """Before NumPy is imported, by this `module`."""
    gc.disable()  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # and the operating system frees them sooner than a last collection would
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or its idle threads spin, and take a core from the workers
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that Arrow and NumPy reuse each other's memory
    _keep_freed_memory()
    _defer_numpy_tools()
    start_arrow_without_pandas()
    import_module(module)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _keep_freed_memory() -> None:
    """Or glibc gives each batch's memory back, and the system must clear it again for the next."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 64 << 20)


def _defer_numpy_tools() -> None:
    """SciPy copies every name in NumPy, which would import its Fortran wrapper and its test helpers."""
    import numpy as np

    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            sys.modules[spec.name] = module = module_from_spec(spec)
            LazyLoader(spec.loader).exec_module(module)
            setattr(np, name, module)


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start_arrow() -> None:
    """Arrow leaves some of its imports until it makes its first array."""
    import pyarrow as pa

    pa.array([0]).to_numpy()


def start_arrow_without_pandas() -> None:
    """Arrow imports pandas with its first array, to see whether it was given a Series. A command never gives it one.

    This saves a quarter of a second. Whatever asks for pandas later still gets it, as does Arrow's `to_pandas`.
    """
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        start_arrow()
    finally:
        sys.meta_path.remove(finder)


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ
