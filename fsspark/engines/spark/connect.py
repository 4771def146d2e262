"""The engine on Spark Connect, which has no RDDs, broadcasts or JVM. Blocks travel as rows of a DataFrame."""

import os
import pickle
import socket
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.storagelevel import StorageLevel
from pyspark.taskcontext import TaskContext

from fsspark import journal
from fsspark.engines.base import Blocks, Shared
from fsspark.engines.spark.failures import explained
from fsspark.engines.spark.fragments import fragments, joined
from fsspark.engines.spark.frames import (
    ROWS_AT_ONCE,
    SparkEngine,
    pick,
    pickled,
    plainly_named,
    struct_of,
    tables_of,
)
from fsspark.engines.spark.leases import Lease
from fsspark.engines.spark.listings import ListedLocation
from fsspark.files import Location, locate, needs_hadoop
from fsspark.maths.arrays import gathered

T = TypeVar("T")
ROW = "target int, data binary"
FRAGMENTS_AT_ONCE = 16
LARGEST_IN_A_CLOSURE = 4 << 20
UNKNOWN_PARTITIONS = 1024
"""Connect does not tell how many partitions a user's DataFrame has. This many makes sums go through a tree."""


class _Source(NamedTuple):
    """A DataFrame, and the step from a partition's record batches to its blocks."""

    frame: DataFrame
    read: Callable[[Iterator[pa.RecordBatch]], Iterable[Any]]


@dataclass(frozen=True)
class _Artifact(Shared[T]):
    """A shared value in a file that the server gives to every worker. `held` is the file's name."""

    @property
    def value(self) -> T:
        """The value, which a worker loads from the file."""
        value: T = _load(self.held)
        return value


@lru_cache(maxsize=3)
def _load(name: str) -> Any:
    """Return the value that is pickled in the artifact of this name."""
    from pyspark import SparkFiles

    return pickle.loads(Path(SparkFiles.get(name)).read_bytes())


