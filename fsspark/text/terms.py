"""The terms that pass the df limits, scored and ranked on the workers. The driver gets only the top.

A shard is the counts of the share of the terms that one task holds, and a block is a part of one that is scored at
once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.features import Keeping
from fsspark.engines.base import Blocks
from fsspark.engines.parquet import DRIVER, write_folders
from fsspark.files import Location
from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    flags,
    positions,
    rounded,
    row_indices,
    top_positions,
    unchunked,
    unpack,
)
from fsspark.maths.chance import LEVEL
from fsspark.maths.cutoffs import Cut, by_significance, ranked, ranked_by_category, round_robin, scores_of
from fsspark.maths.independence import Statistics
from fsspark.maths.tables import pearson
from fsspark.options import LimitOptions
from fsspark.text.counting import Counts
from fsspark.text.encoder import TermEncoder, smooth_idf
from fsspark.text.leaks import find_leaks, suspects
from fsspark.text.significance import TermEffects
from fsspark.text.tally import EVERY, SCHEMA, Tally
from fsspark.text.term_blocks import SCORE_COLUMNS, TermBlock, blocks, cell_schema, score_schema

T = TypeVar("T")
MARKERS = 30
"""How many marking terms are kept for each category.

The report shows the first ten, and the guard on drift watches all.
"""
CATEGORIES_WITH_MARKERS = 200


class Terms:
    """The terms that pass the df limits. With `labelled_only`, N and df leave out the documents that have no label."""

    def __init__(
        self,
        counts: Counts,
        options: LimitOptions,
        labelled_only: bool,
        included: Sequence[str] = (),
        banned: Sequence[str] = (),
        effects: TermEffects | None = None,
    ) -> None:
        self._effects = effects
        self.counts = counts
        self.totals = counts.totals
        self.labelled_only = labelled_only
        self.included = included
        self.documents = self.totals.labelled if labelled_only else self.totals.documents
        self._content = min(counts.log.kinds, default="text")
        self.frequencies = self._content != "sparse"
        self._min_df = options.min_df
        self._shards = counts.shards.map(partial(_within, labelled_only=labelled_only, least=1, most=self.documents))
        commonest_terms = self.top("df", Cut(k=options.drop_top))["feature"].to_pylist() if options.drop_top else ()
        limits = {
            "least": max(options.min_df, 1),
            "most": rounded(options.max_df * self.documents),
            "without": commonest_terms,
        }
        self._within: Callable[[Tally], Tally] = partial(
            _within, labelled_only=labelled_only, spared=included, **limits
        )
        self._scored = counts.shards.map(self._within)
        self._shards = self._scored.map(partial(_unbanned, banned, included)) if banned else self._scored

        def survey(shard: Tally) -> tuple[Array, dict[str, str]]:
            """Return a shard's numbers of terms (scored, not banned, and in nearly every document), and its leaks."""
            unbanned_terms = _unbanned(banned, included, shard)
            in_every = shard.df(labelled_only) >= 0.99 * documents
            return np.array([len(shard), len(unbanned_terms), in_every.sum()]), find_leaks(unbanned_terms, totals)

        documents = self.documents
        totals = self.totals
        with journal.stage("Summing counts"):
            sizes, leaks = self._scored.map(survey).fold(
                lambda one, other: (one[0] + other[0], one[1] | other[1]), (np.zeros(3, int), {})
            )
        self.scored, self.count, self.in_nearly_all = sizes.tolist()
        self.suspects = suspects(leaks, totals) if has_classes(totals) else []

    @property
    def _score_columns(self) -> Sequence[str]:
        """The names of the scores, of which there are none without classes."""
        return SCORE_COLUMNS if has_classes(self.totals) else ()

    @property
    def schema(self) -> pa.Schema:
        """The schema of scores.parquet."""
        return score_schema(self._score_columns)

    def _each_block(self, shards: Blocks[Tally], work: Callable[[TermBlock], T]) -> Blocks[T]:
        """Return what `work` makes of each block of each shard."""
        totals = self.totals
        return shards.flat_map(lambda shard: map(work, blocks(shard, totals)))

    def _scorer(self) -> Callable[[TermBlock], pa.Table]:
        """Return a function, fit to send to a worker, that gives a block's rows of scores.parquet."""
        return partial(TermBlock.scores, columns=self._score_columns, labelled_only=self.labelled_only)

    def scores(self) -> Blocks[pa.Table]:
        """Return the rows of scores.parquet."""
        return self._each_block(self._scored, self._scorer())

    def tested_scores(self) -> Blocks[pa.Table]:
        """Return the scores, with each term's `p_value`."""
        scores = self._scorer()
        shared_effects = None
        if self._effects and self._effects.any:
            names = pa.chunked_array(self._scored.map(lambda shard: shard.features).collect(), pa.string())
            shared_effects = self.counts.engine.share((unchunked(names), self._effects.of(names)))

        def tested(block: TermBlock) -> pa.Table:
            """Return a block's scores with their p-values."""
            effects = (
                shared_effects.value[1].take(positions(block.tally.features, shared_effects.value[0]))
                if shared_effects
                else None
            )
            return scores(block).append_column("p_value", [block.statistics().p_values(effects)])

        return self._each_block(self._scored, tested)

    def top(self, column: str, cut: Cut) -> pa.Table:
        """Return what a cut keeps of the ranking by one column of the scores, allowing for the design where asked."""
        by_design = self._effects if self._effects and self._effects.changes_rankings and self.count else None
        if column == "chi2" and (by_design or cut.p_value is not None):
            tested_terms = self.significant(cut.p_value or 1.0)
            return cut.apply(by_significance(tested_terms) if by_design else ranked(tested_terms), self.count)
        if column in ("adjusted_ig", "clear_ig") and by_design and by_design.any:
            ranking = self._top(column, Cut())
            gain, adjusted_gain = (
                scores_of(ranking["feature"], self._top(name, Cut())) for name in ("ig", "adjusted_ig")
            )
            gain_beyond_chance = by_design.of(ranking["feature"]).beyond_chance(gain, gain - adjusted_gain)
            scores = np.minimum(ranking["score"].to_numpy(), gain_beyond_chance)
            return cut.apply(ranked(pa.table({"feature": ranking["feature"], "score": scores})), self.count)
        return self._top(column, cut)

    def _top(self, column: str, cut: Cut) -> pa.Table:
        """Return what a cut keeps of the ranking by one column of the scores, as if the documents were independent."""
        most = cut.k or cut.most(self.count)
        labelled_only = self.labelled_only

        def contenders(block: TermBlock) -> pa.Table:
            """Return the terms of one block that the cut could keep, with their scores."""
            values = block.values(column, labelled_only).astype(np.float64)
            table = pa.table({"feature": block.tally.features, "score": values})
            return table.take(top_positions(values, min(most, max(int(cut.clears(values).sum()), 1))))

        ranking = _best(self._each_block(self._shards, contenders), partial(ranked, k=most))
        return ranking if cut.k else cut.apply(ranking, self.count)

    def significant(self, level: float) -> pa.Table:
        """Return the `feature`, its χ² as `score`, and the `p_value` of each term whose p-value is at most this.

        A design only raises a p-value, so only the terms that pass without it are asked about.
        """

        def passing(block: TermBlock) -> pa.Table:
            """Return the block's terms that pass the test for independent documents, with their statistics."""
            statistics = block.statistics()
            columns = {"feature": block.tally.features, "score": pearson(block.tables), **statistics._asdict()}
            return pa.table(columns).filter(statistics.p_values() <= level)

        parts = self._each_block(self._shards, passing).collect()
        if not parts:
            return pa.table({"feature": pa.array([], pa.string()), "score": np.zeros(0), "p_value": np.zeros(0)})
        table = pa.concat_tables(parts)
        effects = self._effects.of(table["feature"]) if self._effects and self._effects.any else None
        p_values = Statistics(*(table[name].to_numpy() for name in Statistics._fields)).p_values(effects)
        return table.select(["feature", "score"]).append_column("p_value", [p_values]).filter(p_values <= level)

    def any_beyond_chance(self, names: Sequence[str]) -> bool:
        """Return whether any of these terms beats chance, allowing for the number of all the terms."""
        view = self.among(names)
        view._effects = self._effects if self._effects and self._effects.changes_rankings else None
        return len(view.significant(LEVEL / self.count)) > 0

    def shortlist(self, k: int) -> pa.Table:
        """Return the best k terms by information gain, with the categories taking turns."""
        return self.round_robin("ig", Cut(k=k))

    def leading(self, bound: str, size: int) -> tuple[Sequence[str] | None, float]:
        """Return the `size` terms with the highest bound, and the highest bound of the rest."""
        top = self.top(bound, Cut(k=size + 1))
        return top["feature"][:size].to_pylist(), top["score"][size].as_py()

    def round_robin(self, score: str, cut: Cut) -> pa.Table:
        """Return what a cut keeps as the categories, largest first, take turns at their best term by this score."""
        categories = self.totals.categories
        k = cut.most(self.count)
        turns = sorted(range(len(categories)), key=(-self.totals.masses).tolist().__getitem__)
        depth = min(k, max(4 * k // len(turns) if cut.threshold is None else 0, 40_000 // len(turns), 16))
        while True:
            heads = self._each_block(self._shards, partial(TermBlock.leaders, name=score, depth=depth))
            queues: list[list[tuple[str, float]]] = [[] for _ in categories]
            leaders = _best(heads, partial(ranked_by_category, depth=depth)).to_pydict()
            for feature, category, value in zip(*leaders.values(), strict=True):
                queues[category].append((feature, value))
            if (picks := round_robin([queues[at] for at in turns], depth, k, cut)) is not None:
                features, scores = zip(*picks, strict=True)
                return cut.apply(pa.table({"feature": features, "score": scores}), self.count)
            depth *= 4

    def bits(self, names: pa.Array, df: IntArray) -> FloatArray:
        """Return how many bits a document holds by having each of these terms: the log of N over its df."""
        return np.log2(self.documents / df)

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """Return 0 to take from each term's values and 1 to divide them by, since they need no scaling."""
        return np.zeros(len(names)), np.ones(len(names))

    def among(self, names: Sequence[str]) -> "Terms":
        """Return a view restricted to the named terms."""
        view = copy(self)
        wanted_terms = pa.array(names, pa.string())
        view._shards = self._shards.map(lambda shard: shard.only(wanted_terms))
        view.count = len(names)
        return view

    def without(self, names: Sequence[str]) -> "Terms":
        """Return a view without the named terms, each of which must be in this view."""
        view = copy(self)
        unwanted_terms = list(names)
        view._shards = self._shards.map(lambda shard: shard.take(np.flatnonzero(~_among(shard, unwanted_terms))))
        view.count = self.count - len(names)
        return view

    def beyond_chance(self, tried: int | None = None) -> "Terms":
        """Return a view of the included terms, and those that beat chance among so many `tried`, or among these."""
        passing_terms = self.significant(LEVEL / (tried or self.count))["feature"].to_pylist()
        return self.among(sorted({*passing_terms, *self.included}))

    def within_chance(self, names: Sequence[str]) -> list[str]:
        """Return no term, since each has only two values."""
        return []

    def accounts(self, selected: Sequence[str]) -> dict[str, pa.Table]:
        """Return no table, since the terms are too many to be accounted for one by one."""
        return {}

    def _each_of(self, names: Sequence[str] | None, work: Callable[[Tally], pa.Table]) -> pa.Table:
        """Return a row for each of these terms, or for all. Their counts by category stay on the workers."""
        shards = self._shards
        if names is not None:
            wanted_terms = self.counts.engine.share(pa.array(names, pa.string()))
            shards = self.counts.shards.map(lambda shard: shard.only(wanted_terms.value))
        return pa.concat_tables(shards.map(work).collect())

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, TermEncoder]:
        """Return the names, in name order, the df and the encoder of these terms, or of all."""
        labelled_only = self.labelled_only
        table = self._each_of(names, lambda shard: pa.table({"feature": shard.features, "df": shard.df(labelled_only)}))
        table = table.sort_by("feature")
        terms = table["feature"].combine_chunks()
        return terms, table["df"].to_numpy(), TermEncoder(self.counts.tokeniser, terms)

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the fields of a Selection of the named terms."""
        totals = self.totals
        labelled_only = self.labelled_only
        classes = has_classes(self.totals)

        def facts(shard: Tally) -> pa.Table:
            """Return each of a shard's terms with its df and the category that it points to."""
            categories = (
                [name for block in blocks(shard, totals) for name in block.points_to()]
                if classes
                else [""] * len(shard)
            )
            return pa.table(
                {"feature": shard.features, "df": shard.df(labelled_only), "to": pa.array(categories, pa.string())}
            )

        table = self._each_of(names, facts)
        table = table.take(positions(pa.array(names, pa.string()), table["feature"].combine_chunks()))
        from_libsvm = self._content == "sparse" and self.counts.log.formats == {"libsvm"}
        return {
            "kind": self._content,
            "details": {"numbering": "libsvm"} if from_libsvm else {},
            "df": table["df"].to_pylist(),
            "idf": smooth_idf(table["df"].to_numpy(), self.documents).tolist(),
            "categories": table["to"].to_pylist() if classes else [],
            "tokeniser": self.counts.tokeniser,
            "text_columns": list(self.counts.text_columns),
        }

    def write(self, folder: Location, selected: Sequence[str], keeping: Keeping) -> dict[str, Any]:
        """Store the scores, the cells and the counts that are to be kept, and return the `summary` for the report."""
        totals = self.totals
        columns = self._score_columns
        scores = self._scorer()
        within = self._within
        least = self._min_df if keeping.pruned else 1
        spared_terms = [EVERY, *self.included]
        unit = self.counts.unit
        folders = {"scores": (folder / "scores.parquet", self.schema)}
        folders |= {"cells": (folder / "cells.parquet", cell_schema(unit))} if columns else {}
        folders |= {"counts": (folder / "counts.parquet", SCHEMA)} if keeping.counts else {}
        folders |= {"rare": (keeping.rare_terms, SCHEMA)} if keeping.rare_terms else {}
        folder_names = set(folders)

        def tables(shard: Tally) -> Iterator[tuple[str, Any]]:
            """Yield a shard's tables under their folders' names, and for the driver the checksum of pruned terms."""
            if "counts" in folder_names:
                is_common = (shard.df(labelled_only=False) >= least) | _among(shard, spared_terms)
                rare_terms = shard.take(np.flatnonzero(~is_common))
                yield "counts", shard.take(np.flatnonzero(is_common)).to_table()
                if len(rare_terms):
                    yield DRIVER, rare_terms.checksum()
                    if "rare" in folder_names:
                        yield "rare", rare_terms.to_table()
            for block in blocks(within(shard), totals):
                yield "scores", scores(block)
                if columns:
                    yield "cells", block.cells(unit)

        pruned_checksums = write_folders(self.counts.shards.flat_map(tables), folders)
        if keeping.counts:
            checksum = (self.counts.checksum - sum(pruned_checksums)) % 2**64
            min_df = least if pruned_checksums else self.counts.min_df
            replace(self.counts, checksum=checksum, min_df=min_df).save_facts(folder)
        return self.summary()

    def summary(self) -> dict[str, Any]:
        """Return the report's count of terms by power of two of their df, and the largest categories' top terms."""
        labelled_only = self.labelled_only
        categories = self.totals.categories
        largest = top_positions(self.totals.size_array, CATEGORIES_WITH_MARKERS) if has_classes(self.totals) else None

        def summarise(block: TermBlock) -> tuple[Any, pa.Table | None]:
            """Return a block's count of terms by power of two of their df, and its top terms by category, if any."""
            powers = np.bincount(np.frexp(block.tally.df(labelled_only))[1] - 1, minlength=64)
            return powers, None if largest is None else block.markers(largest, MARKERS)

        def add(one: tuple[Any, Any], other: tuple[Any, Any]) -> tuple[Any, pa.Table | None]:
            return one[0] + other[0], None if largest is None else pa.concat_tables([one[1], other[1]])

        def total(parts: Iterator[tuple[Any, Any]]) -> tuple[Any, pa.Table | None]:
            powers, table = reduce(add, parts)
            return powers, None if table is None else ranked_by_category(table, MARKERS)

        [(powers, table)] = self._each_block(self._shards, summarise).merge(total)
        markers: dict[str, list[str]] = {}
        for row in [] if table is None else table.to_pylist():
            markers.setdefault(categories[row["category"]], []).append(row["feature"])
        return {"df_by_power_of_two": np.trim_zeros(powers, "b").tolist(), "markers": markers}


def _among(shard: Tally, names: Sequence[str]) -> Array:
    """Return whether each of the shard's terms is one of these."""
    return flags(pc.is_in(shard.features, value_set=pa.array(names, pa.string())))


def _within(
    shard: Tally, labelled_only: bool, least: int, most: float, without: Sequence[str] = (), spared: Sequence[str] = ()
) -> Tally:
    """Return the shard's terms with a df from `least` to `most`, less any `without`, plus any `spared` that occur."""
    df = shard.df(labelled_only)
    passes = (df >= least) & (df <= most) & ~_among(shard, [EVERY, *without])
    return shard.take(np.flatnonzero(passes | (_among(shard, spared) & (df > 0)) if spared else passes))


def _unbanned(banned: Sequence[str], spared: Sequence[str], shard: Tally) -> Tally:
    """Return the shard without the banned terms and every n-gram that holds one, unless they are `spared`."""
    if not banned:
        return shard
    words, offsets = unpack(pc.split_pattern(shard.features, " "))
    term = row_indices(offsets)
    is_banned = _among(shard, banned)
    for size in {name.count(" ") + 1 for name in banned}:
        starts = np.flatnonzero(np.arange(len(words)) + size <= offsets[term + 1])
        runs = pc.binary_join_element_wise(*(words.take(starts + at) for at in range(size)), " ")
        is_banned[term[starts[flags(pc.is_in(runs, value_set=pa.array(banned)))]]] = True
    return shard.take(np.flatnonzero(~is_banned | _among(shard, spared)))


def _best(tables: Blocks[pa.Table], cut: Callable[[pa.Table], pa.Table]) -> pa.Table:
    """Return the cut of all the tables together.

    It is applied as they come, on the workers, and again on the driver.
    """

    def merged(parts: Iterable[pa.Table]) -> pa.Table:
        pending_tables: list[pa.Table] = []
        for part in parts:
            pending_tables.append(part)
            if sum(map(len, pending_tables[1:])) > len(pending_tables[0]) + 100_000:
                pending_tables = [cut(pa.concat_tables(pending_tables))]
        return cut(pa.concat_tables(pending_tables))

    empty_table = pa.table({"feature": pa.array([], pa.string()), "score": pa.array([], pa.float64())})
    return next(iter(tables.merge(merged)), empty_table)
