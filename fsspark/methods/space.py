"""The features that a method works on, numbered in name order, and the corpus as a matrix over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Together
from fsspark.data.documents import Documents, amounts, coalesced
from fsspark.data.encoder import Encoder, Weigh
from fsspark.data.features import Candidates
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks, Shared
from fsspark.maths.arrays import Array, IntArray, positions, presence, weigh_columns
from fsspark.maths.cutoffs import Cut
from fsspark.maths.incidence import Incidence
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.text.bags import TOKENISED_AT_ONCE
from fsspark.text.kept_tokens import KeptTokens

T = TypeVar("T")


def candidates_of(features: Candidates, labels: bool, size: int | None) -> Candidates:
    """Return all the features, or the best `size` by information gain (without labels, by df) and the included."""
    if size is None or size >= features.count:
        return features
    journal.note(f"Considering {size:,} of {features.count:,} features, as --candidates asks.")
    ranking = features.shortlist(size) if labels else features.top("df", Cut(k=size))
    return features.among(sorted({*ranking["feature"].to_pylist(), *features.included}))


@dataclass(frozen=True)
class Space:
    """The features that a method works on, numbered in name order, with their encoder."""

    names: pa.Array
    df: IntArray
    encoder: Encoder
    categories: tuple[str, ...]
    """Empty for methods that use no labels; otherwise rows without a label are left out."""
    included: Sequence[int]
    frequencies: bool
    """Whether the encoder's values say how often a feature occurs."""
    totals: Totals

    @classmethod
    def of(cls, features: Candidates, labels: bool, names: Sequence[str] | None = None) -> "Space":
        """Return the space of every feature, or of the named ones and those that must be included."""
        ordered_names, df, encoder = features.encoder(None if names is None else sorted({*names, *features.included}))
        included = (
            positions(pa.array(features.included, pa.string()), ordered_names).tolist() if features.included else []
        )
        return cls(
            ordered_names,
            df,
            encoder,
            features.totals.categories if labels else (),
            included,
            features.frequencies,
            features.totals,
        )

    @classmethod
    def shortlisted(cls, features: Candidates, labels: bool, size: int | None) -> "Space":
        """Return the space of the candidates that `candidates_of` gives."""
        return cls.of(candidates_of(features, labels, size), labels)

    def __len__(self) -> int:
        return len(self.names)

    def named(self, features: Array | Sequence[int]) -> list[str]:
        """Return the names of the features with these numbers."""
        return list(self.names.take(np.asarray(features, np.int64)).to_pylist())

    def together(self, counts: Cooccurrence) -> Together | None:
        """Return a function that counts the documents that features share, so that the report needs no pass for it.

        Return None unless the features are binary and the driver holds a row for each document.
        """
        if counts.whole is None or not counts.variables.binary or counts.whole.values.shape[0] != self.totals.documents:
            return None
        matrix = counts.whole.values

        def together(names: Sequence[str]) -> Array | None:
            """Return how many documents hold each pair of the named features, or None if one is not in the space."""
            if (columns := positions(pa.array(names, pa.string()), self.names)).min() < 0:
                return None
            return np.asarray((presence(matrix[:, columns]).T @ presence(matrix[:, columns])).toarray())

        return together

    def scan(self, corpus: Corpus, work: Callable[[Encoder, Documents, csr_matrix], T]) -> Blocks[T]:
        """Return `work(encoder, documents, labels)` for each batch. `work` is shared, so it may hold large values."""
        shared = corpus.engine.share((self.encoder, work))
        categories = self.categories

        def run(batches: Iterable[Documents]) -> Iterator[T]:
            for documents in coalesced(batches, TOKENISED_AT_ONCE // 2):
                encoder, work = shared.value
                yield work(encoder, documents, documents.memberships(categories)[1])

        return (corpus.where(Documents.labelled) if categories else corpus).scan(run)

    def cooccurrence(
        self,
        corpus: Corpus,
        budget: int,
        weigh: Weigh = presence,
        observations: bool = False,
        numeric: bool = False,
        tokens: Blocks[KeptTokens] | None = None,
    ) -> Cooccurrence:
        """Return the co-occurrence of these features in the corpus.

        With `numeric`, the one column of labels is the numeric target, as `amounts` gives it. Any kept `tokens` of the
        corpus give the presence of its terms, and spare it a pass.
        """
        target = corpus.target if numeric else None

        def incidence(values: csr_matrix, documents: Documents, labels: csr_matrix) -> Incidence:
            """Return the values with their labels, which carry the weights or the numeric target."""
            if target is not None:
                labels = csr_matrix(amounts(documents, target)[:, None])
            elif documents.weights is not None:
                labels = weigh_columns(labels.T.tocsr(), documents.weights).T.tocsr()
            block = Incidence(values, labels, documents.weights)
            return block.observations() if observations else block

        def of_documents(encoder: Encoder, documents: Documents, labels: csr_matrix) -> Incidence:
            """Return the block of a batch of documents."""
            return incidence(encoder.incidence(documents.content, weigh), documents, labels)

        def of_tokens(terms: Shared[pa.Array], categories: tuple[str, ...], kept_tokens: KeptTokens) -> list[Incidence]:
            """Return a list of the block of a batch's kept tokens, or an empty one if no document has a label."""
            is_labelled = kept_tokens.documents.labelled()
            documents = kept_tokens.documents[is_labelled]
            values = kept_tokens.presence_of(terms.value)
            values = values if is_labelled.all() else values[is_labelled]
            return [incidence(values, documents, documents.memberships(categories)[1])] if len(documents) else []

        rows = self.totals.documents
        encoder = self.encoder
        size = 8.0 * (self.df.sum() if encoder.implied else rows * len(self)) + 16 * rows
        size *= max(self.totals.sizes.total() / max(self.totals.labelled, 1), 1) if observations else 1
        with journal.stage("Building the matrix"):
            if tokens is None:
                blocks = self.scan(corpus, of_documents)
            else:
                blocks = tokens.flat_map(partial(of_tokens, corpus.engine.share(self.names), self.categories))
            return Cooccurrence(blocks, encoder.offsets, encoder.implied, budget, size, self.totals.rows_per_unit)
