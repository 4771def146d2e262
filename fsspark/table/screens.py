"""The screens, which find the columns to leave out and those that may be leaks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.maths.arrays import divide_or_zero, rounded
from fsspark.maths.chance import LEVEL
from fsspark.maths.information import entropy
from fsspark.table.coding import GROUP
from fsspark.table.correlations import correlated, variances_of
from fsspark.table.counting import ColumnCounts
from fsspark.table.profiles import ColumnProfile
from fsspark.table.shapes import SENTENCES
from fsspark.table.sketches import nearly_parallel
from fsspark.table.value_counts import MOST_WORDS

LEAK_SHARE = 0.9
NUMERIC_LEAK_SHARE = 0.7
"""Bins blur a numeric target: a column that correlates with it at 0.98 explains about 70% of its five bins."""
SUBJECT_SHARE = 0.5
NUMERIC_SUBJECT_SHARE = 0.25
"""Subjects that account for 70% of a numeric target's variance explain about a quarter of its five bins."""
FEWEST_SUBJECTS = 20
"""The fewest subjects of about equal size.

Uneven values count for fewer, by the inverse of the chance that two rows share one.
"""
ROUNDING = 1e-10
"""Numbers that agree in ten digits are the same, unless they differ by 1 or more, as whole numbers do."""
LONE_VALUES = ("free text", "unread", "identifier")
"""The screens for a column in which nearly every row has its own value."""
COPY = 1 - 1e-9
"""A correlation above this marks a column as a rescaling of another."""

Reasons = Iterator[tuple[str, str]]
"""Each column that a screen finds, with the reason. The reason quotes none of its values."""


class Finding(NamedTuple):
    """What a screen says of one column: the screen's name, and the reason."""

    screen: str
    detail: str

    @property
    def reason(self) -> str:
        """The reason as columns.parquet gives it."""
        return self.detail if self.leaves_out else f"possible {self.screen}: {self.detail}"

    @property
    def leaves_out(self) -> bool:
        """Whether the column is left out, and not only suspected."""
        return self.screen not in SUSPICIONS


class Screening(NamedTuple):
    """What a screen may look at."""

    corpus: Corpus
    counts: ColumnCounts
    columns: list[ColumnProfile]
    """The columns that the earlier screens left: the included first, and then the strongest."""

    @property
    def numeric(self) -> list[str]:
        """The names of the columns that hold numbers, dates or durations."""
        return [column.name for column in self.columns if column.type not in ("category", GROUP)]


def mostly_missing(table: Screening) -> Reasons:
    """Yield the columns in which the share that is missing is over --max-missing."""
    if (most := table.corpus.options.max_missing) is not None:
        for column in table.columns:
            if rounded(share := 1 - column.facts.df / table.counts.totals.documents) > most:
                yield column.name, f"{share:.1%} missing, over --max-missing"


def low_variance(table: Screening) -> Reasons:
    """Yield the numeric columns whose variance is 0 or under --min-variance, if that is given."""
    if (least := table.corpus.options.min_variance) is not None and table.numeric:
        for name, variance in zip(table.numeric, variances_of(table.corpus, table.counts, table.numeric), strict=True):
            if variance < least or not variance:
                yield name, f"variance {variance:.3g}, under --min-variance"


def high_correlation(table: Screening) -> Reasons:
    """Yield the numeric columns whose correlation with an earlier kept one is over --max-correlation."""
    if (most := table.corpus.options.max_correlation) is not None:
        for name, kept_name, correlation in correlated(table.corpus, table.counts, table.numeric, most):
            yield name, f"correlation {correlation:.3f} with {kept_name!r}, over --max-correlation"


def free_text(table: Screening) -> Reasons:
    """Yield the columns that hold sentences."""
    for column in table.columns:
        if column.shape == SENTENCES:
            yield column.name, "free text: to select its words, name it with --text-column"


def unread_spellings(table: Screening) -> Reasons:
    """Yield the columns whose words look like quantities, but are not read as numbers or dates."""
    for column in table.columns:
        if column.shape not in ("", SENTENCES):
            yield column.name, f"unread: its values, spelt like {column.shape!r}, are not read as numbers or dates"


def identifiers(table: Screening) -> Reasons:
    """Yield the columns in which nearly every row has its own value, or that have too many words to count."""
    for column in table.columns:
        if column.facts.uncounted and column.type == "category":
            yield column.name, f"identifier: over {MOST_WORDS:,} distinct words, which is the limit"
        elif column.facts.identifier and column.type == GROUP:
            yield column.name, "identifier: its columns together set nearly every row apart, so group fewer"
        elif column.facts.identifier:
            yield column.name, "identifier: nearly every row has its own value"


