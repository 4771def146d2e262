"""Subsets as the bits of an integer.

Features are numbered in name order and the first is the highest bit, so of two subsets of one size, the larger integer
comes first by name.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fsspark.maths.arrays import Array

Subset = int


@dataclass(frozen=True)
class Lattice:
    """All subsets of n features. Only a subset of at most `cap` features can be an answer."""

    n: int
    cap: int
    included: tuple[int, ...] = ()
    """Columns of the data that are in every subset. The n features are the other columns."""

    @property
    def full(self) -> Subset:
        """The subset of all the features."""
        return (1 << self.n) - 1

    def of(self, features: Iterable[int]) -> Subset:
        """Return the subset of the features with these numbers."""
        return sum(1 << (self.n - 1 - int(feature)) for feature in features)

    def to_bytes(self, subset: Subset) -> bytes:
        """Return the subset's bits as big-endian bytes, of one length for every subset."""
        return subset.to_bytes((self.n + 7) // 8, "big")

    def flags(self, subset: Subset) -> Array:
        """Return whether each feature is in the subset, shape (n,)."""
        return np.unpackbits(np.frombuffer(self.to_bytes(subset), np.uint8))[-self.n % 8 :].view(bool)

    def from_flags(self, flags: Array) -> Subset:
        """Return the subset of the features whose flag is true."""
        return int.from_bytes(np.packbits(flags).tobytes(), "big") >> (-self.n % 8)

    def members(self, subset: Subset) -> Array:
        """Return the numbers of the subset's features."""
        return self.flags(subset).nonzero()[0]

    def columns(self, subset: Subset) -> Array:
        """Return the subset's columns of the data, with those that are included."""
        if not self.included:
            return self.members(subset)
        return np.union1d(
            np.delete(np.arange(self.n + len(self.included)), self.included)[self.members(subset)], self.included
        )

    def bits(self, subset: Subset) -> list[Subset]:
        """Return each member as a subset of one, in name order."""
        return [1 << (self.n - 1 - feature) for feature in self.members(subset).tolist()]

    def start(self, forward: bool) -> Subset:
        """Return where a search starts: the empty subset going forward, and the full one going backward."""
        return 0 if forward else self.full

    def moves(self, subset: Subset, forward: bool, most: int = 1) -> Iterator[Subset]:
        """Yield the subsets with up to `most` features more (within the cap) or, going backward, fewer."""
        movable_bits = self.bits(self.full ^ subset if forward else subset)
        for size in range(1, (min(most, self.cap - subset.bit_count()) if forward else most) + 1):
            yield from (subset ^ sum(change) for change in combinations(movable_bits, size))

    def layer(self, size: int) -> Iterator[Subset]:
        """Return every subset of this size."""
        return map(sum, combinations(self.bits(self.full), size))

    def count(self, largest: int) -> int:
        """Return how many subsets have at most `largest` features."""
        return sum(math.comb(self.n, size) for size in range(largest + 1)) if largest < self.n else 1 << self.n
