"""Counting as map-reduce: a tally for each partition, then a shard of the sum for each reducer."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from pyspark import RDD
from pyspark.sql import SparkSession

from fsspark import journal
from fsspark.core.documents import Documents, small_spans
from fsspark.core.tally import SCHEMA, Tally, Totals, combine
from fsspark.core.tokens import Tokeniser
from fsspark.errors import InputError
from fsspark.files import Location, locate
from fsspark.readers.records import Audit
from fsspark.readers.tokeniser import tokeniser_of
from fsspark.spark.blocks import fold, keep, shuffle, whole_waves
from fsspark.spark.corpus import Corpus
from fsspark.spark.parquet import read_tables, write_tables
from fsspark.stored import read_json, write_json

T = TypeVar("T")
MAP_BYTES = 32 << 20
"""A task hands on its tally once that is this large."""
SHARD_BYTES = 32 << 20
WORTH_SHARDING = 1 << 18


@dataclass(frozen=True)
class Counts:
    """Unpruned document counts of every term, by category. They add, and serve any ranking without the text."""

    spark: SparkSession
    shards: RDD[Tally]
    totals: Totals
    audit: Audit
    tokeniser: Tokeniser
    text_columns: tuple[str, ...] = ()

    def __add__(self, other: "Counts") -> "Counts":
        if other.tokeniser != self.tokeniser:
            raise InputError("These counts were made with different tokeniser options, so they cannot be added.")
        parts: RDD[Any] = self.shards.union(other.shards)
        total = reduce_tallies(self.spark, parts, self.tokeniser, self.text_columns)
        return replace(total, audit=Audit.sum([self.audit, other.audit]))

    def save(self, path: str | os.PathLike[str]) -> None:
        folder = locate(path, self.spark)
        if (folder / "counts.parquet").exists():
            raise InputError(f"{folder} already holds counts, and nothing is overwritten. Choose another folder.")
        write_tables(self.spark, self.shards.map(Tally.to_table), SCHEMA, folder / "counts.parquet")
        about = {"tokeniser": asdict(self.tokeniser), "text_columns": self.text_columns, "audit": self.audit.to_json()}
        write_json(folder / "counts.json", about | {"documents": self.totals.documents})

    @classmethod
    def load(cls, spark: SparkSession, path: str | os.PathLike[str]) -> "Counts":
        folder = locate(path, spark)
        about = read_json(folder / "counts.json")
        tokeniser = Tokeniser.from_json(about["tokeniser"])
        with journal.stage("Loading counts"):
            counts = reduce_tallies(spark, stored_tallies(spark, folder), tokeniser, tuple(about["text_columns"]))
        if counts.totals.documents != about["documents"]:
            raise InputError(f"Part of {folder}/counts.parquet is missing. Restore it, or count again.")
        return replace(counts, audit=Audit.from_json(about["audit"]))


def stored_tallies(spark: SparkSession, folder: Location) -> RDD[Any]:
    return read_tables(spark, folder / "counts.parquet", SCHEMA).map(Tally.from_table)


def tallies_of(batches: Iterable[Documents], tokeniser: Tokeniser) -> Iterator[Tally]:
    small = (Tally.of(batch[rows], tokeniser) for batch in batches for rows in small_spans(batch.content))
    return combine(small, MAP_BYTES)


def count(corpus: Corpus) -> Counts:
    tokeniser = tokeniser_of(corpus.options)
    with journal.stage("Counting terms"):
        parts = corpus.audited_scan(lambda batches: tallies_of(batches, tokeniser))
        return reduce_tallies(corpus.spark, parts, tokeniser, corpus.options.text_column)


class Survey(NamedTuple):
    """What the map side has made. It is measured before the shuffle, so that a shard fits a worker at any size."""

    totals: Totals
    nbytes: int
    audit: Audit

    @classmethod
    def of(cls, parts: RDD[T | Audit], measure: Callable[[T], tuple[Totals, int]]) -> "Survey":
        """`measure` gives a part's documents and bytes. The parts are kept, for the shuffle."""

        def add_up(partition: Iterable[T | Audit]) -> list[Survey]:
            each = (cls(Totals(), 0, p) if isinstance(p, Audit) else cls(*measure(p), Audit()) for p in partition)
            return [reduce(cls.plus, each, cls(Totals(), 0, Audit()))]

        return fold(keep(parts).mapPartitions(add_up), cls.plus)

    def plus(self, other: "Survey") -> "Survey":
        return Survey(self.totals + other.totals, self.nbytes + other.nbytes, self.audit.add(other.audit))

    def shards(self, spark: SparkSession, shard_bytes: int) -> int:
        return whole_waves(spark, self.nbytes / shard_bytes) if self.nbytes > WORTH_SHARDING else 1


def reduce_tallies(
    spark: SparkSession, parts: RDD[Tally | Audit], tokeniser: Tokeniser, text_columns: tuple[str, ...]
) -> Counts:
    """Sum tallies into shards."""
    found = Survey.of(parts, lambda tally: (tally.totals(), tally.nbytes))
    shards = found.shards(spark, SHARD_BYTES)
    numbered = parts.flatMap(lambda part: () if isinstance(part, Audit) else part.split(shards))
    summed = shuffle(numbered, shards).mapPartitions(combine).map(Tally.sorted)
    return Counts(spark, keep(summed), found.totals, found.audit, tokeniser, text_columns)
