"""Strategies on measures that are plain functions of a subset."""

from itertools import combinations

import numpy as np
import pytest

from fsspark.errors import InputError
from fsspark.methods.search import strategies
from fsspark.methods.search.archive import Archive, Goal
from fsspark.methods.search.plan import Plan
from fsspark.methods.search.subsets import Lattice
from tests import oracles

EVERY_WAY = [(name, direction) for name, way in strategies.STRATEGIES.items() for direction in way.directions]
COMPLETE = [way for way in EVERY_WAY if way[0] in ("depth-first", "breadth-first", "branch-and-bound", "random")]
UNPRUNED = [way for way in COMPLETE if way[0] != "branch-and-bound"]
BEST = Goal(smallest=False)


def search(measure, n, strategy, direction, goal=BEST, cap=None, limit=np.inf, **plan):
    """Lower is better. Returns the answer, the outcome and the batches, and checks that nothing is evaluated twice."""
    lattice = Lattice(n, cap or n)
    batches = []

    def evaluate(subsets):
        batches.append([tuple(lattice.members(subset).tolist()) for subset in subsets])
        return np.array([[measure(subset)] for subset in batches[-1]], float)

    archive = Archive(lattice, goal, evaluate, limit)
    outcome = strategies.run(strategy, direction, archive, Plan(range(n), **plan))
    seen = [subset for batch in batches for subset in batch]
    assert len(seen) == len(set(seen)) == len(archive.entries)
    return None if archive.best is None else tuple(lattice.members(archive.best).tolist()), outcome, batches


def on_lattice(values, *arguments, **more):
    answer, *_ = search(lambda subset: values["".join("abc"[at] for at in subset)], 3, *arguments, **more)
    return "".join("abc"[at] for at in answer)


def subsets(n, cap=None):
    return [subset for size in range((cap or n) + 1) for subset in combinations(range(n), size)]


def noisy_table(seed):
    random = np.random.default_rng(seed)
    columns = random.integers(3, size=(14, 6)).tolist()
    labels = random.integers(2, size=14).tolist()
    return {subset: round(oracles.inconsistency(columns, labels, subset), 10) for subset in subsets(6)}


def test_the_first_lattice():
    values = {"abc": 11, "ab": 13, "ac": 12, "bc": 15, "a": 17, "b": 17, "c": 9, "": 1000}
    goal = Goal(smallest=True, bound=(11,))
    assert on_lattice(values, "branch-and-bound", "backward", goal) == "abc"
    assert on_lattice(values, "branch-and-bound", "backward", goal, delta=1) == "c"
    assert {on_lattice(values, *way, goal) for way in UNPRUNED} == {"c"}


def test_the_second_lattice():
    values = {"": 1000, "a": 17, "b": 19, "c": 18, "ab": 12, "ac": 13, "bc": 10, "abc": 20}
    assert on_lattice(values, "greedy", "forward") == "ab"
    assert on_lattice(values, "best-first", "forward") == "bc"
    assert on_lattice(values, "beam", "forward", width=2) == "bc"
    assert {on_lattice(values, *way) for way in UNPRUNED} == {"bc"}


@pytest.mark.parametrize("direction", strategies.STRATEGIES["branch-and-bound"].directions)
def test_branch_and_bound_finds_the_best_pair_of_a_monotone_lattice_and_prunes(direction):
    """Each feature takes its own amount off the loss, so the best pair is the two with the most."""
    gains = [1, 32, 2, 4, 16, 8]
    goal = Goal(smallest=False, monotone=True)
    answer, outcome, batches = search(
        lambda s: 63 - sum(gains[at] for at in s), 6, "branch-and-bound", direction, goal, 2
    )
    assert answer == (1, 4)
    assert outcome.optimal
    assert sum(map(len, batches)) < len(subsets(6)) - len(subsets(6, 1))


