"""Weka's ARFF, dense or sparse, by liac-arff. The declared types hold, and the last attribute is the default label."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any

import pyarrow as pa

from fsspark.data.names import Header
from fsspark.data.readers.streams import decoded, short_lines
from fsspark.data.records import BATCH_BYTES, Reading, Records
from fsspark.maths.arrays import gathered
from fsspark.options import InputOptions

_UNTYPED = re.compile(r"""(?i)^(\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)(?:integer|date)\b(.*)""")
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M"}
_JAVA_FIELDS |= {"ss": "%S", "SSS": "%f", "hh": "%I", "a": "%p", "Z": "%z", "M": "%m", "d": "%d", "H": "%H"}


def read_arff(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the records of an ARFF file, in batches."""
    import arff

    lines = enumerate((line.removeprefix("\ufeff") for line in decoded(short_lines(chunks, reading), reading)), 1)
    try:
        header, patterns = _header(lines)
        declarations = arff.load(header)
        attributes = declarations["attributes"]
        names = [name for name, _ in attributes]
        kinds = [pa.float64() if kind in ("NUMERIC", "REAL") else pa.string() for _, kind in attributes]
        nominal_names = {name for name, kind in attributes if isinstance(kind, list)}
        label = Header(names).label(reading.options) or (None if reading.options.label_column else names[-1])
        indicators = _meka_labels(declarations["relation"], names, reading.options)
        for rows in gathered(_rows(header, lines, reading), lambda row: 8 * len(row) + len(str(row[0])), BATCH_BYTES):
            reading.log.categorical |= nominal_names
            columns = [
                pa.array([_in_iso(cell, patterns[name]) for cell in cells] if name in patterns else cells).cast(kind)
                for name, cells, kind in zip(names, zip(*rows, strict=True), kinds, strict=True)
            ]
            yield reading.batch(pa.table(columns, names=names))._replace(label=label, indicators=indicators)
        if reading.log.rejected:
            empty_table = pa.schema(zip(names, kinds, strict=True)).empty_table()
            yield reading.batch(empty_table)._replace(label=label, indicators=indicators)
    except UnicodeError as error:
        raise reading.undecodable(error, 0) from None
    except arff.ArffException as error:
        raise reading.refuse(None, f"this is not valid ARFF: {error} Correct it.") from None


def _meka_labels(relation: str, names: list[str], options: InputOptions) -> tuple[str, ...]:
    """Return MEKA's labels: `-C 2` in the relation's name means the first two attributes, and `-C -2` the last two."""
    match = re.search(r"(?:^|[\s:])-C\s+(-?[1-9]\d*)", relation)
    if match is None or options.label_column or options.label_columns:
        return ()
    return tuple(names[: int(match[1])] if int(match[1]) > 0 else names[int(match[1]) :])


def _header(lines: Iterator[tuple[int, str]]) -> tuple[list[str], dict[str, str]]:
    """Return the header's lines, and the patterns of its dates.

    liac-arff knows no dates and cuts fractions, so both become strings.
    """
    header = []
    patterns = {}
    for _, line in lines:
        header.append(_UNTYPED.sub(r"\1string", line))
        if (match := _UNTYPED.match(line)) and (java_pattern := match[3].strip().strip("\"'")):
            fields = re.sub(
                r"\\?'(\w*)\\?'|([a-zA-Z])\2*", lambda part: part[1] or _JAVA_FIELDS.get(part[0], ""), java_pattern
            )
            patterns[match[2].strip("\"'")] = fields
        if line.strip().lower().startswith("@data"):
            break
    return header, patterns


def _in_iso(cell: str | None, pattern: str) -> str | None:
    """Return a date of this pattern in ISO form, or the cell as it is if it does not fit."""
    with suppress(ValueError, TypeError, re.error):
        return datetime.strptime(cell, pattern).isoformat(" ")  # type: ignore[arg-type]
    return cell


def _rows(header: list[str], lines: Iterator[tuple[int, str]], reading: Reading) -> Iterator[list[Any]]:
    """Yield the valid rows. liac-arff stops at a bad row, so it is started again after each."""
    import arff

    line_number = 0

    def rest() -> Iterator[str]:
        """Yield the lines that are left, and note the number of each."""
        nonlocal line_number
        for line_number, line in lines:  # noqa: B007
            yield line

    while True:
        try:
            yield from arff.load(chain(header, rest()), return_type=arff.DENSE_GEN)["data"]
            return
        except arff.ArffException as error:
            reading.reject(
                line_number, "invalid ARFF", f"this is not valid ARFF: {re.sub(r',? at line -?[0-9]+', '', str(error))}"
            )
