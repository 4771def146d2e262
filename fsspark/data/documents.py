"""A batch of documents or table rows: what every reader yields and every job consumes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, distinct, flags, gathered, move_columns, ones, positions, splitmix64, unpack

COLUMN_BREAK = "\x1e"
"""Stands between the columns that make one text."""
TOKENS = pa.list_(pa.string())
SPARSE = pa.list_(pa.struct([("index", pa.int64()), ("value", pa.float64())]))
ZERO_WHERE_ABSENT = {b"fsspark.absent": b"0"}
"""Marks a table that was spread from sparse features."""


def kind_of(content: pa.Array | pa.Table) -> str:
    """Return the kind of content: text, tokens, sparse or table."""
    if isinstance(content, pa.Table):
        return "table"
    return "text" if pa.types.is_string(content.type) else "tokens" if content.type == TOKENS else "sparse"


def sparse_values(content: pa.Array) -> tuple[pa.Array, csr_matrix]:
    """Return the indices that occur, as names, and the values that are not 0, shape (documents, indices)."""
    entries, offsets = unpack(content)
    indices, ids = distinct(entries.field("index"))
    values = csr_matrix((entries.field("value").to_numpy(), ids, offsets), (len(content), len(indices)), copy=True)
    values.eliminate_zeros()
    return indices.cast(pa.string()), values


@dataclass(frozen=True)
class Documents:
    """A batch of documents or table rows, held by column."""

    content: Any
    """An Arrow array of strings, TOKENS or SPARSE; or an Arrow table of string and float64 columns."""
    labels: pa.Array
    """A list of distinct labels for each document; empty where it has none."""
    groups: pa.Array | None = None
    target: Array | None = None
    """Each document's number, where the target is numeric. The labels are then its bins."""
    times: pa.Array | None = None
    weights: Any = None
    """The weights, as whole numbers of a small unit, so that their sums are exact.

    Until a corpus has weighed the documents, it holds the cells of the weight column.
    """
    counts: Any = None
    """How many rows each stands for, until a corpus has repeated them."""
    folds: Any = None
    """Each one's fold, where a corpus has been dealt into folds."""

    @classmethod
    def joined(cls, parts: Sequence["Documents"]) -> "Documents":
        """Return the batches as one."""
        if len(parts) == 1:
            return parts[0]
        join = pa.concat_tables if kind_of(parts[0].content) == "table" else pa.concat_arrays
        content, *other_fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(join(list(content)), *map(_joined, other_fields))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Array) -> "Documents":
        """Return the documents in a slice, or where a mask is true."""

        def pick(column: Any) -> Any:
            """Return the wanted rows of one field."""
            is_indexable = isinstance(rows, slice) or isinstance(column, np.ndarray)
            return column[rows] if is_indexable else column.filter(pa.array(rows))

        if not isinstance(rows, slice) and rows.all():
            return self
        return Documents(*(None if column is None else pick(column) for column in vars(self).values()))

    def take(self, rows: Array) -> "Documents":
        """Return the documents at these positions."""
        return Documents(*(None if column is None else column.take(rows) for column in vars(self).values()))

    def labelled(self) -> Array:
        """Return whether each document has a label."""
        return np.diff(unpack(self.labels)[1]) > 0

    def memberships(self, categories: tuple[str, ...] | None = None) -> tuple[tuple[str, ...], csr_matrix]:
        """Return the categories (by default those that occur), and who is in which, shape (documents, categories)."""
        labels, offsets = unpack(self.labels)
        names, ids = distinct(labels)
        if categories is None:
            categories = tuple(sorted(names.to_pylist()))
        targets = positions(names, pa.array(categories, pa.string()))
        return categories, move_columns(ones(ids, offsets, len(names)), targets, len(categories))

    def keys(self) -> Array:
        """Return a 64-bit digest of each row's content, which stands in for a row number that Spark cannot give."""
        if kind_of(self.content) != "table":
            return digests([row or "" for row in self.content.to_pylist()])
        names = sorted(self.content.column_names)
        blank = 0.0 if self.content.schema.metadata == ZERO_WHERE_ABSENT else None
        rows = zip(*(self.content[name].to_pylist() for name in names), strict=True)
        return digests([[pair for pair in zip(names, row, strict=True) if pair[1] != blank] for row in rows])

    def group_keys(self, keys: Array | None = None) -> Array:
        """Return a digest of each row's group. A row without one is a group of its own, by its key."""
        assert self.groups is not None
        names, ids = distinct(self.groups)
        by_row = digests(names.to_pylist())[ids]
        has_no_group = flags(self.groups.is_null())
        if has_no_group.any():
            by_row[has_no_group] = self[has_no_group].keys() if keys is None else keys[has_no_group]
        return by_row

    def identities(self, keys: Array) -> Array:
        """Return a digest of each row's key, labels, and time or group."""
        times_or_groups = self.groups if self.times is None else self.times
        groups = [None] * len(self) if times_or_groups is None else times_or_groups.to_pylist()
        labels = map(sorted, self.labels.to_pylist()) if self.target is None else self.target.tolist()
        return digests([*zip(keys.tolist(), labels, groups, strict=True)])


