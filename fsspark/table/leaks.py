"""Ways in which a column can give one class away, though it explains only a part of the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import IntArray, offsets_of
from fsspark.table.column_scores import CodedCells

FEWEST_ROWS = 30
MOST_CLASSES = 5
"""Among more classes, an honest column often has a value for one of them."""


class Leak(NamedTuple):
    category: int
    share: float
    """The share of that class's rows in which it shows."""
    by_being_filled: bool

    def describe(self, categories: Sequence[str]) -> str:
        rows = f"{self.share:.0%} of the rows of {categories[self.category]!r}, and in hardly any other"
        return f"is filled in {rows}" if self.by_being_filled else f"has one value in {rows}"


def find_leaks(tables: CodedCells, has_missing: Sequence[bool], sizes: IntArray) -> dict[int, Leak]:
    """Return the leaks, by the column's place in its block. Missing is the last code of a column that has it."""
    if len(sizes) > MOST_CLASSES:
        return {}
    cells = tables.cells
    offsets = offsets_of(tables.widths)
    counts = np.zeros((offsets[-1], len(sizes)))
    counts[cells.values, cells.classes] = cells.counts
    filled = (sizes - counts[offsets[1:] - 1]) * np.array(has_missing)[:, None]
    small = sizes <= sizes.sum() / 4  # a larger class would show in the whole target
    by_value = (counts >= np.maximum(0.9 * np.maximum(sizes, counts.sum(axis=1)[:, None]), FEWEST_ROWS)) & small
    by_filling = filled >= np.maximum(np.maximum(0.5 * sizes, 0.98 * filled.sum(axis=1)[:, None]), FEWEST_ROWS)
    leaks = {
        int(offsets.searchsorted(code, "right")) - 1: Leak(category, counts[code, category] / sizes[category], False)
        for code, category in np.argwhere(by_value).tolist()
    }
    return leaks | {
        at: Leak(category, filled[at, category] / sizes[category], True)
        for at, category in np.argwhere(by_filling & (sizes <= 0.75 * sizes.sum())).tolist()
    }
