"""The archive holds a search's cache, budget and history, and says which of two subsets is better."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import FloatArray, rounded
from fsspark.methods.search.subsets import Lattice, Subset

Evaluate = Callable[[Sequence[Subset]], FloatArray]
"""A function that gives the values of a batch of subsets, shape (subsets, measures)."""
Key = tuple[float, ...]
LARGEST_BATCH = 50_000
SECONDS_PER_BATCH = 10.0
FULL_HISTORY = 10_000
"""After this many steps, only those that gain are recorded."""


class Stop(Exception):
    """A budget has run out. The argument names it."""


@dataclass(frozen=True)
class Goal:
    """What a search looks for: the `smallest` subset that meets a bound, or else the best."""

    smallest: bool
    signs: tuple[int, ...] = (1,)
    """For each measure, 1 if lower is better and -1 if higher is."""
    monotone: bool = False
    bound: tuple[float, ...] = ()
    tolerance: float = 0.0
    size_penalty: float = 0.0


class Entry(NamedTuple):
    """What is known of an evaluated subset."""

    key: Key
    """What subsets are compared by. Lower is better."""
    loss: float
    """For `smallest`, how far the worst measure is from its bound; for `best`, the measure with its sign."""
    values: Sequence[float]


class HistoryRow(NamedTuple):
    """The best subset's value and size after a step of the search."""

    step: int
    evaluations: int
    best_value: float
    best_size: int


@dataclass
class Archive:
    """The subsets that a search has evaluated, and the best of them."""

    lattice: Lattice
    goal: Goal
    evaluate: Evaluate
    max_evaluations: float = float("inf")
    max_seconds: float = float("inf")
    known: dict[Subset, Sequence[float]] = field(default_factory=dict)
    """Values from a checkpoint. A search is deterministic, so it resumes by running again and finding them here."""
    on_batch: Callable[["Archive", Sequence[Subset]], None] = lambda archive, new: None

    def __post_init__(self) -> None:
        self.entries: dict[Subset, Entry] = {}
        self.history: list[HistoryRow] = []
        self.best: Subset | None = None
        self.bound = np.array(self.goal.bound)
        self._steps = 0
        self._deadline = time.monotonic() + self.max_seconds
        self._pace = 16

    def key(self, subset: Subset) -> Key:
        """Return what an evaluated subset is compared by. Lower is better."""
        return self.entries[subset].key

    def meets(self, subset: Subset | None, slack: float = 0.0) -> bool:
        """Return whether a subset meets the bound, within the slack. Only a search for the smallest has a bound."""
        return self.goal.smallest and subset is not None and self.entries[subset].loss <= slack

    def visit(self, subsets: Iterable[Subset], whole: bool = False) -> None:
        """Evaluate the subsets that are new, in batches of some seconds or, if `whole`, in one."""
        previous_best = self.best
        new_subsets = (subset for subset in subsets if subset not in self.entries)
        try:
            while batch := list(dict.fromkeys(islice(new_subsets, LARGEST_BATCH if whole else self._pace))):
                room = int(min(self.max_evaluations - len(self.entries), len(batch)))
                self._enter(batch[:room])
                if room < len(batch):
                    raise Stop("max-evaluations")
        finally:
            self._steps += 1
            if self.best is not None and (self._steps <= FULL_HISTORY or self.best != previous_best):
                values = self.entries[self.best].values
                size = self.best.bit_count()
                self.history.append(HistoryRow(self._steps, len(self.entries), values[0], size))

    def best_of(self, subsets: Iterable[Subset]) -> Subset | None:
        """Visit the subsets, and return the best of them, or None if there are none."""
        subsets = iter(subsets)
        best = []
        while batch := list(islice(subsets, LARGEST_BATCH)):
            self.visit(batch)
            best.append(min(batch, key=self.key))
        return min(best, key=self.key, default=None)

    def _enter(self, batch: list[Subset]) -> None:
        """Evaluate and record one batch, and set the size of the next by its speed. Raise Stop if time has run out."""
        if new_subsets := [subset for subset in batch if subset not in self.known]:
            start = time.monotonic()
            if start >= self._deadline and self.best is not None:
                self._record([subset for subset in batch if subset in self.known])
                raise Stop("max-seconds")
            self.known.update(zip(new_subsets, self.evaluate(new_subsets).tolist(), strict=True))
            now = time.monotonic()
            affordable_size = (
                len(new_subsets) * min(SECONDS_PER_BATCH, max(self._deadline - now, 0.1)) / max(now - start, 1e-6)
            )
            self._pace = int(
                min(
                    max(affordable_size, 8, self._pace if len(new_subsets) < self._pace and now - start < 1 else 0),
                    LARGEST_BATCH,
                )
            )
        self._record(batch)
        self.on_batch(self, new_subsets)

    def _record(self, batch: list[Subset]) -> None:
        """Move the subsets' values from `known` into `entries`, and update the best."""
        if not batch:
            return
        goal = self.goal
        rows = [self.known.pop(subset) for subset in batch]
        values = np.array(rows)
        signs = np.array(goal.signs)
        sizes = [subset.bit_count() for subset in batch]
        if goal.smallest and not len(self.bound):  # the first subset is then the full one
            self.bound = values[0] + signs * goal.tolerance
        losses = (
            rounded((rounded(values) - rounded(self.bound)) * signs).max(axis=1)
            if goal.smallest
            else rounded(values[:, 0] * signs[0])
        )
        scores = rounded(values[:, 0] * signs[0] + goal.size_penalty * np.array(sizes))
        for subset, row, size, loss, score in zip(batch, rows, sizes, losses.tolist(), scores.tolist(), strict=True):
            if not goal.smallest:
                key: Key = (score, size, -subset)
            else:
                key = (0, size, loss, -subset) if loss <= 0 else (1, loss, size, -subset)
            self.entries[subset] = Entry(key, loss, row)
            if size <= self.lattice.cap and (self.best is None or key < self.key(self.best)):
                self.best = subset
