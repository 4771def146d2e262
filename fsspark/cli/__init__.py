"""The command line. It imports Spark only once the arguments are known to be good."""

import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from fsspark import journal
from fsspark.cli.arguments import COMMANDS, Request, parse
from fsspark.cli.terminal import Terminal
from fsspark.errors import InputError

DONE, FAILED, REFUSED, GUARDED, INTERRUPTED = 0, 1, 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    terminal, verbose = Terminal(), False
    try:
        request = parse(sys.argv[1:] if arguments is None else arguments)
        terminal, verbose = Terminal(request.options.quiet), request.options.verbose
        with journal.recording(terminal):
            return _execute(request, terminal)
    except InputError as error:
        terminal.error(str(error))
        return REFUSED
    except KeyboardInterrupt:
        terminal.error("Interrupted. LATEST is as it was.")
        return INTERRUPTED
    except Exception as error:
        if verbose:
            raise
        terminal.error(f"{_cause(error)} (--verbose shows more.)")
        return FAILED


def _execute(request: Request, terminal: Terminal) -> int:
    from fsspark.cli import results

    command, options = COMMANDS[request.command], request.options
    work = getattr(import_module(f"fsspark.workflows.{command.module}"), request.command)
    if not command.publishes and "://" not in request.out:
        results.show_runs(work(None, request.inputs, request.out), options.json)
        return DONE
    from fsspark.spark import session
    from fsspark.workflows.checking import check_options

    check_options(request.command, options)
    with ExitStack() as stack:
        with terminal.waiting("Starting Spark"):
            spark = stack.enter_context(session.session(options))
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, signal.default_int_handler)  # PySpark's own handler calls a JVM that is gone
        if not command.publishes:
            results.show_runs(work(spark, request.inputs, request.out), options.json)
            return DONE
        with terminal.watching(session.running_tasks):
            run = work(spark, request.inputs, request.out, options)
        results.show_run(run, options.json)
        for reason in (stopped := [] if run.is_latest else run.manifest.get("stopped_by_guards", [])):
            terminal.error(f"{reason} LATEST is as it was.")
        return GUARDED if stopped else DONE


def _cause(error: Exception) -> str:
    """The line of an error that says most. Spark wraps a cause in many lines of Java and Python stack."""
    lines = [line.strip(": \t") for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    causes = [line for line in lines if "Error:" in line or "Exception:" in line]
    return (causes[-1] if causes else lines[0] if lines else type(error).__name__)[:500]
