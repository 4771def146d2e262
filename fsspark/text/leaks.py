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
    common_terms = np.flatnonzero(df >= FEWEST_DOCUMENTS)
    shard = shard.take(common_terms).aligned(totals.categories)
    df = df[common_terms]
    cells = shard.cells()
    sizes = np.array([totals.sizes[name] for name in shard.categories], np.int64)
    terms = row_indices(cells.indptr)
    marking_cells = np.flatnonzero(cells.data >= NEARLY_ALL * np.maximum(df[terms], sizes[cells.indices]))
    marking_cells = marking_cells[df[terms[marking_cells]] < NEARLY_ALL * totals.labelled]
    categories = [shard.categories[at] for at in cells.indices[marking_cells]]
    return dict(zip(shard.features.take(terms[marking_cells]).to_pylist(), categories, strict=True))


def suspects(category_by_term: dict[str, str], totals: Totals) -> list[str]:
    """Return the terms that may be leaks, or none unless they mark half of the categories between them.

    An honest word can mark one topic, as `cocoa` does.
    """
    return sorted(category_by_term) if 2 * len(set(category_by_term.values())) >= len(totals.sizes) else []
