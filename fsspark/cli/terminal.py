"""Progress, notes, warnings and errors, on stderr."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from fsspark.journal import Listener

SECONDS_BETWEEN_LOG_LINES = 15
TRANSIENT: dict[str, Any] = {"transient": True, "redirect_stdout": False, "redirect_stderr": False}


def printable(text: str) -> str:
    """Return users' text with control characters spelt out, so that none can steer the terminal."""
    return "".join(char if char.isprintable() or char.isalnum() else ascii(char)[1:-1] for char in text)


def _stderr() -> Any:
    """Return the stream for messages: Python's stderr or, under spark-submit, the JVM's."""
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        return sys.stderr
    from fsspark.engines.spark.jvm import SubmitStderr

    return SubmitStderr()


class Terminal(Listener):
    """The listener of the command line. It shows a live bar on a terminal.

    In a log it writes a line for each stage, with the time and the run's id.
    """

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._console = Console(file=_stderr(), highlight=False, soft_wrap=True)
        text = [TextColumn(f"{{task.fields[{name}]}}", markup=False) for name in ("stage", "detail")]
        self._bar = Progress(
            *(SpinnerColumn(), text[0], BarColumn(30), TimeElapsedColumn(), text[1]),
            console=self._console,
            disable=quiet or not self._console.is_terminal,
            **TRANSIENT,
        )
        self._task = self._bar.add_task("", total=None, stage="Working", detail="")
        self._stages: list[str] = []
        self._counted_at: int | None = None
        self._logged = time.monotonic()
        self._logged_stages: set[str] = set()
        self._run = ""

    def run_named(self, id: str) -> None:
        """Put the run's id at the start of later lines in a log."""
        self._run = f"run {id} "
        if not self._console.is_terminal:
            self.note("Making the run's folder")

    def begin(self, stage: str) -> None:
        """Enter a stage: show it on the bar, or log it if it is new."""
        if not self._console.is_terminal and stage not in self._logged_stages:
            self._logged_stages.add(stage)
            self.note(stage)
        self._stages.append(stage)
        if self._counted_at is None:
            self._show(0, None, "")

    def end(self) -> None:
        """Leave the innermost stage."""
        self._stages.pop()
        if self._counted_at is not None and len(self._stages) < self._counted_at:
            self._counted_at = None

    def advance(self, done: float, total: float | None, detail: str) -> None:
        """Show the progress that the current stage counts for itself."""
        self._counted_at = len(self._stages)
        self._show(done, total, detail)

    def _show(self, done: float, total: float | None, detail: str) -> None:
        """Update the bar or, where there is none, log the progress now and then."""
        stage = (self._stages[: self._counted_at] or ["Working"])[-1]
        self._bar.update(self._task, completed=min(done, 0.999 * total) if total else 0, stage=stage, detail=detail)
        self._bar.tasks[0].total = total
        if self._bar.disable and detail and time.monotonic() - self._logged > SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            self.note(f"{stage}: {detail}")

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        """Show a line for the time of a wait. It is drawn only once, since stderr may lead elsewhere meanwhile."""
        line = Live(Text(f"{what}...", "dim"), console=self._console, auto_refresh=False, **TRANSIENT)
        with nullcontext() if self._bar.disable else line:
            yield

    @contextmanager
    def watching(self, tasks: Callable[[], tuple[int, int]]) -> Iterator[None]:
        """Show the bar. It follows Spark's tasks, except in a stage that counts its own progress."""
        stop = threading.Event()

        def watch() -> None:
            """Show Spark's count of tasks twice a second, until told to stop."""
            with suppress(Exception):  # if Spark dies, the main thread says why
                while not stop.wait(0.5) and not self._quiet:
                    done, total = tasks()
                    if total and self._counted_at is None:
                        self._show(done, total if done else None, f"{done:,} of {total:,} tasks")

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        if not self._bar.disable:
            self._bar.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join(2)
            if not self._bar.disable:
                self._bar.stop()

    def note(self, message: str) -> None:
        """Print a note, unless --quiet is given. In a log it has the time and the run's id."""
        if not self._console.is_terminal:
            message = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self._run}{message}"
        if not self._quiet:
            self._console.print(Text(printable(message), "dim"))

    def warn(self, message: str, category: type[Warning] = Warning) -> None:
        """Print a warning."""
        self._console.print(Text.assemble(("warning: ", "yellow"), printable(message)))

    def error(self, message: str) -> None:
        """Print an error."""
        self._console.print(Text.assemble(("error: ", "bold red"), printable(message)))
