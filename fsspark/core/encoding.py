"""Documents as rows of a matrix over a fixed list of features."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, vstack

from fsspark.core.arrays import Array, FloatArray, divide_or_zero, move_columns, owners, positions
from fsspark.core.columns import Coding, cells_of
from fsspark.core.documents import bag_of, small_spans
from fsspark.core.tokens import Tokeniser


@dataclass(frozen=True)
class TermEncoder:
    tokeniser: Tokeniser
    features: pa.Array

    def encode(self, content: pa.Array) -> csr_matrix:
        """Term frequencies or sparse values, shape (documents, features)."""
        bags = (bag_of(content[rows], self.tokeniser) for rows in small_spans(content))
        parts = [move_columns(bag.values, positions(bag.terms, self.features), len(self.features)) for bag in bags]
        return vstack(parts, "csr") if parts else csr_matrix((0, len(self.features)))


@dataclass(frozen=True)
class TableEncoder:
    codings: tuple[Coding, ...]
    raw: bool = False
    """Whether numeric columns keep their numbers, with NaN for missing."""

    def encode(self, content: pa.Table) -> Array:
        """Codes, shape (rows, columns)."""
        kind = np.float64 if self.raw else np.min_scalar_type(max((coding.size for coding in self.codings), default=0))
        out = np.empty((len(content), len(self.codings)), kind, order="F")
        for at, cells in enumerate(cells_of(content, (coding.name for coding in self.codings))):
            coding = self.codings[at]
            out[:, at] = coding.raw(cells) if self.raw and coding.words is None else coding.codes(cells)
        return out


def smooth_idf(df: Array, documents: int) -> FloatArray:
    """ln((1 + N) / (1 + df)) + 1, as scikit-learn has it."""
    return np.log((1 + documents) / (1 + df)) + 1


def tf_idf(counts: csr_matrix, idf: Array, sublinear: bool = True) -> csr_matrix:
    """Rows of (1 + ln tf) idf, or of value x idf, scaled to length 1."""
    weights = (1 + np.log(counts.data) if sublinear else counts.data) * idf[counts.indices]
    rows = owners(counts.indptr)
    lengths = np.sqrt(np.bincount(rows, weights**2, counts.shape[0]))
    return csr_matrix((divide_or_zero(weights, lengths[rows]), counts.indices, counts.indptr), counts.shape)
