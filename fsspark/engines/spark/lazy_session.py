"""Putting off Spark SQL, which takes seconds to start and which most commands never use."""

from functools import cached_property
from typing import Any

from pyspark import SparkContext
from pyspark.sql import SparkSession


class LazySession:
    """A context, which becomes a session when it is asked for anything that only a session has."""

    def __init__(self, context: SparkContext) -> None:
        self.sparkContext = context
        self.version = context.version
        self.stop = context.stop

    @cached_property
    def _session(self) -> SparkSession:
        """The session on this context, which is started at the first use."""
        session = SparkSession.builder.getOrCreate()
        self.stop = session.stop
        return session

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    @property
    def has_local_files(self) -> bool:
        """Whether a path without a scheme is on this machine."""
        context: Any = self.sparkContext
        default = context.getConf().get("fs.defaultFS") or context._jsc.hadoopConfiguration().get("fs.defaultFS")
        return bool(default.startswith("file:"))
