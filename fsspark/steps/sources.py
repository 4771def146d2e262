"""Getting records to a function on the workers: from files, from a Spark DataFrame, or from a table in memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from fsspark.engines.base import Blocks, Engine
from fsspark.options import InputOptions
from fsspark.readers import splitting
from fsspark.readers.formats import FORMATS, PieceReader
from fsspark.readers.layout import Layout
from fsspark.readers.records import BATCH_BYTES, Piece, ReadLog, Records

T = TypeVar("T")
BRIEF_TABLE_BYTES = 4 << 20


class Source(Protocol):
    @property
    def costly(self) -> bool:
        """Whether its records are better kept than read again."""

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """What the reader's work makes of each partition's records."""


@dataclass(frozen=True)
class FrameSource:
    engine: Engine
    frame: Any
    name: str = "The DataFrame"
    costly = True

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        name, names = self.name, self.frame.columns
        needed = Layout.of(names, reader.options, name).sources(names)

        def work(tables: Iterator[pa.Table]) -> Iterable[T]:
            return reader.work(Records(table, name, ReadLog(columns=set(names))) for table in tables)

        return self.engine.spark.from_frame(self.frame, work, None if reader.every_column else needed)


@dataclass(frozen=True)
class MemorySource:
    engine: Engine
    table: pa.Table
    costly = False

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        names, name = self.table.column_names, "The DataFrame"
        needed = set(Layout.of(names, reader.options, name).sources(names))
        table = self.table.select([at for at, column in enumerate(names) if reader.every_column or column in needed])
        size = table.get_total_buffer_size()
        tasks = max(splitting.task_count([Piece("", "csv", size)], self.engine.cores), 1)
        step, rows = max(len(table) * 4 * BATCH_BYTES // max(size, 1), 1), math.ceil(len(table) / tasks)
        parts = [table[task * rows : (task + 1) * rows] for task in range(tasks)]
        if self.engine.session is not None:  # a slice is pickled with all of its table
            parts = [part.take(pa.array(range(len(part)), pa.int64())) for part in parts]
        categorical = {field.name for field in table.schema if pa.types.is_dictionary(field.type)}

        def work(part: pa.Table) -> Iterable[T]:
            batches = (part[start : start + step] for start in range(0, len(part), step))
            return reader.work(
                Records(batch, name, ReadLog(columns=set(names), categorical=set(categorical))) for batch in batches
            )

        brief = reader.options.table and size < BRIEF_TABLE_BYTES
        return replace(self.engine.spread(parts), brief=brief).flat_map(work)


@dataclass(frozen=True)
class KeptSource:
    blocks: Blocks[Records]
    costly = False

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        return self.blocks.map_partitions(reader.work)


@dataclass(frozen=True)
class FileSource:
    engine: Engine
    pieces: Sequence[Piece]
    options: InputOptions

    @property
    def costly(self) -> bool:
        return not all(piece.direct and FORMATS[piece.format].splits == "rows" for piece in self.pieces)

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        remote = [piece for piece in self.pieces if not piece.direct]
        parts = self.engine.spark.remote_records(remote, reader) if remote else []
        if self._tasks or not parts:
            parts.append(
                self.engine.spread(self._tasks).flat_map(lambda task: reader.read((piece, None) for piece in task))
            )
        return self.engine.union(parts)

    @cached_property
    def _tasks(self) -> list[list[Piece]]:
        """The pieces that Python opens, with large files split, dealt to tasks."""
        options, files = self.options, [piece for piece in self.pieces if piece.direct]
        if not files:
            return []
        tasks = splitting.task_count(files, self.engine.cores)
        share = sum(map(splitting.weight, files)) / tasks
        pieces, large = [], []
        for file in files:
            parts = 1 if file.compression else math.ceil(splitting.weight(file) / share - 0.25)
            if parts > 1 and splitting.can_split_text(file, options):
                large.append((file, parts))
            else:
                by_rows = parts > 1 and FORMATS[file.format].splits == "rows"
                pieces += splitting.split_columnar(file, parts) if by_rows else [file]
        if large:
            pieces += self.engine.spread(large).flat_map(lambda job: splitting.split_text(*job, options)).collect()
        return splitting.deal(sorted(pieces, key=lambda piece: (piece.path, piece.start)), tasks)
