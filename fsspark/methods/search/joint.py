"""Measures of the table of a subset's joint values against the classes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, issparse

from fsspark.maths.arrays import Array, distinct_rows, row_indices
from fsspark.maths.tables import DenseTables, Tables, gain_ratio, information_gain
from fsspark.methods.evaluation.rows import Rows


def inconsistency(table: Array, n: int) -> float:
    """Return the share of observations outside their group's majority class. `table` is (groups, classes)."""
    return 1 - np.maximum.reduce(table.T).sum() / n


def alone(table: Array, n: int) -> float:
    """Return the share of observations that are the only one in their group. It only judges a search's result."""
    return float(np.count_nonzero(table.sum(axis=1) == 1) / n)


def _of_one_table(score: Callable[[Tables], Any]) -> Callable[[Array, int], Any]:
    """Return a function that applies a score of many tables to one table of so many observations."""
    return lambda table, n: score(DenseTables(table, table.sum(axis=0), n))


JOINT_MEASURES: dict[str, Callable[[Array, int], Any]] = {
    "inconsistency": inconsistency,
    "information-gain": _of_one_table(information_gain),
    "gain-ratio": _of_one_table(gain_ratio),
}


class Patterns(NamedTuple):
    """Distinct observations: their codes, shape (features, patterns), their class, and how often each occurs."""

    codes: Array
    classes: Array
    weights: Array
    sizes: list[int]


class Groups(NamedTuple):
    """Class counts of each joint value; and, where they must be added to others, the values themselves."""

    table: Array
    values: Array | None = None


def _renumber(groups: Array, count: int) -> tuple[Array, int]:
    """Return the same groups numbered with no gaps, and how many there are."""
    if count > 16 * len(groups):
        used_numbers, groups = np.unique(groups, return_inverse=True)
        return groups, len(used_numbers)
    number = np.zeros(count, np.intp)
    number[groups] = 1
    used_numbers = number.nonzero()[0]
    number[used_numbers] = np.arange(len(used_numbers))
    return number[groups], len(used_numbers)


@dataclass(frozen=True)
class JointMeasure:
    """The measures that come from the class counts of each joint value of a subset."""

    names: tuple[str, ...]
    classes: int
    observations: int
    """The number of observations, or their weight where they are `weighted`."""
    weighted: bool = False

    def prepare(self, rows: Rows) -> Patterns:
        """Return the distinct pairs of a row's codes and a class, each with its count or weight."""
        codes = (rows.values != 0).toarray().view(np.uint8) if issparse(rows.values) else rows.values
        first_rows, pattern_of_row = distinct_rows(codes)
        labels = rows.labels
        of_rows = row_indices(labels.indptr)
        weights = rows.weights[of_rows] if self.weighted else labels.data
        counts = csr_matrix((weights, (pattern_of_row[of_rows], labels.indices)), (len(first_rows), self.classes))
        codes = np.ascontiguousarray(codes[first_rows[row_indices(counts.indptr)]].T)
        return Patterns(
            codes, counts.indices.astype(np.intp), counts.data * 1.0, (codes.max(axis=1).astype(int) + 1).tolist()
        )

    def statistics(self, prepared: Patterns, subsets: Sequence[Array], partial: bool) -> Iterator[Groups]:
        """Yield the class counts of each subset's joint values.

        A subset's groups refine the groups of its longest prefix in common with the subset before it.
        """
        codes, classes, weights, sizes = prepared
        path: list[int] = []
        stack = [(np.zeros(len(classes), np.intp), 1)]
        for subset in subsets:
            features = subset.tolist()
            prefix_length = 0
            for new_feature, earlier_feature in zip(features, path, strict=False):
                if new_feature != earlier_feature:
                    break
                prefix_length += 1
            del stack[prefix_length + 1 :]
            for feature in features[prefix_length:]:
                groups, count = stack[-1]
                groups = groups * sizes[feature] + codes[feature]
                count = count * sizes[feature]
                stack.append(_renumber(groups, count) if count >= 2 * len(classes) else (groups, count))
            path = features
            (groups, count) = _renumber(*stack[-1]) if partial else stack[-1]
            table = np.bincount(classes * count + groups, weights, self.classes * count).reshape(self.classes, count).T
            if partial:
                example = np.empty(count, np.intp)
                example[groups] = np.arange(len(groups))
                yield Groups(table.astype(np.int64), codes[subset][:, example].T)
            else:
                yield Groups(table.astype(np.int64))

    def add(self, one: Groups, other: Groups) -> Groups:
        """Return the class counts of each joint value on two sets of rows together."""
        values = np.concatenate([one.values, other.values])
        first_rows, group_of_row = distinct_rows(values)
        table = np.zeros((len(first_rows), self.classes), np.int64)
        np.add.at(table, group_of_row, np.concatenate([one.table, other.table]))
        return Groups(table, values[first_rows])

    def values(self, statistics: Groups) -> list[float]:
        """Return each measure's value, from a subset's class counts on all the rows."""
        return [float(JOINT_MEASURES.get(name, alone)(statistics.table, self.observations)) for name in self.names]
