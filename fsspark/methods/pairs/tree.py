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
    result = Neighbours(np.full((count, depth), -1), np.full((count, depth), -np.inf))
    is_met = np.zeros(len(pairs), bool)
    for at, (feature, partners, weights) in enumerate(rows):
        same_component = partners == feature if component is None else component.take(partners) == component[feature]
        weights[same_component] = -np.inf
        floor = _floor(weights, depth)
        contenders = np.flatnonzero(weights > floor)
        ends = partners[contenders]
        edge_weights = weights[contenders]
        if pairs.joins_strangers and len(levels := np.flatnonzero((unmet_weights := pairs.unmet(feature)) > floor)):
            is_met[partners] = True
            strangers = pairs.at_levels(levels)
            strangers = strangers[~is_met[strangers] & (strangers != feature)]
            is_met[partners] = False
            strangers = strangers if component is None else strangers[component[strangers] != component[feature]]
            ends = np.append(ends, strangers)
            edge_weights = np.append(edge_weights, unmet_weights[pairs.level[strangers]])
            contenders = np.flatnonzero(edge_weights > _floor(edge_weights, depth))
            ends = ends[contenders]
            edge_weights = edge_weights[contenders]
        best = np.lexsort((ends, -rounded(edge_weights)))[:depth]
        result.partners[at, : len(best)] = ends[best]
        result.weights[at, : len(best)] = edge_weights[best]
    return result


def _floor(weights: FloatArray, depth: int) -> float:
    """Return a weight below all that could round into the best `depth`."""
    if len(weights) < depth:
        return -np.inf
    return float(weights.max() if depth == 1 else np.partition(weights, -depth)[-depth]) - SLACK


class Edges(NamedTuple):
    """Edges as three arrays: the lower end, the higher end and the weight of each."""

    sources: Array
    targets: Array
    weights: Array

    def take(self, rows: Array) -> "Edges":
        """Return the edges at these positions."""
        return Edges(*(column[rows] for column in self))

    def order(self) -> IntArray:
        """Return the positions of the edges in their total order, heaviest first."""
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
    all_features = np.arange(count)

    def offers() -> tuple[IntArray, FloatArray]:
        """Return the other end and the weight of each feature's heaviest known edge out of its component."""
        leads_out = (partners >= 0) & (component[partners] != component[:, None])
        first = leads_out.argmax(axis=1)
        return partners[all_features, first], np.where(leads_out.any(axis=1), weights[all_features, first], -np.inf)

    while True:
        is_active = component != np.bincount(component).argmax()
        ends, offered_weights = offers()
        best = np.full(count, -np.inf)
        np.maximum.at(best, component, offered_weights)
        could_win = (partners[:, -1] >= 0) & (weights[:, -1] >= best[component] - SLACK)
        if len(stale_features := np.flatnonzero(is_active & np.isinf(offered_weights) & could_win)):
            partners[stale_features], weights[stale_features] = refresh(stale_features, component)
            ends, offered_weights = offers()
        offering_features = np.flatnonzero(is_active & np.isfinite(offered_weights))
        if not len(offering_features):
            return tree.take(tree.order())
        edges = Edges(
            np.minimum(offering_features, ends[offering_features]),
            np.maximum(offering_features, ends[offering_features]),
            offered_weights[offering_features],
        )
        order = edges.order()
        edges = edges.take(order[np.unique(component[offering_features[order]], return_index=True)[1]])
        edges = edges.take(np.unique(edges.sources * count + edges.targets, return_index=True)[1])
        tree = Edges(*map(np.append, tree, edges))
        links = coo_matrix((np.ones(len(tree.sources)), (tree.sources, tree.targets)), (count, count))
        component = connected_components(links, directed=False)[1]
