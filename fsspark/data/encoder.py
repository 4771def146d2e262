"""Documents as rows of a matrix over a fixed list of features.

A slot is one column of the matrix that `incidence` gives: a term, or one code of a table's column.
"""

from collections.abc import Callable
from typing import Any, Protocol

from scipy.sparse import csr_matrix

from fsspark.maths.arrays import IntArray, presence

Weigh = Callable[[csr_matrix], csr_matrix]
TERM = -1


class Encoder(Protocol):
    """What turns the content of documents into rows of numbers, for a fixed list of features."""

    @property
    def offsets(self) -> IntArray:
        """Where each feature's slots start in `incidence`, followed by the number of slots."""

    @property
    def implied(self) -> bool:
        """Whether a feature has one more state than it has slots: the state in which a row holds none of them."""

    @property
    def code_offsets(self) -> IntArray | None:
        """Where each feature's indicators start, with one for each code and one for a value never seen.

        It is None where `encode` does not give codes.
        """

    @property
    def indicators(self) -> tuple[int, ...] | None:
        """How many indicators a model makes of each feature: 0 for a number, and TERM for a term.

        It is None where all the features are terms.
        """

    def encode(self, content: Any) -> Any:
        """Return the features' values, shape (documents, features)."""

    def incidence(self, content: Any, weigh: Weigh = presence) -> csr_matrix:
        """Return a matrix of whole numbers, shape (documents, slots), for counting what occurs together."""

    def for_models(self) -> "Encoder":
        """Return an encoder of the same features, in the form that a fitted model wants."""
