"""Reading and writing the tables of Spark's catalog, and filtering their rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, functions

from fsspark import journal
from fsspark.errors import InputError, listing

CATALOG_SETTING = "spark.sql.catalogImplementation"
USE_A_METASTORE = f"To use a Hive metastore, set {CATALOG_SETTING}=hive and spark.hadoop.hive.metastore.uris."


def first_line(error: Exception) -> str:
    """Return the first line of the error's message."""
    return str(error).strip().splitlines()[0]


def read_tables(session: Any, names: Sequence[str]) -> DataFrame:
    """Return the rows of these tables, with their columns matched by name."""
    try:
        frame: DataFrame = session.table(names[0])
        for name in names[1:]:
            frame = frame.unionByName(session.table(name), allowMissingColumns=True)
        _ = frame.columns  # Connect looks the table up only now
    except AnalysisException as error:
        cause = first_line(error)
        if any("/" in name and "`" not in name for name in names):
            cause = "that is a path. Give the table's name or, for a Delta folder, 'delta.`PATH`'."
        elif _lacks_a_metastore(session):
            cause = f"{cause} This session has no metastore. {USE_A_METASTORE}"
        raise InputError(f"Cannot read {listing(names)} from the catalog: {cause}") from None
    return frame


def _lacks_a_metastore(session: Any) -> bool:
    """Return whether the session is known not to use a Hive metastore."""
    with suppress(PySparkException):  # a shared server may not tell
        return bool(session.conf.get(CATALOG_SETTING) != "hive")
    return False


def filtered(frame: DataFrame, condition: str | None) -> DataFrame:
    """Return the rows that meet a SQL condition, or all of them where there is none."""
    if condition is None:
        return frame
    try:
        with _unlogged_errors():
            rows = frame.where(condition)
            _ = rows.columns
    except AnalysisException as error:
        raise InputError(f"--where is not a condition on these columns: {first_line(error)}") from None
    return rows


@contextmanager
def _unlogged_errors() -> Iterator[None]:
    """Keep PySpark 4 from logging a query's error, with its whole stack, before it raises it."""
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        yield
        return
    logger = PySparkLogger.getLogger("SQLQueryContextLogger")
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def check_new_table(session: Any, name: str) -> None:
    """Refuse a name that is taken, or that is no table's name."""
    try:
        with _unlogged_errors():
            exists = session.catalog.tableExists(name)
    except AnalysisException as error:
        raise InputError(f"--output-table {name!r} cannot name a table: {first_line(error)}") from None
    if exists:
        raise InputError(f"The table {name} already exists. Drop it, or give --output-table another name.")


def create_table(frame: DataFrame, name: str) -> None:
    """Write the rows as a new table. It fails if the name has been taken meanwhile."""
    try:
        try:
            frame.write.saveAsTable(name, mode="error")
        except PySparkException as error:
            if "User-defined types are not supported" not in str(error):
                raise
            _with_vectors_as_structs(frame).write.saveAsTable(name, mode="error")
            journal.note("This catalog has no type for vectors, so each is a struct of type, size, indices and values.")
    except AnalysisException as error:
        raise InputError(f"Cannot create the table {name}: {first_line(error)}") from None


def _with_vectors_as_structs(frame: DataFrame) -> DataFrame:
    """Return the frame with each column of Spark ML vectors as a plain struct."""
    vectors = [field.name for field in frame.schema if field.dataType.simpleString() == "vector"]
    return frame.withColumns({name: functions.unwrap_udt(frame[frame.columns.index(name)]) for name in vectors})
