"""What is asked of a set of features. Terms meet these protocols, and so do a table's columns and any mix of the two.

Most methods need only `Candidates`. A few need `Scales` too, and a run needs `Reporting`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from fsspark.data.encoder import Encoder
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks
from fsspark.files import Location
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.cutoffs import Cut

Self = TypeVar("Self")


class Candidates(Protocol):
    """The features that a method chooses from: it can rank them, narrow them, and encode rows by them."""

    totals: Totals
    documents: int
    """N, with or without the documents that have no label."""
    included: Sequence[str]
    """The features that must be chosen, in order."""
    frequencies: bool
    """Whether the encoder's values say how often a feature occurs, so that their logarithm makes sense."""

    @property
    def count(self) -> int:
        """How many features may be chosen."""

    def top(self, column: str, cut: Cut) -> pa.Table:
        """Return what a cut keeps of the ranking by one column of the scores."""

    def shortlist(self, k: int) -> pa.Table:
        """Return the best k by information gain."""

    def leading(self, bound: str, size: int) -> tuple[Sequence[str] | None, float]:
        """Return the `size` features with the highest bound, and the highest bound of the rest; or None for all.

        `size` must be less than `count`. The bound is `entropy`, `observed_entropy` (over the document-label pairs),
        `ig`, `adjusted_ig` or, for terms alone, `clear_ig`.
        """

    def among(self: Self, names: Sequence[str]) -> Self:
        """Return a view restricted to the named features."""

    def without(self: Self, names: Sequence[str]) -> Self:
        """Return a view without the named features, each of which must be in this view."""

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, Encoder]:
        """Return the names, in name order, the df and the encoder of these features, or of all."""


class Scales(Protocol):
    """How large the features' values are, and how much chance can make of them."""

    def bits(self, names: pa.Array, df: IntArray) -> FloatArray:
        """Return about how many bits a row holds by having a value of each of these features."""

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """Return what to take from the numbers of these features, and divide them by, to bring them near 0 and 1."""

    def beyond_chance(self: Self) -> Self:
        """Return a view of the included features, and those that tell more of the label than chance would."""

    def within_chance(self, names: Sequence[str]) -> list[str]:
        """Return those of the named features that may owe their rank to having many values."""


class Keeping(NamedTuple):
    """Which counts of terms a run keeps beside its scores."""

    counts: bool = True
    pruned: bool = True
    """Whether they lack the terms that are in too few documents, which may be one person's."""
    rare_terms: Location | None = None
    """Where the counts of those rare terms are stored instead, if anywhere."""


class Reporting(Protocol):
    """What a selection, a report and a run's files say of the features."""

    scored: int
    """How many features have scores, counting those that are banned or screened out."""

    @property
    def schema(self) -> pa.Schema:
        """The schema of scores.parquet."""

    def scores(self) -> Blocks[pa.Table]:
        """Return the rows of scores.parquet."""

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the fields of a Selection of the named features."""

    def accounts(self, selected: Sequence[str]) -> dict[str, pa.Table]:
        """Return tables for the report on the selected features, and on what became of the others."""

    def write(self, folder: Location, selected: Sequence[str], keeping: Keeping) -> dict[str, Any]:
        """Store the scores and the counts, and return the df histogram and the leading terms for the report."""


class Features(Candidates, Scales, Reporting, Protocol):
    """All three, as a dataset gives them."""
