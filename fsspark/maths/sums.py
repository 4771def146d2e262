"""Sums over rows that no order of addition can change, by the compiled kernel or else by NumPy and SciPy."""

import math

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix

from fsspark.maths.arrays import Array, FloatArray, IntArray
from fsspark.maths.compiled import load_kernel

_kernel = load_kernel("fsspark.maths", "_sums")


def in_units(values: FloatArray, largest_sum: float) -> FloatArray:
    """Return the values rounded to a power of two, so small a one that sums up to `largest_sum` are just exact."""
    unit = 2.0 ** (math.frexp(largest_sum)[1] - 52)
    return np.rint(values / unit) * unit


def sum_by_cell(
    codes: Array, start: int, offsets: IntArray, cells: Array, firsts: Array, values: FloatArray, size: int
) -> FloatArray:
    """Return the sums of two values of each row in the cells of many columns, shape (size, 2).

    `codes` has the shape (columns, rows), and the rows from `start` on are summed. A row's cell in column j is
    `firsts[row] + cells[offsets[j] + code]`, and `values` has the shape (rows, 2).
    """
    sums = np.zeros((size, 2))
    if _kernel is not None:
        _kernel.sum_by_cell(codes, start, offsets, cells, firsts.astype(np.int32, copy=False), values, sums)
        return sums
    for column, offset in zip(codes, offsets, strict=False):
        places = firsts + cells[offset + column[start : start + len(firsts)].astype(np.int64)]
        for at in range(2):
            np.add.at(sums[:, at], places, values[:, at])
    return sums


def sum_by_word(
    holders: csc_matrix, words: slice, start: int, groups: Array, values: FloatArray, count: int
) -> FloatArray:
    """Return the sums of two values of each row where some words are absent and present, shape (count, words, 2, 2).

    `holders` has the shape (rows, words), with sorted indices, and the rows from `start` on are summed. Each of those
    is in one of `count` groups, which are at most 256, and `values` has the shape (rows, 2).
    """
    totals = np.column_stack([np.bincount(groups, value, count) for value in values.T]).astype(np.float64)
    shape = (count, words.stop - words.start, 2)
    if _kernel is not None:
        sums = np.empty((*shape, 2))
        offsets = holders.indptr[words.start : words.stop + 1].astype(np.int32, copy=False)
        rows = holders.indices.astype(np.int32, copy=False)
        _kernel.sum_by_word(offsets, rows, start, groups.astype(np.uint8), values, totals, sums)
        return sums
    rows, places = holders[start : start + len(groups), words].nonzero()
    present = np.zeros(shape)
    np.add.at(present, (groups[rows], places), values[rows])
    return np.stack([totals[:, None] - present, present], axis=2)


def gram(design: csr_matrix, weights: FloatArray) -> FloatArray:
    """Return the weighted Gram matrix XᵀWX, shape (columns, columns)."""
    if _kernel is None:
        return np.asarray((design.T @ design.multiply(weights[:, None]).tocsr()).toarray())
    width = design.shape[1]
    half = np.zeros((width, width))
    starts, indices = (part.astype(np.int32, copy=False) for part in (design.indptr, design.indices))
    _kernel.half_gram(starts, indices, design.data, weights, width, half)
    return half + half.T
