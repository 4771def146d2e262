"""Moving blocks of arrays: onto the executors, between them, through DataFrames and back to the driver."""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from fsspark.errors import InputError

T = TypeVar("T")
U = TypeVar("U")
ROWS_AT_ONCE = 50_000
FRAGMENT = 1 << 16
_REFUSAL = re.compile(r"fsspark\.errors\.InputError: (.*)")


@contextmanager
def refusals() -> Iterator[None]:
    """An InputError on an executor reaches the driver inside a Java error. Raise it as itself."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if found := _REFUSAL.search(str(error)):
            raise InputError(found[1]) from None
        raise


def collect(blocks: RDD[T]) -> list[T]:
    with refusals():
        return blocks.collect()


def fold(blocks: RDD[T], add: Callable[[T, T], T]) -> T:
    """The sum of blocks: first within each partition, and then on the driver."""
    with refusals():
        return blocks.reduce(add)


def keep(blocks: RDD[T]) -> RDD[T]:
    """On the executors' disks, where the operating system caches them. Large blocks would strain a small JVM heap."""
    return blocks.persist(StorageLevel.DISK_ONLY)


def cores(spark: SparkSession) -> int:
    return max(spark.sparkContext.defaultParallelism, 1)


def whole_waves(spark: SparkSession, tasks: float) -> int:
    """At least so many tasks, in a number that keeps every core busy to the end."""
    return cores(spark) * max(int(-(-tasks // cores(spark))), 1)


def spread(spark: SparkSession, tasks: Sequence[T]) -> RDD[T]:
    """A partition for each item."""
    return spark.sparkContext.parallelize(tasks, max(len(tasks), 1))


def shuffle(numbered: RDD[tuple[int, T]], partitions: int) -> RDD[T]:
    """Each block goes to the partition that it names.

    PySpark buffers a shuffle by the number of items, not by their size, so blocks travel as small fragments.
    """

    def cut(task: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, Any]]:
        for serial, (target, block) in enumerate(blocks):
            data = pickle.dumps(block, 5)
            for start in range(0, len(data), FRAGMENT):
                yield target, ((task, serial), start, len(data), data[start : start + FRAGMENT])

    def join(fragments: Iterable[Any]) -> Iterator[T]:
        held: dict[tuple[int, int], dict[int, bytes]] = {}
        for block, start, size, data in fragments:
            own = held.setdefault(block, {})
            own[start] = data
            if len(own) * FRAGMENT >= size:
                yield pickle.loads(b"".join(data for _, data in sorted(held.pop(block).items())))

    return numbered.mapPartitionsWithIndex(cut).partitionBy(partitions, int).values().mapPartitions(join)


def from_frame(frame: DataFrame, work: Callable[[Iterator[pa.Table]], Iterable[U]]) -> RDD[U]:
    """What `work` makes of each partition's Arrow tables."""
    names = frame.columns

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for block in work(pa.Table.from_batches([batch]).rename_columns(names) for batch in batches):
            yield pa.record_batch([pa.array([pickle.dumps(block, 5)], pa.binary())], names=["block"])

    return plainly_named(frame).mapInArrow(run, "block binary").rdd.map(lambda row: pickle.loads(row[0]))


def to_frame(spark: SparkSession, tables: RDD[pa.Table], schema: StructType) -> DataFrame:
    def pack(table: pa.Table) -> Iterator[tuple[bytes]]:
        for batch in table.to_batches(ROWS_AT_ONCE):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as stream:
                stream.write_batch(batch)
            yield (sink.getvalue().to_pybytes(),)

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for block in batch.column(0):
                yield from pa.ipc.open_stream(block.as_py())

    packed: Any = tables.flatMap(pack)
    return spark.createDataFrame(packed, "block binary").mapInArrow(unpack, schema)


def plainly_named(frame: DataFrame) -> DataFrame:
    """The same columns as c0, c1, ...: a dot in a name breaks mapInArrow."""
    return frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))


def pick(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """The named columns, whatever characters their names hold."""
    position = {name: at for at, name in enumerate(frame.columns)}
    return plainly_named(frame).select(*(f"c{position[name]}" for name in names)).toDF(*names)
