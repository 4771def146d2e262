"""Getting records to a Python function on the executors, from files anywhere or from a DataFrame."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TypeVar
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col

from fsspark.errors import InputError
from fsspark.files import literal, locate
from fsspark.options import Options
from fsspark.readers import splitting
from fsspark.readers.formats import COLUMNAR, read_pieces
from fsspark.readers.layout import Layout
from fsspark.readers.records import LARGEST_RECORD, Audit, Piece, Reading, Records
from fsspark.spark.blocks import collect, cores, from_frame, pick, spread

T = TypeVar("T")
Work = Callable[[Iterator[Records]], Iterable[T]]
_FILE = "fsspark file"


@dataclass(frozen=True)
class FrameSource:
    frame: DataFrame
    name: str = "The DataFrame"

    def records(self, work: Work[T], options: Options, every_column: bool = False, by_file: bool = False) -> RDD[T]:
        name, names = self.name, self.frame.columns
        needed = Layout.of(names, options, name).columns()
        frame = self.frame if every_column else pick(self.frame, needed)
        return from_frame(frame, lambda tables: work(Records(t, name, Audit(columns=set(names))) for t in tables))


@dataclass(frozen=True)
class FileSource:
    spark: SparkSession
    pieces: Sequence[Piece]
    options: Options

    def records(self, work: Work[T], options: Options, every_column: bool = False, by_file: bool = False) -> RDD[T]:
        def read(pieces: Iterable[tuple[Piece, Iterable[bytes] | None]]) -> Iterable[T]:
            return work(read_pieces(pieces, options, every_column, by_file))

        parts = [spread(self.spark, self._tasks).flatMap(lambda task: read((piece, None) for piece in task))]
        remote = [piece for piece in self.pieces if not _opened_by_python(piece)]
        for format in COLUMNAR:
            if own := [piece for piece in remote if piece.format == format]:
                parts.append(_remote_columnar(self.spark, own, work, options, every_column))
        if streamed := [piece for piece in remote if piece.format not in COLUMNAR]:
            parts.append(_remote_streams(self.spark, streamed, read))
        parts = parts[1:] if remote and not self._tasks else parts
        return parts[0] if len(parts) == 1 else self.spark.sparkContext.union(parts)

    @cached_property
    def _tasks(self) -> list[list[Piece]]:
        """The pieces that Python opens, with large files split, dealt to tasks."""
        options, files = self.options, [self._fetched(piece) for piece in self.pieces if _opened_by_python(piece)]
        if not files:
            return []
        tasks = splitting.task_count(files, cores(self.spark))
        share = sum(map(splitting.weight, files)) / tasks
        pieces, large = [], []
        for file in files:
            parts = math.ceil(splitting.weight(file) / share - 0.25) if file.data is None else 1
            if parts > 1 and splitting.can_split_text(file, options):
                large.append((file, parts))
            else:
                pieces += splitting.split_columnar(file, parts) if parts > 1 and file.format in COLUMNAR else [file]
        if large:
            pieces += collect(spread(self.spark, large).flatMap(lambda job: splitting.split_text(*job, options)))
        return splitting.deal(sorted(pieces, key=lambda piece: (piece.path, piece.start)), tasks)

    def _fetched(self, piece: Piece) -> Piece:
        if piece.path.startswith("/"):
            return piece
        if piece.size > LARGEST_RECORD:
            raise InputError(f"{piece.path}: Spark does not read files whose names start with _ or a dot. Rename it.")
        return piece._replace(data=locate(piece.path, self.spark).read())


def _opened_by_python(piece: Piece) -> bool:
    """Local files; and remote ones that Spark would pass over in silence, which the driver fetches."""
    name = piece.path.rpartition("/")[2]
    tiny = piece.size < (1024 if piece.gzipped else 1)  # a small archive may hold an empty file
    return piece.path.startswith("/") or tiny or name.startswith(("_", ".")) or name.endswith("._COPYING_")


def _remote_columnar(
    spark: SparkSession, pieces: list[Piece], work: Work[T], options: Options, every_column: bool
) -> RDD[T]:
    by_path, first = {piece.path: piece for piece in pieces}, pieces[0]
    frame = spark.read.load([literal(path) for path in by_path], first.format, mergeSchema=True)
    names = frame.columns
    needed = Layout.of(names + [name for name, _ in first.columns if name not in names], options, first.path).columns()
    wanted = [name for name in names if every_column or name in needed]

    def records(tables: Iterator[pa.Table]) -> Iterator[Records]:
        for table in tables:
            for file in pc.unique(table[_FILE]).to_pylist():
                reading = Reading(by_path[unquote(file)], options)
                reading.audit.columns.update(names)
                own = table.filter(pc.equal(table[_FILE], file)).drop_columns(_FILE)
                for name in needed if len(by_path) > 1 else ():  # Spark fills in a column that one file lacks
                    if name in wanted and own[name].null_count == len(own):
                        reading.warn("nulls", f"column {name!r} is all null in this file, or absent from it.")
                yield reading.batch(own)

    frame = pick(frame.withColumn(_FILE, col("_metadata.file_path")), [*wanted, _FILE])
    return from_frame(frame, lambda tables: work(records(tables)))


def _remote_streams(
    spark: SparkSession, pieces: list[Piece], read: Callable[[Iterable[tuple[Piece, Iterable[bytes]]]], Iterable[T]]
) -> RDD[T]:
    """Whole files as streams of bytes. Spark's text reader is the carrier: it unzips, and changes no other byte."""
    by_path = {piece.path: piece for piece in pieces}
    share = sum(piece.size for piece in pieces) // splitting.task_count(pieces, cores(spark))
    own = spark.newSession()  # the settings that keep a file whole stay out of the caller's session
    settings = {key: value for key, value in spark.sql("SET").collect() if key.startswith("fs.")}
    for key, value in {
        **{key: spark.conf.get(key) for key in settings},
        "spark.sql.files.maxPartitionBytes": max(share, *(piece.size for piece in pieces)) + 1,
        "spark.sql.files.openCostInBytes": 2000,
        "spark.sql.files.minPartitionNum": 1,
        "spark.sql.files.ignoreCorruptFiles": "false",
        "spark.sql.files.ignoreMissingFiles": "false",
    }.items():
        own.conf.set(key, str(value))

    def runs(tables: Iterator[pa.Table]) -> Iterator[tuple[str, bytes]]:
        for table in tables:
            rows = zip(table["file"].to_pylist(), table["line"].to_pylist(), strict=True)
            for file, lines in groupby(rows, lambda row: row[0]):
                yield file, b"\n".join([line for _, line in lines])

    def stream(piece: Piece, chunks: Iterator[tuple[str, bytes]]) -> Iterator[bytes]:
        size = 0
        for number, (_, chunk) in enumerate(chunks):
            size += len(chunk) + bool(number)
            yield b"\n" + chunk if number else chunk
        if size == piece.size - 1 and not piece.gzipped:
            yield b"\n"

    def files(tables: Iterator[pa.Table]) -> Iterator[tuple[Piece, Iterable[bytes]]]:
        for file, chunks in groupby(runs(tables), lambda run: run[0]):
            yield by_path[unquote(file)], stream(by_path[unquote(file)], chunks)

    lines = own.read.text([literal(path) for path in by_path], lineSep="\n")
    frame = lines.select(col("_metadata.file_path").alias("file"), col("value").cast("binary").alias("line"))
    return from_frame(frame, lambda tables: read(files(tables)))
