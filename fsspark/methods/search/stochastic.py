"""Strategies that draw subsets: random, and the genetic algorithm."""

import numpy as np

from fsspark.maths.arrays import Array
from fsspark.methods.search.archive import Archive
from fsspark.methods.search.plan import Outcome, Patience, Plan, Walk
from fsspark.methods.search.subsets import Subset

DRAWS_AT_ONCE = 500
ELITE_SHARE = 0.05
PARENT_SHARE = 0.1
"""A parent's weight falls by a factor of e with each such share of the population that is fitter."""


def random_draws(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Draw subsets at random, and evaluate none twice.

    This is RAND or, when looking for the smallest, LVF, in which no draw is larger than the best so far.
    """
    lattice = archive.lattice
    random = np.random.default_rng(plan.seed)
    while True:
        largest = archive.best.bit_count() if archive.best is not None and archive.meets(archive.best) else lattice.cap
        if lattice.count(min(largest, 64)) <= 2 * (len(archive.entries) + DRAWS_AT_ONCE):
            all_subsets = [subset for size in range(largest + 1) for subset in lattice.layer(size)]
            archive.visit(all_subsets[at] for at in random.permutation(len(all_subsets)))
            return Outcome(optimal=True)
        sizes = random.integers(1, largest + 1, DRAWS_AT_ONCE)
        archive.visit([lattice.from_flags(random.permutation(lattice.n) < size) for size in sizes])
        yield


def genetic(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Run a genetic algorithm. Each generation is one batch: an elite, and children of parents drawn by fitness."""
    breeder = _Breeder(archive, plan)
    patience = Patience(archive, plan.patience)
    population = breeder.founders()
    for generation in range(plan.generations + 1):
        archive.visit(population, whole=True)
        population = sorted(set(population), key=archive.key)
        if patience.runs_out(population[0]):
            return Outcome(stopped_by="patience")
        if generation < plan.generations:
            elite = population[: max(int(ELITE_SHARE * plan.population), 1)]
            population = elite + breeder.children(population, plan.population - len(elite))
        yield
    return Outcome(stopped_by="generations")


class _Breeder:
    """Makes bit strings that are never empty and never over the cap."""

    def __init__(self, archive: Archive, plan: Plan) -> None:
        self.archive = archive
        self.plan = plan
        self.lattice = archive.lattice
        self.random = np.random.default_rng(plan.seed)
        self.place = np.argsort(plan.ranking)

    def founders(self) -> list[Subset]:
        """Return the first generation.

        It has the top of the ranking, then half with that ranking jumbled more and more, and half at random.
        """
        n = self.lattice.n
        cap = self.lattice.cap
        random = self.random
        size = self.plan.population
        founders = [self.place < cap]
        for at in range(1, size):
            keys = np.log1p(self.place) + random.normal(0, 2 * at / size, n) if at < size / 2 else random.random(n)
            subset_size = cap if cap < n and at % 4 else random.integers(1, cap + 1)
            founders.append(np.argsort(np.argsort(keys)) < subset_size)
        return [self.lattice.from_flags(flags) for flags in founders]

    def children(self, fittest_first: list[Subset], count: int) -> list[Subset]:
        """Return up to `count` distinct children of parents that are drawn by their fitness."""
        weights = np.exp(-np.arange(len(fittest_first)) / max(PARENT_SHARE * self.plan.population, 2))
        couples = self.random.choice(len(fittest_first), (count, 2), p=weights / weights.sum())
        children: dict[Subset, None] = {}
        for couple in couples:
            flags = self._cross(*(self.lattice.flags(fittest_first[at]) for at in couple))
            for _ in range(4):  # a child that is already known mutates further
                child = self.lattice.from_flags(flags := self._mutate(flags))
                if child not in self.archive.entries and child not in children:
                    break
            children[child] = None
        return list(children)

    def _cross(self, mother: Array, father: Array) -> Array:
        """Return a child with the features that both parents have, and a random half of those that only one has."""
        child = mother & father
        disputed_features = np.flatnonzero(mother ^ father)
        child[self.random.permutation(disputed_features)[: (len(disputed_features) + self.random.integers(2)) // 2]] = (
            True
        )
        return child

    def _mutate(self, flags: Array) -> Array:
        """Return the flags with a few features gained and lost at random."""
        members, non_members = (self.random.permutation(np.flatnonzero(side)) for side in (flags, ~flags))
        gains, losses = self.random.poisson(1 + len(members) / 200, 2)
        gains = min(gains, len(non_members), self.lattice.cap)
        losses = min(max(losses, len(members) + gains - self.lattice.cap), len(members) + gains - 1)
        flags = flags.copy()
        flags[non_members[:gains]], flags[members[:losses]] = True, False
        return flags
