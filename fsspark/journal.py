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
    """Something in the data or the options that the user should know of."""


class TooFewFeaturesWarning(FsSparkWarning):
    """More features were asked for than there are."""


class Listener:
    """Receives a run's news. This one passes on warnings and ignores the rest."""

    def begin(self, stage: str) -> None: ...

    def end(self) -> None: ...

    def run_named(self, id: str) -> None: ...

    def advance(self, done: float, total: float | None, detail: str) -> None: ...

    def note(self, message: str) -> None: ...

    def warn(self, message: str, category: type[FsSparkWarning]) -> None:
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
    """Rewrites the warnings and these errors for the user's way in. Where one way in calls another, the outer holds."""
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
    """Work on a part of what has been checked whole. Its warnings would say the same again, so they are dropped."""
    journal = _current()
    token = _active.set(journal)
    before = journal.muted
    journal.muted = True
    try:
        yield
    finally:
        journal.muted = before
        _active.reset(token)


def advance(done: float, total: float | None, detail: str = "") -> None:
    _current().listener.advance(done, total, detail)


def note(message: str) -> None:
    journal = _current()
    if message not in journal.notes and not journal.muted:
        journal.notes.append(message)
        journal.listener.note(message)


def warn(message: str, first: bool = False, category: type[FsSparkWarning] = FsSparkWarning) -> None:
    """`first` is for what should stop a reader: it stands before the other warnings."""
    journal = _current()
    if message not in journal.warnings and not journal.muted:
        journal.warnings.insert(0 if first else len(journal.warnings), message)
        journal.listener.warn(message, category)
