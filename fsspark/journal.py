"""What a run has to say while it works: stages, progress, notes and warnings.

Library code calls the functions here. The command line shows them; a Python caller gets ordinary warnings.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_respell: ContextVar[Callable[[str], str] | None] = ContextVar("respell", default=None)
_stage: ContextVar[str] = ContextVar("stage", default="Working")


class FsSparkWarning(UserWarning):
    """The category of warnings about something in the data or the options that the user should know of.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", fsspark.FsSparkWarning)
    ...     everything = fsspark.select(corpus, "chi2", k=500)
    >>> print(caught[0].message)
    Asked for 500 features, but there are only 14: all are kept.
    """


class TooFewFeaturesWarning(FsSparkWarning):
    """More features were asked for than there are."""


class Listener:
    """Receives a run's news. This one passes on warnings and ignores the rest."""

    def begin(self, stage: str) -> None:
        """Take note that a stage has begun."""

    def end(self) -> None:
        """Take note that the innermost stage has ended."""

    def run_named(self, id: str) -> None:
        """Take note of the id that the run has been given."""

    def advance(self, done: float, total: float | None, detail: str) -> None:
        """Take note of the current stage's progress. `total` is None where it is not known."""

    def note(self, message: str) -> None:
        """Take note of a remark that needs no action."""

    def warn(self, message: str, category: type[FsSparkWarning]) -> None:
        """Issue a Python warning, which names options as the caller's interface does."""
        warnings.warn((_respell.get() or str)(message), category, stacklevel=4)


class Journal:
    """The warnings and timings of one run, for its manifest."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self.timings: dict[str, float] = {}
        self.muted = False


_active: ContextVar[Journal | None] = ContextVar("journal", default=None)


def _current() -> Journal:
    """Return the journal that is recording, or else a new one that nothing keeps."""
    return _active.get() or Journal(Listener())


@contextmanager
def recording(listener: Listener | None = None) -> Iterator[Journal]:
    """Keep a new journal, which reports to `listener` or else to the current one."""
    journal = Journal(listener or _current().listener)
    token = _active.set(journal)
    try:
        yield journal
    finally:
        _active.reset(token)


@contextmanager
def spelling(respell: Callable[[str], str], errors: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Rewrite warnings and these errors with `respell`, so that they name options as the user's interface does.

    Where one interface calls another, the outer one's spelling holds.
    """
    if _respell.get() is not None:
        yield
        return
    token = _respell.set(respell)
    try:
        yield
    except errors as error:
        error.args = (respell(str(error)),)
        raise
    finally:
        _respell.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Report a named stage of the work to the listener, and add its time to the journal."""
    journal = _current()
    start = time.perf_counter()
    journal.listener.begin(name)
    token = _stage.set(name)
    try:
        yield
    finally:
        _stage.reset(token)
        journal.timings[name] = round(journal.timings.get(name, 0) + time.perf_counter() - start, 3)
        journal.listener.end()


def current_stage() -> str:
    """Return the name of the innermost stage."""
    return _stage.get()


def run_named(id: str) -> None:
    """Tell the listener the id that the run has been given."""
    _current().listener.run_named(id)


@contextmanager
def repeating() -> Iterator[None]:
    """Drop notes and warnings during work on a part of data that has been checked whole, since they would repeat."""
    journal = _current()
    token = _active.set(journal)
    was_muted = journal.muted
    journal.muted = True
    try:
        yield
    finally:
        journal.muted = was_muted
        _active.reset(token)


def advance(done: float, total: float | None, detail: str = "") -> None:
    """Report the progress of the current stage. `total` is None where it is not known."""
    _current().listener.advance(done, total, detail)


def note(message: str) -> None:
    """Record a note and pass it to the listener, unless the run has had it already."""
    journal = _current()
    if message not in journal.notes and not journal.muted:
        journal.notes.append(message)
        journal.listener.note(message)


def warn(message: str, first: bool = False, category: type[FsSparkWarning] = FsSparkWarning) -> None:
    """Record a warning and pass it to the listener, unless the run has had it already.

    `first` is for what should stop a reader: it stands before the other warnings.
    """
    journal = _current()
    if message not in journal.warnings and not journal.muted:
        journal.warnings.insert(0 if first else len(journal.warnings), message)
        journal.listener.warn(message, category)
