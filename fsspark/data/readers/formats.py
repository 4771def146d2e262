"""The table of formats, and the seam between them and the steps: pieces in, records out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, NamedTuple, TypeVar

from fsspark.data.readers.arff_tables import read_arff
from fsspark.data.readers.columnar import read_orc, read_parquet
from fsspark.data.readers.delimited import read_delimited
from fsspark.data.readers.fasttext import read_fasttext
from fsspark.data.readers.folders import read_documents
from fsspark.data.readers.json_records import read_json
from fsspark.data.readers.libsvm import read_libsvm
from fsspark.data.readers.streams import chunks_of
from fsspark.data.readers.workbooks import read_workbook
from fsspark.data.records import Piece, Reading, Records, compression_of
from fsspark.errors import InputError, listing
from fsspark.options import InputOptions

T = TypeVar("T")
Opened = tuple[Piece, Iterable[bytes] | None]
"""A piece with its bytes, or with None if the reader is to open it."""


class Format(NamedTuple):
    """A format of files: its suffixes, its reader, and how it can be split."""

    suffixes: tuple[str, ...]
    read: Callable[[Iterable[bytes], Reading], Iterator[Records]]
    splits: str | None = None
    """Where one file can be cut among tasks: at `lines`, at `fields` (lines outside quotes), or at `rows`."""
    starts: bytes | None = None
    """How a file of this format starts, where its name does not tell."""
    options: tuple[str, ...] = ()
    """Which of FORMAT_OPTIONS it reads."""


_OF_FIELDS = ("delimiter", "quote", "escape", "columns")
_OF_SHEETS = ("sheet", "columns")
FORMAT_OPTIONS = {*_OF_FIELDS, *_OF_SHEETS}
FORMATS = {
    "csv": Format((".csv", ".data"), read_delimited, "fields", options=_OF_FIELDS),
    "tsv": Format((".tsv", ".tab"), read_delimited, "fields", options=_OF_FIELDS),
    "jsonl": Format((".jsonl", ".ndjson"), read_json, "lines"),
    "json": Format((".json",), read_json, "lines"),
    "libsvm": Format((".libsvm", ".svm", ".svmlight"), read_libsvm, "lines"),
    "fasttext": Format((), read_fasttext, "lines", b"__label__"),
    "parquet": Format((".parquet", ".parq", ".pq"), read_parquet, "rows"),
    "orc": Format((".orc",), read_orc, "rows"),
    "arff": Format((".arff",), read_arff),
    "xlsx": Format((".xlsx", ".xlsm"), read_workbook, options=_OF_SHEETS),
    "xls": Format((".xls",), read_workbook, options=_OF_SHEETS),
    "folders": Format((), lambda chunks, reading: read_documents([(chunks, reading)])),
}


def format_of(path: str) -> str | None:
    """Return the format that the file's name implies, ignoring the suffix of an archive, or None."""
    stem, dot, suffix = path.lower().removesuffix(compression_of(path) or "").rpartition("/")[2].rpartition(".")
    return next((name for name, format in FORMATS.items() if stem and dot + suffix in format.suffixes), None)


def check_format(name: str | None) -> None:
    """Raise if --format names no known format."""
    if name not in (None, "catalog", *FORMATS):
        raise InputError(f"--format cannot be {name!r}: use one of {listing([*FORMATS, 'catalog'], 99)}.")


def read_pieces(
    pieces: Iterable[Opened],
    options: InputOptions,
    every_column: bool = False,
    by_file: bool = False,
    floats: bool = True,
) -> Iterator[Records]:
    """Yield the pieces' records. `by_file` keeps each batch to one file; otherwise class folders share batches."""
    readings = ((chunks, Reading(piece, options, every_column, floats)) for piece, chunks in pieces)
    files = ((chunks_of(reading) if chunks is None else chunks, reading) for chunks, reading in readings)
    for shares_batches, run in groupby(files, lambda file: file[1].piece.format == "folders" and not by_file):
        if shares_batches:
            yield from read_documents(run)
        else:
            yield from (
                records for chunks, reading in run for records in FORMATS[reading.piece.format].read(chunks, reading)
            )


@dataclass(frozen=True)
class PieceReader(Generic[T]):
    """How a task reads its pieces, and the work that it does on their records."""

    work: Callable[[Iterator[Records]], Iterable[T]]
    options: InputOptions
    every_column: bool = False
    by_file: bool = False
    floats: bool = True
    """If false, a format that knows a table's column to be of floats may leave its cells empty."""

    def records(self, pieces: Iterable[Opened]) -> Iterator[Records]:
        """Return the records of these pieces, in batches."""
        return read_pieces(pieces, self.options, self.every_column, self.by_file, self.floats)

    def read(self, pieces: Iterable[Opened]) -> Iterable[T]:
        """Return what `work` makes of the records of these pieces."""
        return self.work(self.records(pieces))
