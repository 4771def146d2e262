"""Whether whole numbers only name the rows. It takes two signs: one in the values, and one in the column's name."""

import re
from typing import Any

import numpy as np

from fsspark.maths.arrays import Array, IntArray

NAMING_WORDS = ("id", "index", "idx", "key", "no", "nr", "num", "number")
QUANTITY_WORDS = (
    *("age", "amount", "balance", "bid", "bytes", "cost", "count", "duration", "income", "length", "paid"),
    *("population", "price", "quantity", "rank", "revenue", "rows", "salary", "sales", "score", "size", "sum"),
    *("total", "value", "volume", "weight", "year"),
)
SMALLEST_LONG_NUMBER = 100_000
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_NAMES_ROWS = re.compile(r"(?i)index|idx|level_0|unnamed.*|row[\W_]?(id|no|nr|num|number)?|#")


def seldom_repeat(values: Any, rows: Any) -> Any:
    """Return whether so many values in so many rows are too many to say anything of another row."""
    return ((rows >= 10) & (values >= 0.9 * rows)) | ((rows >= 100) & (values >= 0.7 * rows))


def identifies(name: str, lows: Array, highs: Array, rows: IntArray) -> bool:
    """Return whether a column of whole numbers is an identifier, from the ends and the rows of its cells, in order."""
    span = float(highs[-1]) - float(lows[0]) + 1
    most_distinct = np.minimum(rows, highs - lows + 1).sum()
    if _NAMES_ROWS.fullmatch(name):  # tables that were joined each have their own row numbers
        restarts = lows[0] in (0, 1) and len(lows) == span and (np.diff(rows) <= 0).all()
        return bool(restarts or most_distinct == rows.sum())
    if most_distinct < 0.9 * rows.sum():
        return False
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    if words[-1] == "id":
        return True
    if any(word in QUANTITY_WORDS or word.removesuffix("s") in QUANTITY_WORDS for word in words):
        return False
    if words[-1] in NAMING_WORDS or (words[-1].endswith(NAMING_WORDS) and lows[0] >= SMALLEST_LONG_NUMBER):
        return True
    are_years = lows[0] >= 1500 and highs[-1] <= 2200
    return bool(most_distinct == rows.sum() and span <= 2 * rows.sum() and not are_years)
