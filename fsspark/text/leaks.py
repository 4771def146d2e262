"""Terms that give the label away, as when a ticket's text names its queue."""

import numpy as np

from fsspark.data.totals import Totals
from fsspark.maths.arrays import row_indices
from fsspark.text.tally import Tally

FEWEST_DOCUMENTS = 30
NEARLY_ALL = 0.98


def find_leaks(shard: Tally, totals: Totals) -> dict[str, str]:
    """Return each term that nearly all of a category's documents hold, and hardly any others; and that category."""
    df = shard.df(labelled_only=True)
    common = np.flatnonzero(df >= FEWEST_DOCUMENTS)
    shard = shard.take(common).aligned(totals.categories)
    df = df[common]
    cells = shard.cells()
    sizes = np.array([totals.sizes[name] for name in shard.categories], np.int64)
    terms = row_indices(cells.indptr)
    marking = np.flatnonzero(cells.data >= NEARLY_ALL * np.maximum(df[terms], sizes[cells.indices]))
    marking = marking[df[terms[marking]] < NEARLY_ALL * totals.labelled]
    categories = [shard.categories[at] for at in cells.indices[marking]]
    return dict(zip(shard.features.take(terms[marking]).to_pylist(), categories, strict=True))


def suspects(found: dict[str, str], totals: Totals) -> list[str]:
    """Return the terms that may be leaks, or none unless they mark half of the categories between them.

    An honest word can mark one topic, as `cocoa` does.
    """
    return sorted(found) if 2 * len(set(found.values())) >= len(totals.sizes) else []
