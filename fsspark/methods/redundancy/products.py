"""The products of terms that a linear model needs: from the documents, or from its own terms' rows where those fit."""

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
    return np.asarray(counts.moments.sums[pivots] @ mix / counts.moments.rows)


def _combined(pivots: Array, mixes: list[tuple[FloatArray, FloatArray]], block: Incidence) -> FloatArray:
    return np.hstack([block.combined(pivots, mix, means) for mix, means in mixes])


class _FromDocuments:
    """Products that are computed from the documents each time that they are needed."""

    def __init__(self, counts: Cooccurrence, in_a_job: int) -> None:
        self._counts = counts
        self._in_a_job = in_a_job

    def leaders(self, needed: Array, others: Array) -> Array:
        return np.union1d(needed, others)

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        columns = np.append(pivots, terms)
        of_terms = np.arange(len(pivots), len(columns))
        return self._counts.summed(lambda block: block.among(columns).products(of_terms)).astype(np.float64)

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        mixes = ((np.ascontiguousarray(mix[part].T), _means(self._counts, pivots, mix[part].T)) for part in parts)
        if whole := self._counts.whole:
            for batch in gathered(mixes, lambda _: 1, min(usable_cores(), MOST_THREADS)):
                yield from on_threads(lambda mixture: whole.combined(pivots, *mixture), batch)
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
        self._held = 0
        self._fetched: dict[int, Array] = {}

    def leaders(self, needed: Array, others: Array) -> Array:
        if not self._fetched.keys() >= set(needed.tolist()):
            wanted = np.union1d(needed, others[: self._leaders]).tolist()
            self._fetched = {term: self._fetched[term] for term in wanted if term in self._fetched}
            new = np.array([term for term in wanted if term not in self._fetched])
            rows = self._counts.products(new)
            self._fetched |= zip(new.tolist(), map(np.copy, rows), strict=True)
        return np.intersect1d(np.append(needed, others), list(self._fetched))

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        self._held = len(pivots)
        columns = np.append(pivots, terms)  # the later rows were of steps that were not kept
        return np.stack([self._fetched[term].take(columns) for term in terms.tolist()]).astype(np.float64)

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        for at in range(self._held, len(pivots)):
            self._rows[at] = self._fetched[int(pivots[at])]
        self._rows[len(pivots)] = self._counts.moments.sums
        centred = np.hstack([mix, -_means(self._counts, pivots, mix.T)[:, None]])
        rows = self._rows[: len(pivots) + 1]
        products = np.empty((len(mix), rows.shape[1]))
        stripes = [slice(start, start + STRIPE) for start in range(0, rows.shape[1], STRIPE)]
        on_threads(lambda stripe: np.matmul(centred, rows[:, stripe], out=products[:, stripe]), stripes)
        return (products[part].T for part in parts)
