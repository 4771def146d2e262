"""Documents as rows of a matrix over a fixed list of features."""

from collections.abc import Callable
from typing import Any, Protocol

from scipy.sparse import csr_matrix

from fsspark.maths.arrays import IntArray, presence

Weigh = Callable[[csr_matrix], csr_matrix]
TERM = -1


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
        """Where there are columns, how many indicators a model makes of each feature; 0 for a number, or TERM."""

    def encode(self, content: Any) -> Any:
        """Return the features' values, shape (documents, features)."""

    def incidence(self, content: Any, weigh: Weigh = presence) -> csr_matrix:
        """Return a matrix of whole numbers, shape (documents, slots), for counting what occurs together."""

    def for_models(self) -> "Encoder":
        """Return an encoder of the same features, in the form that a fitted model wants."""
