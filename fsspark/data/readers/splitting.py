"""Dividing files among tasks, so that one large file and many small ones both use every core."""

import codecs
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from fsspark.data.readers.delimited import HEADER_LINES, find_header_of
from fsspark.data.readers.formats import FORMATS
from fsspark.data.readers.header import dialect
from fsspark.data.readers.json_records import is_array
from fsspark.data.readers.streams import chunks_of
from fsspark.data.records import LARGEST_RECORD, Piece, Reading
from fsspark.maths.arrays import Array
from fsspark.options import InputOptions

TASK_BYTES = 384 << 20
"""The most bytes for one task.

A task streams its input, and pays once for each distinct term or column, so fewer tasks are quicker.
"""
SMALLEST_TASK = 1 << 20
SMALLEST_TEXT_SPLIT = 4 << 20
LONGEST_HEAD = 4 << 20


def weight(piece: Piece) -> float:
    """Return roughly the bytes of text in a piece, plus the cost of opening it."""
    if FORMATS[piece.format].splits == "rows":
        return 3 * piece.size * ((piece.stop or 1) - piece.start) + 2000
    return (3 if piece.compression else 1) * ((piece.stop or piece.size) - piece.start) + 2000


def task_count(pieces: Sequence[Piece], cores: int) -> int:
    """Return how many tasks should read the pieces: a multiple of the cores, unless there is too little work."""
    total = sum(map(weight, pieces))
    return min(cores * math.ceil(total / cores / TASK_BYTES), math.ceil(total / SMALLEST_TASK))


