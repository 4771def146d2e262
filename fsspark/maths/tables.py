"""Information gain, gain ratio and χ² of contingency tables, whose rows are a feature's values and columns the classes.

The formulas serve terms, columns and subsets alike. Only the way in which the cells are held differs.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import gammaln, rel_entr

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero, offsets_of
from fsspark.maths.chance import expected_bits
from fsspark.maths.information import bits, entropy_shares, information


class Tables(Protocol):
    """Many tables, each of the same n observations in classes of the same sizes."""

    cells: Array
    rows: Array
    sizes: Array
    n: int
    rows_per_unit: float = 1.0
    """How many rows a unit counts for, where the cells are sums of weights."""

    def margins(self) -> tuple[Array, Array]:
        """Return the total of each cell's row, and of its class."""

    def unlisted(self) -> Any:
        """Return, for each row, the observations of the classes whose cell is 0 and is not among `cells`."""

    def of_classes(self, function: Callable[[Array], Array]) -> Any:
        """Return the sum, over each table's classes, of a function of their sizes."""
        return function(self.sizes).sum()

    def by_row(self, of_cells: Array) -> Array:
        """Return, for each row of each table, the sum of its cells' values."""

    def by_table(self, of_rows: Array) -> Array:
        """Return, for each table, the sum of its rows' values."""


class DenseTables(Tables):
    """Every cell, shape (..., rows, classes)."""

    def __init__(self, cells: Array, sizes: Array, n: int) -> None:
        self.cells = cells
        self.rows = cells.sum(axis=-1)
        self.sizes = sizes
        self.n = n

    def margins(self) -> tuple[Array, Array]:
        """Return the total of each cell's row, and of its class."""
        return self.rows[..., None], self.sizes

    def unlisted(self) -> Any:
        """Return 0, since every cell is listed."""
        return 0

    def by_row(self, of_cells: Array) -> Array:
        """Return, for each row of each table, the sum of its cells' values."""
        return of_cells.sum(axis=-1)

    def by_table(self, of_rows: Array) -> Array:
        """Return, for each table, the sum of its rows' values."""
        return of_rows.sum(axis=-1)


class SparseTables(Tables):
    """The cells that are not 0. Rows are numbered table after table, and each table's start at one of `offsets`."""

    def __init__(
        self, row_of: Array, class_of: Array, cells: Array, offsets: IntArray, sizes: Array, rows_per_unit: float = 1.0
    ) -> None:
        self._row_of = row_of
        self._class_of = class_of
        self._offsets = offsets
        self.cells = cells
        self.sizes = sizes
        self.n = int(sizes.sum())
        self.rows_per_unit = rows_per_unit
        self.rows = self.by_row(cells.astype(np.int64))

    def margins(self) -> tuple[Array, Array]:
        """Return the total of each cell's row, and of its class."""
        return self.rows[self._row_of], self.sizes[self._class_of]

    def unlisted(self) -> Any:
        """Return, for each row, the observations of the classes in which it has no cell."""
        return self.n - self.by_row(self.sizes[self._class_of])

    def by_row(self, of_cells: Array) -> Array:
        """Return, for each row of each table, the sum of its cells' values."""
        totals = np.zeros(self._offsets[-1], of_cells.dtype)
        np.add.at(totals, self._row_of, of_cells)
        return totals

    def by_table(self, of_rows: Array) -> Array:
        """Return, for each table, the sum of its rows' values."""
        return np.add.reduceat(of_rows, self._offsets[:-1])


