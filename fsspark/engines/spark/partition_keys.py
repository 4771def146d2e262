"""What a catalog table is partitioned by, and the conditions that pick some of its partitions."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import quote

from pyspark.sql import Column, functions
from pyspark.sql.types import DataType, TimestampType

from fsspark.engines.spark.frames import quoted

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
SECONDS_IN_A_DAY = 86_400


class Period(NamedTuple):
    """One of Iceberg's transforms of a time."""

    unit: str
    """The day, month or year that partitions are grouped by."""
    first_day: str
    """The SQL for the first day of that unit, from the value that Iceberg stores."""
    digits: int
    """How much of that day's ISO spelling names the unit."""


PERIODS = {
    "hour": Period("day", "date_from_unix_date(int(floor({} / 24)))", 10),
    "day": Period("day", "{}", 10),
    "month": Period("month", "add_months(DATE '1970-01-01', {})", 7),
    "year": Period("year", "add_months(DATE '1970-01-01', 12 * {})", 4),
}


class Key(NamedTuple):
    """What a table is partitioned by: a column, or the period in UTC that a column's time falls in."""

    name: str
    column: str
    kind: DataType
    period: Period | None = None

    def of_rows(self) -> Column:
        """Return the key's value for each row."""
        cells = functions.col(quoted(self.column))
        if self.period is None:
            return cells
        if isinstance(self.kind, TimestampType):
            days = functions.floor(functions.unix_seconds(cells) / SECONDS_IN_A_DAY)
            cells = functions.date_from_unix_date(days.cast("int"))
        day = cells.cast("date")
        return day if self.period.unit == "day" else functions.trunc(day, self.period.unit)

    def among(self, values: set[str | None]) -> Column:
        """Return a condition for the rows with these values, in a form by which a source skips other partitions."""
        cells = functions.col(quoted(self.column))
        non_null_values = sorted(value for value in values if value is not None)
        if self.period is None:
            conditions = (
                [cells.isin([functions.lit(value).cast(self.kind) for value in non_null_values])]
                if non_null_values
                else []
            )
        else:
            spans = _spans([date.fromisoformat(value) for value in non_null_values], self.period.unit)
            conditions = [(cells >= self._midnight(start)) & (cells < self._midnight(stop)) for start, stop in spans]
        return _any_of(conditions + [cells.isNull()] * (None in values))

    def _midnight(self, day: date) -> Column:
        """Return the start of the day, in UTC, as a literal of the column's type."""
        zone = " 00:00:00Z" if isinstance(self.kind, TimestampType) else ""
        return functions.lit(f"{day}{zone}").cast(self.kind)

    def folder(self, value: str | None) -> str:
        """Return the name that a folder of this partition would have."""
        text = HIVE_NULL if value is None else value[: self.period.digits] if self.period else quote(value, " :")
        return f"{self.name}={text}"


def _spans(starts: list[date], unit: str) -> list[tuple[date, date]]:
    """Return the stretches that the periods with these first days cover, each as its first day and the day after."""
    spans: list[tuple[date, date]] = []
    for start in starts:
        stop = start + timedelta({"day": 1, "month": 31, "year": 366}[unit])
        stop = stop if unit == "day" else stop.replace(day=1)
        if spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans


def _any_of(conditions: Sequence[Column]) -> Column:
    """Return the OR of the conditions as a balanced tree, since Spark overflows its stack on a long chain."""
    if len(conditions) <= 1:
        return conditions[0] if conditions else functions.lit(False)
    half = len(conditions) // 2
    return _any_of(conditions[:half]) | _any_of(conditions[half:])
