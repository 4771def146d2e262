"""Table columns by map-reduce: blocks of rows are counted, and each reducer bins and scores some of the columns.

A block of columns is counted together, and a shard is the blocks that one reducer finishes. A coding says how a
column's cells become codes, and a column's profile has its facts and scores.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, coalesced
from fsspark.data.names import Header, lies_within
from fsspark.data.nested.sources import Nesting
from fsspark.data.records import ReadLog
from fsspark.data.spelling import lookalikes
from fsspark.data.totals import Totals, too_many_categories
from fsspark.engines.base import Blocks
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.key_samples import KeySample
from fsspark.table.coding import Coding
from fsspark.table.column_types import ColumnRules, column_types, mixed_columns
from fsspark.table.crosstabs import Crosstab
from fsspark.table.first_look import FirstLook, rules_of
from fsspark.table.mixtures import as_mixture
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.profiles import ColumnProfile, Profiled, Tabled, profiles
from fsspark.table.respelling import respelt
from fsspark.table.scorecards import with_own_cuts
from fsspark.table.shapes import shape_of
from fsspark.table.sketches import Sketch, projected, row_hashes
from fsspark.table.value_counts import (
    MOST_NUMBERS,
    MOST_NUMBERS_IF_TALL,
    ValueCounts,
    add_counts,
    column_blocks,
    count_rows,
    is_tall,
    values_of,
)

T = TypeVar("T")
CHUNK_BYTES = 64 << 20
"""Counting a column has a fixed cost, which a wide table needs to spread over many rows."""
SHARD_BYTES = 96 << 20
ENTRIES_FOR_EACH_CELL = 4
"""A block's rows are added up once there are this many entries for each cell that its sum may have."""
WORTH_SHARDING = 50_000
Parts = list[tuple[int, list[ValueCounts]]]
"""Counts, by the number of their block."""


@dataclass(frozen=True)
class ColumnCounts:
    """`profiles` has the facts and scores of each column, by name.

    The codings and their tables, which may be long, stay on the workers.
    """

    tabled: Blocks[dict[str, Tabled]]
    profiles: dict[str, ColumnProfile]
    totals: Totals
    log: ReadLog
    rows: KeySample
    """A sample of the labelled rows' keys, by their values in all the columns but those that may be `naming` them."""
    naming: Collection[str]
    projections: dict[str, FloatArray]
    """The projections of `Sketch`, for each numeric column of a tall table."""
    whole: bool = True
    """Whether these are all the rows. If not, the rest may hold words where these hold only numbers."""
    members: dict[str, list[tuple[Coding, IntArray]]] = field(default_factory=dict)
    """For each group, the grid of each of its columns, with the labelled rows of each code."""

    def fetch(self, names: Sequence[str], take: Callable[[dict[str, Tabled]], T]) -> list[T]:
        """Return what the workers take from each of these columns."""
        wanted_names = set(names)

        def fetched(column: dict[str, Tabled]) -> list[tuple[str, T]]:
            """Return a list of the column's name with what is taken from it, or an empty one if it is not wanted."""
            return [(name, take(column))] if (name := column["mdl"].coding.name) in wanted_names else []

        by_name = dict(self.tabled.flat_map(fetched).collect()) if wanted_names else {}
        return [by_name[name] for name in names]

    def crosstabs(self, names: Sequence[str], binning: str) -> list[Crosstab]:
        """Return each column's table, in which the words that only one row has share a code."""

        def crosstab(column: dict[str, Tabled]) -> Crosstab:
            tabled = column[binning]
            table = tabled.tables.of(tabled.at)
            return Crosstab(tabled.coding, table.cells, table.weighed).pooling(tabled.lone)

        return [result._replace(coding=self.lenient(result.coding)) for result in self.fetch(names, crosstab)]

    def codings_of(self, names: Sequence[str], binning: str) -> list[Coding]:
        """Return the coding of each named column under this binning."""
        return [*map(self.lenient, self.fetch(names, lambda column: column[binning].coding))]

    def lenient(self, coding: Coding) -> Coding:
        """Return the coding, made to accept words that it has not seen unless all the rows were counted."""
        return coding if self.whole else replace(coding, folded=True)

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """Return the median of each column, and half its range."""
        facts = [self.profiles[name].facts for name in names]
        low, middle, high = np.array([(column.low, column.middle, column.high) for column in facts]).reshape(-1, 3).T
        return middle, np.where(high > low, high / 2 - low / 2, 1.0)


