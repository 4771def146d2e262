"""What changed since the last run, and the guards that keep a bad night from being published."""

from collections.abc import Iterator
from typing import Any

from fsspark.options import RescoreOptions
from fsspark.selection import Selection
from fsspark.store.runs import Run

MOST_NAMES = 1000


def changes_since(before: Run, selection: Selection, sizes: dict[str, int]) -> dict[str, Any]:
    """`overlap` is the share of the larger selection that is in both, and `churn` the rest."""
    old, new, old_sizes = set(before.selection.features), set(selection.features), before.manifest["categories"]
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


def tripped_guards(facts: dict[str, Any], options: RescoreOptions) -> Iterator[str]:
    documents, rejected = facts["documents"], sum(facts["rejected"].values())
    if options.min_documents is not None and documents < options.min_documents:
        yield f"There are {documents:,} documents, fewer than --min-documents {options.min_documents:,}."
    if (most := options.max_rejected) is not None and rejected > (most if most >= 1 else most * (documents + rejected)):
        yield f"{rejected:,} of {documents + rejected:,} records were rejected, more than --max-rejected {most:g}."
    if options.max_churn is not None and (churn := facts.get("changes", {}).get("churn", 0)) > options.max_churn:
        yield f"{churn:.1%} of the selection changed, more than --max-churn {options.max_churn:g}."
    if options.max_drift is not None and (drift := facts.get("drift") or 0) > options.max_drift:
        yield (
            f"The new files' drift is {drift:.2f}, more than --max-drift {options.max_drift:g}: "
            "their labels may be shuffled or leaked."
        )
    if not facts["selected"]:
        yield "Nothing was selected."
