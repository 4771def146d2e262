"""What the page draws of each leading feature: the label in each of its bins, and its strength in each period."""

from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MOST_EFFECTS = 40
MOST_COLUMNS = 12
MOST_BINS = 14
Bin = dict[str, Any]


def effects(bins: pa.Table, event: str | None) -> list[dict[str, Any]]:
    leading = pc.unique(bins["feature"])[:MOST_EFFECTS].to_pylist()
    return [_effect(name, bins.filter(pc.equal(bins["feature"], name)), event) for name in leading]


def _effect(name: str, table: pa.Table, event: str | None) -> dict[str, Any]:
    largest = sorted(pc.sort_indices(table, [("rows", "descending")])[:MOST_BINS].to_pylist())
    bins = [own | {"shares": dict(own["shares"] or ())} for own in table.take(largest).to_pylist()]
    shown = (event or _most_moved(bins)) if any(own["shares"] for own in bins) else None
    bins = [own | {"value": own["mean"] or 0.0 if shown is None else own["shares"].get(shown, 0.0)} for own in bins]
    values = [0.0, *(own["value"] for own in bins)]  # a scale of its own, or one strong column would flatten the others
    bins = [own | {"width": (own["value"] - min(values)) / (max(values) - min(values) or 1)} for own in bins]
    return {"name": name, "class": shown, "bins": bins, "more": len(table) - len(bins)}


def _most_moved(bins: list[Bin]) -> str:
    """Return the class whose share varies most between the bins."""
    sums: dict[str, float] = defaultdict(float)
    squares: dict[str, float] = defaultdict(float)
    for own in bins:
        for name, share in own["shares"].items():
            sums[name] += own["rows"] * share
            squares[name] += own["rows"] * share**2
    rows = sum(own["rows"] for own in bins)
    return max(sorted(sums), key=lambda name: squares[name] - sums[name] ** 2 / rows)


def strengths(periods: pa.Table, most_features: int) -> list[dict[str, Any]]:
    """Each feature has a scale of its own, since it is the shape that tells."""
    found = []
    count = 0 if periods["ig"].null_count else min(most_features, MOST_COLUMNS)
    for name in pc.unique(periods["feature"])[:count].to_pylist():
        rows = periods.filter(pc.equal(periods["feature"], name)).to_pylist()
        most = max(row["ig"] for row in rows)
        bars = [row | {"height": row["ig"] / (most or 1)} for row in rows]
        found.append({"name": name, "bars": bars, "most": most, "psi": max(row["psi"] for row in rows)})
    return found
