"""The scores of columns against the classes, from their tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, offsets_of
from fsspark.maths.chance import expected_bits, p_of_gain
from fsspark.maths.information import bits, entropy_shares, information
from fsspark.table.binning import Cells


class Tables(NamedTuple):
    """A block of columns under one coding each. Their codes are numbered one after another, and each code occurs."""

    cells: Cells
    widths: IntArray
    """The codes of each column."""
    tries: FloatArray
    """How many codings each was chosen from."""


def table_scores(blocks: Sequence[Tables], sizes: IntArray) -> dict[str, Array]:
    """The scores of each column of each block, from the cells that are not 0."""
    n, starts = int(sizes.sum()), offsets_of(np.concatenate([block.widths for block in blocks]))
    values, classes, counts = map(np.concatenate, zip(*(block.cells for block in blocks), strict=True))
    firsts = offsets_of([block.widths.sum() for block in blocks])[:-1]
    values = values + firsts.repeat([len(block.cells.values) for block in blocks])
    rows = np.bincount(values, counts, starts[-1]).astype(np.int64)

    def by_column(of_values: Array) -> Array:
        return np.add.reduceat(of_values, starts[:-1])

    joint = np.zeros(len(rows), np.int64)
    np.add.at(joint, values, entropy_shares(counts, n))
    spread = by_column(entropy_shares(rows, n))
    gain = information(spread, entropy_shares(sizes, n).sum(), by_column(joint))
    expected = rows[values] * (sizes[classes] / n)
    of_empty_cells = rows * (n - np.bincount(values, sizes[classes], len(rows))) / n
    chi2 = by_column(np.bincount(values, (counts - expected) ** 2 / expected, len(rows)) + of_empty_cells)
    freedom = (by_column((rows > 0).astype(int)) - 1) * (len(sizes) - 1)
    luck = by_column(expected_bits(rows, sizes)) / n
    return {
        "ig": gain,
        "gain_ratio": divide_or_zero(gain, bits(spread)),
        "chi2": np.where(freedom > 0, chi2, 0.0),
        "p_value": np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), chi2), 1.0),
        "adjusted_ig": gain - luck,
        "p_chance": np.minimum(p_of_gain(gain, luck, n) * np.concatenate([block.tries for block in blocks]), 1),
    }