def count_columns(corpus: Corpus, look: FirstLook) -> ColumnCounts:
    """Return the counts of the table's columns, with the types that the first pass found."""
    options = corpus.options
    totals = look.totals
    if totals is None:
        raise too_many_categories()
    header = Header(sorted(look.names))
    categorical = {*filter(None, map(header.find, options.categorical)), *look.log.categorical}
    rules = rules_of(options, sorted(categorical))
    types = with_own_cuts(_with_nesting(column_types(look.columns, rules), look.log.nesting), options.cuts)
    if rules.monotone and (corpus.target is not None or len(totals.sizes) != 2):
        raise InputError("--binning monotone needs a label of two classes. Use --binning mdl.")
    if not types:
        raise InputError("The table has no column but the label. Check --delimiter and --exclude.")
    if not look.log.headers and (similar_keys := lookalikes(coding.name for coding in types if not coding.is_flag)):
        raise InputError(f"Records spell a key in different ways: {listing(similar_keys)}. Spell it one way.")
    return count_types(corpus, types, totals, look.log, rules, mixed_columns(look.columns) - categorical, look.naming)


def _with_nesting(types: list[Coding], nesting: Nesting) -> list[Coding]:
    """Return the types without those from a nested column that is left out, and with those from the others marked."""
    left_out = nesting.left_out
    for name, reason in left_out.items():
        journal.note(f"Left out {name!r} (it holds {reason}).")
    return [
        replace(coding, nested=True, is_flag=nesting.is_flag(coding.name)) if nesting.holds(coding.name) else coding
        for coding in types
        if not any(name == coding.name or lies_within(coding.name, name) for name in left_out)
        and coding.name not in nesting.lengths
    ]


def count_types(
    corpus: Corpus,
    types: Sequence[Coding],
    totals: Totals,
    log: ReadLog,
    rules: ColumnRules,
    mixed: set[str],
    naming: Collection[str] = (),
) -> ColumnCounts:
    """Return the counts of columns of these types. The `mixed` columns hold some quantities among their words."""
    engine = corpus.engine
    rows = totals.documents
    blocks = column_blocks(types, rows)
    shards = min(engine.whole_waves(len(types) * min(rows, MOST_NUMBERS) * 16 / SHARD_BYTES), len(blocks))
    shards = shards if len(types) * rows > WORTH_SHARDING else 1
    room = corpus.options.budget if is_tall(rows) else SHARD_BYTES
    counter = engine.share(_Counter(blocks, totals, rules, mixed, naming, shards, max(room, SHARD_BYTES)))
    with journal.stage("Scoring columns"):
        partial_counts = corpus.scan(lambda batches: counter.value.counted(batches))
        finished_blocks = (
            partial_counts.shuffle(shards).map_partitions(lambda parts: counter.value.finished(parts)).keep()
        )
        results = finished_blocks.map(
            lambda part: part if isinstance(part, Sketch) else [profile for _, profile in part]
        ).collect()
    [sketch] = [part for part in results if isinstance(part, Sketch)]
    by_name = {profile.name: profile for part in results if not isinstance(part, Sketch) for profile in part}
    tabled = finished_blocks.flat_map(lambda part: () if isinstance(part, Sketch) else (codings for codings, _ in part))
    numeric_names = (coding.name for coding in types if coding.words is None)
    projections = dict(zip(numeric_names, sketch.projections, strict=False))
    return ColumnCounts(tabled, dict(sorted(by_name.items())), totals, log, sketch.rows, naming, projections)


