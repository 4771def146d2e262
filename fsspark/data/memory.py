"""Tables that are already in memory, from pandas, Polars or Arrow."""

from typing import Any

import pyarrow as pa

from fsspark.errors import InputError


def is_frame(data: Any) -> bool:
    """Return whether the data is a table of pandas, Polars or Arrow, or one that can give an Arrow stream."""
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "iloc") or _is_lazy(data)


def _is_lazy(data: Any) -> bool:
    """Return whether the data is a lazy frame of Polars."""
    return hasattr(data, "collect_schema") and hasattr(data, "collect")


def _from_polars(data: Any) -> Any:
    """Return a frame or a series of Polars in Arrow's form, with numbers of 128 bits, which Arrow lacks, as text."""
    import polars as pl

    data = data.collect() if _is_lazy(data) else data
    frame = data.to_frame() if isinstance(data, pl.Series) else data
    table = frame.cast(
        {name: pl.String for name, kind in frame.schema.items() if str(kind).endswith("Int128")}
    ).to_arrow()
    return table if frame is data else table[0].combine_chunks()


def _in_arrow(data: Any) -> Any:
    """Return the data in Arrow's form if it can convert itself, and otherwise as it is."""
    if type(data).__module__.startswith("polars"):
        return _from_polars(data)
    return data.to_arrow() if hasattr(data, "to_arrow") else data


def column_names(frame: Any) -> list[Any]:
    """Return the names of the columns of a pandas, Polars, Arrow or Spark table."""
    if _is_lazy(frame):
        return list(frame.collect_schema())
    return list(frame.column_names if hasattr(frame, "column_names") else frame.columns)


def as_table(data: Any) -> pa.Table:
    """Return the data as an Arrow table.

    A pandas index is not a column. A pandas column of mixed types is read as its CSV would be.
    """
    if hasattr(data, "iloc") and data.ndim == 2:
        columns = [
            as_column(cells.sparse.to_dense() if hasattr(cells, "sparse") else cells) for _, cells in data.items()
        ]
        return pa.table(columns, names=[str(name) for name in data.columns])
    try:
        return pa.table(_in_arrow(data))
    except (TypeError, ValueError):
        raise InputError(f"A {type(data).__name__} is not a table. Give a DataFrame with named columns.") from None


def as_column(cells: Any) -> pa.Array:
    """Return a series, an array or a list as an Arrow array. Cells of mixed types become strings."""
    if str(getattr(getattr(getattr(cells, "dtype", None), "categories", cells), "dtype", "")).startswith(
        ("interval", "period")
    ):
        cells = [_spelt(cell) for cell in cells]  # as pandas.cut gives them
    try:
        return pa.array(_in_arrow(cells), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([cell if isinstance(cell, str) else _spelt(cell) for cell in cells], pa.string())


def _spelt(cell: Any) -> str | None:
    """Return the cell as a string, or None if it is missing."""
    return None if str(cell) in ("None", "nan", "NaT", "<NA>") else str(cell)
