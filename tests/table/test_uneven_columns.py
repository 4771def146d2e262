"""`auto` sees a relation that even bins would average away, and does not invent one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fsspark
from tests.support import in_partitions, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def chosen(frame, *arguments, **options):
    return fsspark.select(read(frame, table=True, **options), *arguments)


def cuts_of(selection, name):
    return next(coding.cuts for coding in selection.bins if coding.name == name)


def seasons(years, rows=3000, numeric=False):
    """The day tells most. With as many years as bins, each bin holds every season."""
    random = np.random.default_rng(0)
    days = random.integers(365 * years, size=rows)
    (weak, junk, noise) = random.normal(size=(3, rows))
    label = 2 * np.sin(2 * np.pi * days / 365) + weak / 2 + noise / 2
    day = pd.Timestamp("2001-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"day": day, "weak": weak, "junk": junk, "label": label if numeric else label > 0})


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("years", [5, 6, 12])
def test_seasons(years, numeric):
    assert chosen(seasons(years, numeric=numeric)).features == ["day", "weak"]


def test_a_narrow_band_gets_its_own_bin():
    random = np.random.default_rng(0)
    x, weak, noise = random.uniform(size=(3, 4000))
    found = chosen(pd.DataFrame({"x": x, "weak": weak, "label": (abs(x - 0.42) < 0.02) | (noise < weak**4 / 2)}))
    assert found.features == ["x", "weak"]
    for edge in (0.4, 0.44):
        assert np.abs(np.array(cuts_of(found, "x")) - edge).min() < 0.002


def test_a_band_does_not_hide_what_a_column_tells_with_another():
    a, b = np.random.default_rng(0).uniform(size=(2, 6000))
    found = chosen(pd.DataFrame({"a": a, "b": b, "label": ((a > 0.5) ^ (b > 0.5)) | (abs(a - 0.05) < 0.01)}))
    assert found.features == ["a", "b"]
    assert sum(found.scores) > 0.7


@pytest.mark.parametrize("share", [0.5, 0.04])
def test_cuts_that_only_name_subjects_are_not_taken(share):
    random = np.random.default_rng(0)
    ill = random.random(100) < share
    height = random.normal(size=100)
    frame = pd.DataFrame({"height": height, "label": ill}).loc[np.arange(100).repeat(40)]
    frame = frame.assign(test=frame.label + random.normal(size=4000), patient=frame.index)
    assert len(cuts_of(chosen(frame, "ig", 2, exclude="patient"), "height")) > 1
    assert cuts_of(chosen(frame, "ig", 2, group_column="patient"), "height") == ()
    cuts = cuts_of(chosen(frame, "auto", 2, group_column="patient"), "height")
    assert min(np.bincount(np.searchsorted(cuts, height))[1:-1]) >= 10


@pytest.mark.slow
def test_spark_finds_the_same(spark):
    frame = seasons(5)
    here = chosen(frame)
    there = fsspark.select(in_partitions(pa.table(frame), 5, spark, table=True))
    assert there.features == here.features
    assert list(there.scores) == list(here.scores)
    assert there.bins == here.bins