class PresenceTables(Tables):
    """The tables of terms, from how many observations of each class hold each. Cells have the shape (..., 2).

    The classes that lack a term are merged into one, which changes no score. So the cost follows the cells that occur.
    """

    def __init__(self, present: csr_matrix, sizes: Array, rows_per_unit: float = 1.0) -> None:
        self.sizes = sizes
        self.n = int(sizes.sum())
        self.rows_per_unit = rows_per_unit
        ends = present.indptr[1:]
        listed_sizes = sizes[present.indices]
        term_totals, listed_totals = (
            np.diff(offsets_of(part)[present.indptr]) for part in (present.data, listed_sizes)
        )
        self._classes = np.insert(listed_sizes, ends, self.n - listed_totals)
        with_term = np.insert(present.data, ends, 0)
        self._offsets = present.indptr + np.arange(len(present.indptr))
        self.cells = np.stack([with_term, self._classes - with_term]).T
        self.rows = np.stack([term_totals, self.n - term_totals]).T

    def margins(self) -> tuple[Array, Array]:
        """Return the total of each cell's row, and of its class."""
        return self.rows.T.repeat(np.diff(self._offsets), axis=1).T, self._classes[:, None]

    def unlisted(self) -> Any:
        """Return 0, since the classes that lack a term are listed as one."""
        return 0

    def of_classes(self, function: Callable[[Array], Array]) -> Any:
        """Return the sum of a function of the classes' sizes in each table, after the merging."""
        return self.by_row(function(self._classes))

    def by_row(self, of_cells: Array) -> Array:
        """Return, for each row of each table, the sum of its cells' values."""
        return np.add.reduceat(of_cells.T, self._offsets[:-1], axis=-1).T

    def by_table(self, of_rows: Array) -> Array:
        """Return, for each table, the sum of the values of its two rows."""
        return of_rows[:, 0] + of_rows[:, 1]

    def classes_in_cells(self) -> IntArray:
        """Return how many classes each pair of cells stands for."""
        counts = np.ones(len(self.cells), np.int64)
        counts[self._offsets[1:] - 1] = np.count_nonzero(self.sizes) - self.by_row((self.cells[:, 0] > 0) * 1)
        return counts


def _value_entropy(tables: Tables) -> Array:
    """Return the entropy of each table's values, in whole units of 2^-56 bits."""
    return tables.by_table(entropy_shares(tables.rows, tables.n))


def _expected_cells(tables: Tables) -> FloatArray:
    """Return each cell's expected count if the values and the classes were independent."""
    return np.asarray(np.multiply(*tables.margins(), dtype=np.float64) / tables.n)


def information_gain(tables: Tables) -> FloatArray:
    """Return I(value; class) = H(value) + H(class) - H(value, class), in bits."""
    joint = tables.by_table(tables.by_row(entropy_shares(tables.cells, tables.n)))
    of_classes = tables.of_classes(lambda sizes: entropy_shares(sizes, tables.n))
    return information(_value_entropy(tables), of_classes, joint)


def gain_ratio(tables: Tables) -> FloatArray:
    """Return the information gain over the entropy of the values; 0 for a constant feature."""
    return divide_or_zero(information_gain(tables), bits(_value_entropy(tables)))


def pearson(tables: Tables) -> FloatArray:
    """Return χ² = Σ (observed - expected)² / expected. A cell of 0 adds just what was expected of it."""
    expected = _expected_cells(tables)
    of_listed_cells = tables.by_row(divide_or_zero((tables.cells - expected) ** 2, expected))
    return tables.by_table(of_listed_cells + tables.rows * (tables.unlisted() / tables.n)) * tables.rows_per_unit


def chance_of_the_table(tables: Tables) -> FloatArray:
    """Return the hypergeometric probability of each table, given its margins."""

    def log_factorial(counts: Any) -> Any:
        return gammaln(counts * tables.rows_per_unit + 1.0)

    of_rows = tables.by_table(log_factorial(tables.rows) - tables.by_row(log_factorial(tables.cells)))
    return np.asarray(np.exp(np.minimum(of_rows + tables.of_classes(log_factorial) - log_factorial(tables.n), 0)))


def expected_gain(tables: Tables) -> FloatArray:
    """Return the information gain that chance alone would give, with these margins."""
    by_row = expected_bits(tables.rows.ravel(), tables.sizes, tables.rows_per_unit)
    return tables.by_table(by_row.reshape(tables.rows.shape)) / tables.n


def adjusted_gain(tables: Tables) -> FloatArray:
    """Return the information gain less what chance alone would give."""
    return information_gain(tables) - expected_gain(tables)


def clear_gain(tables: PresenceTables) -> FloatArray:
    """Return the sum of each class's share of the gain, less the bits that name the class.

    Chance gives a little to every class, so this tells a term that marks one class from a common and lucky one.
    It is kept between a tenth of the adjusted gain and all of it.
    """
    adjusted_gains = adjusted_gain(tables)
    other_classes = np.count_nonzero(tables.sizes) - 1
    if other_classes < 2:
        return adjusted_gains
    shares = tables.by_table(rel_entr(tables.cells, _expected_cells(tables))) / np.log(2)
    clear_shares = np.maximum(shares - tables.classes_in_cells() * np.log2(other_classes) / tables.rows_per_unit, 0)
    return np.minimum(adjusted_gains, np.maximum(tables.by_row(clear_shares) / tables.n, adjusted_gains / 10))


TABLE_SCORES: dict[str, Callable[[Tables], FloatArray]] = {
    "ig": information_gain,
    "gain_ratio": gain_ratio,
    "chi2": pearson,
}
