"""What a cell means. Fitting and applying share these rules, so a value is the same in every format and type."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import ZERO_WHERE_ABSENT
from fsspark.data.spelling import composed
from fsspark.maths.arrays import Array, FloatArray, distinct, flags, positions, unchunked
from fsspark.table.numbers import MISSING_NUMBERS, SHEET_ERRORS, parse_numbers


def cells_of(table: pa.Table, names: Iterable[str]) -> Iterator[pa.Array]:
    """Yield the named columns.

    One that a batch lacks, as JSON records may, is all missing; a sparse feature is all 0.
    """
    position = {name: at for at, name in enumerate(table.column_names)}
    zeros = table.schema.metadata == ZERO_WHERE_ABSENT
    for name in names:
        if name in position:
            yield unchunked(table.column(position[name]))
        else:
            yield pa.array(np.zeros(len(table))) if zeros else pa.nulls(len(table), pa.string())


def distinct_words(columns: Sequence[pa.Array]) -> tuple[pa.Array, Array]:
    """Return the distinct cells of a block as strings, and each cell's place among them, shape (columns, rows)."""
    words, ids = distinct(pa.concat_arrays([spelt(column) for column in columns]))
    return words, ids.reshape(len(columns), -1)


def spelt(cells: pa.Array) -> pa.Array:
    """Return the cells as strings. A whole number has no decimal point, and NaN is null."""
    if cells.type == pa.string():
        return cells
    cells = pc.if_else(pc.is_nan(cells), None, cells)
    is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
    return pc.if_else(
        is_whole, pc.if_else(is_whole, cells, 0).cast(pa.int64(), safe=False).cast(pa.string()), cells.cast(pa.string())
    )


def tidy(words: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    """Return the words trimmed, with null for those that mean missing."""
    words = pc.utf8_trim_whitespace(words)
    return pc.if_else(pc.is_in(words, value_set=pa.array(["", *missing])), None, words)


def canonical(words: pa.Array) -> pa.Array:
    """Return one spelling for the same text: TRUE is true, 10.0 is 10, and accents are composed."""
    lower = pc.ascii_lower(words)
    words = pc.if_else(pc.is_in(lower, value_set=pa.array(["true", "false"])), lower, words)
    return composed(pc.replace_substring_regex(words, r"^(-?\d+)\.0+$", r"\1"))


def is_blank(words: pa.Array) -> Array:
    """Return whether each word means missing in a column of numbers."""
    return flags(pc.is_in(pc.ascii_lower(words), value_set=pa.array([*MISSING_NUMBERS, *SHEET_ERRORS, "nat", "<na>"])))


def as_numbers(words: pa.Array) -> FloatArray:
    """Return the words as numbers, with true as 1 and false as 0, and NaN for those that are none."""
    truth = positions(pc.ascii_lower(words), pa.array(["false", "true"]))
    return np.where(truth >= 0, truth, parse_numbers(words, "."))


def nearest(numbers: FloatArray, known: FloatArray) -> Array:
    """Return the position of each number among the known ones, or -1.

    It may have passed through a float32 on its way.
    """
    at = positions(pa.array(numbers + 0.0, from_pandas=True), pa.array(known + 0.0))
    if (at < 0).any():
        with np.errstate(over="ignore"):
            singles = numbers.astype(np.float32)
            known_singles = known.astype(np.float32)
        single_positions = positions(pa.array(singles, from_pandas=True), pa.array(known_singles))
        was_narrowed = (
            np.isclose(singles, numbers, 1e-14, 0)
            | np.append(np.isclose(known_singles, known, 1e-14, 0), False)[single_positions]
        )
        at = np.where((at < 0) & was_narrowed & (numbers % 1 != 0), single_positions, at)
    return at
