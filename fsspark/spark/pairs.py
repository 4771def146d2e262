"""Co-occurrence rows, sharded over the executors in blocks of features. No process holds features x features."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession
from scipy.sparse import csr_matrix, vstack

from fsspark.core.arrays import Array, IntArray, spans
from fsspark.core.pairwise.incidence import Incidence, Moments, Variables, stacked
from fsspark.spark.blocks import collect, cores, fold, keep, shuffle, spread

T = TypeVar("T")
CHEAPER_THAN_A_JOB = 150_000_000
"""Products that the driver works out sooner than Spark can run a job."""
BYTES_PER_COUNT = 100
"""What a count in a block costs, with the copies that adding and shipping make of it."""


class Cooccurrence:
    """A matrix that fits a quarter of the budget is broadcast, and each task multiplies out its own features.

    A larger one stays where it is: each partition multiplies its own documents, and a shuffle sums each block.
    Counts are whole numbers, so both ways give the same rows.
    """

    def __init__(
        self, spark: SparkSession, blocks: RDD[Incidence], offsets: IntArray, implied: bool, budget: int
    ) -> None:
        self._spark, self._budget = spark, budget
        self._blocks = keep(blocks.mapPartitions(lambda parts: stacked(parts, budget / 16)))
        self.moments = fold(self._blocks.map(Moments.of), Moments.plus)
        self.variables = Variables(offsets, self.moments.sums, self.moments.rows, implied)
        self.work = np.add.reduceat(self.moments.work, offsets[:-1])
        self.reach = np.add.reduceat(np.minimum(self.moments.work, offsets[-1]), offsets[:-1])
        """A bound on the counts in each feature's rows."""
        self._whole = Incidence.stack(collect(self._blocks)) if self.moments.nbytes <= budget / 4 else None
        self._shipped: Broadcast[Incidence] | None = None

    @property
    def on_driver(self) -> bool:
        return self._whole is not None

    def __enter__(self) -> "Cooccurrence":
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.unpersist()
        if self._shipped is not None:
            self._shipped.destroy()

    def map(
        self,
        features: Array,
        work: Callable[[Array, csr_matrix], T],
        by_class: bool = False,
        against: Array | None = None,
    ) -> list[T]:
        """`work(features, their rows)` for consecutive blocks of these features, in one Spark job at most."""
        variables, whole = self.variables, self._whole
        reach = self.reach[features]
        if by_class:
            reach = np.minimum(self.work[features], reach * len(self.moments.sizes))
        sizes = (reach if against is None else np.minimum(reach, len(against))) + 1
        limit, effort = self._budget / BYTES_PER_COUNT, self.work[features] + 5 * sizes

        def rows(matrix: Incidence, block: Array) -> csr_matrix:
            return matrix.together(variables.columns(block), by_class, against)

        if whole is None:
            return self._by_shuffle([features[some] for some in spans(sizes, limit)], rows, work)
        if effort.sum() < CHEAPER_THAN_A_JOB:
            return [work(features[some], rows(whole, features[some])) for some in spans(sizes, limit)]
        if self._shipped is None:
            self._shipped = self._spark.sparkContext.broadcast(Incidence(whole.values, whole.labels))
        shipped, shares = self._shipped, spans(effort, effort.sum() / (4 * cores(self._spark)) + 1)
        tasks = [[features[share][some] for some in spans(sizes[share], limit)] for share in shares]
        return collect(spread(self._spark, tasks).flatMap(lambda own: (work(b, rows(shipped.value, b)) for b in own)))

    def _by_shuffle(
        self,
        blocks: list[Array],
        rows: Callable[[Incidence, Array], csr_matrix],
        work: Callable[[Array, csr_matrix], T],
    ) -> list[T]:
        kind = np.int32 if self.moments.squares.max() < 2**31 else np.int64

        def partial_sums(matrix: Incidence) -> Iterator[tuple[int, csr_matrix]]:
            return ((number, rows(matrix, block)) for number, block in enumerate(blocks))

        def finish(number: int, parts: Iterable[csr_matrix]) -> list[T]:
            return [work(blocks[number], sum(part.astype(kind, copy=False) for part in parts))]

        return collect(shuffle(self._blocks.flatMap(partial_sums), len(blocks)).mapPartitionsWithIndex(finish))

    def rows(self, features: Array, by_class: bool = False) -> csr_matrix:
        """These features' rows, on the driver."""
        return vstack(self.map(features, lambda _, counts: counts, by_class), "csr")
