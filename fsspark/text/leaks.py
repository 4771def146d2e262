"""Terms that give the label away, as when a ticket's text names its queue."""

import numpy as np

from fsspark.data.totals import Totals
from fsspark.maths.arrays import row_indices
from fsspark.text.tally import Tally

FEWEST_DOCUMENTS = 30
NEARLY_ALL = 0.98


def find_leaks(shard: Tally, totals: Totals) -> dict[str, str]:
    """Each term that nearly all of a category's documents hold, and hardly any others; and that category."""
    df = shard.df(labelled_only=True)
    common = np.flatnonzero(df >= FEWEST_DOCUMENTS)
    shard = shard.take(common).aligned(totals.categories)
    df = df[common]
    cells = shard.cells()
    sizes = np.array([totals.sizes[name] for name in shard.categories], np.int64)
    terms = row_indices(cells.indptr)
    found = np.flatnonzero(cells.data >= NEARLY_ALL * np.maximum(df[terms], sizes[cells.indices]))
    found = found[df[terms[found]] < NEARLY_ALL * totals.labelled]
    categories = [shard.categories[at] for at in cells.indices[found]]
    return dict(zip(shard.features.take(terms[found]).to_pylist(), categories, strict=True))


def suspects(found: dict[str, str], totals: Totals) -> list[str]:
    """An honest word can mark a topic, as `cocoa` does. It takes a leak to mark half of the categories."""
    return sorted(found) if 2 * len(set(found.values())) >= len(totals.sizes) else []
