"""The objects and lists in the cells of a JSON table, as Arrow's structs and lists."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa


def column_of_cells(cells: Sequence[Any]) -> pa.Array:
    """Return a column from cells that are all dicts, all lists, or all single values, but for those that are None.

    A single value is bytes. In a list, a number is a float. A single value among lists is a list of one.
    """
    if any(type(cell) is dict for cell in cells):
        keys = list(dict.fromkeys(key for cell in cells for key in cell or ()))
        fields = [column_of_cells([cell.get(key) if cell else None for cell in cells]) for key in keys]
        return pa.StructArray.from_arrays(fields, keys) if keys else pa.nulls(len(cells), pa.string())
    if not any(type(cell) is list for cell in cells):
        return pa.array(cells, pa.string())
    lists = [[cell] if type(cell) is bytes else cell for cell in cells]
    kinds = {type(item) for cell in lists for item in cell or ()} - {type(None)}
    if kinds == {float, bytes}:
        with suppress(ValueError):  # among numbers, Infinity and "1.5" are numbers too
            lists = [cell and [item if item is None else float(item) for item in cell] for cell in lists]
            kinds = {float}
    if kinds & {list, dict} or len(kinds) > 1:
        return pa.nulls(len(cells), pa.list_(pa.list_(pa.string())))
    return pa.array(lists, pa.list_(pa.float64() if kinds == {float} else pa.string()))
