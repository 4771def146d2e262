"""The terms that pass the df limits, scored and ranked on the executors. The driver gets only the top."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from scipy.special import chdtrc

from fsspark import journal
from fsspark.core.arrays import best_first, flags, positions, rounded
from fsspark.core.ranking.cutoffs import Cut, ranked, ranked_by_category, round_robin
from fsspark.core.ranking.terms import SCORE_COLUMNS, TermBlock, blocks, score_schema
from fsspark.core.tally import EVERY, Tally
from fsspark.errors import InputError
from fsspark.options import Options
from fsspark.readers.checks import has_classes
from fsspark.spark.blocks import collect
from fsspark.spark.counting import Counts

T = TypeVar("T")
MARKERS = 10
CATEGORIES_WITH_MARKERS = 200


class Terms:
    """With `labelled_only`, N and df leave out the documents that have no label."""

    def __init__(self, counts: Counts, options: Options, labelled_only: bool) -> None:
        self.counts, self.totals, self.labelled_only = counts, counts.totals, labelled_only
        self.documents = self.totals.labelled if labelled_only else self.totals.documents
        self.shards = counts.shards.map(partial(_within, labelled_only=labelled_only, least=1, most=self.documents))
        common = self.top("df", Cut(k=options.drop_top))["feature"] if options.drop_top else None
        limits = {"least": max(options.min_df, 1), "most": rounded(options.max_df * self.documents), "without": common}
        self.shards = counts.shards.map(partial(_within, labelled_only=labelled_only, **limits))
        with journal.stage("Summing counts"):
            self.count = sum(collect(self.shards.map(len)))
        if not self.count:
            raise InputError(
                f"No term is left in {self.documents:,} documents after the df limits (--min-df {options.min_df}, "
                f"--max-df {options.max_df:g}, --drop-top {options.drop_top}). Loosen them, or check --text-column."
            )

    @property
    def score_columns(self) -> Sequence[str]:
        return SCORE_COLUMNS if has_classes(self.totals) else ()

    @property
    def schema(self) -> pa.Schema:
        return score_schema(self.score_columns)

    def each_block(self, work: Callable[[TermBlock], T]) -> RDD[T]:
        totals = self.totals
        return self.shards.flatMap(lambda shard: map(work, blocks(shard, totals)))

    def scores(self, columns: Sequence[str] | None = None) -> RDD[pa.Table]:
        wanted, labelled_only = self.score_columns if columns is None else columns, self.labelled_only
        return self.each_block(lambda block: block.scores(wanted, labelled_only))

    def top(self, column: str, cut: Cut) -> pa.Table:
        """The features that a cut keeps of the ranking by one column of the scores."""
        most = cut.k or cut.most(self.count)
        freedom = len(self.totals.sizes) - 1

        def contenders(scores: pa.Table) -> pa.Table:
            values = scores[column].to_numpy().astype(np.float64)
            table = pa.table({"feature": scores["feature"], "score": values})
            if cut.p_value is None:
                return table.take(best_first(values, min(most, max(int(cut.clears(values).sum()), 1))))
            table = table.append_column("p_value", [chdtrc(freedom, values)])
            return table.filter(pc.less_equal(table["p_value"], cut.p_value))

        ranking = _best(self.scores([] if column == "df" else [column]).map(contenders), partial(ranked, k=most))
        return ranking if cut.k else cut.apply(ranking, self.count)

    def round_robin(self, score: str, cut: Cut) -> pa.Table:
        categories, k = self.totals.categories, cut.most(self.count)
        turns = sorted(range(len(categories)), key=lambda at: -self.totals.sizes[categories[at]])
        depth = min(k, max(4 * k // len(turns) if cut.threshold is None else 0, 40_000 // len(turns), 16))
        while True:
            heads = self.each_block(partial(TermBlock.leaders, name=score, depth=depth))
            queues: list[list[tuple[str, float]]] = [[] for _ in categories]
            leaders = _best(heads, partial(ranked_by_category, depth=depth)).to_pydict()
            for feature, category, value in zip(*leaders.values(), strict=True):
                queues[category].append((feature, value))
            if (taken := round_robin([queues[at] for at in turns], depth, k, cut)) is not None:
                features, scores = zip(*taken, strict=True)
                return cut.apply(pa.table({"feature": features, "score": scores}), self.count)
            depth *= 4

    def only(self, features: Sequence[str]) -> Tally:
        """The counts of these features, on the driver, in this order."""
        wanted = pa.array(features, pa.string())
        found = Tally.sum(collect(self.counts.shards.map(lambda shard: shard.only(wanted))))
        return found.take(positions(wanted, found.features)).aligned(self.totals.categories)

    @cached_property
    def whole(self) -> Tally:
        """The counts of every term, on the driver, in name order."""
        return Tally.sum(collect(self.shards)).sorted().aligned(self.totals.categories)

    def summary(self) -> dict[str, Any]:
        """For the report: how many terms have a df in each power of two, and the largest categories' top terms."""
        labelled_only, categories = self.labelled_only, self.totals.categories
        largest = best_first(self.totals.size_array, CATEGORIES_WITH_MARKERS) if has_classes(self.totals) else None

        def summarise(block: TermBlock) -> tuple[Any, pa.Table | None]:
            powers = np.bincount(np.frexp(block.tally.df(labelled_only))[1] - 1, minlength=64)
            return powers, None if largest is None else block.markers(largest, MARKERS)

        def add(parts: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, pa.Table | None]]:
            if parts := list(parts):
                powers, tables = zip(*parts, strict=True)
                yield sum(powers), None if largest is None else ranked_by_category(pa.concat_tables(tables), MARKERS)

        powers, table = next(add(collect(self.each_block(summarise).mapPartitions(add))))
        markers: dict[str, list[str]] = {}
        for row in [] if table is None else table.to_pylist():
            markers.setdefault(categories[row["category"]], []).append(row["feature"])
        return {"df_by_power_of_two": np.trim_zeros(powers, "b").tolist(), "markers": markers}


def _within(shard: Tally, labelled_only: bool, least: int, most: float, without: pa.Array | None = None) -> Tally:
    df = shard.df(labelled_only)
    unwanted = pa.array([EVERY, *([] if without is None else without.to_pylist())])
    return shard.take(np.flatnonzero((df >= least) & (df <= most) & ~flags(pc.is_in(shard.features, unwanted))))


def _best(tables: RDD[pa.Table], cut: Callable[[pa.Table], pa.Table]) -> pa.Table:
    """Cut within each partition as the tables come, and again on the driver."""

    def merge(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        held: list[pa.Table] = []
        for part in parts:
            held.append(part)
            if sum(map(len, held[1:])) > len(held[0]) + 100_000:
                held = [cut(pa.concat_tables(held))]
        if held:
            yield cut(pa.concat_tables(held))

    empty = pa.table({"feature": pa.array([], pa.string()), "score": pa.array([], pa.float64())})
    return next(merge(collect(tables.mapPartitions(merge))), empty)
