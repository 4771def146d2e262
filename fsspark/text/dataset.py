"""Text, tokens or sparse features as a dataset."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from fsspark import journal
from fsspark.data.checks import check_columns, check_records
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset, Together
from fsspark.data.design import Design
from fsspark.errors import InputError, listing
from fsspark.options import SPECS, Options
from fsspark.table.column_types import ColumnRules
from fsspark.table.designs import bits_of_a_unique_row, design_of
from fsspark.table.first_look import FirstLook, numbers_in, with_target
from fsspark.table.roles import with_roles
from fsspark.table.targets import FEW_CLASSES, look_like_classes
from fsspark.text.counting import Counts, count_terms
from fsspark.text.explaining import example_snippets, terms_together
from fsspark.text.significance import TermEffects, keys_of_documents
from fsspark.text.steering import steered_terms
from fsspark.text.terms import Terms


def read_text(corpus: Corpus, whole: bool = True) -> "TextData":
    """Return the corpus with its terms counted, which takes one pass.

    A numeric target takes two before it, to find its spelling and its bins.
    """
    corpus = with_roles(corpus)
    if corpus.options.target == "numeric" and corpus.target is None:
        corpus = with_target(corpus, FirstLook.of(corpus))
    return TextData(count_terms(corpus), corpus.options, corpus, whole)


class TextData(Dataset):
    """The counted terms of a corpus. One that is made from stored counts has no corpus."""

    def __init__(
        self,
        counts: Counts,
        options: Options,
        corpus: Corpus | None = None,
        whole: bool = True,
        named: Callable[[str], str] = str,
    ) -> None:
        """Check the counts against the options. `named` gives the name by which the user knows a term."""
        super().__init__(_with_min_df_of(counts, options), counts.engine, corpus, counts.totals, counts.log)
        check_records(self.log, self.totals.documents)
        check_columns(self.log, options, ())
        if (share := self.log.with_emoji / self.totals.documents) > 0.01 and not counts.tokeniser.emoji:
            journal.note(f"{share:.0%} of the documents hold emoji. --emoji counts them as terms.")
        if "plain" in self.log.kernels and counts.tokeniser.pattern is None:
            journal.note(
                "The compiled kernel is not at hand on some machine, so counting is slower, with the same result."
            )
        self.counts = counts
        self.numeric = counts.numeric
        self._named = named
        self._steered = steered_terms(options, counts, self.content, whole)
        self._views: dict[bool, Terms] = {}

    def candidates(self, labels: bool, binning: str) -> Terms:
        """Return the terms that pass the df limits, and warn of any that may be leaks. `binning` is only for tables."""
        labelled_only = labels and self.totals.unlabelled > 0
        if labelled_only not in self._views:
            terms = Terms(self.counts, self.options, labelled_only, *self._steered, effects=self._effects())
            self._views[labelled_only] = terms
            if self.content == "sparse" and terms.in_nearly_all:
                journal.warn(
                    f"{terms.in_nearly_all:,} feature(s) are in nearly every row, and only their presence is counted, "
                    "so they score about 0. To judge their values, pass --table."
                )
            if labels and not self.numeric and self.options.target is None:
                self._check_for_amounts()
        terms = self._views[labelled_only]
        if labels and terms.suspects and not self.leaks:
            self.leaks = [*map(self._named, terms.suspects)]
            journal.warn(
                f"{listing(self.leaks)} may be a leak: each is in nearly every document of one class, and in hardly "
                "any other. They are kept. If they are not in the text when you predict, leave them out with --ban.",
                first=True,
            )
        return terms

    def find_design(self) -> Design:
        """Return which documents are independent, by their times, their subjects and their copies."""
        return design_of(self.corpus, partial(keys_of_documents, bits_of_a_unique_row(self.totals.documents)))

    def _effects(self) -> TermEffects | None:
        """Return what gives the terms' design effects, or None for stored counts, which have no documents."""
        options = self.options
        changes_rankings = bool(options.group_column or options.time_column or options.value("adjust"))
        return (
            TermEffects(self.corpus, self.counts, lambda: self.design, changes_rankings) if self.has_documents else None
        )

    def nothing_left(self) -> InputError:
        """Return the error to raise when the df limits have left no term."""
        options = self.options
        documents = max(terms.documents for terms in self._views.values())
        return InputError(
            f"No term is left in {documents:,} documents after the df limits (--min-df {options.min_df}, "
            f"--max-df {options.max_df:g}, --drop-top {options.drop_top}){' and --ban' * bool(options.ban)}. "
            "Loosen them, or check --text-column."
        )

    def _check_for_amounts(self) -> None:
        """Warn if the labels, which are taken as classes, are many numbers that look like amounts."""
        with suppress(InputError):
            numbers = numbers_in(self.totals.sizes, ColumnRules()) if len(self.totals.sizes) > FEW_CLASSES else None
            if numbers is not None and not look_like_classes(numbers):
                journal.warn(
                    f"The label's {len(numbers):,} numbers are taken as classes. If they are amounts, "
                    "pass --target numeric."
                )

    def read_again(self, corpus: Corpus, whole: bool = True) -> "TextData":
        """Return the dataset of another corpus, with its terms counted."""
        return read_text(corpus, whole)

    def explain(
        self, names: Sequence[str], df: Sequence[int], categories: Sequence[str], together: Together | None
    ) -> dict[str, pa.Table]:
        """Return the report's tables of the leading terms that occur together, and of any snippets."""
        tokeniser = self.counts.tokeniser
        examples = self.options.examples
        if self.content == "sparse" or self._corpus is None:
            if examples:
                raise InputError("--examples needs the documents' text. Give the corpus itself as the input.")
            return {}
        with journal.stage("Looking at the leading terms"):
            tables = {
                "groups": terms_together(self.corpus, self.totals.documents, tokeniser, names, df, categories, together)
            }
            tables |= {"examples": example_snippets(self.corpus, tokeniser, names, examples)} if examples else {}
        return {name: table for name, table in tables.items() if len(table)}


def _with_min_df_of(counts: Counts, options: Options) -> Options:
    """Return the options with --min-df raised to what the counts were pruned at. Raise if the user set it lower."""
    if counts.min_df <= max(options.min_df, 1):
        return options
    lack = f"These counts lack the terms in fewer than {counts.min_df:,} documents"
    if "min_df" in options.given or options.min_df != SPECS["min_df"].default:
        raise InputError(f"{lack}. For a lower --min-df, give the data itself, or a run of `fsspark score`.")
    journal.note(f"{lack}, so --min-df is {counts.min_df} here too.")
    return replace(options, min_df=counts.min_df)
