"""What the two Spark engines have in common: DataFrames in and out."""

import math
import re
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, cached_property
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.utils import require_minimum_pandas_version, require_minimum_pyarrow_version
from pyspark.sql.types import DataType, StructType

from fsspark.engines.base import Blocks, Engine
from fsspark.engines.spark import catalog
from fsspark.engines.spark.failures import explained
from fsspark.engines.spark_types import spark_schema
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.process_settings import WARNING_FILTERS

T = TypeVar("T")
ROWS_AT_ONCE = 50_000


def pickled(value: Any) -> bytes:
    """Return the value pickled as Spark itself would send it, so that it may hold functions."""
    return bytes(cloudpickle.dumps(value, 5))


def plainly_named(frame: DataFrame) -> DataFrame:
    """Return the same columns as c0, c1, ...: a dot in a name breaks mapInArrow."""
    return frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))


def quoted(name: str) -> str:
    """Return the name as a quoted identifier of Spark's SQL."""
    return "`" + name.replace("`", "``") + "`"


def pick(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """Return the named columns, whatever characters their names hold."""
    position = {name: at for at, name in enumerate(frame.columns)}
    return plainly_named(frame).select(*(f"c{position[name]}" for name in names)).toDF(*names)


def struct_of(schema: pa.Schema) -> StructType:
    """Return Spark's schema for a storable Arrow schema."""
    return StructType.fromJson(spark_schema(schema))


def tables_of(batches: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[pa.Table]:
    """Return each batch as a table with these column names."""
    return (pa.Table.from_batches([batch]).rename_columns(names) for batch in batches)


def hashable(column: str, kind: DataType) -> str:
    """Return SQL for a column's cells in a form that Spark can hash, which a map and a variant are not."""
    type_name = kind.simpleString()
    return f"CAST({column} AS STRING)" if "map<" in type_name or "variant" in type_name else column


@cache
def _check_libraries() -> None:
    """Refuse a pyarrow or pandas that is too old for this PySpark, which would otherwise say so from deep in a job."""
    try:
        with WARNING_FILTERS:
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            require_minimum_pyarrow_version()
            require_minimum_pandas_version()
    except ImportError as error:
        raise InputError(f"A library is too old for this PySpark: {error} Upgrade it.") from None


class SparkEngine(Engine):
    """Beyond the protocol, it has what only Spark can do: DataFrames, the catalog, and Hadoop's file systems."""

    seconds_of_a_job = 0.6
    keeps_blocks = True
    """False once the server has refused to keep blocks, so that they are computed again for each use."""

    def __init__(self, session: Any) -> None:
        _check_libraries()
        self.session = session

    def setting(self, name: str, default: str) -> str:
        """Return the value of one of the session's settings, or the default if it is not set or not told."""
        with suppress(PySparkException):  # a shared server may not tell
            return str(self.session.conf.get(name, default))
        return default

    def job(self) -> AbstractContextManager[None]:
        """Return the context in which to run one of Spark's actions."""
        return explained()

    @cached_property
    def largest_result(self) -> float:
        """How many bytes one job may bring to the driver, by spark.driver.maxResultSize."""
        setting = self.setting("spark.driver.maxResultSize", "1g").lower()
        number, unit = re.findall(r"(\d+)\s*([kmgtp]?)", setting)[0]
        return int(number) * 1024 ** "_kmgtp".index(unit or "_") or math.inf

    @abstractmethod
    def from_frame(
        self, frame: DataFrame, work: Callable[[Iterator[pa.Table]], Iterable[T]], columns: Sequence[str] | None = None
    ) -> Blocks[T]:
        """Return what `work` makes of each partition's Arrow tables, of these columns or of all."""

    def with_hashes(self, frame: DataFrame, columns: Sequence[str] | None, hashed: Sequence[str]) -> DataFrame:
        """Return these columns, or all, and after them a 32-bit hash of each row's `hashed` columns."""
        position = {name: at for at, name in enumerate(frame.columns)}
        kept_places = range(len(frame.columns)) if columns is None else [position[name] for name in columns]
        cells = [hashable(f"c{position[name]}", frame.schema[name].dataType) for name in hashed] or ["0"]
        hashed_frame = plainly_named(frame).selectExpr(*(f"c{at}" for at in kept_places), f"hash({', '.join(cells)})")
        return hashed_frame.toDF(*(frame.columns if columns is None else columns), "fsspark hash")

    def sum_of_hashes(self, frame: DataFrame, hashed: Sequence[str]) -> int:
        """Return the sum over the rows of the hash of their `hashed` columns."""
        with self.job():
            return int(self.with_hashes(frame, [], hashed).groupBy().sum().collect()[0][0] or 0)

    def catalog_rows(self, names: Sequence[str], condition: str | None) -> DataFrame:
        """Return the rows of these catalog tables that meet the SQL condition."""
        return catalog.filtered(catalog.read_tables(self.session, names), condition)

    def rows_where(self, frame: DataFrame, condition: str | None) -> DataFrame:
        """Return the rows that meet a SQL condition, or all of them where there is none."""
        return catalog.filtered(frame, condition)

    def check_new_table(self, name: str) -> None:
        """Raise if this name cannot be given to a new table of the catalog."""
        catalog.check_new_table(self.session, name)

    def create_table(self, tables: Blocks[pa.Table], schema: pa.Schema, name: str) -> None:
        """Write the tables as a new table of the catalog."""
        with self.job():
            catalog.create_table(self.to_frame(tables, schema), name)

    def write_parquet(self, tables: Blocks[pa.Table], schema: pa.Schema, folder: Location) -> None:
        """Write the tables to a Parquet folder, through Spark's writer."""
        with self.job():
            self.to_frame(tables, schema).write.parquet(folder.uri)

    def read_parquet(self, folder: Location, schema: pa.Schema, only: tuple[str, list[str]] | None) -> Blocks[pa.Table]:
        """Return a Parquet folder's rows; with `only`, those whose named column holds one of the values."""
        reader = self.session.read.options(**STRICT, **{"parquet.page.verify-checksum.enabled": True})
        frame = reader.schema(struct_of(schema)).parquet(literal(folder.uri))
        frame = frame if only is None else frame.where(frame[only[0]].isin(only[1]))
        return self.from_frame(frame, lambda tables: (table.cast(schema) for table in tables))


STRICT = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}
"""Options of a reader, which win over the session's."""


def literal(uri: str) -> str:
    """Return a path for Spark's readers, which take every path as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)
