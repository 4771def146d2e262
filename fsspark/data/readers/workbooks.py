"""Excel workbooks, by python-calamine. A sheet is read as its CSV would be."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import IO, Any
from xml.etree import ElementTree

from fsspark.data.names import Header
from fsspark.data.readers.delimited import read_delimited
from fsspark.data.readers.streams import check_unpacked, whole_file
from fsspark.data.records import Reading, Records
from fsspark.data.spelling import without_a_locale
from fsspark.errors import listing
from fsspark.maths.arrays import gathered

LARGEST_WORKBOOK = 1 << 30
MOST_CELLS = 50_000_000
_TOO_LARGE = f"the workbook is over the limit of 1 GB or {MOST_CELLS:,} cells. Save it as CSV."
_FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_workbook(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Return the records of the sheet that --sheet names, or of the first, in batches."""
    from python_calamine import CalamineError, CalamineWorkbook

    data = io.BytesIO(whole_file(chunks, reading, LARGEST_WORKBOOK))
    wanted_sheet = reading.options.sheet
    try:
        _check_size(data, reading)
        book = CalamineWorkbook.from_filelike(data)
        name = Header(book.sheet_names).find(wanted_sheet) if wanted_sheet else book.sheet_names[0]
        if name is None:
            raise reading.refuse(
                None, f"there is no sheet {wanted_sheet!r}. Give --sheet one of {listing(book.sheet_names)}."
            )
        _check_sheet(data, name, reading)
        rows = _unmerged(book.get_sheet_by_name(name))
    except (CalamineError, zipfile.BadZipFile, OSError, ElementTree.ParseError) as error:
        raise reading.refuse(None, f"cannot be read as a workbook: {error}. Restore it, or pass --format.") from None
    if not wanted_sheet and len(book.sheet_names) > 1:
        reading.log.notes.add(f"Only the first sheet, {name!r}, is read. --sheet names another.")
    reading.options = replace(reading.options, encoding="utf-8", delimiter=",", quote='"', escape=None)
    reading.piece = reading.piece._replace(format="csv")
    return read_delimited((_as_csv(batch, reading) for batch in gathered(rows, len, 100_000)), reading)


def _check_size(data: io.BytesIO, reading: Reading) -> None:
    """Raise if the workbook unpacks to too many bytes, and otherwise rewind it."""
    if zipfile.is_zipfile(data):
        size = sum(member.file_size for member in zipfile.ZipFile(data).infolist())
        check_unpacked(size, reading)
        if size > LARGEST_WORKBOOK:
            raise reading.refuse(None, _TOO_LARGE)
    data.seek(0)


def _check_sheet(data: io.BytesIO, name: str, reading: Reading) -> None:
    """Refuse a sheet that spans too many cells, or has a formula without a saved value.

    The library holds every empty cell up to the last, and takes a formula that was never computed for empty.
    """
    archive = zipfile.ZipFile(data) if zipfile.is_zipfile(data) else None
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return
    sheets, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    ids = {
        value
        for sheet in sheets.iter()
        if sheet.get("name") == name
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    width = height = 0
    for target in (link.get("Target", "") for link in links if link.get("Id") in ids):
        with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as sheet:
            for part in iter(partial(_whole_cells, sheet), b""):
                if formula := _UNCOMPUTED.search(part):
                    raise reading.refuse(
                        None,
                        f"the formula in {formula[1].decode()} has no saved value. "
                        "Open the workbook in a spreadsheet program, and save it.",
                    )
                letters, numbers = zip((b"A", b"1"), *_FILLED.findall(part), strict=True)
                width = max(width, *(reduce(lambda n, c: 26 * n + c - 64, column, 0) for column in set(letters)))
                height = max(height, *map(int, set(numbers)))
                if width * height > MOST_CELLS:
                    raise reading.refuse(None, _TOO_LARGE)


def _whole_cells(sheet: IO[bytes]) -> bytes:
    """Return the next few megabytes of a sheet's XML, up to the end of a cell."""
    part = bytearray(sheet.read(4 << 20))
    while not part.endswith(b"</c>") and len(part) < 5 << 20 and (more := sheet.read(1)):
        part += more
    return bytes(part)


def _unmerged(sheet: Any) -> list[list[Any]]:
    """Return the sheet's rows, with a cell that is merged over several rows repeated in each."""
    rows = sheet.to_python()
    (top_row, left_column) = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= first - top_row < len(rows) and 0 <= column - left_column < len(rows[0]):
            for row in rows[first - top_row + 1 : last - top_row + 1]:
                row[column - left_column] = rows[first - top_row][column - left_column]
    return list(rows)


def _as_csv(rows: list[list[Any]], reading: Reading) -> bytes:
    """Return the rows as CSV, with every field quoted."""

    def spelt(number: float) -> int | str:
        """Return a whole number as an int, and any other as text."""
        if number.is_integer():
            return int(number)
        return without_a_locale(str(number), reading.decimal) if reading.options.table else str(number)

    text = io.StringIO()
    cells = ([spelt(cell) if type(cell) is float else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(cells)
    return text.getvalue().encode()
