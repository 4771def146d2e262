"""Variances and correlations of numeric columns, by map-reduce."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.engines.base import Blocks
from fsspark.maths.arrays import FloatArray, rounded
from fsspark.maths.moments import correlations, products, significant, variances
from fsspark.table.coding import numbers_of
from fsspark.table.counting import ColumnCounts


def _scaled_numbers(corpus: Corpus, counts: ColumnCounts, names: Sequence[str]) -> Blocks[FloatArray]:
    """Return these columns less their medians and over half their ranges, so sums of squares lose no digits."""
    codings = corpus.engine.share(counts.codings_of(names, "quantile"))
    middles, spans = counts.centres(names)
    return corpus.scan(
        lambda batches: ((numbers_of(rows.content, codings.value).T - middles) / spans for rows in batches)
    )


def variances_of(corpus: Corpus, counts: ColumnCounts, names: list[str]) -> FloatArray:
    """Return the variance of each of these numeric columns, from one pass."""
    blocks = _scaled_numbers(corpus, counts, names)
    sums = blocks.map(lambda block: products(block, np.zeros((len(block), 1)))).fold(np.add)
    return significant(variances(sums)[:, 0] * counts.centres(names)[1] ** 2)


def correlated(corpus: Corpus, counts: ColumnCounts, names: list[str], most: float) -> Iterator[tuple[str, str, float]]:
    """Yield each column that correlates over `most` with an earlier kept one, with that one and the correlation."""
    if len(names) < 2:
        return
    blocks = _scaled_numbers(corpus, counts, names)
    is_kept = np.zeros(len(names), bool)
    step = max(min(corpus.options.budget, 256 << 20) // (256 * len(names)), 1)
    for start in range(0, len(names), step):
        with journal.stage("Comparing columns"):
            sums = blocks.map(partial(_products_with_earlier, slice(start, start + step))).fold(np.add)
        for at, row in enumerate(correlations(sums), start):
            strengths = rounded(np.abs(row)) * is_kept[: len(row)]
            is_kept[at] = strengths.max() <= most
            if not is_kept[at]:
                yield names[at], names[int(strengths.argmax())], float(row[strengths.argmax()])


def _products_with_earlier(columns: slice, block: FloatArray) -> FloatArray:
    """Return the sums of the products of these columns with each other and with all the columns before them."""
    return products(block[:, columns], block[:, : columns.stop])
