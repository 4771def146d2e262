"""Gathering what the page shows. Every list is capped, so the page's size does not grow with the data."""

import html
import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fsspark import __version__
from fsspark.files import Location
from fsspark.options import SPECS
from fsspark.report.charts import Point, line_chart
from fsspark.report.effects import effects, strengths
from fsspark.report.features import features_table, gain_chart
from fsspark.report.sentences import headlines, of_evaluation, title_of, words_of
from fsspark.stored_json import load_json

MOST_LISTED = 500
MOST_CLASSES = 60
MOST_EDGES = 40
MOST_POINTS = 400
MOST_BARS = 20
TABLES = ("edges", "history", "columns", "groups", "examples", "bins", "periods")


@cache
def _templates() -> Any:
    """Return the Jinja environment that holds the report's templates."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # the workers do without it

    loader = PackageLoader("fsspark.report")
    return Environment(
        loader=loader, autoescape=True, optimized=False, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def write_report(folder: Location, manifest: dict[str, Any]) -> None:
    """Write report.html from the files in a run's folder, and curves.svg for an evaluation."""
    files = {file.name: file for file in folder.children()}
    json_files = {
        name: load_json(files[f"{name}.json"]) if f"{name}.json" in files else {}
        for name in ("selection", "summary", "rejected")
    }
    tables = {
        name: pq.ParquetFile(pa.BufferReader(files[key].read())).read()
        for name in TABLES
        if (key := f"{name}.parquet") in files
    }
    (folder / "report.html").write(_page(folder.name, manifest, tables, **json_files).encode(errors="backslashreplace"))
    if evaluation := manifest.get("evaluation"):
        picture = _templates().from_string('{% from "chart.svg.jinja" import draw %}{{ draw(chart, legend=True) }}')
        (folder / "curves.svg").write(picture.render(chart=_chart(evaluation["curves"], evaluation["metric"])).encode())


def _manifest_of(selection: dict[str, Any], about: dict[str, Any]) -> dict[str, Any]:
    """Return a stand-in for the manifest of a selection that has no run."""
    data_facts = {"kind": selection["kind"], "documents": selection["documents"], "categories": {}, "warnings": []}
    selection_facts = {"command": "select", "method": selection["method"], "selected": len(selection["features"])}
    return data_facts | {"version": __version__} | about | selection["details"] | selection_facts


def selection_page(selection: dict[str, Any], about: dict[str, Any], tables: Mapping[str, pa.Table]) -> str:
    """Return the page of a selection that has no run. A category's leading terms are then those that point to it."""
    markers: dict[str, list[str]] = {}
    for feature, category in zip(selection["features"], selection["categories"], strict=False):
        if category and len(markers.setdefault(category, [])) < 10:
            markers[category].append(feature)
    return _page(
        "", _manifest_of(selection, about), tables, selection, {"markers": dict(sorted(markers.items())[:200])}, {}
    )


def selection_html(selection: dict[str, Any], about: dict[str, Any]) -> str:
    """Return a selection as HTML for a notebook, with no script and no style sheet that could reach other cells."""
    manifest = _manifest_of(selection, about)
    table = features_table(selection, {})
    rows = list(zip(*(values[:MOST_BARS] for _, values in table["columns"]), strict=True)) if table else []
    names = [name for name, _ in table["columns"]] if table else []
    return str(
        _templates()
        .get_template("notebook.html.jinja")
        .render(lines=headlines(manifest), names=names, rows=rows, chart=None)
    )


def evaluation_html(evaluation: dict[str, Any]) -> str:
    """Return an evaluation as HTML for a notebook: its sentences, its table and its chart."""
    points = evaluation["curves"]
    chart = _chart(evaluation["curves"], evaluation["metric"])
    names = ["method", "k", evaluation["metric"].replace("-", "_"), "spread"]
    rows = [[point[name] for name in names] for point in points]
    return str(
        _templates()
        .get_template("notebook.html.jinja")
        .render(lines=of_evaluation(evaluation), names=names, rows=rows, chart=chart)
    )


