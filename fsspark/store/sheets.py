"""CSV for people, safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from fsspark.selection import Selection


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell


def sheet(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *([*map(_as_text, row)] for row in rows)])
    return text.getvalue().encode()


def selection_sheet(selection: Selection) -> bytes:
    columns = selection.columns()
    return sheet(list(columns), zip(*columns.values(), strict=True))
