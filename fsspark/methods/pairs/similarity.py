"""The similarity join of term strength. Documents are dealt into groups, and a task compares two groups.

A tile is a square block of the cosines between two groups' documents.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations_with_replacement
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.engines.base import Blocks
from fsspark.maths.arrays import Array, presence, splitmix64
from fsspark.methods.pairs.strength import Tiles, common_terms

T = TypeVar("T")
LARGEST_TILE = 1024
LARGEST_GROUP = 32_768


class SimilarityJoin:
    """All the pairs of documents, dealt into tasks that each fit the budget."""

    def __init__(self, vectors: Blocks[csr_matrix], df: Array, documents: int, budget: int) -> None:
        engine = vectors.engine
        for_cores = math.ceil(math.sqrt(4 * engine.cores)) if documents > LARGEST_TILE else 1
        groups = min(
            max(math.ceil(12 * int(df.sum()) / (budget / 8)), for_cores, documents // LARGEST_GROUP), documents
        )
        self._side = min(max(math.isqrt(budget // 128), 1), LARGEST_TILE)
        self._common = engine.share(common_terms(df, documents))
        # A task that compares a group with itself has half the work, so those come last and fill the gaps.
        self._tasks = tasks = sorted(
            combinations_with_replacement(range(groups), 2), key=lambda pair: pair[0] == pair[1]
        )

        self.tasks = len(tasks)

        def deal(blocks: Iterable[csr_matrix]) -> Iterator[tuple[int, tuple[int, csr_matrix]]]:
            """Yield each task's documents.

            They are dealt by their terms, so that a task that is run again deals alike.

            An empty document relates to none, and is dropped.
            """
            for block in blocks:
                block = block[np.diff(block.indptr) > 0]
                keys = presence(block).astype(np.uint64) @ splitmix64(np.arange(1, block.shape[1] + 1, dtype=np.uint64))
                parts = [block[splitmix64(keys) % np.uint64(groups) == group] for group in range(groups)]
                for task, task_groups in enumerate(tasks):
                    yield from ((task, (group, parts[group])) for group in set(task_groups) if parts[group].shape[0])

        self._by_task = vectors.map_partitions(deal).shuffle(len(tasks))

    def map(self, work: Callable[[Tiles], Iterable[T]]) -> Blocks[T]:
        """Return what `work` makes of each task's tiles. Each unordered pair of documents is in exactly one."""
        tasks = self._tasks
        common = self._common
        side = self._side

        def run(task: int, parts: Iterable[tuple[int, csr_matrix]]) -> Iterable[T]:
            """Return the work on the tiles of one task's groups, or nothing if a group has no documents."""
            parts_by_group: dict[int, list[csr_matrix]] = {}
            for group, part in parts:
                parts_by_group.setdefault(group, []).append(part)
            if len(parts_by_group) < len(set(tasks[task])):
                return []
            left, *right = (vstack(parts_by_group.pop(group), "csr") for group in sorted(parts_by_group))
            return work(Tiles(left, right[0] if right else left, common.value, side))

        return self._by_task.map_numbered(run)
