"""Finding or starting a session. It needs only the part of PySpark that pyspark-client has too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from fsspark.errors import InputError
from fsspark.options import Options, RunOptions


def active_session() -> SparkSession | None:
    """Return the session of this thread or, failing that, of this process."""
    with suppress(PySparkException):
        session: Any = SparkSession.active()
        return None if getattr(session, "is_stopped", False) else session
    return None


@contextmanager
def session_for(options: Options) -> Iterator[SparkSession]:
    """Yield the running session, spark-submit's, or else a new one. Only a session that is started here is stopped."""
    if not options.remote and (active := active_session()) is not None:
        yield active
        return
    if url := _server(options):
        spark = _connect(url, options)
        try:
            yield spark
        finally:
            spark.stop()
    else:
        with _classic().classic_session(options) as spark:
            yield spark


def _server(options: RunOptions) -> str | None:
    """Return the address of the Spark Connect server to use, from --remote or SPARK_REMOTE, or None."""
    return options.remote or (None if options.master else os.environ.get("SPARK_REMOTE"))


def _connect(url: str, options: RunOptions) -> SparkSession:
    """Return a new session on the Spark Connect server at this address."""
    if options.master:
        raise InputError("--master does not go with --remote: the server has its own. Drop one of them.")
    if not url.startswith("sc://"):
        raise InputError("--remote needs the address of a Spark Connect server, such as sc://host:15002.")
    if find_spec("grpc") is None:
        raise InputError('Spark Connect needs its client packages. In the clone, run: pip install ".[connect]"')
    return SparkSession.builder.remote(url).config(map=options.spark_settings).create()


def start(options: RunOptions, for_one_run: bool = False) -> Any:
    """Return a new session: on a Spark Connect server if one is named, and otherwise a classic one."""
    if url := _server(options):
        return _connect(url, options)
    return _classic().start_classic(options, for_one_run)


def _classic() -> Any:
    """Return the module that starts classic sessions. Raise if this PySpark is only a client."""
    if find_spec("py4j") is None:
        raise InputError("This PySpark is only a client of Spark Connect. Pass --remote, or install pyspark.")
    from fsspark.engines.spark import jvm

    return jvm
