"""Scoring a batch of subsets: on the driver, with the subsets spread over the workers, or with the rows spread.

A measure says what a subset is worth. A shard is a block of rows, as the measure has prepared it on a worker.
"""

import os
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fsspark.engines.base import Blocks, Shared
from fsspark.maths.arrays import Array, FloatArray
from fsspark.methods.evaluation.rows import Measure, Rows
from fsspark.methods.search.joint import JointMeasure
from fsspark.methods.search.subsets import Lattice, Subset

SECONDS_PER_TASK = 1.0
FIRST_WAVES = 8
MOST_TASKS = 512
Process = tuple[str, int]


def _process() -> Process:
    """Return the host and the id of this process."""
    return socket.gethostname(), os.getpid()


def _values(measure: Measure, prepared: Any, members: Sequence[Array]) -> FloatArray:
    """Return the measure's values for each subset of columns on all the rows, shape (subsets, measures)."""
    return np.array([measure.values(statistics) for statistics in measure.statistics(prepared, members, partial=False)])


class Evaluator:
    """Scores batches of subsets by a measure.

    `way` is driver, subsets or rows; or auto, which keeps a batch on the driver if that is cheaper than a job. Every
    way gives the same values.
    """

    def __init__(self, measure: Measure, rows: Blocks[Rows], lattice: Lattice, way: str, size: float) -> None:
        self._engine = rows.engine
        self.measure = measure
        self._lattice = lattice
        self.way = way
        self.processes: set[Process] = set()
        """The worker processes that have scored a subset."""
        self.prepared = None if way == "rows" else measure.prepare(Rows.stack(rows.collect_large(size)))
        self._shared: Shared[tuple[Measure, Any]] | None = None
        self._seconds_each: float | None = None
        if way == "rows":
            shared = self._share()
            self._shards = rows.map(lambda block: shared.value[0].prepare(block)).keep()

    def __call__(self, subsets: Sequence[Subset]) -> FloatArray:
        """Return the values of the subsets, shape (subsets, measures)."""
        if self.way == "rows":
            return self._by_rows(subsets)
        if self.way == "auto" and self._seconds_each is None and len(subsets) > 1:
            return np.concatenate([self(subsets[:1]), self(subsets[1:])])
        is_cheap = len(subsets) == 1 or len(subsets) * (self._seconds_each or 0) < 2 * self._engine.seconds_of_a_job
        if self.way == "subsets" or (self.way == "auto" and not is_cheap):
            return self._by_subsets(subsets)
        start = time.perf_counter()
        values = _values(self.measure, self.prepared, [self._lattice.columns(subset) for subset in subsets])
        self._seconds_each = (time.perf_counter() - start) / len(subsets) if any(subsets) else self._seconds_each
        return values

    def _share(self) -> Shared[tuple[Measure, Any]]:
        """Return the measure and its rows, shared once. A worker keeps them, unpickled, from one batch to the next."""
        self._shared = self._shared or self._engine.share((self.measure, self.prepared))
        return self._shared

    def _by_subsets(self, subsets: Sequence[Subset]) -> FloatArray:
        """Score the subsets by spreading them over the workers, each of which holds all the rows."""
        shared = self._share()
        lattice = self._lattice

        def score(batch: Sequence[Subset]) -> tuple[FloatArray, float, Process]:
            """Return the values of a batch of subsets, the seconds that they took, and the process that scored them."""
            measure, prepared = shared.value
            start = time.perf_counter()
            return _values(measure, prepared, [*map(lattice.columns, batch)]), time.perf_counter() - start, _process()

        count = min(self._tasks(len(subsets)), len(subsets))
        # Runs of neighbours share work on their common prefix; dealing the runs out evens the load.
        task = np.arange(len(subsets)) // max(len(subsets) // (200 * count), 1) % count
        shares = [np.flatnonzero(task == number) for number in range(count)]
        results = self._engine.spread([[subsets[at] for at in share.tolist()] for share in shares]).map(score).collect()
        values, seconds, processes = zip(*results, strict=True)
        self._seconds_each = sum(seconds) / len(subsets)
        self.processes.update(processes)
        return np.concatenate(values)[np.argsort(np.concatenate(shares))]

    def _tasks(self, subsets: int) -> int:
        """Return how many tasks to deal so many subsets into.

        Short tasks leave no core idle for long at the end of a batch, but each has a cost of its own.
        """
        if self._seconds_each is None:
            return FIRST_WAVES * self._engine.cores
        return self._engine.whole_waves(min(subsets * self._seconds_each / SECONDS_PER_TASK, MOST_TASKS))

    def _by_rows(self, subsets: Sequence[Subset]) -> FloatArray:
        """Score the subsets by adding up their statistics over the shards of the rows."""
        shared = self._share()
        lattice = self._lattice
        batch = self._engine.share(subsets)

        def count(shards: Iterable[Any]) -> Iterator[tuple[int, Any]]:
            """Yield each subset's number with its statistics on each shard."""
            members = [lattice.columns(subset) for subset in batch.value]
            for prepared in shards:
                yield from enumerate(shared.value[0].statistics(prepared, members, partial=True))

        def total(parts: Iterable[tuple[int, Any]]) -> dict[int, Any]:
            """Return the sum of the statistics of each subset, by its number."""
            sums: dict[int, Any] = {}
            for at, part in parts:
                sums[at] = shared.value[0].add(sums[at], part) if at in sums else part
            return sums

        def add(one: tuple[dict[int, Any], set[Process]], other: tuple[dict[int, Any], set[Process]]) -> Any:
            """Return the sum of two partitions' statistics, and the processes of both."""
            return total([*one[0].items(), *other[0].items()]), one[1] | other[1]

        def finish(parts: Iterable[tuple[int, Any]]) -> list[tuple[dict[int, list[float]], Process]]:
            """Return, as a list of one, the values of these subsets by their numbers, with this process."""
            return [({at: shared.value[0].values(statistics) for at, statistics in total(parts).items()}, _process())]

        parts = self._shards.map_partitions(count)
        if isinstance(self.measure, JointMeasure):  # its tables can be as long as the data, so they are never collected
            reducers = min(self._engine.whole_waves(len(subsets) / 16), len(subsets), 1000)
            results = (
                parts.map(lambda part: (part[0] % reducers, part)).shuffle(reducers).map_partitions(finish).collect()
            )
            values = {at: of_subset for by_subset, _ in results for at, of_subset in by_subset.items()}
            self.processes.update(process for _, process in results)
        else:
            sums, processes = parts.map_partitions(
                lambda partition_parts: [(total(partition_parts), {_process()})]
            ).fold(add)
            values = {at: self.measure.values(statistics) for at, statistics in sums.items()}
            self.processes |= processes
        return np.array([values[at] for at in range(len(subsets))])
