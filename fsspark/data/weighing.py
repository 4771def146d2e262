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
"""Divisible by every number up to 16, so that small whole weights lose nothing."""


@dataclass(frozen=True)
class Weighing:
    """How the cells of the weight column become units."""

    numbers: Callable[[pa.Array], FloatArray]
    largest: float
    rows: int
    """How many rows have a weight above 0."""
    whole: bool
    """Whether every weight is a whole number, as a count is."""

    @property
    def _units_of_the_largest(self) -> float:
        """The units in the largest weight: as many as keep the sum over all rows an exact whole number in a float64."""
        return DIVISIBLE * 2.0 ** (min(50 - self.rows.bit_length(), 40) - 20)

    @property
    def unit(self) -> float:
        """The weight that one unit stands for."""
        return self.largest / self._units_of_the_largest

    def applied(self, documents: Documents, records: Records, log: ReadLog, skip: bool) -> Documents:
        """Return the documents of these records that have a weight above 0, with their weights in units."""
        numbers = self.numbers(documents.weights)
        is_valid = is_a_weight(numbers)
        refuse_cells(documents.weights, ~is_valid, "weight", "a finite number that is not negative", records, log, skip)
        is_kept = is_valid & (numbers > 0)
        units = np.maximum(np.rint(numbers[is_kept] / self.largest * self._units_of_the_largest), 1)
        return replace(documents if is_kept.all() else documents[is_kept], weights=units.astype(np.int64))


def refuse_cells(cells: pa.Array, bad: Array, role: str, rule: str, records: Records, log: ReadLog, skip: bool) -> None:
    """Raise an error for the first bad cell or, where bad records are skipped, enter each in the log."""
    unit, places = records.places
    for row in np.flatnonzero(bad).tolist():
        if not skip:
            cell = cells[row].as_py()
            raise InputError(
                f"{records.file}{f', {unit} {places[row]}' if places else ''}: a {role} must be {rule}, and this one "
                f"is {'missing' if cell in (None, '') else repr(cell)[:60]}. Correct it, or pass --on-bad-record skip."
            )
        log.reject(records.file, places[row] if places else 0, unit, f"bad {role}")


def is_a_weight(numbers: FloatArray) -> Array:
    """Return whether each number is finite and not negative. A coding reads infinity as the largest float."""
    return (numbers >= 0) & (numbers < np.finfo(np.float64).max)
