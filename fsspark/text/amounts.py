"""Whether sparse features are a table's amounts, or else counts and weights of terms, whose presence says enough."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, kind_of, sparse_values
from fsspark.maths.arrays import row_indices

SPARSEST_TABLE = 0.01
DENSEST_TERMS = 0.25
"""Shares of the cells that are not 0. A table is held dense, so the first bounds its memory by its non-zeros."""
WIDEST_TABLE = 100_000


class _Values(NamedTuple):
    """What a pass finds in the values of sparse features."""

    rows: int
    unit_rows: int
    """How many rows have values, or squares of values, that add up to 1."""
    least: pa.Table
    """Of each feature: its least value, how many cells have that, and how many are not 0."""

    @classmethod
    def of(cls, documents: Documents) -> "_Values":
        """Return what a batch of documents shows."""
        names, values = sparse_values(documents.content)
        rows = row_indices(values.indptr)
        sums = [np.bincount(rows, part, len(documents)) for part in (values.data, values.data**2)]
        is_unit = np.isclose(sums, 1, atol=1e-3).any(axis=0) | (np.diff(values.indptr) == 0)
        one_each = np.ones(values.nnz, np.int64)
        cells = pa.table(
            {"feature": names.take(values.indices), "value": values.data, "at": one_each, "filled": one_each}
        )
        return cls(len(documents), int(is_unit.sum()), _least(cells))

    def plus(self, other: "_Values") -> "_Values":
        """Return what the rows of both show. Past WIDEST_TABLE features, the rest are dropped."""
        least = _least(pa.concat_tables([self.least, other.least]))
        return _Values(self.rows + other.rows, self.unit_rows + other.unit_rows, least[: WIDEST_TABLE + 1])


def _least(cells: pa.Table) -> pa.Table:
    """Return a row for each feature: its least `value`, the cells `at` that value, and the cells that are `filled`."""
    names = pc.dictionary_encode(cells["feature"].combine_chunks())
    ids = names.indices.to_numpy()
    value = cells["value"].to_numpy()
    least = np.full(len(names.dictionary), np.inf)
    np.minimum.at(least, ids, value)
    cells_at_least, filled_cells = (
        np.bincount(ids, part, len(least)).astype(np.int64)
        for part in (cells["at"].to_numpy() * (value == least[ids]), cells["filled"].to_numpy())
    )
    return pa.table({"feature": names.dictionary, "value": least, "at": cells_at_least, "filled": filled_cells})


def holds_amounts(corpus: Corpus) -> bool:
    """Return whether the corpus's sparse features are amounts, and not counts or weights of terms.

    A term's count is most often its least, and so is that count times an idf. Other weights are scaled by row.
    """

    def look(batches: Iterator[Documents]) -> Iterator[_Values]:
        return (_Values.of(batch) for batch in batches if kind_of(batch.content) == "sparse")

    for summary in corpus.scan(look).merge(lambda parts: reduce(_Values.plus, parts)):
        least, cells_at_least, filled_cells = (summary.least[name].to_numpy() for name in ("value", "at", "filled"))
        density = filled_cells.sum() / max(summary.rows * len(filled_cells), 1)
        if (cells_at_least == filled_cells).all() or density < SPARSEST_TABLE or len(filled_cells) > WIDEST_TABLE:
            return False
        if least.min() < 0:
            return True
        is_spread = (filled_cells >= 20) & (cells_at_least < 0.1 * filled_cells)
        is_varied = (filled_cells >= 20) & (cells_at_least < 0.75 * filled_cells)
        beside_dummies = is_spread.all() or (
            is_varied.any() and not is_varied.all() and (cells_at_least == filled_cells)[~is_varied].mean() > 0.99
        )
        look_like_counts = (
            3 * cells_at_least.sum() >= filled_cells.sum() and not beside_dummies and density < DENSEST_TERMS
        )
        return not look_like_counts and summary.unit_rows < summary.rows
    return False
