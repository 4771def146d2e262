"""The bytes and lines of a piece, in bounded memory."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from fsspark.readers.records import LARGEST_RECORD, Reading

CHUNK = 1 << 20


def chunks_of(reading: Reading, whole: bool = False) -> Iterator[bytes]:
    """The bytes of a local piece, or of its whole file, unzipped."""
    piece = reading.piece
    left = float("inf") if whole or piece.stop is None else piece.stop - piece.start
    try:
        with open(piece.path, "rb", buffering=0) if piece.data is None else io.BytesIO(piece.data) as file:
            if piece.start and not whole:
                file.seek(int(piece.start))
            source: Any = gzip.GzipFile(fileobj=file) if piece.gzipped else file
            while chunk := source.read(int(min(CHUNK, left, CHUNK if piece.gzipped else piece.size + 4096))):
                left -= len(chunk)
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise reading.refuse(None, f"cannot be read: {error}. Restore or remove the file.") from None


class _Raw(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = iter(chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._rest = memoryview(chunk)
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def decoded(chunks: Iterable[bytes], reading: Reading) -> io.TextIOWrapper:
    """Text with its line ends untouched."""
    return io.TextIOWrapper(io.BufferedReader(_Raw(chunks), 1 << 16), reading.options.encoding, newline="")


def short_lines(chunks: Iterable[bytes], reading: Reading) -> Iterator[bytes]:
    """The same bytes, but a line past the limit is refused before it is held."""
    run = 0
    for chunk in chunks:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        run = run + len(chunk) if end < 0 else len(chunk) - end
        if run > LARGEST_RECORD:
            raise reading.too_large(None)
        yield chunk


def numbered_lines(chunks: Iterable[bytes], reading: Reading) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers in the file."""
    number = reading.piece.line
    try:
        for number, line in enumerate(decoded(short_lines(chunks, reading), reading), reading.piece.line + 1):
            if line := line.removeprefix("\ufeff").rstrip():
                yield number, line
    except UnicodeError as error:
        raise reading.undecodable(error, number) from None
