"""Files that only Spark can open. Its readers carry the bytes, and ours parse them, as they do a local file's."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, TypeVar
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from fsspark.data.readers import splitting
from fsspark.data.readers.columnar import schema_of, wanted_columns
from fsspark.data.readers.formats import FORMATS, PieceReader
from fsspark.data.readers.json_records import is_array, read_json
from fsspark.data.records import LARGEST_RECORD, Piece, Reading, Records
from fsspark.engines.base import Blocks
from fsspark.engines.spark.frames import STRICT, SparkEngine, literal, struct_of
from fsspark.engines.spark.locations import HadoopLocation
from fsspark.engines.spark_types import storable
from fsspark.errors import InputError
from fsspark.options import InputOptions

T = TypeVar("T")
FETCHED_WHOLE = 16 << 20
"""A file up to this size reaches a worker in one piece."""
FILE = "fsspark file"
Split = tuple[str, int, int]
"""A file, and the start and the length of a part that Spark gave to one task."""


def remote_records(engine: SparkEngine, pieces: Sequence[Piece], reader: PieceReader[T]) -> list[Blocks[T]]:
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
    frame: DataFrame = engine.session.read.load([literal(piece.path) for piece in pieces], format, **STRICT, **options)
    return frame


def _by_the_driver(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Files that Spark would pass over in silence."""
    for piece in pieces:
        if piece.size > LARGEST_RECORD:
            raise InputError(f"{piece.path}: Spark does not read files whose names start with _ or a dot. Rename it.")
    fetched = [piece._replace(data=engine.locate(piece.path).read() if piece.size else b"") for piece in pieces]
    tasks = splitting.deal(fetched, splitting.task_count(fetched, engine.cores))
    yield engine.spread(tasks).flat_map(lambda task: reader.read((piece, None) for piece in task))


