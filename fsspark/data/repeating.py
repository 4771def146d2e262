"""Rows that each stand for many. Each is repeated as it is read, so the result is the same as for the copies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import Documents
from fsspark.data.records import ReadLog, Records
from fsspark.data.weighing import refuse_cells
from fsspark.maths.arrays import FloatArray

LARGEST_COUNT = 10**9
MOST_ROWS = 1 << 18
MOST_BYTES = 32 << 20
_NUMBER = r"^\+?\d+(\.\d*)?([eE]\+?\d+)?$"
_THOUSANDS = r"^\d{1,3}(,\d{3})+$"


def with_counts(documents: Documents, records: Records, log: ReadLog, skip: bool) -> Documents:
    """Return the documents with whole numbers for the cells of their counts. A bad count that is skipped is 0."""
    numbers = _numbers(documents.counts)
    is_valid = (numbers >= 0) & (numbers <= LARGEST_COUNT) & (numbers == np.floor(numbers))
    refuse_cells(
        documents.counts, ~is_valid, "count", f"a whole number from 0 to {LARGEST_COUNT:,}", records, log, skip
    )
    return replace(documents, counts=np.where(is_valid, numbers, 0).astype(np.int64))


def _numbers(cells: pa.Array) -> FloatArray:
    """Return the cells of a count column as floats, with NaN for text that is not a count."""
    if pa.types.is_string(cells.type):
        cells = pc.utf8_trim_whitespace(cells)
        cells = pc.if_else(pc.match_substring_regex(cells, _THOUSANDS), pc.replace_substring(cells, ",", ""), cells)
        cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None)
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def repeated(documents: Documents) -> Iterator[Documents]:
    """Yield each document as often as its count says, in batches of a bounded size."""
    ends = np.cumsum(documents.counts)
    total = int(documents.counts.sum())
    step = int(np.clip(MOST_BYTES // _longest_row(documents.content), 1, MOST_ROWS))
    documents = replace(documents, counts=None)
    for start in range(0, total, step):
        yield documents.take(ends.searchsorted(np.arange(start, min(start + step, total)), "right"))


def _longest_row(content: pa.Array | pa.Table) -> int:
    """Return about how many bytes a row may take."""
    if isinstance(content, pa.Table):
        return sum(map(_longest_row, content.columns))
    if pa.types.is_floating(content.type):
        return 8
    lengths = pc.binary_length(content) if pa.types.is_string(content.type) else pc.list_value_length(content)
    return 8 + (pc.max(lengths).as_py() or 0) * (1 if pa.types.is_string(content.type) else 16)
