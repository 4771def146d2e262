"""The kernel for pairs gives the plain path's bits, and refuses what does not fit."""

import platform
from decimal import Decimal
from itertools import islice

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from fsspark.maths import pair_kernel
from fsspark.maths.incidence import Incidence, Moments, SparseMoments, Variables
from fsspark.maths.information import UNIT, plain_shares
from fsspark.methods.pairs.pil import WholeWeights, eliminate, eliminate_compiled, scale_of
from fsspark.methods.pairs.tree import neighbours
from fsspark.methods.pairs.weights import PairWeights
from fsspark.methods.redundancy.greedy import Informative, steps
from tests.support import passes_under_the_sanitizers


def random_matrix(seed, heaviest=None):
    random = np.random.default_rng(seed)
    rows = random.integers(1, 40)
    terms = random.integers(1, (600 if heaviest else 150) if seed % 5 == 0 else 20)
    held = random.random((rows, terms)) < random.choice([0, 0.05, 0.3, 0.9, 1], terms)
    held[:, -1] = held[:, 0]
    classes = np.eye(4, dtype=np.int32)[random.integers(random.integers(1, 5), size=rows)]
    weights = heaviest and random.integers(heaviest, size=rows)
    labels = csr_matrix(classes)
    labels.data = weights if heaviest else labels.data
    matrix = Incidence(csr_matrix(held.astype(np.int32)), labels, weights)
    moments = Moments.of(SparseMoments.of(matrix))
    return matrix, moments, Variables(np.arange(terms + 1), moments.sums, moments.rows, True), random


@pytest.mark.parametrize("seed", range(60))
def test_the_same_bits(seed):
    matrix, moments, variables, random = random_matrix(seed)
    pairs = PairWeights(variables, "mi")
    every = np.arange(len(variables))
    whole = WholeWeights(pairs, scale_of(pairs))

    def rows(some, _=None):
        return pairs.rows(some, matrix.together(some))

    for component, depth in ((None, 1), (None, 4), (random.integers(3, size=len(every)), 3)):
        expected = neighbours(pairs, rows(every), len(every), component, depth)
        np.testing.assert_array_equal(matrix.kernel.neighbours(every, component, depth), expected)
    some = every[random.random(len(every)) < 0.7]
    np.testing.assert_array_equal(matrix.kernel.corrections(some, whole.scale), whole.corrections(rows(some)))
    sums = whole.unmet_sums() + whole.corrections(rows(every))
    k = random.integers(1, len(every) + 1)
    np.testing.assert_array_equal(
        eliminate_compiled(matrix, sums, whole.scale, k, print, [0] * (seed % 2)),
        eliminate(whole, sums, k, rows, moments.work, 1e9, print, [0] * (seed % 2)),
    )
    assert_the_same_steps(matrix, moments, variables)


@pytest.mark.parametrize("seed", range(40))
def test_the_same_bits_with_weights(seed):
    assert_the_same_steps(*random_matrix(seed, heaviest=[2, 50, 2**40][seed % 3])[:3])


@pytest.mark.parametrize("n", [1, 49, 3001, 10**12, 2**50 - 3])
def test_shares_are_the_plain_ones_and_those_of_a_long_logarithm(n):
    counts = np.unique(np.rint(np.append(n ** np.linspace(0, 1, 3001), np.linspace(0, n, 3001))))
    compiled = counts.copy()
    pair_kernel._kernel.shares(compiled, n)
    np.testing.assert_array_equal(compiled, plain_shares(counts, n))
    exact = [float(-p * p.ln() / Decimal(2).ln()) if p else 0 for p in (Decimal(count) / n for count in counts)]
    np.testing.assert_allclose(compiled * UNIT, exact, rtol=7e-16)


def assert_the_same_steps(matrix, moments, variables):
    every = range(len(variables))
    for name in ("mrmr", "jmi", "cmim"):
        plain, compiled = (
            Informative(name, variables, moments, matrix.together, kernel, False) for kernel in (None, matrix.kernel)
        )
        assert [*islice(steps(plain, len(every), 1), 5)] == [*islice(steps(compiled, len(every), 1), 5)]


