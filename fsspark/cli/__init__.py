"""The command line. It imports Spark only once the arguments are known to be good."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

from fsspark import journal
from fsspark.cli.terminal import Terminal
from fsspark.engines.startup import prepare_process
from fsspark.errors import NEEDS_MEMORY, InputError, ResourceError

if TYPE_CHECKING:
    from fsspark.cli.arguments import Request

DONE = 0
FAILED = 1
REFUSED = 2
GUARDED = 3
INTERRUPTED = 130
TERMINATED = 143


class _Terminated(KeyboardInterrupt):
    """SIGTERM, as a scheduler sends it. It is tidied up after as Ctrl-C is."""


def run(*command: str) -> None:
    """Run the command line. This is the entry point of the installed command, `python -m fsspark` and the jobs.

    Success raises nothing, since some platforms take any SystemExit for a failure.
    """
    prepare_process("fsspark.cli.arguments")
    if status := main([*command, *sys.argv[1:]]):
        sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    """Run a command in this process, and return its exit status."""
    from fsspark.cli.arguments import parse

    terminal = Terminal()
    verbose = False
    try:
        request = parse(arguments)
        terminal = Terminal(request.options.quiet)
        verbose = request.options.verbose
        with journal.recording(terminal), journal.spelling(str):
            return _execute(request, terminal)
    except InputError as error:
        terminal.error(str(error))
        return REFUSED
    except KeyboardInterrupt as stop:
        terminal.error("Interrupted. LATEST still names a whole run, if it did before.")
        return TERMINATED if isinstance(stop, _Terminated) else INTERRUPTED
    except Exception as error:
        if verbose:
            raise
        terminal.error(str(error) if isinstance(error, ResourceError) else f"{_cause(error)} (--verbose shows more.)")
        return FAILED


@contextmanager
def _interruptible() -> Iterator[None]:
    """Make Ctrl-C and SIGTERM raise KeyboardInterrupt. PySpark's own handler of Ctrl-C calls a JVM that is gone."""

    def terminate(*_: object) -> None:
        raise _Terminated

    handlers = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: terminate}
    with ExitStack() as stack:
        for number, handler in handlers.items() if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, handler))  # type: ignore[arg-type]
        yield


def _execute(request: "Request", terminal: Terminal) -> int:
    """Run the request on its engine, print the result, and return the exit status."""
    from fsspark.cli import results
    from fsspark.cli.parser import COMMANDS
    from fsspark.commands.dispatch import on_spark, workflow
    from fsspark.engines.choice import running

    command, inputs, out, options = request
    spark = on_spark(*request)
    with ExitStack() as stack:
        with terminal.waiting("Starting Spark") if spark else nullcontext():
            engine = stack.enter_context(running(spark, options))
        stack.enter_context(_interruptible())
        if command == "sql":
            results.show([workflow(command)(engine, out, options)])
            return DONE
        if not COMMANDS[command].publishes:
            results.show(results.of_runs(workflow(command)(engine, inputs, out), options.json))
            return DONE
        with terminal.watching(engine.running_tasks):
            run = workflow(command)(engine, inputs, out, options)
        results.show(results.of_run(run, options.json))
        for line in (objections := run.objections()):
            terminal.error(line)
        return GUARDED if objections else DONE


def _cause(error: Exception) -> str:
    """Return the line of an error that says most. Spark wraps a cause in many lines of Java and Python stack."""
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {NEEDS_MEMORY}"
    if notes := getattr(error, "__notes__", None):
        return str(notes[-1])
    lines = [line.strip(": \t") for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    causes = [line for line in lines if "Error:" in line or "Exception:" in line]
    return (causes[-1] if causes else lines[0] if lines else type(error).__name__)[:500]
