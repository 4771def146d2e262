"""Starting a classic session, whose JVM is on this machine, with no settings from the user."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from fsspark.engines.machine import usable_memory
from fsspark.engines.spark.catalog import CATALOG_SETTING, USE_A_METASTORE
from fsspark.engines.spark.lazy_session import LazySession
from fsspark.engines.startup import launched_by_spark_submit
from fsspark.errors import InputError
from fsspark.options import Options, RunOptions

PACKAGE = Path(__file__).parents[2]
METASTORE_SETTINGS = ("hive.metastore.uris", "javax.jdo.option.ConnectionURL")
READY_WORKERS = {"spark.python.daemon.module": "fsspark.engines.spark.local_workers"}
"""Spark ends a Python worker that is idle for a minute, so even a session that is kept often needs new ones."""
ONE_LOCAL_RUN = {
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.rdd.compress": "false",
    "spark.shuffle.compress": "false",
    "spark.executorEnv.FSSPARK_ONE_RUN": "1",
}
"""Settings for a JVM that only passes bytes on within one machine.

Compression, or its second compiler, would take a core.
"""


@contextmanager
def classic_session(options: Options) -> Iterator[SparkSession]:
    """Yield a session for one command: spark-submit's, or else a new one."""
    if SparkContext._active_spark_context is not None:
        yield SparkSession.builder.getOrCreate()
        return
    under_spark_submit = launched_by_spark_submit()
    if under_spark_submit and (options.master or options.conf):
        raise InputError("Under spark-submit, give --master and --conf to spark-submit itself, before the job's name.")
    spark = _submitted_session() if under_spark_submit else start_classic(options, for_one_run=True)
    with tempfile.TemporaryDirectory(prefix="fsspark-") as scratch:
        try:
            context = spark.sparkContext
            if options.output_table:
                _check_tables_last(context.getConf())
            if not under_spark_submit and not str(context.master).startswith("local") and PACKAGE.is_dir():
                context.addPyFile(shutil.make_archive(f"{scratch}/fsspark", "zip", PACKAGE.parent, PACKAGE.name))
            yield spark
        finally:
            spark.stop()


def _submitted_session() -> SparkSession:
    """Return the session on spark-submit's JVM, with the site's metastore if it has one."""
    return SparkSession.builder.config(map={**_metastore_settings(SparkConf())}).getOrCreate()


def _metastore_settings(conf: SparkConf) -> dict[str, str]:
    """Start the JVM, and return what turns on the site's Hive metastore, if it has one and has not chosen a catalog."""
    SparkContext._ensure_initialized(conf=conf)
    jvm: Any = SparkContext._jvm
    names = {name for name, _ in (*SparkConf().getAll(), *conf.getAll())}
    loader = jvm.java.lang.Thread.currentThread().getContextClassLoader()
    has_metastore = any(name.endswith(METASTORE_SETTINGS) for name in names) or loader.getResource("hive-site.xml")
    has_hive = loader.getResource("org/apache/spark/sql/hive/HiveSessionStateBuilder.class")
    return {CATALOG_SETTING: "hive"} if has_metastore and has_hive and CATALOG_SETTING not in names else {}


def _check_tables_last(conf: SparkConf) -> None:
    """Refuse to make a table that only this session would know of."""
    if conf.get(CATALOG_SETTING, "") != "hive" and not any(
        key.startswith("spark.sql.catalog.") for key, _ in conf.getAll()
    ):
        raise InputError(f"--output-table needs a catalog that outlasts the command. {USE_A_METASTORE}")


def _find_java() -> None:
    """Make sure that there is a Java to start.

    scripts/run names, in FSSPARK_JAVA_SETUP, a program that finds or installs Java and prints its JAVA_HOME.
    """
    setup = os.environ.get("FSSPARK_JAVA_SETUP")
    if setup and (home := subprocess.run([setup], stdout=subprocess.PIPE, text=True, check=False).stdout.strip()):
        os.environ["JAVA_HOME"] = home
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or later, and none was found. Install OpenJDK 17, or set JAVA_HOME.")


def _runs_installed_code() -> bool:
    """Return whether a new Python finds this fsspark and this PySpark.

    It may not, if the program has changed its own path.
    """
    script = "import sys, importlib.util as u; sys.exit(any(u.find_spec(n).origin != f for n, f in {!r}.items()))"
    files = {name: sys.modules[name].__file__ for name in ("fsspark", "pyspark")}
    process = subprocess.run([sys.executable, "-c", script.format(files)], cwd=os.sep, capture_output=True, check=False)
    return process.returncode == 0


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Restore the variables that PySpark reads from the environment as it starts, and has no more need of after."""
    saved_values = {name: os.environ.get(name) for name in ("JAVA_HOME", "SPARK_LOCAL_IP", "PYSPARK_PYTHON")}
    try:
        yield
    finally:
        for name, value in saved_values.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


@_environment_restored()
def start_classic(options: RunOptions, for_one_run: bool) -> Any:
    """Start a classic session.

    In local mode the cores, the memory, the workers' Python and the address are chosen here.
    """
    _find_java()
    settings = {"spark.app.name": "fsspark", "spark.ui.showConsoleProgress": "false"}
    users_settings = options.spark_settings
    settings["spark.master"] = options.master or users_settings.get("spark.master", "local[*]")
    if settings["spark.master"].startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        memory = int(usable_memory()) >> 30
        settings |= {
            "spark.driver.memory": f"{min(max(memory // 4, 1), 16)}g",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
        }
        settings |= READY_WORKERS if _runs_installed_code() else {}
        settings |= ONE_LOCAL_RUN if for_one_run else {}
    settings |= {**users_settings, "spark.master": settings["spark.master"]}
    with nullcontext() if options.verbose else _stderr_of_children_aside():
        settings |= _metastore_settings(SparkConf().setAll(list(settings.items())))
        if for_one_run:
            return LazySession(SparkContext(conf=SparkConf().setAll(list(settings.items()))))
        return SparkSession.builder.config(map={**settings}).getOrCreate()


class SubmitStderr(io.TextIOBase):
    """spark-submit's own stderr. It sends a Python driver's stderr to stdout, which must carry only the result."""

    def __init__(self) -> None:
        SparkContext._ensure_initialized()
        jvm: Any = SparkContext._jvm
        self._stream = jvm.java.lang.System.err

    def write(self, text: str) -> int:
        """Write the text to the JVM's stderr, and return its length."""
        data = text.encode(errors="backslashreplace")
        self._stream.write(data, 0, len(data))
        return len(text)


@contextmanager
def _stderr_of_children_aside() -> Iterator[None]:
    """Send stderr to a file, which is shown only if the start fails. The JVM keeps the stderr that it starts with."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as log:
        saved_stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            first_lines = [*str(error).splitlines()[:2], *log.read().decode(errors="replace").splitlines()[:4]]
            raise RuntimeError(f"Spark did not start: {' '.join(first_lines)}") from error
        finally:
            os.dup2(saved_stderr, 2)
            os.close(saved_stderr)
