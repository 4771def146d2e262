"""The protocol that every engine meets: partitions of Python objects, and a few ways to move them.

A function that is given to `Blocks` runs on a worker. It may hold plain data and `Shared` values, but no engine.
"""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, Generic, TypeVar

import pyarrow as pa

from fsspark.files import Location

T = TypeVar("T")
U = TypeVar("U")
PartitionFunction = Callable[[int, Iterator[Any]], Iterable[Any]]
"""From a partition's number and its blocks to new blocks."""
MOST_TO_THE_DRIVER = 8
FAN_IN = 32
SMALLEST_PARTITION = 16 << 20


def unchanged(number: int, blocks: Iterator[T]) -> Iterator[T]:
    """Return the blocks as they are. It is the step of blocks that have no work pending."""
    return blocks


def _every(step: int, first: int, number: int, blocks: Iterator[T]) -> Iterator[T]:
    """Return the blocks of every `step`-th partition from `first`, and none of any other partition."""
    return blocks if number % step == first else iter(())


@dataclass(frozen=True)
class Shared(Generic[T]):
    """A large value that reaches each worker once, and not with every task. This one is simply at hand."""

    held: Any

    @property
    def value(self) -> T:
        """The value itself."""
        value: T = self.held
        return value


@dataclass(frozen=True)
class Blocks(Generic[T]):
    """Partitions of blocks: the engine's own `source`, and a step that has not yet been applied to it."""

    engine: "Engine"
    source: Any
    partitions: int
    step: PartitionFunction = unchanged
    needs: tuple[Any, ...] = ()
    """What the engine must hold in order to compute these again. It is released when the last user is dropped."""
    use_threads: bool = False
    """A hint that work on these, and on what is made of them, is too short to be worth starting a process for."""

    def map_numbered(self, work: Callable[[int, Iterator[T]], Iterable[U]]) -> "Blocks[U]":
        """Return what `work` makes of each partition's number and blocks."""
        earlier_step = self.step
        return replace(self, step=lambda number, blocks: work(number, iter(earlier_step(number, blocks))))  # type: ignore[return-value]

    def map_partitions(self, work: Callable[[Iterator[T]], Iterable[U]]) -> "Blocks[U]":
        """Return what `work` makes of each partition's blocks."""
        return self.map_numbered(lambda _, blocks: work(blocks))

    def map(self, work: Callable[[T], U]) -> "Blocks[U]":
        """Return what `work` makes of each block."""
        return self.map_partitions(partial(map, work))

    def flat_map(self, work: Callable[[T], Iterable[U]]) -> "Blocks[U]":
        """Return all the blocks that `work` yields for each block."""
        return self.map_partitions(lambda blocks: (result for block in blocks for result in work(block)))

    def shuffle(self: "Blocks[tuple[int, U]]", partitions: int) -> "Blocks[U]":
        """Return the blocks, each moved to the partition that it names, where they arrive in no particular order."""
        return self.engine.shuffle(self, partitions)

    def for_many_jobs(self, size: float) -> "Blocks[T]":
        """Return these blocks of about so many bytes in few partitions, since each partition sends its own sums."""
        partitions = max(min(self.engine.cores, math.ceil(size / SMALLEST_PARTITION)), 1)
        return self if partitions >= self.partitions else self.engine.coalesce(self, partitions)

    def keep(self) -> "Blocks[T]":
        """Return the same blocks, computed once and kept."""
        return self.engine.keep(self)

    def collect(self) -> list[T]:
        """Return every block to the driver, in the order of the partitions."""
        return self.engine.collect(self)

    def collect_large(self, size: float) -> list[T]:
        """Return blocks of about `size` bytes in all, in any order, by as many jobs as the limit on a result needs."""
        jobs = min(math.ceil(2 * size / self.engine.largest_result), self.partitions)
        if jobs <= 1:
            return self.collect()
        shares = (self.map_numbered(partial(_every, jobs, job)) for job in range(jobs))
        return [block for share in shares for block in share.collect()]

    def fold(self, add: Callable[[T, T], T], nothing: T | None = None) -> T:
        """Return the sum of the blocks, or `nothing` if there are none. `add` may change its first argument."""
        [total] = self.merge(lambda blocks: reduce(add, blocks)) or ([] if nothing is None else [nothing])
        return total

    def merge(self, total: Callable[[Iterator[T]], T]) -> list[T]:
        """Return a list that holds the `total` of the blocks, or an empty one if there are none.

        It is applied in a tree on the workers, so what the driver receives does not grow with the partitions.
        """

        def merged(blocks: Iterator[T]) -> list[T]:
            """Return a list that holds the total of the blocks, or an empty one if there are none."""
            for first in blocks:
                return [total(chain([first], blocks))]
            return []

        sums = self.map_partitions(merged)
        while sums.partitions > (MOST_TO_THE_DRIVER if sums.source is self.source else 1):
            numbered = sums.map_numbered(lambda number, blocks: ((number // FAN_IN, block) for block in blocks))
            sums = self.engine.shuffle(numbered, math.ceil(sums.partitions / FAN_IN)).map_partitions(merged)
        return merged(iter(sums.collect()))


class Engine(ABC):
    """What runs work on partitions of blocks: this machine, or Spark."""

    name: str
    """The engine's name, as the manifest gives it."""
    seconds_of_a_job: float
    """What the smallest job costs. Work that takes less stays on the driver."""
    drivers_share = 1 / 4
    """The share of --memory that the driver may use for rows that are summed over many times."""

    @property
    @abstractmethod
    def cores(self) -> int:
        """How many tasks can run at once."""

    def holds_on_the_driver(self, size: float, budget: float) -> bool:
        """Return whether rows of so many bytes are brought to the driver, which saves a job for each pass."""
        return size <= budget * self.drivers_share

    @abstractmethod
    def spread(self, items: Sequence[T], name: str = "tasks") -> Blocks[T]:
        """Return a partition for each item. Spark's own pages show the `name`."""

    @abstractmethod
    def share(self, value: T) -> Shared[T]:
        """Return a handle by which tasks get the value, which is sent to each worker once."""

    @abstractmethod
    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        """Return the partitions of all the parts, in order."""

    @abstractmethod
    def shuffle(self, blocks: Blocks[tuple[int, T]], partitions: int) -> Blocks[T]:
        """Return the blocks in so many partitions, each in the one whose number it is paired with."""

    @abstractmethod
    def coalesce(self, blocks: Blocks[T], partitions: int) -> Blocks[T]:
        """Return the same blocks in fewer partitions, without a shuffle."""

    @abstractmethod
    def keep(self, blocks: Blocks[T]) -> Blocks[T]:
        """Return the same blocks, computed once and kept."""

    @abstractmethod
    def collect(self, blocks: Blocks[T]) -> list[T]:
        """Return every block to the driver, in the order of the partitions."""

    @abstractmethod
    def to_frame(self, tables: Blocks[pa.Table], schema: pa.Schema) -> Any:
        """Return a Spark DataFrame where there is a session, and a pandas one otherwise."""

    @abstractmethod
    def describe(self, before: dict[str, int]) -> dict[str, Any]:
        """Return the manifest's `spark` entry. `before` is what `tasks_by_executor` gave when the run began."""

    @property
    @abstractmethod
    def largest_result(self) -> float:
        """How many bytes one job may bring to the driver."""

    @abstractmethod
    def tasks_by_executor(self) -> dict[str, int]:
        """Return how many tasks each executor has finished."""

    @abstractmethod
    def running_tasks(self) -> tuple[int, int]:
        """Return the finished and the total tasks of what is running now, as far as they are known."""

    @abstractmethod
    def locate(self, path: str | os.PathLike[str]) -> Location:
        """Return the location of a path, on any file system that this engine can reach."""

    def whole_waves(self, tasks: float) -> int:
        """Return at least so many tasks, in a number that keeps every core busy to the end."""
        return self.cores * max(math.ceil(tasks / self.cores), 1)
