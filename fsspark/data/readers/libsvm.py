"""LIBSVM lines: labels, then index:value pairs, with the file's own numbering."""

import math
import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from fsspark.data.documents import SPARSE, TOKENS
from fsspark.data.readers.streams import numbered_lines
from fsspark.data.records import BATCH_BYTES, Reading, Records

Line = tuple[list[str], list[tuple[int, float]]]


def read_libsvm(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the lines as records with the columns `label` and `features`, in batches."""
    rows: list[Line] = []
    size = 0
    for number, line in numbered_lines(chunks, reading):
        if not (fields := line.partition("#")[0].split()):
            continue
        try:
            rows.append(_parse(fields))
        except ValueError as error:
            if "\0" in line[:2]:
                raise reading.undecodable(UnicodeError(), number - 1) from None
            reading.reject(number, "invalid LIBSVM", f"this is not a label and index:value pairs ({error}).")
        size += len(line)
        if size > BATCH_BYTES // 4:
            yield reading.batch(_table(rows))
            rows = []
            size = 0
    yield reading.batch(_table(rows))


def _parse(fields: list[str]) -> Line:
    """Return the labels and the (index, value) pairs of one line's fields. A bad field raises ValueError."""
    labels = ""
    while fields and ":" not in fields[0] and (not labels or labels.endswith(",")):
        labels += fields.pop(0)
    entries = []
    for field in fields:
        name, _, number = field.partition(":")
        if name != "qid":
            index = int(name)
            value = float(number)
            if not (0 <= index < 2**63 and math.isfinite(value)) or "_" in field:
                raise ValueError(f"{field[:40]!r} is out of range")
            entries.append((index, value))
    if len(dict(entries)) < len(entries):
        raise ValueError("an index appears twice")
    return [label_as_number(label) for label in labels.split(",")], entries


def label_as_number(label: str) -> str:
    """Return one spelling for a numeric label: +1, 1.0 and 1e0 are all the label 1."""
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", label, re.ASCII) or label.isdigit():
        return label
    return repr(float(label) + 0.0).removesuffix(".0")


def _table(rows: list[Line]) -> pa.Table:
    """Return parsed lines as a table with the columns `label` and `features`."""
    labels, features = zip(*rows, strict=True) if rows else ((), ())
    return pa.table({"label": pa.array(labels, TOKENS), "features": pa.array(features, SPARSE)})
