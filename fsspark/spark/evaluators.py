"""Scoring a batch of subsets: on the driver, with the subsets spread over executors, or with the rows spread."""

import os
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession

from fsspark.core.arrays import FloatArray
from fsspark.core.measures.joint import JointMeasure
from fsspark.core.measures.rows import Measure, Rows
from fsspark.core.search.subsets import Lattice, Subset
from fsspark.spark.blocks import collect, cores, keep, shuffle, spread, whole_waves

SECONDS_OF_A_JOB = 0.6
SECONDS_PER_TASK = 1.0
FIRST_WAVES, MOST_WAVES = 8, 32


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _values(measure: Measure, prepared: Any, lattice: Lattice, subsets: Sequence[Subset]) -> FloatArray:
    members = [lattice.members(subset) for subset in subsets]
    return np.array([measure.values(each) for each in measure.statistics(prepared, members, partial=False)])


class Evaluator:
    """`way` is driver, subsets or rows; or auto, which keeps a batch on the driver if that is cheaper than a job.

    Each batch is one Spark job at most, and every way gives the same values.
    """

    def __init__(self, spark: SparkSession, measure: Measure, rows: RDD[Rows], lattice: Lattice, way: str) -> None:
        self._spark, self._measure, self._lattice, self.way = spark, measure, lattice, way
        self.processes: set[tuple[str, int]] = set()
        """The executor processes that have scored a subset."""
        self._shards = keep(rows.map(measure.prepare)) if way == "rows" else None
        self._prepared = None if way == "rows" else measure.prepare(Rows.stack(collect(rows)))
        self._shipped: Broadcast[tuple[Measure, Any]] | None = None
        self._seconds_each: float | None = None

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shards is not None:
            self._shards.unpersist()
        if self._shipped is not None:
            self._shipped.destroy()

    def __call__(self, subsets: Sequence[Subset]) -> FloatArray:
        if self.way == "rows":
            return self._by_rows(subsets)
        if self.way == "auto" and self._seconds_each is None and len(subsets) > 1:
            return np.concatenate([self(subsets[:1]), self(subsets[1:])])
        cheap = len(subsets) == 1 or len(subsets) * (self._seconds_each or 0) < SECONDS_OF_A_JOB
        if self.way == "subsets" or (self.way == "auto" and not cheap):
            return self._by_subsets(subsets)
        start = time.perf_counter()
        values = _values(self._measure, self._prepared, self._lattice, subsets)
        self._seconds_each = (time.perf_counter() - start) / len(subsets) if any(subsets) else self._seconds_each
        return values

    def _ship(self) -> "Broadcast[tuple[Measure, Any]]":
        """Sent once; a worker then keeps it, unpickled, from one batch to the next."""
        if self._shipped is None:
            self._shipped = self._spark.sparkContext.broadcast((self._measure, self._prepared))
        return self._shipped

    def _by_subsets(self, subsets: Sequence[Subset]) -> FloatArray:
        shipped, lattice = self._ship(), self._lattice

        def score(own: Sequence[Subset]) -> tuple[FloatArray, float, tuple[str, int]]:
            measure, prepared = shipped.value
            start = time.perf_counter()
            return _values(measure, prepared, lattice, own), time.perf_counter() - start, _process()

        count = min(self._tasks(len(subsets)), len(subsets))
        # Runs of neighbours share work on their common prefix; dealing the runs out evens the load.
        task = np.arange(len(subsets)) // max(len(subsets) // (200 * count), 1) % count
        shares = [np.flatnonzero(task == number) for number in range(count)]
        results = collect(spread(self._spark, [[subsets[at] for at in share.tolist()] for share in shares]).map(score))
        values, spent, processes = zip(*results, strict=True)
        self._seconds_each = sum(spent) / len(subsets)
        self.processes.update(processes)
        return np.concatenate(values)[np.argsort(np.concatenate(shares))]

    def _tasks(self, subsets: int) -> int:
        """Short tasks leave no core idle for long at the end of a batch, and each has a cost of its own."""
        if self._seconds_each is None:
            return FIRST_WAVES * cores(self._spark)
        wanted = whole_waves(self._spark, subsets * self._seconds_each / SECONDS_PER_TASK)
        return min(wanted, MOST_WAVES * cores(self._spark))

    def _by_rows(self, subsets: Sequence[Subset]) -> FloatArray:
        assert self._shards is not None
        shipped, lattice = self._ship(), self._lattice
        # Tables of joint values can be as long as the data, so they are spread thinly and never collected.
        large = isinstance(self._measure, JointMeasure)
        reducers = min(whole_waves(self._spark, len(subsets) / 16), len(subsets), 1000)

        def count(shards: Iterable[Any]) -> Iterator[tuple[int, Any]]:
            members = [lattice.members(subset) for subset in subsets]
            for prepared in shards:
                yield from enumerate(shipped.value[0].statistics(prepared, members, partial=True))

        def total(parts: Iterable[tuple[int, Any]]) -> dict[int, Any]:
            sums: dict[int, Any] = {}
            for at, part in parts:
                sums[at] = shipped.value[0].add(sums[at], part) if at in sums else part
            return sums

        def finish(parts: Iterable[tuple[int, Any]]) -> dict[int, list[float]]:
            return {at: shipped.value[0].values(whole) for at, whole in total(parts).items()}

        parts = self._shards.mapPartitions(count)
        if large:
            parts = shuffle(parts.keyBy(lambda part: part[0] % reducers), reducers)
        results = collect(parts.mapPartitions(lambda own: [((finish if large else total)(own), _process())]))
        self.processes.update(process for _, process in results)
        items = (item for own, _ in results for item in own.items())
        values = dict(items) if large else finish(items)
        return np.array([values[at] for at in range(len(subsets))])
