"""The embedded engine: this machine's cores, and no JVM."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

import pyarrow as pa

from fsspark.engines.base import Blocks, Engine, Shared
from fsspark.engines.machine import usable_cores
from fsspark.engines.pool import run_tasks
from fsspark.engines.spool import Place, Spool
from fsspark.errors import NEEDS_MEMORY, ResourceError
from fsspark.files import Location, locate

T = TypeVar("T")
Partition = Callable[[], Iterable[Any]]


class EmbeddedEngine(Engine):
    """The engine that runs tasks in forked processes or threads, and keeps blocks in a temporary file."""

    name = "embedded"
    seconds_of_a_job = 0.05

    def __init__(self) -> None:
        self._progress = (0, 0)

    @property
    def cores(self) -> int:
        """How many cores this process may use."""
        return usable_cores()

    def _blocks(self, partitions: list[Partition], use_threads: bool = False) -> Blocks[Any]:
        """Return blocks whose partitions are what these functions give."""
        return Blocks(self, partitions, len(partitions), use_threads=use_threads)

    def spread(self, items: Sequence[T], name: str = "tasks") -> Blocks[T]:
        """Return a partition for each item."""
        return self._blocks([partial(iter, [item]) for item in items])

    def share(self, value: T) -> Shared[T]:
        """Return a handle to the value, which the workers already hold."""
        return Shared(value)

    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        """Return the partitions of all the parts, in order."""
        partitions: list[Partition] = [partial(_compute, part, at) for part in parts for at in range(part.partitions)]
        return self._blocks(partitions, all(part.use_threads for part in parts))

    def shuffle(self, blocks: Blocks[tuple[int, T]], partitions: int) -> Blocks[T]:
        """Compute the blocks now, and return each in the partition whose number it is paired with."""
        spool = Spool()
        places: list[list[Place]] = [[] for _ in range(partitions)]
        for target, place in blocks.map(lambda pair: (pair[0], spool.put(pair[1]))).collect():
            places[target].append(place)
        return self._blocks([partial(spool.get, partition) for partition in places], blocks.use_threads)

    def coalesce(self, blocks: Blocks[T], partitions: int) -> Blocks[T]:
        """Return the same blocks in fewer partitions."""

        def joined(first: int) -> Iterable[T]:
            """Return the blocks of every old partition that goes into the new partition `first`."""
            return (
                block for number in range(first, blocks.partitions, partitions) for block in _compute(blocks, number)
            )

        return self._blocks([partial(joined, first) for first in range(partitions)], blocks.use_threads)

    def keep(self, blocks: Blocks[T]) -> Blocks[T]:
        """Compute the blocks now, and return them as kept in a temporary file."""
        spool = Spool()
        return self._blocks(
            [partial(spool.get, places) for places in self._run(blocks.map(spool.put))], blocks.use_threads
        )

    def collect(self, blocks: Blocks[T]) -> list[T]:
        """Return every block, in the order of the partitions."""
        return [block for partition in self._run(blocks) for block in partition]

    def _run(self, blocks: Blocks[T]) -> list[list[T]]:
        """Compute every partition, and return a list of blocks for each."""

        def advance(done: int) -> None:
            self._progress = done, blocks.partitions

        try:
            return run_tasks(
                lambda number: list(_compute(blocks, number)), blocks.partitions, advance, blocks.use_threads
            )
        except BrokenProcessPool:
            raise ResourceError(f"A worker was killed, most likely for lack of memory. {NEEDS_MEMORY}") from None
        finally:
            self._progress = (0, 0)

    @property
    def largest_result(self) -> float:
        """How many bytes one job may bring to the driver. There is no limit."""
        return math.inf

    def locate(self, path: str | os.PathLike[str]) -> Location:
        """Return the location of a local path, or of one on an object store."""
        return locate(path)

    def tasks_by_executor(self) -> dict[str, int]:
        """Return no counts, since this engine has no executors."""
        return {}

    def running_tasks(self) -> tuple[int, int]:
        """Return the finished and the total tasks of the job that is running."""
        return self._progress

    def to_frame(self, tables: Blocks[pa.Table], schema: pa.Schema) -> Any:
        """Return the tables as one pandas DataFrame, sorted by the first column."""
        return pa.concat_tables([schema.empty_table(), *tables.collect()]).sort_by(schema.names[0]).to_pandas()

    def describe(self, before: dict[str, int]) -> dict[str, Any]:
        """Return the manifest's `spark` entry, with the version of any PySpark that is installed."""
        try:
            pyspark_version = version("pyspark")
        except PackageNotFoundError:
            pyspark_version = None
        return {"version": pyspark_version, "master": "embedded", "executors": 0}


def _compute(blocks: Blocks[T], number: int) -> Iterable[T]:
    """Return the blocks of one partition, with their pending step applied."""
    return blocks.step(number, iter(blocks.source[number]()))
