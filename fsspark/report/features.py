"""The table of the selected features, and their running gain."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from fsspark.report.charts import Point, line_chart

MOST_ROWS = 50_000
MOST_STAND_INS = 5


def beside_scores(selection: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the columns that stand after the scores, in the report and in the terminal."""
    features = selection["features"]
    details = selection["details"]
    columns = {}
    if "verdicts" in details:
        columns["total"] = list(accumulate(selection["scores"]))
        columns["alone"] = [details["alone"][name] for name in features]
        columns["verdict"] = [details["verdicts"][name] for name in features]
    if selection["kind"] != "table":
        columns["df"] = selection["df"]
    columns["points to"] = selection["categories"]
    columns["partner"] = selection["partners"]
    return {name: values for name, values in columns.items() if values}


def features_table(
    selection: dict[str, Any], manifest: dict[str, Any], accounts: Sequence[dict[str, Any]] = ()
) -> dict[str, Any] | None:
    """Return the table's title, its size and its columns. `accounts` are the rows of columns.parquet."""
    if best := manifest.get("best"):
        return {"title": "Best by information gain", "total": len(best), "columns": _ranked(best, ig=best.values())}
    features = selection.get("features")
    if not features:
        return None
    more_columns = {"score": selection["scores"]} | beside_scores(selection)
    if stability := selection["details"].get("stability"):
        more_columns["stability"] = [stability["shares"][name] for name in features]
    if stand_ins := _stand_ins(accounts, dict(zip(features, selection["scores"], strict=True))):
        more_columns["could stand in"] = [stand_ins.get(name, "") for name in features]
    return {"title": "The selected features", "total": len(features), "columns": _ranked(features, **more_columns)}


def _stand_ins(accounts: Sequence[dict[str, Any]], scores: dict[str, float]) -> dict[str, str]:
    """Return, for each selected feature, the columns that repeat it and alone tell at least half of its score.

    The strongest comes first.
    """
    stand_ins: dict[str, list[str]] = {}
    for row in sorted((row for row in accounts if row.get("repeats")), key=lambda row: -row["alone"]):
        if row["alone"] >= scores.get(row["repeats"], 0) / 2:
            stand_ins.setdefault(row["repeats"], []).append(row["feature"])
    return {
        name: ", ".join(columns[:MOST_STAND_INS])
        + (f" and {len(columns) - MOST_STAND_INS:,} more" * (len(columns) > MOST_STAND_INS))
        for name, columns in stand_ins.items()
    }


def _ranked(features: Any, **others: Any) -> list[tuple[str, list[Any]]]:
    """Return the table's columns as names and values, led by the rank and the feature, and cut to MOST_ROWS."""
    columns = {"rank": range(1, len(features) + 1), "feature": features} | others
    return [(name, list(values)[:MOST_ROWS]) for name, values in columns.items()]


def gain_chart(selection: dict[str, Any]) -> dict[str, Any] | None:
    """Return the running sum of the scores against the number of features, or None if they do not add up."""
    gain = selection.get("details", {}).get("gain")
    if not gain or not selection["features"]:
        return None
    selected_count = len(selection["features"])
    later_scores = gain["scores"][selected_count:] if gain["scores"][:selected_count] == selection["scores"] else []
    running_gains = accumulate([0.0, *selection["scores"], *later_scores])
    line = [Point(size, total) for size, total in enumerate(running_gains)]
    return line_chart(
        {"running gain": line}, "features", gain["unit"], cut=(f"{selected_count:,} kept", selected_count)
    )
