"""A folder for each class, and a file for each document."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from fsspark.data.readers.streams import whole_file
from fsspark.data.records import BATCH_BYTES, LARGEST_RECORD, Reading, ReadLog, Records
from fsspark.maths.arrays import gathered


def read_documents(files: Iterable[tuple[Iterable[bytes], Reading]]) -> Iterator[Records]:
    """Return the files as records, one document each. Many files share a batch, which is named after the last."""
    rows = ((reading.piece.path, reading.piece.columns[0][1], _text(chunks, reading)) for chunks, reading in files)
    return map(_batch, gathered(rows, lambda row: len(row[2]) + 100, BATCH_BYTES))


def _text(chunks: Iterable[bytes], reading: Reading) -> str:
    """Return the whole text of one document's file."""
    data = whole_file(chunks, reading, LARGEST_RECORD)
    try:
        return data.decode(reading.options.encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise reading.undecodable(error, 0) from None


def _batch(rows: list[tuple[str, str | None, str]]) -> Records:
    """Return rows of a path, a label and a text as records, under the name of the last file."""
    columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return Records(pa.table(columns, names=["file", "label", "text"]), rows[-1][0], ReadLog())
