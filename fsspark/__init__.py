"""Exact, fast feature selection, on a laptop or on Apache Spark.

`fsspark.sklearn` has selectors for scikit-learn, and `fsspark.ml` for Spark ML. Names are imported when first used, so
that `--help`, executors and servers load only what they need.

Examples
--------
The examples of this package use two small sets of made-up data:

- `tickets.csv` holds 300 support tickets, each with a `body` of text and a `queue`: billing, login or shipping.
  `tickets` is the same as a pandas DataFrame.
- `customers` is a pandas DataFrame of 600 rows. Its label `churn` depends on the category `plan` and on the number of
  `calls`. The columns `age` and `region` are noise.

They also take `corpus`, `table` and `selection` from here, and `spark` is a Spark session. Without
`engine="embedded"`, a call would run on Spark wherever a session is active.

>>> import fsspark
>>> corpus = fsspark.read("tickets.csv", text="body", label="queue", engine="embedded")
>>> table = fsspark.read(customers, label="churn", table=True, engine="embedded")
>>> selection = fsspark.select(corpus, k=3)
>>> selection.features
['refund', 'password', 'parcel']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

_HOMES = {
    "api": (
        "read",
        "count",
        "score",
        "select",
        "search",
        "evaluate",
        "rescore",
        "transform",
        "demo",
        "runs",
        "rollback",
        "local_session",
    ),
    "errors": ("InputError",),
    "journal": ("FsSparkWarning",),
    "methods.evaluation.comparison": ("Evaluation",),
    "selection": ("Selection",),
    "data.corpus": ("Corpus",),
    "text.counting": ("Counts",),
    "store.runs": ("Run", "load"),
}
__all__ = [
    "Corpus",
    "Counts",
    "Evaluation",
    "FsSparkWarning",
    "InputError",
    "Run",
    "Selection",
    "count",
    "demo",
    "evaluate",
    "load",
    "local_session",
    "read",
    "rescore",
    "rollback",
    "runs",
    "score",
    "search",
    "select",
    "transform",
]

if TYPE_CHECKING:
    from fsspark.api import (
        count,
        demo,
        evaluate,
        local_session,
        read,
        rescore,
        rollback,
        runs,
        score,
        search,
        select,
        transform,
    )
    from fsspark.data.corpus import Corpus
    from fsspark.errors import InputError
    from fsspark.journal import FsSparkWarning
    from fsspark.methods.evaluation.comparison import Evaluation
    from fsspark.selection import Selection
    from fsspark.store.runs import Run, load
    from fsspark.text.counting import Counts


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fsspark.{home}"), name)
    raise AttributeError(f"module 'fsspark' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
