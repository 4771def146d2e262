"""Finding the header and the delimiter of a delimited file."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from statistics import median_low
from typing import Any, NamedTuple

from fsspark.data.names import Header
from fsspark.data.records import Reading

DELIMITERS = {"csv": ",;\t", "tsv": "\t,;"}
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')
"""Matches a header as R's write.table writes it: quoted names with spaces between them."""


class Row(NamedTuple):
    """A line as one delimiter cuts it: its trimmed cells, the number of lines before it, and the number through it."""

    cells: list[str]
    delimiter: str
    start: int
    stop: int

    @property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        if self.cells and self.cells[-1]:
            return len(self.cells)
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


def dialect(reading: Reading, delimiter: str) -> dict[str, Any]:
    """Return the keywords that make `csv.reader` read this file with this delimiter."""
    quote = reading.options.quote or ('"' if reading.piece.format == "csv" else "none")
    if quote == delimiter:
        raise reading.refuse(None, "--quote and --delimiter must differ.")
    if quote == "none":
        return {"delimiter": delimiter, "quoting": csv.QUOTE_NONE}
    return {"delimiter": delimiter, "quotechar": quote, "skipinitialspace": delimiter != " "}


def _rows(lines: list[str], reading: Reading) -> Iterator[Row]:
    """Yield a Row for each line that is not blank and each delimiter that is tried."""
    for start, line in enumerate(lines):
        default_delimiters = " " if _QUOTED_NAMES.fullmatch(line) else DELIMITERS[reading.piece.format]
        for delimiter in (reading.options.separator or default_delimiters) if line.strip() else "":
            reader = csv.reader(lines[start : start + 20], **dialect(reading, delimiter))
            row = Row([cell.strip() for cell in next(reader)], delimiter, start, start + reader.line_num)
            if row.width and not (start == 0 and line.lower().startswith("sep=")):
                yield row


def find_header(lines: list[str], reading: Reading) -> Row | None:
    """Return the header among a file's first lines, or None if the file is blank.

    With --columns the file has no header, and the result holds those names. Otherwise it is the first row that names
    the label and either names the texts or is wide enough for a table. Failing that, it is the first row that names the
    texts, and failing that the first row that is as wide as most.
    """
    options = reading.options
    rows: list[Row] = []
    path_columns = [name for name, _ in reading.piece.columns]
    if options.columns:
        return _without_header(lines, reading)
    header_without_label = None
    for row in _rows(lines, reading):
        header = Header([cell for cell in row.cells if len(cell) < 256] + path_columns)
        if options.table:
            rows_as_wide = sum(
                row.delimiter == earlier_row.delimiter and earlier_row.width >= row.width for earlier_row in rows
            )
            fits = row.width > 1 and rows_as_wide < 3
        else:
            fits = None not in header.texts(options)
            if fits and (
                header_without_label is None
                or (row.start == header_without_label.start and row.width > header_without_label.width)
            ):
                header_without_label = row
        names_a_label = header.label(options) or (options.label_columns and header.find(options.label_columns[0]))
        if fits and names_a_label and (row.width > 1 or not path_columns):
            return row
        rows.append(row)
    if rows and "\0" in lines[0]:
        raise reading.undecodable(UnicodeError(), 0)
    return header_without_label or _first_full_row(rows)


def has_row_names(lines: list[str], header: Row, reading: Reading) -> bool:
    """Return whether each row starts with a name of its own that has no field in the header, as R writes it."""
    body = [line for line in lines[header.stop :] if line.strip()]
    if len(body) < 2 or reading.options.columns:
        return False
    rows = list(csv.reader(body, **dialect(reading, header.delimiter)))
    rows = rows[:-1] if len(rows) > 20 else rows  # the last may be cut short
    names = [row[0] for row in rows if len(row) == len(header.cells) + 1]
    look_like_names = all(name.isdigit() for name in names) or body[0].startswith('"')
    last_column_is_used = any(row[-1].strip() for row in rows)
    return look_like_names and last_column_is_used and 1 < len(rows) == len(set(names))


def _without_header(lines: list[str], reading: Reading) -> Row | None:
    """Return the given names, with the delimiter under which the most lines have that many fields."""
    names = list(reading.options.columns)
    rows = list(_rows(lines, reading))
    if not rows:
        return None
    fits = Counter(row.delimiter for row in rows if len(row.cells) == len(names) > 1).most_common(2)
    if len(fits) == 2 and fits[0][1] == fits[1][1]:
        raise reading.refuse(None, f"both {fits[0][0]!r} and {fits[1][0]!r} fit --columns. Name one with --delimiter.")
    return Row(names, fits[0][0] if fits else rows[0].delimiter, 0, 0)


def _first_full_row(rows: list[Row]) -> Row | None:
    """Return the first row that is as wide as most, for when there is no name to go by.

    A comma is tried last, as numbers may hold one.
    """
    full_rows = []
    for delimiter in dict.fromkeys(["\t", ";", *(row.delimiter for row in rows)]):
        delimited_rows = [row for row in rows if row.delimiter == delimiter]
        if delimited_rows and (median_width := median_low(row.width for row in delimited_rows)) > 1:
            full_rows.append(next(row for row in delimited_rows if row.width >= median_width))
    return (
        min(full_rows, key=lambda row: row.start)
        if full_rows
        else max(rows[:3], key=lambda row: row.width, default=None)
    )
