"""Dividing files among tasks, so that one large file and many small ones both use every core."""

import codecs
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fsspark.data.readers.delimited import HEADER_LINES, find_header_of
from fsspark.data.readers.formats import FORMATS
from fsspark.data.readers.header import dialect
from fsspark.data.readers.json_records import is_array
from fsspark.data.readers.streams import chunks_of
from fsspark.data.records import Piece, Reading
from fsspark.maths.arrays import Array
from fsspark.options import InputOptions

TASK_BYTES = 384 << 20
"""A task streams its input, and pays once for each distinct term or column, so fewer tasks are quicker."""
SMALLEST_TASK = 1 << 20
SMALLEST_TEXT_SPLIT = 4 << 20
LONGEST_HEAD = 4 << 20


def weight(piece: Piece) -> float:
    """Roughly the bytes of text in a piece, plus the cost of opening it."""
    if FORMATS[piece.format].splits == "rows":
        return 3 * piece.size * ((piece.stop or 1) - piece.start) + 2000
    return (3 if piece.compression else 1) * ((piece.stop or piece.size) - piece.start) + 2000


def task_count(pieces: Sequence[Piece], cores: int) -> int:
    total = sum(map(weight, pieces))
    return min(cores * math.ceil(total / cores / TASK_BYTES), math.ceil(total / SMALLEST_TASK))


