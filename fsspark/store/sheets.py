"""CSV for people, safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from fsspark.selection import Selection

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _as_text(cell: Any) -> Any:
    """Return a cell with its control characters spelt out, and an apostrophe where it could run as a formula."""
    if not isinstance(cell, str):
        return cell
    cell = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], cell)
    may_be_a_formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith("\t")
    return f"'{cell}" if may_be_a_formula else cell


def sheet(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    """Return the rows as the bytes of a CSV file."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *([*map(_as_text, row)] for row in rows)])
    return text.getvalue().encode()


def selection_sheet(selection: Selection) -> bytes:
    """Return the bytes of selection.csv."""
    columns = selection.columns()
    return sheet(list(columns), zip(*columns.values(), strict=True))
