"""Catalog tables as a source whose pieces are their partitions, so that some can be read without the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.layout import Layout
from fsspark.data.readers.formats import PieceReader
from fsspark.data.records import Piece, ReadLog, Records
from fsspark.data.sources import Source, changed_while_read
from fsspark.engines.base import Blocks
from fsspark.engines.spark.frames import SparkEngine
from fsspark.engines.spark.partitions import PartitionedTable, list_partitions

T = TypeVar("T")
PARTITION = "fsspark partition"


@dataclass(frozen=True)
class PartitionSource(Source):
    """Some partitions of catalog tables, with any SQL condition on their rows."""

    engine: SparkEngine
    tables: dict[str, PartitionedTable]
    condition: str | None
    pieces: Sequence[Piece]
    costly = True

    @classmethod
    def listed(cls, engine: SparkEngine, names: Sequence[str], condition: str | None) -> "PartitionSource":
        """Return every partition of these tables, as they are now."""
        tables = {name: list_partitions(engine, name, condition) for name in names}
        pieces = [
            Piece(path, "parquet", partition.size, direct=False, stamp=partition.stamp)  # weighed as Parquet is
            for table in tables.values()
            for path, partition in table.partitions.items()
        ]
        return cls(engine, tables, condition, sorted(pieces))

    def only(self, pieces: Sequence[Piece]) -> Source:
        """Return the source of just these partitions."""
        return replace(self, pieces=pieces)

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """Return what the reader's work makes of the records of these partitions."""
        parts = []
        for name, table in self.tables.items():
            paths = {
                table.partitions[piece.path].spelt: piece.path
                for piece in self.pieces
                if piece.path in table.partitions
            }
            names = table.rows.columns
            needed_columns = Layout.of(names, reader.options, f"The table {name}").sources(names)
            rows = table.rows_of(paths.values(), PARTITION)
            parts.append(
                self.engine.from_frame(rows, partial(_read, reader, paths, names), [*needed_columns, PARTITION])
            )
        return self.engine.union(parts)

    def check_unchanged(self) -> None:
        """Raise if any of these partitions has changed or gone since it was listed."""
        current_pieces = set(self.listed(self.engine, list(self.tables), self.condition).pieces)
        for piece in self.pieces:
            if piece not in current_pieces:
                raise changed_while_read(piece)


def _read(reader: PieceReader[T], paths: dict[str, str], names: list[str], tables: Iterator[pa.Table]) -> Iterable[T]:
    """Return what the reader makes of the rows, in batches that each keep to one partition."""

    def records() -> Iterator[Records]:
        for table in tables:
            for values in pc.unique(table[PARTITION]).to_pylist():
                rows = table.filter(pc.equal(table[PARTITION], values)).drop_columns(PARTITION)
                yield Records(rows, paths[values], ReadLog(columns=set(names)))

    return reader.work(records())
