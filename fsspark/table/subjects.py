"""Rows that repeat a subject tell less than as many separate ones: Kish's design effect, feature by feature."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix, hstack, vstack

from fsspark import journal
from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, ones, owners, sum_rows
from fsspark.table.coded import BINNINGS
from fsspark.table.column_scores import ColumnScores
from fsspark.table.counting import HELD_BYTES, ColumnCounts
from fsspark.table.encoder import TableEncoder
from fsspark.table.profiles import Tabled, scores_of

HIGHEST_RANK = 30
STEPS = 4
"""Design effects come in so many steps for each doubling, so that features can share the work on chance."""


def design_effects(corpus: Corpus, encoder: Encoder, totals: Totals) -> FloatArray:
    """How many rows count for one: 1 + (m - 1) ρ ρ′, where a row's subject has m rows on average.

    ρ and ρ′ are how alike two rows of one subject are in the feature, and in the label. Where both vary only between
    subjects, each subject counts once.
    """
    if corpus.options.group_column is None or not has_classes(totals):
        return np.ones(len(encoder.offsets) - 1)
    offsets = np.append(encoder.offsets, encoder.offsets[-1] + len(totals.sizes))
    numeric = np.array(encoder.for_models().indicators or np.ones(len(offsets) - 2)) == 0
    features = owners(offsets)
    ranks = np.minimum(np.arange(offsets[-1]) - offsets[features], HIGHEST_RANK)
    ranks *= np.append(numeric, corpus.target is not None)[features]
    with journal.stage("Comparing subjects"):
        squares, sized, sums = _sums_over_subjects(corpus, encoder, totals, ranks, offsets)
    if not (pairs := squares[-1] - sums[-1]):
        return np.ones(len(offsets) - 2)
    slots, of_ranks = slice(offsets[-1]), slice(offsets[-1], -1)
    shares, both = (sized - sums)[slots] / pairs, (squares - sums)[slots] / pairs

    def by_feature(values: Array) -> FloatArray:
        return np.add.reduceat(values, offsets[:-1])

    alike = divide_or_zero(by_feature(both - shares**2), by_feature(shares - shares**2))
    mean, together = by_feature(shares * ranks), (squares[of_ranks] - by_feature(sums[slots] * ranks**2)) / pairs
    variance = by_feature(shares * ranks**2) - mean**2
    alike = np.maximum(alike, divide_or_zero(together - mean**2, variance * (variance > 1e-9))).clip(0, 1)
    return 2 ** (np.rint(STEPS * np.log2(1 + pairs / sums[-1] * alike[:-1] * alike[-1])) / STEPS)


def _sums_over_subjects(corpus: Corpus, encoder: Encoder, totals: Totals, ranks: IntArray, offsets: IntArray) -> Array:
    """For x a subject's total of each slot, of each feature's ranks, and of its rows n: Σx², Σnx and Σx."""
    by_rank = ones(owners(offsets), np.arange(len(ranks) + 1), len(offsets) - 1).multiply(ranks[:, None]).tocsr()
    shared, categories = corpus.engine.share((encoder, by_rank)), totals.categories
    shards = corpus.engine.whole_waves(
        24 * totals.labelled * min(len(offsets), 300 if encoder.implied else np.inf) / HELD_BYTES
    )

    def added(keys: Array, rows: csr_matrix) -> tuple[Array, csr_matrix]:
        keys, subjects = np.unique(keys, return_inverse=True)
        return keys, sum_rows(rows, subjects, len(keys))

    def dealt(batches: Iterator[Documents]) -> Iterator[tuple[int, tuple[Array, csr_matrix]]]:
        for batch in batches:
            parts = [
                shared.value[0].incidence(batch.content),
                batch.memberships(categories)[1],
                np.ones((len(batch), 1)),
            ]
            keys, rows = added(batch.group_keys(), hstack([*map(csr_matrix, parts)], "csr", np.int64))
            for shard in np.unique(places := keys % np.uint64(shards)).tolist():
                yield shard, (keys[places == shard], rows[places == shard])

    def summed(parts: Iterable[tuple[Array, csr_matrix]]) -> Iterator[Array]:
        if parts := list(parts):
            rows = added(np.concatenate([keys for keys, _ in parts]), vstack([own for _, own in parts], "csr"))[1]
            sizes = rows[:, -1].toarray().ravel()
            rows = hstack([rows[:, :-1], rows[:, :-1] @ shared.value[1], rows[:, -1]], "csr", np.int64)
            yield np.stack([np.ones_like(sizes) @ rows.multiply(rows), sizes @ rows, np.ones_like(sizes) @ rows])

    return corpus.where(Documents.labelled).scan(dealt).shuffle(shards).map_partitions(summed).fold(np.add)


def with_subjects(corpus: Corpus, counts: ColumnCounts) -> ColumnCounts:
    """With each column's chance judged by its design effect."""
    names, totals = [name for name, own in counts.profiles.items() if not own.facts.identifier], counts.totals
    if corpus.options.group_column is None or corpus.rules < 3 or not names:
        return counts
    effects = design_effects(corpus, TableEncoder(tuple(counts.codings_of(names, "auto"))), totals)
    designs = {name: effect for name, effect in zip(names, effects.tolist(), strict=True) if effect > 1}

    def rescored(column: dict[str, Tabled]) -> list[ColumnScores]:
        return scores_of(
            [column[name].tables.of(column[name].at) for name in BINNINGS], totals, designs[column["mdl"].coding.name]
        )

    profiles = dict(counts.profiles)
    for name, found in zip(designs, counts.fetch(list(designs), rescored), strict=True):
        scores = dict(zip(BINNINGS, found, strict=True))
        profiles[name] = profiles[name]._replace(scores=scores, design=designs[name])
    return replace(counts, profiles=profiles)
