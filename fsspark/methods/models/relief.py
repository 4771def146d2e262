"""ReliefF (Kononenko 1994): a feature is good if it tells a row from its near misses, and not from its near hits."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, offsets_of

CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Relief:
    """The rows as ReliefF sees them. Numbers differ by their distance over the range, and categories by 0 or 1."""

    numbers: FloatArray
    """The numeric features, scaled to run from 0 to 1. A missing one is the median."""
    codes: FloatArray
    numeric: Array
    classes: Array
    """The class of each row, in rising order."""
    neighbours: int

    @classmethod
    def of(cls, values: FloatArray, numeric: Array, classes: Array, neighbours: int) -> "Relief":
        """Return the rows sorted by class, with their numbers scaled and set apart from their categories."""
        order = np.lexsort([*values.T, classes])  # so ties among neighbours do not depend on the order of the input
        numbers = values[order][:, numeric]
        numbers[:, np.isnan(numbers).all(axis=0)] = 0
        numbers = np.where(np.isnan(numbers), np.nanmedian(numbers, axis=0), numbers)
        numbers = divide_or_zero(numbers - numbers.min(axis=0), np.ptp(numbers, axis=0))
        return cls(
            np.ascontiguousarray(numbers),
            np.ascontiguousarray(values[order][:, ~numeric]),
            numeric,
            classes[order],
            neighbours,
        )

    @property
    def step(self) -> int:
        """Return how many rows to weigh at once."""
        return int(np.clip(CELLS_AT_ONCE // max(len(self.classes), self.neighbours * len(self.numeric)), 1, 128))

    def weights(self, start: int) -> FloatArray:
        """Return what the `step` rows from `start` add to each feature's weight, shape (features,)."""
        rows = slice(start, start + self.step)
        n = len(self.classes)
        distances = (
            cdist(self.numbers[rows], self.numbers, "cityblock")
            if self.numeric.any()
            else np.zeros((len(self.classes[rows]), n))
        )
        if not self.numeric.all():
            distances += cdist(self.codes[rows], self.codes, "hamming") * self.codes.shape[1]
        distances[np.arange(len(distances)), start + np.arange(len(distances))] = np.inf
        sizes = np.bincount(self.classes)
        total = np.zeros(len(self.numeric))
        for label, first in enumerate(offsets_of(sizes)[:-1]):
            if not (count := min(self.neighbours, sizes[label])):
                continue
            class_distances = distances[:, first : first + sizes[label]]
            nearest_rows = np.argpartition(class_distances, count - 1, axis=1)[:, :count]
            is_another_row = np.isfinite(np.take_along_axis(class_distances, nearest_rows, axis=1))
            share = np.where(self.classes[rows] == label, -1, sizes[label] / (n - sizes[self.classes[rows]]))
            share = divide_or_zero(share[:, None] * is_another_row, is_another_row.sum(axis=1, keepdims=True)).ravel()
            differences = np.abs(self.numbers[first + nearest_rows] - self.numbers[rows, None])
            total[self.numeric] += share @ differences.reshape(len(share), -1)
            total[~self.numeric] += share @ (self.codes[first + nearest_rows] != self.codes[rows, None]).reshape(
                len(share), -1
            )
        return total / n
