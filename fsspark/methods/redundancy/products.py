"""The products of terms that a linear model needs: from the documents, or from its own terms' rows where those fit.

A term's row holds its products with every column. The leaders are the best terms, among which a run of steps is taken,
and the pivots are the terms that have added a direction to the model. Each row of a `mix` weighs the pivots.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from fsspark.engines.machine import usable_cores
from fsspark.engines.pool import on_threads
from fsspark.maths.arrays import Array, FloatArray, gathered
from fsspark.maths.incidence import Incidence
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.redundancy.least_squares import NEEDED, Products

MOST_THREADS = 3
"""Each thread holds one part of a run, which may take a twelfth of the budget."""
STRIPE = 4096


def products_of(counts: Cooccurrence, features: int, budget: int) -> Products:
    """Return the source of products that fits the budget, for a model that takes so many features."""
    width = len(counts.moments.sums)
    indicators = width - len(counts.variables)
    rows = int(budget / 2 / 8 / width)
    room = rows - features - 2 * indicators
    if room < min(2 * NEEDED, width):
        return _FromDocuments(counts, rows // 4)
    return _FromRows(counts, features + indicators, 2 * room)  # a leader's row is in whole numbers, of half the size


def _means(counts: Cooccurrence, pivots: Array, mix: FloatArray) -> FloatArray:
    """Return the mean over the rows of each mixture of the pivots."""
    return np.asarray(counts.moments.sums[pivots] @ mix / counts.moments.rows)


def _combined(pivots: Array, mixes: list[tuple[FloatArray, FloatArray]], block: Incidence) -> FloatArray:
    """Return one block's products of all the columns with each centred mixture of the pivots, side by side."""
    return np.hstack([block.combined(pivots, mix, means) for mix, means in mixes])


class _FromDocuments:
    """Products that are computed from the documents each time that they are needed."""

    def __init__(self, counts: Cooccurrence, in_a_job: int) -> None:
        self._counts = counts
        self._in_a_job = in_a_job

    def leaders(self, needed: Array, others: Array) -> Array:
        """Return all these terms, sorted, since no row of theirs is held."""
        return np.union1d(needed, others)

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        """Return the products of the terms with the pivots and then with each other, shape (terms, pivots + terms)."""
        columns = np.append(pivots, terms)
        of_terms = np.arange(len(pivots), len(columns))
        return self._counts.summed(lambda block: block.among(columns).products(of_terms)).astype(np.float64)

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        """Yield, for each part of `mix`, the centred products of all the columns with its mixtures of the pivots."""
        mixes = ((np.ascontiguousarray(mix[part].T), _means(self._counts, pivots, mix[part].T)) for part in parts)
        if whole_matrix := self._counts.whole:
            for batch in gathered(mixes, lambda _: 1, min(usable_cores(), MOST_THREADS)):
                yield from on_threads(lambda mixture: whole_matrix.combined(pivots, *mixture), batch)
            return
        for batch in gathered(mixes, lambda mixture: len(mixture[1]), self._in_a_job):
            products = self._counts.summed(partial(_combined, pivots, batch))
            yield from np.hsplit(products, np.cumsum([len(means) for _, means in batch])[:-1])


class _FromRows:
    """Products from the leaders' rows, which one pass fetches, and which serve for as long as those terms lead."""

    def __init__(self, counts: Cooccurrence, pivots: int, leaders: int) -> None:
        self._counts = counts
        self._leaders = leaders
        self._rows = np.empty((pivots + 1, len(counts.moments.sums)))
        self._pivots_held = 0
        self._fetched: dict[int, Array] = {}

    def leaders(self, needed: Array, others: Array) -> Array:
        """Return those of the terms whose rows are held, sorted. If a needed row is lacking, fetch more first."""
        if not self._fetched.keys() >= set(needed.tolist()):
            wanted_terms = np.union1d(needed, others[: self._leaders]).tolist()
            self._fetched = {term: self._fetched[term] for term in wanted_terms if term in self._fetched}
            new_terms = np.array([term for term in wanted_terms if term not in self._fetched])
            rows = self._counts.products(new_terms)
            self._fetched |= zip(new_terms.tolist(), map(np.copy, rows), strict=True)
        return np.intersect1d(np.append(needed, others), list(self._fetched))

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        """Return the products of the terms with the pivots and then with each other, shape (terms, pivots + terms)."""
        self._pivots_held = len(pivots)
        columns = np.append(pivots, terms)  # the later rows were of steps that were not kept
        return np.stack([self._fetched[term].take(columns) for term in terms.tolist()]).astype(np.float64)

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        """Return, for each part of `mix`, the centred products of all the columns with its mixtures of the pivots."""
        for at in range(self._pivots_held, len(pivots)):
            self._rows[at] = self._fetched[int(pivots[at])]
        self._rows[len(pivots)] = self._counts.moments.sums
        centred_mix = np.hstack([mix, -_means(self._counts, pivots, mix.T)[:, None]])
        rows = self._rows[: len(pivots) + 1]
        products = np.empty((len(mix), rows.shape[1]))
        column_runs = [slice(start, start + STRIPE) for start in range(0, rows.shape[1], STRIPE)]
        on_threads(lambda columns: np.matmul(centred_mix, rows[:, columns], out=products[:, columns]), column_runs)
        return (products[part].T for part in parts)
