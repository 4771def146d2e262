"""What a strategy is given, and what it gives back."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fsspark.methods.search.archive import Archive
from fsspark.methods.search.subsets import Subset


@dataclass(frozen=True)
class Plan:
    """The settings that a strategy reads."""

    ranking: Sequence[int]
    """The features, best first."""
    seed: int = 0
    delta: float = 0.0
    look_ahead: int = 1
    floating: bool = False
    width: int = 5
    patience: int = 5
    population: int = 200
    generations: int = 100
    blind_start: bool = False
    """Whether one feature alone may tell the measure nothing, as one term tells multinomial naive Bayes nothing."""
    refuse_over: float = float("inf")
    """A complete search that needs more subsets than this is refused."""


class Outcome(NamedTuple):
    """How a search ended: whether its answer is proved to be the best, and what stopped it."""

    optimal: bool = False
    stopped_by: str = "finished"
    path: Sequence[Subset] = ()
    """The subsets that a greedy search stood on, in turn."""


Walk = Generator[None, None, Outcome]
"""A strategy yields after each step, so that two directions can go in step."""
Strategy = Callable[[Archive, Plan, bool], Walk]


class Patience:
    """Counts the steps since a strategy's own best subset last improved."""

    def __init__(self, archive: Archive, steps: int) -> None:
        self._archive = archive
        self._steps = steps
        self._idle = 0
        self._best: tuple[float, ...] | None = None

    def runs_out(self, step_best: Subset | None) -> bool:
        """Count a step with this best subset, and return whether too many steps in a row have gained nothing."""
        if step_best is not None and step_best.bit_count() > self._archive.lattice.cap:
            return False
        key = None if step_best is None else self._archive.key(step_best)[:-1]  # a better name is no gain
        if key is not None and (self._best is None or key < self._best):
            self._best = key
            self._idle = 0
        else:
            self._idle += 1
        return self._idle >= self._steps
