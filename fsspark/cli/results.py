"""Results, on stdout."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fsspark.cli.terminal import printable
from fsspark.report.features import beside_scores
from fsspark.report.sentences import headlines
from fsspark.store.runs import Run

TOP = 15


def show(lines: Iterable[str]) -> None:
    """Print the lines. A reader may leave early, as `head` does; the command has done its work, so that is no error."""
    try:
        print(*lines, sep="\n", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it ends


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return the rows drawn as a table of text, with numbers aligned to the right."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, name in enumerate(header):
        is_numeric = all(not isinstance(row[at], str) or not row[at] for row in rows)
        table.add_column(name, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(cell)) for cell in row))
    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else 200
    with console.capture() as capture:
        console.print(table)
    return capture.get()


def _cell(cell: Any) -> str:
    """Return the text of a cell: a printable string, or a number with its thousands marked."""
    if isinstance(cell, str):
        return printable(cell)
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.4f}"


def of_run(run: Run, as_json: bool) -> Iterator[str]:
    """Yield the text to print for a finished run: a table and its headlines, or its manifest as JSON."""
    manifest = run.manifest
    if as_json:
        yield json.dumps(manifest | {"run": run.path}, indent=2)
        return
    if "evaluation" in manifest:
        evaluation = manifest["evaluation"]
        for title, key in (("With the suspected leak:", "with_leak"), ("Without it:", "curves")):
            if "with_leak" in evaluation:
                yield title
            if points := evaluation.get(key):
                yield _curves(evaluation["metric"], points)
    elif "best" in manifest:
        yield _table(["feature", "ig"], list(manifest["best"].items())[:TOP])
    elif manifest["command"] != "transform" and manifest["selected"]:
        selection = run.selection
        columns: dict[str, Sequence[Any]] = {
            "#": range(1, len(selection) + 1),
            "feature": selection.features,
            "score": selection.scores,
        }
        columns |= beside_scores(selection.to_json())
        yield _table(list(columns), zip(*(column[:TOP] for column in columns.values()), strict=True))
    yield from map(printable, [*headlines(manifest), f"Run:    {run.path}", f"Report: {run.path}/report.html"])


def _curves(metric: str, points: list[dict[str, Any]]) -> str:
    """Return a table of text that gives the metric for each method and size."""
    sizes = sorted({point["k"] for point in points[1:-1]})
    rows: dict[str, dict[int, float]] = {}
    for point in points[1:-1]:
        rows.setdefault(point["method"], {})[point["k"]] = point[metric.replace("-", "_")]
    return _table(
        [metric, *(f"k={k:,}" for k in sizes)], ([name, *(row.get(k, "") for k in sizes)] for name, row in rows.items())
    )


def of_runs(history: tuple[Sequence[Run], str | None], as_json: bool) -> Iterator[str]:
    """Yield the table of the runs, or the same as JSON. `history` is the runs and the id in LATEST."""
    runs, latest = history
    rows = [
        {
            "id": run.id,
            "latest": run.id == latest,
            **{
                key: run.manifest.get(key)
                for key in ("command", "method", "documents", "selected", "stopped_by_guards")
            },
        }
        for run in runs
    ]
    if as_json:
        yield json.dumps(rows, indent=2)
        return
    header = ["id", "command", "method", "documents", "selected"]
    states = ["LATEST" if row["latest"] else "stopped by a guard" if row["stopped_by_guards"] else "" for row in rows]
    yield _table(
        [*header, ""], ([*(row[key] or "" for key in header), state] for row, state in zip(rows, states, strict=True))
    )
