"""Gathering the few counts that tell how far new files have drifted."""

from collections.abc import Sequence
from operator import add, sub

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from fsspark.core.arrays import column_totals, flags, positions, sum_rows, top_positions
from fsspark.core.documents import Documents
from fsspark.core.drift import Occurrences, drift
from fsspark.core.encoding import Encoder
from fsspark.core.ranking.cutoffs import ranked_by_category
from fsspark.core.ranking.term_blocks import blocks
from fsspark.core.tally import EVERY, Tally, Totals
from fsspark.engines.base import Blocks
from fsspark.steps.corpus import Corpus
from fsspark.steps.counting import Counts, summed
from fsspark.steps.space import Space

LEADERS, MOST_CATEGORIES_JUDGED = 10, 200


def drift_of_terms(whole: Counts, added: Blocks[Tally], totals: Totals, markers: dict[str, list[str]]) -> float:
    """`added` and `totals` are of the new files, which `whole` includes. `markers` are each category's best terms."""
    if not markers or not totals.labelled:
        return 0.0
    categories, known = whole.totals.categories, sorted({term for terms in markers.values() for term in terms})
    largest = top_positions(totals.size_array, MOST_CATEGORIES_JUDGED)

    def leading(shard: Tally) -> tuple[Tally, pa.Table, int]:
        shard = shard.take(np.flatnonzero(flags(pc.not_equal(shard.features, EVERY))))
        found = [block.markers(largest, LEADERS) for block in blocks(shard, totals)]
        leaders = ranked_by_category(pa.concat_tables(found), LEADERS) if found else None
        names = [*known, *([] if leaders is None else leaders["feature"].to_pylist())]
        return shard.only(pa.array(names)), leaders, shard.cells().nnz

    tallies, leaders, cells = zip(*summed(added, whole.shards.partitions).map(leading).collect(), strict=True)
    risen = [table for table in leaders if table is not None]
    names = pa.array(
        sorted(
            {*known, *(ranked_by_category(pa.concat_tables(risen), LEADERS)["feature"].to_pylist() if risen else ())}
        )
    )
    judged = [at for at, name in enumerate(categories) if name in markers]

    def counted(parts: Sequence[Tally], totals: Totals) -> Occurrences:
        tally = Tally.sum(parts).only(names).aligned(categories)
        rows = positions(tally.features, names)
        df = np.bincount(rows, tally.df(labelled_only=True), len(names))
        sizes = np.array([totals.sizes[categories[at]] for at in judged], np.float64)
        return Occurrences(
            sum_rows(tally.cells()[:, judged], rows, len(names)).toarray() * 1.0, df, sizes, totals.labelled
        )

    new, both = (
        counted(tallies, totals),
        counted(whole.shards.map(lambda shard: shard.only(names)).collect(), whole.totals),
    )
    return drift(Occurrences(*map(sub, both, new)), new, positions(names, pa.array(known)) >= 0, sum(cells))


def drift_of_columns(whole: Corpus, added: Corpus, space: Space) -> float:
    """Each code of the columns of the space stands for a term."""

    def count(encoder: Encoder, documents: Documents, labels: csr_matrix) -> Occurrences:
        held = encoder.incidence(documents.content)
        return Occurrences(
            (held.T @ labels).toarray() * 1.0, column_totals(held) * 1.0, column_totals(labels) * 1.0, len(documents)
        )

    nothing = Occurrences(np.zeros(1), np.zeros(1), np.zeros(1), 0)
    both, new = (
        space.scan(corpus, count).fold(lambda *two: Occurrences(*map(add, *two)), nothing) for corpus in (whole, added)
    )
    return drift(Occurrences(*map(sub, both, new)), new, both.df - new.df >= 20, both.cells.size)
