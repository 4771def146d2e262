"""Giving back cached blocks and broadcasts as soon as nothing of ours needs them."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

Releases = SimpleQueue[tuple[Callable[[], Any], threading.Event]]


class Lease:
    """Calls `release` once it is dropped. A copy that is sent to a worker is None."""

    def __init__(self, release: Callable[[], Any]) -> None:
        weakref.finalize(self, _ask, _releases(), release, os.getpid()).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def _ask(releases: Releases, release: Callable[[], Any], process: int) -> None:
    """Have another thread make the release, over its own connection: the collector may interrupt a call to the JVM."""
    if os.getpid() == process:
        releases.put((release, done := threading.Event()))
        done.wait(1)


@cache
def _releases() -> Releases:
    """Return the queue of releases to make. The first call starts the thread that serves it."""
    releases: Releases = SimpleQueue()

    def serve() -> None:
        """Make each release in the queue, and signal when it is done."""
        while True:
            release, done = releases.get()
            with suppress(Exception):  # the session has stopped, and everything with it
                release()
            del release
            done.set()

    threading.Thread(target=serve, name="fsspark-release", daemon=True).start()
    return releases
