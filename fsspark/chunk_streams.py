"""A stream of chunks of bytes, as a file that can be read once."""

import io
from collections.abc import Iterable
from typing import Any


class _Raw(io.RawIOBase):
    """A raw binary stream over an iterable of chunks."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        """Return True, as `io` asks of a stream that can be read."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Copy the next bytes into the buffer, and return their number, which is 0 at the end."""
        while not self._rest:
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._rest = memoryview(chunk)
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


def as_file(chunks: Iterable[bytes]) -> io.BufferedReader:
    """Return a file that reads the chunks in turn, once."""
    return io.BufferedReader(_Raw(chunks), 1 << 16)
