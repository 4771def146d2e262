"""A run's outcome in a few sentences, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

STOPS = {
    "finished": "it ran to its end",
    "patience": "it stopped improving (--patience)",
    "generations": "it reached --generations",
    "max-evaluations": "it reached --max-evaluations",
    "max-seconds": "it reached --max-seconds",
}


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def headlines(manifest: dict[str, Any]) -> Iterator[str]:
    kind = manifest.get("kind")
    read = _count(manifest["documents"], "row" if kind == "table" else "document")
    features = _count(
        manifest["features"], {"table": "column", "text": "term", "tokens": "term"}.get(kind or "", "feature")
    )
    if classes := len(manifest["categories"]):
        read += f" in {_count(classes, 'category', 'categories')}"
    if manifest["command"] == "transform":
        yield f"Wrote {read} as vectors of {features}, to vectors.parquet."
    elif "selected" in manifest:
        yield f"Selected {manifest['selected']:,} of {features} by {manifest['method']}, from {read}."
    else:
        yield f"Scored {features}, from {read}."
    if manifest["command"] != "transform" and manifest.get("method", "").endswith("round-robin"):
        yield "The categories took turns, so each score is for one category, and they are not in falling order."
    if "search" in manifest:
        yield from _search(manifest["search"])
    if "evaluation" in manifest:
        yield from _evaluation(manifest["evaluation"])
    if files := manifest.get("files"):
        yield f"Files: {files['counted']:,} counted, {files['reused']:,} reused, {files['dropped']:,} dropped."
    if changes := manifest.get("changes"):
        entered, left = changes["entered_count"], changes["left_count"]
        yield f"Since the last run {entered:,} entered and {left:,} left; the overlap is {changes['overlap']:.1%}."


def _search(search: dict[str, Any]) -> Iterator[str]:
    held_out = f", and {search['holdout_value']:.4f} on the held-out rows" if "holdout_value" in search else ""
    yield f"Its {search['measure'][0]} is {search['value']:.4f}{held_out}."
    proof = "The subset is proved optimal." if search["optimal"] else "The subset is not proved optimal."
    yield f"The search evaluated {_count(search['evaluations'], 'subset')}, and {STOPS[search['stopped_by']]}. {proof}"


def _evaluation(evaluation: dict[str, Any]) -> Iterator[str]:
    metric, advice = evaluation["metric"], evaluation["recommendation"]
    yield f"With all features, {metric} is {evaluation['baseline']:.4f}; the best selection has {advice['best']:.4f}."
    yield (
        f"Recommended: {advice['method']} with k = {advice['k']:,} ({advice['value']:.4f}), "
        f"the smallest within {advice['tolerance']:g} of the best selection."
    )
    yield f"  {advice['command']}"
