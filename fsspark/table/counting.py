"""Table columns by map-reduce: blocks of rows are counted, and each reducer bins and scores some of the columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, coalesced
from fsspark.data.names import Header
from fsspark.data.records import ReadLog
from fsspark.data.spelling import lookalikes
from fsspark.data.totals import Totals, too_many_categories
from fsspark.engines.base import Blocks
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.table.coding import Coding
from fsspark.table.column_types import ColumnRules, column_types, mixed_columns
from fsspark.table.crosstabs import Crosstab
from fsspark.table.first_look import FirstLook, rules_of
from fsspark.table.mixtures import as_mixture
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.profiles import ColumnProfile, Profiled, Tabled, profiles
from fsspark.table.respelling import respelt
from fsspark.table.shapes import shape_of
from fsspark.table.value_counts import ValueCounts, add_counts, column_blocks, count_rows

T = TypeVar("T")
CHUNK_BYTES = 64 << 20
"""Counting a column has a fixed cost, which a wide table needs to spread over many rows."""
HELD_BYTES = 96 << 20
WORTH_ADDING = 1 << 19
"""Entries of one block. Fewer distinct numbers than this travel as they are."""
WORTH_SHARDING = 50_000
Parts = list[tuple[int, list[ValueCounts]]]


@dataclass(frozen=True)
class ColumnCounts:
    """`profiles` has the facts and scores of each column, by name.

    The codings and their tables, which may be long, stay on the workers.
    """

    tabled: Blocks[dict[str, Tabled]]
    profiles: dict[str, ColumnProfile]
    totals: Totals
    log: ReadLog
    whole: bool = True
    """Otherwise these are some of the rows, and the rest may hold words where these hold only numbers."""
    members: dict[str, list[tuple[Coding, IntArray]]] = field(default_factory=dict)
    """For each group, the grid of each of its columns, with the labelled rows of each code."""

    def fetch(self, names: Sequence[str], take: Callable[[dict[str, Tabled]], T]) -> list[T]:
        """What the workers take from each of these columns."""
        wanted = set(names)

        def fetched(column: dict[str, Tabled]) -> list[tuple[str, T]]:
            return [(name, take(column))] if (name := column["mdl"].coding.name) in wanted else []

        by_name = dict(self.tabled.flat_map(fetched).collect()) if wanted else {}
        return [by_name[name] for name in names]

    def crosstabs(self, names: Sequence[str], binning: str) -> list[Crosstab]:
        """Return each column's table, in which the words that only one row has share a code."""

        def crosstab(column: dict[str, Tabled]) -> Crosstab:
            own = column[binning]
            table = own.tables.of(own.at)
            return Crosstab(own.coding, table.cells, table.weighed).pooling(own.lone)

        return [own._replace(coding=self.lenient(own.coding)) for own in self.fetch(names, crosstab)]

    def codings_of(self, names: Sequence[str], binning: str) -> list[Coding]:
        return [*map(self.lenient, self.fetch(names, lambda column: column[binning].coding))]

    def lenient(self, coding: Coding) -> Coding:
        return coding if self.whole else replace(coding, folded=True)

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """The median of each column, and half its range."""
        facts = [self.profiles[name].facts for name in names]
        low, middle, high = np.array([(each.low, each.middle, each.high) for each in facts]).reshape(-1, 3).T
        return middle, np.where(high > low, high / 2 - low / 2, 1.0)


def count_columns(corpus: Corpus, look: FirstLook) -> ColumnCounts:
    options, totals = corpus.options, look.totals
    if totals is None:
        raise too_many_categories()
    header = Header(sorted(look.names))
    categorical = {*filter(None, map(header.find, options.categorical)), *look.log.categorical}
    rules = rules_of(options, corpus.rules, sorted(categorical))
    types = column_types(look.columns, rules)
    if not types:
        raise InputError("The table has no column but the label. Check --delimiter and --exclude.")
    if not look.log.headers and (alike := lookalikes(coding.name for coding in types)):
        raise InputError(f"Records spell a key in different ways: {listing(alike)}. Spell it one way.")
    return count_types(corpus, types, totals, look.log, rules, mixed_columns(look.columns) - categorical)


