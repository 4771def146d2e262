"""Sparing a command and its workers the import of pandas, which takes a quarter of a second."""

import sys
from importlib.abc import MetaPathFinder
from typing import Any


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start_arrow_without_pandas() -> None:
    """Arrow imports pandas with its first array, to see whether it was given a Series. A command never gives it one.

    Whatever asks for pandas later still gets it, and so does Arrow's `to_pandas`.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([0]).to_numpy()
    finally:
        sys.meta_path.remove(finder)
