"""The one mapping from Arrow's types to a table's cells, which are float64 or strings. Fitting and serving share it.

A value keeps what its type says: a duration its unit, and a long whole number its digits. The strings are spelt so
that a column's coding reads them as it reads the same values in a text file.
"""

import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.errors import InputError
from fsspark.maths.arrays import distinct, unchunked, valid_strings

LARGEST_EXACT = 2**53
"""A float64 holds every whole number up to this."""
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
TYPED_DURATION = r"^0d (-?\d+)[mun]?s$"
"""How a typed duration is spelt: its count and its unit. The days before them keep it from being read as a number."""


def is_categorical(kind: pa.DataType) -> bool:
    """Return whether the type declares a column to be categories, as a dictionary type does."""
    return bool(pa.types.is_dictionary(kind))


def as_cells(name: str, column: Any) -> Any:
    """Return a column of any type as float64 or as strings. One that does not hold single values is refused by name."""
    try:
        return _cells(column)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        cause = "not single values" if pa.types.is_nested(column.type) else f"which cannot be read ({error})"
        raise InputError(f"column {name!r} holds {column.type}, {cause}. Leave it out with --exclude.") from None


def as_words(column: Any) -> Any:
    """Return a column of labels, subjects or times as strings. A duration is its number of seconds."""
    if pa.types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        column = pc.divide(counts, PER_SECOND[column.type.unit])
    return _strings(_plain(column))


def _cells(column: Any) -> Any:
    """Return a column as float64 where that loses nothing, and otherwise as strings."""
    column = _plain(column)
    kind = column.type
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return _numbers_or_digits(column)
    if pa.types.is_duration(kind):
        return pc.binary_join_element_wise("0d ", column.cast(pa.int64()).cast(pa.string()), kind.unit, "")
    return _strings(column)


def _plain(column: Any) -> Any:
    """Return the column without an encoding or an extension, and in a type that Arrow can compute with."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        column = _whole(column)
        return _plain(column.dictionary).take(column.indices)
    if pa.types.is_run_end_encoded(kind):
        return _plain(pc.run_end_decode(column))
    if isinstance(kind, pa.BaseExtensionType):
        return _from_extension(_whole(column))
    if kind == pa.float16():
        return pa.array(_whole(column).to_numpy(zero_copy_only=False).astype(np.float32), from_pandas=True)
    if str(kind) in ("string_view", "binary_view"):
        return column.cast(pa.string() if str(kind) == "string_view" else pa.binary())
    return column


def _from_extension(column: pa.ExtensionArray) -> pa.Array:
    """Return a column of an extension type in a plain type that keeps its meaning."""
    name = column.type.extension_name
    if name == "arrow.uuid":
        return _each_spelt(column.storage, lambda data: str(uuid.UUID(bytes=data)))
    if name == "arrow.bool8":
        return column.storage.cast(pa.bool_())
    if name.startswith("pandas."):  # intervals and periods, which are registered only where pandas is at hand
        values = column.type.to_pandas_dtype().__from_arrow__(column)
        return pa.array(np.asarray(values.astype(str), object), pa.string(), mask=np.asarray(values.isna()))
    return _plain(column.storage)


def _numbers_or_digits(column: Any) -> Any:
    """Return whole numbers or decimals as floats or, where a float would lose their last digits, as strings."""
    if pa.types.is_decimal(column.type):
        numbers = column.cast(pa.string()).cast(pa.float64())  # the direct cast is not the nearest float
    else:
        numbers = column.cast(pa.float64(), safe=False)
    may_be_long = column.type.bit_width > 32
    if may_be_long and (pc.max(pc.abs(numbers)).as_py() or 0) >= LARGEST_EXACT:
        return column.cast(pa.string())
    return numbers


def _strings(column: Any) -> Any:
    """Return a column of single values as valid strings. A nested one raises TypeError."""
    kind = column.type
    if pa.types.is_nested(kind):
        raise TypeError(f"{kind} is nested")
    if pa.types.is_interval(kind):
        return _each_spelt(column, lambda interval: "P{}M{}DT{}N".format(*interval))
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return _each_spelt(column, _text_or_hexadecimal)
    return valid_strings(column)


def _text_or_hexadecimal(data: bytes) -> str:
    """Return the bytes as text if they are UTF-8, and otherwise as 0x and their hexadecimal digits."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"0x{data.hex()}"


def _each_spelt(column: Any, spell: Callable[[Any], str]) -> pa.Array:
    """Return the column as strings, by calling `spell` once for each distinct value."""
    values, ids = distinct(_whole(column))
    return pa.array([None if value is None else spell(value) for value in values.to_pylist()], pa.string()).take(ids)


def _whole(column: Any) -> pa.Array:
    """Return the column as one array, whether or not it is chunked."""
    return unchunked(column) if isinstance(column, pa.ChunkedArray) else column
