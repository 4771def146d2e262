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
    rows: int
    unit_rows: int
    """How many rows have values, or squares of values, that add up to 1."""
    least: pa.Table
    """Of each feature: its least value, how many cells have that, and how many are not 0."""

    @classmethod
    def of(cls, documents: Documents) -> "_Values":
        names, values = sparse_values(documents.content)
        rows = row_indices(values.indptr)
        sums = [np.bincount(rows, part, len(documents)) for part in (values.data, values.data**2)]
        unit = np.isclose(sums, 1, atol=1e-3).any(axis=0) | (np.diff(values.indptr) == 0)
        each = np.ones(values.nnz, np.int64)
        cells = pa.table({"feature": names.take(values.indices), "value": values.data, "at": each, "filled": each})
        return cls(len(documents), int(unit.sum()), _least(cells))

    def plus(self, other: "_Values") -> "_Values":
        least = _least(pa.concat_tables([self.least, other.least]))
        return _Values(self.rows + other.rows, self.unit_rows + other.unit_rows, least[: WIDEST_TABLE + 1])


def _least(cells: pa.Table) -> pa.Table:
    names = pc.dictionary_encode(cells["feature"].combine_chunks())
    ids = names.indices.to_numpy()
    value = cells["value"].to_numpy()
    least = np.full(len(names.dictionary), np.inf)
    np.minimum.at(least, ids, value)
    at, filled = (
        np.bincount(ids, part, len(least)).astype(np.int64)
        for part in (cells["at"].to_numpy() * (value == least[ids]), cells["filled"].to_numpy())
    )
    return pa.table({"feature": names.dictionary, "value": least, "at": at, "filled": filled})


def holds_amounts(corpus: Corpus) -> bool:
    """Return whether the corpus's sparse features are amounts, and not counts or weights of terms.

    A term's count is most often its least, and so is that count times an idf. Other weights are scaled by row.
    """

    def look(batches: Iterator[Documents]) -> Iterator[_Values]:
        return (_Values.of(batch) for batch in batches if kind_of(batch.content) == "sparse")

    for summary in corpus.scan(look).merge(lambda parts: reduce(_Values.plus, parts)):
        least, at, filled = (summary.least[name].to_numpy() for name in ("value", "at", "filled"))
        density = filled.sum() / max(summary.rows * len(filled), 1)
        if (at == filled).all() or density < SPARSEST_TABLE or len(filled) > WIDEST_TABLE:
            return False
        if least.min() < 0:
            return True
        spread = (filled >= 20) & (at < 0.1 * filled)
        varied = (filled >= 20) & (at < 0.75 * filled)
        beside_dummies = spread.all() or (varied.any() and not varied.all() and (at == filled)[~varied].mean() > 0.99)
        counted = 3 * at.sum() >= filled.sum() and not beside_dummies and density < DENSEST_TERMS
        return not counted and summary.unit_rows < summary.rows
    return False
