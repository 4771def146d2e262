"""A ridge model of the label on a few columns together: a curve for each column, and a product for each pair."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations, product
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.sparse import block_diag, csr_matrix

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, offsets_of, weigh_columns
from fsspark.maths.incidence import one_hot
from fsspark.methods.redundancy.groups import NEGLIGIBLE
from fsspark.methods.redundancy.pair_tables import Observed, PairTables
from fsspark.methods.redundancy.trends import aims_of, degree_of

MOST_POWERS, ROWS_AT_ONCE = 4, 1 << 13
PRIOR_ROWS = {1: 20, 2: 100}
"""A term of one column, or of two, is shrunk as if so many more rows had shown no relation."""
PRIOR_ROWS_OF_A_LEVEL = 10
CURVED = 6
"""Where the rows can bear a higher degree, squares are multiplied too."""


class Scale(NamedTuple):
    """Turns a column into one number around 0: its rank if it is in order, and else its level's effect on the label."""

    width: int
    ordered: int
    knots: FloatArray
    heights: FloatArray

    @classmethod
    def of_ranks(cls, width: int, ordered: int, quantiles: Sequence[float]) -> "Scale":
        knots, which = np.unique(quantiles, return_inverse=True)
        return cls(width, ordered, knots, np.bincount(which, np.linspace(-1, 1, len(which))) / np.bincount(which))

    @classmethod
    def of_effects(cls, tables: PairTables, column: int, numeric: bool) -> "Scale":
        """Where there are several classes, along the direction in which the levels differ most."""
        levels = slice(*tables.offsets[column : column + 2])
        totals, sums = tables.totals[levels, None], tables.class_covariances()[levels] @ aims_of(tables, numeric)
        means = sums / (totals + PRIOR_ROWS_OF_A_LEVEL / tables.worths[column])
        return cls(len(totals), 0, np.zeros(0), means @ np.linalg.svd(means * np.sqrt(totals), False)[2][0])

    def applied(self, levels: Array, numbers: FloatArray) -> FloatArray:
        if not self.ordered:
            return self.heights[levels]
        return np.nan_to_num(np.interp(numbers / 2, self.knots / 2, self.heights)).clip(-1, 1)


class Design:
    """The model's inputs and aims, in order: levels, classes, shapes, their products, the target and a 1."""

    def __init__(self, scales: Sequence[Scale], tables: PairTables, numeric: bool) -> None:
        self._scales, degree = scales, degree_of(tables)
        self._offsets = offsets_of([*(scale.width for scale in scales), len(tables.sizes)])
        self._balance = np.ones(len(tables.sizes)) if numeric else np.maximum(tables.sizes, 1) ** -0.5
        """Or the fit would neglect how the rows of a rare class differ among themselves."""
        self.worth = 1.0 if numeric else _worth(tables.sizes, self._balance)
        self._degrees = [max(min(degree, MOST_POWERS, scale.ordered - 1), 1) for scale in scales]
        shapes, self._pairs = offsets_of(self._degrees), list[tuple[int, int]]()
        factors = [range(*shapes[at : at + 2])[: 1 + (degree > CURVED)] for at in range(len(scales))]
        self.terms: dict[tuple[int, ...], IntArray] = {}
        """The inputs that belong to each column, and to each pair."""
        for at, scale in enumerate(scales):
            smoothed = scale.ordered if scale.ordered > degree + 1 else 0
            levels = np.arange(self._offsets[at] + smoothed, self._offsets[at + 1])
            self.terms[at,] = np.append(levels, self._offsets[-1] + np.arange(*shapes[at : at + 2]))
        end = self._offsets[-1] + shapes[-1]
        for one, other in combinations(range(len(scales)), 2):
            self._pairs += (own := list(product(factors[one], factors[other])))
            self.terms[one, other] = np.arange(end, end := end + len(own))
        self.aims = np.array([end]) if numeric else np.arange(*self._offsets[-2:])

    def sums(self, rows: Observed, numbers: FloatArray, target: FloatArray) -> FloatArray:
        """Of the products of every two."""
        codes = np.column_stack([rows.levels, rows.classes])
        weights = self._balance[rows.classes] * (1 if rows.weights is None else rows.weights)

        def of_some(start: int) -> tuple[csr_matrix, FloatArray, FloatArray]:
            some = slice(start, start + ROWS_AT_ONCE)
            levels, dense = one_hot(codes[some], self._offsets), self._dense(codes[some], numbers[some], target[some])
            weighted, rooted = weigh_columns(levels.T.tocsr(), weights[some]), dense * np.sqrt(weights[some])
            return weighted @ levels, weighted @ dense.T, rooted @ rooted.T

        parts = map(of_some, range(0, max(len(codes), 1), ROWS_AT_ONCE))
        of_levels, across, of_numbers = reduce(lambda *two: tuple(map(add, *two)), parts)
        return np.block([[of_levels.toarray(), across], [across.T, of_numbers]])

    def _dense(self, codes: Array, numbers: FloatArray, target: FloatArray) -> FloatArray:
        """Shape (inputs, rows). Legendre's polynomials of a rank are uncorrelated."""
        scaled = zip(map(Scale.applied, self._scales, codes.T, numbers.T), self._degrees, strict=True)
        shapes = [shape for own, degree in scaled for shape in legvander(own, degree).T[1:]]
        return np.stack([*shapes, *(shapes[a] * shapes[b] for a, b in self._pairs), target, np.ones(len(target))])


