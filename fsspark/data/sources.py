"""Getting records to a function on the workers: from files, from a Spark DataFrame, or from a table in memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.layout import Layout
from fsspark.data.readers import splitting
from fsspark.data.readers.formats import FORMATS, PieceReader
from fsspark.data.records import BATCH_BYTES, Piece, ReadLog, Records
from fsspark.engines.base import Blocks, Engine
from fsspark.engines.choice import session_of, spark_engine
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.options import InputOptions

T = TypeVar("T")
INPUT = "fsspark input"
BRIEF_TABLE_BYTES = 4 << 20
BRIEF_FILE_BYTES = 3 << 20


def changed_while_read(piece: Piece) -> InputError:
    """Return the error to raise for a file or a partition that changed during the run."""
    return InputError(
        f"{piece.path} changed while it was being read, so there is no result. Run again once it is at rest."
    )


class Source(Protocol):
    """Where a corpus gets its records."""

    @property
    def costly(self) -> bool:
        """Whether its records are better kept than read again."""

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """Return what the reader's work makes of each partition's records."""

    def as_of_now(self) -> "Source":
        """Return the source for a new run, all of whose passes must see the same rows."""
        return self

    def only(self, pieces: Sequence[Piece]) -> "Source":
        """Return a source of just these of its pieces. A DataFrame has none."""
        raise TypeError(f"A {type(self).__name__} has no pieces.")

    def note_pass(self, log: ReadLog) -> None:
        """Take note of the log of a whole pass."""
        return

    def check_unchanged(self) -> None:
        """Refuse the run if its passes may have seen different rows."""
        return


@dataclass
class FrameSource(Source):
    """A Spark DataFrame, which is computed anew for each pass. So each row brings a hash, and their sums must agree."""

    engine: Engine
    frame: Any
    options: InputOptions
    name: str = "The DataFrame"
    _passes: int = field(default=0, init=False)
    _digest: int | None = field(default=None, init=False)
    costly = True

    @property
    def _needed(self) -> list[str]:
        """The columns of the DataFrame that the options read."""
        return Layout.of(self.frame.columns, self.options, self.name).sources(self.frame.columns)

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """Return what the reader's work makes of each partition's records, whose logs hold their rows' hashes."""
        name = self.name
        names = self.frame.columns
        needed_columns = None if reader.every_column else Layout.of(names, reader.options, name).sources(names)
        self._passes += 1

        def as_records(table: pa.Table) -> Records:
            """Return the table as records, with its last column, the rows' hashes, summed into the log."""
            log = ReadLog(columns=set(names), digest=pc.sum(table[-1], min_count=0).as_py())
            return Records(table.remove_column(table.num_columns - 1), name, log)

        hashed_frame = spark_engine(self.engine).with_hashes(self.frame, needed_columns, self._needed)
        return spark_engine(self.engine).from_frame(hashed_frame, lambda tables: reader.work(map(as_records, tables)))

    def as_of_now(self) -> Source:
        """Return a copy that remembers no earlier pass."""
        return replace(self)

    def note_pass(self, log: ReadLog) -> None:
        """Raise if this pass saw other rows than the passes before it."""
        self._compare(log.digest or 0)

    def check_unchanged(self) -> None:
        """Hash the rows again if the DataFrame may have been computed twice, and raise if they differ."""
        if self._digest is not None and (self._passes > 1 or not spark_engine(self.engine).keeps_blocks):
            self._compare(spark_engine(self.engine).sum_of_hashes(self.frame, self._needed))

    def _compare(self, digest: int) -> None:
        """Remember the digest of a pass, and raise if an earlier pass had another."""
        if self._digest not in (None, digest):
            raise InputError(
                f"{self.name} gave different rows in two passes, so there is no result. Run again once it is at rest "
                "or, if it is computed at random, checkpoint it first."
            )
        self._digest = digest


