"""`auto` puts first what explains a numeric target's rare, extreme values, and is not led by an outlier."""

from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fsspark
from fsspark.methods.redundancy import extremes
from tests.support import in_partitions, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def chosen(frame, k, **options):
    return fsspark.select(read(frame, table=True, **options), k=k).features


def orders(rows=4000, extra=50):
    """Twelve columns move the label a little. One row in 80 is wholesale, which is most of its variance."""
    random = np.random.default_rng(0)
    weak, wholesale = random.normal(size=(rows, 12)), random.random(rows) < 1 / 80
    frame = pd.DataFrame(weak).add_prefix("x").assign(kind=np.where(wholesale, "wholesale", "retail"))
    return frame.assign(label=weak.sum(axis=1) + random.normal(size=rows) + extra * wholesale)


@pytest.mark.parametrize("extra", [50, -50, 1e9])
def test_the_cause_of_rare_extremes_comes_first(extra):
    assert chosen(orders(extra=extra), 1) == ["kind"]


def test_its_near_copy_does_not_follow_it():
    frame = orders()
    frame["channel"] = np.where((frame.kind == "wholesale") & (frame.index % 10 > 0), "phone", "shop")
    assert [name for name in chosen(frame, 5) if name[0] != "x"] == ["kind"]


@pytest.mark.parametrize("include", [[], ["size"]])
def test_a_flag_for_the_tail_of_a_chosen_column_is_not_lifted(include):
    random = np.random.default_rng(3)
    (x, b, noise, spread), big = random.normal(size=(4, 4000)), random.random(4000) < 0.012
    columns = {"size": np.where(big, 8 + spread, x), "is_big": big, "b": b, "label": x + 0.8 * b + noise + 60 * big}
    assert fsspark.select(read(pd.DataFrame(columns), table=True), k=2, include=include).features == ["size", "b"]


@pytest.mark.parametrize("sign", [1, -1])
def test_an_infinite_label_is_the_most_extreme_of_the_others(sign):
    frame = orders()
    end = frame.label[1:].max() if sign > 0 else frame.label[1:].min()
    finite, infinite = (frame.assign(label=frame.label.mask(frame.index == 0, own)) for own in (end, sign * np.inf))
    with pytest.warns(fsspark.FsSparkWarning, match="Some labels are infinite"):
        found = fsspark.select(read(infinite, table=True))
    expected = fsspark.select(read(finite, table=True))
    assert (found.features, list(found.scores)) == (expected.features, list(expected.scores))


def test_infinity_stays_apart_from_the_only_other_label():
    frame = orders().assign(label=lambda own: np.where(own.x0 > 0, np.inf, 5.5))
    assert fsspark.select(read(frame, table=True, target="numeric"), "ig", 1).features == ["x0"]


def test_one_outlier_lifts_no_column():
    frame = orders(extra=0).assign(few=lambda own: own.index < 8)
    frame.loc[:7, "label"] = [1e6, *[8] * 7]
    assert "few" not in chosen(frame, 5)


def test_the_share_is_that_of_the_pairs_of_rows(monkeypatch):
    frame, seen = orders(300)[["kind", "label"]], []
    frame["w"] = np.random.default_rng(0).integers(1, 5, len(frame))
    real = extremes.explained_shares
    monkeypatch.setattr(extremes, "explained_shares", lambda *given: seen.append(real(*given)) or seen[-1])
    chosen(frame, 1, weight_column="w")
    frame["y"] = frame.label - np.average(frame.label, weights=frame.w)
    between = 0
    for _, own in frame.groupby("kind"):
        one, other = np.array([*permutations(own[["y", "w"]].to_numpy(), 2)]).transpose(1, 2, 0)
        between += own.w.sum() * np.average(one[0] * other[0], weights=one[1] * other[1])
    assert seen[0] == pytest.approx([between / (frame.w @ frame.y**2)])


@pytest.mark.slow
def test_spark_gives_the_same(spark):
    assert fsspark.select(in_partitions(pa.table(orders()), 5, spark, table=True), k=5).features == chosen(orders(), 5)
