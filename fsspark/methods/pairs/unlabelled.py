"""MST, PIL and term strength: selection from pairs, with no labels."""

import math
from collections.abc import Iterator
from functools import partial
from operator import add

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, divide_or_zero, rounded
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked, best_of
from fsspark.methods.pairs import strength
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.pairs.pil import WholeWeights, eliminate
from fsspark.methods.pairs.similarity import SimilarityJoin
from fsspark.methods.pairs.tree import DEPTH, Neighbours, neighbours, spanning_tree
from fsspark.methods.pairs.weights import PairWeights, Row
from fsspark.methods.space import Space
from fsspark.text.encoder import tf_idf

BYTES_PER_FETCHED_WEIGHT = 24


def _announce(count: int, what: str) -> None:
    journal.note(f"Weighing {math.comb(count, 2):,} pairs of {count:,} {what}.")


def _pairs(data: Dataset, features: Features, weight: str) -> tuple[Space, Cooccurrence, PairWeights]:
    space = Space.shortlisted(features, False, data.options.candidates)
    if weight == "pmi" and not space.encoder.implied:
        raise InputError("--weight pmi needs features that are present or absent, as terms are. Use --weight mi.")
    _announce(len(space), "features")
    counts = space.cooccurrence(data.corpus, data.options.budget)
    return space, counts, PairWeights(counts.variables, weight)


def mst(data: Dataset, features: Features, cut: Cut, weight: str, tree: bool) -> Ranked:
    """A feature's heaviest tree edge is its heaviest edge of all, so one pass ranks them."""
    space, counts, pairs = _pairs(data, features, weight)
    depth = DEPTH if tree else 1
    step = int(min(data.engine.largest_result / (32 * depth), len(space))) + 1

    def look(wanted: Array, component: Array | None = None) -> Neighbours:
        def nearest(some: Array, rows: csr_matrix) -> Neighbours:
            return neighbours(pairs, pairs.rows(some, rows), len(some), component, depth)

        found = [part for at in range(0, len(wanted), step) for part in counts.map(wanted[at : at + step], nearest)]
        return Neighbours(*map(np.concatenate, zip(*found, strict=True)))

    with journal.stage("Weighing pairs"):
        known = look(np.arange(len(space)))
    tables = {}
    if tree:
        with journal.stage("Joining the tree"):
            sources, targets, weights = spanning_tree(known, look)
        ends = {"source": space.names.take(sources), "target": space.names.take(targets)}
        tables["edges"] = pa.table(ends | {"weight": weights})
    kept = best_of(known.weights[:, 0], cut, space.included)
    partners = known.partners[kept, 0]
    names = [name if at >= 0 else "" for at, name in zip(partners, space.named(np.maximum(partners, 0)), strict=True)]
    scores = np.where(partners >= 0, known.weights[kept, 0], 0.0)
    return Ranked(space.named(kept), scores, {"partners": names, "tables": tables})


def pil(data: Dataset, features: Features, cut: Cut, weight: str) -> Ranked:
    space, counts, pairs = _pairs(data, features, weight)
    k, whole = max(cut.most(len(space)), len(space.included)), WholeWeights(pairs)
    with journal.stage("Weighing pairs"):
        sums = np.concatenate(counts.map(np.arange(len(space)), lambda some, rows: whole.sums(pairs.rows(some, rows))))
    implied = pairs.variables.implied

    def fetch(wanted: Array, remaining: Array) -> Iterator[Row]:
        def trim(some: Array, rows: csr_matrix) -> tuple[Array, csr_matrix]:
            if implied:
                rows.data *= remaining[rows.indices]
                rows.eliminate_zeros()
            return some, rows.astype(np.min_scalar_type(rows.data.max(initial=0)), copy=False).copy()

        blocks = counts.map(wanted, trim)
        while blocks:
            yield from pairs.rows(*blocks.pop())

    def progress(removed: int) -> None:
        journal.advance(removed, len(space) - k, f"{removed:,} of {len(space) - k:,} removed")

    with journal.stage("Removing features"):
        budget = min(data.options.budget, data.engine.largest_result) / BYTES_PER_FETCHED_WEIGHT
        kept, scores = eliminate(whole, sums, k, fetch, counts.reach, budget, progress, space.included)
    order = best_of(scores, Cut(), np.searchsorted(kept, space.included).tolist())
    return Ranked(space.named(kept[order]), scores[order])


def term_strength(data: Dataset, features: Features, cut: Cut, similarity: float | None, related: float) -> Ranked:
    options, documents = data.options, features.documents
    space = Space.shortlisted(features, False, options.candidates)
    _announce(documents, "documents")
    idf, sublinear = np.log(documents / space.df), features.frequencies
    vectors = space.scan(data.corpus, lambda encoder, batch, _: tf_idf(encoder.encode(batch.content), idf, sublinear))
    join = SimilarityJoin(vectors, space.df, documents, options.budget)
    threshold, width = similarity or _threshold(join, documents, related), len(space)

    def count(tiles: Iterator[strength.Tile]) -> csr_matrix:
        return csr_matrix(
            sum(map(partial(strength.pair_counts, threshold=threshold), tiles), np.zeros((2, width), np.int64))
        )

    with journal.stage("Counting related pairs"):
        both, first = join.map(count).fold(add, csr_matrix((2, width))).toarray()
    if not first.any():
        journal.warn(f"No two documents have a cosine of {threshold:g}, so every strength is 0. Lower --similarity.")
    scores = divide_or_zero(both, first)
    kept = best_of(scores, cut, space.included)
    return Ranked(space.named(kept), scores[kept], {"details": {"similarity": threshold}})


def _threshold(join: SimilarityJoin, documents: int, related: float) -> float:
    pairs = max(math.ceil(rounded(related * documents / 2)), 1)
    with journal.stage("Choosing the threshold"):
        tops = join.map(lambda tiles: strength.largest((tile.cosines for tile in tiles), pairs))
        top = tops.fold(lambda one, other: strength.largest((one, other), pairs), np.zeros(0))
    if (found := int((rounded(top) > 0).sum())) < pairs:
        raise InputError(
            f"--related {related:g} needs {pairs:,} pairs of documents with a positive cosine, "
            f"and there are {found:,}. Lower it, or give --similarity."
        )
    return float(rounded(top.min()))
