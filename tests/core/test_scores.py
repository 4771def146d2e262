import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.stats import false_discovery_control

from fsspark.core.binning import mdl_cuts, quantile_cuts
from fsspark.core.numbers import decimal_mark, parse_numbers
from fsspark.core.ranking.cutoffs import Cut
from fsspark.core.ranking.scores import CELL_SCORES, TABLE_SCORES, Contingency
from fsspark.errors import InputError
from tests import oracles


def cell_scores(a, b, c, d):
    return {
        name: float(score(Contingency(np.array(a), a + b, a + c, a + b + c + d))) for name, score in CELL_SCORES.items()
    }


def test_the_cell_of_manning_raghavan_and_schutze():
    expected = {"ig": 0.00011053559, "chi2": 284.286318, "pmi": 2.900353, "bns": 1.168712}
    assert cell_scores(49, 27_652, 141, 774_106) == pytest.approx(expected, rel=5e-7)


@given(st.tuples(*[st.integers(0, 5) | st.integers(0, 10**9)] * 4).filter(lambda cells: cells[0] + cells[2]))
def test_cells_equal_scipy_and_scikit_learn(cells):
    expected = {name: -np.inf if value is None else value for name, value in oracles.cell(*cells).items()}
    assert cell_scores(*cells) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("seed", range(9))
def test_tables_equal_scipy_and_scikit_learn(seed):
    table = np.random.default_rng(seed).integers(0, 10**seed + 2, (4, 5))
    found = {name: score(table, int(table.sum())) for name, score in TABLE_SCORES.items()}
    gain, split = oracles.table_mi(table), oracles.table_mi(np.diag(table.sum(axis=1)))
    assert found == pytest.approx({"ig": gain, "gain_ratio": gain / split, "chi2": oracles.table_chi2(table)}, rel=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_false_discovery_rate_equals_scipy(seed):
    p = np.sort(np.random.default_rng(seed).beta(0.3, 2, 60))
    kept = Cut(p_value=0.05, correction="fdr").significant(p[p <= 0.05], len(p))
    assert kept == (false_discovery_control(p) <= 0.05).sum()


def test_percent_rounds_up_but_not_on_float_noise():
    assert [Cut(percent=p).most(n) for p, n in ((10, 11), (7, 100), (0.001, 5))] == [2, 7, 1]


@pytest.mark.parametrize("seed", range(12))
def test_mdl_equals_the_definition(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=150)
    numbers = (random.normal(size=150) + labels * seed / 4).round(1)
    values, codes = np.unique(numbers, return_inverse=True)
    cuts = mdl_cuts(values, csr_matrix((np.ones(150, int), (codes, labels))))
    assert cuts.tolist() == oracles.mdl_cuts(numbers, labels)


def test_quantiles():
    assert quantile_cuts(np.arange(20.0), np.ones(20, int), 5).tolist() == [3.5, 7.5, 11.5, 15.5]
    assert quantile_cuts(np.arange(12.0), np.array([1] * 11 + [100]), 5).tolist() == [10.5]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["1.5", "-2e3", "+.5", "?"], [1.5, -2000, 0.5, np.nan]),
        (["1,5", "1.234,5", "7"], [1.5, 1234.5, 7]),
        (["1,234.5", "1,000", "0.5"], [1234.5, 1000, 0.5]),
        (["1 234,5", "−3", "(4)"], [1234.5, -3, -4]),
        (["$1.50", "2.5 €", "12%"], [1.5, 2.5, 12]),
    ],
)
def test_numbers_as_people_write_them(words, expected):
    np.testing.assert_array_equal(parse_numbers(pa.array(words), decimal_mark("x", pa.array(words), None)), expected)


def test_words_are_not_numbers_and_doubt_is_refused():
    assert decimal_mark("x", pa.array(["1", "2", "many"]), None) is None
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        decimal_mark("x", pa.array(["1,234", "17"]), None)
    with pytest.raises(InputError, match=r"'oops'.*--missing"):
        decimal_mark("x", pa.array([*map(str, range(20)), "oops"]), None)
