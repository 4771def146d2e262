"""Blocks that pass between the processes of one machine, pickled into a temporary file that has no name.

The operating system keeps the file in memory while there is room, and nothing is left of it however the process ends.
"""

import mmap
import multiprocessing
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from fsspark.engines.machine import can_fork
from fsspark.errors import writing_to

Place = tuple[int, int]


def _writing() -> AbstractContextManager[None]:
    """Return a context in which a full or forbidden temporary folder raises an error that names it."""
    return writing_to(f"the temporary folder {tempfile.gettempdir()}", "name another with TMPDIR")


class Spool:
    """Workers append blocks, and the driver or any later worker reads them by their place."""

    def __init__(self) -> None:
        with _writing():
            self._file = tempfile.TemporaryFile(prefix="fsspark-", buffering=0)  # noqa: SIM115
        self._end = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._lock = multiprocessing.get_context("fork").Lock() if can_fork() else threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, block: Any) -> Place:
        """Append the block, and return its place: the first byte and the length."""
        data = memoryview(pickle.dumps(block, 5))
        with self._lock:
            start = self._end[0]
            self._end[0] += len(data)
        written = 0
        with _writing():
            while written < len(data):
                written += self._write(data[written:], start + written)
        return start, len(data)

    def get(self, places: Iterable[Place]) -> Iterator[Any]:
        """Return the blocks at these places, each read when it is needed."""
        return (pickle.loads(self._read(start, start + size)) for start, size in places)

    def _write(self, data: memoryview, at: int) -> int:
        """Write as much of the data as one call will at this position, and return the number of bytes written."""
        if can_fork():
            return os.pwrite(self._file.fileno(), data, at)
        with self._lock:
            self._file.seek(at)
            return self._file.write(data)

    def _read(self, start: int, end: int) -> bytes:
        """Return the bytes from `start` to `end`, in parts, since one call reads less than 2 GB."""
        return b"".join(self._read_some(at, min(end - at, 1 << 30)) for at in range(start, end, 1 << 30))

    def _read_some(self, at: int, size: int) -> bytes:
        """Return `size` bytes from this position."""
        if can_fork():
            return os.pread(self._file.fileno(), size, at)
        with self._lock:
            self._file.seek(at)
            return self._file.read(size)