def _partition() -> int:
    """Return the number of the partition that this task works on."""
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _blocks_of(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    """Yield the blocks in these batches, each of whose rows holds a few fragments of one block."""
    return joined(part for batch in batches for row in batch.column("data") for part in pickle.loads(row.as_py()))


def _applied(blocks: Blocks[Any], schema: Any) -> DataFrame:
    """Return the DataFrame of these blocks, which must be record batches."""
    (frame, read) = blocks.source
    step = blocks.step
    result: DataFrame = frame.mapInArrow(lambda batches: iter(step(_partition(), iter(read(batches)))), schema)
    return result


def _rows(blocks: Blocks[tuple[int, Any]]) -> DataFrame:
    """Return a DataFrame of the blocks' fragments, with the partition that each block names in `target`."""

    def rows(task: int, numbered: Iterator[tuple[int, Any]]) -> Iterator[pa.RecordBatch]:
        """Yield the fragments of a task's blocks, a few to a row."""
        for (target, _), parts in groupby(fragments(task, numbered), lambda pair: (pair[0], pair[1][0])):
            for group in gathered((part for _, part in parts), lambda _: 1, FRAGMENTS_AT_ONCE):
                columns = [pa.array([target], pa.int32()), pa.array([pickle.dumps(group, 5)], pa.binary())]
                yield pa.record_batch(columns, names=["target", "data"])

    return _applied(blocks.map_numbered(rows), ROW)


def _unmoved(blocks: Blocks[Any]) -> DataFrame:
    """Return a DataFrame of the fragments of blocks that name no partition."""
    return _rows(blocks.map(lambda block: (0, block)))


@lru_cache(maxsize=16)
def keys_of_partitions(count: int) -> list[int]:
    """Return, for each partition, an int that Spark's hash (Murmur3, seed 42) sends there."""

    def rotated(bits: Any, by: int) -> Any:
        """Return 32-bit numbers rotated to the left by so many bits."""
        return (bits << np.uint32(by)) | (bits >> np.uint32(32 - by))

    keys = np.arange(64 * count, dtype=np.uint32)
    bits = rotated(keys * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    bits = (rotated(bits ^ np.uint32(42), 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ (bits >> np.uint32(shift))) * np.uint32(factor)
    return [int(key) for key in np.unique(bits.view(np.int32) % count, return_index=True)[1]]


class ConnectEngine(SparkEngine):
    """The engine on a client of Spark Connect."""

    name = "connect"

    def __init__(self, session: Any) -> None:
        super().__init__(session)
        self._tasks: Counter[str] = Counter()

    @property
    def cores(self) -> int:
        """How many tasks can run at once, by the server's default parallelism."""
        return _cores(self.session)

    def spread(self, items: Sequence[T], name: str = "tasks") -> Blocks[T]:
        """Return a partition for each item."""
        shared = self.share([pickle.dumps(item, 5) for item in items])
        count = len(items)

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[T]:
            """Return the items whose numbers are in these batches."""
            return (pickle.loads(shared.value[at]) for batch in batches for at in batch.column(0).to_pylist())

        return Blocks(self, _Source(self.session.range(0, count, 1, max(count, 1)), read), max(count, 1))

    def share(self, value: T) -> Shared[T]:
        """Return a handle by which tasks get the value. A small one travels with them, and a large one as a file."""
        data = pickled(value)
        if len(data) <= LARGEST_IN_A_CLOSURE:
            return Shared(value)
        # The server cannot remove a file before the session ends, so equal values share one by their name.
        name = f"fsspark-{blake2b(data, digest_size=16).hexdigest()}.pickle"
        with tempfile.TemporaryDirectory(prefix="fsspark-") as folder:
            Path(folder, name).write_bytes(data)
            self.session.addArtifacts(f"{folder}/{name}", file=True)
        return _Artifact(name)

    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        """Return the partitions of all the parts, in order."""
        if len(parts) == 1:
            return parts[0]
        frame = reduce(lambda one, other: one.union(other), map(_unmoved, parts))
        return Blocks(self, _Source(frame, _blocks_of), sum(part.partitions for part in parts), needs=tuple(parts))

    def shuffle(self, blocks: Blocks[tuple[int, T]], partitions: int) -> Blocks[T]:
        """Return the blocks in so many partitions, each in the one whose number it is paired with."""
        keys = keys_of_partitions(partitions)
        rows = _rows(blocks.map(lambda pair: (keys[pair[0] % partitions], pair[1])))
        return Blocks(self, _Source(rows.repartition(partitions, "target"), _blocks_of), partitions, needs=(blocks,))

    def coalesce(self, blocks: Blocks[T], partitions: int) -> Blocks[T]:
        """Return the same blocks in fewer partitions, without a shuffle."""
        return Blocks(self, _Source(_unmoved(blocks).coalesce(partitions), _blocks_of), partitions, needs=(blocks,))

    def keep(self, blocks: Blocks[T]) -> Blocks[T]:
        """Return the blocks, kept.

        Where the server refuses `persist`, as a serverless one does, they are computed each time.
        """
        if self.keeps_blocks:
            rows = _unmoved(blocks)
            try:
                rows.persist(StorageLevel.DISK_ONLY)
                return Blocks(self, _Source(rows, _blocks_of), blocks.partitions, needs=(blocks, Lease(rows.unpersist)))
            except PySparkException:
                journal.note("This server does not keep blocks, so some are computed more than once.")
                self.keeps_blocks = False
        return blocks

    def collect(self, blocks: Blocks[T]) -> list[T]:
        """Return every block to the driver, in the order of the partitions, and count the executors that sent them."""

        def signed(number: int, results: Iterator[T]) -> Iterator[tuple[int, str, T]]:
            """Return each block with its partition's number and a name for its executor."""
            executor = f"{socket.gethostname()} {os.getppid()}"  # an executor's workers have one parent
            return ((number, executor, block) for block in results)

        with explained():
            rows = _unmoved(blocks.map_numbered(signed)).collect()
        signed_blocks = sorted(
            joined(part for row in rows for part in pickle.loads(row[1])), key=lambda entry: entry[0]
        )
        self._tasks.update(executor for _, executor, _ in signed_blocks)
        return [block for *_, block in signed_blocks]

    def from_frame(
        self, frame: DataFrame, work: Callable[[Iterator[pa.Table]], Iterable[T]], columns: Sequence[str] | None = None
    ) -> Blocks[T]:
        """Return what `work` makes of each partition's Arrow tables, of these columns or of all."""
        frame = frame if columns is None else pick(frame, columns)
        names = frame.columns
        source = _Source(plainly_named(frame), lambda batches: work(tables_of(batches, names)))
        return Blocks(self, source, UNKNOWN_PARTITIONS)

    def to_frame(self, tables: Blocks[pa.Table], schema: pa.Schema) -> DataFrame:
        """Return the tables as a Spark DataFrame."""
        frame: Any = _applied(tables.flat_map(lambda table: table.to_batches(ROWS_AT_ONCE)), struct_of(schema))
        frame._fsspark_needs = tables  # without it the frame is still right, but counts again
        return frame

    def locate(self, path: str | os.PathLike[str]) -> Location:
        """Return the location of a path. One on Hadoop's file systems can only be listed and read."""
        path = os.fspath(path)
        return ListedLocation(path, self.session) if needs_hadoop(path) else locate(path)

    def tasks_by_executor(self) -> dict[str, int]:
        """Return how many blocks each executor has sent, which stands in for its tasks."""
        return dict(self._tasks)

    def running_tasks(self) -> tuple[int, int]:
        """Return no tasks, since a client cannot see them."""
        return 0, 0

    def describe(self, before: dict[str, int]) -> dict[str, Any]:
        """Return the manifest's `spark` entry, with the number of executors that have worked since `before`."""
        executors_used = len(self._tasks - Counter(before))
        return {
            "version": self.session.version,
            "master": f"sc://{self.session.client.host}",
            "executors": executors_used,
        }


@lru_cache(maxsize=1)
def _cores(session: Any) -> int:
    """Return the server's default parallelism, which is the number of partitions that it gives a range."""
    return int(session.range(1 << 16).selectExpr("spark_partition_id()").distinct().count())
