"""What a method works on, whether that is text or a table: data that has been counted, and its features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from fsspark.data.checks import check_labels, has_classes
from fsspark.data.corpus import Corpus, Filter
from fsspark.data.design import Design
from fsspark.data.features import Features, Reporting
from fsspark.data.names import Header
from fsspark.data.records import ReadLog
from fsspark.data.totals import Totals
from fsspark.engines.base import Engine
from fsspark.errors import InputError
from fsspark.maths.arrays import Array
from fsspark.options import Options

Together = Callable[[Sequence[str]], Array | None]
"""How many documents hold each pair of these features, if a method has that at hand."""


class Dataset(ABC):
    """An input that has been counted. A function such as `read_table` makes one, and lists its passes in order."""

    numeric: bool
    """Whether the target is a number."""
    identifiers: Sequence[str] = ()
    """The features that were left out as identifiers."""
    leaks: Sequence[str] = ()
    """The features that may give the label away."""
    _design: Design | None = None

    def __init__(self, options: Options, engine: Engine, corpus: Corpus | None, totals: Totals, log: ReadLog) -> None:
        self.options = options
        self.engine = engine
        self._corpus = corpus
        self.totals = totals
        self.log = log

    @property
    def corpus(self) -> Corpus:
        """The corpus that was counted. Stored counts have none, and raise InputError."""
        if self._corpus is None:
            raise InputError("This needs the documents, not stored counts. Give the corpus itself as the input.")
        return self._corpus

    @property
    def design(self) -> Design:
        """The sample's design, which says which rows are independent. The first use may take a pass."""
        if self._design is None:
            self._design = self.find_design() if self.has_documents and has_classes(self.totals) else Design()
        return self._design

    def find_design(self) -> Design:
        """Return the design of the sample. By default every row is independent."""
        return Design()

    @property
    def has_documents(self) -> bool:
        """Whether the documents can be read again, which stored counts do not allow."""
        return self._corpus is not None

    @property
    def content(self) -> str:
        """The kind of content: text, tokens, sparse, table or mixed."""
        return min(self.log.kinds, default="text")

    @property
    def label(self) -> str | None:
        """Return the name of the label's column, or None where the labels come from no one column."""
        name = self.options.label_column or min(self.log.label_columns, default=None)
        return name and (Header(sorted(self.log.columns)).find(name) or name)

    @property
    def skipped(self) -> list[str]:
        """The paths of the files that were listed and not read, sorted."""
        return sorted(self._corpus.listing.skipped) if self._corpus else []

    def features(self, labels: bool, binning: str = "mdl") -> Features:
        """Return the features as a method sees them: by whether it needs labels, and how it prefers numbers binned."""
        if labels:
            check_labels(self.log, self.totals, self.options)
        if not (features := self.candidates(labels, binning)).count:
            raise self.nothing_left()
        return features

    @abstractmethod
    def candidates(self, labels: bool, binning: str) -> Features:
        """Like `features`, but does not check the labels, and returns an empty set rather than raising."""

    @abstractmethod
    def nothing_left(self) -> InputError:
        """Return the error to raise when no feature is left to choose from."""

    @abstractmethod
    def read_again(self, corpus: Corpus, whole: bool = True) -> "Dataset":
        """Return the dataset of another corpus of this kind.

        Unless it is the `whole`, it may lack a feature of --include.
        """

    def part(self, wanted: Filter) -> "Dataset":
        """Return the dataset of the documents that pass this filter, counted anew."""
        return self.read_again(self.corpus.where(wanted), whole=False)

    def explain(
        self, names: Sequence[str], df: Sequence[int], categories: Sequence[str], together: Together | None
    ) -> dict[str, pa.Table]:
        """Return tables for the report about the leading features of a selection, which may take another pass."""
        return {}

    def describe(self, features: Reporting) -> dict[str, Any]:
        """Return a summary of the data, for a manifest or a report."""
        return {
            "kind": self.content,
            "documents": self.totals.documents,
            "unlabelled": self.totals.unlabelled,
            "features": features.scored,
            "label": self.label,
            "target": "numeric" if self.numeric else "classes",
            "categories": {name: self.totals.sizes[name] for name in self.totals.judged},
        } | ({"effective_rows": self.totals.effective_rows} if self.totals.weights else {})
