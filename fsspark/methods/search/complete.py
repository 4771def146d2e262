"""Strategies that can prove their answer: depth-first, breadth-first, and branch and bound."""

import math

from fsspark.errors import InputError
from fsspark.maths.arrays import rounded
from fsspark.methods.search.archive import Archive
from fsspark.methods.search.plan import Outcome, Plan, Walk
from fsspark.methods.search.subsets import Subset


def _amount(count: int) -> str:
    """Return a count for a message: in full, or as a power of ten if it is huge."""
    return f"{count:,}" if count < 10**24 else f"about 10^{math.log10(count):.0f}"


def _check(plan: Plan, count: int, archive: Archive, size: int) -> None:
    """Refuse a search that needs `count` subsets, if that is more than the plan allows."""
    if count > plan.refuse_over:
        n = archive.lattice.n
        size = min(size, n // 2) if count > math.comb(n, size) else size
        raise InputError(
            f"This search cannot finish: {size} of {n} features alone are {_amount(math.comb(n, size))} subsets, "
            f"and it needs {_amount(count)}. Lower --max-features or --candidates, set --max-evaluations or "
            "--max-seconds to take the best so far, or use greedy, beam or genetic."
        )


def breadth_first(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Visit the subsets size by size. Looking for the smallest, stop at the size that settles the matter."""
    lattice = archive.lattice
    goal = archive.goal
    if not goal.smallest:
        _check(plan, lattice.count(lattice.cap), archive, lattice.cap)
    for size in range(lattice.cap + 1) if forward else range(lattice.cap, -1, -1):
        _check(plan, math.comb(lattice.n, size), archive, size)
        archive.visit(lattice.layer(size))
        met_here = archive.best is not None and archive.meets(archive.best) and archive.best.bit_count() <= size
        if met_here if forward else goal.smallest and goal.monotone and not met_here:
            break
        yield
    return Outcome(optimal=True)


def depth_first(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Visit the subsets depth first. Each changes only features after the last that changed, so it is reached once."""
    lattice = archive.lattice
    if not (forward and archive.goal.smallest):
        largest = lattice.cap if forward else lattice.n
        _check(plan, lattice.count(largest), archive, largest)
    start = lattice.start(forward)
    archive.visit([start])
    stack = [start]
    while stack:
        subset = stack.pop()
        if (
            forward
            and archive.best is not None
            and archive.meets(archive.best)
            and subset.bit_count() >= archive.best.bit_count()
        ):
            continue
        last_changed_bit = (subset ^ start) & -(subset ^ start) or lattice.full + 1
        children = [child for child in lattice.moves(subset, forward) if child ^ subset < last_changed_bit]
        archive.visit(children)
        stack += reversed(children)
        yield
    return Outcome(optimal=True)


def branch_and_bound(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Search backward and depth first, best child first, pruning below any subset that misses.

    With a monotone measure, nothing below a miss can do better (Narendra and Fukunaga, 1977).
    """
    lattice = archive.lattice
    goal = archive.goal

    def promising(subset: Subset) -> bool:
        """Return whether the subset is within --delta of the bound, or of the best so far."""
        if goal.smallest:
            return archive.meets(subset, rounded(plan.delta) if plan.delta else 0)
        return archive.best is None or archive.entries[subset].loss <= archive.key(archive.best)[0] + plan.delta

    def doomed(subset: Subset) -> bool:
        """Return whether the measure is monotone and a subset with one more feature has already missed."""
        parents = (subset | bit for bit in lattice.bits(lattice.full ^ subset))
        return goal.monotone and any(parent in archive.entries and not promising(parent) for parent in parents)

    archive.visit([lattice.full])
    stack = [lattice.full]
    seen_subsets = set()
    while stack:
        if promising(subset := stack.pop()):
            children = [
                child
                for child in lattice.moves(subset, forward=False)
                if child not in seen_subsets and not doomed(child)
            ]
            seen_subsets.update(children)
            archive.visit(children)
            stack += sorted(children, key=archive.key, reverse=True)
            yield
    return Outcome(optimal=goal.monotone)
