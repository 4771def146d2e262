"""The seam between formats and jobs: pieces in, records out."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from fsspark.options import Options
from fsspark.readers.columnar import read_columnar
from fsspark.readers.delimited import read_delimited
from fsspark.readers.folders import read_documents
from fsspark.readers.json_records import read_json
from fsspark.readers.libsvm import read_libsvm
from fsspark.readers.records import Piece, Reading, Records
from fsspark.readers.streams import chunks_of

COLUMNAR = ("parquet", "orc")
STREAMED: dict[str, Callable[[Iterable[bytes], Reading], Iterator[Records]]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json,
    "json": read_json,
    "libsvm": read_libsvm,
}


def read_pieces(
    pieces: Iterable[tuple[Piece, Iterable[bytes] | None]],
    options: Options,
    every_column: bool = False,
    by_file: bool = False,
) -> Iterator[Records]:
    """Records of pieces, each with its bytes or None to open it here. `by_file` keeps each batch to one file."""
    readings = ((chunks, Reading(piece, options, every_column)) for piece, chunks in pieces)
    opened = ((chunks_of(reading) if chunks is None else chunks, reading) for chunks, reading in readings)
    for (kind, _), files in groupby(opened, lambda file: (file[1].piece.format, by_file and file[1].piece.path)):
        if kind == "folders":
            yield from read_documents(files)
            continue
        for chunks, reading in files:
            yield from read_columnar(reading) if kind in COLUMNAR else STREAMED[kind](chunks, reading)
