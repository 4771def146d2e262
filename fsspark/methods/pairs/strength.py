"""Term strength: how often a term of one document is also in a related one. Documents are compared tile by tile.

A tile is a square block of the cosines between left and right documents.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import Array, FloatArray, IntArray, presence, rounded, spans
from fsspark.maths.pair_kernel import add_product

COMMON_SHARE = 0.12
MOST_COMMON = 256
"""Terms in more than this share of documents are multiplied as a dense block, which is then quicker."""
TERMS_AT_ONCE = 1 << 21


class Pairs(NamedTuple):
    """Some pairs of a left and a right document, and their cosines."""

    left: csr_matrix
    right: csr_matrix
    rows: Array
    columns: Array
    cosines: FloatArray


class Tiles(NamedTuple):
    """Every pair of a left and a right unit vector; where they are the same, every unordered pair."""

    left: csr_matrix
    right: csr_matrix
    common: Array
    side: int

    def cosines(self) -> Iterator[tuple[int, int, FloatArray]]:
        """Yield each tile's first row and column, and its cosines, with 0 where a pair is counted in another place."""
        is_one_group = self.left is self.right
        side = self.side
        heads = self.left[:, self.common]
        tails = self.left[:, ~self.common]
        for start in range(0, self.right.shape[0], side):
            columns = self.right[start : start + side]
            head = columns[:, self.common].toarray().T
            tail = columns[:, ~self.common].T.tocsr()
            for first in range(0, start + 1 if is_one_group else self.left.shape[0], side):
                cosines = np.ascontiguousarray(heads[first : first + side].toarray() @ head)
                add_product(cosines, tails[first : first + side], tail)
                yield first, start, np.triu(cosines, 1) if is_one_group and first == start else cosines


def common_terms(df: Array, documents: int) -> Array:
    """Return which terms are common enough to be multiplied as a dense block."""
    return df > max(COMMON_SHARE * documents, np.sort(df)[-MOST_COMMON] if len(df) > MOST_COMMON else 0)


def _above(floor: float, first: int, start: int, cosines: FloatArray) -> tuple[Array, Array, FloatArray]:
    """Return the rows, the columns and the cosines of a tile's pairs whose cosine is above the floor."""
    places = np.flatnonzero(cosines > floor)
    rows, columns = np.divmod(places, cosines.shape[1])
    return rows + first, columns + start, cosines.take(places)


def related_pairs(tiles: Tiles, least: float) -> Iterator[Pairs]:
    """Return, tile by tile, the pairs whose cosine is above `least` and above 0."""
    return (Pairs(tiles.left, tiles.right, *_above(max(least, 0), *tile)) for tile in tiles.cosines())


class Nearest(NamedTuple):
    """What one task found: its largest cosines, and the pairs that it kept."""

    cosines: FloatArray
    pairs: Pairs
    dropped: float
    """No pair that is not among `pairs` has a higher cosine."""


def nearest(tiles: Tiles, count: int, kept: int) -> list[Nearest]:
    """Return, as a list of one, the `count` largest positive cosines and the pairs of the `kept` largest."""
    best_so_far = (np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    floor = 0.0
    for tile in tiles.cosines():
        rows, columns, cosines = map(np.append, best_so_far, _above(floor, *tile))
        if len(cosines) > count:
            order = np.argpartition(cosines, -count)[-count:]
            rows, columns, cosines, floor = rows[order], columns[order], cosines[order], cosines[order[0]]
        best_so_far = rows, columns, cosines
    best = np.argsort(-best_so_far[2])[:kept]
    pairs = Pairs(tiles.left, tiles.right, *(part[best] for part in best_so_far))
    return [Nearest(best_so_far[2], pairs, pairs.cosines[-1] if len(best) == kept else 0.0)]


def largest(parts: Iterable[FloatArray], count: int) -> FloatArray:
    """Return the `count` largest values, in no order."""
    values = np.concatenate(list(parts))
    return np.partition(values, -count)[-count:] if len(values) > count else values


def pair_counts(pairs: Pairs, threshold: float) -> IntArray:
    """Count the ordered related pairs with each term in both documents, and in the first, shape (2, terms)."""
    is_related = rounded(pairs.cosines) >= rounded(threshold)
    rows = pairs.rows[is_related]
    columns = pairs.columns[is_related]
    counts = np.zeros((2, pairs.left.shape[1]), np.int64)
    for span in spans(np.diff(pairs.left.indptr)[rows] + np.diff(pairs.right.indptr)[columns], TERMS_AT_ONCE):
        left = presence(pairs.left[rows[span]])
        right = presence(pairs.right[columns[span]])
        parts = (left.multiply(right), left, right)
        both, first, second = (np.bincount(part.indices, None, counts.shape[1]) for part in parts)
        counts += [2 * both, first + second]
    return counts
