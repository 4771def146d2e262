"""`auto` puts a table's leading columns in the order in which the others need them least."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fsspark
from fsspark.maths.arrays import offsets_of
from fsspark.methods.redundancy import leaders, quadratic
from fsspark.methods.redundancy.pair_tables import Observed, PairTables
from fsspark.methods.redundancy.quadratic import Design, Quadratic, Scale
from tests.support import in_partitions, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def chosen(frame, k, **options):
    return fsspark.select(read(frame, table=True), k=k, **options)


def with_a_proxy(numeric=False, rows=3000):
    """The label follows a + b. The proxy tells more than either, and nothing beyond the two."""
    a, b, blur, noise, junk = np.random.default_rng(0).normal(size=(5, rows))
    label = a + b + noise / 2
    columns = {"a": a, "b": b, "proxy": a + b + blur, "junk": junk}
    return pd.DataFrame(columns | {"label": label if numeric else label > 0})


@pytest.mark.parametrize("numeric", [False, True])
def test_a_proxy_gives_way_to_what_it_stands_for(numeric):
    frame = with_a_proxy(numeric)
    assert chosen(frame, 1, method="ig").features == ["proxy"]
    whole, first = chosen(frame, 4), chosen(frame, 2)
    assert (set(whole.features[:2]), whole.features[2:]) == ({"a", "b"}, ["proxy", "junk"])
    assert (first.features, list(first.scores)) == (whole.features[:2], list(whole.scores[:2]))


@pytest.mark.slow
@pytest.mark.parametrize("numeric", [False, True])
def test_spark_gives_the_same_order_and_scores(spark, numeric):
    frame = with_a_proxy(numeric)
    here, there = chosen(frame, 4), fsspark.select(in_partitions(pa.table(frame), 5, spark, table=True), k=4)
    assert (there.features, list(there.scores)) == (here.features, list(here.scores))


def test_a_threshold_keeps_the_first_of_a_pair_which_scores_little_alone():
    a, b, noise, junk = np.random.default_rng(0).normal(size=(4, 3000))
    frame = pd.DataFrame({"a": a, "b": b, "junk": junk, "label": a * b + noise / 4 > 0})
    assert set(chosen(frame, None, method="auto", threshold=0.1).features) == {"a", "b"}


def test_an_included_column_keeps_its_place():
    assert chosen(with_a_proxy(), 3, include=["proxy"]).features[0] == "proxy"


def test_leaders_with_too_many_levels_keep_the_order_in_which_they_were_added(monkeypatch):
    monkeypatch.setattr(leaders, "MOST_LEVELS", 15)
    assert chosen(with_a_proxy(), 3).features[0] == "proxy"


def test_rows_without_weight_do_not_change_the_order():
    frame = with_a_proxy()
    misleading = frame.assign(label=frame["proxy"] > 0, w=0)
    both = read(pd.concat([frame.assign(w=3), misleading, misleading]), table=True, weight_column="w")
    assert fsspark.select(both, k=3).features[2] == "proxy"


def test_a_pair_that_no_product_shows_keeps_its_place():
    random = np.random.default_rng(0)
    (left, right), weak = random.integers(7, size=(2, 6000)), random.normal(size=(3, 6000))
    label = 4 * ((left + 3 * right) % 7 < 3) + weak.sum(axis=0) + random.normal(size=6000) > 2
    frame = pd.DataFrame({"left": left, "right": right, "x": weak[0], "y": weak[1], "z": weak[2], "label": label})
    assert set(chosen(frame, 2).features) == {"left", "right"}


@pytest.mark.parametrize("seed", range(3))
def test_many_values_are_no_advantage_beside_a_rare_class(seed):
    """The shops move the log-odds less than either number does."""
    random, n = np.random.default_rng(seed), 20_000
    shop, (a, b), effects = random.integers(200, size=n), random.normal(size=(2, n)), random.normal(0, 0.8, 200)
    label = random.logistic(size=n) + effects[shop] + 1.1 * a + 0.9 * b > 5.5
    frame = pd.DataFrame({"shop": [f"s{at}" for at in shop], "a": a, "b": b, "label": label})
    assert chosen(frame, 3).features == ["a", "b", "shop"]


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.99, 0.01), (0.9, 0.08, 0.02)])
def test_a_column_of_noise_adds_as_much_as_its_degrees_of_freedom(shares):
    random, n, offsets, found = np.random.default_rng(0), 40_000, offsets_of([50]), []
    for _ in range(12):
        rows = Observed(random.integers(50, size=(n, 1), dtype=np.uint8), random.choice(len(shares), n, p=shares), None)
        tables = PairTables(partial(rows.given, offsets=offsets, class_count=len(shares)), offsets, np.ones(1))
        design = Design([Scale.of_effects(tables, 0, False)], tables, False)
        model = Quadratic(design, design.sums(rows, np.zeros((n, 1)), np.zeros(n)), n)
        chi_square, freedom = model.added_by(0)
        found.append(chi_square * n * model.worth / freedom)
    assert np.mean(found) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_awkward_numbers_change_no_set_of_leaders(monkeypatch, seed):
    frame, random = with_a_proxy(numeric=seed % 2 == 1, rows=900), np.random.default_rng(seed)
    for name, odd in (("a", np.nan), ("b", [np.inf, 1e308, -1e308, 5e-324][seed])):
        frame.loc[random.random(len(frame)) < 0.1, name] = odd
    found = chosen(frame, "auto").features
    monkeypatch.setattr(leaders, "LEADERS", 0)
    assert set(found) == set(chosen(frame, "auto").features) == {"a", "b", "proxy"}


@pytest.mark.parametrize("seed", range(3))
def test_the_model_is_a_ridge_fit_on_the_rows(monkeypatch, seed):
    monkeypatch.setattr(quadratic, "ROWS_AT_ONCE", 32)
    random, n = np.random.default_rng(seed), 100
    x, weights = random.uniform(-1, 1, (n, 3)), random.integers(1, 5, n)
    y = x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=n) / 3
    rows, offsets = Observed((2 * x + 2).astype(np.uint8), (y > 0) * 1, weights), offsets_of([4] * 3)
    tables = PairTables(lambda column: rows.given(column, offsets, 2), offsets, np.full(3, n / weights.sum()))
    design = Design([Scale.of_ranks(4, 4, [-1, 1])] * 3, tables, True)
    model = Quadratic(design, design.sums(rows, x, y), n)

    def standard(values):
        centred = values - np.average(values, weights=weights)
        return centred * np.sqrt(weights / (weights @ centred**2))

    def explained(columns):
        terms = [*combinations(columns, 1), *combinations(columns, 2)]
        inputs = np.column_stack([standard(x[:, term].prod(axis=1)) for term in terms])
        penalty = np.diag([np.sqrt((20 if len(term) == 1 else 100) / n) for term in terms])
        return 1 - np.linalg.lstsq(np.vstack([inputs, penalty]), np.append(standard(y), [0] * len(terms)), None)[1][0]

    assert model.explained_by(1, 2) == pytest.approx(-np.log(1 - explained([1, 2])))
    assert model.added_by(2)[0] == pytest.approx(np.log((1 - explained([0, 1])) / (1 - explained([0, 1, 2]))))
    model.remove(2)
    assert model.added_by(0)[0] == pytest.approx(np.log((1 - explained([1])) / (1 - explained([0, 1]))))
