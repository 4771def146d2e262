"""CSV and TSV, by the standard library's strict parser."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from fsspark.readers.header import Row, dialect, find_header
from fsspark.readers.layout import Layout
from fsspark.readers.records import BATCH_BYTES, LARGEST_RECORD, Reading, Records
from fsspark.readers.streams import chunks_of, decoded, short_lines

HEADER_LINES = 100
BATCH_CELLS = 2_000_000


def read_delimited(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    piece = reading.piece
    lines: Iterator[str] = decoded(short_lines(chunks, reading), reading)
    top = _top(decoded(chunks_of(reading, whole=True), reading) if piece.start else lines, reading)
    header = find_header(top, reading)
    if header is None:
        return
    if not piece.start:
        lines = chain(top[header.stop :], lines)
        if above := sum(bool(line.strip(f"{header.delimiter} \t\r\n")) for line in top[: header.start]):
            reading.warn("title", f"the header is on line {header.start + 1}; {above} line(s) above it are not read.")
    named = [at for at, name in enumerate(header.cells) if name]
    Layout.of([header.cells[at] for at in named] + [name for name, _ in piece.columns], reading.options, piece.path)
    cells: list[str] = []
    size = 0
    for row in _rows(lines, header, piece.line or header.stop, reading):
        cells += row
        size += sum(map(len, row))
        if size > BATCH_BYTES or len(cells) > BATCH_CELLS:
            yield reading.batch(_table(cells, header))
            cells, size = [], 0
    yield reading.batch(_table(cells, header))


def find_header_of(chunks: Iterable[bytes], reading: Reading) -> Row | None:
    return find_header(_top(decoded(short_lines(chunks, reading), reading), reading), reading)


def _top(lines: Iterator[str], reading: Reading) -> list[str]:
    csv.field_size_limit(LARGEST_RECORD)
    top: list[str] = []
    size = 0
    try:
        for line in lines:
            top.append(line if top else line.removeprefix("\ufeff"))
            size += len(line)
            if len(top) == HEADER_LINES or (size > 1 << 20 and len(top) >= 8):
                break
    except UnicodeError as error:
        raise reading.undecodable(error, len(top)) from None
    return top


def _rows(lines: Iterator[str], header: Row, before: int, reading: Reading) -> Iterator[list[str]]:
    """The rows that hold a record, each as wide as the named part of the header."""
    latest = [""]
    if reading.options.on_bad_record == "skip":
        lines = _remembering(lines, latest)
    reader = csv.reader(lines, strict=True, **dialect(reading, header.delimiter))
    width = header.extent
    names, unnamed = header.cells[:width], [at for at, name in enumerate(header.cells) if not name]
    while True:
        line = before + reader.line_num + 1
        try:
            row = next(reader, None)
        except UnicodeError as error:
            raise reading.undecodable(error, before + reader.line_num) from None
        except csv.Error as error:
            runs_on = before + reader.line_num > line or latest[0].count(reader.dialect.quotechar or '"') % 2 == 1
            _bad_quote(str(error), line, latest[0], runs_on, reading)
            continue
        if row is None:
            return
        if not row or not (row[0].strip() or "".join(row).strip()):
            continue
        if len(row) != width and (len(row) < width or "".join(row[len(header.cells) :]).strip()):
            hint = " If its fields are quoted, pass --quote '\"'." if reader.dialect.quoting == csv.QUOTE_NONE else ""
            problem = f"the row has {len(row)} field(s), and the header has {width}.{hint}"
            reading.reject(line, "wrong number of fields", problem, header.delimiter.join(row))
        elif row[0].lstrip("\ufeff").strip() == names[0] and width > 1 and _repeats(row, names):
            reading.warn("repeated header", f"line {line} repeats the header, and is not read.")
        else:
            if unnamed and any(at < len(row) and row[at].strip() for at in unnamed):
                reading.warn("unnamed", f"line {line} has text in a column without a name, which is not read.")
            yield row if len(row) == width else row[:width]


def _remembering(lines: Iterator[str], latest: list[str]) -> Iterator[str]:
    for latest[0] in lines:
        yield latest[0]


def _repeats(row: list[str], names: list[str]) -> bool:
    return [cell.strip() for cell in row[1 : len(names)]] == names[1:]


def _bad_quote(error: str, first: int, text: str, runs_on: bool, reading: Reading) -> None:
    """A fault within one line can be skipped. After a quote that runs on, no later record can be trusted."""
    if "field limit" in error:
        raise reading.refuse(
            first, f"a quote is never closed, or a field is over {LARGEST_RECORD >> 20} MB. Correct it."
        )
    if runs_on or "end of data" in error:
        raise reading.refuse(first, "a quote is never closed. Close it, or pass --quote none if quotes are plain text.")
    reading.reject(first, "bad quoting", "text follows a closing quote (write a quote inside a field twice).", text)


def _table(cells: list[str], header: Row) -> pa.Table:
    width = header.extent
    rows, flat = len(cells) // width, pa.array(cells, pa.string())
    by_column = flat.take(np.arange(len(cells), dtype=np.int32).reshape(rows, width).T.ravel())
    named = [at for at, name in enumerate(header.cells) if name]
    return pa.table([by_column.slice(at * rows, rows) for at in named], names=[header.cells[at] for at in named])
