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
    entered_names = [name for name in selection.features if name not in old]
    dropped_names = [name for name in before.selection.features if name not in new]
    shifts = {name: [old_sizes.get(name, 0), sizes.get(name, 0)] for name in sorted({*old_sizes, *sizes})}
    larger_size = max(len(old), len(new), 1)
    return {
        "since": before.id,
        "entered": entered_names[:MOST_NAMES],
        "left": dropped_names[:MOST_NAMES],
        "entered_count": len(entered_names),
        "left_count": len(dropped_names),
        "overlap": len(old & new) / larger_size,
        "churn": max(len(entered_names), len(dropped_names)) / larger_size,
        "categories": dict(
            sorted(
                ((name, pair) for name, pair in shifts.items() if pair[0] != pair[1]),
                key=lambda item: -abs(item[1][1] - item[1][0]),
            )
        ),
    }
