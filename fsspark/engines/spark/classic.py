"""The engine on a classic session. Blocks travel in RDDs, so the JVM never unpacks a row, and a shuffle is one job."""

import gc
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame

from fsspark import journal
from fsspark.engines.base import Blocks, PartitionFunction, Shared, unchanged
from fsspark.engines.spark.failures import explained
from fsspark.engines.spark.fragments import Fragment, fragments, joined
from fsspark.engines.spark.frames import (
    ROWS_AT_ONCE,
    SparkEngine,
    pick,
    pickled,
    plainly_named,
    struct_of,
    tables_of,
)
from fsspark.engines.spark.lazy_session import LazySession
from fsspark.engines.spark.leases import Lease
from fsspark.engines.spark.locations import HadoopLocation
from fsspark.errors import InputError
from fsspark.files import Location, locate, needs_hadoop, scheme_of
from fsspark.maths.arrays import to_ipc

T = TypeVar("T")
DESCRIPTION = "spark.job.description"


@dataclass(frozen=True)
class _Broadcast(Shared[T]):
    """A shared value that is a Spark broadcast, which is destroyed when this is dropped."""

    lease: Lease

    @property
    def value(self) -> T:
        """The broadcast's value."""
        value: T = self.held.value
        return value


class _Unpickled:
    """Arrives as the value itself. A broadcast's own pickling cannot carry a function."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._data,)


def _rdd(blocks: Blocks[T]) -> RDD[T]:
    """Return the RDD of the blocks, with their pending step applied."""
    source: RDD[T] = blocks.source
    return source if blocks.step is unchanged else source.mapPartitionsWithIndex(partial(_perform, blocks.step))


def _perform(step: PartitionFunction, number: int, blocks: Iterable[Any]) -> Iterator[Any]:
    """Yield what the step makes, with fewer garbage collections: wide tables make many objects and little garbage."""
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield from step(number, iter(blocks))
    finally:
        gc.set_threshold(*previous_thresholds)


def _whole(number: int, pairs: Iterator[tuple[int, Fragment]]) -> Iterator[Any]:
    """Return the blocks that a partition's fragments make up."""
    return joined(part for _, part in pairs)


