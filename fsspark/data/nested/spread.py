"""What a source of features makes of a nested column."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import pyarrow as pa

from fsspark.errors import InputError

MOST_CELLS = 50_000_000


class Spread(NamedTuple):
    """The columns that one batch of a nested column becomes."""

    columns: Mapping[str, pa.Array] = MappingProxyType({})
    """The columns, by the suffix that follows the nested column's name: it starts with a dot, colon or bracket."""
    are_flags: bool = False
    """Whether they hold 1 where something is present. A missing cell, or a column that a batch lacks, is then 0."""
    lengths: frozenset[int] = frozenset()
    """The lengths of the nested column's lists, if it is of use only where all have one length."""


Source = Callable[[pa.Array], Spread | None]
"""Returns None for a column of a type that it does not spread."""


def check_size(rows: int, columns: int, remedy: str) -> None:
    """Refuse to spread a batch into more cells than a worker should hold."""
    if rows * columns > MOST_CELLS:
        raise InputError(f"it would become {columns:,} columns, which is past the limit. {remedy}")
