"""A quick hash of a row, by which it is known again. `rescore` stores these, so they must never change."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import Documents, kind_of
from fsspark.maths.arrays import Array, distinct, hashes, offsets_of, splitmix64, unchunked, unpack


def keys_of(documents: Documents) -> Array:
    """Return a hash of the content and the labels of each labelled row.

    It is quicker and weaker than `Documents.keys`.
    """
    return (splitmix64(keys_of_content(documents)) + keys_of_labels(documents))[documents.labelled()].view(np.int64)


def keys_of_content(documents: Documents) -> Array:
    """Return a hash of each row's content."""
    content = documents.content
    if kind_of(content) == "table":
        factors = splitmix64(hashes(pa.array(content.column_names))) | np.uint64(1)
        keys = np.zeros(len(documents), np.uint64)
        for column, factor in zip(content.columns, factors, strict=True):
            keys += _hashed(unchunked(column)) * factor
    elif kind_of(content) == "text":
        keys = hashes(content) | pc.binary_length(content).fill_null(0).to_numpy().astype(np.uint64) << np.uint64(32)
    else:
        keys = _hashed(content)
    return keys


def keys_of_labels(documents: Documents) -> Array:
    """Return a hash of each row's labels, or of its number where the target is numeric."""
    return _hashed(documents.labels if documents.target is None else pa.array(documents.target))


def _hashed(cells: pa.Array) -> Array:
    """Return a hash of each cell.

    One that is missing or 0 gives 0, so it does not matter which columns a batch lacks.
    """
    if pa.types.is_list(cells.type):
        items, offsets = unpack(cells)
        return np.diff(offsets_of(splitmix64(_hashed(items)).view(np.int64))[offsets]).view(np.uint64)
    if pa.types.is_struct(cells.type):
        return _hashed(cells.field(0)) * (_hashed(cells.field(1)) | np.uint64(1))
    if pa.types.is_string(cells.type):
        words, ids = distinct(cells)
        return splitmix64(hashes(words))[ids]
    numbers = cells.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    return splitmix64((numbers if np.isfinite(numbers).all() else np.nan_to_num(numbers)).view(np.uint64))
