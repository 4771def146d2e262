"""The bytes and lines of a piece, unpacked, in bounded memory."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from fsspark.chunk_streams import as_file
from fsspark.data.records import LARGEST_RECORD, Reading
from fsspark.files import opened

CHUNK = 1 << 20
MOST_RATIO = 500
SURELY_FINE = 256 << 20
"""An archive may unpack to MOST_RATIO times its size, or to SURELY_FINE bytes if that is more."""
FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, RuntimeError)


def data_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return the files in a zip archive that are not hidden."""
    hidden = (".", "__MACOSX")
    files = (member for member in archive.infolist() if not member.is_dir())
    return [member for member in files if not any(part.startswith(hidden) for part in member.filename.split("/"))]


def _only_member(file: Any, reading: Reading) -> Any:
    """Open the one data file in a zip archive. An archive with more or fewer is refused."""
    archive = zipfile.ZipFile(file)
    if len(members := data_members(archive)) != 1:
        raise reading.refuse(
            None, f"the archive holds {len(members):,} files, not one. Unpack it, and give the folder."
        )
    check_unpacked(members[0].file_size, reading)
    return archive.open(members[0])


UNPACKERS: dict[str | None, Callable[[Any, Reading], Any]] = {
    None: lambda file, _: file,
    ".gz": lambda file, _: gzip.GzipFile(fileobj=file, mode="rb"),
    ".bz2": lambda file, _: bz2.BZ2File(file),
    ".xz": lambda file, _: lzma.LZMAFile(file),  # noqa: SIM115
    ".zst": lambda file, _: pa.CompressedInputStream(file, "zstd"),
    ".zip": _only_member,
}


def check_unpacked(size: int, reading: Reading) -> None:
    """Raise if so many unpacked bytes are too many for an archive of the piece's size."""
    if size > max(MOST_RATIO * reading.piece.size, SURELY_FINE):
        problem = (
            f"it unpacks to over {MOST_RATIO} times its size, which is the limit. If it is sound, unpack it first."
        )
        raise reading.refuse(None, problem)


@contextmanager
def file_of(reading: Reading) -> Iterator[pa.NativeFile]:
    """Yield the piece's file, or the content that it holds, open for random access."""
    piece = reading.piece
    try:
        with opened(piece.path) if piece.data is None else pa.BufferReader(piece.data) as file:
            yield file
    except FileNotFoundError:
        raise reading.refuse(None, "a worker cannot find it. Put it where every worker can read it.") from None


def chunks_of(reading: Reading, whole: bool = False) -> Iterator[bytes]:
    """Yield the bytes of a piece, or of its whole file."""
    piece = reading.piece
    bytes_read = 0
    bytes_wanted = float("inf") if whole or piece.stop is None else piece.stop - piece.start
    chunk_size = CHUNK if piece.compression else min(CHUNK, piece.size + 4096)
    try:
        with file_of(reading) as file:
            if piece.start and not whole:
                file.seek(int(piece.start))
            source = UNPACKERS[piece.compression](file, reading)
            while chunk := source.read(int(min(chunk_size, bytes_wanted - bytes_read))):
                bytes_read += len(chunk)
                check_unpacked(bytes_read, reading)
                yield chunk
    except FAULTS as error:
        raise reading.refuse(None, f"cannot be read: {error}. Restore or remove the file.") from None


def whole_file(chunks: Iterable[bytes], reading: Reading, limit: int) -> bytes:
    """Return all the bytes, for a format that cannot be streamed. A file over `limit` is refused."""
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limit:
            raise reading.refuse(None, f"the file is over the limit of {limit >> 20:,} MB for its format. Split it.")
    return bytes(data)


def decoded(chunks: Iterable[bytes], reading: Reading) -> io.TextIOWrapper:
    """Return the bytes as a stream of text, with its line ends untouched."""
    return io.TextIOWrapper(as_file(chunks), reading.options.encoding, newline="")


def short_lines(chunks: Iterable[bytes], reading: Reading) -> Iterator[bytes]:
    """Yield the chunks, but refuse a line past the limit before it is held, and a file of a binary format."""
    run = 0
    for number, chunk in enumerate(chunks):
        if number == 0 and not reading.piece.start:
            _check_signature(chunk, reading)
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        run = run + len(chunk) if end < 0 else len(chunk) - end
        if run > LARGEST_RECORD:
            raise reading.too_large(None)
        yield chunk


SIGNATURES = {
    b"PK\x03\x04": "this is an Excel workbook, or a zip archive. Pass --format xlsx, or end its name in .zip.",
    b"\xd0\xcf\x11\xe0": "this is an Excel workbook. Pass --format xlsx.",
    b"PAR1\x15": "this is a Parquet file. Pass --format parquet.",
    b"\x1f\x8b": "this is a gzip archive. End its name in .gz.",
}


def _check_signature(start: bytes, reading: Reading) -> None:
    """Raise if the first bytes are those of a known binary format."""
    for signature, problem in SIGNATURES.items():
        if start.startswith(signature):
            raise reading.refuse(None, problem)


def numbered_lines(chunks: Iterable[bytes], reading: Reading) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, with their numbers in the file."""
    number = reading.piece.line
    try:
        for number, line in enumerate(decoded(short_lines(chunks, reading), reading), reading.piece.line + 1):
            if line := line.removeprefix("\ufeff").rstrip():
                yield number, line
    except UnicodeError as error:
        raise reading.undecodable(error, number) from None
