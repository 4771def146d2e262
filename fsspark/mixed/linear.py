"""A table's selection as a matrix that a linear model can take as it is.

A column's slots are its part of the matrix's columns. Its coding says how its cells become codes or numbers, and a
sentinel is a number such as -999 that stands for something else.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csc_matrix, csr_matrix, hstack

from fsspark.data.documents import kind_of
from fsspark.maths.arrays import Array, FloatArray, move_columns, row_indices, top_positions
from fsspark.maths.incidence import one_hot
from fsspark.table.cells import cells_of
from fsspark.table.coding import Coding
from fsspark.table.crosstabs import MISSING, code_names

MOST_LEVELS = 255
Fitted = dict[str, Any]
"""What was fitted to one column. It holds only plain values, since it is pickled."""


def fitted(coding: Coding, content: pa.Table) -> Fitted:
    """Return what `slots` needs of a column.

    A number is standardised, unless it is 0 or 1. A category has an indicator for each of its commonest values.
    """
    cells = next(cells_of(content, [coding.name]))
    if coding.words is not None:
        rows = np.bincount(coding.codes(cells), minlength=coding.size)[: coding.size]
        codes = [code for code in np.sort(top_positions(rows, MOST_LEVELS)).tolist() if rows[code]]
        values = code_names(coding)
        return {"codes": codes, "names": [f"{coding.name}={values[code]}" for code in codes]}
    numbers = coding.raw(cells)
    known_numbers = numbers[~np.isnan(numbers)] if not np.isnan(numbers).all() else np.zeros(1)
    scale = float(np.abs(known_numbers).max()) or 1.0  # so that no square overflows
    mean, spread = (
        (0.0, 1.0)
        if coding.is_dummy
        else (scale * (known_numbers / scale).mean(), scale * (known_numbers / scale).std())
    )
    indicators = code_names(coding)[coding.ordered :][: len(coding.sentinels)]
    indicators += [MISSING] * bool(_indicators(coding, cells, numbers)[:, -1].any())
    names = [coding.name, *(f"{coding.name}={value}" for value in indicators)]
    return {
        "mean": float(mean),
        "spread": float(spread) or 1.0,
        "ends": [float(known_numbers.min()), float(known_numbers.max())],
        "names": names,
    }


def slots(coding: Coding, column_fit: Fitted, content: pa.Table) -> csr_matrix | csc_matrix:
    """Return one column's part of the matrix, shape (rows, its names).

    A missing number or a sentinel is the mean, and a value that has no indicator is all zeros.
    """
    cells = next(cells_of(content, [coding.name]))
    if "codes" in column_fit:
        places = np.full(coding.size + 1, -1)
        places[column_fit["codes"]] = np.arange(len(column_fit["codes"]))
        indicators = one_hot(coding.codes(cells)[:, None], np.array([0, coding.size + 1]))
        return move_columns(indicators, places, len(column_fit["codes"]))
    numbers = _finite(coding.raw(cells), column_fit["ends"])
    standardised = np.nan_to_num((numbers - column_fit["mean"]) / column_fit["spread"])
    return csc_matrix(
        np.column_stack([standardised, _indicators(coding, cells, numbers)])[:, : len(column_fit["names"])]
    )


def _indicators(coding: Coding, cells: pa.Array, numbers: FloatArray) -> Array:
    """Return a column for each sentinel, and a last one for the other cells that have no number."""
    is_sentinel = np.zeros((len(cells), 0), bool)
    if coding.sentinels:
        is_sentinel = coding.codes(cells)[:, None] == coding.ordered + np.arange(len(coding.sentinels))
    return np.column_stack([is_sentinel, np.isnan(numbers) & ~is_sentinel.any(axis=1)])


def _finite(numbers: FloatArray, ends: list[float]) -> FloatArray:
    """Return the numbers with infinity replaced by the least or the greatest number that was fitted."""
    return np.where(np.abs(numbers) == np.finfo(np.float64).max, numbers.clip(ends[0], ends[1]), numbers)


def lengths(texts: pa.Array) -> FloatArray:
    """Return each text's length in characters, or in tokens. An empty text has 0."""
    sizes = pc.list_value_length(texts) if kind_of(texts) == "tokens" else pc.utf8_length(texts)
    return np.asarray(sizes.fill_null(0).to_numpy(), np.float64)


def densities(counts: csr_matrix, relative_lengths: FloatArray) -> csr_matrix:
    """Return (1 + ln tf) / √length for each count, since a word says more in a short text."""
    scaled = (1 + np.log(counts.data)) / np.sqrt(relative_lengths[row_indices(counts.indptr)])
    return csr_matrix((scaled, counts.indices, counts.indptr), counts.shape)


def joined(blocks: list[Any], rows: int) -> csr_matrix:
    """Return the blocks side by side as one sparse matrix of so many rows, even if there are none."""
    return hstack([csr_matrix((rows, 0)), *map(csr_matrix, blocks)], "csr", np.float64)
