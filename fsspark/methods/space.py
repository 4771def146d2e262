"""The features that a method works on, numbered in name order, and the corpus as a matrix over them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyspark import RDD
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.core.arrays import Array, IntArray, offsets_of, presence
from fsspark.core.documents import Documents
from fsspark.core.encoding import TableEncoder, TermEncoder
from fsspark.core.pairwise.incidence import Incidence, one_hot
from fsspark.core.ranking.cutoffs import Cut
from fsspark.methods.dataset import Dataset, Features
from fsspark.spark.columns import Columns
from fsspark.spark.corpus import Corpus
from fsspark.spark.pairs import Cooccurrence

T = TypeVar("T")


def default_ranking(features: Features, k: int) -> pa.Table:
    return features.top("ig", Cut(k=k)) if isinstance(features, Columns) else features.round_robin("ig", Cut(k=k))


@dataclass(frozen=True)
class Space:
    names: pa.Array
    df: IntArray
    encoder: TermEncoder | TableEncoder
    categories: tuple[str, ...]
    """Empty for methods that use no labels; otherwise rows without a label are left out."""

    @classmethod
    def of(cls, features: Features, labels: bool, names: list[str] | None = None) -> "Space":
        categories = features.totals.categories if labels else ()
        if isinstance(features, Columns):
            columns = features.whole if names is None else features.only(sorted(names))
            codings = tuple(column.coding for column in columns)
            df = np.array([column.df for column in columns])
            return cls(pa.array([coding.name for coding in codings]), df, TableEncoder(codings), categories)
        tally = features.whole if names is None else features.only(sorted(names))
        encoder = TermEncoder(features.counts.tokeniser, tally.features)
        return cls(tally.features, tally.df(features.labelled_only), encoder, categories)

    @classmethod
    def shortlisted(cls, data: Dataset, features: Features, labels: bool) -> "Space":
        """Every feature or, where the user asked, the best by the default ranking (without labels, by df)."""
        size = data.options.candidates
        if size is None or size >= features.count:
            return cls.of(features, labels)
        journal.note(f"Considering {size:,} of {features.count:,} features, as --candidates asks.")
        ranking = default_ranking(features, size) if labels else features.top("df", Cut(k=size))
        return cls.of(features, labels, ranking["feature"].to_pylist())

    def __len__(self) -> int:
        return len(self.names)

    def named(self, features: Array) -> list[str]:
        return list(self.names.take(np.asarray(features, np.int64)).to_pylist())

    def scan(self, corpus: Corpus, work: Callable[[Documents, csr_matrix], T]) -> RDD[T]:
        """`work(documents, their labels)` for each batch."""
        categories = self.categories

        def run(batches: Iterable[Documents]) -> Iterator[T]:
            return (work(documents, documents.memberships(categories)[1]) for documents in batches)

        return (corpus.where(Documents.labelled) if categories else corpus).scan(run)

    def cooccurrence(
        self, data: Dataset, weigh: Callable[[csr_matrix], csr_matrix] = presence, observations: bool = False
    ) -> Cooccurrence:
        encoder = self.encoder
        terms = isinstance(encoder, TermEncoder)
        sizes = np.ones(len(self), int) if isinstance(encoder, TermEncoder) else [c.size for c in encoder.codings]
        offsets = offsets_of(sizes)

        def incidence(documents: Documents, labels: csr_matrix) -> Incidence:
            values = encoder.encode(documents.content)
            block = Incidence(weigh(values) if terms else one_hot(values, offsets), labels)
            return block.observations() if observations else block

        with journal.stage("Building the matrix"):
            return Cooccurrence(data.spark, self.scan(data.corpus, incidence), offsets, terms, data.options.budget)
