"""The sources of features in nested columns, and what is learnt of those columns as they are read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from fsspark.data.names import lies_within
from fsspark.data.nested.fields import fields
from fsspark.data.nested.positions import positions
from fsspark.data.nested.spread import Source
from fsspark.data.nested.tags import tags
from fsspark.errors import InputError

SOURCES: list[Source] = [positions, fields, tags]
"""The first that spreads a column is used."""


@dataclass
class Nesting:
    """What has been seen of the nested columns, by their names. Nestings add up."""

    lengths: dict[str, frozenset[int]] = field(default_factory=dict)
    """The lengths seen among each column's lists. Every nested column has an entry."""
    with_flags: set[str] = field(default_factory=set)
    unusable: dict[str, str] = field(default_factory=dict)
    """What each column holds that no source spreads."""

    def __bool__(self) -> bool:
        return bool(self.lengths)

    def add(self, other: "Nesting") -> None:
        """Add what another Nesting has seen to this one, in place."""
        for name, lengths in other.lengths.items():
            self.lengths[name] = self.lengths.get(name, frozenset()) | lengths
        self.with_flags |= other.with_flags
        self.unusable |= other.unusable

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each nested column that gives no features."""
        ragged = {
            name: "lists of numbers that differ in length" for name, lengths in self.lengths.items() if len(lengths) > 1
        }
        return dict(sorted((ragged | self.unusable).items()))

    def is_flag(self, name: str) -> bool:
        """Return whether the column is one of a nested column's flags."""
        return any(name.startswith(f"{parent}:") for parent in self.with_flags)

    def holds(self, name: str) -> bool:
        """Return whether the column was spread from a nested one."""
        return any(lies_within(name, parent) for parent in self.lengths)

    def flattened(self, name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        """Yield the columns of single values that this one holds, with their names, and note what is seen."""
        if isinstance(column.type, pa.BaseExtensionType) and pa.types.is_nested(column.type.storage_type):
            column = column if column.type.extension_name.startswith("pandas.") else column.storage
        if not pa.types.is_nested(column.type) or pa.types.is_run_end_encoded(column.type):
            yield name, column
            return
        try:
            spread = next((result for source in SOURCES if (result := source(column)) is not None), None)
        except InputError as error:
            raise InputError(f"column {name!r} cannot be spread: {error}") from None
        self.add(Nesting({name: spread.lengths if spread else frozenset()}))
        if spread is None:
            self.unusable[name] = "a map" if pa.types.is_map(column.type) else "lists of neither strings nor numbers"
            return
        self.with_flags |= {name} if spread.are_flags else set()
        for suffix, cells in spread.columns.items():
            yield from self.flattened(name + suffix, cells)