class ClassicEngine(SparkEngine):
    """The engine on a session that has its own JVM."""

    name = "spark"

    @property
    def cores(self) -> int:
        """How many tasks can run at once, by Spark's default parallelism."""
        return max(int(self.session.sparkContext.defaultParallelism), 1)

    def setting(self, name: str, default: str) -> str:
        """Return the value of one of the context's settings, or the default."""
        return str(self.session.sparkContext.getConf().get(name, default))

    @contextmanager
    def job(self) -> Iterator[None]:
        """Describe Spark's jobs by the run's stage meanwhile, after any description that the user has set."""
        context = self.session.sparkContext
        users_description = context.getLocalProperty(DESCRIPTION)
        context.setLocalProperty(DESCRIPTION, f"{users_description or 'fsspark'}: {journal.current_stage()}")
        try:
            with explained():
                yield
        finally:
            with suppress(Py4JError, OSError):  # if the JVM has gone, the job's own error is the one to report
                context.setLocalProperty(DESCRIPTION, users_description)

    def spread(self, items: Sequence[T], name: str = "tasks") -> Blocks[T]:
        """Return a partition for each item. Spark's own pages show the `name`."""
        partitions = max(len(items), 1)
        return Blocks(self, self.session.sparkContext.parallelize(items, partitions).setName(name), partitions)

    def share(self, value: T) -> Shared[T]:
        """Broadcast the value, and return a handle by which tasks get it."""
        broadcast = self.session.sparkContext.broadcast(_Unpickled(pickled(value)))
        return _Broadcast(broadcast, Lease(broadcast.destroy))

    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        """Return the partitions of all the parts, in order."""
        if len(parts) == 1:
            return parts[0]
        rdd = self.session.sparkContext.union([_rdd(part) for part in parts])
        return Blocks(self, rdd, sum(part.partitions for part in parts), needs=tuple(parts))

    def shuffle(self, blocks: Blocks[tuple[int, T]], partitions: int) -> Blocks[T]:
        """Return the blocks in so many partitions, each in the one whose number it is paired with."""
        rdd = _rdd(blocks.map_numbered(fragments)).partitionBy(partitions, int)
        return Blocks(self, rdd, partitions, _whole, needs=(blocks,))

    def coalesce(self, blocks: Blocks[T], partitions: int) -> Blocks[T]:
        """Return the same blocks in fewer partitions, without a shuffle."""
        rdd = _rdd(blocks.map(lambda block: (0, block)).map_numbered(fragments)).coalesce(partitions)
        return Blocks(self, rdd, partitions, _whole, needs=(blocks,))

    def keep(self, blocks: Blocks[T]) -> Blocks[T]:
        """Return the blocks, kept on the executors' disks, where the operating system caches them."""
        rdd = _rdd(blocks.map(lambda block: (0, block)).map_numbered(fragments)).persist(StorageLevel.DISK_ONLY)
        return Blocks(self, rdd, blocks.partitions, _whole, needs=(blocks, Lease(rdd.unpersist)))

    def collect(self, blocks: Blocks[T]) -> list[T]:
        """Return every block to the driver, in the order of the partitions."""
        with self.job():
            return _rdd(blocks).collect()

    def from_frame(
        self, frame: DataFrame, work: Callable[[Iterator[pa.Table]], Iterable[T]], columns: Sequence[str] | None = None
    ) -> Blocks[T]:
        """Return what `work` makes of each partition's Arrow tables, of these columns or of all."""
        frame = frame if columns is None else pick(frame, columns)
        names = frame.columns

        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            """Yield each block that `work` makes, pickled into a batch of one row."""
            for block in work(tables_of(batches, names)):
                yield pa.record_batch([pa.array([pickle.dumps(block, 5)], pa.binary())], names=["block"])

        with explained():
            rows = plainly_named(frame).mapInArrow(run, "block binary").rdd
            pickled_rows: Blocks[Any] = Blocks(self, rows, rows.getNumPartitions(), needs=(work,))
        return pickled_rows.map(lambda row: pickle.loads(row[0]))

    def to_frame(self, tables: Blocks[pa.Table], schema: pa.Schema) -> DataFrame:
        """Return the tables as a Spark DataFrame."""

        def pack(table: pa.Table) -> Iterator[tuple[bytes]]:
            """Return the table as rows that each hold a batch in Arrow's IPC format."""
            return ((to_ipc(batch).to_pybytes(),) for batch in table.to_batches(ROWS_AT_ONCE))

        def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            """Yield the batches that `pack` put into rows."""
            for batch in batches:
                for block in batch.column(0):
                    yield from pa.ipc.open_stream(block.as_py())

        packed_frame = self.session.createDataFrame(_rdd(tables.flat_map(pack)), "block binary")
        frame: Any = packed_frame.mapInArrow(unpack, struct_of(schema))
        frame._fsspark_needs = tables  # without it the frame is still right, but counts again
        return frame

    def locate(self, path: str | os.PathLike[str]) -> Location:
        """Return the path as Spark means it: one without a scheme is on the session's default file system."""
        path = os.fspath(path)
        is_local_without_session = (
            isinstance(self.session, LazySession) and not scheme_of(path) and self.session.has_local_files
        )
        if is_local_without_session or scheme_of(path) == "file":
            return locate(path)
        settings = self.session._jsparkSession.sessionState().newHadoopConf()
        if not scheme_of(path) and settings.get("fs.defaultFS", "file:").startswith("file:"):
            return locate(path)
        try:
            return HadoopLocation(path, self.session._jvm, settings)
        except Py4JJavaError as error:
            if not needs_hadoop(path):
                return locate(path)
            cause = error.java_exception.getMessage()
            raise InputError(f"Spark cannot open {path}: {cause}. Check the scheme and its connector.") from None

    def tasks_by_executor(self) -> dict[str, int]:
        """Return how many tasks each executor has finished, dead ones included."""
        context = self.session.sparkContext._jsc.sc()
        with suppress(Py4JJavaError):  # a busy bus times out; the counts so far will do
            context.listenerBus().waitUntilEmpty()
        executors = context.statusStore().executorList(False)
        return {executor.id(): executor.completedTasks() for executor in map(executors.apply, range(executors.size()))}

    def describe(self, before: dict[str, int]) -> dict[str, Any]:
        """Return the manifest's `spark` entry, with the number of executors that have worked since `before`."""
        executors_used = sum(tasks > before.get(name, 0) for name, tasks in self.tasks_by_executor().items())
        return {
            "version": self.session.version,
            "master": self.session.sparkContext.master,
            "executors": executors_used,
        }

    def running_tasks(self) -> tuple[int, int]:
        """Return the finished and the total tasks of Spark's active stages."""
        tracker = self.session.sparkContext.statusTracker()
        stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
        return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)