@dataclass(frozen=True)
class MemorySource(Source):
    """An Arrow table that the driver holds."""

    engine: Engine
    table: pa.Table
    costly = False

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """Return what the reader's work makes of the table, which is cut into a slice for each task."""
        names = self.table.column_names
        name = "The DataFrame"
        needed_columns = set(Layout.of(names, reader.options, name).sources(names))
        table = self.table.select(
            [at for at, column in enumerate(names) if reader.every_column or column in needed_columns]
        )
        size = table.get_total_buffer_size()
        tasks = max(splitting.task_count([Piece("", "csv", size)], self.engine.cores), 1)
        step = max(len(table) * 4 * BATCH_BYTES // max(size, 1), 1)
        rows = math.ceil(len(table) / tasks)
        parts = [table[task * rows : (task + 1) * rows] for task in range(tasks)]
        if session_of(self.engine) is not None:  # a slice is pickled with all of its table
            parts = [part.take(pa.array(range(len(part)), pa.int64())) for part in parts]

        def work(part: pa.Table) -> Iterable[T]:
            batches = (part[start : start + step] for start in range(0, len(part), step))
            return reader.work(Records(batch, name, ReadLog(columns=set(names))) for batch in batches)

        use_threads = bool(reader.options.table) and size < BRIEF_TABLE_BYTES
        return replace(self.engine.spread(parts), use_threads=use_threads).flat_map(work)


@dataclass(frozen=True)
class KeptSource(Source):
    """Records that were read once from `origin`, and are kept on the workers."""

    blocks: Blocks[Records]
    origin: Source | None = None
    costly = False

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """Return what the reader's work makes of each partition's kept records."""
        return self.blocks.map_partitions(reader.work)

    def only(self, pieces: Sequence[Piece]) -> Source:
        """Return a source of just these pieces of the origin, which reads them anew."""
        assert self.origin is not None
        return self.origin.only(pieces)

    def note_pass(self, log: ReadLog) -> None:
        """Pass the log of a whole pass to the origin."""
        if self.origin:
            self.origin.note_pass(log)

    def check_unchanged(self) -> None:
        """Raise if the origin has changed."""
        if self.origin:
            self.origin.check_unchanged()


@dataclass(frozen=True)
class FileSource(Source):
    """Files, which workers open themselves where they can, and otherwise get from Spark."""

    engine: Engine
    pieces: Sequence[Piece]
    options: InputOptions
    roots: Sequence[Location] = ()
    """The files and folders that were listed to find the pieces."""
    _tasks: list[list[Piece]] = field(default_factory=list, init=False, compare=False)
    """The pieces of each task. They are settled by the first pass, since splitting a large file is a job."""

    @property
    def costly(self) -> bool:
        """Whether the records are better kept: some file is not columnar, or only Spark can open it."""
        return not all(piece.direct and FORMATS[piece.format].splits == "rows" for piece in self.pieces)

    def records(self, reader: PieceReader[T]) -> Blocks[T]:
        """Return what the reader's work makes of each task's records."""
        remote_pieces = [piece for piece in self.pieces if not piece.direct]
        parts = []
        if remote_pieces:
            from fsspark.data.readers.remote import remote_records  # it imports PySpark

            parts = remote_records(spark_engine(self.engine), remote_pieces, reader)
        if not self._tasks:
            self._tasks.extend(self._pieces_by_task())
        if self._tasks or not parts:
            is_brief = sum(map(splitting.weight, self.pieces)) < BRIEF_FILE_BYTES
            is_brief &= not getattr(
                self.options, "token_pattern", None
            )  # a user's pattern may be slow, and holds the GIL
            tasks = replace(self.engine.spread(self._tasks, INPUT), use_threads=is_brief)
            parts.append(tasks.flat_map(lambda task: reader.read((piece, None) for piece in task)))
        return self.engine.union(parts)

    def only(self, pieces: Sequence[Piece]) -> Source:
        """Return the source of just these pieces."""
        return replace(self, pieces=pieces)

    def as_of_now(self) -> Source:
        """Return the source with each file's present size and times."""
        pieces = [
            current_piece or listed_piece
            for listed_piece, current_piece in zip(self.pieces, self._look_again(), strict=True)
        ]
        return self if pieces == self.pieces else replace(self, pieces=pieces)

    def check_unchanged(self) -> None:
        """Raise if any file has changed or gone since it was listed."""
        for listed_piece, current_piece in zip(self.pieces, self._look_again(), strict=True):
            if current_piece != listed_piece:
                raise changed_while_read(listed_piece)

    def _look_again(self) -> Iterator[Piece | None]:
        """Return each piece as it is now, or None where it is gone.

        A file system lists its files once for each root.
        """
        unseen_paths = {piece.path for piece in self.pieces}
        current_files = {}
        for root in self.roots:
            if unseen_paths:
                files = {file.path: file for file in root.look_again(unseen_paths)}
                unseen_paths.difference_update(files)
                current_files.update(files)
        return (
            piece._replace(**current_files[piece.path]._asdict()) if piece.path in current_files else None
            for piece in self.pieces
        )

    def _pieces_by_task(self) -> list[list[Piece]]:
        """Return each task's share of the pieces that Python opens itself, with large files split."""
        options = self.options
        files = [piece for piece in self.pieces if piece.direct]
        if not files:
            return []
        tasks = splitting.task_count(files, self.engine.cores)
        share = sum(map(splitting.weight, files)) / tasks
        pieces = []
        large_files = []
        for file in files:
            parts = 1 if file.compression else math.ceil(splitting.weight(file) / share - 0.25)
            if parts > 1 and splitting.can_split_text(file, options):
                large_files.append((file, parts))
            else:
                by_rows = parts > 1 and FORMATS[file.format].splits == "rows"
                pieces += splitting.split_columnar(file, parts) if by_rows else [file]
        if large_files:
            pieces += (
                self.engine.spread(large_files).flat_map(lambda job: splitting.split_text(*job, options)).collect()
            )
        return splitting.deal(sorted(pieces, key=lambda piece: (piece.path, piece.start)), tasks)
