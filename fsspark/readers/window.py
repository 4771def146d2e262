"""Keeping only recent files."""

import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from fsspark import journal
from fsspark.errors import InputError
from fsspark.readers.records import Piece

UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_DATE = re.compile(r"(?:[/=])(\d{4})(?:-|/(?:\w+=)?)(\d\d?)(?:-|/(?:\w+=)?)(\d\d?)(?=[-/ T])|=(20\d\d)(\d\d)(\d\d)")


def window_length(window: str) -> timedelta:
    if not (found := re.fullmatch(r"([1-9]\d{0,4})([hdw]?)", window)):
        raise InputError(f"--window must be hours, days or weeks, such as 12h, 30d or 8w, not {window!r}.")
    return int(found[1]) * UNITS[found[2] or "d"]


def partition_date(path: str) -> datetime | None:
    """The innermost folder's date: date=2026-01-31, dt=20260131, 2026/01/31 or year=2026/month=1/day=31."""
    try:
        year, month, day = (int(part) for part in _DATE.findall(path)[-1] if part)
        return datetime(year, month, day, tzinfo=timezone.utc)
    except (IndexError, ValueError):
        return None


def recent(pieces: Sequence[Piece], window: str, by: str) -> list[Piece]:
    """The files dated less than `window` before the newest. So the result depends on the data, and not on the clock."""
    folders = [piece.path.rpartition("/")[0] + "/" for piece in pieces]
    shared = os.path.commonprefix(folders)  # noqa: RUF071  # by character, to see where the names begin to differ
    above = re.search(r"/[^/]*=|(/\d{1,4})*/[^/]*$", shared)  # a date above every file dates none, unless a partition
    dates = [partition_date(folder[above.start() if above else 0 :]) for folder in folders]
    if by == "modified" or (by == "auto" and not any(dates)):
        by, times = "modification time", [piece.modified for piece in pieces]
    elif None in dates:
        raise InputError(
            f"{pieces[dates.index(None)].path} is in no date partition. Move it, or use --window-by modified."
        )
    else:
        by, times = "date partition", [date.timestamp() for date in dates if date]
    start = max(times, default=0) - window_length(window).total_seconds()
    kept = [piece for piece, time in zip(pieces, times, strict=True) if time > start]
    journal.note(f"The window holds {len(kept):,} of {len(pieces):,} files, by {by}.")
    return kept