def deal(pieces: Sequence[Piece], tasks: int) -> list[list[Piece]]:
    """Consecutive pieces for each task, about equal in weight."""
    weights = np.array([weight(piece) for piece in pieces])
    task = ((np.cumsum(weights) - weights / 2) * tasks // weights.sum()).astype(int)
    edges = [*np.flatnonzero(np.diff(task, prepend=-1)).tolist(), len(pieces)]
    return [list(pieces[start:stop]) for start, stop in pairwise(edges)]


def split_columnar(piece: Piece, parts: int) -> list[Piece]:
    return [piece._replace(start=part / parts, stop=(part + 1) / parts) for part in range(parts)]


def can_split_text(piece: Piece, options: InputOptions) -> bool:
    plain = codecs.lookup(options.encoding).name in ("utf-8", "ascii", "cp1252", "iso8859-1") and not piece.compression
    return plain and piece.size > SMALLEST_TEXT_SPLIT and FORMATS[piece.format].splits in ("lines", "fields")


class _Marks(NamedTuple):
    """What a scan must know of a file: its quote, what may stand beside one, and the lines through its header."""

    quote: int | None = None
    borders: tuple[int, ...] = ()
    header_lines: int = 0


def _marks_of(chunks: Iterator[bytes], reading: Reading) -> _Marks | None:
    """None where the file cannot be split."""
    if FORMATS[reading.piece.format].splits == "lines":
        return None if is_array(next(chunks, b"")) else _Marks()
    header = find_header_of(chunks, reading)
    quote = dialect(reading, header.delimiter).get("quotechar", "") if header else ""
    if header is None or reading.options.escape or not (header.delimiter + quote).isascii():
        return None
    return _Marks(ord(quote) if quote else None, (ord(header.delimiter), 10, 13, ord(quote or "\n")), header.stop)


def _scanned(chunks: Iterable[bytes], marks: _Marks) -> Iterator[tuple[Array, Array]]:
    """Each chunk, after the last byte of the one before, and the places of its quotes."""
    last = b"\n"
    for number, chunk in enumerate(chunks):
        if number == 0 and chunk.startswith(codecs.BOM_UTF8) and marks.borders:
            chunk = bytes(marks.borders[:1] * 3) + chunk[3:]
        data, last = np.frombuffer(last + chunk, np.uint8), chunk[-1:]
        yield data, np.zeros(0, np.int64) if marks.quote is None else np.flatnonzero(data[1:] == marks.quote) + 1


def _record_ends(data: Array, quotes: Array, inside: int) -> Array:
    ends = np.flatnonzero(data[1:] == 10) + 1
    return ends[(np.searchsorted(quotes, ends) + inside) % 2 == 0]


def split_text(piece: Piece, parts: int, options: InputOptions) -> list[Piece]:
    """Pieces that start between records, found by one quick scan that parses nothing.

    A line end is between records where an even number of quotes precedes it. That holds as long as every quote opens
    or closes a field, so the scan checks each one, and leaves the file whole from the first that does neither.
    """
    reading = Reading(piece, options)
    if (marks := _marks_of(chunks_of(reading), reading)) is None:
        return [piece]
    starts, offset, lines, inside = [(0, 0)], 0, 0, 0
    for data, quotes in _scanned(chunks_of(reading), marks):
        if len(starts) == parts or not _regular(data, quotes, inside, marks):
            break
        wanted = piece.size * len(starts) // parts - offset
        if wanted < len(data) - 1:
            ends = _record_ends(data, quotes, inside)
            ends = ends[ends > wanted]
            if len(ends) and (before := lines + _line_ends(data[: ends[0] + 1])) >= marks.header_lines:
                starts.append((offset + int(ends[0]), before))
        offset, lines, inside = offset + len(data) - 1, lines + _line_ends(data), (inside + len(quotes)) % 2
    stops = [start for start, _ in starts[1:]] + [None]
    return [
        piece._replace(start=start, stop=stop, line=line) for (start, line), stop in zip(starts, stops, strict=True)
    ]


class Outline(NamedTuple):
    """What a task saw of a part of a file that Spark cut at a line end, perhaps inside a quoted field."""

    size: int
    lines: int
    quotes: int
    beside_quotes: tuple[frozenset[int], ...]
    """The bytes before opening quotes and after closing ones, if the part starts outside a field, and if inside."""
    head: bytes | None
    """If it starts inside a field, the rest of that record."""
    top: bytes
    """Of the first part, enough to find the header."""


def outline(chunks: Iterator[bytes], reading: Reading, first: bool) -> Outline:
    quote = dialect(reading, "\n").get("quotechar") if FORMATS[reading.piece.format].splits == "fields" else None
    marks, start = _Marks(quote and quote.encode()[0], (10,) * first), bytearray()
    size = lines = count = 0
    beside: tuple[set[int], ...] = set(), set()
    head = None
    for data, quotes in _scanned(chunks, marks):
        if len(start) < LONGEST_HEAD:
            start += data[1:].tobytes()
            if head is None and len(ends := _record_ends(data, quotes, (1 + count) % 2)):
                head = bytes(start[: size + ends[0]])
        for inside, seen in enumerate(beside):
            seen.update(np.unique(_beside_quotes(data, quotes, (inside + count) % 2, marks)).tolist())
        size, lines, count = size + len(data) - 1, lines + _line_ends(data), count + len(quotes)
    top = b"".join(bytes(start).splitlines(keepends=True)[: HEADER_LINES if first else 0]).lstrip(b"\n")
    return Outline(size, lines, count, tuple(map(frozenset, beside)), head, top)


class SplitRepair(NamedTuple):
    """How a part becomes whole records: it skips the end of one, and gains the end of another."""

    piece: Piece
    skipped: int
    gained: bytes

    def apply(self, chunks: Iterator[bytes]) -> tuple[Piece, Iterator[bytes]]:
        def mended(left: int = self.skipped) -> Iterator[bytes]:
            for chunk in chunks:
                yield chunk[left:]
                left = max(left - len(chunk), 0)
            yield self.gained

        return self.piece, mended()


def split_repairs(piece: Piece, parts: Sequence[Outline], options: InputOptions) -> list[SplitRepair]:
    """One for each part, or none where the file must be read in one stream."""
    piece = piece._replace(data=parts[0].top)
    if (marks := _marks_of(iter([parts[0].top]), Reading(piece, options))) is None:
        return []
    found: list[SplitRepair] = []
    offset = lines = inside = 0
    for part in parts:
        head = part.head if inside else b""
        if head is None or not part.beside_quotes[inside] <= set(marks.borders):
            return []
        if found:
            found[-1] = found[-1]._replace(gained=head)
        line = lines + _line_ends(np.frombuffer(b"\n" + head, np.uint8))
        found.append(SplitRepair(piece._replace(start=offset, line=line), len(head), b""))
        offset, lines, inside = offset + part.size, lines + part.lines, (inside + part.quotes) % 2
    return found


def _regular(data: Array, quotes: Array, inside: int, marks: _Marks) -> bool:
    return bool(np.isin(_beside_quotes(data, quotes, inside, marks), marks.borders).all())


def _beside_quotes(data: Array, quotes: Array, inside: int, marks: _Marks) -> Array:
    """The byte before each opening quote, and the one after each closing quote. data[0] is of the chunk before."""
    closing = quotes[1 - inside :: 2]
    if marks.quote is not None and data[0] == marks.quote and not inside:
        closing = np.append(0, closing)
    return data[np.concatenate([quotes[inside::2] - 1, closing[closing < len(data) - 1] + 1])]


def _line_ends(data: Array) -> int:
    """CR, LF and CRLF in data[1:]."""
    returns = data == 13
    return int(np.count_nonzero(returns[1:]) + np.count_nonzero((data[1:] == 10) & ~returns[:-1]))
