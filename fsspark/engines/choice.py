"""Which engine runs a piece of work. PySpark is imported only once Spark has been chosen."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from fsspark import journal
from fsspark.engines.base import Engine
from fsspark.engines.embedded import EmbeddedEngine
from fsspark.engines.startup import is_submitted
from fsspark.errors import InputError
from fsspark.files import locate, needs_hadoop
from fsspark.options import RunOptions, flag

if TYPE_CHECKING:
    from fsspark.engines.spark.frames import SparkEngine

EMBEDDED_BYTES = 10**9


def is_spark(thing: Any, kind: str) -> bool:
    """Whether this is PySpark's DataFrame or SparkSession, classic or Connect."""
    return any(base.__name__ == kind and base.__module__.startswith("pyspark.") for base in type(thing).__mro__)


def engine_of(session: Any) -> Engine:
    """The engine on a Spark session, or the embedded one for None. An engine stands for itself."""
    if session is None or isinstance(session, Engine):
        return session or EmbeddedEngine()
    if any("connect" in base.__module__ for base in type(session).__mro__):
        from fsspark.engines.spark.connect import ConnectEngine

        return ConnectEngine(session)
    from fsspark.engines.spark.classic import ClassicEngine

    return ClassicEngine(session)


def session_of(engine: Engine) -> Any:
    """The Spark session, or None for the embedded engine."""
    return None if isinstance(engine, EmbeddedEngine) else spark_engine(engine).session


def spark_engine(engine: Engine) -> "SparkEngine":
    """This engine, for what only Spark can do."""
    if isinstance(engine, EmbeddedEngine):
        raise InputError("This input needs Spark. Drop --engine embedded.")
    return cast("SparkEngine", engine)


def needs_spark(options: RunOptions, inputs: Sequence[str], others: Sequence[str] = (), catalog: bool = False) -> bool:
    """`inputs` are the paths that will be read in full, and `others` are further paths that must be within reach."""
    unreachable = [path for path in (*inputs, *others) if needs_hadoop(path)]
    asked = [flag(name) for name in ("remote", "master", "conf") if getattr(options, name)]
    if options.engine == "embedded":
        for cause in (*asked, *unreachable, *["--format catalog"] * catalog):
            raise InputError(f"{cause} needs Spark, so it cannot go with --engine embedded. Drop one of them.")
        return False
    if options.engine or asked or unreachable or catalog or is_submitted() or os.environ.get("SPARK_REMOTE"):
        return True
    if "pyspark.sql" in sys.modules:
        from fsspark.engines.spark.session import active_session

        if active_session() is not None:
            return True
    if large := _is_large(inputs):
        journal.note("There is more than 1 GB of input, so this runs on local Spark.")
    return large


def _is_large(inputs: Sequence[str]) -> bool:
    total = 0
    for given in map(locate, inputs):
        for match in [given] if given.exists() else given.matches():
            for file in match.walk():
                total += file.size
                if total > EMBEDDED_BYTES:
                    return True
    return False


@contextmanager
def running(spark: bool, options: RunOptions) -> Iterator[Engine]:
    """An engine for one command. A Spark session that is started for it is stopped after it."""
    if not spark:
        yield EmbeddedEngine()
        return
    from fsspark.engines.spark.session import session_for

    with session_for(options) as session:
        yield engine_of(session)
