"""What methods work on: a corpus or stored counts, with each pass over it made at most once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fsspark.core.encoding import smooth_idf
from fsspark.core.ranking.terms import blocks
from fsspark.errors import InputError
from fsspark.options import Options
from fsspark.readers.checks import check_columns, check_labels, check_records, has_classes
from fsspark.selection import Selection
from fsspark.spark.columns import ColumnCounts, Columns, count_columns
from fsspark.spark.corpus import Corpus
from fsspark.spark.counting import Counts, count
from fsspark.spark.terms import Terms

Features = Terms | Columns


class Dataset:
    def __init__(self, options: Options, corpus: Corpus | None = None, counts: Counts | None = None) -> None:
        source = corpus or counts
        assert source is not None
        self.options, self.spark = options, source.spark
        self._corpus, self._counts = corpus and replace(corpus, options=options), counts
        self._features: dict[tuple[bool, str], Features] = {}

    @property
    def corpus(self) -> Corpus:
        if self._corpus is None:
            raise InputError("This needs the documents, not stored counts. Give the corpus itself as the input.")
        return self._corpus

    @property
    def skipped(self) -> list[str]:
        return sorted(self._corpus.listing.skipped) if self._corpus else []

    @cached_property
    def counted(self) -> Counts | ColumnCounts:
        counted = self._counts or (count_columns(self.corpus) if self.options.table else count(self.corpus))
        check_records(counted.audit, counted.totals.documents)
        check_columns(counted.audit, self.options)
        return counted

    @property
    def kind(self) -> str:
        return min(self.counted.audit.kinds, default="text")

    def features(self, labels: bool, binning: str = "mdl") -> Features:
        """The features as a method sees them: by whether it needs labels, and by how it prefers a table binned."""
        counted = self.counted
        binning = (self.options.binning or binning) if self.options.table else ""
        if labels:
            check_labels(counted.audit, counted.totals, self.options)
        key = (labels and counted.totals.unlabelled > 0, binning)
        if key not in self._features:
            if isinstance(counted, Counts):
                self._features[key] = Terms(counted, self.options, key[0])
            else:
                self._features[key] = Columns(counted, self.options, binning, key[0])
        return self._features[key]

    def selection(self, features: Features, method: str, names: Sequence[str], scores: Any, **more: Any) -> Selection:
        """The named features, with what is known of them."""
        if isinstance(features, Columns):
            columns = features.only(names)
            df = np.array([column.df for column in columns], np.int64)
            more["bins"] = [column.coding for column in columns]
        else:
            tally, totals = features.only(names), features.totals
            df = tally.df(features.labelled_only)
            more["idf"] = smooth_idf(df, features.documents).tolist()
            more |= {"tokeniser": features.counts.tokeniser, "text_columns": list(features.counts.text_columns)}
            if has_classes(totals):
                more["categories"] = [name for block in blocks(tally, totals) for name in block.points_to()]
        scores = np.asarray(scores, np.float64).tolist()
        return Selection(method, self.kind, list(names), scores, df.tolist(), features.documents, **more)
