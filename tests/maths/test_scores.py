import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.stats import false_discovery_control

from fsspark.errors import InputError
from fsspark.maths.arrays import Extents, offsets_of
from fsspark.maths.chance import expected_bits
from fsspark.maths.cutoffs import Cut
from fsspark.maths.scores import CELL_SCORES, Contingency
from fsspark.maths.tables import TABLE_SCORES, DenseTables, SparseTables
from fsspark.table.binning import Cells, mdl_cuts, quantile_cuts
from fsspark.table.column_types import ColumnRules, column_types, examples_in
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
    sizes = table.sum(axis=0)
    (rows, classes) = table.nonzero()
    found = {name: float(score(DenseTables(table, sizes, int(table.sum())))) for name, score in TABLE_SCORES.items()}
    sparse = SparseTables(rows, classes, table[rows, classes], np.array([0, len(table)]), sizes)
    assert {name: score(sparse)[0] for name, score in TABLE_SCORES.items()} == pytest.approx(
        found, rel=1e-12, abs=1e-12
    )
    gain = oracles.table_mi(table)
    split = oracles.table_mi(np.diag(table.sum(axis=1)))
    assert found == pytest.approx({"ig": gain, "gain_ratio": gain / split, "chi2": oracles.table_chi2(table)}, rel=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_false_discovery_rate_equals_scipy(seed):
    p = np.sort(np.random.default_rng(seed).beta(0.3, 2, 60))
    kept = Cut(p_value=0.05, correction="fdr").significant(p[p <= 0.05], len(p))
    assert kept == (false_discovery_control(p) <= 0.05).sum()


def test_percent_rounds_up_but_not_on_float_noise():
    assert [Cut(percent=p).most(n) for p, n in ((10, 11), (7, 100), (0.001, 5))] == [2, 7, 1]


def side_by_side(columns):
    offsets = offsets_of([len(column) for column in columns])
    return np.concatenate(columns), Extents(offsets[:-1], offsets[1:])


@pytest.mark.parametrize("most", [1, 7, 1 << 18])
def test_mdl_equals_the_definition_in_every_column_of_a_block(monkeypatch, most):
    monkeypatch.setattr("fsspark.table.binning.MOST_CLASS_COUNTS", most)
    random = np.random.default_rng(most)
    labels = random.integers(3, size=150)
    columns = [(random.normal(size=150) + labels * step / 4).round(1) for step in range(12)] + [np.ones(150), labels]
    values, extents = side_by_side([np.unique(column) for column in columns])
    codes = [np.unique(column, return_inverse=True)[1] + at for column, at in zip(columns, extents.starts, strict=True)]
    cells = csr_matrix((np.ones(150 * 14, int), (np.concatenate(codes), np.tile(labels, 14)))).tocoo()
    sides = mdl_cuts(Cells(cells.row, cells.col, cells.data), extents)
    assert [values[sides[own]].mean(axis=1).tolist() for own in extents.among(sides[:, 0]).slices()] == [
        oracles.mdl_cuts(column, labels) for column in columns
    ]


def test_quantiles():
    counts, extents = side_by_side([[1] * 20, [1] * 12 + [100], [1] * 4 + [100] + [1] * 12, [100, 1, 1, 1], [1] * 6])
    after = quantile_cuts(counts, extents, np.array([5, 5, 5, 3, 2]))
    found = [(after[own] - at).tolist() for own, at in zip(extents.among(after).slices(), extents.starts, strict=True)]
    assert found == [[3, 7, 11, 15], [2, 5, 8, 11], [3, 4, 8, 12], [0, 2], [2]]


@pytest.mark.parametrize("seed", range(6))
def test_the_gain_of_luck_equals_scikit_learns(seed):
    from sklearn.metrics.cluster import expected_mutual_information

    table = np.random.default_rng(seed).poisson([0.3, 1, 4, 15, 20, 500][seed], (9, 3)) + np.eye(9, 3, dtype=int)
    found = expected_bits(table.sum(axis=1), table.sum(axis=0)).sum() / table.sum()
    assert found == pytest.approx(expected_mutual_information(table, table.sum()) / np.log(2), rel=1e-3)


def coding_of(words):
    [coding] = column_types(examples_in(pa.table({"x": words}), ColumnRules()), ColumnRules())
    return coding


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["1.5", "-2e3", "+.5", "?"], [1.5, -2000, 0.5, np.nan]),
        (["1,5", "1.234,5", "7"], [1.5, 1234.5, 7]),
        (["1,234.5", "1,000", "0.5"], [1234.5, 1000, 0.5]),
        (["1 234,5", "−3", "(4)"], [1234.5, -3, -4]),
        (["$1.50", "2.5 €", "12%"], [1.5, 2.5, 12]),
        (["1 month", "36 Months", "2.5months", "n/a"], [1, 36, 2.5, np.nan]),
        (["71,5 kg", "80 kg"], [71.5, 80]),
        (["1970-01-02", "1970-01-01T01:00:00Z", "1970-01-01 02:00:30.5+01:00"], [86400, 3600, 3630.5]),
        (["13/01/1970", "02/01/1970 1:00 PM"], [12 * 86400, 86400 + 13 * 3600]),
        (["Jan 3, 1970", "Feb 1, 1970"], [2 * 86400, 31 * 86400]),
        (["00:01", "12:00:01 am"], [60, 1]),
    ],
)
def test_numbers_as_people_write_them(words, expected):
    np.testing.assert_array_equal(coding_of(words).raw(pa.array(words)), expected)


def test_words_are_not_numbers_and_doubt_is_refused():
    for words in (["1", "2", "many"], ["1 kg", "2 lb"], ["2021-02-30", "2021-02-03"], ["1.2.10", "1.3.11"]):
        assert coding_of(words).type == "category"
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        coding_of(["1,234", "17"])
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-format"):
        coding_of(["01/02/2024", "03/03/2024"])
