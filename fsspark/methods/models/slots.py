"""How a table's columns become a model's. A category of many values gets no more slots than one of few.

A slot is one column of a model's design matrix.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fsspark.data.encoder import TERM
from fsspark.maths.arrays import Array, FloatArray, IntArray, offsets_of
from fsspark.methods.evaluation.confusion import Validation

MOST_INDICATORS = 16
MOST_TARGETS = 16


def targets_of(validation: Validation) -> int:
    """Return how many target means stand for a category of many values."""
    binary = validation.classes == 2 and not validation.multi_label
    return 1 if validation.regresses or binary else min(validation.classes, MOST_TARGETS)


@dataclass(frozen=True)
class Slots:
    """The columns, or slots, that each feature takes in a model's design matrix.

    A number takes one slot, and a category one for each value. A category of more than MOST_INDICATORS values takes one
    for each of so many `targets` instead, for a value's mean of that target.
    """

    sizes: tuple[int, ...]
    """The number of values of each feature; 0 for a number, or TERM for a term."""
    targets: int

    @cached_property
    def terms(self) -> Array:
        """Return which features are terms."""
        return np.array(self.sizes, int) == TERM

    @cached_property
    def by_means(self) -> Array:
        """Return which features are coded by target means, and not by indicators."""
        return (np.array(self.sizes, int) > MOST_INDICATORS) & (self.targets > 0)

    @cached_property
    def widths(self) -> IntArray:
        """Return how many slots each feature takes."""
        return np.where(self.by_means, self.targets, np.maximum(np.array(self.sizes, int), 1))

    def design(self, values: Array, subset: Array) -> FloatArray:
        """Return the subset's dense design matrix, shape (rows, slots).

        The slots that are for means still hold the codes, since the means must come from the training rows.
        """
        slot_values: Any = values[:, subset.repeat(self.widths[subset])]
        design = (slot_values.toarray() if issparse(slot_values) else slot_values) * 1.0
        for at, start in zip(subset.tolist(), offsets_of(self.widths[subset]).tolist(), strict=False):
            if (size := self.sizes[at]) and not self.by_means[at]:
                design[:, start : start + size] = design[:, start : start + size] == np.arange(size)
        return design

    def mean_slots(self, subset: Array) -> Array:
        """Return the places in the subset's design of the slots that are for means, shape (categories, targets)."""
        return np.flatnonzero(self.by_means[subset].repeat(self.widths[subset])).reshape(-1, max(self.targets, 1))
