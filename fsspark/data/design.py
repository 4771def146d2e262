"""The design of a sample: which of its rows are independent.

The unit is a subject, a set of copies, a stretch of time, or else a row. A dealing puts whole units into groups, and
the spread of a statistic's parts between the groups then says what chance gives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fsspark.data.documents import Documents
from fsspark.maths.arrays import Array, splitmix64

FEWEST_STRETCHES = 8
"""Fewer have too little spread to judge by. Each still has its own mean, and its rows then count as independent."""


class Dealing(NamedTuple):
    """One way of putting whole units into groups: by stretch of time, or by a key."""

    units_of: Callable[[Documents], Array] | None
    """Gives each row the number of its stretch, or else the key of its unit. A key of 0 is a row on its own."""
    groups: int
    filled: int
    """How many of its groups hold any row."""
    in_time: bool = False
    others: float = 0.0
    """How many other rows have a row's key, on average."""

    @property
    def judges(self) -> bool:
        """Whether the spread between its groups is used."""
        return self.filled >= (FEWEST_STRETCHES if self.in_time else 1)

    def groups_of(self, documents: Documents) -> Array:
        """Return each row's group. A row on its own gets the number after the last group."""
        if self.units_of is None:
            return np.full(len(documents), self.groups)
        units = self.units_of(documents)
        return units if self.in_time else np.where(units == 0, self.groups, splitmix64(units) % np.uint64(self.groups))


@dataclass(frozen=True)
class Design:
    """The dealings of a sample's rows into groups."""

    dealings: tuple[Dealing, ...] = ()
    """The ways of grouping the rows, with the dealing by time first. There is none where the rows are independent."""

    @property
    def counts(self) -> list[int]:
        """The groups of each dealing, with one more for the rows on their own. Independent rows are all in one."""
        return [dealing.groups + (not dealing.in_time) for dealing in self.dealings] or [1]

    @property
    def in_time(self) -> list[bool]:
        """Whether each dealing is by stretch of time."""
        return [dealing.in_time for dealing in self.dealings] or [False]

    @property
    def judging(self) -> list[bool]:
        """Whether the spread between each dealing's groups is used."""
        return [dealing.judges for dealing in self.dealings] or [False]

    @property
    def fewest_groups(self) -> int | None:
        """The fewest filled groups among the dealings whose spread is used, or None where there is no such dealing."""
        return min((dealing.filled for dealing in self.dealings if dealing.judges), default=None)

    @property
    def stretches(self) -> int:
        """The number of stretches of time. Rows without a time are one stretch."""
        return self.counts[0] if self.in_time[0] else 1

    def groups(self, documents: Documents) -> Array:
        """Return each row's group under each dealing, shape (dealings, rows)."""
        by_dealing = [dealing.groups_of(documents) for dealing in self.dealings] or [np.zeros(len(documents))]
        return np.array(by_dealing, np.uint8)

    def stretches_of(self, groups: Array) -> Array:
        """Return each row's stretch of time, from its `groups`."""
        return groups[0] if self.in_time[0] else np.zeros(groups.shape[1], np.uint8)