@pytest.mark.parametrize("seed", range(10))
def test_a_sparse_product_is_added(seed):
    random = np.random.default_rng(seed)
    left, right = (random.random(shape) * (random.random(shape) < 0.3) for shape in ((seed, 7), (7, 9 - seed)))
    out = np.ones((seed, 9 - seed))
    pair_kernel.add_product(out, csr_matrix(left), csr_matrix(right))
    assert out == pytest.approx(1 + left @ right)


@pytest.mark.parametrize("width", [0, 1, 8, 15, 16, 17, 32, 45])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (40, 25)])
def test_a_product_with_a_dense_matrix(shape, width):
    random = np.random.default_rng(width)
    left = random.choice([0, 0, 1.0, 2, -4], shape)
    right = random.normal(size=(width, shape[1])).T
    product = pair_kernel.dense_product(csr_matrix(left), right)
    np.testing.assert_allclose(product, left @ right, atol=1e-12)
    np.testing.assert_array_equal(product, csr_matrix(left) @ right)


@pytest.mark.parametrize(
    "wrong",
    [{0: np.ones(3)}, {1: [0, 3]}, {1: [-1, 0]}, {2: [0, 3]}, {2: []}, {3: np.ones(7)}, {4: np.ones(3)}, {5: 0}],
)
def test_a_dense_product_that_does_not_fit_is_refused(wrong):
    def multiply(values, columns, offsets, dense, out, width):
        pair_kernel._kernel.dense_product(values, np.int32(columns), np.int32(offsets), dense, out, width)
        return out.tolist()

    sound = dict(enumerate([np.array([1.0, 2]), [0, 2], [0, 2], np.arange(6.0), np.ones(2), 2]))
    assert multiply(*sound.values()) == [8, 11]
    with pytest.raises(ValueError, match="do not fit"):
        multiply(*(sound | wrong).values())


@pytest.mark.parametrize("seed", range(5))
def test_numbers_that_do_not_fit_are_refused(seed):
    kernel = pair_kernel._kernel
    random = np.random.default_rng(seed)
    refused = 0
    sound = [np.array(part, np.int32) for part in ([0, 2, 1, 2], [0, 2, 4], [0, 1, 2])]
    for _ in range(300):
        parts = [part.copy() for part in sound]
        parts[random.integers(3)][random.integers(3)] = random.integers(-2, 6)
        terms = random.integers(-1, 4, 2).astype(np.int32)
        sums = np.zeros(random.integers(2, 5), np.int64)
        try:
            matrix = kernel.matrix(*parts, np.arange(3), 3)
            kernel.neighbours(matrix, terms, terms[: random.integers(2)], 2)
            kernel.entropies(matrix, terms[0], True)
            kernel.corrections(matrix, terms, sums, 2.0**40)
            kernel.eliminate(matrix, sums, np.arange(len(sums), dtype=np.int32), 2.0**40, random.integers(-1, 6))
            kernel.add_product(*[np.ones(4), *parts[:2]] * 2, np.zeros(6), 3)
            kernel.weigh(matrix, random.integers(-1, 4, 2).astype(float))
            kernel.entropies(matrix, terms[1], True)
        except ValueError:
            refused += 1
    assert refused > 250
    for weights in ([1.0], [1, -1.0], [1, 0.5], [1, np.nan], [1, np.inf], [2.0**53, 2], np.ones(2, np.float32)):
        with pytest.raises(ValueError, match="weights do not fit"):
            kernel.weigh(kernel.matrix(*sound, np.arange(3), 3), np.array(weights))
    with pytest.raises(ValueError, match="twice"):
        kernel.matrix(np.zeros(4, np.int32), *sound[1:], np.arange(3), 3)


@pytest.mark.slow
@pytest.mark.skipif(platform.system() != "Linux", reason="it preloads GCC's sanitizer")
def test_under_the_sanitizers(tmp_path):
    assert passes_under_the_sanitizers("maths/_pairs", "fsspark.maths.pair_kernel", __file__, tmp_path)


def test_counting_together_is_a_product():
    held = np.random.default_rng(0).random((60, 40)) < 0.2
    wanted = np.array([39, 0, 7])
    assert np.array_equal(pair_kernel.count_together(csr_matrix(held), wanted), held[:, wanted].T * 1 @ held)
    with pytest.raises(ValueError, match="do not fit"):
        pair_kernel.count_together(csr_matrix(held), np.array([40]))
