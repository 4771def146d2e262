"""Running numbered tasks on every core of this machine.

On Linux the workers are forked for each job, so they start at once and already hold the task and its data. Where
forking is unsafe, not allowed or longer than the work, they are threads.
"""

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from fsspark.engines.machine import can_fork, usable_cores
from fsspark.engines.spool import Place, Spool
from fsspark.process_settings import WARNING_FILTERS

S = TypeVar("S")
T = TypeVar("T")
PR_SET_PDEATHSIG = 1
_task: Callable[[int], Place]
"""In a forked worker, the job that it serves."""
_callers: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
"""The threads that have run a job."""


def run_tasks(
    task: Callable[[int], T], count: int, advance: Callable[[int], None] = lambda _: None, use_threads: bool = False
) -> list[T]:
    """Return the results of task(0) to task(count - 1). No worker outlives the call, however it ends."""
    workers = min(usable_cores(), count)
    results = []
    _callers.add(threading.current_thread())
    with ExitStack() as stack:
        pool: Executor
        if workers <= 1:
            pending_results = map(task, range(count))
        elif not use_threads and _may_fork():
            spool = Spool()  # the pool would wait for ever for the rest of a long message from a worker that has died
            job = (lambda number: spool.put(task(number)), os.getpid())
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _initialise_worker, job)
            stack.callback(_stop, pool)
            # A cancelled future would trip the pool when it finds its workers gone, so `pool.map` will not do.
            with WARNING_FILTERS:  # Python 3.12 warns of any other thread, and `_may_fork` has judged those
                warnings.filterwarnings("ignore", ".*is multi-threaded, use of fork", DeprecationWarning)
                futures = [pool.submit(_run_task, number) for number in range(count)]
            pending_results = spool.get(future.result() for future in futures)  # type: ignore[assignment]
        else:
            stack.enter_context(WARNING_FILTERS)  # tasks that overlap restore each other's filters
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            pending_results = pool.map(task, range(count))  # type: ignore[assignment]
        for result in pending_results:
            results.append(result)
            advance(len(results))
    return results


def on_threads(work: Callable[[S], T], items: Sequence[S]) -> list[T]:
    """Return what `work` makes of each item, computed on threads."""
    return run_tasks(lambda at: work(items[at]), len(items), use_threads=True)


def _may_fork() -> bool:
    """Return whether it is safe to fork now.

    A lock that another thread holds during a fork, as for an import, stays locked in the worker for ever.

    Daemon threads that have never run a job, such as a notebook's or a progress bar's, are taken to be harmless.
    A daemon process may have no children.
    """
    other_threads = set(threading.enumerate()) - {threading.current_thread()}
    others_are_harmless = all(thread.daemon and thread not in _callers for thread in other_threads)
    return others_are_harmless and can_fork() and not multiprocessing.current_process().daemon


def _stop(pool: Any) -> None:
    """Kill the workers, and shut the pool down.

    A worker may be in a long call that nothing else would end. Before Python 3.14 the pool has no method for it.
    """
    for worker in list(pool._processes.values()):
        worker.kill()
    pool.shutdown()


def _initialise_worker(task: Callable[[int], Place], driver: int) -> None:
    """Set up a forked worker: keep its task, leave Ctrl-C to the driver, and end it if the driver dies."""
    global _task
    _task = task
    gc.freeze()  # a collection would write to every page that the worker shares with the driver
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # the kernel ends it if the driver dies
    if os.getppid() != driver:
        os._exit(0)
    _one_thread_each()


def _one_thread_each() -> None:
    """Limit this worker's libraries to one thread.

    The workers already fill the cores, and OpenMP would wait for threads that a fork has left behind.
    """
    ThreadpoolController().limit(limits=1)
    os.environ["OMP_NUM_THREADS"] = "1"  # for a library that the worker has yet to load


def _run_task(number: int) -> Place:
    """Run one numbered task in a forked worker, and return where its result lies in the spool."""
    return _task(number)
