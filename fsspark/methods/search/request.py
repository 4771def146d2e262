"""From options to a search that makes sense, with its defaults filled in."""

from dataclasses import replace

from fsspark.errors import InputError, listing, suggestion
from fsspark.input_kinds import kind_for
from fsspark.methods.evaluation.confusion import LOWER_IS_BETTER, REGRESSION_MEASURES, WRAPPER_MEASURES
from fsspark.methods.search.archive import Goal
from fsspark.methods.search.joint import JOINT_MEASURES
from fsspark.methods.search.strategies import STRATEGIES
from fsspark.options import Options

FAMILIES = (tuple(JOINT_MEASURES), ("cfs",), WRAPPER_MEASURES[: -len(REGRESSION_MEASURES)], REGRESSION_MEASURES)
MEASURES = tuple(name for family in FAMILIES for name in family)
MONOTONE = ("inconsistency", "information-gain")
OWN_OPTIONS = {
    "delta": ["branch-and-bound"],
    "look_ahead": ["greedy"],
    "floating": ["greedy"],
    "width": ["beam"],
    "patience": ["best-first", "beam", "genetic"],
    "population": ["genetic"],
    "generations": ["genetic"],
}
"""For each option that only some strategies read, those strategies."""


def settled(options: Options) -> Options:
    """Return the options with the search's direction, measure and objective filled in. Refuse a senseless search."""
    strategy = options.strategy
    if (default := kind_for(options).search_measure) is None:
        raise InputError("A search cannot take --text-column with --table. Use select, or drop one of the two.")
    combinations = "; ".join(f"{name} ({', '.join(spec.directions)})" for name, spec in STRATEGIES.items())
    if strategy not in STRATEGIES:
        fault = (
            f"There is no strategy {strategy!r}.{suggestion(strategy, STRATEGIES)}" if strategy else "Give --strategy."
        )
        raise InputError(f"{fault} The strategies and their directions are: {combinations}.")
    direction = options.direction or STRATEGIES[strategy].directions[0]
    if direction not in STRATEGIES[strategy].directions:
        raise InputError(
            f"{strategy} cannot go {direction!r}. The strategies and their directions are: {combinations}."
        )
    measure = options.measure or (options.metric or default,)
    for name in measure:
        if name not in MEASURES:
            raise InputError(f"There is no measure {name!r}.{suggestion(name, MEASURES)} Use {listing(MEASURES, 99)}.")
    if not any(set(measure) <= set(family) for family in FAMILIES):
        raise InputError(f"Measures can be combined only within one kind: {'; '.join(map(', '.join, FAMILIES))}.")
    needs_a_bound = strategy == "eliminate" or options.bound or len(measure) > 1 or options.tolerance
    objective = options.objective or ("smallest" if needs_a_bound or measure[0] in MONOTONE else "best")
    if needs_a_bound and objective == "best":
        raise InputError("eliminate, --bound, --tolerance and several measures need --objective smallest.")
    if objective == "smallest" and options.size_penalty:
        raise InputError("--size-penalty needs --objective best.")
    if options.bound and (len(options.bound) != len(measure) or options.tolerance):
        raise InputError("Give one --bound for each measure, or else --tolerance.")
    return replace(options, direction=direction, measure=measure, objective=objective)


def goal_of(options: Options) -> Goal:
    """Return what a search with these settled options looks for."""
    return Goal(
        smallest=options.objective == "smallest",
        signs=tuple(1 if name in LOWER_IS_BETTER else -1 for name in options.measure),
        monotone=all(name in MONOTONE for name in options.measure),
        bound=options.bound,
        tolerance=options.tolerance or 0.0,
        size_penalty=options.size_penalty,
    )
