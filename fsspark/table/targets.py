"""Targets that are numbers. Methods that count take their quantile bins as classes."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fsspark.data.documents import Documents
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray, offsets_of, pack, unpack
from fsspark.table.coding import Coding

FEW_CLASSES = 20


def label_numbers(documents: Documents, coding: Coding) -> FloatArray:
    """Return each document's label as a number, or NaN."""
    labels, offsets = unpack(documents.labels)
    if (np.diff(offsets) > 1).any():
        raise InputError("A row has several labels, so they cannot be a numeric target. Pass --target classes.")
    numbers = np.full(len(documents), np.nan)
    numbers[np.diff(offsets) > 0] = coding.raw(labels)
    return numbers


def look_like_classes(numbers: FloatArray) -> bool:
    """Return whether many distinct numbers are whole, and fill at least half of their range."""
    return bool((numbers % 1 == 0).all() and 2 * len(numbers) >= np.ptp(numbers) + 1)


def may_number_classes(numbers: FloatArray, sizes: Array) -> bool:
    """Return whether the numbers count up from 0 or 1, with sizes that are even or arbitrary.

    The sizes of amounts fall off smoothly.
    """
    if numbers.min() not in (0, 1) or len(numbers) < 0.9 * (np.ptp(numbers) + 1):
        return False
    roughness = np.median(np.diff(sizes) ** 2 / (sizes[1:] + sizes[:-1]))  # about 0.45 for chance alone
    return bool(sizes.min() >= sizes.mean() / 4 or roughness > 2)


@dataclass(frozen=True)
class Target:
    """A numeric label: the coding that reads and bins it, and its lowest and highest number."""

    coding: Coding
    low: float
    high: float

    @property
    def bins(self) -> list[str]:
        """Names that sort in the order of the bins."""
        ends = [*(f"up to {cut:,.6g}" for cut in self.coding.cuts or ()), f"up to {self.high:,.6g}"]
        return [f"{number:0{len(str(len(ends)))}}: {end}" for number, end in enumerate(ends, 1)]

    def applied(self, documents: Documents) -> Documents:
        """Return the documents with their numbers as `target`, and their bins as `labels`."""
        numbers = label_numbers(documents, self.coding)
        has_a_number = ~np.isnan(numbers)
        labels = pa.array(self.bins).take(np.searchsorted(self.coding.cuts or (), numbers[has_a_number]))
        return replace(documents, labels=pack(labels, offsets_of(has_a_number)), target=numbers)

    @property
    def unit(self) -> float:
        """A power of two, about a billionth of the range. Whole numbers of it add up exactly."""
        return float(2.0 ** (np.frexp(self.high - self.low)[1] - 30))
