"""Co-occurrence rows, sharded over the executors in blocks of features. No process holds features x features."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.engines.base import Blocks, Shared
from fsspark.maths.arrays import Array, IntArray, spans
from fsspark.maths.incidence import Incidence, Moments, SparseMoments, Variables, stacked

T = TypeVar("T")
PRODUCTS_A_SECOND = 250_000_000
"""On one core. The driver keeps work that it would finish sooner than the engine could run a job."""
MOST_IN_A_TASK = 10 * PRODUCTS_A_SECOND
BYTES_PER_COUNT = 100
"""What a count in a block costs, with the copies that adding and shipping make of it."""


class Cooccurrence:
    """A matrix that fits a quarter of the budget is shared, and each task multiplies out its own features.

    A larger one stays where it is: each partition multiplies its own documents, and a shuffle sums each block.
    Counts are whole numbers, so both ways give the same rows.
    """

    def __init__(self, blocks: Blocks[Incidence], offsets: IntArray, implied: bool, budget: int) -> None:
        self._engine, self._budget = blocks.engine, budget
        self._blocks = blocks.map_partitions(lambda parts: stacked(parts, budget / 16)).keep()
        self.moments = Moments.of(self._blocks.map(SparseMoments.of).fold(SparseMoments.plus))
        self.variables = Variables(offsets, self.moments.sums, self.moments.rows, implied)
        self.work = np.add.reduceat(self.moments.work, offsets[:-1])
        self.reach = np.add.reduceat(np.minimum(self.moments.work, offsets[-1]), offsets[:-1])
        """A bound on the counts in each feature's rows."""
        self._whole: Incidence | None = None
        if self.moments.nbytes <= budget / 4:
            self._whole = Incidence.stack(self._blocks.collect_large(2 * self.moments.nbytes))
        self._shared: Shared[Incidence] | None = None

    @property
    def on_driver(self) -> bool:
        return self._whole is not None

    def map(
        self,
        features: Array,
        work: Callable[[Array, csr_matrix], T],
        by_class: bool = False,
        against: Array | None = None,
    ) -> list[T]:
        """`work(features, their rows)` for consecutive blocks of these features, in one job at most."""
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
        engine = self._engine
        if effort.sum() < PRODUCTS_A_SECOND * engine.seconds_of_a_job:
            return [work(features[some], rows(whole, features[some])) for some in spans(sizes, limit)]
        self._shared = matrix = self._shared or engine.share(Incidence(whole.values, whole.labels))
        job = engine.share(lambda matrix, block: work(block, rows(matrix, block)))
        shares = spans(effort, min(effort.sum() / (4 * engine.cores) + 1, MOST_IN_A_TASK))
        tasks = [[features[share][some] for some in spans(sizes[share], limit)] for share in shares]
        return engine.spread(tasks).flat_map(lambda task: (job.value(matrix.value, block) for block in task)).collect()

    def _by_shuffle(
        self,
        blocks: list[Array],
        rows: Callable[[Incidence, Array], csr_matrix],
        work: Callable[[Array, csr_matrix], T],
    ) -> list[T]:
        kind = np.int32 if self.moments.squares.max() < 2**31 else np.int64

        shared = self._engine.share((blocks, rows, work))

        def partial_sums(matrix: Incidence) -> Iterator[tuple[int, csr_matrix]]:
            blocks, rows, _ = shared.value
            return ((number, rows(matrix, block)) for number, block in enumerate(blocks))

        def finish(number: int, parts: Iterable[csr_matrix]) -> list[T]:
            blocks, _, work = shared.value
            return [work(blocks[number], sum(part.astype(kind, copy=False) for part in parts))]

        return self._blocks.flat_map(partial_sums).shuffle(len(blocks)).map_numbered(finish).collect()

    def rows(self, features: Array, by_class: bool = False) -> csr_matrix:
        """These features' rows, on the driver."""
        jobs = spans((self.work if by_class else self.reach)[features], min(self._engine.largest_result / 32, 2**40))
        return vstack(
            [rows for some in jobs for rows in self.map(features[some], lambda _, counts: counts, by_class)], "csr"
        )
