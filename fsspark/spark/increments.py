"""Counts kept file by file, so that a total can gain new files and lose old ones without reading the rest."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import SparkSession

from fsspark import journal
from fsspark.core.arrays import gathered
from fsspark.core.tally import SCHEMA, Tally, combine
from fsspark.core.tokens import Tokeniser
from fsspark.files import Location
from fsspark.readers.records import Audit, Records
from fsspark.spark.blocks import collect, keep
from fsspark.spark.corpus import Corpus
from fsspark.spark.counting import MAP_BYTES, tallies_of
from fsspark.spark.parquet import read_tables, write_tables

SEGMENT_SCHEMA = SCHEMA.append(pa.field("file", pa.string()))


class Increment(NamedTuple):
    tallies: RDD[Any]
    documents: dict[str, int]
    audits: dict[str, Audit]


def count_by_file(corpus: Corpus, tokeniser: Tokeniser, segment: Location) -> Increment:
    """Count each file apart, and write those counts to a segment."""
    documents_of = corpus.reader()

    def count(batches: Iterable[Records]) -> Iterator[tuple[str, Tally | Audit]]:
        for file, own in groupby(batches, lambda records: records.file):
            audit = Audit()
            yield from ((file, tally) for tally in tallies_of(documents_of(own, audit), tokeniser))
            yield file, audit

    def tables(parts: Iterable[tuple[str, Tally]]) -> Iterator[pa.Table]:
        """Small files share a row group."""
        own = (tally.to_table().append_column("file", pa.repeat(file, len(tally))) for file, tally in parts)
        return map(pa.concat_tables, gathered(own, lambda table: len(table) + 250, 50_000))

    parts: RDD[Any] = keep(corpus.source.records(count, corpus.options, by_file=True))
    documents: dict[str, int] = {}
    audits: dict[str, Audit] = {}
    with journal.stage("Counting terms"):
        for file, fact in collect(parts.mapValues(lambda p: p if isinstance(p, Audit) else p.totals().documents)):
            if isinstance(fact, Audit):
                audits.setdefault(file, Audit()).add(fact)
            else:
                documents[file] = documents.get(file, 0) + fact
    tallies = parts.filter(lambda part: isinstance(part[1], Tally))
    with journal.stage("Writing state"):
        write_tables(corpus.spark, tallies.mapPartitions(tables), SEGMENT_SCHEMA, segment)
    return Increment(tallies.values().mapPartitions(lambda own: combine(own, MAP_BYTES)), documents, audits)


def withdrawn(spark: SparkSession, segment: Location, files: list[str]) -> RDD[Any]:
    """These files' counts in one segment, negated."""
    tables = read_tables(spark, segment, SEGMENT_SCHEMA, only=("file", files))
    return tables.mapPartitions(lambda own: combine((-Tally.from_table(table) for table in own), MAP_BYTES))
