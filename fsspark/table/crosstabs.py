"""A column's codes against the label: what a selection keeps of them, and the rows of bins.parquet.

A coding says how a column's cells become codes. The event is the class that the weight of evidence is about.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, amounts, unit_of_amounts
from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, FloatArray, IntArray, row_totals, sum_rows
from fsspark.maths.weight_of_evidence import evidence
from fsspark.options import SMALLEST_BIN
from fsspark.table.binning import Cells
from fsspark.table.coding import LARGEST, Coding, combination
from fsspark.table.column_values import added_cells
from fsspark.table.encoder import TableEncoder
from fsspark.table.scorecards import without_small_bins

POOLED = "(rare values)"
MISSING = "(missing)"
RARE = 5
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
    """A column's coding, with the rows of each code and class, and their weight where rows have weights."""

    coding: Coding
    cells: Cells
    weighed: Cells | None

    def tables(self, classes: int) -> tuple[csr_matrix, csr_matrix]:
        """Return the rows and their weight, shape (codes, classes). Words that were too many to list have no code."""

        def table(cells: Cells) -> csr_matrix:
            codes, of_class, counts = (part[cells.values < self.coding.size] for part in cells)
            return csr_matrix((counts.astype(np.int64), (codes, of_class)), (self.coding.size, classes))

        return table(self.cells), table(self.weighed or self.cells)

    def pooling(self, codes: IntArray) -> "Crosstab":
        """Return the table in which these words share a code. A group's words are combinations, and name nobody."""
        return self._recoded(*self.coding.pooling(codes)) if len(codes) and not self.coding.members else self

    def pooling_small(self, totals: Totals) -> "Crosstab":
        """Return the table in which no bin has under SMALLEST_BIN of the weight."""
        shares = row_totals(self.tables(len(totals.sizes))[1]) / totals.masses.sum()
        return self._recoded(*without_small_bins(self.coding, shares, SMALLEST_BIN))

    def _recoded(self, coding: Coding, new_codes: IntArray) -> "Crosstab":
        """Return the table under another coding, given the new code of each old one."""

        def moved(cells: Cells) -> Cells:
            """Return the cells added up by their new codes."""
            listed_cells = Cells(*(part[cells.values < len(new_codes)] for part in cells))
            return added_cells(listed_cells._replace(values=new_codes[listed_cells.values]))

        return Crosstab(coding, moved(self.cells), self.weighed and moved(self.weighed))

    def information_value(self, totals: Totals) -> float:
        """Return the column's information value against two classes."""
        one, other = self.tables(2)[1].toarray().T
        return float(evidence(one, other, totals.masses, totals.rows_per_unit)[1].sum())

    def fitted(self, totals: Totals, event: int | None) -> Coding:
        """Return the coding, with the rows and the weight of evidence of each code."""
        if not totals.labelled:
            return self.coding
        rows, weights = self.tables(len(totals.sizes))
        woe = np.zeros(0) if event is None else _woe(weights, totals, event)
        return replace(self.coding, rows=tuple(row_totals(rows).tolist()), woe=tuple(woe.tolist()))


def _woe(table: csr_matrix, totals: Totals, event: int) -> FloatArray:
    """Return each code's weight of evidence for the event, from weights of the shape (codes, 2)."""
    order = [event, 1 - event]
    events, others = table.toarray().T[order]
    return evidence(events, others, totals.masses[order], totals.rows_per_unit)[0]


def bins_of(corpus: Corpus, crosstabs: Sequence[Crosstab], totals: Totals, event: int | None) -> pa.Table:
    """Return the rows of bins.parquet. A numeric target takes a pass, since only its bins were counted."""
    numeric = corpus.target is not None and bool(crosstabs)
    sums = _target_sums(corpus, [crosstab.coding for crosstab in crosstabs]) if numeric else [None] * len(crosstabs)
    rows = [
        row for crosstab, total in zip(crosstabs, sums, strict=True) for row in _bins(crosstab, totals, total, event)
    ]
    return pa.Table.from_pylist(rows, BINS)


def _target_sums(corpus: Corpus, codings: Sequence[Coding]) -> Sequence[FloatArray | None]:
    """Return the weighted sum of the target in each code of each column.

    They are added in whole units, so their order changes nothing.
    """
    target = corpus.target
    encoder = TableEncoder(tuple(codings))
    assert target is not None
    shared = corpus.engine.share(encoder)

    def sums(batches: Iterator[Documents]) -> Iterator[Array]:
        """Yield each batch's weighted sum of the target in whole units, and its weight, for each code."""
        for batch in batches:
            weights = np.ones(len(batch), np.int64) if batch.weights is None else batch.weights
            yield np.stack([amounts(batch, target), weights]) @ shared.value.incidence(batch.content).astype(np.int64)

    units, weights = corpus.where(Documents.labelled).scan(sums).fold(np.add)
    return np.split(
        units * unit_of_amounts(target, bool(corpus.weighing)) + weights * target.low, encoder.offsets[1:-1]
    )


