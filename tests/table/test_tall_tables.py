"""A table of over 65,536 rows, whose numbers are counted on a grid."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fsspark
from fsspark.table.value_counts import ValueCounts, add_counts
from tests import oracles
from tests.support import in_partitions, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
ROWS = 70_000


def tall():
    random = np.random.default_rng(0)
    x, other, error = random.normal(size=(3, ROWS))
    few = random.integers(2000, size=ROWS) / 7
    gaps = np.where(other > 1, np.nan, other)
    return pd.DataFrame({"x": x, "gaps": gaps, "few": few, "label": x + error / 2 + 2 * (few > 100) > 1})


@pytest.mark.parametrize("seed", range(4))
def test_the_cells_depend_on_the_values_alone_and_count_them_truly(seed):
    random = np.random.default_rng(seed)
    numbers = np.append(random.standard_cauchy(3000).round(seed + 1) + 0.0, [np.inf] * 50)
    slots = random.integers(3, size=len(numbers), dtype=np.int32)

    def summed(parts, weighted=False):
        rows = np.array_split(random.permutation(len(numbers)), parts)
        blank = [np.zeros(len(own), np.uint64) for own in rows]
        weights = [np.ones(len(own), np.int64) if weighted else None for own in rows]
        raw = [
            ValueCounts.of(numbers[None, own], slots[own], *rest)
            for own, *rest in zip(rows, blank, weights, strict=True)
        ]
        found = add_counts([add_counts([part], 100) for part in raw], 100)
        return list(zip(found.values, found.highs, found.slots, found.counts, strict=True))

    cells = summed(1)
    assert cells == summed(7) == summed(3, weighted=True)
    assert 50 < len({low for low, *_ in cells}) <= 101
    for low, high, slot, count in cells:
        assert count == ((numbers >= low) & (numbers <= high) & (slots == slot)).sum()


def test_few_values_are_cut_exactly_and_every_score_is_that_of_the_bins():
    frame = tall()
    found = fsspark.select(read(frame, table=True), "ig", 2)
    assert 700.5 / 7 in [pytest.approx(cut) for cut in found.bins[found.features.index("few")].cuts]
    for score, codes in zip(found.scores, found.vectorise(frame).toarray().T, strict=True):
        assert score == pytest.approx(oracles.mi(codes, frame["label"].to_numpy()))
    assert found == fsspark.select(in_partitions(pa.table(frame), 3, table=True), "ig", 2)


def test_a_rescaled_number_is_a_duplicate_and_a_near_one_is_not():
    frame = tall()
    near = frame["x"] + np.random.default_rng(1).normal(size=ROWS) / 3000
    frame = frame.assign(y=1e6 - 3 * frame["x"], z=frame["gaps"] * 1e-9 + 1e-7, near=near)
    columns = fsspark.select(read(frame, table=True), "ig", 1).tables["columns"].to_pandas()
    left_out = columns[columns.status == "left out"]
    pairs = {
        frozenset([name, reason.split("'")[1]]) for name, reason in zip(left_out.feature, left_out.reason, strict=True)
    }
    assert pairs == {frozenset("xy"), frozenset(["gaps", "z"])}


def test_a_sample_is_the_same_under_any_partitioning():
    frame = tall()[:5000]
    found = fsspark.select(read(frame, table=True, sample=0.2), "ig", 2)
    assert found.documents == pytest.approx(1000, abs=90)
    assert found == fsspark.select(in_partitions(pa.table(frame), 3, table=True, sample=0.2), "ig", 2)
