"""Blocks that pass between the processes of one machine, pickled into a temporary file that has no name.

The operating system keeps the file in memory while there is room, and nothing is left of it however the process ends.
"""

import multiprocessing
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

Place = tuple[int, int]


class Spool:
    """Workers append blocks, and the driver or any later worker reads them by their place."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fsspark-", buffering=0)  # noqa: SIM115
        self._end = multiprocessing.Value("q", 0)
        weakref.finalize(self, self._file.close)

    def put(self, block: Any) -> Place:
        data = memoryview(pickle.dumps(block, 5))
        with self._end.get_lock():
            start = self._end.value
            self._end.value += len(data)
        written = 0
        while written < len(data):
            written += os.pwrite(self._file.fileno(), data[written:], start + written)
        return start, len(data)

    def get(self, places: Iterable[Place]) -> Iterator[Any]:
        return (pickle.loads(self._read(start, start + size)) for start, size in places)

    def _read(self, start: int, end: int) -> bytes:
        """One call reads less than 2 GB."""
        pieces = (os.pread(self._file.fileno(), min(end - at, 1 << 30), at) for at in range(start, end, 1 << 30))
        return b"".join(pieces)