def _bins(crosstab: Crosstab, totals: Totals, sums: FloatArray | None, event: int | None) -> Iterator[dict[str, Any]]:
    """Yield a row of bins.parquet for each of a column's bins. A bin without weight has no shares and no mean."""
    coding = crosstab.coding
    tables = crosstab.tables(len(totals.sizes))
    codes = np.arange(coding.size)
    ranges = 0 if coding.cuts is None else len(coding.cuts) + 1
    is_rare = (row_totals(tables[0]) < RARE) | (codes == coding.unlisted_code)
    shown_codes = np.where(is_rare & (ranges <= codes) & (codes < coding.size - 1), coding.size, codes)
    counts, table = (sum_rows(table, shown_codes, coding.size + 1) for table in tables)
    names = [*code_names(coding), POOLED]
    rows = row_totals(counts)
    weights = row_totals(table)
    classes = totals.categories
    woe = [None] * len(rows) if event is None else _woe(table, totals, event).tolist()
    sums = None if sums is None else np.bincount(shown_codes, sums, len(rows)).astype(np.float64)
    for at in np.flatnonzero(rows).tolist():
        row = {"feature": coding.name, "bin": names[at], "rows": rows[at]}
        cells = slice(*table.indptr[at : at + 2])
        shares = sorted(zip(table.indices[cells].tolist(), (table.data[cells] / weights[at]).tolist(), strict=True))
        if sums is None:
            yield row | {"shares": [(classes[category], share) for category, share in shares], "woe": woe[at]}
        else:
            yield row | {"mean": sums[at] / weights[at] if weights[at] else None}


def code_names(coding: Coding) -> list[str]:
    """Return a name for each code, as a report shows it."""
    if coding.members:
        names = [*map(code_names, coding.members)]
        return [*(_of_a_group(coding.members, names, combination(word)) for word in coding.words or ()), MISSING]
    if coding.words is not None:
        return [*(word or POOLED for word in coding.words), MISSING]
    sentinels = _apart(coding.sentinels, coding, 6)
    if coding.cuts is None:
        return [*_apart(coding.numbers or (), coding, 6), *sentinels, MISSING]
    cuts = _apart(coding.cuts, coding, 3)
    inner = (f"over {low}, up to {high}" for low, high in pairwise(cuts))
    ranges = [f"up to {cuts[0]}", *inner, f"over {cuts[-1]}"] if cuts else ["any"]
    return [*ranges, *sentinels, *(word or "(other words)" for word in coding.others), MISSING]


def _apart(numbers: Sequence[float], coding: Coding, fewest: int) -> list[str]:
    """Return the numbers spelt with enough digits to tell them apart."""
    spellings = ([spelt_number(number, coding, digits) for number in numbers] for digits in range(fewest, 18))
    return next((spelling for spelling in spellings if len(set(spelling)) == len(spelling)), [*map(repr, numbers)])


def _of_a_group(members: Sequence[Coding], names: list[list[str]], codes: dict[int, int]) -> str:
    """Return the name of a group's combination. A dummy is named where it is on, and not at all where it is off."""
    parts = []
    for at, member in enumerate(members):
        if not member.is_dummy or codes.get(at, 0) > 1:
            parts.append(f"{member.name}: {names[at][codes.get(at, 0)]}")
        elif at in codes:
            parts.append(member.name)
    return "; ".join(parts) or "(none)"


def spelt_number(number: float, coding: Coding, digits: int) -> str:
    """Return a number as a report shows it for this column: to so many digits, or as a date or a duration."""
    if abs(number) == LARGEST:
        return str(number * np.inf)
    if coding.type == "number" or not -6e10 < number < 2e11:
        if 10 ** (digits - 1) <= abs(number) < 1e17:
            return f"{math.floor(number):,}"  # rounded down, a cut between whole numbers still says the truth
        return f"{number:,.{digits}g}"
    if coding.type == "date" and not 0 <= number < 86400:
        return str(datetime(1970, 1, 1) + timedelta(seconds=round(number))).removesuffix(" 00:00:00")
    return str(timedelta(seconds=round(number)))
