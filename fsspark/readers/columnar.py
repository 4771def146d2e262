"""Parquet and ORC files that an executor can open itself, which saves passing the text through the JVM."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from fsspark.readers.layout import Layout
from fsspark.readers.records import BATCH_BYTES, Reading, Records

BATCH_CELLS = 4_000_000


def read_columnar(reading: Reading) -> Iterator[Records]:
    piece = reading.piece
    try:
        with pa.OSFile(piece.path) if piece.data is None else pa.BufferReader(piece.data) as source:
            for batch in (_parquet if piece.format == "parquet" else _orc)(source, reading):
                yield reading.batch(pa.Table.from_batches([batch]))
    except (pa.ArrowException, OSError) as error:
        raise reading.refuse(None, f"cannot be read as {piece.format}: {error} Restore it, or pass --format.") from None


def _wanted(names: list[str], reading: Reading) -> list[str]:
    given = [name for name, _ in reading.piece.columns if name not in names]
    needed = set(Layout.of(names + given, reading.options, reading.piece.path).columns())
    reading.audit.columns.update(names)
    return names if reading.every_column else [name for name in names if name in needed]


def _share(count: int, reading: Reading) -> range:
    return range(int(count * reading.piece.start), int(count * (reading.piece.stop or 1)))


def _parquet(source: pa.NativeFile, reading: Reading) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
    columns, rows = _wanted(file.schema_arrow.names, reading), _share(file.metadata.num_rows, reading)
    at = 0
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        start, at = at, at + group.num_rows
        if max(start, rows.start) >= min(at, rows.stop):
            continue
        by_bytes = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        # Repeated text is stored once, so the stored size can understate a batch's size many times over.
        size = BATCH_CELLS // max(len(columns), 1) if reading.options.table else min(by_bytes, 4096)
        for batch in file.iter_batches(max(size, 1), [number], columns, use_threads=False):
            if start + len(batch) > rows.start:
                yield batch[max(rows.start - start, 0) : rows.stop - start]
            start += len(batch)
            if start >= rows.stop:
                return


def _orc(source: pa.NativeFile, reading: Reading) -> Iterator[pa.RecordBatch]:
    from pyarrow.orc import ORCFile

    file = ORCFile(source)
    columns = _wanted(file.schema.names, reading)
    for number in _share(file.nstripes, reading):
        stripe = file.read_stripe(number, columns)
        step = max(BATCH_BYTES * len(stripe) // max(stripe.nbytes, 1), 1)
        yield from (stripe[start : start + step] for start in range(0, len(stripe), step))
