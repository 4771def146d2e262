"""Table columns, counted by map-reduce and then typed, binned and scored on the executors."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from scipy.sparse import csr_matrix, hstack
from scipy.special import chdtrc

from fsspark import journal
from fsspark.core.arrays import move_columns, rounded
from fsspark.core.columns import ColumnRules, Profile, ValueCounts, add_counts, cells_of, profile
from fsspark.core.documents import Documents, coalesced
from fsspark.core.numbers import ambiguous_mark
from fsspark.core.ranking.cutoffs import Cut, ranked
from fsspark.core.ranking.scores import TABLE_SCORES
from fsspark.core.tally import Totals
from fsspark.core.words import lookalikes
from fsspark.errors import InputError, listing
from fsspark.options import Options
from fsspark.readers.checks import has_classes
from fsspark.readers.layout import Header
from fsspark.readers.records import Audit
from fsspark.spark.blocks import collect, keep, shuffle
from fsspark.spark.corpus import Corpus
from fsspark.spark.counting import Survey

CHUNK_BYTES = 96 << 20
"""Counting a column has a fixed cost, which a wide table needs to spread over many rows."""
SHARD_BYTES = 96 << 20
Part = tuple[str, tuple[str, ...], ValueCounts]


class ColumnCounts(NamedTuple):
    """For each column, the counts of its distinct values in some chunks of rows."""

    parts: RDD[Part]
    totals: Totals
    audit: Audit


def _count(batches: Iterable[Documents]) -> Iterator[Part | Totals]:
    for rows in coalesced(batches, CHUNK_BYTES):
        categories, members = rows.memberships()
        weights = hstack([csr_matrix(np.ones((len(rows), 1), np.int32)), members], "csr")
        names = rows.content.column_names
        for name, cells in zip(names, cells_of(rows.content, names), strict=True):
            yield name, categories, ValueCounts(cells, weights).merged()
        yield Totals.of(rows)


def _measure(part: Part | Totals) -> tuple[Totals, int]:
    if isinstance(part, Totals):
        return part, 0
    values, counts = part[2]
    return Totals(), values.nbytes + 12 * counts.nnz + 1000


def count_columns(corpus: Corpus) -> ColumnCounts:
    parts: RDD[Any] = corpus.audited_scan(_count)
    with journal.stage("Counting values"):
        found = Survey.of(parts, _measure)
    numbered = parts.filter(lambda part: isinstance(part, tuple)).keyBy(lambda part: zlib.crc32(part[0].encode()))
    return ColumnCounts(shuffle(numbered, found.shards(corpus.spark, SHARD_BYTES)), found.totals, found.audit)


def _profiles(parts: Iterable[Part], totals: Totals, rules: ColumnRules) -> Iterator[Profile]:
    everyone = totals.categories
    column_of = {name: at for at, name in enumerate(everyone, 1)}
    seen: dict[str, list[ValueCounts]] = {}
    for name, categories, (values, counts) in parts:
        if categories != everyone:
            counts = move_columns(counts, np.array([0, *map(column_of.get, categories)]), 1 + len(everyone))
        own = seen.setdefault(name, [])
        own.append(ValueCounts(values, counts.astype(np.int64)))
        if len(own) > 16:
            own[:] = [add_counts(own)]
    while seen:
        name, own = seen.popitem()
        yield profile(name, add_counts(own), totals, rules)


def _row(column: Profile, scored: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"feature": column.coding.name, "df": column.df}
    row["values"] = int(np.count_nonzero(column.rows))
    if scored:
        table = column.table[np.diff(column.table.indptr) > 0].toarray()
        row |= {name: float(score(table, int(table.sum()))) for name, score in TABLE_SCORES.items()}
        freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
        row["p_value"] = float(chdtrc(freedom, row["chi2"])) if freedom else 1.0
    return row


class _Summary(NamedTuple):
    """What the driver learns of a column."""

    name: str
    scores: dict[str, Any]
    identifier: bool
    decimal: str
    thousands: str | None
    alike: list[str]

    @classmethod
    def of(cls, column: Profile, scored: bool) -> "_Summary":
        coding = column.coding
        alike = [] if column.identifier else lookalikes(coding.words or ())[:4]
        return cls(coding.name, _row(column, scored), column.identifier, coding.decimal, column.thousands, alike)


def _check(columns: list[_Summary]) -> None:
    if any(column.decimal == "," for column in columns):
        for column in columns:
            if column.thousands is not None:
                raise ambiguous_mark(column.name, column.thousands)
    if identifiers := [column.name for column in columns if column.identifier]:
        journal.warn(
            f"Column {listing(identifiers)} looks like an identifier: nearly every row has its own value, "
            "so it may score high and predict nothing. Leave it out with --exclude."
        )
    if doubtful := [column for column in columns if column.alike]:
        journal.warn(
            f"Column {listing(column.name for column in doubtful)} has values that are nearly the same, such as "
            f"{listing(doubtful[0].alike)}. They are counted apart: correct them if they mean one thing."
        )


class Columns:
    """A table's fitted columns. `table` is their scores, in name order."""

    def __init__(self, counts: ColumnCounts, options: Options, binning: str, labelled_only: bool) -> None:
        totals = self.totals = counts.totals
        self.documents = totals.labelled if labelled_only else totals.documents
        categorical = tuple(map(Header(sorted(counts.audit.columns)).find, options.categorical))
        rules = ColumnRules(binning, options.bins, options.decimal, options.missing, categorical)  # type: ignore[arg-type]
        scored = has_classes(totals)
        if binning == "mdl" and not scored:
            raise InputError("MDL binning needs labels of two classes or more. Use --binning quantile.")
        self.profiles = keep(counts.parts.mapPartitions(lambda parts: _profiles(parts, totals, rules)))
        with journal.stage("Scoring columns"):
            found = sorted(collect(self.profiles.map(lambda column: _Summary.of(column, scored))))
        if not found:
            raise InputError("The table has no column but the label. Check --delimiter and --exclude.")
        self.table = pa.Table.from_pylist([column.scores for column in found])
        self.count = len(found)
        _check(found)
        if not counts.audit.headers and (alike := lookalikes(column.name for column in found)):
            raise InputError(f"Records spell a key in different ways: {listing(alike)}. Spell it one way.")

    def top(self, column: str, cut: Cut) -> pa.Table:
        ranking = self.table.append_column("score", self.table[column].cast(pa.float64()))
        if column != "chi2":
            return cut.apply(ranked(ranking), self.count)
        # Degrees of freedom differ, so the p-value ranks; the statistic breaks ties, as where p underflows to 0.
        keys = ranking.append_column("statistic", [rounded(ranking["chi2"].to_numpy())])
        order = pc.sort_indices(keys, [("p_value", "ascending"), ("statistic", "descending"), ("feature", "ascending")])
        return cut.apply(ranking.take(order), self.count)

    def only(self, names: Sequence[str]) -> list[Profile]:
        wanted = set(names)
        found = {each.coding.name: each for each in collect(self.profiles.filter(lambda p: p.coding.name in wanted))}
        return [found[name] for name in names]

    @cached_property
    def whole(self) -> list[Profile]:
        return self.only(self.table["feature"].to_pylist())