@dataclass(frozen=True)
class _Counter:
    """The two sides of the shuffle. The first shard also adds up the sketch."""

    blocks: Sequence[list[Coding]]
    totals: Totals
    rules: ColumnRules
    mixed: set[str]
    naming: Collection[str]
    shards: int
    room: int
    """The bytes of counts that a task holds before it hands them on."""

    @property
    def _most(self) -> int:
        """The most cells that one column's numbers may take."""
        return MOST_NUMBERS_IF_TALL if is_tall(self.totals.documents) else MOST_NUMBERS

    def counted(self, batches: Iterable[Documents]) -> Iterator[tuple[int, Parts | Sketch]]:
        """Yield one partition's counts of each block, addressed to its shard, and then its sketch."""
        pending_counts: dict[int, list[ValueCounts]] = {}
        sketch = None
        for rows in coalesced(batches, CHUNK_BYTES):
            values = values_of(rows, self.blocks)
            marks, keys = row_hashes(values, self.blocks, self.naming)
            tall_values = values if is_tall(self.totals.documents) else []
            of_batch = Sketch(KeySample.of(keys[rows.labelled()]), projected(tall_values, marks))
            sketch = of_batch if sketch is None else sketch.plus(of_batch)
            for at, value_counts in enumerate(count_rows(rows, values, marks, self.totals.categories)):
                self._hold(pending_counts.setdefault(at, []), value_counts)
            del rows, values, tall_values
            if sum(value_counts.nbytes for parts in pending_counts.values() for value_counts in parts) > self.room:
                yield from self._handed_on(pending_counts)
        if pending_counts:
            yield from self._handed_on(pending_counts)
        if sketch is not None:
            yield 0, sketch

    def _handed_on(self, pending_counts: dict[int, list[ValueCounts]]) -> Iterator[tuple[int, Parts]]:
        """Yield each shard's number with the pending counts of its blocks, which are then no longer held."""
        for shard in range(self.shards):
            parts = [(at, pending_counts.pop(at)) for at in range(shard, len(self.blocks), self.shards)]
            yield (
                shard,
                [(at, [add_counts(counts, self._most)] if self._shrinks(counts) else counts) for at, counts in parts],
            )

    def _shrinks(self, parts: list[ValueCounts]) -> bool:
        """Return whether the sum is smaller than its parts. A few distinct numbers are smaller as they are."""
        last = parts[-1]
        if is_tall(self.totals.documents):
            return len(parts) > 1 or last.counts is None
        return last.counts is None and len(last.slots) > 4096 and len(np.unique(last.values[:512])) < 256

    def _hold(self, parts: list[ValueCounts], value_counts: ValueCounts) -> None:
        """Add a part. Parts are summed once the new ones outweigh the sum, so an entry is added only a few times."""
        parts.append(value_counts)
        summed_entries = 0 if parts[0].counts is None else len(parts[0].values)
        if sum(len(part.values) for part in parts) - summed_entries > max(
            ENTRIES_FOR_EACH_CELL * self._most, summed_entries
        ):
            parts[:] = [add_counts(parts, self._most)]

    def finished(self, received: Iterable[Parts | Sketch]) -> Iterator[list[Profiled] | Sketch]:
        """Add up one shard's counts, and yield the codings and profiles of each of its blocks, and then any sketch."""
        pending_counts: dict[int, list[ValueCounts]] = {}
        sketch = None
        for part in received:
            if isinstance(part, Sketch):
                sketch = part if sketch is None else sketch.plus(part)
                continue
            for at, value_counts in ((at, value_counts) for at, parts in part for value_counts in parts):
                self._hold(pending_counts.setdefault(at, []), value_counts)
        while pending_counts:
            at, parts = pending_counts.popitem()
            yield list(_profiles(self.blocks[at], add_counts(parts, self._most), self.totals, self.rules, self.mixed))
        if sketch is not None:
            yield sketch


def _profiles(
    types: list[Coding], value_counts: ValueCounts, totals: Totals, rules: ColumnRules, mixed: set[str]
) -> Iterator[Profiled]:
    """Yield the codings and the profile of each column of a block, without the flags that only one row has."""
    classes = len(totals.sizes)
    class_totals = totals if has_classes(totals) else None
    if types[0].words is None:
        columns = profiles(types, value_counts, classes, class_totals, rules)
        yield from (
            column
            for column, coding in zip(columns, types, strict=True)
            if not (coding.is_flag and column[1].facts.lone)
        )
        return
    value_counts = respelt(value_counts, classes)
    for column_counts, (codings, profile) in zip(
        value_counts.columns, profiles(types, value_counts, classes, class_totals, rules), strict=True
    ):
        words = codings["mdl"].coding.words or ()
        may_be_mixed = profile.name in mixed and len(words) > FEW_VALUES and not value_counts.shift
        if may_be_mixed and (mixture := as_mixture(profile.name, column_counts, classes, class_totals, rules)):
            yield mixture
        elif profile.facts.identifier:
            yield codings, profile._replace(shape=shape_of(words))
        else:
            yield codings, profile._replace(alike=lookalikes(codings["mdl"].shareable.words or ())[:4])
