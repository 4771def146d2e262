"""Rows of a table that are not records: the types, units or questions under a header, and totals."""

import math
import re
from contextlib import suppress
from itertools import takewhile

import pyarrow as pa

from fsspark.data.labels import NO_LABEL
from fsspark.data.records import Reading

MOST_HEADER_ROWS = 3
ROWS_LOOKED_AT = 20
_TYPES = {"", "d", "c", "s", "t", "discrete", "continuous", "string", "time"}
_ROLES = {"", "class", "meta", "ignore", "weight"}
_NUMBER = re.compile(r"\s*[^\w\s]{0,2}\d")
_TOTAL = re.compile(r"(?i)((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt)\W?")


def check_no_type_rows(below: list[str], delimiter: str, line: int, reading: Reading) -> None:
    """Raise if Orange's rows of types and roles are `below` the header, which is on `line`."""
    rows = [{cell.strip() for cell in text.split(delimiter)} for text in below[:2]]
    if len(rows) == 2 and (rows[0] - {""}) & _TYPES and "class" in rows[1] and rows[1] <= _ROLES:
        raise reading.refuse(
            None,
            f"lines {line + 1} and {line + 2} give the columns' types and roles, as Orange writes them. Remove them.",
        )


def without_false_head(table: pa.Table, whole: bool, reading: Reading) -> pa.Table:
    """Return the first batch of a file without the units, further headers or totals that stand under its header."""
    table = _without_units(_without_further_headers(table, reading), reading)
    if _is_totals(table, 0, whole):
        reading.log.notes.add("The row under the header sums the others, so it is left out.")
        return table[1:]
    return table


def _first_rows(table: pa.Table) -> list[list[str]]:
    """Return the trimmed cells of the table's first ROWS_LOOKED_AT rows."""
    rows = zip(*(column[:ROWS_LOOKED_AT].to_pylist() for column in table.columns), strict=True)
    return [[cell.strip() for cell in row] for row in rows]


def _without_further_headers(table: pa.Table, reading: Reading) -> pa.Table:
    """Return the table without further rows of headers.

    Such a row has a word of its own above every column of numbers, as a survey's questions are.
    """
    if len(table) < 2 * MOST_HEADER_ROWS or all(_NUMBER.match(column[0].as_py()) for column in table.columns[:3]):
        return table
    rows = _first_rows(table)
    columns_below = zip(*rows[MOST_HEADER_ROWS:], strict=True)
    numeric_places = [
        at for at, cells in enumerate(columns_below) if any(cells) and all(map(_NUMBER.match, filter(None, cells)))
    ]

    def is_header(row: list[str]) -> bool:
        """Return whether the row is full, and has a different word above each of several columns of numbers."""
        words = {row[at] for at in numeric_places if row[at] and not _NUMBER.match(row[at])}
        return len({word for word in words if word.lower() not in NO_LABEL}) == len(numeric_places) > 1 and all(row)

    count = len(list(takewhile(is_header, rows[:MOST_HEADER_ROWS])))
    if count:
        reading.log.notes.add(f"The {count} row(s) under the header describe the columns, so they are left out.")
    return table[count:]


def _without_units(table: pa.Table, reading: Reading) -> pa.Table:
    """Return the table without a first row of units: a word above some columns of numbers, and nothing else."""
    if len(table) < 4 or any(_NUMBER.match(column[0].as_py()) for column in table.columns[:3]):
        return table
    units, *records = _first_rows(table)
    columns_below = [[record[at] for record in records if record[at]] for at, unit in enumerate(units) if unit]
    if not columns_below or any(_NUMBER.match(unit) or unit.lower() in NO_LABEL for unit in units):
        return table
    if not all(cells and all(map(_NUMBER.match, cells)) for cells in columns_below):
        return table
    reading.log.notes.add("The row under the header gives units, so it is left out.")
    return table[1:]


def without_totals(table: pa.Table, whole: bool, reading: Reading) -> pa.Table:
    """Return the last batch of a file without a last row of totals."""
    if _is_totals(table, -1, whole):
        reading.log.notes.add("The last row sums the others, so it is left out.")
        return table[:-1]
    return table


def _is_totals(table: pa.Table, row: int, whole: bool) -> bool:
    """Return whether the row sums the others. Unless they are the `whole` file, it can only be seen to be greater."""
    if len(table) < 4:
        return False
    starts = [column[row].as_py().strip() for column in table.columns[:3]]
    is_named = any(map(_TOTAL.fullmatch, starts))
    if not is_named and (starts[0] or not whole):
        return False
    columns = (column.to_pylist() for column in table.columns[:200])
    sums = [is_sum for cells in columns if (is_sum := _is_a_sum(cells.pop(row), cells, whole)) is not None]
    return sum(sums) >= (1 if is_named else max(2, len(sums) / 2))


def _is_a_sum(total_cell: str, cells: list[str], whole: bool) -> bool | None:
    """Return whether the total sums the cells, or None if they are not amounts.

    Unless they are the `whole` column, it need only reach their sum. Where one is not a plain number, only their digits
    count.
    """
    filled_cells = [cell for cell in cells if cell.strip()]
    for digits in (str, lambda cell: re.sub(r"[^\d-]", "", cell)):
        with suppress(ValueError, OverflowError):
            amounts = [float(digits(cell)) for cell in filled_cells]
            claimed_total = float(digits(total_cell))
            total = math.fsum(amounts)
            if sum(map(bool, amounts)) >= 3:
                return math.isclose(claimed_total, total, rel_tol=1e-4) if whole else claimed_total >= total > 0
    return None
