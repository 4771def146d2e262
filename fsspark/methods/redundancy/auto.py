"""`auto`, the default. On a table, the workers count tables of pairs of columns, and the driver chooses from them."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial, singledispatch
from itertools import chain, compress, islice, tee

import numpy as np

from fsspark import journal
from fsspark.borrowing import ONE_BLAS_THREAD
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.engines.base import Blocks
from fsspark.maths.arrays import Array, FloatArray, IntArray, gathered, offsets_of
from fsspark.maths.chance import LEVEL
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked
from fsspark.methods.redundancy.auto_mixed import auto_mixed
from fsspark.methods.redundancy.auto_terms import auto_terms
from fsspark.methods.redundancy.blend import Blend, Outlines, Step, auto_steps
from fsspark.methods.redundancy.extremes import behind_extremes
from fsspark.methods.redundancy.leaders import LEADERS, leaders_among, reordered
from fsspark.methods.redundancy.pair_tables import Observed, PairTables, add_pairs
from fsspark.methods.redundancy.synergies import most_surprising, surprise_of_halves, surprise_of_tables, upper_halves
from fsspark.methods.space import Space
from fsspark.mixed.features import Mixed
from fsspark.table.columns import Columns
from fsspark.table.periods import lasting
from fsspark.table.profiles import ColumnProfile, Levels

MOST_CELLS = 6_000_000
"""Where the tables of all pairs would be larger, those of a column are counted when it is chosen."""
MOST_COLUMNS = 2000
MOST_CLASSES = 200
"""Further classes are merged with these in turn."""
Pairs = list[tuple[int, int]]


def auto(data: Dataset, features: Features, cut: Cut) -> Ranked:
    return _auto(features, data, cut)


@singledispatch
def _auto(features: Features, data: Dataset, cut: Cut) -> Ranked:
    return auto_terms(data, features, cut)


@_auto.register
def _of_both(features: Mixed, data: Dataset, cut: Cut) -> Ranked:
    """The columns come in the order as added, since `auto_mixed` lends each the best score of those after it."""
    columns = features.columns
    own_cut = cut if cut.by_chance else Cut(k=cut.most(features.count))
    ranked = _of_columns(columns, data, own_cut, reorder=False) if columns else Ranked([], [])
    return auto_mixed(data, features, cut, ranked)


@_auto.register
def _of_columns(features: Columns, data: Dataset, cut: Cut, reorder: bool = True) -> Ranked:
    order = list(dict.fromkeys([*features.included, *features.top("adjusted_ig", Cut())["feature"].to_pylist()]))
    order = order[: data.options.candidates]
    if len(order) > MOST_COLUMNS:
        journal.note(
            f"The {len(order) - MOST_COLUMNS:,} columns that tell least alone were not tried together with the others. "
            f"The limit is {MOST_COLUMNS:,}."
        )
    space = Space.of(features, True, order[:MOST_COLUMNS])
    names, classes = space.names.to_pylist(), min(len(space.categories), MOST_CLASSES)
    profiles = [features.counts.profiles[name] for name in names]
    with journal.stage("Counting pairs"):
        tables, pairs = _pair_tables(data, space, profiles, classes)
    lasts = lasting(data.corpus, space.encoder, space.totals)

    def wanted(step: Step) -> bool:
        return step.column in space.included or (step.beats_chance if cut.by_chance else bool(cut.clears(step.score)))

    most = max(cut.most(features.count), len(features.included))
    with journal.stage("Adding features"), ONE_BLAS_THREAD:
        numeric = data.corpus.target is not None and classes == len(space.categories) and tables.sizes.all()
        new_blend = partial(Blend, tables, _outlines(profiles, features.count, lasts), bool(numeric))
        steps = _steps(data, features, space, tables, pairs, new_blend, reorder)
        kept = list(islice(_up_to_the_last(wanted, steps, 0 if cut.by_chance else LEADERS), most))
        kept = _without_the_determined(kept, tables, space, profiles) if cut.by_chance else kept
    rest = order[MOST_COLUMNS:] if len(kept) == len(names) and not cut.by_chance and cut.clears(0.0) else []
    found = dict(islice(chain(((names[at], score) for at, score, _ in kept), ((name, 0.0) for name in rest)), most))
    return Ranked(list(found), list(found.values()), {"details": {"weighed": len(names)}})


def _up_to_the_last(wanted: Callable[[Step], bool], steps: Iterator[Step], patience: int) -> Iterator[Step]:
    """A column may score little and lead to one that scores much, as the first of a pair does."""
    waiting: list[Step] = []
    for step in steps:
        waiting.append(step)
        if wanted(step):
            yield from waiting
            waiting = []
        elif len(waiting) > patience:
            return


def _steps(
    data: Dataset,
    features: Columns,
    space: Space,
    tables: PairTables,
    pairs: Pairs,
    new_blend: Callable[[], Blend],
    reorder: bool,
) -> Iterator[Step]:
    """The blend finds the leaders. If they are better in another order, it starts again with that."""
    blend = new_blend()
    extremes = behind_extremes(data.corpus, space, tables, blend) if data.corpus.target else []
    ahead = list(dict.fromkeys([*space.included, *extremes]))
    steps, first = tee(auto_steps(tables, blend, pairs, ahead, features.count))
    leaders = [*leaders_among(first, tables)] if reorder else []
    if len(leaders) > max(len(space.included) + 1, 2):
        order = reordered(data, features, space, tables, blend, leaders)
        if order != leaders:
            return auto_steps(tables, new_blend(), pairs, order, features.count)
    return steps


def _outlines(profiles: list[ColumnProfile], tried: int, lasts: FloatArray) -> Outlines:
    scores = [profile.scores["auto"] for profile in profiles]
    gains = [own.adjusted_ig * (own.p_chance * tried < LEVEL) for own in scores]
    pooled = np.array([profile.levels.pooled for profile in profiles])
    return Outlines(np.array([profile.levels.ordered for profile in profiles]), pooled * gains, lasts)


def _without_the_determined(
    kept: list[Step], tables: PairTables, space: Space, profiles: list[ColumnProfile]
) -> list[Step]:
    """A column of few values that is a function of another has come to add nothing."""
    exact = [
        at
        for at, *_ in kept
        if profiles[at].facts.distinct <= len(profiles[at].levels.frequent) and not profiles[at].levels.pooled
    ]
    gone: set[int] = set()
    for by in exact:
        if by not in gone:  # of two that determine each other, the first stays
            gone |= set(compress(exact, tables.determines(by)[exact])) - {by}
    return [step for step in kept if step.column not in gone or step.column in space.included]


def _observations(data: Dataset, space: Space, columns: list[Levels], classes: int) -> Blocks[Observed]:
    observed = partial(Observed.of, frequent=[own.frequent for own in columns], classes=classes)

    def joined(parts: Iterator[Observed]) -> Iterator[Observed]:
        return map(Observed.joined, gathered(parts, lambda part: part.levels.size, 32 << 20))

    return space.scan(data.corpus, observed).map_partitions(joined)


def _pair_tables(data: Dataset, space: Space, profiles: list[ColumnProfile], classes: int) -> tuple[PairTables, Pairs]:
    """Also the pairs that may have a synergy."""
    columns, worths = [own.levels for own in profiles], np.array([space.totals.worth / own.design for own in profiles])
    offsets, blocks = offsets_of([own.width for own in columns]), _observations(data, space, columns, classes)
    if classes * int(offsets[-1]) ** 2 <= MOST_CELLS:
        counts = blocks.map(lambda block: block.pairs(offsets, classes)).fold(add_pairs)
        tables = PairTables(lambda column: counts[:, offsets[column] : offsets[column + 1]], offsets, worths)
        return tables, most_surprising(tables, surprise_of_tables(tables))
    total = _summing(blocks, space.totals.sizes.total() * (len(space) + 8), data.options.budget)
    tables = PairTables(
        lru_cache(2)(lambda column: total(lambda block: block.given(column, offsets, classes))), offsets, worths
    )
    upper, merged = upper_halves(tables), min(classes, 3)
    together = total(lambda block: block.halves_together(upper, offsets, merged))
    return tables, most_surprising(tables, surprise_of_halves(tables, together))


def _summing(blocks: Blocks[Observed], size: int, budget: int) -> Callable[[Callable[[Observed], Array]], IntArray]:
    """Sums counts over the blocks: on the driver if it can hold them, and else in a job."""
    if size > budget / 4:
        kept = blocks.keep()
        return lambda count: kept.map(count).fold(np.add)
    whole = Observed.joined(blocks.collect_large(size))
    return lambda count: count(whole)
