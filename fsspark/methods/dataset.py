"""What methods work on: a corpus or stored counts, with each pass over it made at most once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fsspark import journal
from fsspark.data.checks import check_columns, check_labels, check_records
from fsspark.data.corpus import Corpus, Filter
from fsspark.data.features import Features
from fsspark.errors import InputError
from fsspark.options import Options
from fsspark.selection import Selection
from fsspark.table.column_types import ColumnRules
from fsspark.table.columns import Columns
from fsspark.table.counting import ColumnCounts, count_columns
from fsspark.table.first_look import FirstLook, numbers_in, with_target
from fsspark.table.screens import Finding, announce, screen
from fsspark.table.steering import steered_columns
from fsspark.table.targets import FEW_CLASSES, look_like_classes
from fsspark.text.counting import Counts, count_terms
from fsspark.text.steering import steered_terms
from fsspark.text.terms import Terms


def _with_min_df_of(counts: Counts, options: Options) -> Options:
    lack = f"These counts lack the terms in fewer than {counts.min_df:,} documents"
    if "min_df" in options.given:
        raise InputError(f"{lack}. For a lower --min-df, give the data itself, or a run of `fsspark score`.")
    journal.note(f"{lack}, so --min-df is {counts.min_df} here too.")
    return replace(options, min_df=counts.min_df)


class Dataset:
    """This is the one place that asks whether it holds terms or a table. `features` hides the answer."""

    def __init__(
        self, options: Options, corpus: Corpus | None = None, counts: Counts | None = None, whole: bool = True
    ) -> None:
        source = corpus or counts
        assert source is not None
        if counts and counts.min_df > max(options.min_df, 1):
            options = _with_min_df_of(counts, options)
        self.options, self.engine, self._whole = options, source.engine, whole
        self._corpus, self._counts = corpus and replace(corpus, options=options), counts
        self._features: dict[tuple[bool, str], Features] = {}

    def part(self, wanted: Filter) -> "Dataset":
        """Some of the rows. A feature of --include that they lack is passed over."""
        return Dataset(self.options, self.corpus.where(wanted), whole=False)

    @cached_property
    def _looked(self) -> tuple[Corpus, FirstLook]:
        assert self._corpus is not None
        corpus = self._corpus.kept() if self.options.table else self._corpus
        look = FirstLook.of(corpus)
        check_records(look.log, look.rows)
        check_columns(look.log, self.options, self.options.categorical)
        return with_target(corpus, look), look

    @property
    def corpus(self) -> Corpus:
        if self._corpus is None:
            raise InputError("This needs the documents, not stored counts. Give the corpus itself as the input.")
        unsettled = self.options.table or (self.options.target == "numeric" and self._corpus.target is None)
        return self._looked[0] if unsettled else self._corpus

    @property
    def has_documents(self) -> bool:
        return self._corpus is not None

    @property
    def numeric(self) -> bool:
        """Whether the target is a number."""
        return self._counts.numeric if self._counts else self.corpus.target is not None

    @property
    def skipped(self) -> list[str]:
        return sorted(self._corpus.listing.skipped) if self._corpus else []

    @cached_property
    def counted(self) -> Counts | ColumnCounts:
        if self.options.table:
            return count_columns(*self._looked)
        counts = self._counts or count_terms(self.corpus)
        check_records(counts.log, counts.totals.documents)
        check_columns(counts.log, self.options, self.options.categorical)
        if counts.log.with_emoji > 0.01 * counts.totals.documents and not counts.tokeniser.emoji:
            journal.note(
                f"{counts.log.with_emoji / counts.totals.documents:.0%} of the documents hold emoji. "
                "--emoji counts them as terms."
            )
        return counts

    @property
    def kind(self) -> str:
        return min(self.counted.log.kinds, default="text")

    @cached_property
    def _steered(self) -> tuple[list[str], list[str]]:
        counted = self.counted
        if isinstance(counted, Counts):
            return steered_terms(self.options, counted, self.kind, self._whole)
        return steered_columns(self.options, list(counted.summaries))

    @cached_property
    def findings(self) -> dict[str, Finding]:
        """What the screens found in a table."""
        return {} if isinstance(self.counted, Counts) else screen(self.corpus, self.counted, *self._steered)

    def features(self, labels: bool, binning: str = "mdl") -> Features:
        """The features as a method sees them: by whether it needs labels, and by how it prefers a table binned."""
        counted = self.counted
        if labels:
            check_labels(counted.log, counted.totals, self.options)
        key = (labels and counted.totals.unlabelled > 0, binning if self.options.table else "")
        if key in self._features:
            return self._features[key]
        if isinstance(counted, Counts):
            self._features[key] = terms = Terms(counted, self.options, key[0], *self._steered)
            self._check_terms(terms, labels)
        else:
            self._features[key] = Columns(self.corpus, counted, self.findings, binning, key[0], self._steered[0])
            if len(self._features) == 1:
                announce(self.findings, counted.summaries, takes_codes=binning == "auto")
        return self._features[key]

    def _check_terms(self, terms: Terms, labels: bool) -> None:
        if self.kind == "sparse" and terms.in_nearly_all:
            journal.warn(
                f"{terms.in_nearly_all:,} feature(s) are in nearly every row, "
                "and only their presence is counted, so they "
                "score about 0. To judge their values, pass --table."
            )
        if (
            labels
            and not terms.counts.numeric
            and self.options.target is None
            and len(terms.totals.sizes) > FEW_CLASSES
        ):
            with suppress(InputError):
                numbers = numbers_in(terms.totals.sizes, ColumnRules())
                if numbers is not None and not look_like_classes(numbers):
                    journal.warn(
                        f"The label's {len(numbers):,} numbers are taken as classes. If they are amounts, "
                        "pass --target numeric."
                    )

    def describe(self, features: Features) -> dict[str, Any]:
        """For a manifest, or a report."""
        totals = features.totals
        facts = {
            "kind": self.kind,
            "documents": totals.documents,
            "unlabelled": totals.unlabelled,
            "features": features.scored,
        }
        return facts | {
            "target": "numeric" if self.numeric else "classes",
            "categories": dict(sorted(totals.sizes.items())),
        }

    def selection(self, features: Features, method: str, names: Sequence[str], scores: Any, **more: Any) -> Selection:
        """The named features, with what is known of them."""
        if self.kind == "sparse" and self.counted.log.formats == {"libsvm"}:
            more["details"] = more.get("details", {}) | {"numbering": "libsvm"}
        scores = np.asarray(scores, np.float64).tolist()
        return Selection(
            method, self.kind, list(names), scores, documents=features.documents, **features.describe(names), **more
        )
