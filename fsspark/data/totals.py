"""How many documents there are, and how many in each category.

Weights are held as whole numbers of a small unit, so that their sums are exact.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from fsspark.data.documents import Documents
from fsspark.data.weights import Weights
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero

MOST_CATEGORIES = 50_000
NO_CATEGORY = "(none)"
"""The class of the documents whose indicators are all 0. They are negatives for every category."""


@dataclass
class Totals:
    """How many documents there are: with labels, without, and in each category."""

    labelled: int = 0
    unlabelled: int = 0
    sizes: Counter[str] = field(default_factory=Counter)
    weights: Weights | None = None

    @classmethod
    def of(cls, documents: Documents) -> "Totals":
        """Return the totals of a batch of documents."""
        labelled = int(documents.labelled().sum())
        names, sizes = pc.value_counts(documents.labels.flatten()).flatten()
        check_category_count(len(names))
        by_name = Counter(dict(zip(names.to_pylist(), sizes.to_pylist(), strict=True)))
        weights = None if documents.weights is None else Weights.of(documents)
        return cls(labelled, len(documents) - labelled, by_name, weights)

    def __add__(self, other: "Totals") -> "Totals":
        if other == Totals():
            return self
        sizes = self.sizes.copy()
        sizes.update(other.sizes)
        check_category_count(len(sizes))
        sizes = Counter({name: size for name, size in sizes.items() if size})
        weights = self.weights.plus(other.weights) if self.weights and other.weights else self.weights or other.weights
        return Totals(self.labelled + other.labelled, self.unlabelled + other.unlabelled, sizes, weights)

    @property
    def documents(self) -> int:
        """The number of documents, with labels or without."""
        return self.labelled + self.unlabelled

    @property
    def categories(self) -> tuple[str, ...]:
        """The names of the categories, sorted."""
        return tuple(sorted(self.sizes))

    @property
    def multi_label(self) -> bool:
        """Whether any document has more than one label."""
        return self.sizes.total() > self.labelled

    @property
    def judged(self) -> tuple[str, ...]:
        """The categories that a model predicts. Where each has a yes or a no of its own, NO_CATEGORY needs none."""
        return tuple(name for name in self.categories if name != NO_CATEGORY or not self.multi_label)

    @property
    def size_array(self) -> IntArray:
        """The number of documents in each category, in the order of `categories`."""
        return np.array([self.sizes[name] for name in self.categories], np.int64)

    @property
    def mass(self) -> int:
        """The weight of the labelled documents. Without weights, each weighs 1."""
        return self.weights.total if self.weights else self.labelled

    @property
    def masses(self) -> IntArray:
        """The weight of each category."""
        by_class = self.weights.by_class if self.weights else self.sizes
        return np.array([by_class[name] for name in self.categories], np.int64)

    @property
    def class_rows_per_unit(self) -> FloatArray:
        """How many rows a unit of each class's weight counts for, so that the class has Kish's (Σw)² / Σw² rows."""
        if not self.weights:
            return np.ones(len(self.sizes))
        return np.array([self.weights.by_class[name] / max(self.weights.squares[name], 1) for name in self.categories])

    def effective(self, weights: IntArray, classes: Array | slice) -> IntArray:
        """Return sums of weights in these classes, rescaled to units of the largest `class_rows_per_unit`."""
        if not self.weights:
            return weights
        rows_per_unit_by_class = self.class_rows_per_unit
        return np.ceil(weights * (rows_per_unit_by_class / rows_per_unit_by_class.max())[classes]).astype(np.int64)

    @property
    def rows_per_unit(self) -> float:
        """How many rows a unit of weight counts for in a table of all the classes, by Rao and Scott's correction."""
        if not self.weights or len(self.sizes) < 2:
            return self.effective_rows / self.mass if self.weights else 1.0
        others = 1 - self.masses / self.masses.sum()
        return float(others.sum() / divide_or_zero(others, self.class_rows_per_unit).sum())

    @property
    def effective_rows(self) -> float:
        """The effective number of labelled documents, Kish's (Σw)² / Σw²."""
        return self.weights.total**2 / max(self.weights.squares[""], 1) if self.weights else float(self.labelled)


def check_category_count(count: int) -> None:
    """Raise if there are more than MOST_CATEGORIES categories."""
    if count > MOST_CATEGORIES:
        raise too_many_categories()


def too_many_categories() -> InputError:
    """Return the error to raise when there are more than MOST_CATEGORIES categories."""
    return InputError(
        f"There are more than {MOST_CATEGORIES:,} categories, which is the limit. The label column may be an "
        "identifier: name the right one with --label-column. For a quantity, pass --target numeric."
    )
