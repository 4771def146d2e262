"""The design of a sample: which of its rows are independent.

The unit is a subject, a set of copies, a stretch of time, or else a row. A dealing puts whole units into groups, and
the spread of a statistic's parts between the groups then says what chance gives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fsspark.data.documents import Documents
from fsspark.maths.arrays import Array

FEWEST_STRETCHES = 8
"""Fewer have too little spread to judge by. Each still has its own mean, and its rows then count as independent."""


class Dealing(NamedTuple):
    group_of: Callable[[Documents], Array]
    groups: int
    filled: int
    """How many of its groups hold any row."""
    in_time: bool = False


@dataclass(frozen=True)
class Design:
    dealings: tuple[Dealing, ...] = ()
    """That by time comes first. There is none where the rows are independent."""

    @property
    def counts(self) -> list[int]:
        """The groups of each dealing. Independent rows are all in one."""
        return [dealing.groups for dealing in self.dealings] or [1]

    @property
    def in_time(self) -> list[bool]:
        return [dealing.in_time for dealing in self.dealings] or [False]

    @property
    def judging(self) -> list[bool]:
        """Whether the spread between each dealing's groups is used."""
        return [not dealing.in_time or dealing.filled >= FEWEST_STRETCHES for dealing in self.dealings] or [False]

    @property
    def fewest_groups(self) -> int | None:
        """Of the dealings that judge, or None where none does."""
        return min(
            (own.filled for own, judges in zip(self.dealings, self.judging, strict=False) if judges), default=None
        )

    @property
    def stretches(self) -> int:
        """Rows without a time are one stretch."""
        return self.counts[0] if self.in_time[0] else 1

    def groups(self, documents: Documents) -> Array:
        """Return each row's group under each dealing, shape (dealings, rows)."""
        found = [dealing.group_of(documents) for dealing in self.dealings] or [np.zeros(len(documents))]
        return np.array(found, np.uint8)

    def stretches_of(self, groups: Array) -> Array:
        """Return each row's stretch of time, from its `groups`."""
        return groups[0] if self.in_time[0] else np.zeros(groups.shape[1], np.uint8)
