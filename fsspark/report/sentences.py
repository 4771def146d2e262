"""A run's outcome in a few sentences, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fsspark.errors import listing

STOPS = {
    "finished": "it ran to its end",
    "patience": "it stopped improving (--patience)",
    "generations": "it reached --generations",
    "max-evaluations": "it reached --max-evaluations",
    "max-seconds": "it reached --max-seconds",
}


def _count(number: int, noun: str, plural: str = "") -> str:
    """Return the number with its noun, in the singular or the plural."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


class Words(NamedTuple):
    """What a record, a feature and its df are called for one kind of input."""

    record: str
    feature: str
    df: str


_OF_TERMS = Words("document", "term", "documents that hold the term")
WORDS = {
    "text": _OF_TERMS,
    "tokens": _OF_TERMS,
    "table": Words("row", "column", "rows in which the column is not missing"),
    "mixed": Words("row", "feature", "rows that hold the term, or in which the column is not missing"),
}


def words_of(manifest: dict[str, Any]) -> Words:
    """Return what a record, a feature and its df are called for the run's kind of input."""
    return WORDS.get(manifest.get("kind", ""), Words("document", "feature", "documents that hold the feature"))


def title_of(manifest: dict[str, Any]) -> str:
    """Return the report's title, such as "3 terms selected"."""
    if manifest["command"] == "transform":
        return f"{_count(manifest['documents'], 'record')} as vectors"
    if evaluation := manifest.get("evaluation"):
        advice = evaluation["recommendation"]
        return f"{_count(advice['k'], words_of(manifest).feature) if advice else 'Nothing'} recommended"
    if "selected" in manifest:
        return f"{_count(manifest['selected'], words_of(manifest).feature)} selected"
    return f"{_count(manifest['features'], words_of(manifest).feature)} scored"


def headlines(manifest: dict[str, Any]) -> Iterator[str]:
    """Yield the sentences that sum up a run."""
    records = _count(manifest["documents"], words_of(manifest).record)
    features = (
        _count(manifest["features"], words_of(manifest).feature)
        if "features" in manifest
        else f"the {words_of(manifest).feature}s"
    )
    if "effective_rows" in manifest:
        records += f" (whose weights count for {manifest['effective_rows']:,.0f})"
    if manifest.get("target") == "numeric":
        records += " with a numeric target"
    elif classes := len(manifest["categories"]):
        records += f" in {_count(classes, 'category', 'categories')}"
    if manifest["command"] == "transform":
        target = manifest["options"].get("output_table") or "vectors.parquet"
        yield f"Wrote {records} as vectors of {features}, to {target}."
    elif "selected" in manifest:
        yield f"Selected {manifest['selected']:,} of {features} by {manifest['method']}, from {records}."
    else:
        yield f"Scored {features}, from {records}."
    if manifest["command"] != "transform" and manifest.get("method", "").endswith("round-robin"):
        yield "The categories took turns, so each score is for one category, and they are not in falling order."
    if "gain" in manifest and manifest["command"] != "transform" and manifest["selected"]:
        yield from _gain(manifest)
    if "event" in manifest and _asks_for_a_scorecard(manifest):
        yield f"The event is {manifest['event']!r}, so a positive weight of evidence means that it is commoner."
    if verdicts := manifest.get("boruta"):
        yield (
            f"{len(verdicts['confirmed']):,} are confirmed, "
            f"{len(verdicts['tentative']):,} tentative and {len(verdicts['rejected']):,} rejected."
        )
    if (stability := manifest.get("stability")) and manifest["command"] != "transform":
        halved = "groups" if manifest.get("options", {}).get("group_column") else "data"
        yield (
            f"On {stability['repeats']:,} random halves of the {halved}, "
            f"the stability is {stability['index']:.2f} (1 is always the same, and 0 is chance)."
        )
    if "search" in manifest:
        yield from _search(manifest["search"])
    if "evaluation" in manifest:
        yield from of_evaluation(manifest["evaluation"])
    if files := manifest.get("files"):
        yield f"Files: {files['counted']:,} counted, {files['reused']:,} reused, {files['dropped']:,} dropped."
    if (drift := manifest.get("drift")) is not None:
        yield f"The new documents' drift is {drift:.2f} (0 is like the earlier ones, and 1 is nothing like them)."
    if manifest.get("unjudged"):
        yield manifest["unjudged"]
    if changes := manifest.get("changes"):
        entered_count = changes["entered_count"]
        left_count = changes["left_count"]
        yield (
            f"Since the last run {entered_count:,} entered and {left_count:,} left; "
            f"the overlap is {changes['overlap']:.1%}."
        )


