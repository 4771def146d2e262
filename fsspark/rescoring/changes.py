"""What changed since the last run."""

from typing import Any

from fsspark.selection import Selection
from fsspark.store.runs import Run

MOST_NAMES = 1000


def changes_since(before: Run, selection: Selection, sizes: dict[str, int]) -> dict[str, Any]:
    """Return how the selection and the categories' sizes differ from an earlier run's.

    `overlap` is the share of the larger selection that is in both, and `churn` is the rest.
    """
    old = set(before.selection.features)
    new = set(selection.features)
    old_sizes = before.manifest["categories"]
    entered = [name for name in selection.features if name not in old]
    left = [name for name in before.selection.features if name not in new]
    shifts = {name: [old_sizes.get(name, 0), sizes.get(name, 0)] for name in sorted({*old_sizes, *sizes})}
    larger = max(len(old), len(new), 1)
    return {
        "since": before.id,
        "entered": entered[:MOST_NAMES],
        "left": left[:MOST_NAMES],
        "entered_count": len(entered),
        "left_count": len(left),
        "overlap": len(old & new) / larger,
        "churn": max(len(entered), len(left)) / larger,
        "categories": dict(
            sorted(((n, s) for n, s in shifts.items() if s[0] != s[1]), key=lambda i: -abs(i[1][1] - i[1][0]))
        ),
    }
