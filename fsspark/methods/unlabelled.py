"""MST, PIL and term strength: selection from pairs, with no labels."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.core.arrays import Array, best_first, divide_or_zero, rounded
from fsspark.core.encoding import tf_idf
from fsspark.core.pairwise import strength, tree
from fsspark.core.pairwise.pil import Ledger, eliminate
from fsspark.core.pairwise.weights import PairWeights, Row
from fsspark.core.ranking.cutoffs import Cut
from fsspark.errors import InputError
from fsspark.methods.dataset import Dataset, Features
from fsspark.methods.picks import Picks
from fsspark.methods.space import Space
from fsspark.spark.blocks import fold
from fsspark.spark.similarity import SimilarityJoin

BYTES_PER_FETCHED_WEIGHT = 24


def _announce(count: int, what: str) -> None:
    journal.note(f"Weighing {math.comb(count, 2):,} pairs of {count:,} {what}.")


def _best(scores: Array, cut: Cut) -> Array:
    order = best_first(scores, cut.most(len(scores)))
    return order if cut.threshold is None else order[cut.clears(scores[order])]


def mst(data: Dataset, features: Features, cut: Cut) -> Picks:
    """A feature's heaviest tree edge is its heaviest edge of all, so one pass ranks them."""
    space = Space.shortlisted(data, features, labels=False)
    _announce(len(space), "features")
    with space.cooccurrence(data) as counts:
        pairs, depth = PairWeights(counts.variables, data.options.weight), tree.DEPTH if data.options.tree else 1

        def look(wanted: Array, component: Array | None = None) -> tree.Neighbours:
            found = counts.map(
                wanted, lambda own, rows: tree.neighbours(pairs, pairs.rows(own, rows), len(own), component, depth)
            )
            return tree.Neighbours(*map(np.concatenate, zip(*found, strict=True)))

        with journal.stage("Weighing pairs"):
            known = look(np.arange(len(space)))
        tables = {}
        if data.options.tree:
            with journal.stage("Joining the tree"):
                sources, targets, weights = tree.spanning_tree(known, look)
            ends = {"source": space.names.take(sources), "target": space.names.take(targets)}
            tables["edges"] = pa.table(ends | {"weight": weights})
    kept = _best(known.weights[:, 0], cut)
    partners = known.partners[kept, 0]
    names = [name if at >= 0 else "" for at, name in zip(partners, space.named(np.maximum(partners, 0)), strict=True)]
    scores = np.where(partners >= 0, known.weights[kept, 0], 0.0)
    return Picks(space.named(kept), scores, {"partners": names, "tables": tables})


def pil(data: Dataset, features: Features, cut: Cut) -> Picks:
    space = Space.shortlisted(data, features, labels=False)
    k = cut.most(len(space))
    _announce(len(space), "features")
    with space.cooccurrence(data) as counts:
        pairs = PairWeights(counts.variables, data.options.weight)
        ledger = Ledger(pairs)
        with journal.stage("Weighing pairs"):
            sums = np.concatenate(
                counts.map(np.arange(len(space)), lambda own, rows: ledger.sums(pairs.rows(own, rows)))
            )

        def fetch(wanted: Array, remaining: Array) -> Iterator[Row]:
            def trim(own: Array, rows: csr_matrix) -> tuple[Array, csr_matrix]:
                if pairs.variables.implied:
                    rows.data *= remaining[rows.indices]
                    rows.eliminate_zeros()
                return own, rows.astype(np.min_scalar_type(rows.data.max(initial=0)), copy=False).copy()

            blocks = counts.map(wanted, trim)
            while blocks:
                yield from pairs.rows(*blocks.pop())

        def progress(removed: int) -> None:
            journal.advance(removed, len(space) - k, f"{removed:,} of {len(space) - k:,} removed")

        with journal.stage("Removing features"):
            budget = data.options.budget / BYTES_PER_FETCHED_WEIGHT
            kept, scores = eliminate(ledger, sums, k, fetch, counts.reach, budget, progress)
    order = best_first(scores)
    return Picks(space.named(kept[order]), scores[order])


def term_strength(data: Dataset, features: Features, cut: Cut) -> Picks:
    space, documents, options = Space.shortlisted(data, features, labels=False), features.documents, data.options
    _announce(documents, "documents")
    encoder, idf, sublinear = space.encoder, np.log(documents / space.df), data.kind != "sparse"
    vectors = space.scan(data.corpus, lambda batch, _: tf_idf(encoder.encode(batch.content), idf, sublinear))
    join = SimilarityJoin(data.spark, vectors, space.df, documents, options.budget)
    threshold, width = options.similarity or _threshold(join, documents, options.related), len(space)

    def count(tiles: Iterator[strength.Tile]) -> Array:
        return sum(map(partial(strength.pair_counts, threshold=threshold), tiles), np.zeros((2, width), np.int64))

    with journal.stage("Counting related pairs"):
        both, first = fold(join.map(count), np.add)
    if not first.any():
        journal.warn(f"No two documents have a cosine of {threshold:g}, so every strength is 0. Lower --similarity.")
    scores = divide_or_zero(both, first)
    kept = _best(scores, cut)
    return Picks(space.named(kept), scores[kept], {"details": {"similarity": threshold}})


def _threshold(join: SimilarityJoin, documents: int, related: float) -> float:
    pairs = max(math.ceil(rounded(related * documents / 2)), 1)
    with journal.stage("Choosing the threshold"):
        tops = join.map(lambda tiles: strength.largest((tile.cosines for tile in tiles), pairs))
        top = fold(tops, lambda one, other: strength.largest((one, other), pairs))
    if (found := int((rounded(top) > 0).sum())) < pairs:
        raise InputError(
            f"--related {related:g} needs {pairs:,} pairs of documents with a positive cosine, "
            f"and there are {found:,}. Lower it, or give --similarity."
        )
    return float(rounded(top.min()))
