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
    """A way in which a column gives one class away: by one of its values, or by being filled at all."""

    category: int
    share: float
    """The share of that class's rows in which it shows."""
    by_being_filled: bool

    def describe(self, categories: Sequence[str]) -> str:
        """Return the leak in words that follow the column's name."""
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
    filled_rows = (sizes - counts[offsets[1:] - 1]) * np.array(has_missing)[:, None]
    is_small = sizes <= sizes.sum() / 4  # a larger class would show in the whole target
    by_value = (counts >= np.maximum(0.9 * np.maximum(sizes, counts.sum(axis=1)[:, None]), FEWEST_ROWS)) & is_small
    by_filling = filled_rows >= np.maximum(
        np.maximum(0.5 * sizes, 0.98 * filled_rows.sum(axis=1)[:, None]), FEWEST_ROWS
    )
    leaks = {
        int(offsets.searchsorted(code, "right")) - 1: Leak(
            category, counts[code, category] / sizes[category], by_being_filled=False
        )
        for code, category in np.argwhere(by_value).tolist()
    }
    return leaks | {
        at: Leak(category, filled_rows[at, category] / sizes[category], by_being_filled=True)
        for at, category in np.argwhere(by_filling & (sizes <= 0.75 * sizes.sum())).tolist()
    }
