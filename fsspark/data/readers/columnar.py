"""Parquet and ORC files, which a worker opens itself. That saves passing the text through a JVM."""

from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsspark.data.layout import Layout
from fsspark.data.readers.streams import file_of, whole_file
from fsspark.data.records import BATCH_BYTES, Reading, Records
from fsspark.data.typed_cells import is_categorical
from fsspark.maths.arrays import spans

BATCH_CELLS = 4_000_000
COLUMNS_AT_ONCE = 128
SHORT_GROUP = 4096
LARGE_DICTIONARY = 2048
LARGEST_UNPACKED = 1 << 30


def read_parquet(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the records of a piece of a Parquet file, in batches."""
    return _read(_parquet, chunks, reading)


def read_orc(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the records of a piece of an ORC file, in batches."""
    return _read(_orc, chunks, reading)


def _read(
    tables: Callable[[pa.NativeFile, Reading], Iterator[pa.Table]], chunks: Iterable[bytes], reading: Reading
) -> Iterator[Records]:
    """Open the piece, unpacking it if need be, and yield as records what `tables` reads from it."""
    piece = reading.piece
    unpacked = pa.BufferReader(whole_file(chunks, reading, LARGEST_UNPACKED)) if piece.compression else None
    try:
        with file_of(reading) as source:
            yield from map(reading.batch, tables(source if unpacked is None else unpacked, reading))
    except (pa.ArrowException, OSError) as error:
        raise reading.refuse(None, f"cannot be read as {piece.format}: {error} Restore it, or pass --format.") from None


def wanted_columns(names: list[str], reading: Reading) -> list[str]:
    """Return which of a file's columns must be read, and note all their names in the log."""
    path_columns = [name for name, _ in reading.piece.columns if name not in names]
    needed_columns = set(Layout.of(names + path_columns, reading.options, reading.piece.path).sources(names))
    reading.log.columns.update(names)
    return names if reading.every_column else [name for name in names if name in needed_columns]


def _share(count: int, reading: Reading) -> range:
    """Return which of a file's `count` rows or stripes belong to this piece."""
    return range(int(count * reading.piece.start), int(count * (reading.piece.stop or 1)))


def schema_of(file: pq.ParquetFile) -> pa.Schema:
    """Return the file's schema with Spark's INT96 times in UTC.

    They are instants, which Arrow would take for times without a zone.
    """
    schema = file.schema_arrow
    parquet_schema = file.schema
    if not any(pa.types.is_timestamp(kind) for kind in schema.types):
        return schema
    instants = {
        column.path
        for column in map(parquet_schema.column, range(len(parquet_schema)))
        if column.physical_type == "INT96"
    }
    return pa.schema(
        [field.with_type(pa.timestamp("us", "UTC")) if field.name in instants else field for field in schema]
    )


def categories_in(file: pq.ParquetFile) -> set[str]:
    """Return the columns that were written as categories. Arrow itself reads back only string columns as such."""
    encoded_schema = (file.metadata.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(b64decode(encoded_schema))) if encoded_schema else pa.schema([])
    return {field.name for field in schema if is_categorical(field.type)}


def _float_features(schema: pa.Schema, columns: list[str], reading: Reading) -> list[str]:
    """Return the features of floats, which need not be read.

    The list is empty if they are all that is read, since a batch without columns would forget its rows.
    """
    features = set(Layout.of(schema.names, reading.options, reading.piece.path, fixed=False).content)
    floats = [field.name for field in schema if pa.types.is_floating(field.type) and field.name in features]
    return floats if len(floats) < len(columns) else []


def _parquet(source: pa.NativeFile, reading: Reading) -> Iterator[pa.Table]:
    """Yield the piece's rows of a Parquet file, as tables of the wanted columns."""
    settings = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
    file = pq.ParquetFile(source, buffer_size=4096, pre_buffer=False, **settings)  # each column has such a buffer
    schema = schema_of(file)
    columns = wanted_columns(schema.names, reading)
    rows = _share(file.metadata.num_rows, reading)
    categorical = categories_in(file)
    zoned_fields = [field for field in schema if field.type == pa.timestamp("us", "UTC") and field.name in columns]
    unread_columns = [] if reading.floats or categorical else _float_features(schema, columns, reading)
    rows_before = 0
    rows_done = rows.start
    columns = columns if not unread_columns else sorted({*columns} - {*unread_columns})
    if dictionary_columns := _stored_once(file, schema, columns):
        file = pq.ParquetFile(
            source,
            metadata=file.metadata,
            read_dictionary=dictionary_columns,
            buffer_size=4096,
            pre_buffer=False,
            **settings,
        )
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        group_rows = range(max(rows.start - rows_before, 0), min(rows.stop - rows_before, group.num_rows))
        rows_before += group.num_rows
        if not group_rows:
            continue
        by_bytes = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        size = (
            min(max(BATCH_CELLS // max(len(columns) + len(unread_columns), 1), 1024), 32 * by_bytes)
            if reading.options.table
            else min(by_bytes, 4096)
        )
        for batch in _spelt_out(_batches(file, number, columns, group_rows, max(size, 1)), dictionary_columns):
            table = pa.Table.from_batches([batch])
            for field in zoned_fields:
                table = table.set_column(
                    table.column_names.index(field.name), field, table[field.name].cast(field.type)
                )
            if unread_columns:
                null_columns = [pa.nulls(len(table), pa.float64())] * len(unread_columns)
                table = pa.table(table.columns + null_columns, names=table.column_names + unread_columns)
            reading.found_at(range(rows_done + 1, rows_done + 1 + len(table)), "row")
            reading.log.categorical |= categorical
            rows_done += len(table)
            yield table


def _stored_once(file: pq.ParquetFile, schema: pa.Schema, columns: list[str]) -> list[str]:
    """Return the columns of text that have a large dictionary and little else. Their size says nothing of a batch's."""
    texts = {field.name for field in schema if field.type in (pa.string(), pa.large_string())}.intersection(columns)
    places = [at for at in range(file.metadata.num_columns if texts else 0) if file.schema.column(at).path in texts]
    paths = set()
    for group in map(file.metadata.row_group, range(file.num_row_groups if places else 0)):
        for chunk in map(group.column, places):
            if chunk.has_dictionary_page:
                indices = chunk.total_compressed_size - (chunk.data_page_offset - chunk.dictionary_page_offset)
                if indices < 4 * group.num_rows + 1024 and chunk.total_uncompressed_size - indices > LARGE_DICTIONARY:
                    paths.add(chunk.path_in_schema)
    return sorted(paths)


def _spelt_out(batches: Iterable[pa.RecordBatch], dictionary_columns: list[str]) -> Iterator[pa.RecordBatch]:
    """Yield the batches with strings in place of these columns' dictionaries, a few rows at a time."""
    for batch in batches:
        if not dictionary_columns:
            yield batch
            continue
        lengths = (pc.binary_length(batch[name].dictionary).take(batch[name].indices) for name in dictionary_columns)
        for rows in spans(
            np.sum([column_lengths.fill_null(0).to_numpy() for column_lengths in lengths], axis=0), 4 * BATCH_BYTES
        ):
            columns = zip(batch.schema.names, batch[rows].columns, strict=True)
            arrays = [column.dictionary_decode() if name in dictionary_columns else column for name, column in columns]
            yield pa.record_batch(arrays, names=batch.schema.names, metadata=batch.schema.metadata)


def _batches(file: pq.ParquetFile, group: int, columns: list[str], rows: range, size: int) -> Iterator[pa.RecordBatch]:
    """Yield these rows of a row group.

    The reader of a column takes more memory than a short column does, so short columns are read a few at a time.
    """
    if len(columns) > COLUMNS_AT_ONCE and file.metadata.row_group(group).num_rows <= SHORT_GROUP:
        places = pa.array(rows)  # a slice would hold on to the other rows
        parts = [
            file.read_row_group(group, columns[start : start + COLUMNS_AT_ONCE], use_threads=False).take(places)
            for start in range(0, len(columns), COLUMNS_AT_ONCE)
        ]
        schema = pa.schema([field for part in parts for field in part.schema])
        table = pa.table([column for part in parts for column in part.columns], schema)
        del parts
        yield from table.to_batches()
        return
    start = 0
    for batch in file.iter_batches(size, [group], columns, use_threads=False):
        if start + len(batch) > rows.start:
            yield batch[max(rows.start - start, 0) : rows.stop - start]
        start += len(batch)
        if start >= rows.stop:
            return


def _orc(source: pa.NativeFile, reading: Reading) -> Iterator[pa.Table]:
    """Yield the piece's stripes, which are ORC's groups of rows, as tables of the wanted columns."""
    from pyarrow.orc import ORCFile

    file = ORCFile(source)
    columns = wanted_columns(file.schema.names, reading)
    for number in _share(file.nstripes, reading):
        stripe = pa.Table.from_batches([file.read_stripe(number, columns)])
        step = max(BATCH_BYTES * len(stripe) // max(stripe.nbytes, 1), 1)
        yield from (stripe[start : start + step] for start in range(0, len(stripe), step))
