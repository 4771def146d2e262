"""The columns behind a numeric target's rare, extreme values. These can hold most of its variance, yet fill no bin."""

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, on_unit_scale
from fsspark.data.encoder import Encoder
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, rounded, top_positions
from fsspark.maths.chance import LEVEL
from fsspark.methods.redundancy.blend import Blend
from fsspark.methods.redundancy.pair_tables import PairTables
from fsspark.methods.space import Space

LEAST_SHARE, BEYOND_BINS = 0.1, 1.5
"""Of the target's variance; and how many times its share of the bins' that must be."""


def behind_extremes(corpus: Corpus, space: Space, tables: PairTables, blend: Blend) -> list[int]:
    """Those that explain far more of the target than of its bins, from the most.

    Among them go the included columns or, with none, the one that explains most of the bins, whose own bins may hide
    as much. None repeats those, or an earlier one.
    """
    shares = explained_shares(corpus, space) * blend.lasting
    of_bins = (1 - 4.0**-blend.gain_alone) * blend.lasting  # the squared correlation that would give this gain
    left = (shares > np.maximum(BEYOND_BINS * of_bins, LEAST_SHARE)) & (blend.p_alone * len(tables) < LEVEL)
    if not left.any():
        return []
    leading, found = space.included or top_positions(of_bins, 1).tolist(), []

    def repeating(column: int) -> Array:
        return (shares < 2 * shares[column]) & (blend.together(column)[0] <= blend.gain_alone / 2)

    for column in leading:
        left &= ~repeating(column)
    while left.any():
        found.append(column := int(top_positions(np.where(left, shares, 0), 1)[0]))
        left &= ~repeating(column)
        left[column] = False
    strength = rounded(np.maximum(shares, of_bins))
    return sorted({*found, *leading}, key=lambda at: (-strength[at], at)) if found else []


def explained_shares(corpus: Corpus, space: Space) -> FloatArray:
    """Of the target's variance, by each column's codes. Only pairs of rows count, so one outlier explains nothing."""
    target, offsets = corpus.target, space.encoder.offsets
    assert target is not None

    def sums(encoder: Encoder, documents: Documents, _: csr_matrix) -> FloatArray:
        weights = np.ones(len(documents)) if documents.weights is None else documents.weights * 1.0
        powers = on_unit_scale(documents, target) ** np.arange(3)[:, None]
        return np.asarray(np.vstack([powers * weights, powers * weights**2]) @ encoder.incidence(documents.content))

    plain, squared = space.scan(corpus, sums).fold(np.add).reshape(2, 3, -1)
    mass, total, squares = plain[:, : offsets[1]].sum(axis=1)
    mean = total / mass
    of_pairs = (plain[1] - mean * plain[0]) ** 2 - (squared[2] - 2 * mean * squared[1] + mean**2 * squared[0])
    pairs = plain[0] ** 2 - squared[0]
    between = plain[0] * divide_or_zero(of_pairs, pairs * (pairs > 1e-9 * squared[0]))
    return divide_or_zero(np.add.reduceat(between, offsets[:-1]), squares - mean * total)