@pytest.mark.parametrize("way", COMPLETE)
@pytest.mark.parametrize("seed", range(6))
def test_complete_strategies_agree_with_brute_force(way, seed):
    monotone = noisy_table(seed)
    wild = dict(zip(subsets(6), np.random.default_rng(seed).integers(12, size=64).tolist(), strict=True))
    for values in [monotone] + [wild] * (way[0] != "branch-and-bound"):
        tolerance = seed % 2 * 0.1
        meeting = [subset for subset in values if values[subset] <= values[tuple(range(6))] + tolerance]
        answer, outcome, _ = search(values.get, 6, *way, Goal(True, monotone=values is monotone, tolerance=tolerance))
        assert answer == min(meeting, key=lambda s: (len(s), values[s], s))
        assert outcome.optimal
        answer, outcome, _ = search(values.get, 6, *way, Goal(False, monotone=values is monotone), cap=3)
        assert answer == min(subsets(6, 3), key=lambda s: (values[s], len(s), s))
        assert outcome.optimal


@pytest.mark.parametrize("way", EVERY_WAY)
@pytest.mark.parametrize("seed", range(4))
def test_every_strategy_meets_the_bound_and_claims_no_more_than_it_proved(way, seed):
    values = noisy_table(seed)
    answer, outcome, _ = search(values.get, 6, *way, Goal(True, monotone=True), floating=bool(seed % 2), population=8)
    assert values[answer] == values[tuple(range(6))]
    assert not outcome.optimal or len(answer) == min(len(s) for s in values if values[s] == values[answer])
    _, outcome, batches = search(values.get, 6, *way, Goal(True, monotone=True), limit=3)
    assert not outcome.optimal
    assert outcome.stopped_by == "max-evaluations"
    assert sum(map(len, batches)) == 3


def test_branch_and_bound_proves_nothing_of_a_measure_that_is_not_monotone():
    assert not search(len, 4, "branch-and-bound", "backward", Goal(smallest=True))[1].optimal


def test_look_ahead_finds_a_pair_that_matters_only_together():
    columns = [[bits >> at & 1 for at in range(4)] for bits in range(16)]
    labels = [row[1] ^ row[3] for row in columns]
    answers = [
        search(lambda s: oracles.inconsistency(columns, labels, s), 4, "greedy", "forward", look_ahead=n)[0]
        for n in (1, 2)
    ]
    assert answers == [(), (1, 3)]


def test_floating_takes_back_a_first_choice():
    values = {"": 1000, "a": 17, "b": 19, "c": 18, "ab": 12, "ac": 13, "bc": 5, "abc": 11}
    assert [on_lattice(values, "greedy", "forward", floating=own) for own in (False, True)] == ["abc", "bc"]


def test_a_hopeless_search_is_refused_with_its_count():
    with pytest.raises(InputError, match="10 of 40 features alone are 847,660,528 subsets"):
        search(pytest.fail, 40, "breadth-first", "forward", cap=10, refuse_over=2e6)


def test_the_smallest_is_refused_only_on_reaching_a_layer_past_the_budget():
    goal = Goal(smallest=True, monotone=True)
    assert search(lambda s: 7 not in s, 40, "breadth-first", "forward", goal, refuse_over=1000)[0] == (7,)
    with pytest.raises(InputError, match="9,880"):
        search(lambda s: not {7, 8, 9} <= set(s), 40, "breadth-first", "forward", goal, refuse_over=1000)


@pytest.mark.parametrize("seed", range(3))
def test_the_genetic_algorithm_finds_a_planted_subset_within_its_cap(seed):
    planted = {3, 17, 29, 41, 58}
    answer, outcome, batches = search(lambda s: len(planted ^ set(s)), 60, "genetic", "random", cap=6, seed=seed)
    assert set(answer) == planted
    assert outcome.stopped_by == "patience"
    assert batches[0][0] == tuple(range(6))
    assert all(1 <= len(subset) <= 6 for batch in batches for subset in batch)


def test_a_size_penalty_drops_what_gains_too_little():
    goal = Goal(smallest=False, size_penalty=0.5)
    assert search(lambda s: -sum([3, 0.4, 1][at] for at in s), 3, "breadth-first", "forward", goal)[0] == (0, 2)
