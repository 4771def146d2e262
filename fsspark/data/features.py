"""What a method needs of the features that it chooses from. Terms meet it, and so do a table's columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from fsspark.data.encoder import Encoder
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks
from fsspark.files import Location
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.cutoffs import Cut


class Keeping(NamedTuple):
    """Which counts of terms a run keeps beside its scores."""

    counts: bool = True
    pruned: bool = True
    """Whether they lack the terms that are in too few documents, which may be one person's."""
    rare_terms: Location | None = None
    """Where those go instead, if anywhere."""


class Features(Protocol):
    """Candidates, each a name and some slots of an encoder. Any mix of them is the same to a method."""

    totals: Totals
    documents: int
    """N, with or without the documents that have no label."""
    scored: int
    """How many have scores. Those that are banned or screened out are among them."""
    included: Sequence[str]
    """Those that must be chosen, in order."""
    frequencies: bool
    """Whether the encoder's values say how often a feature occurs, so that their logarithm makes sense."""

    @property
    def count(self) -> int:
        """How many may be chosen."""

    @property
    def schema(self) -> pa.Schema: ...

    def scores(self) -> Blocks[pa.Table]:
        """The rows of scores.parquet."""

    def top(self, column: str, cut: Cut) -> pa.Table:
        """What a cut keeps of the ranking by one column of the scores."""

    def shortlist(self, k: int) -> pa.Table:
        """The best k by information gain."""

    def leading(self, bound: str, size: int) -> tuple[Sequence[str] | None, float]:
        """So many features with the highest bound, and the highest of the rest; or None, to weigh them all.

        The bound is `entropy`, `observed_entropy` (over the document-label pairs), `ig`, `adjusted_ig` or, for
        terms alone, `clear_ig`.
        """

    def among(self, names: Sequence[str]) -> "Features":
        """A view restricted to the named features."""

    def without(self, names: Sequence[str]) -> "Features":
        """A view without the named features, which are among these."""

    def beyond_chance(self) -> "Features":
        """A view restricted to the included features, and those that tell more of the label than chance would."""

    def within_chance(self, names: Sequence[str]) -> list[str]:
        """Those of the named features that may owe their rank to having many values."""

    def bits(self, names: pa.Array, df: IntArray) -> FloatArray:
        """About how many bits a row holds by having a value of each of these features."""

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """What to take from the numbers of these features, and divide them by, to bring them near 0 and 1."""

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, Encoder]:
        """The names, in name order, the df and the encoder of these features, or of all."""

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """The fields of a Selection of the named features."""

    def accounts(self, selected: Sequence[str]) -> dict[str, pa.Table]:
        """Tables for the report on the selected features, and on what became of the others."""

    def write(self, folder: Location, selected: Sequence[str], keeping: Keeping) -> dict[str, Any]:
        """Stores the scores and the counts. Returns the df histogram and the leading terms, for the report."""
