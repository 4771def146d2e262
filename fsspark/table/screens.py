"""What a table's columns are screened for: constants, identifiers, duplicates, the user's limits, and leaks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.engines.base import Blocks
from fsspark.errors import listing
from fsspark.maths.arrays import FloatArray, divide_or_zero, rounded
from fsspark.maths.chance import LEVEL
from fsspark.maths.information import entropy
from fsspark.maths.moments import correlations, products, significant, variances
from fsspark.table.coding import Coding, numbers_of
from fsspark.table.counting import ColumnCounts
from fsspark.table.profiles import BINNINGS
from fsspark.table.value_counts import MOST_WORDS

LEAK_SHARE = 0.9
COPY = 1 - 1e-9
"""The correlation of a number with its rescaling."""


class Finding(NamedTuple):
    screen: str
    reason: str

    @property
    def leaves_out(self) -> bool:
        """A suspected leak is kept, since only the user knows whether it is one."""
        return self.screen != "leak"


def gain_of(summary: dict[str, Any]) -> float:
    """Beyond chance, under the better of the column's codings."""
    return float(max(summary[name].get("adjusted_ig", 0.0) for name in BINNINGS))


def scaled_numbers(corpus: Corpus, counts: ColumnCounts, names: Sequence[str]) -> Blocks[tuple[FloatArray, Documents]]:
    """These numeric columns, less their medians and over their ranges, so that sums of squares lose no digits."""
    codings = corpus.engine.share(codings_of(counts, names, "quantile"))
    middles, spans = centres_of(counts, names)
    return corpus.scan(
        lambda batches: (((numbers_of(rows.content, codings.value).T - middles) / spans, rows) for rows in batches)
    )


