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
    """Return what the page draws of each leading feature, from the rows of bins.parquet."""
    names = pc.unique(bins["feature"])[:MOST_EFFECTS].to_pylist()
    return [_effect(name, bins.filter(pc.equal(bins["feature"], name)), event) for name in names]


def _effect(name: str, table: pa.Table, event: str | None) -> dict[str, Any]:
    """Return one feature's largest bins, each with the label's mean or one class's share, and its bar's width."""
    largest_bins = sorted(pc.sort_indices(table, [("rows", "descending")])[:MOST_BINS].to_pylist())
    bins = [row | {"shares": dict(row["shares"] or ())} for row in table.take(largest_bins).to_pylist()]
    shown_class = (event or _most_moved(bins)) if any(row["shares"] for row in bins) else None
    bins = [
        row | {"value": row["mean"] or 0.0 if shown_class is None else row["shares"].get(shown_class, 0.0)}
        for row in bins
    ]
    values = [0.0, *(row["value"] for row in bins)]  # a scale of its own, or one strong column would flatten the others
    bins = [row | {"width": (row["value"] - min(values)) / (max(values) - min(values) or 1)} for row in bins]
    return {"name": name, "class": shown_class, "bins": bins, "more": len(table) - len(bins)}


def _most_moved(bins: list[Bin]) -> str:
    """Return the class whose share varies most between the bins."""
    sums: dict[str, float] = defaultdict(float)
    squares: dict[str, float] = defaultdict(float)
    for row in bins:
        for name, share in row["shares"].items():
            sums[name] += row["rows"] * share
            squares[name] += row["rows"] * share**2
    rows = sum(row["rows"] for row in bins)
    return max(sorted(sums), key=lambda name: squares[name] - sums[name] ** 2 / rows)


def strengths(periods: pa.Table, most_features: int) -> list[dict[str, Any]]:
    """Return each leading feature's bars of information gain by period.

    Each feature has a scale of its own, since it is the shape that tells.
    """
    charts = []
    count = 0 if periods["ig"].null_count else min(most_features, MOST_COLUMNS)
    for name in pc.unique(periods["feature"])[:count].to_pylist():
        rows = periods.filter(pc.equal(periods["feature"], name)).to_pylist()
        highest_gain = max(row["ig"] for row in rows)
        bars = [row | {"height": row["ig"] / (highest_gain or 1)} for row in rows]
        charts.append({"name": name, "bars": bars, "most": highest_gain, "psi": max(row["psi"] for row in rows)})
    return charts