class Quadratic:
    """Gives what columns explain as χ², for one row. It can let one column after another go."""

    def __init__(self, design: Design, sums: FloatArray, rows: float) -> None:
        """`rows` is how many the sums stand for."""
        squares, means = sums / sums[-1, -1], sums[-1] / sums[-1, -1]
        covariances, inputs = squares - np.outer(means, means), np.concatenate(list(design.terms.values()))
        bases = [_whitening(covariances[np.ix_(own, own)], squares[own, own].sum()) for own in design.terms.values()]
        terms = [term for term, own in zip(design.terms, bases, strict=True) for _ in own.T]
        basis = block_diag(bases, "csr")
        self._ends = np.array([(term[0], term[-1]) for term in terms]).reshape(-1, 2)
        self._ridge = np.array([PRIOR_ROWS[len(term)] for term in terms]) / rows
        self._gram = basis.T @ covariances[np.ix_(inputs, inputs)] @ basis + np.diag(self._ridge)
        spread = max(covariances[design.aims, design.aims].sum(), 1e-300)
        self._cross = basis.T @ covariances[np.ix_(inputs, design.aims)] / np.sqrt(spread)
        self._inverse, self._aims = np.linalg.inv(self._gram), max(len(design.aims) - 1, 1)
        self._kept, self.worth = np.ones(len(terms), bool), design.worth

    def _chi_square(self, added: float, left: float) -> float:
        return float(self._aims * np.log1p(added / max(left, NEGLIGIBLE)))

    def explained_by(self, *columns: int) -> float:
        """Without any other."""
        own = np.isin(self._ends, columns).all(axis=1)
        share = (self._cross[own] * np.linalg.solve(self._gram[np.ix_(own, own)], self._cross[own])).sum()
        return self._chi_square(share, 1 - share)

    def added_by(self, column: int) -> tuple[float, float]:
        """To all the others that are kept; and its degrees of freedom."""
        own, slopes = self._inputs_of(column), self._inverse @ self._cross
        inverse = self._inverse[np.ix_(own, own)]
        added = (slopes[own] * np.linalg.solve(inverse, slopes[own])).sum()
        freedom = self._aims * (1 - self._ridge[own] * inverse.diagonal()).sum()
        return self._chi_square(added, 1 - (slopes * self._cross).sum()), float(freedom)

    def remove(self, column: int) -> None:
        own = self._inputs_of(column)
        self._inverse -= self._inverse[:, own] @ np.linalg.solve(self._inverse[np.ix_(own, own)], self._inverse[own])
        self._kept &= ~own

    def _inputs_of(self, column: int) -> Array:
        return self._kept & (self._ends == column).any(axis=1)


def _worth(sizes: IntArray, balance: FloatArray) -> float:
    """How many plain rows a row counts for. The heavy rows of a rare class also have the largest residuals."""
    shares = sizes * balance / (sizes @ balance)
    squares = shares * (1 - 2 * shares + shares @ shares)
    return float(divide_or_zero(squares.sum(), squares @ balance * sizes.sum() / (sizes @ balance)))


def _whitening(covariances: FloatArray, size: float) -> FloatArray:
    lengths, directions = np.linalg.eigh(covariances)
    real = lengths > NEGLIGIBLE * size + 1e-300
    return np.asarray(directions[:, real] / np.sqrt(lengths[real]))
