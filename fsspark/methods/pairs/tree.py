"""Each feature's heaviest edges, and the maximum spanning tree that they lead to.

Edges have one total order: by rounded weight, then by the lower end's name, then by the higher end's.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix

from fsspark.maths.arrays import DECIMALS, Array, FloatArray, IntArray, rounded
from fsspark.methods.pairs.weights import PairWeights, Row

DEPTH = 12
"""Edges kept for each feature, so that most rounds of the tree need no new pass over its row."""
SLACK = 2 * 10.0**-DECIMALS


class Neighbours(NamedTuple):
    """Each feature's heaviest edges, shape (features, depth), heaviest first, padded with -1 and minus infinity."""

    partners: IntArray
    weights: FloatArray


def neighbours(pairs: PairWeights, rows: Iterable[Row], count: int, component: Array | None, depth: int) -> Neighbours:
    """Return the heaviest edges from each row's feature to other components (by default, to other features)."""
    heaviest = Neighbours(np.full((count, depth), -1), np.full((count, depth), -np.inf))
    met = np.zeros(len(pairs), bool)
    for at, (feature, partners, weights) in enumerate(rows):
        inside = partners == feature if component is None else component.take(partners) == component[feature]
        weights[inside] = -np.inf
        floor = _floor(weights, depth)
        near = np.flatnonzero(weights > floor)
        ends = partners[near]
        heavy = weights[near]
        if pairs.joins_strangers and len(levels := np.flatnonzero((unmet := pairs.unmet(feature)) > floor)):
            met[partners] = True
            strangers = pairs.at_levels(levels)
            strangers = strangers[~met[strangers] & (strangers != feature)]
            met[partners] = False
            strangers = strangers if component is None else strangers[component[strangers] != component[feature]]
            ends = np.append(ends, strangers)
            heavy = np.append(heavy, unmet[pairs.level[strangers]])
            near = np.flatnonzero(heavy > _floor(heavy, depth))
            ends = ends[near]
            heavy = heavy[near]
        best = np.lexsort((ends, -rounded(heavy)))[:depth]
        heaviest.partners[at, : len(best)] = ends[best]
        heaviest.weights[at, : len(best)] = heavy[best]
    return heaviest


def _floor(weights: FloatArray, depth: int) -> float:
    """Return a weight below all that could round into the best `depth`."""
    if len(weights) < depth:
        return -np.inf
    return float(weights.max() if depth == 1 else np.partition(weights, -depth)[-depth]) - SLACK


class Edges(NamedTuple):
    sources: Array
    targets: Array
    weights: Array

    def take(self, rows: Array) -> "Edges":
        return Edges(*(column[rows] for column in self))

    def order(self) -> IntArray:
        return np.lexsort((self.targets, self.sources, -rounded(self.weights)))


def spanning_tree(known: Neighbours, refresh: Callable[[Array, Array], Neighbours]) -> Edges:
    """Return the maximum spanning tree, by Borůvka's algorithm.

    In each round, every component but the largest takes its heaviest edge out, which halves their number. A feature
    whose known edges have all fallen inside its component is refreshed, unless the lightest of them shows that it has
    nothing to offer.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    count = len(known.partners)
    partners = known.partners.copy()
    weights = known.weights.copy()
    component = np.arange(count)
    tree = Edges(*(np.zeros(0, kind) for kind in (int, int, float)))
    everyone = np.arange(count)

    def offers() -> tuple[IntArray, FloatArray]:
        """Return the other end and the weight of each feature's heaviest known edge out of its component."""
        outward = (partners >= 0) & (component[partners] != component[:, None])
        first = outward.argmax(axis=1)
        return partners[everyone, first], np.where(outward.any(axis=1), weights[everyone, first], -np.inf)

    while True:
        active = component != np.bincount(component).argmax()
        ends, offered = offers()
        best = np.full(count, -np.inf)
        np.maximum.at(best, component, offered)
        could_win = (partners[:, -1] >= 0) & (weights[:, -1] >= best[component] - SLACK)
        if len(stale := np.flatnonzero(active & np.isinf(offered) & could_win)):
            partners[stale], weights[stale] = refresh(stale, component)
            ends, offered = offers()
        offering = np.flatnonzero(active & np.isfinite(offered))
        if not len(offering):
            return tree.take(tree.order())
        edges = Edges(np.minimum(offering, ends[offering]), np.maximum(offering, ends[offering]), offered[offering])
        order = edges.order()
        edges = edges.take(order[np.unique(component[offering[order]], return_index=True)[1]])
        edges = edges.take(np.unique(edges.sources * count + edges.targets, return_index=True)[1])
        tree = Edges(*map(np.append, tree, edges))
        links = coo_matrix((np.ones(len(tree.sources)), (tree.sources, tree.targets)), (count, count))
        component = connected_components(links, directed=False)[1]
