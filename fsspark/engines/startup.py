"""Settings for a process that is fsspark's own: a command, or one of its workers. A library call changes none."""

import ctypes
import os
import sys
from importlib.abc import MetaPathFinder
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def tune_libraries() -> None:
    """Before NumPy is imported. BLAS's idle threads soon stop spinning, and glibc reuses the memory of freed arrays."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


def put_off_numpys_tools() -> None:
    """SciPy copies every name in NumPy, which would import its Fortran compiler's front end and its test helpers."""
    import numpy as np

    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(np)[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)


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
