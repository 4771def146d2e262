"""Lines of a delimited file in which every delimiter ends a field and every line is a record."""

import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.readers.header import Row


def plain_cells(lines: list[str], header: Row, quote: str) -> pa.Array | None:
    """Return the cells in order, or None if any line needs more than cutting, or might not be a record."""
    width = len(header.cells)
    text = "".join(lines).encode()
    if not all(header.cells) or not (header.delimiter + quote).isascii():
        return None
    if not pc.match_substring_regex(pa.scalar(text, pa.binary()), _pattern(header.delimiter, quote)).as_py():
        return None
    rows = pc.split_pattern(pa.array(text.translate(None, quote.encode()).splitlines(), pa.binary()), header.delimiter)
    if pc.unique(pc.list_value_length(rows)).to_pylist() != [width] or len(rows) != len(lines):
        return None
    rows = rows.view(pa.list_(pa.string()))
    blank_or_header = (
        pc.is_in(pc.utf8_trim_whitespace(pc.utf8_ltrim(pc.list_element(rows, at), "\ufeff")), pa.array(["", name]))
        for at, name in ((0, header.cells[0]), (width - 1, header.cells[-1]))
    )
    return None if pc.any(pc.and_(*blank_or_header)).as_py() else rows.flatten()


def _pattern(delimiter: str, quote: str) -> str:
    """Return a pattern for lines that need only cutting.

    A field may be in quotes, but holds no quote, delimiter or line end. Only in quotes may it start with a space.
    """
    d, q = (rf"\x{ord(mark):02x}" if mark else "" for mark in (delimiter, quote))
    special = rf"{d}{q}\r\n\x00"
    field = rf"{q}[^{special}]*{q}|(?:[^{special} ][^{special}]*)?"
    return rf"^(?:(?:{field})(?:{d}|\r?\n|$))*$"
