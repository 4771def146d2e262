"""`auto`, the default for tables: one pass counts the tables of pairs, and the driver chooses from them."""

from collections.abc import Iterator
from itertools import chain, islice, takewhile

import numpy as np
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.maths.arrays import Array, gathered, offsets_of, owners
from fsspark.maths.chance import LEVEL
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked
from fsspark.methods.redundancy.blend import auto_steps
from fsspark.methods.redundancy.pair_tables import PairTables, add_pairs, count_pairs
from fsspark.methods.space import Space
from fsspark.table.columns import Columns
from fsspark.table.profiles import Levels

MOST_CELLS = 12_500_000
"""Of the tables of pairs. The columns that do not fit are the weakest, and they follow the others by their gain."""
MOST_CLASSES = 100
"""Further classes are merged with these in turn."""


def auto(data: Dataset, features: Columns, cut: Cut) -> Ranked:
    profiles, classes = features.counts.profiles, min(len(features.totals.sizes), MOST_CLASSES)
    ranking = features.top("adjusted_ig", Cut()).select(["feature", "score"]).to_pydict()
    gains = dict(zip(*ranking.values(), strict=True))
    order = list(dict.fromkeys([*features.included, *gains]))[: data.options.candidates]
    widths = np.cumsum([profiles[name].levels.width for name in order])
    space = Space.of(features, True, order[: max(int(np.searchsorted(classes * widths**2, MOST_CELLS)), 2)])
    names = space.names.to_pylist()
    with journal.stage("Counting pairs"):
        tables = _pair_tables(data, space, [profiles[name].levels for name in names], classes)
    ordered = data.corpus.target is not None and classes == len(space.categories)
    found = ((names[at], score, p) for at, score, p in auto_steps(tables, space.included, ordered, features.count))
    if not cut.by_chance:
        inside = set(names)
        found = chain(found, ((name, 0.0, 1.0) for name in order if name not in inside))  # type: ignore[assignment]

    def wanted(step: tuple[str, float, float]) -> bool:
        return step[0] in features.included or (step[2] < LEVEL if cut.by_chance else bool(cut.clears(step[1])))

    kept = list(islice(takewhile(wanted, found), max(cut.most(features.count), len(features.included))))
    return Ranked([name for name, *_ in kept], [score for _, score, _ in kept])


def _pair_tables(data: Dataset, space: Space, columns: list[Levels], classes: int) -> PairTables:
    offsets, frequent = offsets_of([own.width for own in columns]), [own.frequent for own in columns]

    def observed(encoder: Encoder, documents: Documents, labels: csr_matrix) -> tuple[Array, Array]:
        codes, sizes = encoder.encode(documents.content), np.diff(encoder.offsets)
        levels = np.empty(codes.shape, np.uint8, order="F")
        for at, kept in enumerate(frequent):
            level = np.full(sizes[at] + 1, len(kept), np.uint8)
            level[kept] = np.arange(len(kept))
            levels[:, at] = level[codes[:, at]]
        return np.ascontiguousarray(levels)[owners(labels.indptr)], labels.indices % classes

    def count(parts: Iterator[tuple[Array, Array]]) -> Iterator[Array]:
        for some in gathered(parts, lambda part: part[0].size, 32 << 20):
            levels, labels = map(np.concatenate, zip(*some, strict=True))
            yield count_pairs(levels, labels, offsets, classes)

    return PairTables(space.scan(data.corpus, observed).map_partitions(count).fold(add_pairs), offsets)
