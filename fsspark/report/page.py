"""Gathering what the page shows. Every list is capped, so the page's size does not grow with the data."""

from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import Environment, PackageLoader, StrictUndefined

from fsspark.files import Location
from fsspark.report.charts import line_chart
from fsspark.report.sentences import headlines
from fsspark.stored import read_json

MOST_ROWS = 50_000
MOST_CLASSES = 60
MOST_EDGES = 40
MOST_POINTS = 400


@cache
def _templates() -> Environment:
    loader = PackageLoader("fsspark.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def write_report(folder: Location, manifest: dict[str, Any]) -> None:
    def saved(name: str) -> dict[str, Any]:
        return read_json(folder / name) if (folder / name).exists() else {}

    def table(name: str) -> pa.Table | None:
        return pq.read_table(pa.BufferReader((folder / name).read())) if (folder / name).exists() else None

    summary, edges, history = saved("summary.json"), table("edges.parquet"), table("history.parquet")
    powers = enumerate(summary.get("df_by_power_of_two", []))
    curves = _curves(manifest["evaluation"]) if "evaluation" in manifest else {}
    page = (
        _templates()
        .get_template("report.html.jinja")
        .render(
            run=folder.name,
            manifest=manifest,
            headlines=list(headlines(manifest)),
            features=_features(saved("selection.json"), manifest),
            classes=sorted(manifest["categories"].items(), key=lambda item: -item[1])[:MOST_CLASSES],
            df=[(f"{1 << p:,} to {(2 << p) - 1:,}" if p else "1", terms) for p, terms in powers if terms or p],
            markers=summary.get("markers", {}),
            rejected=saved("rejected.json").get("records", []),
            edges=[] if edges is None else edges[:MOST_EDGES].to_pylist(),
            progress=None if history is None else _progress(history, manifest["search"]),
            curves=curves,
        )
    )
    (folder / "report.html").write(page.encode(errors="backslashreplace"))
    if curves:
        picture = _templates().from_string('{% from "chart.svg.jinja" import draw %}{{ draw(chart) }}')
        (folder / "curves.svg").write(picture.render(chart=curves[manifest["evaluation"]["metric"]]).encode())


def _features(selection: dict[str, Any], manifest: dict[str, Any]) -> dict[str, Any] | None:
    if best := manifest.get("best"):
        return {"title": "Best by information gain", "total": len(best), "columns": _ranked(best, ig=best.values())}
    if not selection.get("features"):
        return None
    named = {"score": "scores", "df": "df", "points to": "categories", "partner": "partners"}
    columns = _ranked(selection["features"], **{name: selection[key] for name, key in named.items() if selection[key]})
    return {"title": "Selection", "total": len(selection["features"]), "columns": columns}


def _ranked(features: Any, **others: Any) -> list[tuple[str, list[Any]]]:
    columns = {"rank": range(1, len(features) + 1), "feature": features} | others
    return [(name, list(values)[:MOST_ROWS]) for name, values in columns.items()]


def _curves(evaluation: dict[str, Any]) -> dict[str, Any]:
    charts = {}
    for metric in ("f1-micro", "f1-macro"):
        lines: dict[str, list[tuple[float, float]]] = {}
        for point in evaluation["curves"]:
            lines.setdefault(point["method"], []).append((point["k"], point[metric.replace("-", "_")]))
        (everything, level), *_ = lines.pop("all")
        charts[metric] = line_chart(dict(lines), "features", metric, True, (f"all {everything:,} features", level))
    return charts


def _progress(history: pa.Table, search: dict[str, Any]) -> dict[str, Any]:
    rows = history.select(["evaluations", "best_value"]).to_pylist()
    line = [(row["evaluations"], row["best_value"]) for row in rows[:: len(rows) // MOST_POINTS + 1] + rows[-1:]]
    return line_chart({"best so far": line}, "subsets evaluated", search["measure"][0])
