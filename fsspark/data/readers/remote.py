"""Files that only Spark can open. Its readers carry the bytes, and ours parse them, as they do a local file's."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle, groupby
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from fsspark.data.readers import splitting
from fsspark.data.readers.columnar import categories_in, schema_of, wanted_columns
from fsspark.data.readers.formats import FORMATS, PieceReader
from fsspark.data.readers.json_records import is_array, read_json
from fsspark.data.records import LARGEST_RECORD, Piece, Reading, Records
from fsspark.engines.base import Blocks
from fsspark.engines.spark.frames import STRICT, SparkEngine, literal, struct_of
from fsspark.engines.spark.locations import HadoopLocation
from fsspark.engines.spark_types import spark_reads, storable
from fsspark.errors import InputError
from fsspark.files import canonical
from fsspark.maths.arrays import pack

T = TypeVar("T")
FETCHED_WHOLE = 16 << 20
"""A file up to this size reaches a worker in one piece."""
FILE = "fsspark file"
CATEGORICAL = "fsspark categorical"
LARGEST_WHOLE = 2**31 - 1
"""The most bytes in a file that Spark can only hand on in one piece."""
DEALT_BYTES = 16 << 20
OPAQUE_TYPES = ("binary", "void", "time")
"""What Spark makes of the types of Parquet that it does not know, or cannot hand on."""

Stream = tuple[Piece, Iterator[bytes]]
Part = tuple[Piece, bytes] | Records


def remote_records(engine: SparkEngine, pieces: Sequence[Piece], reader: PieceReader[T]) -> list[Blocks[T]]:
    """Return the reader's work on the pieces, each sent by the route that suits its size and format."""
    routes: dict[Any, list[Piece]] = {}
    for piece in pieces:
        kind = FORMATS[piece.format]
        if not piece.size or piece.path.rpartition("/")[2].startswith(("_", ".")):
            route: Any = _by_the_driver
        elif piece.size <= FETCHED_WHOLE or piece.compression not in (None, ".gz") or kind.splits is None:
            route = _whole_files
        else:
            route = _columnar if kind.splits == "rows" else _text
        routes.setdefault(route, []).append(piece)
    return [blocks for route, files in routes.items() for blocks in route(engine, files, reader)]


def _load(engine: SparkEngine, pieces: Sequence[Piece], format: str, **options: Any) -> DataFrame:
    """Return Spark's DataFrame of these files, in which a missing or corrupt file is an error."""
    frame: DataFrame = engine.session.read.load([literal(piece.path) for piece in pieces], format, **STRICT, **options)
    return frame


