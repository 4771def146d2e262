"""A table as a dataset."""

from collections.abc import Sequence
from dataclasses import replace

from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.table.announcing import announce
from fsspark.table.columns import Columns
from fsspark.table.counting import ColumnCounts, count_columns
from fsspark.table.first_look import FirstLook, with_target
from fsspark.table.screens import LONE_VALUES, Finding, screen
from fsspark.table.steering import steered_columns


def read_table(corpus: Corpus, whole: bool = True) -> "TableData":
    """The first pass settles the label and the columns' types, and the second counts. A screen may make more."""
    corpus = corpus.kept()
    look = FirstLook.of(corpus)
    corpus = with_target(corpus, look)
    counts = replace(count_columns(corpus, look), whole=whole)
    included, banned = steered_columns(corpus.options, list(counts.profiles))
    return TableData(corpus, counts, screen(corpus, counts, included, banned), included)


class TableData(Dataset):
    def __init__(
        self, corpus: Corpus, counts: ColumnCounts, findings: dict[str, Finding], included: Sequence[str]
    ) -> None:
        super().__init__(corpus.options, corpus.engine, corpus, counts.totals, counts.log)
        self.counts, self.findings, self._included = counts, findings, included
        self.numeric = corpus.target is not None
        self.identifiers = [name for name, finding in findings.items() if finding.screen in LONE_VALUES]
        self.leaks = [name for name, finding in findings.items() if finding.screen == "leak"]
        self._views: dict[tuple[bool, str], Columns] = {}

    def _features(self, labels: bool, binning: str) -> Columns:
        if (labels, binning) not in self._views:
            columns = Columns(self.corpus, self.counts, self.findings, binning, labels, self._included)
            if not self._views:
                announce(self.findings, self.counts.profiles.values(), takes_codes=binning == "auto")
            self._views[labels, binning] = columns
        return self._views[labels, binning]

    def read_again(self, corpus: Corpus, whole: bool = True) -> "TableData":
        return read_table(corpus, whole)
