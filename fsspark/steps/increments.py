"""Counts kept file by file, so that a total can gain new files and lose old ones without reading the rest."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from fsspark import journal
from fsspark.core.arrays import gathered
from fsspark.core.tally import SCHEMA, Tally, Totals, combine
from fsspark.core.tokens import Tokeniser
from fsspark.engines.base import Blocks, Engine
from fsspark.files import Location
from fsspark.readers.formats import PieceReader
from fsspark.readers.records import ReadLog, Records
from fsspark.steps.corpus import Corpus
from fsspark.steps.counting import MAP_BYTES, tallies_of
from fsspark.steps.parquet import read_tables, write_tables

SEGMENT_SCHEMA = SCHEMA.append(pa.field("file", pa.string()))


class FileFacts(NamedTuple):
    totals: Totals
    checksum: int
    log: ReadLog


class Increment(NamedTuple):
    parts: Blocks[tuple[str, Tally]]
    files: dict[str, FileFacts]

    @property
    def tallies(self) -> Blocks[Tally]:
        return self.parts.map_partitions(lambda parts: combine((tally for _, tally in parts), MAP_BYTES))

    def save(self, segment: Location) -> None:
        with journal.stage("Writing state"):
            write_tables(self.parts.map_partitions(_tables), SEGMENT_SCHEMA, segment)


def count_by_file(corpus: Corpus, tokeniser: Tokeniser) -> Increment:
    documents_of = corpus.reader()

    def count(batches: Iterable[Records]) -> Iterator[tuple[str, Tally | ReadLog]]:
        for file, records in groupby(batches, lambda records: records.file):
            log = ReadLog()
            yield from ((file, tally) for tally in tallies_of(documents_of(records, log), tokeniser, log))
            yield file, log

    def facts_of(file: str, part: Tally | ReadLog) -> tuple[str, FileFacts]:
        return file, FileFacts(Totals(), 0, part) if isinstance(part, ReadLog) else FileFacts(
            part.totals(), part.checksum(), ReadLog()
        )

    files: dict[str, FileFacts] = {}
    with journal.stage("Counting terms"):
        parts: Blocks[Any] = corpus.source.records(PieceReader(count, corpus.options, by_file=True)).keep()
        for file, new in parts.map(lambda part: facts_of(*part)).collect():
            old = files.get(file, FileFacts(Totals(), 0, ReadLog()))
            files[file] = FileFacts(
                old.totals + new.totals, (old.checksum + new.checksum) % 2**64, old.log.add(new.log)
            )
    return Increment(parts.flat_map(lambda part: [part] * isinstance(part[1], Tally)), files)


def _tables(parts: Iterable[tuple[str, Tally]]) -> Iterator[pa.Table]:
    """Small files share a row group."""
    tables = (tally.to_table().append_column("file", pa.repeat(file, len(tally))) for file, tally in parts)
    return map(pa.concat_tables, gathered(tables, lambda table: len(table) + 250, 50_000))


def withdrawn(engine: Engine, segment: Location, files: list[str]) -> Blocks[Tally]:
    """These files' counts in one segment, negated."""
    tables = read_tables(engine, segment, SEGMENT_SCHEMA, only=("file", files))
    return tables.map_partitions(lambda some: combine((-Tally.from_table(table) for table in some), MAP_BYTES))
