"""Dividing files among tasks, so that one large file and many small ones both use every core."""

import codecs
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fsspark.core.arrays import Array
from fsspark.options import Options
from fsspark.readers.delimited import find_header_of
from fsspark.readers.formats import COLUMNAR
from fsspark.readers.header import dialect
from fsspark.readers.json_records import is_array
from fsspark.readers.records import Piece, Reading
from fsspark.readers.streams import chunks_of

TASK_BYTES = 96 << 20
SMALLEST_TASK = 1 << 20
SMALLEST_TEXT_SPLIT = 16 << 20


def weight(piece: Piece) -> float:
    """Roughly the bytes of text in a piece, plus the cost of opening it."""
    if piece.format in COLUMNAR:
        return 3 * piece.size * ((piece.stop or 1) - piece.start) + 2000
    return (3 if piece.gzipped else 1) * ((piece.stop or piece.size) - piece.start) + 2000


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


def can_split_text(piece: Piece, options: Options) -> bool:
    plain = codecs.lookup(options.encoding).name in ("utf-8", "ascii", "cp1252", "iso8859-1") and not piece.gzipped
    return plain and piece.size > SMALLEST_TEXT_SPLIT and piece.format not in (*COLUMNAR, "folders")


def split_text(piece: Piece, parts: int, options: Options) -> list[Piece]:
    """Pieces that start between records, found by one quick scan that parses nothing.

    A line end is between records where an even number of quotes precedes it. That holds as long as every quote opens
    or closes a field, so the scan checks each one, and leaves the file whole from the first that does neither.
    """
    reading, quote, delimiter, earliest = Reading(piece, options), None, 0, 0
    if piece.format in ("csv", "tsv"):
        header = find_header_of(chunks_of(reading), reading)
        marks = dialect(reading, header.delimiter) if header else {}
        if header is None or not (header.delimiter + marks.get("quotechar", "")).isascii():
            return [piece]
        quote, delimiter, earliest = marks.get("quotechar"), ord(header.delimiter), header.stop
    elif is_array(next(chunks_of(reading))):
        return [piece]
    starts, offset, lines, inside, last = [(0, 0)], 0, 0, 0, b"\n"
    for chunk in chunks_of(reading):
        if offset == 0 and chunk.startswith(codecs.BOM_UTF8):
            chunk = bytes([delimiter] * 3) + chunk[3:]
        data = np.frombuffer(last + chunk, np.uint8)
        quotes = np.flatnonzero(data[1:] == ord(quote)) + 1 if quote else np.zeros(0, np.int64)
        if quote and not _regular(data, quotes, inside, [delimiter, 10, 13, ord(quote)]):
            break
        wanted = piece.size * len(starts) // parts - offset
        if wanted < len(chunk):
            ends = np.flatnonzero(data[1:] == 10) + 1
            ends = ends[(ends > wanted) & ((np.searchsorted(quotes, ends) + inside) % 2 == 0)]
            if len(ends) and (before := lines + _line_ends(data[: ends[0] + 1])) >= earliest:
                starts.append((offset + int(ends[0]), before))
        if len(starts) == parts:
            break
        offset, lines, inside, last = (
            offset + len(chunk),
            lines + _line_ends(data),
            (inside + len(quotes)) % 2,
            chunk[-1:],
        )
    stops = [start for start, _ in starts[1:]] + [None]
    return [
        piece._replace(start=start, stop=stop, line=line) for (start, line), stop in zip(starts, stops, strict=True)
    ]


def _regular(data: Array, quotes: Array, inside: int, borders: list[int]) -> bool:
    """Whether every opening quote follows a border, and a border follows every closing one. data[0] is old."""
    closing = quotes[1 - inside :: 2]
    if data[0] == borders[-1] and not inside:
        closing = np.append(0, closing)
    neighbours = np.concatenate([quotes[inside::2] - 1, closing[closing < len(data) - 1] + 1])
    return bool(np.isin(data[neighbours], borders).all())


def _line_ends(data: Array) -> int:
    """CR, LF and CRLF in data[1:]."""
    returns = data == 13
    return int(np.count_nonzero(returns[1:]) + np.count_nonzero((data[1:] == 10) & ~returns[:-1]))
