"""Term strength: how often a term of one document is also in a related one. Documents are compared tile by tile."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, IntArray, presence, rounded, spans
from fsspark.methods.pairs.tree import SLACK

COMMON_SHARE, MOST_COMMON = 0.06, 512
"""Terms in more than this share of documents are multiplied as a dense block, which is then quicker."""


class Tile(NamedTuple):
    """Cosines of two runs of documents, with 0 where a pair is counted in another place."""

    left: csr_matrix
    right: csr_matrix
    cosines: FloatArray


def common_terms(df: Array, documents: int) -> Array:
    return df > max(COMMON_SHARE * documents, np.sort(df)[-MOST_COMMON] if len(df) > MOST_COMMON else 0)


def tiles(left: csr_matrix, right: csr_matrix | None, common: Array, side: int) -> Iterator[Tile]:
    """Every pair of a left and a right unit vector; with no right, every unordered pair of left ones."""
    others = left if right is None else right
    for start in range(0, others.shape[0], side):
        columns = others[start : start + side]
        head, tail = columns[:, common].toarray().T, columns[:, ~common].T.tocsr()
        for first in range(0, start + 1 if right is None else left.shape[0], side):
            rows = left[first : first + side]
            cosines = rows[:, common].toarray() @ head
            cosines += (rows[:, ~common] @ tail).toarray()
            yield Tile(rows, columns, np.triu(cosines, 1) if right is None and first == start else cosines)


def largest(parts: Iterable[FloatArray], count: int) -> FloatArray:
    """The `count` largest positive values, in no order."""
    kept, floor = np.zeros(0), 0.0
    for values in parts:
        kept = np.append(kept, values[values > floor])
        if len(kept) >= count:
            kept = np.partition(kept, -count)[-count:]
            floor = kept[0]
    return kept


def pair_counts(tile: Tile, threshold: float) -> IntArray:
    """Over ordered related pairs, shape (2, terms): those with the term in both documents, and in the first."""
    rows, columns = np.nonzero(tile.cosines >= threshold - SLACK)
    related = rounded(tile.cosines[rows, columns]) >= rounded(threshold)
    rows, columns = rows[related], columns[related]
    left, right = presence(tile.left), presence(tile.right)
    counts = np.zeros((2, left.shape[1]), np.int64)
    counts[1] = left.T @ np.bincount(rows, None, left.shape[0]) + right.T @ np.bincount(columns, None, right.shape[0])
    for some in spans(np.diff(left.indptr)[rows] + np.diff(right.indptr)[columns], max(tile.cosines.size, 1000)):
        counts[0] += 2 * np.bincount(left[rows[some]].multiply(right[columns[some]]).indices, None, left.shape[1])
    return counts
