"""Sums of the documents' weights.

A weight is held as a whole number of small units, so that the sums are exact.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fsspark.data.documents import Documents
from fsspark.maths.arrays import IntArray


class Weights(NamedTuple):
    """Sums over the labelled documents, in units."""

    total: int
    squares: Counter[str]
    """The sum of the squared weights of each class, and of all the documents under the empty name."""
    by_class: Counter[str]

    @classmethod
    def of(cls, documents: Documents) -> "Weights":
        """Return the sums of the weights of a batch of documents."""
        categories, members = documents.memberships()
        by_class = dict(zip(categories, (members.T @ documents.weights).tolist(), strict=True))
        return cls(int(documents.weights[documents.labelled()].sum()), squares_of(documents), Counter(by_class))

    def plus(self, other: "Weights") -> "Weights":
        """Return the sums over the documents of both."""
        return Weights(self.total + other.total, self.squares + other.squares, self.by_class + other.by_class)


def squares_of(documents: Documents) -> Counter[str]:
    """Return the sums of the squared weights, as `Weights` holds them."""
    categories, members = documents.memberships()
    by_class = members.tocsc()
    rows = [documents.labelled(), *np.split(by_class.indices, by_class.indptr[1:-1])]
    return Counter(
        {
            name: sum_of_squares(documents.weights[of_class])
            for name, of_class in zip(("", *categories), rows, strict=False)
        }
    )


def sum_of_squares(units: IntArray) -> int:
    """Return the sum of the squares exactly, although it is far beyond 64 bits."""
    parts = np.stack([units & 0x3FFF, units >> 14 & 0x3FFF, units >> 28])
    products = (parts @ parts.T).tolist()
    return sum(products[one][other] << 14 * (one + other) for one in range(3) for other in range(3))
