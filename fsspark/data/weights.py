"""Sums of the documents' weights."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fsspark.data.documents import Documents
from fsspark.maths.arrays import IntArray


class Weights(NamedTuple):
    """Sums over the labelled documents, in units."""

    total: int
    squares: int
    by_class: Counter[str]

    @classmethod
    def of(cls, documents: Documents) -> "Weights":
        (categories, members), weights = documents.memberships(), documents.weights[documents.labelled()]
        by_class = dict(zip(categories, (members.T @ documents.weights).tolist(), strict=True))
        return cls(int(weights.sum()), sum_of_squares(weights), Counter(by_class))

    def plus(self, other: "Weights") -> "Weights":
        return Weights(self.total + other.total, self.squares + other.squares, self.by_class + other.by_class)


def sum_of_squares(units: IntArray) -> int:
    """Exact, although it is far beyond 64 bits."""
    parts = np.stack([units & 0x3FFF, units >> 14 & 0x3FFF, units >> 28])
    products = (parts @ parts.T).tolist()
    return sum(products[one][other] << 14 * (one + other) for one in range(3) for other in range(3))
