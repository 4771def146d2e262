"""Documents as rows of a matrix over a fixed list of features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, vstack

from fsspark.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    divide_or_zero,
    move_columns,
    offsets_of,
    owners,
    positions,
    presence,
)
from fsspark.core.documents import bag_of, small_spans
from fsspark.core.pairwise.incidence import one_hot
from fsspark.core.table.cells import cells_of
from fsspark.core.table.coding import Coding
from fsspark.core.tokens import Tokeniser

Weigh = Callable[[csr_matrix], csr_matrix]


class Encoder(Protocol):
    @property
    def offsets(self) -> IntArray:
        """Where each feature's columns start in `incidence`."""

    @property
    def implied(self) -> bool:
        """Whether a feature has one more state, that of holding none of its columns."""

    @property
    def code_offsets(self) -> IntArray | None:
        """Where `encode` gives codes, the offsets of a column for each, and one for a value never seen."""

    @property
    def indicators(self) -> tuple[int, ...] | None:
        """Where `encode` is dense, how many indicators a model makes of each feature; 0 for a number."""

    def encode(self, content: Any) -> Any:
        """Shape (documents, features)."""

    def incidence(self, content: Any, weigh: Weigh = presence) -> csr_matrix:
        """Whole numbers, to count what occurs together."""

    def for_models(self) -> "Encoder":
        """The same features, as a fitted model wants them."""


@dataclass(frozen=True)
class TermEncoder:
    tokeniser: Tokeniser
    features: pa.Array
    implied, code_offsets, indicators = True, None, None

    @property
    def offsets(self) -> IntArray:
        return np.arange(len(self.features) + 1)

    def encode(self, content: pa.Array) -> csr_matrix:
        """Term frequencies or sparse values."""
        bags = (bag_of(content[rows], self.tokeniser) for rows in small_spans(content))
        parts = [move_columns(bag.values, positions(bag.terms, self.features), len(self.features)) for bag in bags]
        return vstack(parts, "csr") if parts else csr_matrix((0, len(self.features)))

    def incidence(self, content: pa.Array, weigh: Weigh = presence) -> csr_matrix:
        return weigh(self.encode(content))

    def for_models(self) -> "TermEncoder":
        return self


@dataclass(frozen=True)
class TableEncoder:
    codings: tuple[Coding, ...]
    raw: bool = False
    """Whether numeric columns keep their numbers, with NaN for missing."""
    implied = False

    @cached_property
    def offsets(self) -> IntArray:
        return offsets_of([coding.size for coding in self.codings])

    @property
    def code_offsets(self) -> IntArray:
        return offsets_of([coding.size + 1 for coding in self.codings])

    @property
    def indicators(self) -> tuple[int, ...]:
        return tuple(0 if self.raw and coding.words is None else coding.size for coding in self.codings)

    def encode(self, content: pa.Table) -> Array:
        kind = np.float64 if self.raw else np.min_scalar_type(max((coding.size for coding in self.codings), default=0))
        out = np.empty((len(content), len(self.codings)), kind, order="F")
        for at, cells in enumerate(cells_of(content, (coding.name for coding in self.codings))):
            coding = self.codings[at]
            out[:, at] = coding.raw(cells) if self.raw and coding.words is None else coding.codes(cells)
        return out

    def incidence(self, content: pa.Table, weigh: Weigh = presence) -> csr_matrix:
        return one_hot(self.encode(content), self.offsets)

    def for_models(self) -> "TableEncoder":
        return replace(self, raw=True)


def smooth_idf(df: Array, documents: int) -> FloatArray:
    """ln((1 + N) / (1 + df)) + 1, as scikit-learn has it."""
    return np.log((1 + documents) / (1 + df)) + 1


def tf_idf(counts: csr_matrix, idf: Array, sublinear: bool = True) -> csr_matrix:
    """Rows of (1 + ln tf) idf, or of value x idf, scaled to length 1."""
    weights = (1 + np.log(counts.data) if sublinear else counts.data) * idf[counts.indices]
    rows = owners(counts.indptr)
    lengths = np.sqrt(np.bincount(rows, weights**2, counts.shape[0]))
    return csr_matrix((divide_or_zero(weights, lengths[rows]), counts.indices, counts.indptr), counts.shape)
