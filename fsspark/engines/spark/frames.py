"""What the two Spark engines have in common: DataFrames in and out."""

import math
import re
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.utils import require_minimum_pandas_version, require_minimum_pyarrow_version
from pyspark.sql.types import StructType

from fsspark.borrowing import WARNING_FILTERS
from fsspark.engines.base import Blocks, Engine
from fsspark.engines.spark.failures import explained
from fsspark.engines.spark_types import spark_schema
from fsspark.errors import InputError, listing
from fsspark.files import Location

T = TypeVar("T")
ROWS_AT_ONCE = 50_000


def pickled(value: Any) -> bytes:
    """Functions too, as Spark itself sends them."""
    return bytes(cloudpickle.dumps(value, 5))


def plainly_named(frame: DataFrame) -> DataFrame:
    """The same columns as c0, c1, ...: a dot in a name breaks mapInArrow."""
    return frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def pick(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """The named columns, whatever characters their names hold."""
    position = {name: at for at, name in enumerate(frame.columns)}
    return plainly_named(frame).select(*(f"c{position[name]}" for name in names)).toDF(*names)


def struct_of(schema: pa.Schema) -> StructType:
    return StructType.fromJson(spark_schema(schema))


def tables_of(batches: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[pa.Table]:
    return (pa.Table.from_batches([batch]).rename_columns(names) for batch in batches)


def _hashable(frame: DataFrame, at: int) -> str:
    """Spark hashes neither a map nor a variant."""
    kind = frame.schema[at].dataType.simpleString()
    return f"CAST(c{at} AS STRING)" if "map<" in kind or "variant" in kind else f"c{at}"


@cache
def _check_libraries() -> None:
    """Each PySpark has its own least versions, which it would otherwise report from deep in a job."""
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
    """False once the server has refused to, so that what is kept is computed again for each use."""

    def __init__(self, session: Any) -> None:
        _check_libraries()
        self.session = session

    def setting(self, name: str, default: str) -> str:
        with suppress(PySparkException):  # a shared server may not tell
            return str(self.session.conf.get(name, default))
        return default

    @cached_property
    def largest_result(self) -> float:
        setting = self.setting("spark.driver.maxResultSize", "1g").lower()
        number, unit = re.findall(r"(\d+)\s*([kmgtp]?)", setting)[0]
        return int(number) * 1024 ** "_kmgtp".index(unit or "_") or math.inf

    @abstractmethod
    def from_frame(
        self, frame: DataFrame, work: Callable[[Iterator[pa.Table]], Iterable[T]], columns: Sequence[str] | None = None
    ) -> Blocks[T]:
        """What `work` makes of each partition's Arrow tables, of these columns or of all."""

    def with_hashes(self, frame: DataFrame, columns: Sequence[str] | None, hashed: Sequence[str]) -> DataFrame:
        """These columns, or all, and after them a 32-bit hash of each row's `hashed` columns."""
        position = {name: at for at, name in enumerate(frame.columns)}
        kept = range(len(frame.columns)) if columns is None else [position[name] for name in columns]
        cells = [_hashable(frame, position[name]) for name in hashed] or ["0"]
        chosen = plainly_named(frame).selectExpr(*(f"c{at}" for at in kept), f"hash({', '.join(cells)})")
        return chosen.toDF(*(frame.columns if columns is None else columns), "fsspark hash")

    def sum_of_hashes(self, frame: DataFrame, hashed: Sequence[str]) -> int:
        with explained():
            return int(self.with_hashes(frame, [], hashed).groupBy().sum().collect()[0][0] or 0)

    def catalog_table(self, names: Sequence[str]) -> DataFrame:
        try:
            frame: DataFrame = self.session.table(names[0])
            for name in names[1:]:
                frame = frame.unionByName(self.session.table(name), allowMissingColumns=True)
            _ = frame.columns  # Connect looks the table up only now
        except AnalysisException as error:
            cause = str(error).strip().splitlines()[0]
            if any("/" in name and "`" not in name for name in names):
                cause = "that is a path. Give the table's name or, for a Delta folder, 'delta.`PATH`'."
            raise InputError(f"Cannot read {listing(names)} from the catalog: {cause}") from None
        return frame

    def write_parquet(self, tables: Blocks[pa.Table], schema: pa.Schema, folder: Location) -> None:
        with explained():
            self.to_frame(tables, schema).write.parquet(folder.uri)

    def read_parquet(self, folder: Location, schema: pa.Schema, only: tuple[str, list[str]] | None) -> Blocks[pa.Table]:
        reader = self.session.read.options(**STRICT, **{"parquet.page.verify-checksum.enabled": True})
        frame = reader.schema(struct_of(schema)).parquet(literal(folder.uri))
        frame = frame if only is None else frame.where(frame[only[0]].isin(only[1]))
        return self.from_frame(frame, lambda tables: (table.cast(schema) for table in tables))


STRICT = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}
"""Options of a reader, which win over the session's."""


def literal(uri: str) -> str:
    """A path for Spark's readers, which take every path as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)
