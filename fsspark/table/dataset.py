"""A table as a dataset.

A screen is a check that leaves a column out or suspects it, and a finding is what it says of one column.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.data.design import Design
from fsspark.errors import InputError
from fsspark.table.columns import Columns
from fsspark.table.counting import ColumnCounts, count_columns
from fsspark.table.design_adjustment import under_design
from fsspark.table.designs import MANY_COPIES, Keys, bits_of_a_unique_row, design_of, keys_of_rows, look_counted
from fsspark.table.dummies import note_dummies
from fsspark.table.first_look import FirstLook, with_target
from fsspark.table.groups import with_groups
from fsspark.table.roles import with_roles
from fsspark.table.screen_messages import announce
from fsspark.table.screens import LONE_VALUES, SCREENS, SUSPICIONS, Finding, screen
from fsspark.table.steering import steered_columns


def read_table(corpus: Corpus, whole: bool = True) -> "TableData":
    """Return the table, counted.

    The first pass settles the label and the columns' types, and the second counts. Others are made as needed.
    """
    corpus = with_roles(corpus.kept())
    look = FirstLook.of(corpus)
    return table_after(look, with_target(corpus, look), whole)


def table_after(look: FirstLook, corpus: Corpus, whole: bool) -> "TableData":
    """Return the table, counted and screened, once the first pass has been made."""
    counts = with_groups(corpus, replace(count_columns(corpus, look), whole=whole))
    if whole and counts.totals.labelled:
        note_dummies(corpus, counts)
    included, banned = steered_columns(corpus.options, list(counts.profiles))
    findings = screen(SCREENS, corpus, counts, included, dict.fromkeys(banned, Finding("ban", "banned by --ban")))
    names = [name for name in counts.profiles if name not in findings]
    design = Design()
    if has_classes(counts.totals):
        design = design_of(corpus, keys_of_copies(corpus, counts, findings))
        counts = under_design(corpus, counts, design, names)
    return TableData(corpus, counts, screen(SUSPICIONS, corpus, counts, included, findings), included, design)


def keys_of_copies(corpus: Corpus, counts: ColumnCounts, findings: dict[str, Finding]) -> Keys | None:
    """Return what gives a row and its copies one key, or None where no row can be told for a copy."""
    names = [name for name in counts.profiles if name not in findings]
    bits = sum(counts.profiles[name].facts.bits for name in names)

    def keys() -> Keys:
        return partial(keys_of_rows, corpus.engine.share(counts.codings_of(names, "quantile")))

    if bits >= bits_of_a_unique_row(counts.totals.documents):
        set_apart = {name for name, finding in findings.items() if finding.screen not in ("constant", "duplicate")}
        has_none = set_apart <= set(counts.naming) and counts.rows.others <= MANY_COPIES / 2
        return None if has_none or corpus.options.group_column else keys()
    whole_weights = corpus.weighing and corpus.weighing.whole and corpus.weighing.largest > 1
    if whole_weights and counts.whole and look_counted(corpus, keys(), bits, counts.totals.labelled):
        journal.warn(
            f"No row repeats another, and the weights in {corpus.options.weight_column!r} are whole numbers. As "
            "weights they add no evidence. If they count identical rows, give the column to --count-column."
        )
    return None


class TableData(Dataset):
    """A table that has been counted and screened."""

    def __init__(
        self,
        corpus: Corpus,
        counts: ColumnCounts,
        findings: dict[str, Finding],
        included: Sequence[str],
        design: Design,
    ) -> None:
        super().__init__(corpus.options, corpus.engine, corpus, counts.totals, counts.log)
        self._design = design
        self.counts = counts
        self.findings = findings
        self._included = included
        self.numeric = corpus.target is not None
        self.identifiers = [name for name, finding in findings.items() if finding.screen in LONE_VALUES]
        self.leaks = [name for name, finding in findings.items() if finding.screen == "leak"]
        self._views: dict[tuple[bool, str], Columns] = {}

    def candidates(self, labels: bool, binning: str) -> Columns:
        """Return the columns that pass the screens, under this binning. The first call reports the findings."""
        if (labels, binning) not in self._views:
            columns = Columns(self.corpus, self.counts, self.findings, binning, labels, self._included)
            if not self._views:
                announce(self.findings, self.counts.profiles.values(), takes_codes=binning == "auto")
            self._views[labels, binning] = columns
        return self._views[labels, binning]

    def nothing_left(self) -> InputError:
        """Return the error to raise when the screens have left no column."""
        reasons = "; ".join(f"{name!r}: {self.findings[name].reason}" for name in sorted(self.findings)[:5])
        return InputError(f"No column is left ({reasons}). Keep one with --include.")

    def read_again(self, corpus: Corpus, whole: bool = True) -> "TableData":
        """Return the dataset of another corpus, read as a table."""
        return read_table(corpus, whole)
