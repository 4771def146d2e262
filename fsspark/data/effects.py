"""One pass that counts features in the groups of a design, and each feature's design effect from that.

A dealing is one way of putting independent units, such as subjects, into groups. A slot is one value of one feature. A
shard is the run of features that one task finishes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.design import Dealing, Design
from fsspark.data.documents import Documents, coalesced
from fsspark.data.encoder import Encoder
from fsspark.data.totals import Totals
from fsspark.maths.arrays import FloatArray, IntArray, offsets_of, ones, row_indices, row_totals, top_positions
from fsspark.maths.design_effects import Effects, effects_of

MOST_VALUES = 256
MOST_CLASSES = 32
"""A design effect is an average over a table's cells, so further values and classes are merged with these in turn."""
CHUNK_BYTES = 32 << 20
CELLS_AT_ONCE = 1 << 20
CELLS_OF_A_SHARD = 1 << 26
Part = tuple[csr_matrix, IntArray]
"""The weight of some slots in each place, and each place's total. A place is a class in one group of one dealing."""


def design_effects(corpus: Corpus, design: Design, encoder: Encoder, totals: Totals) -> Effects:
    """Return the effects on the encoder's features. Independent rows without weights have none, and take no pass."""
    count = len(encoder.offsets) - 1
    dealings = design.dealings + (Dealing(None, 0, 0),) * bool(totals.weights)
    if not (dealings and count and has_classes(totals)):
        return Effects.none(count)
    tabling = _Tabling(encoder, dealings, totals)
    shards = min(corpus.engine.whole_waves(tabling.offsets[-1] * tabling.places[-1] / CELLS_OF_A_SHARD), count)
    edges = np.linspace(0, count, shards + 1).astype(int)
    shared = corpus.engine.share(tabling)

    def counted(batches: Iterator[Documents]) -> Iterator[tuple[int, tuple[int, Part]]]:
        """Yield each batch's counts for each shard, addressed to that shard's task."""
        for batch in coalesced(batches, CHUNK_BYTES):
            cells, sizes = shared.value.count(batch)
            for shard, (start, stop) in enumerate(pairwise(shared.value.offsets[edges])):
                yield shard, (shard, (cells[:, start:stop], sizes))

    def finished(parts: Iterable[tuple[int, Part]]) -> Iterator[tuple[int, Effects]]:
        """Add up the counts of each shard, and yield its number with its features' effects."""
        sums: dict[int, Part] = {}
        for shard, part in parts:
            sums[shard] = (sums[shard][0] + part[0], sums[shard][1] + part[1]) if shard in sums else part
        for shard, part in sums.items():
            yield shard, shared.value.effects(edges[shard], edges[shard + 1], part)

    with journal.stage("Allowing for the design"):
        by_shard = dict(
            corpus.where(Documents.labelled).scan(counted).shuffle(shards).map_partitions(finished).collect()
        )
    return Effects(*np.concatenate([by_shard[shard] for shard in range(shards)], axis=1))


@dataclass(frozen=True)
class _Tabling:
    """Counts features by place, which is a class in one group of one dealing.

    After a dealing's groups come two more places for each class: its rows in no group, and their squared weights.
    """

    encoder: Encoder
    dealings: tuple[Dealing, ...]
    totals: Totals

    @property
    def classes(self) -> int:
        """The number of classes, after any beyond MOST_CLASSES are merged."""
        return min(len(self.totals.sizes), MOST_CLASSES)

    @property
    def offsets(self) -> IntArray:
        """Where each feature's slots start, after any values beyond MOST_VALUES are merged."""
        return offsets_of(np.minimum(np.diff(self.encoder.offsets), MOST_VALUES))

    @property
    def places(self) -> IntArray:
        """Where each dealing's places start."""
        return offsets_of([(dealing.groups + 2) * self.classes for dealing in self.dealings])

    def count(self, documents: Documents) -> Part:
        """Return the weight of each slot in each place, shape (places, slots), and the weight of each place."""
        totals = self.totals
        labels = documents.memberships(totals.categories)[1]
        rows = row_indices(labels.indptr)
        classes = np.argsort(top_positions(totals.masses))[labels.indices] % self.classes
        weights = np.ones(len(rows), np.int64) if documents.weights is None else documents.weights[rows]
        counts = totals.effective(weights, labels.indices)
        squares = np.rint(counts * (counts * totals.class_rows_per_unit.max())).astype(np.int64)
        by_dealing = []
        for dealing in self.dealings:
            groups = dealing.groups_of(documents)[rows].astype(np.int64)
            shape = ((dealing.groups + 2) * self.classes, len(documents))
            places = groups * self.classes + classes
            has_no_group = groups == dealing.groups
            parts = [
                (counts, (places, rows)),
                (squares[has_no_group], (places[has_no_group] + self.classes, rows[has_no_group])),
            ]
            by_dealing.append(reduce(add, (csr_matrix(part, shape) for part in parts)))
        by_place = vstack(by_dealing, "csr")
        features = row_indices(self.encoder.offsets)
        slots = self.offsets[features] + (np.arange(len(features)) - self.encoder.offsets[features]) % MOST_VALUES
        merge_matrix = ones(slots, np.arange(len(slots) + 1), int(self.offsets[-1]))
        return by_place @ self.encoder.incidence(documents.content) @ merge_matrix, row_totals(by_place)

    def effects(self, first: int, stop: int, part: Part) -> Effects:
        """Return the effects on this run of features, from the sums of their slots."""
        cells = part[0].T.tocsr()
        offsets = self.offsets[first : stop + 1] - self.offsets[first]
        widths = np.diff(offsets)
        fields = np.empty((len(Effects._fields), len(widths)))
        for width in np.unique(widths).tolist():
            same_width = np.flatnonzero(widths == width)
            for features in np.array_split(
                same_width, min(len(same_width) * width * cells.shape[1] // CELLS_AT_ONCE + 1, len(same_width))
            ):
                slot_counts = (
                    cells[(offsets[features, None] + np.arange(width)).ravel()]
                    .toarray()
                    .reshape(len(features), width, -1)
                )
                tables = np.concatenate([slot_counts, part[1] - slot_counts.sum(axis=1, keepdims=True)], axis=1)
                fields[:, features] = self._of_tables(tables * self.totals.class_rows_per_unit.max())
        return Effects(*fields)

    def _of_tables(self, tables: FloatArray) -> Effects:
        """Return the worst effects of any dealing, from counts of the shape (features, values, places)."""
        by_dealing = []
        for dealing, counts in zip(self.dealings, np.split(tables, self.places[1:-1], axis=2), strict=True):
            by_group = np.ascontiguousarray(counts.reshape(*counts.shape[:2], -1, self.classes).transpose(0, 2, 1, 3))
            groups = dealing.filled if dealing.judges else np.inf
            by_dealing.append(effects_of(by_group[:, :-2], by_group[:, -2], by_group[:, -1], dealing.in_time, groups))
        return Effects.worst(by_dealing)
