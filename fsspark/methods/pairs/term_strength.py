"""Term strength by map-reduce. One pass over the pairs of documents finds the threshold and keeps the nearest pairs."""

import math
from functools import partial
from operator import add

import numpy as np
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Candidates
from fsspark.engines.base import Blocks
from fsspark.errors import InputError
from fsspark.maths.arrays import FloatArray, divide_or_zero, rounded
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked, best_of
from fsspark.methods.pairs.similarity import SimilarityJoin
from fsspark.methods.pairs.strength import Pairs, largest, nearest, pair_counts, related_pairs
from fsspark.methods.pairs.tree import SLACK
from fsspark.methods.space import Space
from fsspark.text.encoder import tf_idf

SPARE = 4
"""A task keeps this many times its share of the pairs that are needed."""


def term_strength(data: Dataset, features: Candidates, cut: Cut, similarity: float | None, related: float) -> Ranked:
    """Rank terms by how often a document that is related to one with the term has it too."""
    options = data.options
    documents = features.documents
    space = Space.shortlisted(features, labels=False, size=options.candidates)
    journal.note(f"Weighing {math.comb(documents, 2):,} pairs of {documents:,} documents.")
    idf = np.log(documents / space.df)
    sublinear = features.frequencies
    vectors = space.scan(data.corpus, lambda encoder, batch, _: tf_idf(encoder.encode(batch.content), idf, sublinear))
    join = SimilarityJoin(vectors, space.df, documents, options.budget)
    width = len(space)
    threshold, pairs = (similarity, None) if similarity else _threshold(join, documents, related)
    pairs = pairs or join.map(partial(related_pairs, least=threshold - SLACK))
    with journal.stage("Counting related pairs"):
        counts = pairs.map(lambda tile_pairs: csr_matrix(pair_counts(tile_pairs, threshold)))
        in_both, in_first = counts.fold(add, csr_matrix((2, width))).toarray()
    if not in_first.any():
        journal.warn(f"No two documents have a cosine of {threshold:g}, so every strength is 0. Lower --similarity.")
    scores = divide_or_zero(in_both, in_first)
    kept_terms = best_of(scores, cut, space.included)
    return Ranked(space.named(kept_terms), scores[kept_terms], {"details": {"similarity": threshold, "weighed": width}})


def _threshold(join: SimilarityJoin, documents: int, related: float) -> tuple[float, Blocks[Pairs] | None]:
    """Return the cosine at which a document has `related` others on average, and the pairs that reach it.

    The pairs are None if a task has had to let some of them go.
    """
    pairs_needed = max(math.ceil(rounded(related * documents / 2)), 1)
    most = SPARE * pairs_needed // join.tasks + 100

    def plus(one: tuple[FloatArray, float], other: tuple[FloatArray, float]) -> tuple[FloatArray, float]:
        """Return the largest cosines of both, and the highest cosine that either has dropped."""
        return largest((one[0], other[0]), pairs_needed), max(one[1], other[1])

    with journal.stage("Choosing the threshold"):
        by_task = join.map(lambda tiles: nearest(tiles, max(most, pairs_needed), most)).keep()
        top, highest_dropped = by_task.map(lambda task: (task.cosines, task.dropped)).fold(plus, (np.zeros(0), 0.0))
    top = largest([top], pairs_needed)
    if (positive_pairs := int((rounded(top) > 0).sum())) < pairs_needed:
        raise InputError(
            f"--related {related:g} needs {pairs_needed:,} pairs of documents with a positive cosine, "
            f"and there are {positive_pairs:,}. Lower it, or give --similarity."
        )
    threshold = float(rounded(top.min()))
    return threshold, by_task.map(lambda task: task.pairs) if highest_dropped < threshold - SLACK else None
