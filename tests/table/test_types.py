"""A value has the same code whichever library or file it is fitted through, and whichever it is served through."""

import random
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsspark
from tests.support import read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")

START = datetime(2026, 1, 1)
WHOLE = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
UNITS = ["s", "ms", "us", "ns"]
VALUES = [
    *((kind, lambda n: 3 * n) for kind in WHOLE),
    *((kind, lambda n: 10**18 + 7 * n) for kind in (pa.int64(), pa.uint64(), pa.decimal128(22, 0))),
    (pa.float16(), lambda n: np.float16(n / 4)),
    *((kind, lambda n: n / 10 - 1) for kind in (pa.float32(), pa.float64())),
    *((kind, lambda n: Decimal(n) / 4) for kind in (pa.decimal128(9, 2), pa.decimal256(40, 2))),
    (pa.bool_(), lambda n: n > 2),
    *((kind, lambda n: f"é{n}") for kind in (pa.string(), pa.large_string(), pa.string_view())),
    (pa.dictionary(pa.int8(), pa.string()), lambda n: f"v{n}"),
    (pa.dictionary(pa.int32(), pa.int64()), lambda n: 5 * n),
    *((kind, lambda n: bytes([255, n])) for kind in (pa.binary(), pa.large_binary(), pa.binary(2))),
    (pa.uuid(), lambda n: uuid.UUID(int=n << 100).bytes),
    (pa.month_day_nano_interval(), lambda n: (n, 1, 0)),
    *((kind, lambda n: date(2026, 1, 1) + timedelta(9 * n)) for kind in (pa.date32(), pa.date64())),
    *((pa.timestamp(unit), lambda n: START + timedelta(hours=7 * n)) for unit in UNITS),
    *(
        (pa.timestamp(unit, zone), lambda n: START.replace(tzinfo=timezone.utc) + timedelta(hours=7 * n))
        for unit, zone in zip(UNITS, ["UTC", "Asia/Tokyo", "+05:30", "America/New_York"], strict=True)
    ),
    *(
        (kind, lambda n: time(n // 2, n))
        for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))
    ),
    *((pa.duration(unit), lambda n: timedelta(hours=5 * n - 12, seconds=n)) for unit in UNITS),
    *((pa.duration(unit), lambda n: timedelta(milliseconds=150 * n)) for unit in UNITS[1:]),
]
ROUTES = ["pandas", "polars", "arrow", "parquet", "csv"]
NOT_CARRIED = {
    "pandas": ("interval", "uuid", "string_view"),
    "polars": ("interval", "uuid", "decimal256", "dictionary<values=int64", "+05:30"),
    "parquet": ("interval",),
    "csv": ("interval", "uuid", "binary", "string_view"),
    "spark": (
        "interval",
        "uuid",
        "decimal256",
        "dictionary",
        "uint",
        "halffloat",
        "time32",
        "time64",
        "date64",
        "fixed",
        "view",
    ),
}
"""The types that each library itself cannot hold, or changes."""


def table_of(kind, value, levels):
    """Each of so many values is in four rows, and the label is whether it is in the upper half."""
    numbers = [*range(levels)] * 4
    storage = getattr(kind, "value_type", getattr(kind, "storage_type", kind))
    cells = pa.array([*map(value, numbers), None], storage)
    cells = cells.dictionary_encode().cast(kind) if pa.types.is_dictionary(kind) else cells.cast(kind)
    return pa.table({"x": cells, "label": [number >= levels / 2 for number in numbers] + [True]})


def through(route, table, folder, spark=None):
    frame = table.to_pandas(integer_object_nulls=True) if route in ("pandas", "csv") else None
    if route == "csv":
        frame.to_csv(folder / "rows.csv", index=False)
    elif route == "parquet":
        pq.write_table(table, folder / "rows.parquet")
    elif route == "spark":
        return spark.createDataFrame(table)
    elif route == "polars":
        return pl.from_arrow(table)
    return {"pandas": frame, "arrow": table, "dicts": table.to_pylist()}.get(route, folder / f"rows.{route}")


def codes(selection, rows, folder):
    if hasattr(rows, "sparkSession"):
        return [row.features[0] for row in selection.transform(rows.coalesce(1)).collect()]
    if hasattr(rows, "suffix"):
        (folder / "run" / "manifest.json").parent.mkdir(exist_ok=True)
        (folder / "run" / "manifest.json").write_text('{"format_version": 1, "options": {}}')
        selection.save(folder / "run" / "selection.json")
        run = fsspark.transform(rows, folder / "out", folder / "run", engine="embedded")
        vectors = pq.read_table(f"{run.path}/vectors.parquet")["features"].to_pylist()
        return [sum(vector["values"]) for vector in vectors]
    return selection.vectorise(rows).toarray()[:, 0].tolist()


def carrying(kind, routes):
    return [route for route in routes if not any(name in str(kind) for name in NOT_CARRIED.get(route, ()))]


