"""Starting Spark with no settings from the user, and asking a session what it has done."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.sql import SparkSession

from fsspark.errors import InputError
from fsspark.options import Options

PACKAGE = Path(__file__).parent.parent


@contextmanager
def session(options: Options) -> Iterator[SparkSession]:
    """The running session, spark-submit's, or else a new one. Only a session that is started here is stopped."""
    if SparkContext._active_spark_context is not None:
        yield SparkSession.builder.getOrCreate()
        return
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if submitted and (options.master or options.conf):
        raise InputError("Under spark-submit, give --master and --conf to spark-submit itself, before the job's name.")
    with tempfile.TemporaryDirectory(prefix="fsspark-") as scratch:
        spark = SparkSession.builder.getOrCreate() if submitted else start(options)
        try:
            if not options.verbose:
                spark.sparkContext.setLogLevel("OFF")
            if not submitted and not str(spark.sparkContext.master).startswith("local") and PACKAGE.is_dir():
                archive = shutil.make_archive(f"{scratch}/fsspark", "zip", PACKAGE.parent, PACKAGE.name)
                spark.sparkContext.addPyFile(archive)
            yield spark
        finally:
            spark.stop()


def start(options: Options) -> SparkSession:
    """A new session. In local mode the cores, the memory, the workers' Python and the address are chosen here."""
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or later, and none was found. Install OpenJDK 17, or set JAVA_HOME.")
    settings = {"spark.app.name": "fsspark", "spark.ui.showConsoleProgress": "false"}
    given = dict(_setting(text) for text in options.conf)
    settings["spark.master"] = options.master or given.get("spark.master", "local[*]")
    if settings["spark.master"].startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 30
        settings |= {
            "spark.driver.memory": f"{min(max(memory // 4, 1), 16)}g",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.maxResultSize": "0",
            "spark.ui.enabled": "false",
        }
    builder = SparkSession.builder.config(map={**settings, **given, "spark.master": settings["spark.master"]})
    if options.verbose:
        return builder.getOrCreate()
    with _stderr_of_children_aside():
        return builder.getOrCreate()


class SubmitStderr(io.TextIOBase):
    """spark-submit's own stderr. It sends a Python driver's stderr to stdout, which must carry only the result."""

    def __init__(self) -> None:
        SparkContext._ensure_initialized()
        jvm: Any = SparkContext._jvm
        self._stream = jvm.java.lang.System.err

    def write(self, text: str) -> int:
        data = text.encode(errors="backslashreplace")
        self._stream.write(data, 0, len(data))
        return len(text)


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--conf needs KEY=VALUE, not {text!r}.")
    return key, value


@contextmanager
def _stderr_of_children_aside() -> Iterator[None]:
    """The JVM keeps the stderr that it starts with. Give it a file, which is shown only if the start fails."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as log:
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            said = [*str(error).splitlines()[:2], *log.read().decode(errors="replace").splitlines()[:4]]
            raise RuntimeError(f"Spark did not start: {' '.join(said)}") from error
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def tasks_by_executor(spark: SparkSession) -> dict[str, int]:
    """How many tasks each executor has finished, dead ones included."""
    context: Any = spark.sparkContext._jsc.sc()
    with suppress(Py4JJavaError):  # a busy bus times out; the counts so far will do
        context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(False)
    return {each.id(): each.completedTasks() for each in map(executors.apply, range(executors.size()))}


def describe(spark: SparkSession, before: dict[str, int]) -> dict[str, Any]:
    """The session, for a manifest: `executors` is how many have worked since `before`."""
    used = sum(tasks > before.get(name, 0) for name, tasks in tasks_by_executor(spark).items())
    return {"version": spark.version, "master": spark.sparkContext.master, "executors": used}


def running_tasks() -> tuple[int, int]:
    """Finished and total tasks of the stages that are running now."""
    context = SparkContext._active_spark_context
    if context is None or context._jsc is None:
        return 0, 0
    tracker = context.statusTracker()
    stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
    return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)
