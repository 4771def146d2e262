"""Array types, the one rule for ranking, and bridges between NumPy and Arrow."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

T = TypeVar("T")
Array = NDArray[Any]
FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]

DECIMALS = 10
CELLS_AT_ONCE = 1 << 17
"""The cells in one block: enough to spread the fixed cost of a call, and few enough for the processor's cache."""


def rounded(values: Any) -> Any:
    """Return the values as they are ranked, tied and tested against bounds. They are stored unrounded."""
    return np.round(values, DECIMALS)


def top_positions(scores: Array, k: int | None = None) -> IntArray:
    """Return the positions of the k highest scores.

    Features are numbered in name order, so ties go to the first name.
    """
    keys = -rounded(scores)
    if k == 1 and len(keys):
        return keys.argmin(keepdims=True)
    if k is None or k >= len(keys):
        return np.argsort(keys, kind="stable")
    contenders = np.flatnonzero(keys <= np.partition(keys, k - 1)[k - 1])
    return contenders[np.argsort(keys[contenders], kind="stable")[:k]]


def divide_or_zero(top: Any, bottom: Any) -> FloatArray:
    """Return top / bottom, with 0 wherever `bottom` is 0."""
    out = np.zeros(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    return np.divide(top, bottom, out=out, where=np.not_equal(bottom, 0))


def offsets_of(lengths: Any) -> IntArray:
    """Return the offsets of a ragged array with rows of these lengths: 0, and then their running sum."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def row_indices(offsets: Array) -> IntArray:
    """Return the row of each item in a ragged array."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Array, lengths: Array) -> IntArray:
    """Return the ranges [start, start + length), joined."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


class Extents(NamedTuple):
    """Stretches of an array that do not overlap, each from a start to just before a stop."""

    starts: IntArray
    stops: IntArray

    @classmethod
    def whole(cls, length: int) -> "Extents":
        """Return the one stretch that covers an array of this length."""
        return cls(np.array([0]), np.array([length]))

    @property
    def lengths(self) -> IntArray:
        """The length of each stretch."""
        return self.stops - self.starts

    def where(self, wanted: Array | slice) -> "Extents":
        """Return the stretches that a mask, a list of positions or a slice picks."""
        return Extents(self.starts[wanted], self.stops[wanted])

    def among(self, positions: Array) -> "Extents":
        """Return, for each stretch, the range of indices of the sorted `positions` that fall inside it."""
        return Extents(positions.searchsorted(self.starts), positions.searchsorted(self.stops))

    def slices(self) -> list[slice]:
        """Return each stretch as a slice."""
        return list(map(slice, self.starts.tolist(), self.stops.tolist()))

    def sums(self, integers: Array) -> IntArray:
        """Return the sum of the integers in each stretch."""
        running_sums = offsets_of(integers)
        return running_sums[self.stops] - running_sums[self.starts]


def spans(sizes: Array, limit: float) -> Iterator[slice]:
    """Yield consecutive slices whose sizes add up to less than `limit` plus their last item."""
    starts = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // max(limit, 1), prepend=-1))
    for start, stop in pairwise([*starts.tolist(), len(sizes)]):
        yield slice(start, stop)


def gathered(items: Iterable[T], size_of: Callable[[T], float], limit: float) -> Iterator[list[T]]:
    """Yield consecutive items of a stream, in lists that each end on reaching `limit`."""
    batch: list[T] = []
    size = 0.0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= limit:
            yield batch
            batch = []
            size = 0.0
    if batch:
        yield batch


def unchunked(column: pa.ChunkedArray) -> pa.Array:
    """Return the column as one array. A single chunk is not copied, as it would be by `combine_chunks`."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def unpack(lists: pa.Array) -> tuple[pa.Array, IntArray]:
    """Return the items and offsets of an Arrow list array. A null list is empty."""
    return lists.flatten(), offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())


def pack(items: pa.Array, offsets: Array) -> pa.Array:
    """Return an Arrow list array from its items and offsets. It is the inverse of `unpack`."""
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items)


def flags(booleans: pa.Array) -> Array:
    """Return an Arrow boolean array in NumPy, with null as false."""
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)


def run_starts(changes: Array, offsets: IntArray) -> IntArray:
    """Return where each run of equal values starts in a ragged array, given whether each differs from the next."""
    starts = np.concatenate([[True], changes])
    starts[offsets[:-1]] = True
    return starts.nonzero()[0]


