"""Keeping only recent files, or recent partitions of a catalog table."""

import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from statistics import median

from fsspark import journal
from fsspark.data.records import Piece
from fsspark.errors import InputError

UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
DAY = 24 * 3600
_DATE = re.compile(r"(?:[/=])(\d{4})(?:-|/(?:\w+=)?)(\d\d?)(?:-|/(?:\w+=)?)(\d\d?)(?=[-/ T])|=(20\d\d)(\d\d)(\d\d)")


def window_length(window: str) -> timedelta:
    """Return the length of time that --window spells, such as 12h, 30d or 8w. A bare number is days."""
    if not (match := re.fullmatch(r"([1-9]\d{0,4})([hdw]?)", window)):
        raise InputError(f"--window must be hours, days or weeks, such as 12h, 30d or 8w, not {window!r}.")
    return int(match[1]) * UNITS[match[2] or "d"]


def partition_date(path: str) -> datetime | None:
    """Return the date of the innermost dated folder in a path, or None.

    It may be written as date=2026-01-31, dt=20260131, 2026/01/31 or year=2026/month=1/day=31.
    """
    try:
        year, month, day = (int(part) for part in _DATE.findall(path)[-1] if part)
        return datetime(year, month, day, tzinfo=timezone.utc)
    except (IndexError, ValueError):
        return None


def recent(pieces: Sequence[Piece], window: str, by: str) -> list[Piece]:
    """Return the files dated less than `window` before the newest, so that a late night loses none of them."""
    folders = [piece.path.rpartition("/")[0] + "/" for piece in pieces]
    common_prefix = os.path.commonprefix(folders)  # noqa: RUF071  # by character, to see where the names begin to differ
    varying_part = re.search(
        r"/[^/]*=|(/\d{1,4})*/[^/]*$", common_prefix
    )  # a date above every file dates none, unless a partition
    dates = [partition_date(folder[varying_part.start() if varying_part else 0 :]) for folder in folders]
    if None in dates and pieces[0].stamp:
        raise InputError(
            f"--window needs a table that is partitioned by date, and {pieces[dates.index(None)].path} has no date. "
            "Choose the rows with --where."
        )
    if by == "modified" or (by == "auto" and not any(dates)):
        by = "modification time"
        times = [piece.modified for piece in pieces]
    elif None in dates:
        raise InputError(
            f"{pieces[dates.index(None)].path} is in no date partition. Move it, or use --window-by modified."
        )
    else:
        by = "date partition"
        times = [date.timestamp() for date in dates if date]
    length = window_length(window).total_seconds()
    write_times = (
        [piece.modified for piece in pieces] if by == "date partition" else []
    )  # in case the clock was set back
    end = _last_believable(pieces, times, max([time.time(), *write_times]), length)
    if strays := [piece.path for piece, timestamp in zip(pieces, times, strict=True) if timestamp > end]:
        journal.warn(
            f"Left out {len(strays):,} file(s) whose {by} is in the future, and far from the others: "
            f"{', '.join(strays[:5])}. Correct the date."
        )
    kept_pieces = [piece for piece, timestamp in zip(pieces, times, strict=True) if end - length < timestamp <= end]
    unit = "partitions" if pieces and pieces[0].stamp else "files"
    journal.note(f"The window holds {len(kept_pieces):,} of {len(pieces):,} {unit}, by {by}.")
    return kept_pieces


def _last_believable(pieces: Sequence[Piece], times: list[float], now: float, window: float) -> float:
    """Return the newest date, passing over a small part of the data that lies in the future after an unusual gap."""
    sizes: Counter[float] = Counter()
    for piece, timestamp in zip(pieces, times, strict=True):
        sizes[timestamp] += piece.size
    dates = sorted(sizes)
    gaps = [later - earlier for earlier, later in pairwise(dates)]
    for at, gap in enumerate(gaps, 1):
        if dates[at] > now + DAY and gap > max(min(window, 7 * DAY), 2 * DAY, 2 * median(gaps[: at - 1] or [0])):
            far_ahead = dates[at] > now + 365 * DAY > dates[at - 1]
            if far_ahead or 2 * sum(sizes[timestamp] for timestamp in dates[at:]) <= sizes.total():
                return dates[at - 1]
    return max(dates, default=0)
