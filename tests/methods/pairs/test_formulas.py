"""The algorithms on pairs, with no Spark, on many more cases than Spark has time for."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from fsspark.maths.arrays import top_positions
from fsspark.maths.incidence import Incidence, Variables
from fsspark.methods.pairs import tree
from fsspark.methods.pairs.pil import WholeWeights, eliminate, scale_of
from fsspark.methods.pairs.weights import PairWeights
from tests import oracles

pytestmark = [pytest.mark.parametrize("weight", ["mi", "pmi"]), pytest.mark.parametrize("seed", range(25))]


def case(seed, weight):
    """Few documents make many ties. Some terms are copies, complements, everywhere, or alone."""
    random = np.random.default_rng(seed)
    present = random.random((random.integers(4, 30), 14)) < random.beta(0.6, 1.5, 14)
    present = np.column_stack([present, present[:, :2], present[:, 0], ~present[:, 2], np.ones(len(present), bool)])
    if seed % 2:
        present = np.block([[present, np.zeros((len(present), 1), bool)], [np.arange(20) == 19]])
    present = random.permutation(present[:, present.any(axis=0)], axis=1)
    n = present.shape[1]
    matrix = Incidence(csr_matrix(present.astype(np.int32)), None)
    pairs = PairWeights(Variables(np.arange(n + 1), present.sum(axis=0), len(present), True), weight)
    return (
        pairs,
        lambda features, *_: pairs.rows(features, matrix.together(features)),
        oracles.pair_weights(present, weight),
    )


def test_the_tree_and_its_selection(seed, weight):
    pairs, rows, edges = case(seed, weight)
    n = len(pairs)

    def look(features, component=None):
        return tree.neighbours(pairs, rows(features), len(features), component, 1 + seed % 4)

    known = look(np.arange(n))
    for k in (1, 4, 9, n - 1):
        assert set(top_positions(known.weights[:, 0], k).tolist()) == oracles.mst_selection(edges, n, k)
    found = tree.spanning_tree(known, look)
    assert list(zip(found.sources, found.targets, strict=True)) == list(oracles.kruskal(edges, n))
    scipys = minimum_spanning_tree(csr_matrix((50 - np.array([*edges.values()]), np.array([*edges]).T), (n, n)))
    assert found.weights.sum() == pytest.approx((50 - scipys.data).sum(), abs=1e-9)


def test_pil(seed, weight):
    pairs, rows, edges = case(seed, weight)
    n = len(pairs)
    whole_weights = WholeWeights(pairs, scale_of(pairs))
    k = 1 + seed % 7
    kept, sums = eliminate(
        whole_weights,
        whole_weights.unmet_sums() + whole_weights.corrections(rows(np.arange(n))),
        k,
        rows,
        np.full(n, n),
        seed * 8,
        lambda _: None,
    )
    assert dict(zip(kept.tolist(), sums, strict=True)) == pytest.approx(oracles.pil_selection(edges, n, k), abs=1e-9)


def test_a_pair_weighs_the_same_float_from_both_ends(seed, weight):
    pairs, rows, _ = case(seed, weight)
    weights = {(row.feature, j): w for row in rows(np.arange(len(pairs))) for j, w in zip(*row[1:], strict=True)}
    assert all(weights[j, i] == value for (i, j), value in weights.items())
