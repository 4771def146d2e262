"""Rows of a table that are not records: the types or units under a header, and the totals at the foot."""

import math
import re
from contextlib import suppress

import pyarrow as pa

from fsspark.data.labels import NO_LABEL
from fsspark.data.records import Reading

_TYPES = {"", "d", "c", "s", "t", "discrete", "continuous", "string", "time"}
_ROLES = {"", "class", "meta", "ignore", "weight"}
_NUMBER = re.compile(r"\s*[^\w\s]{0,2}\d")
_TOTAL = re.compile(r"(?i)((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt)\W?")


def check_no_type_rows(below: list[str], delimiter: str, line: int, reading: Reading) -> None:
    """`below` are the lines under the header, which is on `line`."""
    rows = [{cell.strip() for cell in text.split(delimiter)} for text in below[:2]]
    if len(rows) == 2 and (rows[0] - {""}) & _TYPES and "class" in rows[1] and rows[1] <= _ROLES:
        raise reading.refuse(
            None,
            f"lines {line + 1} and {line + 2} give the columns' types and roles, as Orange writes them. Remove them.",
        )


def without_units(table: pa.Table, reading: Reading) -> pa.Table:
    """For the first batch of a file. A row of units has a word above some columns of numbers, and nothing else."""
    if len(table) < 4 or any(_NUMBER.match(column[0].as_py()) for column in table.columns[:3]):
        return table
    rows = zip(*(column[:20].to_pylist() for column in table.columns), strict=True)
    units, *records = ([cell.strip() for cell in row] for row in rows)
    below = [[record[at] for record in records if record[at]] for at, unit in enumerate(units) if unit]
    if not below or any(_NUMBER.match(unit) or unit.lower() in NO_LABEL for unit in units):
        return table
    if not all(cells and all(map(_NUMBER.match, cells)) for cells in below):
        return table
    reading.log.notes.add("The row under the header gives units, so it is left out.")
    return table[1:]


def without_totals(table: pa.Table, whole: bool, reading: Reading) -> pa.Table:
    """For the last batch of a file. Unless that is the `whole` file, the totals can only be seen to be the greater."""
    if len(table) < 4:
        return table
    starts = [column[-1].as_py().strip() for column in table.columns[:3]]
    named = any(map(_TOTAL.fullmatch, starts))
    if not named and (starts[0] or not whole):
        return table
    sums = [found for column in table.columns[:200] if (found := _is_a_sum(column.to_pylist(), whole)) is not None]
    if sum(sums) < (1 if named else max(2, len(sums) / 2)):
        return table
    reading.log.notes.add("The last row sums the others, so it is left out.")
    return table[:-1]


def _is_a_sum(cells: list[str], whole: bool) -> bool | None:
    """None unless they are amounts. Where one is not a plain number, only their digits count."""
    filled = [cell for cell in cells[:-1] if cell.strip()]
    for digits in (str, lambda cell: re.sub(r"[^\d-]", "", cell)):
        with suppress(ValueError, OverflowError):
            amounts, last = [float(digits(cell)) for cell in filled], float(digits(cells[-1]))
            total = math.fsum(amounts)
            if sum(map(bool, amounts)) >= 3:
                return math.isclose(last, total, rel_tol=1e-4) if whole else last >= total > 0
    return None