def constants(table: Screening) -> Reasons:
    """Yield the columns that are empty, or have one value in every row but for rounding. Missing is another value."""
    for column in table.columns:
        if not column.facts.distinct:
            yield column.name, "constant: empty in every row"
        elif column.facts.distinct == 1 and column.facts.df == table.counts.totals.documents:
            cause = "--cuts puts every row in one bin" if column.facts.uncounted else "one value"
            yield column.name, f"constant: {cause}"
        elif (
            0
            < (facts := column.facts).high - facts.low
            < min(ROUNDING * abs(facts.low), max(1, 1e-14 * abs(facts.low)))
            and facts.df == table.counts.totals.documents
        ):
            yield column.name, "constant: one value, but for rounding"


def duplicates(table: Screening) -> Reasons:
    """Yield the columns that say the same as an earlier one: by grouping the rows alike, or as its rescaling."""
    firsts: dict[int, str] = {}
    for column in table.columns:
        if (
            not column.facts.uncounted
            and (kept_name := firsts.setdefault(column.facts.fingerprint, column.name)) != column.name
        ):
            yield column.name, f"duplicate of {kept_name!r}"
    profiles = table.counts.profiles
    uncounted_names = [name for name in table.numeric if profiles[name].facts.uncounted]
    uncounted_names = [name for name in uncounted_names if name in table.counts.projections]
    if uncounted_names:
        projections = np.array([table.counts.projections[name] for name in uncounted_names])
        uncounted_names = list(compress(uncounted_names, nearly_parallel(projections)))
    for name, kept_name, _ in correlated(table.corpus, table.counts, uncounted_names, COPY):
        if profiles[name].facts.df == profiles[kept_name].facts.df:
            yield name, f"duplicate of {kept_name!r}"


def _explained(table: Screening, column: ColumnProfile) -> float:
    """Return the largest share of the target's entropy that any of the column's significant codings explains, or 0.

    Both the gain and the entropy are net of what chance gives.
    """
    totals = table.counts.totals
    label_entropy = float(entropy(totals.masses, int(totals.masses.sum())))
    significant_scores = [scores for scores in column.scores.values() if scores.p_value < LEVEL]
    shares = [
        float(divide_or_zero(scores.adjusted_ig, label_entropy - scores.ig + scores.adjusted_ig))
        for scores in significant_scores
    ]
    return max(shares, default=0.0)


def subjects(table: Screening) -> Reasons:
    """Yield the categories of many values that explain much of the target, as a column of subjects would.

    That is SUBJECT_SHARE of its entropy, or NUMERIC_SUBJECT_SHARE for a number. With --group-column there are none.
    """
    fewest_values = max(FEWEST_SUBJECTS, 4 * len(table.counts.totals.sizes))
    least = SUBJECT_SHARE if table.corpus.target is None else NUMERIC_SUBJECT_SHARE
    if has_classes(table.counts.totals) and table.corpus.options.group_column is None:
        for column in table.columns:
            is_category = column.type == "category" or column.are_codes
            if is_category and 2**column.facts.bits >= fewest_values and _explained(table, column) >= least:
                values = f"each of its {column.facts.distinct:,} values"
                yield column.name, f"the label is nearly constant within {values}"


def leaks(table: Screening) -> Reasons:
    """Yield the columns that explain nearly all of the target alone, or that give one class away."""
    least = LEAK_SHARE if table.corpus.target is None else NUMERIC_LEAK_SHARE
    if has_classes(totals := table.counts.totals):
        for column in table.columns:
            if (share := _explained(table, column)) >= least:
                yield column.name, f"explains {share:.0%} of the target alone"
            elif (leak := column.leak) and table.corpus.target is None:
                yield column.name, leak.describe(totals.categories)


SCREENS: dict[str, Callable[[Screening], Reasons]] = {
    "missing": mostly_missing,
    "variance": low_variance,
    "correlation": high_correlation,
    "free text": free_text,
    "unread": unread_spellings,
    "identifier": identifiers,
    "constant": constants,
    "duplicate": duplicates,
}
SUSPICIONS: dict[str, Callable[[Screening], Reasons]] = {"subject": subjects, "leak": leaks}
"""The screens that need the design. Their columns are kept, since only the user knows if a suspicion is right."""


def screen(
    screens: dict[str, Callable[[Screening], Reasons]],
    corpus: Corpus,
    counts: ColumnCounts,
    included: Sequence[str],
    earlier: dict[str, Finding],
) -> dict[str, Finding]:
    """Return the earlier findings, and the first finding for each other column.

    An included column can be suspected, but is never left out.
    """
    findings = dict(earlier)
    columns = list(counts.profiles.values())
    gains = dict(zip(counts.profiles, rounded([column.gain for column in columns]).tolist(), strict=True))
    columns.sort(key=lambda column: (column.name not in included, -gains[column.name], column.name))
    for kind, find in screens.items():
        for name, reason in find(
            Screening(corpus, counts, [column for column in columns if column.name not in findings])
        ):
            if not (finding := Finding(kind, reason)).leaves_out or name not in included:
                findings[name] = finding
    return findings
