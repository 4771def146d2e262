"""About ten periods over some times: days, weeks, months or years; or, for plain numbers, round steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fsspark.data.documents import Documents
from fsspark.maths.arrays import Array, FloatArray
from fsspark.table.coding import Coding
from fsspark.table.crosstabs import MISSING, spelt_number

PERIODS = 10
DAY = 86_400
MONTHS = (1200, 600, 240, 120, 60, 24, 12, 6, 3, 2, 1)
SECONDS = (14 * DAY, 7 * DAY, 3 * DAY, 2 * DAY, DAY, 43_200, 21_600, 10_800, 7200, 3600, 1800, 900, 300, 60, 10, 1)
MONDAY = 4 * DAY


@dataclass(frozen=True)
class Calendar:
    """The periods of a time column, and the coding that reads its cells as numbers."""

    coding: Coding
    starts: tuple[float, ...]
    names: tuple[str, ...]
    """The periods' names, each from its start. The last name is for the rows without a time."""

    @classmethod
    def over(cls, coding: Coding, times: FloatArray) -> "Calendar":
        """Return about PERIODS periods over these sorted times.

        Only the periods that hold a time count, so one date far from the others changes little.
        """
        ways = [times] if len(times) == 1 else _of_dates(times) if coding.type == "date" else _of_numbers(times)
        starts = min(map(np.unique, ways), key=lambda starts: abs(np.log(len(starts) / PERIODS))).tolist()
        are_dates = coding.type == "date" and not 0 <= times[0] <= times[-1] < DAY  # or else they are times of day
        names = [_date(start) if are_dates else spelt_number(start, coding, 12).replace(",", "") for start in starts]
        for ending in ("-01", "-01") if are_dates else ():
            names = (
                [name.removesuffix(ending) for name in names] if all(name.endswith(ending) for name in names) else names
            )
        return cls(coding, tuple(starts), (*names, MISSING))

    def periods(self, documents: Documents) -> Array:
        """Return the number of each document's period. A document without a time gets the last."""
        times = self.coding.raw(documents.times)
        return np.where(np.isnan(times), len(self.starts), np.searchsorted(self.starts[1:], times, "right"))


def _date(seconds: float) -> str:
    """Return a moment in seconds as its date, with its time unless that is midnight."""
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _of_dates(times: FloatArray) -> Iterator[FloatArray]:
    """Yield the start of each time's period, for each length of period."""
    months = np.floor(times).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    for step in MONTHS:
        yield (months // step * step).astype("datetime64[M]").astype("datetime64[s]").astype(np.float64)
    yield from ((times - MONDAY) // step * step + MONDAY for step in SECONDS)


def _of_numbers(times: FloatArray) -> Iterator[FloatArray]:
    """Yield the start of each time's period, for round steps from the range of the times down to far less than that."""
    if len(times) <= 1.5 * PERIODS:
        yield times
    top = int(np.log10(times[-1] / 2 - times[0] / 2 or 1))
    for step in (factor * 10.0**power for power in range(top, top - 9, -1) for factor in (5, 2, 1)):
        yield np.floor(np.round(times / step, 9)) * step
