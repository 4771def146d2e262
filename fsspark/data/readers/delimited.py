"""CSV and TSV, by the standard library's strict parser. Lines that only need cutting at each delimiter go to Arrow."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from fsspark.data.layout import Layout
from fsspark.data.readers.false_rows import check_no_type_rows, without_false_head, without_totals
from fsspark.data.readers.header import Row, dialect, find_header, has_row_names
from fsspark.data.readers.plain_lines import plain_cells
from fsspark.data.readers.streams import chunks_of, decoded, short_lines
from fsspark.data.records import BATCH_BYTES, LARGEST_RECORD, Reading, Records
from fsspark.maths.arrays import CELLS_AT_ONCE
from fsspark.process_settings import csv_field_limit

_LONG_FIELDS = csv_field_limit(LARGEST_RECORD)
HEADER_LINES = 100
RUN_BYTES = 1 << 20
BATCH_CELLS = 2_000_000
WIDE_BATCH_BYTES = 96 << 20
FEWEST_ROWS = 512
"""The fewest rows in a batch of a wide table: each column has a fixed cost, so such a table gets larger batches."""
FEW_CELLS = 128
"""Fewer cells than this are quicker to cut in Python than in Arrow, which counts where the files are many and tiny."""


def read_delimited(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the records of a piece of a CSV or TSV file, in batches."""
    batches = _batches(chunks, reading)
    while True:
        with _LONG_FIELDS:  # not across a yield, where the caller may fail and never come back
            records = next(batches, None)
        if records is None:
            return
        yield records