def _whole_files(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    by_path = engine.share({piece.path: piece for piece in pieces})

    def files(tables: Iterator[pa.Table]) -> Iterator[tuple[Piece, None]]:
        for table in tables:
            for path, content in zip(*table.columns, strict=True):
                yield by_path.value[unquote(path.as_py())]._replace(data=content.as_py()), None

    frame = _load(engine, pieces, "binaryFile").select("_metadata.file_path", "content")
    frame = frame.coalesce(splitting.task_count(pieces, engine.cores))
    yield engine.from_frame(frame, lambda tables: reader.read(files(tables)))


def _columnar(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Spark splits them. It is told only of the columns that are needed, so the others cannot trouble it."""
    alike: dict[Any, list[Piece]] = {}
    for piece in pieces:
        schema = _schema(engine, piece)
        wanted = wanted_columns(schema.names, Reading(piece, reader.options, reader.every_column))
        key = piece.format, tuple(schema.names), StructType([schema[name] for name in wanted]).json()
        alike.setdefault(key, []).append(piece)
    for (format, names, wanted), files in alike.items():
        frame = _load(engine, files, format, schema=StructType.fromJson(json.loads(wanted)))
        frame = frame.selectExpr("*", f"_metadata.file_path AS `{FILE}`")
        yield engine.from_frame(frame, partial(_rows, {piece.path: piece for piece in files}, names, reader))


def _schema(engine: SparkEngine, piece: Piece) -> StructType:
    location = engine.locate(piece.path)
    try:
        if piece.format != "parquet" or not isinstance(location, HadoopLocation):
            return _load(engine, [piece], piece.format).schema
        footer = location.tail(int.from_bytes(location.tail(8)[:4], "little") % LARGEST_RECORD + 8)
        return struct_of(storable(schema_of(pq.ParquetFile(pa.BufferReader(b"PAR1" + footer)))))
    except Exception as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{piece.path}: cannot be read as {piece.format}: {cause} Restore it.") from None


def _rows(by_path: dict[str, Piece], names: Sequence[str], reader: PieceReader[T], tables: Iterator[pa.Table]) -> Any:
    def records() -> Iterator[Records]:
        for table in tables:
            for file in pc.unique(table[FILE]).to_pylist():
                reading = Reading(by_path[unquote(file)], reader.options)
                reading.log.columns.update(names)
                yield reading.batch(table.filter(pc.equal(table[FILE], file)).drop_columns(FILE))

    return reader.work(records())


def _text(engine: SparkEngine, pieces: list[Piece], reader: PieceReader[T]) -> Iterator[Blocks[T]]:
    """Spark cuts at line ends. A first pass finds which of its cuts fall inside a record, and how to mend those."""
    arrays = [piece for piece in pieces if FORMATS[piece.format].read is read_json and _is_array(engine, piece)]
    others = [piece for piece in pieces if piece not in arrays]
    splittable = [piece for piece in others if splitting.can_split_text(piece, reader.options)]
    plans = _plans(engine, splittable, reader.options) if splittable else {}
    split = {path for path, *_ in plans}
    if plans:
        shared, frame = engine.share(plans), _lines(engine, [piece for piece in others if piece.path in split], "\n")

        def mended(tables: Iterator[pa.Table]) -> Iterator[tuple[Piece, Iterable[bytes]]]:
            return (shared.value[place].apply(chunks) for place, chunks in _splits(tables, b"\n"))

        yield engine.from_frame(frame, lambda tables: reader.read(mended(tables)))
    for files, separator in ((arrays, "}"), ([piece for piece in others if piece.path not in split], "\n")):
        if files:
            yield _streams(engine, files, separator, reader)


def _is_array(engine: SparkEngine, piece: Piece) -> bool:
    return is_array(bytes(_lines(engine, [piece], "{").where("start = 0").head()["line"]))  # type: ignore[index]


def _lines(engine: SparkEngine, pieces: Sequence[Piece], separator: str) -> DataFrame:
    place = {"file": "file_path", "start": "file_block_start", "length": "file_block_length"}
    columns = [f"_metadata.{source} AS `{name}`" for name, source in place.items()]
    return _load(engine, pieces, "text", lineSep=separator).selectExpr(*columns, "CAST(value AS BINARY) AS line")


def _splits(tables: Iterator[pa.Table], separator: bytes) -> Iterator[tuple[Split, Iterator[bytes]]]:
    """The bytes of each split, with a separator after every line."""

    def runs() -> Iterator[tuple[Split, bytes]]:
        for table in tables:
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for (file, start, length), lines in groupby(rows, lambda row: row[:3]):
                yield (unquote(file), start, length), separator.join([*(row[3] for row in lines), b""])

    return ((place, (data for _, data in chunks)) for place, chunks in groupby(runs(), lambda run: run[0]))


def _plans(engine: SparkEngine, pieces: list[Piece], options: InputOptions) -> dict[Split, splitting.SplitRepair]:
    by_path = {piece.path: piece for piece in pieces}

    def outlines(tables: Iterator[pa.Table]) -> Iterator[tuple[Split, splitting.Outline]]:
        for place, chunks in _splits(tables, b"\n"):
            yield place, splitting.outline(chunks, Reading(by_path[place[0]], options), first=place[1] == 0)

    found = sorted(engine.from_frame(_lines(engine, pieces, "\n"), outlines).collect(), key=lambda pair: pair[0])
    plans: dict[Split, splitting.SplitRepair] = {}
    for path, parts in groupby(found, lambda pair: pair[0][0]):
        places, shapes = zip(*parts, strict=True)
        plans.update(zip(places, splitting.split_repairs(by_path[path], shapes, options), strict=False))
    return plans


def _streams(engine: SparkEngine, pieces: list[Piece], separator: str, reader: PieceReader[T]) -> Blocks[T]:
    """Whole files, each in order in one task."""
    by_path, mark, frame = (
        {piece.path: piece for piece in pieces},
        separator.encode(),
        _lines(engine, pieces, separator),
    )
    if not all(piece.compression for piece in pieces):  # Spark never splits a gzipped file
        frame = frame.selectExpr("*", "monotonically_increasing_id() AS serial").repartition(2 * len(pieces), "file")
        frame = frame.sortWithinPartitions("file", "start", "serial").drop("serial")

    def exactly(piece: Piece, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Without the last separator, unless the file's size shows that it was there."""
        size = 0
        for chunk in chunks:
            yield mark * bool(size) + chunk[:-1]
            size += len(chunk)
        yield mark * (size == piece.size and not piece.compression)

    def files(tables: Iterator[pa.Table]) -> Iterator[tuple[Piece, Iterable[bytes]]]:
        for path, splits in groupby(_splits(tables, mark), lambda split: split[0][0]):
            yield by_path[path], exactly(by_path[path], (chunk for _, chunks in splits for chunk in chunks))

    return engine.from_frame(frame, lambda tables: reader.read(files(tables)))
