"""Direction x strategy: the table of what makes sense, and running one of its entries."""

from itertools import cycle
from typing import NamedTuple

from fsspark.methods.search import complete, heuristic, stochastic
from fsspark.methods.search.archive import Archive, Stop
from fsspark.methods.search.plan import Outcome, Plan, Strategy

STEPWISE = ("forward", "backward", "bidirectional")


class StrategySpec(NamedTuple):
    """An entry of the table of strategies."""

    strategy: Strategy
    directions: tuple[str, ...]
    """The directions that it can go in. The first is the default."""
    budget: int = 2_000_000
    """The most evaluations, where the user sets no limit."""


STRATEGIES = {
    "depth-first": StrategySpec(complete.depth_first, STEPWISE),
    "breadth-first": StrategySpec(complete.breadth_first, STEPWISE),
    "branch-and-bound": StrategySpec(complete.branch_and_bound, ("backward",)),
    "greedy": StrategySpec(heuristic.greedy, STEPWISE),
    "best-first": StrategySpec(heuristic.best_first, STEPWISE),
    "beam": StrategySpec(heuristic.beam, STEPWISE),
    "random": StrategySpec(stochastic.random_draws, ("random",), budget=10_000),
    "eliminate": StrategySpec(heuristic.eliminate, ("backward",)),
    "genetic": StrategySpec(stochastic.genetic, ("random",)),
}


def run(strategy: str, direction: str, archive: Archive, plan: Plan) -> Outcome:
    """Run a search, whose answer is then `archive.best`. Two directions take turns until one ends with an answer."""
    ways = (True, False) if direction == "bidirectional" else (direction != "backward",)
    walks = [STRATEGIES[strategy].strategy(archive, plan, forward) for forward in ways]
    try:
        if archive.goal.smallest and not archive.goal.bound:
            archive.visit([archive.lattice.full])
        while True:
            for walk in cycle(walks):
                try:
                    next(walk)
                except StopIteration as end:
                    walks.remove(walk)
                    is_satisfied = archive.meets(archive.best) or not archive.goal.smallest
                    outcome: Outcome = end.value
                    if not walks or outcome.optimal or (is_satisfied and archive.best):
                        return outcome._replace(optimal=outcome.optimal and is_satisfied)
                    break
    except Stop as stop:
        return Outcome(stopped_by=stop.args[0])
