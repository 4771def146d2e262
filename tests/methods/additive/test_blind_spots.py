"""What a selector of columns is apt to miss, and what it is apt to be misled by."""

import numpy as np
import pandas as pd
import pytest

import fsspark
from tests.support import read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def select(frame, k=None, **options):
    return fsspark.select(read(frame, table=True), k=k, **options)


def with_a_proxy(numeric=False, rows=3000):
    """The label follows a + b. The proxy tells more than either, and nothing beyond the two."""
    a, b, blur, noise, junk = np.random.default_rng(0).normal(size=(5, rows))
    label = a + b + noise / 2
    return pd.DataFrame({"a": a, "b": b, "proxy": a + b + blur, "junk": junk, "label": label if numeric else label > 0})


@pytest.mark.parametrize("numeric", [False, True])
def test_a_proxy_hides_nothing_that_it_stands_for(numeric):
    assert set(select(with_a_proxy(numeric)).features) == {"a", "b", "proxy"}


def test_an_included_column_keeps_its_place():
    assert select(with_a_proxy(), 3, include=["junk"]).features[:2] == ["junk", "proxy"]


def test_a_threshold_keeps_the_first_of_a_pair_which_scores_little_alone():
    a, b, noise, junk = np.random.default_rng(0).normal(size=(4, 3000))
    frame = pd.DataFrame({"a": a, "b": b, "junk": junk, "label": a * b + noise / 4 > 0})
    assert set(select(frame, method="auto", threshold=0.1).features) == {"a", "b"}


def test_a_pair_that_no_product_shows():
    random = np.random.default_rng(0)
    left, right = random.integers(7, size=(2, 6000))
    x, y, z, noise = random.normal(size=(4, 6000))
    label = 4 * ((left + 3 * right) % 7 < 3) + x + y + z + noise > 2
    frame = pd.DataFrame({"left": left, "right": right, "x": x, "y": y, "z": z, "label": label})
    assert {"left", "right"} <= set(select(frame, 3).features)


@pytest.mark.parametrize("seed", range(3))
def test_many_values_are_no_advantage_beside_a_rare_class(seed):
    """The shops move the log-odds less than either number does."""
    random = np.random.default_rng(seed)
    shop = random.integers(200, size=20_000)
    a, b = random.normal(size=(2, 20_000))
    label = random.logistic(size=20_000) + random.normal(0, 0.8, 200)[shop] + 1.1 * a + 0.9 * b > 5.5
    frame = pd.DataFrame({"shop": [f"s{at}" for at in shop], "a": a, "b": b, "label": label})
    assert select(frame, 3).features == ["a", "b", "shop"]


def test_one_value_that_stands_out_among_many():
    random = np.random.default_rng(0)
    shop, other = random.integers(100, size=(2, 3000))
    label = random.random(3000) < np.where(shop == 7, 0.9, 0.1)
    frame = pd.DataFrame({"shop": [f"s{at}" for at in shop], "other": [f"o{at}" for at in other], "label": label})
    assert select(frame).features == ["shop"]


@pytest.mark.parametrize(("numeric", "odd"), [(False, np.inf), (True, 1e308), (False, -1e308), (True, 5e-324)])
def test_awkward_numbers(numeric, odd):
    frame = with_a_proxy(numeric, rows=900)
    random = np.random.default_rng(0)
    frame.loc[random.random(900) < 0.1, "a"] = np.nan
    frame.loc[random.random(900) < 0.1, "b"] = odd
    assert set(select(frame).features) == {"a", "b", "proxy"}


def orders(extra=50):
    """Twelve columns move the label a little. One row in 80 is wholesale, which is most of its variance."""
    random = np.random.default_rng(0)
    weak = random.normal(size=(4000, 12))
    wholesale = random.random(4000) < 1 / 80
    frame = pd.DataFrame(weak).add_prefix("x").assign(kind=np.where(wholesale, "wholesale", "retail"))
    return frame.assign(label=weak.sum(axis=1) + random.normal(size=4000) + extra * wholesale)


@pytest.mark.parametrize("extra", [50, -50, 1e9])
def test_the_cause_of_rare_extremes_comes_first(extra):
    assert select(orders(extra), 1, target="numeric").features == ["kind"]


def test_its_near_copy_does_not_follow_it():
    frame = orders()
    frame["channel"] = np.where((frame.kind == "wholesale") & (frame.index % 10 > 0), "phone", "shop")
    assert [name for name in select(frame, 5).features if name[0] != "x"] == ["kind"]


def test_a_flag_for_a_tail_and_its_column_are_not_both_first():
    random = np.random.default_rng(3)
    x, b, noise, spread = random.normal(size=(4, 4000))
    big = random.random(4000) < 0.012
    label = x + 0.8 * b + noise + 60 * big
    found = select(pd.DataFrame({"size": np.where(big, 8 + spread, x), "is_big": big, "b": b, "label": label}), 3)
    assert found.scores[0] > 0.8
    assert sum(found.scores[1:]) < 0.2


@pytest.mark.parametrize("sign", [1, -1])
def test_an_infinite_label_is_the_most_extreme_of_the_others(sign):
    frame = orders()
    end = frame.label[1:].max() if sign > 0 else frame.label[1:].min()
    with pytest.warns(fsspark.FsSparkWarning, match="Some labels are infinite"):
        found = select(frame.assign(label=frame.label.mask(frame.index == 0, sign * np.inf)))
    expected = select(frame.assign(label=frame.label.mask(frame.index == 0, end)))
    assert found.features == expected.features
    assert found.scores == expected.scores


def test_infinity_stays_apart_from_the_only_other_label():
    frame = orders().assign(label=lambda own: np.where(own.x0 > 0, np.inf, 5.5))
    assert select(frame, 1, method="ig", target="numeric").features == ["x0"]


def test_one_outlier_lifts_no_column():
    frame = orders(extra=0).assign(few=lambda own: own.index < 8)
    frame.loc[:7, "label"] = [1e6, *[8] * 7]
    assert "few" not in select(frame).features


def test_of_eight_rows_a_number_that_parts_the_classes_comes_before_a_coin():
    frame = pd.DataFrame({"coin": [*"xyxyxyxx"], "size": [5, 6, 7, 8, 0, 1, 2, 3.5], "label": [*"aaaabbbb"]})
    assert select(frame, 2).features == ["size", "coin"]
