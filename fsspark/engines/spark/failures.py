"""Making Spark's failures say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from fsspark import errors

_REFUSAL = re.compile(r"fsspark\.errors\.(InputError|DamageError|ResourceError): (.*)")
REMEDIES = {
    "maxResultSize": "A result was too large for the driver. Raise spark.driver.maxResultSize, or lower --memory.",
    "OutOfMemoryError": "A JVM ran out of memory. Raise spark.driver.memory or spark.executor.memory.",
    "No module named 'fsspark'": "The workers lack fsspark. Install it there, or ship it with scripts/submit.",
    "No module named": "The workers' Python lacks a library. Install it there, or set PYSPARK_PYTHON.",
    "PYTHON_VERSION_MISMATCH": "The workers run another Python than the driver. Set PYSPARK_PYTHON.",
    "exited unexpectedly": "A Python worker died, as when it runs out of memory. Raise spark.executor.memoryOverhead.",
    "No space left on device": "A disk is full. Free it, or point spark.local.dir at a larger one.",
}


@contextmanager
def explained() -> Iterator[None]:
    """Raise a refusal on an executor as itself.

    Any other error keeps its type, and gains a note if we know a remedy.
    """
    try:
        yield
    except errors.InputError:
        raise
    except Exception as error:
        text = str(error)
        if match := _REFUSAL.search(text):
            raise getattr(errors, match[1])(match[2]) from None
        if remedy := next((remedy for sign, remedy in REMEDIES.items() if sign in text), None):
            vars(error).setdefault("__notes__", []).append(remedy)  # as `add_note`, which Python 3.10 lacks
        raise