def to_ipc(rows: pa.Table | pa.RecordBatch) -> pa.Buffer:
    """Return the rows as an Arrow IPC stream. It is measured first, since a buffer that grows is copied repeatedly."""

    def write(sink: pa.NativeFile) -> int:
        """Write the rows to the sink, and return the number of bytes."""
        with pa.ipc.new_stream(sink, rows.schema) as stream:
            stream.write(rows)
        return int(sink.tell())

    data = pa.allocate_buffer(write(pa.MockOutputStream()))
    write(pa.FixedSizeBufferWriter(data))
    return data


def valid_strings(column: Any) -> Any:
    """Return the column cast to strings, and raise if they are not valid UTF-8."""
    zone = column.type.tz if pa.types.is_timestamp(column.type) else None
    if zone and not re.fullmatch(r"\w+/[\w/+-]+|UTC|[+-]\d\d:\d\d", zone):  # one of Java's, such as GMT+8 or PST
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    strings = column.cast(pa.string())
    strings.validate(full=True)
    return strings


def splitmix64(keys: Array) -> Array:
    """Return each 64-bit key scrambled by SplitMix64's mixer."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys


def hashes(strings: pa.Array) -> Array:
    """Return a 32-bit hash of each string, which is the same in every process."""
    data = strings.fill_null("").view(pa.binary())
    step = 1 << 14
    byte_strings = chain.from_iterable(data[at : at + step].to_pylist() for at in range(0, len(data), step))
    return np.fromiter(map(zlib.crc32, byte_strings), np.uint64, len(data))


def distinct(values: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct values, and the position of each value among them. Null is a value."""
    encoded = values.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def distinct_rows(codes: Array) -> tuple[Array, Array]:
    """Return the first row with each distinct content, and which of those each row equals."""
    if not codes.shape[1]:
        return np.zeros(1, int), np.zeros(len(codes), int)
    row_bytes = np.ascontiguousarray(codes).view(f"V{codes.shape[1] * codes.itemsize}").ravel()
    return np.unique(row_bytes, return_index=True, return_inverse=True)[1:]


def positions(values: pa.Array, among: pa.Array) -> Array:
    """Return the position of each value in `among`, or -1 where it is absent."""
    return pc.index_in(values, value_set=among).fill_null(-1).to_numpy()


def ones(columns: Array, offsets: Array, width: int) -> csr_matrix:
    """Return a sparse matrix with a 1 for each item of a ragged array; repeats add up in any product."""
    return csr_matrix((np.ones(len(columns), np.int32), columns, offsets), shape=(len(offsets) - 1, width))


def presence(matrix: csr_matrix) -> csr_matrix:
    """Return the matrix with a 1 in place of each stored value."""
    return ones(matrix.indices, matrix.indptr, matrix.shape[1])


def weigh_columns(matrix: csr_matrix, weights: Array) -> csr_matrix:
    """Return the matrix with each column multiplied by its weight."""
    return csr_matrix((matrix.data * weights[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)


def column_totals(counts: csr_matrix) -> IntArray:
    """Return the sum of each column of a matrix of whole numbers."""
    totals = np.zeros(counts.shape[1], np.int64)
    np.add.at(totals, counts.indices, counts.data.astype(np.int64, copy=False))
    return totals


def row_totals(counts: csr_matrix) -> IntArray:
    """Return the sum of each row of a matrix of whole numbers."""
    return np.diff(offsets_of(counts.data)[counts.indptr])


def sum_rows(matrix: csr_matrix, targets: Array, height: int) -> csr_matrix:
    """Return a matrix of `height` rows, in which row i of this one is added into row targets[i]."""
    return ones(targets, np.arange(len(targets) + 1), height).T.tocsr() @ matrix


def move_columns(matrix: csr_matrix, targets: Array, width: int) -> csr_matrix:
    """Return the matrix with column j moved to column targets[j], or dropped where that is -1."""
    columns = targets[matrix.indices]
    is_kept = columns >= 0
    result = csr_matrix(
        (matrix.data[is_kept], columns[is_kept], offsets_of(is_kept)[matrix.indptr]), (matrix.shape[0], width)
    )
    result.sort_indices()
    return result


def sparse_bytes(matrix: csr_matrix) -> int:
    """Return the bytes that the matrix's three arrays take."""
    return matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
