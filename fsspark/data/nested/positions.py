"""The positions of a list of numbers or of a Spark ML vector, as in `emb[3]`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.nested.spread import Spread, check_size
from fsspark.data.typed_cells import as_cells
from fsspark.engines.spark_types import is_list, is_vector, vector_entries
from fsspark.maths.arrays import Array, row_indices, unpack


def positions(column: pa.Array) -> Spread | None:
    """Return a column for each position, or none if the lists differ in length. An empty list is a missing one."""
    if is_vector(column.type):
        _, size, _, values = column.flatten()
        lengths = pc.coalesce(size, pc.list_value_length(values)).fill_null(0).to_numpy()
        indices, items, offsets = vector_entries(column)
    elif is_list(column.type) and _is_number(column.type.value_type):
        items, offsets = unpack(column)
        lengths = np.diff(offsets)
        indices = None
    else:
        return None
    distinct_lengths = frozenset(np.unique(lengths[lengths > 0]).tolist())
    if len(distinct_lengths) != 1:
        return Spread(lengths=distinct_lengths)
    [width] = distinct_lengths
    numbers = as_cells("", items).cast(pa.float64()).to_numpy(zero_copy_only=False)
    block = _block(numbers, indices, offsets, lengths > 0, width)
    return Spread(
        {f"[{at}]": pa.array(cells, from_pandas=True) for at, cells in enumerate(block)}, lengths=distinct_lengths
    )


def _is_number(kind: pa.DataType) -> bool:
    """Return whether the type is a float, an integer or a decimal."""
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def _block(numbers: Array, indices: Array | None, offsets: Array, present: Array, width: int) -> Array:
    """Return the numbers in the shape (positions, rows). Only vectors, which may be sparse, have `indices`."""
    if indices is not None:
        check_size(len(present), width, "Select from the vectors alone, without --table.")
    block = np.zeros((width, len(present)))
    block[:, ~present] = np.nan
    if indices is None:
        block[:, present] = numbers.reshape(-1, width).T
    else:
        block[indices, row_indices(offsets)] = numbers
    return block