def count_types(
    corpus: Corpus, types: Sequence[Coding], totals: Totals, log: ReadLog, rules: ColumnRules, mixed: set[str]
) -> ColumnCounts:
    """The `mixed` columns hold some quantities among their words."""
    engine, rows = corpus.engine, totals.documents
    held, blocks = len(types) * min(rows, 2 * WORTH_ADDING) * 16, column_blocks(types, rows)
    shards = min(engine.whole_waves(held / HELD_BYTES), len(blocks)) if len(types) * rows > WORTH_SHARDING else 1
    shared = engine.share((blocks, totals, mixed))

    def count(batches: Iterator[Documents]) -> Iterator[tuple[int, Parts]]:
        return _counted(batches, shared.value[0], shared.value[1].categories, shards)

    def finish(parts: Iterator[Parts]) -> Iterator[list[Profiled]]:
        blocks, totals, mixed = shared.value
        return (list(_profiles(blocks[at], seen, totals, rules, mixed)) for at, seen in _sums(parts))

    with journal.stage("Scoring columns"):
        done = corpus.scan(count).shuffle(shards).map_partitions(finish).keep()
        found = done.flat_map(lambda block: (profile for _, profile in block)).collect()
    by_name = {profile.name: profile for profile in sorted(found, key=lambda profile: profile.name)}
    return ColumnCounts(done.flat_map(lambda block: (codings for codings, _ in block)), by_name, totals, log)


def _counted(
    batches: Iterable[Documents], blocks: Sequence[list[Coding]], categories: tuple[str, ...], shards: int
) -> Iterator[tuple[int, Parts]]:
    held: dict[int, list[ValueCounts]] = {}

    def handed_on() -> Iterator[tuple[int, Parts]]:
        for shard in range(shards):
            parts = [(at, held.pop(at)) for at in range(shard, len(blocks), shards)]
            yield shard, [(at, [add_counts(some)] if _repeats(some[-1]) else some) for at, some in parts]

    for rows in coalesced(batches, CHUNK_BYTES):
        for at, seen in enumerate(count_rows(rows, blocks, categories)):
            _hold(held.setdefault(at, []), seen)
        if sum(seen.nbytes for parts in held.values() for seen in parts) > HELD_BYTES:
            yield from handed_on()
    if held:
        yield from handed_on()


def _repeats(seen: ValueCounts) -> bool:
    return seen.counts is None and len(seen.slots) > 4096 and len(np.unique(seen.values[:512])) < 256


def _hold(parts: list[ValueCounts], seen: ValueCounts) -> None:
    """Parts are added up once the new ones outweigh the sum so far, so no entry is added more than a few times."""
    parts.append(seen)
    summed = 0 if parts[0].counts is None else len(parts[0].values)
    if sum(len(part.values) for part in parts) - summed > max(WORTH_ADDING, summed):
        parts[:] = [add_counts(parts)]


def _sums(blocks: Iterable[Parts]) -> Iterator[tuple[int, ValueCounts]]:
    held: dict[int, list[ValueCounts]] = {}
    for block in blocks:
        for at, parts in block:
            for seen in parts:
                _hold(held.setdefault(at, []), seen)
    while held:
        at, parts = held.popitem()
        yield at, add_counts(parts)


def _profiles(
    types: list[Coding], seen: ValueCounts, totals: Totals, rules: ColumnRules, mixed: set[str]
) -> Iterator[Profiled]:
    classes, scored = len(totals.sizes), totals if has_classes(totals) else None
    if types[0].words is None:
        yield from profiles(types, seen, classes, scored, rules)
        return
    seen = respelt(seen, classes) if rules.version > 2 else seen
    for own, (codings, profile) in zip(seen.columns, profiles(types, seen, classes, scored, rules), strict=True):
        words = codings["mdl"].coding.words or ()
        may_be_mixed = profile.name in mixed and len(words) > FEW_VALUES and not seen.shift
        if may_be_mixed and (mixture := as_mixture(profile.name, own, classes, scored, rules)):
            yield mixture
        elif profile.facts.identifier:
            yield codings, profile._replace(shape=shape_of(words))
        else:
            yield codings, profile._replace(alike=lookalikes(codings["mdl"].shareable.words or ())[:4])
