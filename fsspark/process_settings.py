"""Settings of the whole process that a call must change for a while, and then put back."""

import csv
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from threadpoolctl import threadpool_limits


class SharedSetting:
    """A context that threads share: the first to come enters it, and the last to go leaves it.

    If each saved and restored the setting for itself, one could restore what another had set.
    """

    def __init__(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        self._context = context
        self._lock = threading.RLock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._entered = self._context()
                self._entered.__enter__()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._entered.__exit__(None, None, None)


@contextmanager
def _field_limit(most: int) -> Iterator[None]:
    """Raise the `csv` module's limit on a field to `most` characters, and restore it afterwards."""
    previous_limit = csv.field_size_limit(most)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def csv_field_limit(most: int) -> SharedSetting:
    """Return a context in which the `csv` module reads fields of up to `most` characters."""
    return SharedSetting(lambda: _field_limit(most))


WARNING_FILTERS = SharedSetting(warnings.catch_warnings)
"""A context that undoes whatever is done to the warning filters within it, by us or by a library, in any thread."""


ONE_BLAS_THREAD = SharedSetting(lambda: threadpool_limits(1, "blas"))
"""A context with one BLAS thread, for a long series of small products, between which idle threads would spin."""