def centres_of(counts: ColumnCounts, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    low, middle, high = (np.array([counts.summaries[name][key] for name in names]) for key in ("low", "middle", "high"))
    return middle, np.where(high > low, high / 2 - low / 2, 1.0)


def codings_of(counts: ColumnCounts, names: Sequence[str], binning: str) -> list[Coding]:
    wanted = set(names)
    found = counts.codings.flat_map(lambda column: [column[binning]] * (column[binning].name in wanted)).collect()
    by_name = {coding.name: coding for coding in found}
    return [by_name[name] for name in names]


def screen(corpus: Corpus, counts: ColumnCounts, included: Sequence[str], banned: Sequence[str]) -> dict[str, Finding]:
    """The first finding for each column. Of columns that say the same, the one that tells most is kept."""
    options, summaries, rows = corpus.options, counts.summaries, counts.totals.documents
    found = dict.fromkeys(banned, Finding("ban", "banned by --ban"))

    gains = dict(zip(summaries, rounded([gain_of(summary) for summary in summaries.values()]).tolist(), strict=True))
    in_order = sorted(summaries, key=lambda name: (name not in included, -gains[name], name))

    def left(numeric: bool = False) -> list[str]:
        return [n for n in in_order if n not in found and (not numeric or summaries[n]["type"] != "category")]

    def find(findings: Iterator[tuple[str, Finding]]) -> None:
        found.update((name, finding) for name, finding in list(findings) if name not in included)

    if (most := options.max_missing) is not None:
        shares = ((name, 1 - summaries[name]["df"] / rows) for name in left())
        find((n, Finding("missing", f"{s:.1%} missing, over --max-missing")) for n, s in shares if rounded(s) > most)
    if options.min_variance is not None:
        find(_steady(corpus, counts, left(numeric=True), options.min_variance))
    if options.max_correlation is not None:
        pairs = _correlated(corpus, counts, left(numeric=True), options.max_correlation)
        find(
            (n, Finding("correlation", f"correlation {r:.3f} with {kept!r}, over --max-correlation"))
            for n, kept, r in pairs
        )
    find((name, finding) for name in left() if (finding := _alone(summaries[name], rows)))
    firsts: dict[int, str] = {}
    counted = [name for name in left() if not summaries[name]["uncounted"]]
    copies = [(name, firsts.setdefault(summaries[name]["fingerprint"], name)) for name in counted]
    uncounted = [name for name in left(numeric=True) if summaries[name]["uncounted"]]
    copies += [
        pair[:2]
        for pair in _correlated(corpus, counts, uncounted, COPY)
        if len({summaries[n]["df"] for n in pair[:2]}) == 1
    ]
    find((name, Finding("duplicate", f"duplicate of {kept!r}")) for name, kept in copies if name != kept)
    if has_classes(counts.totals):
        whole = float(entropy(counts.totals.size_array, counts.totals.sizes.total()))
        shares = ((name, _explained(summaries[name], whole)) for name in left())
        found |= {
            n: Finding("leak", f"possible leak: explains {s:.0%} of the target") for n, s in shares if s >= LEAK_SHARE
        }
    return found


def _alone(summary: dict[str, Any], rows: int) -> Finding | None:
    if summary["uncounted"] and summary["type"] == "category":
        return Finding("identifier", f"identifier: over {MOST_WORDS:,} distinct words, which is the limit")
    if not summary["distinct"] or (summary["distinct"] == 1 and summary["df"] == rows):
        return Finding("constant", "constant: " + ("one value" if summary["distinct"] else "empty in every row"))
    if summary["identifier"]:
        return Finding("identifier", "identifier: nearly every row has its own value")
    return None


def _explained(summary: dict[str, Any], whole: float) -> float:
    """The share of the target's entropy beyond chance. A few rows can fit by luck, so the gain must be significant."""
    tables = (summary[name] for name in BINNINGS if summary[name]["p_chance"] < LEVEL)
    return max(
        (float(divide_or_zero(t["adjusted_ig"], whole - t["ig"] + t["adjusted_ig"])) for t in tables), default=0.0
    )


def _steady(corpus: Corpus, counts: ColumnCounts, names: list[str], least: float) -> Iterator[tuple[str, Finding]]:
    if names:
        sums = (
            scaled_numbers(corpus, counts, names)
            .map(lambda block: products(block[0], np.zeros((len(block[1]), 1))))
            .fold(np.add)
        )
        for name, variance in zip(
            names, significant(variances(sums)[:, 0] * centres_of(counts, names)[1] ** 2), strict=True
        ):
            if variance < least or not variance:
                yield name, Finding("variance", f"variance {variance:.3g}, under --min-variance")


def _correlated(
    corpus: Corpus, counts: ColumnCounts, names: list[str], most: float
) -> Iterator[tuple[str, str, float]]:
    """Each column that correlates over `most` with an earlier one that is kept; that column; and the correlation."""
    if len(names) < 2:
        return
    blocks, kept = scaled_numbers(corpus, counts, names), np.zeros(len(names), bool)
    step = max(min(corpus.options.budget, 256 << 20) // (256 * len(names)), 1)
    for start in range(0, len(names), step):
        with journal.stage("Comparing columns"):
            sums = blocks.map(partial(_stripe, slice(start, start + step))).fold(np.add)
        for at, row in enumerate(correlations(sums), start):
            strengths = rounded(np.abs(row)) * kept[: len(row)]
            kept[at] = strengths.max() <= most
            if not kept[at]:
                yield names[at], names[int(strengths.argmax())], float(row[strengths.argmax()])


def _stripe(some: slice, block: tuple[FloatArray, Documents]) -> FloatArray:
    return products(block[0][:, some], block[0][:, : some.stop])


def announce(findings: dict[str, Finding], summaries: dict[str, dict[str, Any]], takes_codes: bool) -> None:
    """Says what the screens found. `takes_codes` is whether the method takes whole numbers as categories by itself."""
    by_screen: dict[str, list[str]] = {}
    for name, finding in sorted(findings.items()):
        by_screen.setdefault(finding.screen, []).append(name)
    for name in by_screen.pop("leak", [])[:5]:
        journal.warn(
            f"Column {name!r} may be a leak: it {findings[name].reason.partition(': ')[2]} alone. It is kept. "
            "If it is not known when you predict, leave it out with --exclude.",
            first=True,
        )
    for kind, names in by_screen.items():
        journal.note(f"Left out {listing(names, 6)} ({findings[names[0]].reason if len(names) == 1 else kind}).")
    used = [summary for name, summary in summaries.items() if name not in findings or not findings[name].leaves_out]
    if codes := [summary["feature"] for summary in used if summary["codes"]]:
        if takes_codes:
            journal.note(f"The whole numbers in {listing(codes)} tell far more as categories, and are taken so.")
        else:
            journal.warn(
                f"The whole numbers in {listing(codes)} tell far more as categories. If they are codes, "
                "pass --categorical."
            )
    if doubtful := [summary for summary in used if summary["alike"]]:
        journal.warn(
            f"Column {listing(summary['feature'] for summary in doubtful)} has values that are nearly the "
            "same, such as "
            f"{listing(doubtful[0]['alike'])}. They are counted apart: correct them if they mean one thing."
        )
    for summary in [summary for summary in summaries.values() if summary["odd"]][:5]:
        odd = repr(summary["odd"]) if summary in used else "some value"  # a column that is left out is not quoted
        journal.warn(
            f"Column {summary['feature']!r} is mostly dates or amounts, but {odd} is spelt another way, so "
            "each value is a category. Correct it, or name it with --missing."
        )
