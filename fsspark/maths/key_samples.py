"""How often keys repeat, from a sample of the lowest (Cohen and Kaplan, "bottom-k sketches", PODC 2007)."""

from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import Array, splitmix64

MOST_KEYS = 1 << 15


class KeySample(NamedTuple):
    """The lowest scrambled keys, with the rows of each. A row's copies have its key, so they are sampled with it."""

    keys: Array
    rows: Array

    @classmethod
    def of(cls, keys: Array) -> "KeySample":
        """Return the sample of these keys, of which there is one for each row."""
        scrambled, rows = np.unique(splitmix64(keys), return_counts=True)
        return cls(scrambled[:MOST_KEYS], rows[:MOST_KEYS])

    def plus(self, other: "KeySample") -> "KeySample":
        """Return the sample of the rows of both."""
        keys, places = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        rows = np.bincount(places, np.append(self.rows, other.rows)).astype(np.int64)
        return KeySample(keys[:MOST_KEYS], rows[:MOST_KEYS])

    @property
    def others(self) -> float:
        """The mean number of other rows that have a row's key."""
        return float(self.rows @ (self.rows - 1.0) / max(self.rows.sum(), 1))
