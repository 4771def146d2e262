"""How many documents there are, and how many in each category."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from fsspark.data.documents import Documents
from fsspark.errors import InputError
from fsspark.maths.arrays import (
    IntArray,
)

MOST_CATEGORIES = 50_000
NO_CATEGORY = "(none)"
"""The class of the documents whose indicators are all 0. They are negatives for every category."""


@dataclass
class Totals:
    """How many documents there are: with labels, without, and in each category."""

    labelled: int = 0
    unlabelled: int = 0
    sizes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, documents: Documents) -> "Totals":
        labelled = int(documents.labelled().sum())
        names, sizes = pc.value_counts(documents.labels.flatten()).flatten()
        check_category_count(len(names))
        return cls(
            labelled, len(documents) - labelled, Counter(dict(zip(names.to_pylist(), sizes.to_pylist(), strict=True)))
        )

    def __add__(self, other: "Totals") -> "Totals":
        if other == Totals():
            return self
        sizes = self.sizes.copy()
        sizes.update(other.sizes)
        check_category_count(len(sizes))
        sizes = Counter({name: size for name, size in sizes.items() if size})
        return Totals(self.labelled + other.labelled, self.unlabelled + other.unlabelled, sizes)

    @property
    def documents(self) -> int:
        return self.labelled + self.unlabelled

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(sorted(self.sizes))

    @property
    def multi_label(self) -> bool:
        return self.sizes.total() > self.labelled

    @property
    def judged(self) -> tuple[str, ...]:
        """The categories that a model predicts. Where each has a yes or a no of its own, NO_CATEGORY needs none."""
        return tuple(name for name in self.categories if name != NO_CATEGORY or not self.multi_label)

    @property
    def size_array(self) -> IntArray:
        return np.array([self.sizes[name] for name in self.categories], np.int64)


def check_category_count(count: int) -> None:
    if count > MOST_CATEGORIES:
        raise too_many_categories()


def too_many_categories() -> InputError:
    return InputError(
        f"There are more than {MOST_CATEGORIES:,} categories, which is the limit. The label column may be an "
        "identifier: name the right one with --label-column. For a quantity, pass --target numeric."
    )
