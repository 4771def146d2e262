"""Rows that count for more or for less. A weight is held as a whole number of units, so that sums of it are exact."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fsspark.data.documents import Documents
from fsspark.data.records import ReadLog, Records
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray

DIVISIBLE = 720_720
"""By every number up to 16, so that small whole weights lose nothing."""


@dataclass(frozen=True)
class Weighing:
    """How the cells of the weight column become units."""

    numbers: Callable[[pa.Array], FloatArray]
    largest: float
    rows: int

    @property
    def _units_of_the_largest(self) -> float:
        """As many as leave the sum over all rows within the whole numbers that a float64 holds."""
        return DIVISIBLE * 2.0 ** (min(50 - self.rows.bit_length(), 40) - 20)

    @property
    def unit(self) -> float:
        return self.largest / self._units_of_the_largest

    def applied(self, documents: Documents, records: Records, log: ReadLog, skip: bool) -> Documents:
        """The documents of these records, without those whose weight is bad. A weight above 0 stays above 0."""
        numbers = self.numbers(documents.weights)
        good, (unit, places) = is_a_weight(numbers), records.places
        for row in np.flatnonzero(~good).tolist():
            if not skip:
                cell = documents.weights[row].as_py()
                raise InputError(
                    f"{records.file}{f', {unit} {places[row]}' if places else ''}: a weight must be a finite number "
                    f"that is not negative, and this one is {'missing' if cell in (None, '') else repr(cell)[:60]}. "
                    "Correct it, or pass --on-bad-record skip."
                )
            log.reject(records.file, places[row] if places else 0, unit, "bad weight")
        documents, numbers = (documents, numbers) if good.all() else (documents[good], numbers[good])
        units = np.maximum(np.rint(numbers / self.largest * self._units_of_the_largest), numbers > 0)
        return replace(documents, weights=units.astype(np.int64))


def is_a_weight(numbers: FloatArray) -> Array:
    """A coding reads infinity as the largest float."""
    return (numbers >= 0) & (numbers < np.finfo(np.float64).max)