def check(table, fitting, serving, folder, spark=None):
    """The codes must split the rows as the values do, or else as five bins of equal size would."""
    source = through(fitting, table, folder, spark)
    corpus = fsspark.read(source, table=True) if fitting == "spark" else read(source, table=True)
    selection = fsspark.select(corpus, "ig", 1, include=["x"], binning="quantile")
    expected = codes(selection, source, folder)
    levels = len(set(map(str, table["x"].to_pylist()))) - 1
    assert len(set(expected)) - 1 in ((levels,) if levels <= 10 else (levels, 5)), fitting
    for route in serving:
        assert codes(selection, through(route, table, folder, spark), folder) == expected, (fitting, route)


@pytest.mark.parametrize(("case", "levels"), list(product(range(len(VALUES)), [6, 30])))
def test_every_type_through_two_routes_and_dicts(tmp_path, case, levels):
    kind, value = VALUES[case]
    routes = carrying(kind, ROUTES)
    fitting, serving = random.Random(f"{case} {levels}").sample(routes * (1 + (len(routes) < 2)), 2)
    check(table_of(kind, value, levels), fitting, [serving, "dicts"], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("case", [at for at, (kind, _) in enumerate(VALUES) if carrying(kind, ["spark"])])
def test_every_type_through_spark(spark, tmp_path, case):
    kind, value = VALUES[case]
    choose = random.Random(case)
    fitting, serving = choose.sample(["spark", choose.choice(carrying(kind, ROUTES))], 2)
    check(table_of(kind, value, choose.choice([6, 30])), fitting, [serving, "dicts"], tmp_path, spark)


def test_files_with_durations_in_two_units(tmp_path):
    table = table_of(pa.duration("ns"), lambda n: timedelta(minutes=n), 30)[:120]
    (tmp_path / "in").mkdir()
    pq.write_table(table[:60], tmp_path / "in" / "a.parquet")
    pq.write_table(
        table[60:].cast(pa.schema({"x": pa.duration("us"), "label": pa.bool_()})), tmp_path / "in" / "b.parquet"
    )
    selection = fsspark.select(read(tmp_path / "in", table=True), "ig", 1)
    assert selection.scores == pytest.approx([1])
    assert selection.bins[0].cuts == (14.5 * 60,)


@pytest.mark.parametrize("levels", [6, 30])
def test_numbers_without_a_unit_are_no_durations(levels):
    selection = fsspark.select(read(table_of(pa.duration("s"), timedelta, levels), table=True), "ig", 1)
    with pytest.raises(fsspark.InputError, match="'x' held durations"):
        selection.vectorise([{"x": 86400}])


@pytest.mark.parametrize("form", ["jsonl", "csv", "polars"])
def test_codes_of_nineteen_digits(tmp_path, form):
    frame = table_of(pa.int64(), lambda n: 10**18 + n, 6)[:24].to_pandas()
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    source = pl.from_pandas(frame).cast({"x": pl.Int128}).lazy() if form == "polars" else tmp_path / f"rows.{form}"
    selection = fsspark.select(read(source, table=True), "ig", 1)
    assert selection.scores == pytest.approx([1])
    assert selection.vectorise([{"x": 10**18 + n} for n in (0, 5, 6)]).toarray().ravel().tolist() == [0, 5, 7]
    with pytest.raises(fsspark.InputError, match="'x' holds floats"):
        selection.vectorise([{"x": 1e18}])


def test_a_lazy_frame_is_served():
    frame = pl.from_arrow(table_of(pa.int64(), int, 6)[:24])
    selection = fsspark.select(read(frame, table=True), "ig", 1)
    assert selection.vectorise(frame.lazy()).toarray().ravel().tolist() == frame["x"].to_list()
    assert selection.keep_columns(frame.lazy()).collect().equals(frame.select("x"))


@pytest.mark.parametrize("stored", [False, True])
def test_categoricals_of_whole_numbers(tmp_path, stored):
    numbers = np.arange(600) % 30
    frame = pd.DataFrame({"x": pd.Categorical(numbers), "label": pd.Categorical(numbers * 7 + 100)})
    frame.to_parquet(tmp_path / "rows.parquet")
    selection = fsspark.select(read(tmp_path / "rows.parquet" if stored else frame, table=True), "ig", 1)
    assert selection.bins[0].type == "category"
    assert selection.scores == pytest.approx([np.log2(30)])


def test_intervals_of_pandas_from_parquet(tmp_path):
    frame = pd.DataFrame({"x": pd.interval_range(0, 4).repeat(5), "label": [0] * 10 + [1] * 10})
    frame.to_parquet(tmp_path / "rows.parquet")
    selection = fsspark.select(read(tmp_path / "rows.parquet", table=True), "ig", 1)
    assert selection.vectorise(frame).toarray().ravel().tolist() == np.arange(4).repeat(5).tolist()