def _batches(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Find the header, and yield the piece's records in batches, without any rows of units or totals."""
    piece = reading.piece
    lines: Iterator[str] = decoded(short_lines(chunks, reading), reading)
    top = _top(decoded(chunks_of(reading, whole=True), reading) if piece.start else lines, reading)
    header = find_header(top, reading)
    if header is None:
        return
    row_names = has_row_names(top, header, reading)
    if row_names:
        reading.log.notes.add("The first field of each row has no header. It is taken as a row name, and left out.")
    if not piece.start:
        lines = chain(top[header.stop :], lines)
        check_no_type_rows(top[header.stop :], header.delimiter, header.stop, reading)
        if any(bool(line.strip(f"{header.delimiter} \t\r\n")) for line in top[: header.start]):
            reading.log.notes.add(f"The header is on line {header.start + 1}, and what stands above it is not read.")
    named_places = [at for at, name in enumerate(header.cells) if name]
    Layout.of(
        [header.cells[at] for at in named_places] + [name for name, _ in piece.columns], reading.options, piece.path
    )
    escape = reading.options.escape or ("\\" if row_names else None)  # R escapes quotes too
    if escape and (quote := dialect(reading, header.delimiter).get("quotechar")) not in (None, escape):
        lines = _unescaped(lines, header.delimiter, quote, escape)
    pending_cells: list[pa.Array] = []
    rows = 0
    size = 0
    starts_the_file = not piece.start
    most_bytes = BATCH_BYTES * (4 if reading.options.table else 1)
    width = header.width
    cleans = reading.options.table and not reading.every_column

    def table(ends_the_file: bool = False) -> pa.Table:
        """Return the pending cells as a table, without any false rows under the file's header."""
        batch = _table(pending_cells, header)
        return without_false_head(batch, ends_the_file, reading) if cleans and starts_the_file else batch

    for cells in _cells(lines, header, piece.line or header.stop, reading, row_names):
        pending_cells.append(cells)
        rows = rows + len(cells) // width
        size = size + cells.nbytes
        enough_rows = rows >= FEWEST_ROWS or width < FEWEST_ROWS
        if size > WIDE_BATCH_BYTES or (enough_rows and (size > most_bytes or rows * width > BATCH_CELLS)):
            yield reading.batch(table())._replace(decoded=True)
            rows = 0
            size = 0
            starts_the_file = False
    ends_the_file = (piece.stop or piece.size) >= piece.size
    last_batch = table(ends_the_file)
    if cleans and ends_the_file:
        last_batch = without_totals(last_batch, starts_the_file, reading)
    yield reading.batch(last_batch)._replace(decoded=True)


def _cells(lines: Iterator[str], header: Row, before: int, reading: Reading, row_names: bool) -> Iterator[pa.Array]:
    """Yield the cells of a run of records at a time, in the order of the file. `before` lines have been read."""
    quote = dialect(reading, header.delimiter).get("quotechar", "")
    while run := _run(lines, before, reading):
        are_few = len(run) * header.width < FEW_CELLS
        cells = None if row_names or are_few else plain_cells(run, header, quote)
        lines_used = len(run)
        if cells is None:
            rows, lines_used = _rows(run, lines, header, before, reading, row_names)
            cells = pa.array(list(chain.from_iterable(rows)), pa.string())
        else:
            reading.found_at(range(before + 1, before + 1 + lines_used))
        before += lines_used
        yield cells


def _run(lines: Iterator[str], before: int, reading: Reading) -> list[str]:
    """Return the next lines, of about RUN_BYTES in all."""
    run: list[str] = []
    size = 0
    try:
        for line in lines:
            run.append(line)
            size += len(line) + 32
            if size > RUN_BYTES:
                break
    except UnicodeError as error:
        raise reading.undecodable(error, before + len(run)) from None
    return run


def find_header_of(chunks: Iterable[bytes], reading: Reading) -> Row | None:
    """Return the header of the file that starts with these chunks, or None if the file is blank."""
    with _LONG_FIELDS:
        return find_header(_top(decoded(short_lines(chunks, reading), reading), reading), reading)


def _top(lines: Iterator[str], reading: Reading) -> list[str]:
    """Return the first lines of a file, among which the header is sought."""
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


def _unescaped(lines: Iterator[str], delimiter: str, quote: str, escape: str) -> Iterator[str]:
    """Yield the lines in standard quoting.

    Spark escapes only inside quotes, where Python's parser would do so outside too.
    """
    q, e, d = map(re.escape, (quote, escape, delimiter))
    field = re.compile(rf"(?:^|(?<={d})) *{q}(?:{e}.|{q}{q}|[^{q}])*({q})?", re.DOTALL)
    to_standard = partial(re.compile(rf"{e}([{q}{e}])").sub, lambda match: match[1] * (1 + (match[1] == quote)))
    in_quotes = False
    for line in lines:
        text = quote * in_quotes + line
        yield field.sub(lambda match: to_standard(match[0]), text)[in_quotes:]
        in_quotes = any(match[1] is None for match in field.finditer(text))


def _rows(
    run: list[str], rest: Iterator[str], header: Row, before: int, reading: Reading, row_names: bool
) -> tuple[list[list[str]], int]:
    """Return the records that start in a run of lines, each as wide as the header's named part, and the lines used."""
    last_line = [""]
    rows = []
    width = header.width
    reader = csv.reader(_remembering(chain(run, rest), last_line), strict=True, **dialect(reading, header.delimiter))
    names = header.cells[:width]
    unnamed_places = [at for at, name in enumerate(header.cells) if not name]
    while reader.line_num < len(run):
        line = before + reader.line_num + 1
        try:
            row = next(reader)
        except UnicodeError as error:
            raise reading.undecodable(error, before + reader.line_num) from None
        except csv.Error as error:
            _check_escapes(last_line[0], line, reading)
            runs_on = before + reader.line_num > line or last_line[0].count(reader.dialect.quotechar or '"') % 2 == 1
            _bad_quote(str(error), line, runs_on, reading)
            continue
        if not row or not (row[0].strip() or "".join(row).strip()):
            continue
        row = row[1:] if row_names else row
        if len(row) != width and (len(row) < width or "".join(row[len(header.cells) :]).strip()):
            _check_escapes(last_line[0], line, reading)
            problem = (
                f"the row has {len(row)} field(s), and {'--columns' if header.stop == 0 else 'the header'} has {width}."
            )
            if reader.dialect.quoting == csv.QUOTE_NONE and not reading.options.quote and '"' in last_line[0]:
                problem += " If its fields are quoted, pass --quote '\"'."
            reading.reject(line, "wrong number of fields", problem)
        elif row[0].lstrip("\ufeff").strip() == names[0] and width > 1 and _repeats(row, names):
            reading.log.notes.add("A line that repeats the header is not read.")
        else:
            if unnamed_places and any(
                at < len(row) and row[at].strip() and (at or not row[0].isdigit()) for at in unnamed_places
            ):
                reading.warn("unnamed", f"line {line} has text in a column without a name, which is not read.")
            rows.append(row if len(row) == width else row[:width])
            reading.found_at([line])
    return rows, reader.line_num


def _remembering(lines: Iterator[str], last_line: list[str]) -> Iterator[str]:
    """Yield the lines, and keep the last that was yielded in `last_line[0]`."""
    for last_line[0] in lines:
        yield last_line[0]


def _check_escapes(text: str, line: int, reading: Reading) -> None:
    """Raise if a bad line escapes its quotes with a backslash. Skipping is no remedy for a file in another dialect."""
    if '\\"' in text and reading.options.escape is None and reading.piece.format == "csv":
        raise reading.refuse(line, "a quote follows a backslash, as in the CSV that Spark writes. Pass --escape '\\'.")


def _repeats(row: list[str], names: list[str]) -> bool:
    """Return whether the row's cells after the first are the header's names."""
    return [cell.strip() for cell in row[1 : len(names)]] == names[1:]


def _bad_quote(error: str, first: int, runs_on: bool, reading: Reading) -> None:
    """Reject a record whose fault lies within one line. Raise if a quote runs on, as no later record can be trusted."""
    if "field limit" in error:
        raise reading.refuse(
            first, f"a quote is never closed, or a field is over {LARGEST_RECORD >> 20} MB. Correct it."
        )
    if runs_on or "end of data" in error:
        raise reading.refuse(first, "a quote is never closed. Close it, or pass --quote none if quotes are plain text.")
    problem = (
        "text follows a closing quote. A quote inside a field is written twice; if quotes are plain text, "
        "pass --quote none."
    )
    reading.reject(first, "bad quoting", problem)


def _table(pending_cells: list[pa.Array], header: Row) -> pa.Table:
    """Return a table of `pending_cells`, which are in the order of the file, and empty that list."""
    cells = pa.concat_arrays(pending_cells or [pa.array([], pa.string())])
    pending_cells.clear()
    width = header.width
    rows = len(cells) // header.width
    named_places = [at for at, name in enumerate(header.cells) if name]
    step = min(max(CELLS_AT_ONCE // max(rows, 1), 1), width)
    by_column = (np.arange(step, dtype=np.int32)[:, None] + np.arange(rows, dtype=np.int32) * width).ravel()
    columns: list[pa.Array] = []
    for first in range(0, width, step):
        count = min(step, width - first)
        column_cells = cells.slice(first).take(by_column[: count * rows])
        columns += (column_cells.slice(at * rows, rows) for at in range(count))
    return pa.table([columns[at] for at in named_places], names=[header.cells[at] for at in named_places])
