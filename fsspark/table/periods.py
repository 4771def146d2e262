"""Counting features period by period, and periods.parquet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.data.totals import Totals
from fsspark.maths.arrays import column_totals, ones, row_indices, weigh_columns
from fsspark.maths.period_tables import PeriodTables

PERIODS = pa.schema(
    {"feature": pa.string(), "period": pa.string(), "rows": pa.int64(), "ig": pa.float64(), "psi": pa.float64()}
)


@dataclass(frozen=True)
class PeriodCounts(PeriodTables):
    """The features' counts in each period, with the periods' names."""

    names: list[str]

    def table(self, features: Sequence[str], order: Sequence[int]) -> pa.Table:
        """Return the rows of periods.parquet, for these of its features."""
        gains, psi = (values.T[list(order)].ravel() for values in (self.gains(), self.psi()))
        names = [features[at] for at in order for _ in self.names]
        gains = gains if self.sizes.shape[1] > 1 else pa.nulls(len(gains))
        return pa.table([names, self.names * len(order), np.tile(self.rows, len(order)), gains, psi], schema=PERIODS)


def count_periods(corpus: Corpus, encoder: Encoder, totals: Totals) -> PeriodCounts:
    """Return the features' counts in each period: of the labelled rows or, where there are no classes, of all."""
    calendar = corpus.calendar
    categories = totals.categories if has_classes(totals) else ()
    assert calendar is not None
    shared = corpus.engine.share(encoder)
    classes = max(len(categories), 1)

    def count(batches: Iterator[Documents]) -> Iterator[tuple[Any, ...]]:
        """Yield each batch's `cells`, `sizes`, `held` and `rows`, as PeriodTables describes them."""
        for rows in batches:
            periods = calendar.periods(rows)
            indicators = shared.value.incidence(rows.content)
            row_offsets = np.arange(len(rows) + 1)
            labels = rows.memberships(categories)[1] if categories else ones(0 * periods, row_offsets, 1)
            places = periods[row_indices(labels.indptr)] * classes + labels.indices
            by_place = ones(places, labels.indptr, len(calendar.names) * classes).T.tocsr().astype(np.int64)
            by_place = by_place if rows.weights is None or not categories else weigh_columns(by_place, rows.weights)
            by_period = ones(periods, row_offsets, len(calendar.names)).T.tocsr().astype(np.int64)
            yield (
                by_place @ indicators,
                column_totals(by_place.T.tocsr()),
                by_period @ indicators,
                np.diff(by_period.indptr) + np.int64(0),
            )

    with journal.stage("Counting periods"):
        batch_counts = (corpus.where(Documents.labelled) if categories else corpus).scan(count)
        cells, sizes, rows_holding, rows = batch_counts.fold(lambda *pair: tuple(map(add, *pair)))
    is_used = rows > 0
    names = [name for name, size in zip(calendar.names, rows, strict=True) if size]
    tables = (
        cells[is_used.repeat(classes)],
        sizes.reshape(-1, classes)[is_used],
        rows_holding[is_used].toarray(),
        rows[is_used],
    )
    return PeriodCounts(*tables, encoder.offsets, encoder.implied, names)