def _gain(manifest: dict[str, Any]) -> Iterator[str]:
    """Yield the sentences on how much the features of `auto` tell together, and on their verdicts."""
    total = sum(manifest["gain"]["scores"][: manifest["selected"]])
    label = repr(manifest["label"]) if manifest.get("label") else "the label"
    if manifest.get("target") == "numeric":
        yield f"Together they explain {total:.1%} of the variance of {label}."
    else:
        yield f"Together they tell {total:.3g} of the {manifest['gain']['whole']:.3g} bits in {label}."
    counts = [f"{count:,} {verdict}" for verdict, count in manifest["verdict_counts"].items()]
    yield f"The verdicts are: {', '.join(counts)}."


def _search(search: dict[str, Any]) -> Iterator[str]:
    """Yield the sentences on a search's result, and on how it ended."""
    held_out = f", and {search['holdout_value']:.4f} on the held-out rows" if "holdout_value" in search else ""
    yield f"Its {search['measure'][0]} is {search['value']:.4f}{held_out}."
    if "holdout_prediction" in search:
        yield (
            f"A model of the subset has {search['holdout_metric']} {search['holdout_prediction']:.4f} on the "
            "held-out rows, "
            f"where a guess has {search['holdout_guess']:.4f}."
        )
    proof = "The subset is proved optimal." if search["optimal"] else "The subset is not proved optimal."
    yield f"The search evaluated {_count(search['evaluations'], 'subset')}, and {STOPS[search['stopped_by']]}. {proof}"


def _asks_for_a_scorecard(manifest: dict[str, Any]) -> bool:
    """Return whether the run's method or options ask for a scorecard, in which the event matters."""
    options = manifest.get("options", {})
    scorecard_option = options.get("event") or options.get("cuts") or options.get("min_bin")
    return bool(
        scorecard_option or manifest["method"] == "iv" or "woe" in options.values() or "monotone" in options.values()
    )


def of_evaluation(evaluation: dict[str, Any]) -> Iterator[str]:
    """Yield the sentences that sum up an evaluation."""
    metric = evaluation["metric"]
    advice = evaluation["recommendation"]
    best = f"; the best selection has {advice['best']:.4f}" if advice else ""
    yield f"With all features, {metric} is {evaluation['baseline']:.4f}{best}."
    if rows := evaluation.get("model_rows"):
        yield (
            f"The selections used all their rows. The model was fitted and judged on a sample of about {rows:,}, "
            "which keeps the rare classes, since --memory holds no more."
        )
    if (last_point := evaluation["curves"][-1])["method"] == "guess":
        yield f"A guess has {last_point[metric.replace('-', '_')]:.4f}."
    if advice is None:
        return
    if advice.get("ban"):
        yield f"These figures leave out {listing(advice['ban'])}, as an identifier or a suspected leak."
    if leak_curves := evaluation.get("with_leak"):
        yield f"With the suspected leak, {metric} is {leak_curves[0][metric.replace('-', '_')]:.4f} with all features."
    spread = f" ± {advice['spread']:.4f} over the folds" if advice.get("spread") is not None else ""
    yield (
        f"Recommended: {advice['method']} with k = {advice['k']:,} ({advice['value']:.4f}{spread}), "
        f"the smallest within {advice['tolerance']:.3g} of the best selection."
    )
    if "command" in advice:
        yield f"  {advice['command']}"
