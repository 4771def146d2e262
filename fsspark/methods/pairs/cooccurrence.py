"""Co-occurrence rows, sharded over the executors in blocks of features. No process holds features x features.

A feature's row says how often each of its columns occurs with every column. A feature's state is implied where it has
no column, as a term's absence has none.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import reduce
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.engines.base import Blocks, Shared
from fsspark.engines.machine import usable_cores
from fsspark.engines.pool import on_threads
from fsspark.maths.arrays import Array, IntArray, offsets_of, spans
from fsspark.maths.incidence import Incidence, Moments, SparseMoments, Variables, stacked
from fsspark.maths.packing import Packed
from fsspark.maths.pair_kernel import PairKernel

T = TypeVar("T")
PRODUCTS_A_SECOND = 250_000_000
"""The speed of one core. The driver keeps work that it would finish sooner than the engine could run a job."""
COMPILED_GAIN = 30
MOST_IN_A_TASK = 10 * PRODUCTS_A_SECOND
BYTES_PER_COUNT = 100
"""What a count in a block costs, with the copies that adding and shipping make of it."""


class Cooccurrence:
    """The counts of features that occur together, computed for a block of features at a time.

    A matrix that fits a quarter of the budget is shared, and each task multiplies out its own features. A larger one
    stays where it is: each partition multiplies its own documents, and a shuffle sums each block. Counts are whole
    numbers, so both ways give the same rows.
    """

    def __init__(
        self,
        blocks: Blocks[Incidence],
        offsets: IntArray,
        implied: bool,
        budget: int,
        size: float = np.inf,
        rows_per_unit: float = 1.0,
    ) -> None:
        """`size` is about how many bytes the blocks hold, where known. `rows_per_unit` is as `Totals` has it."""
        self._engine = blocks.engine
        self._budget = budget
        self._rows_per_unit = rows_per_unit
        self.whole: Incidence | None = None
        if self._engine.holds_on_the_driver(2 * size, budget):
            self.whole = Incidence.stack(blocks.collect_large(2 * size))
            self._measure(SparseMoments.of(self.whole), offsets, implied)
            return
        self._blocks = (
            blocks.for_many_jobs(min(size, 2.0**60)).map_partitions(lambda parts: stacked(parts, budget / 16)).keep()
        )
        self._measure(self._blocks.map(SparseMoments.of).fold(SparseMoments.plus), offsets, implied)
        if self._engine.holds_on_the_driver(self.moments.nbytes, budget):
            self.whole = Incidence.stack(self._blocks.collect_large(2 * self.moments.nbytes))

    def _measure(self, total: SparseMoments, offsets: IntArray, implied: bool) -> None:
        """Keep the sums over all the rows, and each feature's cost and bound that follow from them."""
        self.moments = Moments.of(total)
        self.variables = Variables(offsets, self.moments.sums, self.moments.rows, implied, self._rows_per_unit)
        self.work = np.add.reduceat(self.moments.work, offsets[:-1])
        self.reach = np.add.reduceat(np.minimum(self.moments.work, offsets[-1]), offsets[:-1])
        """A bound on the counts in each feature's rows."""
        self._shared: Shared[Incidence] | None = None

    @property
    def kernel(self) -> PairKernel | None:
        """Return the compiled kernel, or None unless the driver holds the matrix and the features are binary."""
        return self.whole.kernel if self.whole and self.variables.binary else None

    def among(self, features: Array) -> "Cooccurrence":
        """Return the co-occurrence of only these features, numbered afresh. A matrix on the driver needs no job."""
        result = copy(self)
        variables = self.variables
        columns = self.variables.columns(features)
        offsets = offsets_of(np.diff(variables.offsets)[features])
        if self.whole is None:
            blocks = self._blocks.map(lambda block: block.among(columns))
            return Cooccurrence(blocks, offsets, variables.implied, self._budget, rows_per_unit=self._rows_per_unit)
        result.whole = self.whole.among(columns)
        result._measure(SparseMoments.of(result.whole), offsets, variables.implied)
        return result

    def map(
        self,
        features: Array,
        work: Callable[[Array, csr_matrix], T],
        by_class: bool = False,
        compiled: Callable[[Array, PairKernel], T] | None = None,
    ) -> list[T]:
        """Return `work(features, their rows)` for consecutive blocks of these features, in one job at most.

        `compiled` gives the same without the rows, wherever a process has the whole matrix and the kernel.
        """
        results = self._results(features, work, by_class, compiled)
        return results.collect() if isinstance(results, Blocks) else list(results)

    def total(
        self, work: Callable[[Array, csr_matrix], IntArray], compiled: Callable[[Array, PairKernel], IntArray] | None
    ) -> IntArray:
        """Return the sum of what `map` would give for all the features."""
        results = self._results(np.arange(len(self.variables)), work, by_class=False, compiled=compiled)
        return results.fold(np.add) if isinstance(results, Blocks) else reduce(np.add, results)

    def _results(
        self,
        features: Array,
        work: Callable[[Array, csr_matrix], T],
        by_class: bool,
        compiled: Callable[[Array, PairKernel], T] | None,
    ) -> Blocks[T] | Iterator[T]:
        """Return what `map` describes: as blocks where a job is worth its cost, and otherwise as an iterator."""
        variables = self.variables
        whole_matrix = self.whole
        reach = self.reach[features]
        if by_class:
            reach = np.minimum(self.work[features], reach * len(self.moments.sizes))
        sizes = reach + 1
        limit = self._budget / BYTES_PER_COUNT
        effort = self.work[features] + 5 * sizes

        def rows(matrix: Incidence, block: Array) -> csr_matrix:
            """Return the co-occurrence rows of a block of features in this matrix."""
            return matrix.together(variables.columns(block), by_class)

        def worked(matrix: Incidence, block: Array) -> T:
            """Return the result for a block of features, by the kernel where it applies."""
            kernel = matrix.kernel if compiled and variables.binary else None
            return compiled(block, kernel) if compiled and kernel else work(block, rows(matrix, block))

        if whole_matrix is None:
            return self._by_shuffle([features[span] for span in spans(sizes, limit)], rows, work)
        engine = self._engine
        cost_in_jobs = effort.sum() / max(PRODUCTS_A_SECOND * engine.seconds_of_a_job, 1e-9)
        if compiled and self.kernel and 0.1 < cost_in_jobs < COMPILED_GAIN:  # the kernel lets threads run together
            blocks = [features[span] for span in spans(effort, effort.sum() / (8 * usable_cores()) + 1)]
            return iter(on_threads(lambda block: worked(whole_matrix, block), blocks))
        if cost_in_jobs < 1:
            return (worked(whole_matrix, features[span]) for span in spans(sizes, limit))
        self._shared = matrix = self._shared or engine.share(whole_matrix)
        job = engine.share(worked)
        shares = spans(effort, min(effort.sum() / (4 * engine.cores) + 1, MOST_IN_A_TASK))
        tasks = [[features[share][span] for span in spans(sizes[share], limit)] for share in shares]
        return engine.spread(tasks).flat_map(lambda task: (job.value(matrix.value, block) for block in task))

    def _by_shuffle(
        self,
        blocks: list[Array],
        rows: Callable[[Incidence, Array], csr_matrix],
        work: Callable[[Array, csr_matrix], T],
    ) -> Blocks[T]:
        """Return `work` for each block of features, whose rows are summed over the partitions by a shuffle."""
        kind = np.int32 if self.moments.squares.max() < 2**31 else np.int64

        shared = self._engine.share((blocks, rows, work))

        def partial_sums(matrix: Incidence) -> Iterator[tuple[int, csr_matrix]]:
            """Return each block's number with its co-occurrence rows in this share of the documents."""
            blocks, rows, _ = shared.value
            return ((number, rows(matrix, block)) for number, block in enumerate(blocks))

        def finish(number: int, parts: Iterable[csr_matrix]) -> list[T]:
            """Return a list that holds the work on one block's summed rows."""
            blocks, _, work = shared.value
            return [work(blocks[number], sum(part.astype(kind, copy=False) for part in parts))]

        return self._blocks.flat_map(partial_sums).shuffle(len(blocks)).map_numbered(finish)

    def rows(self, features: Array, by_class: bool = False) -> csr_matrix:
        """Return these features' co-occurrence rows, on the driver."""
        jobs = spans((self.work if by_class else self.reach)[features], min(self._engine.largest_result / 32, 2**40))
        return vstack(
            [rows for span in jobs for rows in self.map(features[span], lambda _, counts: counts, by_class)], "csr"
        )

    def summed(self, work: Callable[[Incidence], Array]) -> Array:
        """Return the sum over the blocks of rows: on the driver if it holds them, and else by one job."""
        if self.whole:
            return work(self.whole)
        overflows = self.moments.rows > np.iinfo(np.uint32).max

        def packed(block: Incidence) -> Packed:
            """Return the work on one block, in floats if 32-bit counts could overflow."""
            return Packed(work(block) * 1.0 if overflows else work(block))

        return self._blocks.map(packed).fold(Packed.plus).counts

    def products(self, columns: Array) -> Array:
        """Return the products of these columns with all the columns, shape (these, all)."""
        if whole_matrix := self.whole:
            return np.vstack(on_threads(whole_matrix.products, np.array_split(columns, usable_cores())))
        return self.summed(lambda block: block.products(columns))
