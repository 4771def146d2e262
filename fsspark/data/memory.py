"""Tables that are already in memory: those of pandas, Polars and Arrow."""

from typing import Any

import pyarrow as pa

from fsspark.errors import InputError


def is_frame(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "iloc")


def as_table(data: Any) -> pa.Table:
    """A pandas index is not a column. A pandas column of mixed types is read as its CSV would be."""
    if hasattr(data, "iloc") and data.ndim == 2:
        columns = [
            as_column(cells.sparse.to_dense() if hasattr(cells, "sparse") else cells) for _, cells in data.items()
        ]
        return pa.table(columns, names=[str(name) for name in data.columns])
    try:
        return pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data)
    except (TypeError, ValueError):
        raise InputError(f"A {type(data).__name__} is not a table. Give a DataFrame with named columns.") from None


def as_column(cells: Any) -> pa.Array:
    if str(getattr(getattr(getattr(cells, "dtype", None), "categories", cells), "dtype", "")).startswith(
        ("interval", "period")
    ):
        cells = [_spelt(cell) for cell in cells]  # as pandas.cut gives them
    try:
        return pa.array(cells.to_arrow() if hasattr(cells, "to_arrow") else cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([cell if isinstance(cell, str) else _spelt(cell) for cell in cells], pa.string())


def _spelt(cell: Any) -> str | None:
    return None if str(cell) in ("None", "nan", "NaT", "<NA>") else str(cell)