def deal(pieces: Sequence[Piece], tasks: int) -> list[list[Piece]]:
    """Return consecutive pieces for each task, about equal in weight."""
    weights = np.array([weight(piece) for piece in pieces])
    task = ((np.cumsum(weights) - weights / 2) * tasks // weights.sum()).astype(int)
    edges = [*np.flatnonzero(np.diff(task, prepend=-1)).tolist(), len(pieces)]
    return [list(pieces[start:stop]) for start, stop in pairwise(edges)]


def split_columnar(piece: Piece, parts: int) -> list[Piece]:
    """Return so many pieces of a columnar file, each with an equal share of its rows."""
    return [piece._replace(start=part / parts, stop=(part + 1) / parts) for part in range(parts)]


def can_split_text(piece: Piece, options: InputOptions) -> bool:
    """Return whether the file is large, uncompressed text that can be cut between records by its bytes."""
    is_plain = (
        codecs.lookup(options.encoding).name in ("utf-8", "ascii", "cp1252", "iso8859-1") and not piece.compression
    )
    return is_plain and piece.size > SMALLEST_TEXT_SPLIT and FORMATS[piece.format].splits in ("lines", "fields")


class _Marks(NamedTuple):
    """What a scan must know of a file: its quote, what may stand beside one, and the lines through its header."""

    quote: int | None = None
    borders: tuple[int, ...] = ()
    header_lines: int = 0


def _marks_of(chunks: Iterator[bytes], reading: Reading) -> _Marks | None:
    """Return what a scan must know to split the file, or None where it cannot be split."""
    if FORMATS[reading.piece.format].splits == "lines":
        return None if is_array(next(chunks, b"")) else _Marks()
    header = find_header_of(chunks, reading)
    quote = dialect(reading, header.delimiter).get("quotechar", "") if header else ""
    if header is None or reading.options.escape or not (header.delimiter + quote).isascii():
        return None
    return _Marks(ord(quote) if quote else None, (ord(header.delimiter), 10, 13, ord(quote or "\n")), header.stop)


def _scanned(chunks: Iterable[bytes], marks: _Marks) -> Iterator[tuple[Array, Array]]:
    """Yield each chunk, after the last byte of the one before, and the places of its quotes."""
    last_byte = b"\n"
    for number, chunk in enumerate(chunks):
        if number == 0 and chunk.startswith(codecs.BOM_UTF8) and marks.borders:
            chunk = bytes(marks.borders[:1] * 3) + chunk[3:]
        data = np.frombuffer(last_byte + chunk, np.uint8)
        last_byte = chunk[-1:]
        yield data, np.zeros(0, np.int64) if marks.quote is None else np.flatnonzero(data[1:] == marks.quote) + 1


def _record_ends(data: Array, quotes: Array, inside: int) -> Array:
    """Return the places of the line feeds that are outside quotes. `inside` is 1 if the chunk starts in quotes."""
    ends = np.flatnonzero(data[1:] == 10) + 1
    return ends[(np.searchsorted(quotes, ends) + inside) % 2 == 0]


def _cuts(chunks: Iterable[bytes], marks: _Marks, step: int) -> Iterator[tuple[int, int] | None]:
    """Yield for each chunk a record's start about `step` bytes after the last, and the lines before it; or None.

    It parses nothing. A line end is between records where an even number of quotes precedes it. That holds as long as
    every quote opens or closes a field, so it checks each one, and stops at the first that does neither.
    """
    offset = 0
    lines = 0
    inside = 0
    next_cut = step
    for data, quotes in _scanned(chunks, marks):
        if not _regular(data, quotes, inside, marks):
            return
        cut = None
        if next_cut - offset < len(data) - 1:
            ends = _record_ends(data, quotes, inside)
            ends = ends[ends > next_cut - offset]
            if len(ends) and (lines_before := lines + _line_ends(data[: ends[0] + 1])) >= marks.header_lines:
                cut = (offset + int(ends[0]), lines_before)
                next_cut = next_cut + step
        yield cut
        offset = offset + len(data) - 1
        lines = lines + _line_ends(data)
        inside = (inside + len(quotes)) % 2


def split_text(piece: Piece, parts: int, options: InputOptions) -> list[Piece]:
    """Return pieces of a file that workers can open, which start between records."""
    reading = Reading(piece, options)
    if (marks := _marks_of(chunks_of(reading), reading)) is None:
        return [piece]
    starts = [(0, 0), *islice(filter(None, _cuts(chunks_of(reading), marks, piece.size // parts)), parts - 1)]
    stops = [start for start, _ in starts[1:]] + [None]
    return [
        piece._replace(start=start, stop=stop, line=line) for (start, line), stop in zip(starts, stops, strict=True)
    ]


def split_stream(
    piece: Piece, chunks: Iterator[bytes], step: int, options: InputOptions
) -> Iterator[tuple[Piece, bytes | Iterator[bytes]]]:
    """Like `split_text`, for a stream. Yield each piece with its bytes, and the last with what is left to come."""
    buffer = bytearray()
    while (
        buffer.count(b"\n") < HEADER_LINES and len(buffer) < LONGEST_HEAD and (chunk := next(chunks, None)) is not None
    ):
        buffer += chunk
    piece = piece._replace(data=b"".join(bytes(buffer).splitlines(keepends=True)[:HEADER_LINES]))

    def holding() -> Iterator[bytes]:
        """Yield the chunks, and keep each in the buffer until it has been given out in a piece."""
        yield bytes(buffer)
        for chunk in chunks:
            buffer.extend(chunk)
            yield chunk

    marks = _marks_of(iter([bytes(buffer)]), Reading(piece, options))
    for cut in _cuts(holding(), marks, step) if marks else ():
        if cut is not None:
            size = cut[0] - int(piece.start)
            yield piece, bytes(buffer[:size])
            del buffer[:size]
            piece = piece._replace(start=cut[0], line=cut[1])
        elif len(buffer) > step + LARGEST_RECORD:  # the reader will say what is wrong
            break
    yield piece, chain([bytes(buffer)], chunks)


def _regular(data: Array, quotes: Array, inside: int, marks: _Marks) -> bool:
    """Return whether every quote in the chunk opens or closes a field."""
    return bool(np.isin(_beside_quotes(data, quotes, inside, marks), marks.borders).all())


def _beside_quotes(data: Array, quotes: Array, inside: int, marks: _Marks) -> Array:
    """Return the byte before each opening quote, and the one after each closing quote.

    data[0] is of the chunk before.
    """
    closing = quotes[1 - inside :: 2]
    if marks.quote is not None and data[0] == marks.quote and not inside:
        closing = np.append(0, closing)
    return data[np.concatenate([quotes[inside::2] - 1, closing[closing < len(data) - 1] + 1])]


def _line_ends(data: Array) -> int:
    """Return how many line ends (CR, LF or CRLF) are in data[1:]."""
    returns = data == 13
    return int(np.count_nonzero(returns[1:]) + np.count_nonzero((data[1:] == 10) & ~returns[:-1]))
