"""Counts kept file by file, so that a total can gain new files and lose old ones without reading the rest.

A tally is the counts of terms by category in some documents. A segment is the stored tallies of the files that one run
was first to count.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.readers.formats import PieceReader
from fsspark.data.records import ReadLog, Records
from fsspark.data.row_keys import keys_of
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks, Engine
from fsspark.engines.parquet import read_tables, write_folders
from fsspark.files import Location
from fsspark.maths.arrays import Array, gathered
from fsspark.rescoring.keys import KEY_SCHEMA, key_tables
from fsspark.text.counting import MAP_BYTES, tallies_of
from fsspark.text.tally import SCHEMA, Tally, combine
from fsspark.text.tokens import Tokeniser

SEGMENT_SCHEMA = SCHEMA.append(pa.field("file", pa.string()))


class FileFacts(NamedTuple):
    """What counting one file gave, apart from its tally."""

    totals: Totals
    checksum: int
    log: ReadLog


class Increment(NamedTuple):
    """The counts of the files that one run read, kept file by file."""

    parts: Blocks[tuple[str, Any]]
    """Pairs of a file's path and one of its parts: a Tally, the keys of some rows, or a ReadLog."""
    files: dict[str, FileFacts]

    def tallies(self, only: Collection[str] | None = None) -> Blocks[Tally]:
        """Return the tallies of all the files, or `only` of some, combined within each partition."""

        def added(parts: Iterable[tuple[str, Any]]) -> Iterator[Tally]:
            """Return one partition's tallies of the wanted files, combined."""
            wanted_tallies = (
                part for file, part in parts if isinstance(part, Tally) and (only is None or file in only)
            )
            return combine(wanted_tallies, MAP_BYTES)

        return self.parts.map_partitions(added)

    def save(self, segment: Location, keys: Location) -> None:
        """Write the files' counts to the segment, and the keys of their rows to `keys`, in one job."""
        with journal.stage("Writing state"):
            folders = {"counts": (segment, SEGMENT_SCHEMA), "keys": (keys, KEY_SCHEMA)}
            write_folders(self.parts.map_partitions(_tables), folders)


def count_by_file(corpus: Corpus, tokeniser: Tokeniser) -> Increment:
    """Count each file's terms and key its rows, in one pass."""
    documents_of = corpus.reader()

    def count(batches: Iterable[Records]) -> Iterator[tuple[str, Any]]:
        """Yield each file's path with each of its tallies, its arrays of keys, and its log."""
        keys: list[Array] = []

        def keyed(documents: Documents) -> Documents:
            """Note the keys of the documents, and return the documents."""
            keys.append(keys_of(documents))
            return documents

        for file, records in groupby(batches, lambda records: records.file):
            log = ReadLog()
            yield from ((file, tally) for tally in tallies_of(map(keyed, documents_of(records, log)), tokeniser, log))
            yield from ((file, part) for part in (*keys, log))
            keys.clear()

    def facts_of(file: str, part: Any) -> Iterator[tuple[str, FileFacts]]:
        """Yield the file with what this part adds to its facts. An array of keys adds nothing."""
        if isinstance(part, ReadLog):
            yield file, FileFacts(Totals(), 0, part)
        elif isinstance(part, Tally):
            yield file, FileFacts(part.totals(), part.checksum(), ReadLog())

    files: dict[str, FileFacts] = {}
    with journal.stage("Counting terms"):
        parts: Blocks[Any] = corpus.source.records(PieceReader(count, corpus.options, by_file=True)).keep()
        for file, new in parts.flat_map(lambda part: facts_of(*part)).collect():
            old = files.get(file, FileFacts(Totals(), 0, ReadLog()))
            files[file] = FileFacts(
                old.totals + new.totals, (old.checksum + new.checksum) % 2**64, old.log.add(new.log)
            )
    return Increment(parts, files)


def _tables(parts: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, pa.Table]]:
    """Yield the tables to store, each named "counts" or "keys". Small files share a row group."""
    keys = []

    def counts() -> Iterator[pa.Table]:
        """Yield each tally as a table with its file, and put the keys aside."""
        for file, part in parts:
            if isinstance(part, Tally):
                yield part.to_table().append_column("file", pa.repeat(file, len(part)))
            elif not isinstance(part, ReadLog):
                keys.append((file, part))

    for tables in gathered(counts(), lambda table: len(table) + 250, 50_000):
        yield "counts", pa.concat_tables(tables)
    yield from (("keys", table) for table in key_tables(keys))


def withdrawn(engine: Engine, segment: Location, files: list[str]) -> Blocks[Tally]:
    """Return these files' counts in one segment, negated, so that adding them takes the files out of a total."""
    tables = read_tables(engine, segment, SEGMENT_SCHEMA, only=("file", files))
    return tables.map_partitions(
        lambda partition: combine((-Tally.from_table(table) for table in partition), MAP_BYTES)
    )
