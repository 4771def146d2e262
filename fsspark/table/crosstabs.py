"""A column's codes against the label: what a selection keeps of them, and the rows of bins.parquet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, FloatArray, sum_rows
from fsspark.maths.evidence import event_of, evidence
from fsspark.table.binning import Cells
from fsspark.table.coding import LARGEST, Coding
from fsspark.table.encoder import TableEncoder
from fsspark.table.profiles import RARE

POOLED = "(rare values)"
BINS = pa.schema(
    {
        "feature": pa.string(),
        "bin": pa.string(),
        "rows": pa.int64(),
        "shares": pa.map_(pa.string(), pa.float64()),
        "mean": pa.float64(),
        "woe": pa.float64(),
    }
)


class Crosstab(NamedTuple):
    coding: Coding
    cells: Cells

    def table(self, classes: int) -> csr_matrix:
        """Shape (codes, classes). The cells of a column with too many words to list have no code."""
        codes, of_class, counts = (part[self.cells.values < self.coding.size] for part in self.cells)
        return csr_matrix((counts.astype(np.int64), (codes, of_class)), (self.coding.size, classes))

    def fitted(self, totals: Totals, numeric: bool) -> Coding:
        """The coding, with the rows and the weight of evidence of each code."""
        if not totals.labelled:
            return self.coding
        table = self.table(len(totals.sizes))
        woe = _woe(table, totals) if len(totals.sizes) == 2 and not numeric else np.zeros(0)
        return replace(self.coding, rows=tuple(_rows(table).tolist()), woe=tuple(woe.tolist()))


def _rows(table: csr_matrix) -> Array:
    return np.asarray(table.sum(axis=1)).ravel()


def _woe(table: csr_matrix, totals: Totals) -> FloatArray:
    order = [event := event_of(totals.size_array), 1 - event]
    events, others = table.toarray().T[order]
    return evidence(events, others, totals.size_array[order])[0]


def bins_of(corpus: Corpus, crosstabs: Sequence[Crosstab], totals: Totals) -> pa.Table:
    """A numeric target takes a pass, since only its bins were counted."""
    numeric = corpus.target is not None and bool(crosstabs)
    sums = _target_sums(corpus, [own.coding for own in crosstabs]) if numeric else [None] * len(crosstabs)
    rows = [row for own, total in zip(crosstabs, sums, strict=True) for row in _bins(own, totals, total)]
    return pa.Table.from_pylist(rows, BINS)


def _target_sums(corpus: Corpus, codings: Sequence[Coding]) -> Sequence[FloatArray | None]:
    """Of each code of each column. They are added in whole units, so their order changes nothing."""
    target, encoder = corpus.target, TableEncoder(tuple(codings))
    assert target is not None
    shared, low, unit = corpus.engine.share(encoder), target.low, target.unit

    def sums(batches: Iterator[Documents]) -> Iterator[Array]:
        for batch in batches:
            assert batch.target is not None
            amounts = np.stack([np.rint((batch.target - low) / unit), np.ones(len(batch))]).astype(np.int64)
            yield amounts @ shared.value.incidence(batch.content).astype(np.int64)

    units, rows = corpus.where(Documents.labelled).scan(sums).fold(np.add)
    return np.split(units * unit + rows * low, encoder.offsets[1:-1])


def _bins(own: Crosstab, totals: Totals, sums: FloatArray | None) -> Iterator[dict[str, Any]]:
    coding, table = own.coding, own.table(len(totals.sizes))
    codes, ranges = np.arange(coding.size), 0 if coding.cuts is None else len(coding.cuts) + 1
    into = np.where((_rows(table) < RARE) & (ranges <= codes) & (codes < coding.size - 1), coding.size, codes)
    names, table = [*_names(coding), POOLED], sum_rows(table, into, coding.size + 1)
    rows, classes = _rows(table), totals.categories
    woe = _woe(table, totals).tolist() if len(classes) == 2 and sums is None else [None] * len(rows)
    sums = None if sums is None else np.bincount(into, sums, len(rows)).astype(np.float64)
    for at in np.flatnonzero(rows).tolist():
        row, cells = {"feature": coding.name, "bin": names[at], "rows": rows[at]}, slice(*table.indptr[at : at + 2])
        shares = sorted(zip(table.indices[cells].tolist(), (table.data[cells] / rows[at]).tolist(), strict=True))
        if sums is None:
            yield row | {"shares": [(classes[of], share) for of, share in shares], "woe": woe[at]}
        else:
            yield row | {"mean": sums[at] / rows[at]}


def _names(coding: Coding) -> list[str]:
    if coding.cuts is None:
        return [*(coding.words or (_spelt(number, coding, 15) for number in coding.numbers or ())), "(missing)"]
    spellings = ([_spelt(cut, coding, digits) for cut in coding.cuts] for digits in (6, 17))
    cuts = next((cuts for cuts in spellings if len(set(cuts)) == len(cuts)), [*map(repr, coding.cuts)])
    inner = (f"over {low}, up to {high}" for low, high in pairwise(cuts))
    ranges = [f"up to {cuts[0]}", *inner, f"over {cuts[-1]}"] if cuts else ["any"]
    return [*ranges, *(word or "(other words)" for word in coding.others), "(missing)"]


def _spelt(number: float, coding: Coding, digits: int) -> str:
    if abs(number) == LARGEST:
        return str(number * np.inf)
    if coding.type == "number" or not -6e10 < number < 2e11:
        return f"{number:,.{max(digits, min(len(f'{abs(number):.0f}') + 1, 17))}g}"
    if coding.type == "date" and not 0 <= number < 86400:
        return str(datetime(1970, 1, 1) + timedelta(seconds=round(number))).removesuffix(" 00:00:00")
    return str(timedelta(seconds=round(number)))
