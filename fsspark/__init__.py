"""Exact, fast feature selection on Apache Spark.

Names are imported when first used, so that `--help`, executors and servers load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "api": ("read", "count", "score", "select", "search", "evaluate", "local_session"),
    "errors": ("InputError",),
    "journal": ("FsSparkWarning",),
    "selection": ("Selection",),
    "spark.corpus": ("Corpus",),
    "spark.counting": ("Counts",),
    "store.runs": ("Run", "load"),
}
__all__ = [
    "Corpus",
    "Counts",
    "FsSparkWarning",
    "InputError",
    "Run",
    "Selection",
    "count",
    "evaluate",
    "load",
    "local_session",
    "read",
    "score",
    "search",
    "select",
]

if TYPE_CHECKING:
    from fsspark.api import count, evaluate, local_session, read, score, search, select
    from fsspark.errors import InputError
    from fsspark.journal import FsSparkWarning
    from fsspark.selection import Selection
    from fsspark.spark.corpus import Corpus
    from fsspark.spark.counting import Counts
    from fsspark.store.runs import Run, load


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fsspark.{home}"), name)
    raise AttributeError(f"module 'fsspark' has no attribute {name!r}")