def _joined(parts: Sequence[Any]) -> Any:
    """Return the parts of one field as one array, or None where the field is absent."""
    if parts[0] is None:
        return None
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pa.concat_arrays(list(parts))


class NumericTarget(Protocol):
    """A label that is a number."""

    @property
    def low(self) -> float:
        """The lowest number."""

    @property
    def high(self) -> float:
        """The highest number."""

    @property
    def unit(self) -> float:
        """A step so small that the numbers lose nothing of note as whole multiples of it."""

    def applied(self, documents: Documents) -> Documents:
        """Return the documents with their numbers as `target`, and their bins as `labels`."""


def amounts(documents: Documents, target: NumericTarget) -> Array:
    """Return each document's number beyond the lowest, times its weight, in whole `unit_of_amounts`."""
    assert documents.target is not None
    weights = 1 if documents.weights is None else documents.weights
    unit = unit_of_amounts(target, documents.weights is not None)
    return np.rint((documents.target - target.low) / unit * weights).astype(np.int64)


def on_unit_scale(documents: Documents, target: NumericTarget) -> Array:
    """Return each document's number, from 0 for the lowest to 1 for the highest. Halves cannot overflow."""
    assert documents.target is not None
    return (documents.target / 2 - target.low / 2) / (target.high / 2 - target.low / 2)


def unit_of_amounts(target: NumericTarget, weighted: bool) -> float:
    """Return the unit in which `amounts` counts. It is larger for weights, which are many units already."""
    return target.unit * (2**30 if weighted else 1)


class Calendar(Protocol):
    """The periods that the rows' times fall in."""

    @property
    def coding(self) -> Any:
        """The coding of the time column, whose `raw` reads the times."""

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each period."""

    def periods(self, documents: Documents) -> Array:
        """Return the number of each document's period."""


def coalesced(batches: Iterable[Documents], size: int) -> Iterator[Documents]:
    """Yield runs of batches with the same columns, joined until they hold `size` bytes.

    Work on a batch has a fixed cost.
    """

    def shape(batch: Documents) -> tuple[Any, Any]:
        """Return what two batches must share to be joined: their columns or kind, and the type of their weights."""
        return getattr(batch.content, "schema", None) or kind_of(batch.content), getattr(batch.weights, "type", None)

    for _, same_shape in groupby(batches, shape):
        yield from map(Documents.joined, gathered(same_shape, _bytes, size))


def _bytes(batch: Documents) -> int:
    """Return about how many bytes the batch takes."""
    content = batch.content
    size = 8 * len(batch) * content.num_columns if isinstance(content, pa.Table) else content.nbytes
    return int(size + batch.labels.nbytes + 1000)


def digests(values: list[Any]) -> Array:
    """Return a 64-bit BLAKE2b digest of each value's ASCII representation."""
    data = b"".join(blake2b(ascii(value).encode(), digest_size=8).digest() for value in values)
    return np.frombuffer(data, "<u8")


def uniform(keys: Array, seed: int, purpose: str) -> Array:
    """Return a number in [0, 1) for each key, fixed by the seed and independent for each purpose."""
    return (splitmix64(keys ^ digests([(seed, purpose)])) >> np.uint64(11)) * 2.0**-53
