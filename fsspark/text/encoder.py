"""Documents as rows of a matrix over a fixed list of terms.

A slot is one column of the matrix that `incidence` gives, and each term has one. A term's absence is `implied`: it has
no slot.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, vstack

from fsspark.data.documents import kind_of, sparse_values
from fsspark.data.encoder import Weigh
from fsspark.maths.arrays import (
    Array,
    FloatArray,
    IntArray,
    divide_or_zero,
    move_columns,
    positions,
    presence,
    row_indices,
)
from fsspark.text.bags import small_spans
from fsspark.text.tokens import Tokeniser


@dataclass(frozen=True)
class TermEncoder:
    """The encoder of the terms in `features`."""

    tokeniser: Tokeniser
    features: pa.Array
    implied = True
    code_offsets = None
    indicators = None

    @property
    def offsets(self) -> IntArray:
        """Where each term's slots start in `incidence`, followed by their number.

        With one each, that is 0, 1, 2 and so on.
        """
        return np.arange(len(self.features) + 1)

    def encode(self, content: pa.Array) -> csr_matrix:
        """Return the term frequencies or sparse values, shape (documents, terms)."""
        if kind_of(content) == "sparse":
            names, values = sparse_values(content)
            return move_columns(values, positions(names, self.features), len(self.features))
        parts = [self.tokeniser.counts(content[rows], self.features) for rows in small_spans(content)]
        return vstack(parts, "csr") if parts else csr_matrix((0, len(self.features)))

    def incidence(self, content: pa.Array, weigh: Weigh = presence) -> csr_matrix:
        """Return the terms' presence, or what `weigh` makes of their frequencies, shape (documents, terms)."""
        return weigh(self.encode(content))

    def for_models(self) -> "TermEncoder":
        """Return this encoder, whose frequencies a model can take as they are."""
        return self


def smooth_idf(df: Array, documents: int) -> FloatArray:
    """Return ln((1 + N) / (1 + df)) + 1, as scikit-learn has it."""
    return np.log((1 + documents) / (1 + df)) + 1


def tf_idf(counts: csr_matrix, idf: Array, sublinear: bool = True) -> csr_matrix:
    """Return rows of (1 + ln tf) x idf, or of value x idf unless `sublinear`, scaled to length 1."""
    weights = (1 + np.log(counts.data) if sublinear else counts.data) * idf[counts.indices]
    rows = row_indices(counts.indptr)
    lengths = np.sqrt(np.bincount(rows, weights**2, counts.shape[0]))
    return csr_matrix((divide_or_zero(weights, lengths[rows]), counts.indices, counts.indptr), counts.shape)
