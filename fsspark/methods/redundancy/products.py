"""The products of terms that a linear model needs: from the documents, or from its own terms' rows where those fit."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from fsspark.maths.arrays import Array, FloatArray
from fsspark.maths.incidence import Incidence
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.redundancy.least_squares import Products


def products_of(counts: Cooccurrence, features: int, budget: int) -> Products:
    """For a model that takes so many features."""
    width = len(counts.moments.sums)
    pivots = features + width - len(counts.variables)
    fit = 8 * pivots * width <= budget / 2
    return _FromRows(counts, pivots) if fit else _FromDocuments(counts)


class _FromDocuments:
    def __init__(self, counts: Cooccurrence) -> None:
        self._counts = counts

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        return self._counts.summed(lambda block: block.products(terms, np.append(pivots, terms)))

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        for some in (np.ascontiguousarray(mix[part].T) for part in parts):
            yield self._counts.summed(
                partial(Incidence.combined, columns=pivots, mix=some, means=self._means(pivots, some))
            )

    def _means(self, pivots: Array, mix: FloatArray) -> FloatArray:
        return np.asarray(self._counts.moments.sums[pivots] @ mix / self._counts.moments.rows)


class _FromRows(_FromDocuments):
    """A run of steps takes two passes over the documents, however many checks it needs."""

    def __init__(self, counts: Cooccurrence, most: int) -> None:
        super().__init__(counts)
        self._rows, self._held = np.empty((most + 1, len(counts.moments.sums))), 0

    def gram(self, terms: Array, pivots: Array) -> FloatArray:
        self._held = len(pivots)  # the later rows were of steps that were not kept
        return np.hstack([self._rows[: self._held].take(terms, axis=1).T, super().gram(terms, pivots[:0])])

    def combined(self, pivots: Array, mix: FloatArray, parts: Iterable[slice]) -> Iterator[FloatArray]:
        if len(new := pivots[self._held :]):
            self._rows[self._held : len(pivots)] = self._counts.summed(lambda block: block.products(new))
        products = np.hstack([mix, -self._means(pivots, mix.T)[:, None]]) @ self._with_sums(len(pivots))
        return (products[part].T for part in parts)

    def _with_sums(self, pivots: int) -> FloatArray:
        self._rows[pivots] = self._counts.moments.sums
        return self._rows[: pivots + 1]
