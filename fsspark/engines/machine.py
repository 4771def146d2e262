"""What this machine, or the container on it, allows."""

import math
import multiprocessing
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
WORKER_BYTES = 700 << 20
"""About the most that a worker takes under the default --memory."""


def _limits(*files: str) -> list[list[int]]:
    """Return the numbers in these files of each control group of this process. One that says `max` sets no limit."""
    folders = {CGROUPS}
    limits = []
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            innermost = Path(path.lstrip("/"))
            folders.update(CGROUPS / controllers / group for group in (innermost, *innermost.parents))
    for folder in folders:
        with suppress(OSError, ValueError):
            limits.append([int(word) for name in files for word in (folder / name).read_text().split()])
    return limits


@cache
def usable_memory() -> float:
    """Return the bytes of memory that this process may use."""
    physical_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**40
    return min([physical_memory, *(limit for [limit] in _limits("memory.max") + _limits("memory.limit_in_bytes"))])


@cache
def _allowed_cores() -> float:
    """Return how many workers the memory and any quota of processor time allow."""
    quotas = _limits("cpu.max") + _limits("cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([usable_memory() // WORKER_BYTES, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def _allowed_threads() -> float:
    """Return the limit in OMP_NUM_THREADS, by which joblib, Dask and Spark share a machine among their workers."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() and int(outermost) else math.inf


def usable_cores() -> int:
    """Return how many tasks to run at once, within the limits on cores, memory and threads."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(int(min(cores, _allowed_cores(), _allowed_threads())), 1)


@cache
def can_fork() -> bool:
    """Return whether workers can be forked.

    On macOS that is never safe, and they need semaphores, which AWS Lambda lacks.
    """
    if sys.platform != "linux" or not hasattr(os, "fork") or not hasattr(os, "pwrite"):
        return False
    try:
        multiprocessing.get_context("fork").Lock()
    except (OSError, ImportError, ValueError):
        return False
    return True
