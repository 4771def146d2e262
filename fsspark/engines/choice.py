"""Which engine runs a piece of work. PySpark is imported only once Spark has been chosen."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

from fsspark.engines.base import Engine
from fsspark.engines.embedded import EmbeddedEngine
from fsspark.engines.startup import launched_by_spark_submit
from fsspark.errors import InputError
from fsspark.files import needs_hadoop
from fsspark.options import Options, flag

if TYPE_CHECKING:
    from fsspark.engines.spark.frames import SparkEngine


def is_spark(thing: Any, kind: str) -> bool:
    """Return whether this is PySpark's DataFrame or SparkSession, classic or Connect."""
    return any(base.__name__ == kind and base.__module__.startswith("pyspark.") for base in type(thing).__mro__)


def engine_of(session: Any) -> Engine:
    """Return the engine on a Spark session, or the embedded one for None. An engine stands for itself."""
    if session is None or isinstance(session, Engine):
        return session or EmbeddedEngine()
    if any("connect" in base.__module__ for base in type(session).__mro__):
        from fsspark.engines.spark.connect import ConnectEngine

        return ConnectEngine(session)
    from fsspark.engines.spark.classic import ClassicEngine

    return ClassicEngine(session)


def session_of(engine: Engine) -> Any:
    """Return the Spark session, or None for the embedded engine."""
    return None if isinstance(engine, EmbeddedEngine) else spark_engine(engine).session


def spark_engine(engine: Engine) -> "SparkEngine":
    """Return the engine as one on Spark, for what only Spark can do. The embedded engine is refused."""
    if isinstance(engine, EmbeddedEngine):
        raise InputError("This input needs Spark. Drop --engine embedded.")
    return cast("SparkEngine", engine)


def needs_spark(options: Options, paths: Sequence[str], catalog: bool = False) -> bool:
    """Return whether Spark is asked for, or is needed to reach these paths. Size never decides it."""
    hadoop_paths = [path for path in paths if needs_hadoop(path)]
    spark_flags = [flag(name) for name in ("remote", "master", "conf", "output_table") if getattr(options, name)]
    if options.engine == "embedded":
        for cause in (*spark_flags, *hadoop_paths, *["--format catalog"] * catalog):
            raise InputError(f"{cause} needs Spark, so it cannot go with --engine embedded. Drop one of them.")
        return False
    if (
        options.engine
        or spark_flags
        or hadoop_paths
        or catalog
        or launched_by_spark_submit()
        or os.environ.get("SPARK_REMOTE")
    ):
        return True
    if "pyspark.sql" in sys.modules:
        from fsspark.engines.spark.session import active_session

        if active_session() is not None:
            return True
    return False


def require_pyspark() -> None:
    """Raise InputError if PySpark is not installed."""
    if find_spec("pyspark") is None:
        raise InputError(
            "This needs Spark, and PySpark is not installed. Install pyspark, or pyspark-client for --remote."
        )


@contextmanager
def running(spark: bool, options: Options) -> Iterator[Engine]:
    """Yield an engine for one command. A Spark session that is started for it is stopped after it."""
    if not spark:
        yield EmbeddedEngine()
        return
    require_pyspark()
    from fsspark.engines.spark.session import session_for

    with session_for(options) as session:
        yield engine_of(session)
