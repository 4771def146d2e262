"""Excel workbooks, by python-calamine. A sheet is read as its CSV would be."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from fsspark.data.names import Header
from fsspark.data.readers.delimited import read_delimited
from fsspark.data.readers.streams import check_unpacked, whole_file
from fsspark.data.records import Reading, Records
from fsspark.errors import listing
from fsspark.maths.arrays import gathered

LARGEST_WORKBOOK = 1 << 30
MOST_CELLS = 50_000_000


def read_workbook(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    from python_calamine import CalamineError, CalamineWorkbook

    data, wanted = io.BytesIO(whole_file(chunks, reading, LARGEST_WORKBOOK)), reading.options.sheet
    try:
        _check_size(data, reading)
        book = CalamineWorkbook.from_filelike(data)
        name = Header(book.sheet_names).find(wanted) if wanted else book.sheet_names[0]
        if name is None:
            raise reading.refuse(
                None, f"there is no sheet {wanted!r}. Give --sheet one of {listing(book.sheet_names)}."
            )
        rows = book.get_sheet_by_name(name).to_python()
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise reading.refuse(None, f"cannot be read as a workbook: {error}. Restore it, or pass --format.") from None
    if not wanted and len(book.sheet_names) > 1:
        reading.log.notes.add(f"Only the first sheet, {name!r}, is read. --sheet names another.")
    reading.options = replace(reading.options, encoding="utf-8", delimiter=",", quote='"', escape=None)
    reading.piece = reading.piece._replace(format="csv")
    return read_delimited(map(_as_csv, gathered(rows, len, 100_000)), reading)


def _check_size(data: io.BytesIO, reading: Reading) -> None:
    """The library holds a whole sheet, with every empty cell up to the last."""
    if zipfile.is_zipfile(data):
        archive = zipfile.ZipFile(data)
        size = sum(member.file_size for member in archive.infolist())
        check_unpacked(size, reading)
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        corners = [re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', archive.open(name).read(4096)) for name in sheets]
        cells = [reduce(lambda n, c: 26 * n + c - 64, corner[1], 0) * int(corner[2]) for corner in corners if corner]
        if size > LARGEST_WORKBOOK or max(cells, default=0) > MOST_CELLS:
            raise reading.refuse(
                None, f"the workbook is over the limit of 1 GB or {MOST_CELLS:,} cells. Save it as CSV."
            )
    data.seek(0)


def _as_csv(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    whole = ([int(cell) if type(cell) is float and cell.is_integer() else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(whole)
    return text.getvalue().encode()