def _by_the_driver(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Yield the work on files that Spark would pass over in silence, which the driver fetches itself."""
    for piece in pieces:
        if piece.size > LARGEST_RECORD:
            raise InputError(f"{piece.path}: Spark does not read files whose names start with _ or a dot. Rename it.")
    fetched_pieces = [piece._replace(data=engine.locate(piece.path).read() if piece.size else b"") for piece in pieces]
    tasks = splitting.deal(fetched_pieces, splitting.task_count(fetched_pieces, engine.cores))
    yield engine.spread(tasks).flat_map(lambda task: reader.read((piece, None) for piece in task))


def _whole_files(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Yield the work on files that Spark hands to a worker whole."""
    for piece in pieces:
        if piece.size > LARGEST_WHOLE:
            remedy = "Split it, unpack it, or compress it with gzip."
            if FORMATS[piece.format].splits == "rows" and not piece.compression:
                remedy = "It has a type of column that Spark cannot read. Split it, or --exclude that column."
            raise InputError(
                f"{piece.path} is over 2 GB, which is the limit for such a file on Hadoop's file systems. {remedy}"
            )
    by_path = engine.share({piece.path: piece for piece in pieces})

    def files(tables: Iterator[pa.Table]) -> Iterator[tuple[Piece, None]]:
        """Yield each file as a piece that holds its content."""
        for table in tables:
            for path, content in zip(*table.columns, strict=True):
                yield by_path.value[canonical(unquote(path.as_py()))]._replace(data=content.as_py()), None

    frame = _load(engine, pieces, "binaryFile").select("_metadata.file_path", "content")
    frame = frame.coalesce(splitting.task_count(pieces, engine.cores))
    yield engine.from_frame(frame, lambda tables: reader.read(files(tables)))


def _columnar(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Yield the work on columnar files, which Spark splits.

    It is told only of the columns that are needed, so the others cannot trouble it.

    A file with a needed column that Spark would not read as Arrow does goes whole to a worker, for Arrow to read.
    """
    by_schema: dict[Any, list[Piece]] = {}
    for_arrow = []
    for piece in pieces:
        types = _column_types(engine, piece)
        columns = wanted_columns(list(types), Reading(piece, reader.options, reader.every_column)) if types else []
        if not types or any(types[name] is None for name in columns):
            for_arrow.append(piece)
        else:
            schema = StructType([types[name] for name in columns])
            by_schema.setdefault((piece.format, tuple(types), schema.json()), []).append(piece)
    if for_arrow:
        yield from _whole_files(engine, for_arrow, reader)
    for (format, names, schema_json), files in by_schema.items():
        frame = _load(engine, files, format, schema=StructType.fromJson(json.loads(schema_json)))
        frame = frame.selectExpr("*", f"_metadata.file_path AS `{FILE}`")
        categorical = {field["name"] for field in json.loads(schema_json)["fields"] if CATEGORICAL in field["metadata"]}
        by_path = {piece.path: piece for piece in files}
        yield engine.from_frame(frame, partial(_rows, by_path, names, categorical, reader))


def _column_types(engine: SparkEngine, piece: Piece) -> dict[str, Any]:
    """Return Spark's field for each column, or None for one that it cannot read. Return none if it can read nothing."""
    location = engine.locate(piece.path)
    try:
        if piece.format != "parquet" or not isinstance(location, HadoopLocation):
            fields = _load(engine, [piece], piece.format).schema
            return {field.name: None if field.dataType.typeName() in OPAQUE_TYPES else field for field in fields}
        footer = location.tail(int.from_bytes(location.tail(8)[:4], "little") % LARGEST_RECORD + 8)
        file = pq.ParquetFile(pa.BufferReader(b"PAR1" + footer))
    except Exception as error:
        if "PARQUET_TYPE_" in str(error) or "UNSUPPORTED_TIME_TYPE" in str(error):
            return {}
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{piece.path}: cannot be read as {piece.format}: {cause} Restore it.") from None
    schema = schema_of(file)
    fields = struct_of(storable(schema))
    for name in categories_in(file):
        fields[name].metadata = {CATEGORICAL: True}
    return {
        field.name: spark_field if spark_reads(field.type) else None
        for field, spark_field in zip(schema, fields, strict=True)
    }


def _rows(
    by_path: dict[str, Piece],
    names: Sequence[str],
    categorical: set[str],
    reader: PieceReader[T],
    tables: Iterator[pa.Table],
) -> Any:
    """Return the reader's work on the rows that Spark read from columnar files, in batches that keep to one file."""

    def records() -> Iterator[Records]:
        for table in tables:
            for file in pc.unique(table[FILE]).to_pylist():
                reading = Reading(by_path[canonical(unquote(file))], reader.options)
                reading.log.columns.update(names)
                reading.log.categorical.update(categorical)
                yield reading.batch(table.filter(pc.equal(table[FILE], file)).drop_columns(FILE))

    return reader.work(records())


def _text(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Yield the work on text files. Spark splits those with a record on each line; any other streams through one task.

    That task only cuts up a file that is more than its share of the work, and deals the parts to the others.
    """
    tasks = splitting.task_count(pieces, engine.cores)
    share = sum(map(splitting.weight, pieces)) / tasks
    routes: dict[tuple[str, bool], list[Piece]] = {}
    of_lines = []
    for piece in pieces:
        holds_an_array = FORMATS[piece.format].read is read_json and _is_array(engine, piece)
        splits = not holds_an_array and splitting.can_split_text(piece, reader.options)
        if splits and FORMATS[piece.format].splits == "lines":
            of_lines.append(piece)
        else:
            is_dealt_out = splits and splitting.weight(piece) > 1.25 * share
            routes.setdefault(("}" if holds_an_array else "\n", is_dealt_out), []).append(piece)
    if of_lines:
        yield _splits_of_lines(engine, of_lines, reader)
    for (separator, is_dealt_out), files in routes.items():
        if is_dealt_out:
            parts = _streams(engine, files, separator, partial(_parts_for_tasks, reader, tasks))
            yield parts.shuffle(tasks).map_partitions(lambda task_parts: reader.work(_records_of(reader, task_parts)))
        else:
            yield _streams(engine, files, separator, reader.read)


class _Lines(NamedTuple):
    """Some whole lines of the split of a file that begins at the byte `start`."""

    path: str
    start: int
    text: bytes


def _splits_of_lines(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Blocks[T]:
    """Return the work on files of lines, in the splits that Spark gives its tasks.

    The lines are counted first, so that an error names the right one.
    """
    by_path = {piece.path: piece for piece in pieces}

    def lines_in(tables: Iterator[pa.Table]) -> Iterator[_Lines]:
        """Yield the lines of each split of each file, joined into blocks."""
        for table in tables:
            for start in pc.unique(table["start"]).to_pylist():
                for path, text in _runs([table.filter(pc.equal(table["start"], start))], b"\n"):
                    yield _Lines(canonical(path), start, text)

    kept_lines = engine.from_frame(_lines(engine, pieces, "\n"), lines_in).keep()
    lines_before: dict[tuple[str, int], int] = {}
    lines_so_far: Counter[str] = Counter()
    for path, start, count in sorted(
        kept_lines.map(lambda block: (*block[:2], len(block.text.splitlines()))).collect()
    ):
        lines_before.setdefault((path, start), lines_so_far[path])
        lines_so_far[path] += count

    def splits(blocks: Iterator[_Lines]) -> Iterator[Stream]:
        """Yield each split as a piece that knows how many lines precede it, with its bytes."""
        for (path, start), run in groupby(blocks, lambda block: (block.path, block.start)):
            piece = by_path[path]._replace(start=start, line=lines_before.get((path, start), 0))
            yield piece, (block.text for block in run)

    return kept_lines.map_partitions(lambda blocks: reader.read(splits(blocks)))


def _parts_for_tasks(reader: PieceReader[Any], tasks: int, files: Iterable[Stream]) -> Iterator[tuple[int, Part]]:
    """Cut the files into parts, and return each part with the number of its task, taking the tasks in turn."""

    def parts() -> Iterator[Part]:
        """Yield each part as a piece with its bytes or, where it cannot be cut, as records."""
        for file, chunks in files:
            for piece, content in splitting.split_stream(
                file, chunks, min(DEALT_BYTES, file.size // tasks), reader.options
            ):
                if isinstance(content, bytes):
                    yield piece, content
                else:  # what cannot be cut may be of any size, so it is parsed here
                    yield from reader.records([(piece, content)])

    return zip(cycle(range(tasks)), parts())


def _records_of(reader: PieceReader[Any], parts: Iterable[Part]) -> Iterator[Records]:
    """Yield the records of these parts, parsing any that are still bytes."""
    for part in parts:
        yield from [part] if isinstance(part, Records) else reader.records([(part[0], [part[1]])])


def _is_array(engine: SparkEngine, piece: Piece) -> bool:
    """Return whether the file is one JSON array, judging by what precedes its first brace."""
    return is_array(bytes(_lines(engine, [piece], "{").where("start = 0").head()["line"]))  # type: ignore[index]


def _lines(engine: SparkEngine, pieces: Sequence[Piece], separator: str) -> DataFrame:
    """Return a DataFrame with a row for each line: its file, the start of its split, and its bytes."""
    columns = ("_metadata.file_path AS file", "_metadata.file_block_start AS start", "CAST(value AS BINARY) AS line")
    return _load(engine, pieces, "text", lineSep=separator).selectExpr(*columns)


def _runs(tables: Iterable[pa.Table], separator: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield runs of a file's lines, each line followed by the separator."""
    for batch in (batch for table in tables for batch in table.to_batches()):
        files = pc.run_end_encode(batch["file"])
        ends = [0, *files.run_ends.to_pylist()]
        runs = pc.binary_join(pack(batch["line"].cast(pa.binary()), np.array(ends)), separator)
        yield from (
            (unquote(file.as_py()), run.as_py() + separator) for file, run in zip(files.values, runs, strict=True)
        )


def _streams(
    engine: SparkEngine, pieces: list[Piece], separator: str, work: Callable[[Iterable[Stream]], Iterable[T]]
) -> Blocks[T]:
    """Return what `work` makes of whole files, each in order in one task."""
    by_path = {piece.path: piece for piece in pieces}
    mark = separator.encode()
    frame = _lines(engine, pieces, separator)
    if not all(piece.compression for piece in pieces):  # Spark never splits a gzipped file
        frame = frame.selectExpr("*", "monotonically_increasing_id() AS serial").repartition(2 * len(pieces), "file")
        frame = frame.sortWithinPartitions("file", "start", "serial")

    def exactly(piece: Piece, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the chunks without the last separator, unless the file's size shows that it was there."""
        size = 0
        for chunk in chunks:
            yield mark * bool(size) + chunk[:-1]
            size += len(chunk)
        yield mark * (size == piece.size and not piece.compression)

    def files(tables: Iterator[pa.Table]) -> Iterator[Stream]:
        """Yield each file's piece with the stream of its bytes."""
        for path, runs in groupby(_runs(tables, mark), lambda run: run[0]):
            piece = by_path[canonical(path)]
            yield piece, filter(None, exactly(piece, (chunk for _, chunk in runs)))

    return engine.from_frame(frame.select("file", "line"), lambda tables: work(files(tables)))
