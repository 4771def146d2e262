"""What the counting pass learns of a table's rows and columns together: which of them may be copies of others."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # which loads spatial when that is first used

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, hashes, splitmix64
from fsspark.maths.key_samples import KeySample
from fsspark.table.coding import Coding
from fsspark.table.value_counts import MISSING, BlockValues

PROJECTIONS = 6
NEAR = 1e-3
"""The angle within which the projections of a number and of its rescaling lie, even if one of them was rounded."""
LARGEST = 1e150


class Sketch(NamedTuple):
    """Small summaries of a table's rows and numeric columns. The sketches of its parts add up to the whole's."""

    rows: KeySample
    """A sample of the labelled rows' keys, by their values in all but the columns that may name them."""
    projections: FloatArray
    """Each number's sum, and its sums under random signs (Achlioptas, JCSS 2003); and the same for its presence.

    The shape is (numeric columns, 2, 1 + PROJECTIONS). Only a tall table has any.
    """

    def plus(self, other: "Sketch") -> "Sketch":
        """Return the sketch of the rows of both."""
        return Sketch(self.rows.plus(other.rows), self.projections + other.projections)


def row_hashes(
    values: Sequence[BlockValues], blocks: Sequence[list[Coding]], naming: Collection[str]
) -> tuple[Array, Array]:
    """Return a hash of each row, and one that leaves out the `naming` columns."""
    sums = np.zeros((2, values[0].cells.shape[1]), np.uint64)
    for number, ((cells, words), block) in enumerate(zip(values, blocks, strict=True)):
        bits = cells.view(np.uint64).byteswap() if words is None else hashes(words)[cells] + np.uint64(1)
        factors = splitmix64(np.arange(len(block), dtype=np.uint64) + np.uint64((number + 1) << 32)) | np.uint64(1)
        for coding, column, factor in zip(block, bits, factors, strict=True):
            sums[int(coding.name in naming)] += column * factor
    return splitmix64(sums[0] + sums[1]), sums[0]


def projected(values: Sequence[BlockValues], marks: Array) -> FloatArray:
    """Return the `projections` of these blocks' numbers. The signs are bits of the rows' `marks`."""
    signs = np.ones((len(marks), 1 + PROJECTIONS))
    signs[:, 1:] -= 2 * (marks[:, None] >> np.arange(32, 32 + PROJECTIONS, dtype=np.uint64) & np.uint64(1))
    of_every_row = signs.sum(axis=0)
    by_block = [np.zeros((0, 2, 1 + PROJECTIONS))]
    for numbers in (cells for cells, words in values if words is None):
        presence = np.broadcast_to(of_every_row, (len(numbers), len(of_every_row)))
        if not -LARGEST < numbers.min() <= numbers.max() < LARGEST:
            presence = (numbers != MISSING) @ signs
            numbers = np.where(numbers == MISSING, 0, numbers.clip(-LARGEST, LARGEST))
        by_block.append(np.stack([numbers @ signs, presence], axis=1))
    return np.concatenate(by_block)


def nearly_parallel(projections: FloatArray) -> Array:
    """Return which of these columns may be a rescaling of another, shape (columns,)."""
    sums, presence = projections.transpose(1, 0, 2)
    centred_sums = sums[:, 1:] - divide_or_zero(sums[:, :1], presence[:, :1]) * presence[:, 1:]
    centred_sums = divide_or_zero(centred_sums, np.abs(centred_sums).max(axis=1, keepdims=True))
    directions = divide_or_zero(centred_sums, np.linalg.norm(centred_sums, axis=1, keepdims=True))
    distances, _ = scipy.spatial.KDTree(np.vstack([directions, -directions])).query(directions, k=2)
    return np.asarray(distances[:, 1] < NEAR)
