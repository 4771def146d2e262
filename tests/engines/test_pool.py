"""The embedded engine's workers, among other threads and when one of them fails. Each case has a process to itself."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

START = """
import os, signal, threading, time
from fsspark.engines import pool

pool.usable_cores = lambda: 2

def run(task, count=2):
    return pool.run_tasks(task, count, lambda done: None)

def forks():
    return os.getpid() not in run(lambda _: os.getpid())
"""

LOCKED = """
lock, held = threading.Lock(), threading.Event()

def hold(*_):
    with lock:
        held.set()
        time.sleep(0.5)

def take(_):
    if taken := lock.acquire(timeout=5):
        lock.release()
    return taken

def work():
    held.wait()
    print(run(take))

def beside(here, there, daemon):
    (other := threading.Thread(target=there, daemon=daemon)).start()
    here()
    other.join()
"""


def printed(code):
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    "threads",
    [
        "beside(work, hold, daemon=False)",
        "beside(hold, work, daemon=False)",
        "beside(hold, work, daemon=True)",
        "beside(work, lambda: run(hold, 1), daemon=True)",
    ],
)
def test_a_task_gets_a_lock_that_another_thread_held_when_it_began(threads):
    assert printed(f"{LOCKED}\n{threads}\nprint(forks())") == ["[True, True]", "True"]


def test_an_idle_daemon_thread_as_in_a_notebook_does_not_prevent_forking():
    code = "threading.Thread(target=threading.Event().wait, daemon=True).start()\nprint(forks())"
    assert printed(code) == ["True"]


def test_tasks_on_threads_leave_the_filters_of_warnings_as_they_were():
    code = """
import warnings
first_in, second_in, first_out = (threading.Event() for _ in range(3))

def task(second):
    if second:
        first_in.wait()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (second_in if second else first_in).set()
        (first_out if second else second_in).wait()
    first_out.set()

before = list(warnings.filters)
pool.run_tasks(task, 2, lambda done: None, use_threads=True)
print(warnings.filters == before)
"""
    assert printed(code) == ["True"]


@pytest.mark.parametrize(
    ("failure", "error"),
    [("os.getppid(), signal.SIGINT", "KeyboardInterrupt"), ("sender.value, signal.SIGKILL", "BrokenProcessPool")],
)
def test_a_failure_while_a_large_result_is_on_its_way(failure, error):
    code = f"""
import multiprocessing
signal.signal(signal.SIGINT, signal.default_int_handler)
sender = multiprocessing.RawValue("q")

class Last:
    def __reduce__(self):
        sender.value = os.getpid()
        return int, ()

def task(number):
    if number:
        return bytes(64 << 20), Last()
    while not sender.value:
        time.sleep(0.001)
    time.sleep(pause)
    os.kill({failure})
    time.sleep(600)

for pause in (0, 0.01, 0.02, 0.04, 0.08):
    sender.value = 0
    try:
        run(task)
    except BaseException as error:
        print(type(error).__name__, multiprocessing.active_children())
"""
    assert printed(code) == [f"{error} []"] * 5