def framed(page: str) -> str:
    """Return a whole page inside a sandboxed iframe, for a notebook."""
    style = "width:100%;height:40rem;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _page(
    run: str,
    manifest: dict[str, Any],
    tables: Mapping[str, pa.Table],
    selection: dict[str, Any],
    summary: dict[str, Any],
    rejected: dict[str, Any],
) -> str:
    """Return the HTML of the report, from a run's id, its manifest, its tables and the content of its JSON files."""
    rows: dict[str, list[Any]] = {
        name: tables[name].to_pylist() if name in tables else [] for name in ("columns", "groups", "examples")
    }
    powers = enumerate(summary.get("df_by_power_of_two", []))
    evaluation = manifest.get("evaluation")
    best = manifest.get("best") or dict(zip(selection.get("features", []), selection.get("scores", []), strict=True))
    examples: dict[str, list[str]] = {}
    for row in rows["examples"]:
        examples.setdefault(row["feature"], []).append(row["snippet"])
    page = (
        _templates()
        .get_template("report.html.jinja")
        .render(
            run=run,
            manifest=manifest,
            title=title_of(manifest),
            words=words_of(manifest),
            headlines=list(headlines(manifest)),
            leading=list(best.items())[:MOST_BARS],
            features=features_table(selection, manifest, rows["columns"]),
            gain=gain_chart(selection),
            classes=sorted(
                manifest["categories"].items(), key=lambda item: -item[1] * (manifest.get("target") != "numeric")
            )[:MOST_CLASSES],
            df=[(f"{1 << p:,} to {(2 << p) - 1:,}" if p else "1", terms) for p, terms in powers if terms or p],
            markers=summary.get("markers", {}),
            rejected=rejected.get("records", []),
            edges=tables["edges"][:MOST_EDGES].to_pylist() if "edges" in tables else [],
            progress=_progress(tables["history"], manifest["search"]) if "history" in tables else None,
            left_out=[row for row in rows["columns"] if row["status"] == "left out"],
            columns=sorted(
                (row for row in rows["columns"] if row["status"] != "left out"),
                key=lambda row: (row["status"] != "selected", -(row.get("alone") or 0)),
            ),
            most=MOST_LISTED,
            groups=[row | {"ban": shlex.quote(",".join(row["terms"]))} for row in rows["groups"][:MOST_BARS]],
            examples=examples,
            effects=effects(tables["bins"], manifest.get("event")) if "bins" in tables else [],
            strengths=strengths(tables["periods"], len(best) or len(_recommended_features(evaluation)))
            if "periods" in tables
            else [],
            options=_changed_options(manifest.get("options", {})),
            evaluation=evaluation,
            charts={
                key: _chart(evaluation[key], evaluation["metric"])
                for key in ("curves", "with_leak")
                if key in evaluation
            }
            if evaluation
            else {},
        )
    )
    return str(page)


def _recommended_features(evaluation: dict[str, Any] | None) -> list[str]:
    """Return the features that an evaluation recommends, if any."""
    return list(((evaluation or {}).get("recommendation") or {}).get("features", ()))


def _changed_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that are not at their defaults."""
    defaults = {name: spec.default for name, spec in SPECS.items()}
    return {name: value for name, value in options.items() if value not in (None, [], defaults.get(name))}


def _chart(points: list[dict[str, Any]], metric: str) -> dict[str, Any]:
    """Return the chart of an evaluation's curves, with a level for all the features."""
    lines: dict[str, list[Point]] = {}
    for point in points:
        lines.setdefault(point["method"], []).append(
            Point(point["k"], point[metric.replace("-", "_")], point["spread"] or 0)
        )
    lines.pop("guess", None)
    feature_count, level, _ = lines.pop("all")[0]
    return line_chart(lines, "features", metric, log_x=True, level=(f"all {feature_count:,} features", level))


def _progress(history: pa.Table, search: dict[str, Any]) -> dict[str, Any]:
    """Return the chart of a search's best value so far.

    A search for the smallest subset holds its measure to a bound, so its chart shows the size.
    """
    column, name = (
        ("best_size", "features") if search["objective"] == "smallest" else ("best_value", search["measure"][0])
    )
    rows = history.select(["evaluations", column]).to_pylist()
    line = [Point(row["evaluations"], row[column]) for row in rows[:: len(rows) // MOST_POINTS + 1] + rows[-1:]]
    return line_chart({"best so far": line}, "subsets evaluated", name)
