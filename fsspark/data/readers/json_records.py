"""JSON Lines and JSON arrays. Numbers keep their spelling, so the label 1.0 stays "1.0"."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from fsspark.data.layout import Layout
from fsspark.data.names import AS_NUMBERS, Header, folded, named_columns
from fsspark.data.readers.json_cells import column_of_cells
from fsspark.data.readers.streams import CHUNK, decoded, numbered_lines
from fsspark.data.records import BATCH_BYTES, LARGEST_RECORD, Reading, Records
from fsspark.data.spelling import without_a_locale
from fsspark.options import InputOptions

DEEPEST = 200
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return the pairs of a JSON object as a dict. A key that appears twice raises ValueError."""
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key appears twice")
    return record


def _constant(word: str) -> str | None:
    """Return a JSON constant as its word, or None for NaN, which some programs write for a missing value.

    Infinity is a number, as in the other formats.
    """
    return None if word == "NaN" else word


class _Whole(str):
    """A whole JSON number, with all its digits."""


class _Fraction(str):
    """A JSON number that is not whole, in its own spelling."""


_DECODER = json.JSONDecoder(
    parse_float=_Fraction, parse_int=_Whole, parse_constant=_constant, object_pairs_hook=_object
)
Parsed = Iterator[tuple[int, Any, str]]
"""The line, the value and the text of each record."""


def is_array(start: bytes) -> bool:
    """Return whether a file that starts so is one array, in any encoding that keeps ASCII's numbers."""
    return start.lstrip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff").startswith(b"[")


def read_json(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the records of JSON Lines or of a JSON array, in batches."""
    chunks = iter(chunks)
    first_chunk = next(chunks, b"")
    parse = _array if is_array(first_chunk) and not reading.piece.start else _lines
    batch = _Batch(reading)
    size = 0
    for line, record, text in _by_rows(parse(chain([first_chunk], chunks), reading), reading.options):
        batch.add(line, record)
        size += len(text)
        if size > BATCH_BYTES:
            yield reading.batch(batch.flush(), fixed=False)
            size = 0
    last_batch = reading.batch(batch.flush(), fixed=False)
    if batch.spellings:
        names = [*batch.spellings.values(), *(name for name, _ in reading.piece.columns)]
        Layout.of(list(dict.fromkeys(names)), reading.options, reading.piece.path)
    yield last_batch


def _by_rows(parsed: Parsed, options: InputOptions) -> Parsed:
    """Return the records, or the rows of a lone object that holds {row: cell} for each column, as pandas writes it."""
    start = list(islice(parsed, 2))
    line, columns, _ = start[0] if len(start) == 1 else (0, None, "")
    names_a_field = any("." in name for name in named_columns(options))
    if (
        columns
        and type(columns) is dict
        and not names_a_field
        and all(type(cells) is dict for cells in columns.values())
    ):
        rows = list(next(iter(columns.values())))
        if all(list(cells) == rows for cells in columns.values()):
            records = ({name: cells[row] for name, cells in columns.items()} for row in rows)
            return ((line, record, str(record)) for record in records)
    return chain(start, parsed)


def _fault(error: Exception) -> str:
    """Return a sentence that says why a record could not be parsed."""
    if isinstance(error, RecursionError):
        return f"the record is nested past the limit of {DEEPEST} levels."
    return f"this is not valid JSON ({error.msg if isinstance(error, json.JSONDecodeError) else error})."


def _lines(chunks: Iterable[bytes], reading: Reading) -> Parsed:
    """Yield the number, the value and the text of each line that is valid JSON, and reject the others."""
    for number, line in numbered_lines(chunks, reading):
        try:
            yield number, _DECODER.decode(line), line
        except (ValueError, RecursionError) as error:
            if "\0" in line[:2] and number == 1:
                raise reading.undecodable(UnicodeError(), 0) from None
            if line.strip() == "{":
                problem = "a record runs over several lines. Put each on one line, or all of them in one [array]."
                raise reading.refuse(number, problem) from None
            reading.reject(number, "invalid JSON", _fault(error))


def _array(chunks: Iterable[bytes], reading: Reading) -> Parsed:
    """Yield the items of one array, reading a few at a time.

    No item after a broken one can be trusted, so none is skipped.
    """
    stream = decoded(chunks, reading)
    text = ""
    at = 0
    line = 1
    expected = "["
    ended = False
    while True:
        start = _SPACE.match(text, at).end()  # type: ignore[union-attr]
        line = line + text.count("\n", at, start)
        at = start
        mark = text[at : at + 1]
        if mark and mark in expected:
            at = at + 1
            expected = {"[": "{]", ",": "{", "]": ""}.get(mark, expected)
            if mark != "{":
                continue
            try:
                record, at = _DECODER.raw_decode(text, start)
                yield line, record, text[start:at]
                line = line + text.count("\n", start, at)
                expected = ",]"
                continue
            except (ValueError, RecursionError) as error:
                at = start
                cut_short = isinstance(error, json.JSONDecodeError) and (
                    error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
                )
                if ended or not cut_short:
                    raise reading.refuse(line, f"{_fault(error)} Correct it.") from None
        elif mark or (ended and expected):
            expected_marks = " or ".join(expected) or "nothing more"
            raise reading.refuse(line, f"an array of JSON objects needs {expected_marks} here. Correct it.")
        elif ended:
            return
        if len(text) - at > LARGEST_RECORD:
            raise reading.too_large(line)
        try:
            next_text = stream.read(max(CHUNK, len(text) - at))
        except UnicodeError as error:
            raise reading.undecodable(error, line - 1 + text.count("\n", at)) from None
        text = text[at:] + next_text
        at = 0
        ended = not next_text


def _depth(value: Any) -> int:
    """Return how many levels of objects and lists the value has."""
    depth = 0
    layer = [value]
    while layer := [node for node in layer if isinstance(node, dict | list)]:
        depth = depth + 1
        layer = [item for node in layer for item in (node.values() if type(node) is dict else node)]
    return depth


class _Batch:
    """Records, as columns. A key is one column whatever its case."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.spellings: dict[str, str] = {}
        self.rows: list[dict[str, Any]] = []
        self._plans: dict[tuple[str, ...], list[tuple[str, str, str]]] = {}
        self._tokenised: dict[str, bool] = {}
        self._shapes: dict[str, type] = {}
        self._dotted = [name for name in named_columns(reading.options) if "." in name]

    def add(self, line: int, record: Any) -> None:
        """Add a record to the batch, or reject it if its types do not fit."""
        try:
            if type(record) is not dict:
                raise ValueError("the record is not a JSON object")
            if any(type(value) in (dict, list) for value in record.values()) and _depth(record) > DEEPEST:
                raise ValueError(f"the record is nested past the limit of {DEEPEST} levels")
            for path in self._dotted:
                if (value := _nested(record, path)) is not None and Header(list(record)).find(path) is None:
                    record[path] = value
            plan = self._plans.get(keys := tuple(record)) or self._plan(keys)
            self.rows.append({name: self._cell(record[key], name, role) for key, name, role in plan})
            self.reading.found_at([line])
        except UnicodeError:
            self.reading.reject(line, "invalid JSON", "a string holds half a surrogate pair.")
        except ValueError as error:
            self.reading.reject(line, "wrong type", f"{error}.")

    def _plan(self, keys: tuple[str, ...]) -> list[tuple[str, str, str]]:
        """Return the key, the column and the role of each field that is needed."""
        options = self.reading.options
        names = [self.spellings.setdefault(folded(key), key.strip()) for key in keys]
        names = names if len(set(names)) == len(names) else list(keys)
        "".join(names).encode()  # raises on half a surrogate pair
        self.reading.log.columns.update(names)
        layout = Layout.of(names, options, self.reading.piece.path, fixed=False)
        roles = dict.fromkeys(names if self.reading.every_column else layout.columns(), "other")
        roles |= dict.fromkeys(layout.content, "cell") | dict.fromkeys(layout.texts, "text")
        roles |= dict.fromkeys(filter(None, map(layout.roles.get, AS_NUMBERS)), "cell")
        if layout.label:
            roles[layout.label] = "label"
            self.reading.log.label_columns.add(folded(layout.label))
        if len(self._plans) > 10_000:
            self._plans.clear()
        self._plans[keys] = [(key, name, roles[name]) for key, name in zip(keys, names, strict=True) if name in roles]
        return self._plans[keys]

    def _cell(self, value: Any, name: str, role: str) -> Any:
        """Return a field's value as `column_of_cells` takes it, by its role: cell, text, label or other."""
        if value is None:
            return None
        if role == "cell":
            return self._nested_cell(value, name)
        is_list = type(value) is list
        if role == "text" and self._tokenised.setdefault(name, is_list) != is_list:
            raise ValueError(f"{name!r} is text in some records and a list in others")
        if is_list and role in ("label", "text"):
            return [_scalar(item, name) for item in value if item is not None]
        return json.dumps(value).encode() if role == "other" and type(value) in (dict, list) else _scalar(value, name)

    def _nested_cell(self, value: Any, name: str) -> Any:
        """Return a table's cell as `column_of_cells` takes it."""
        if value is None:
            return None
        shape = type(value) if type(value) in (dict, list) else bytes
        if self._shapes.setdefault(name, shape) is not shape:
            raise ValueError(f"{name!r} holds a list or an object in some records, and something else in others")
        if shape is dict:
            return {key.encode().decode(): self._nested_cell(inner, f"{name}.{key}") for key, inner in value.items()}
        if shape is list:
            return [_item(item) for item in value]
        return (
            without_a_locale(value, self.reading.decimal).encode() if type(value) is _Fraction else _scalar(value, name)
        )

    def flush(self) -> pa.Table:
        """Return the records as a table, and empty the batch."""
        rows = self.rows
        self.rows = []
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: column_of_cells([row.get(name) for row in rows]) for name in names}
        return pa.table(columns or {"": pa.nulls(len(rows))})  # a table without columns would forget its rows


def _nested(value: Any, path: str) -> Any:
    """Return the value that a dotted path leads to, or None."""
    for key in path.split("."):
        value = value.get(Header(list(value)).find(key)) if type(value) is dict else None
    return value


def _item(value: Any) -> Any:
    """Return an item of a list in a table's cell: a number as a float, and a string as bytes."""
    if value is None or type(value) in (dict, list):
        return value
    return value.encode() if type(value) is str else float(value)


def _scalar(value: Any, name: str) -> bytes:
    """Return a single JSON value as bytes of text. A list or an object raises ValueError."""
    if type(value) in (dict, list):
        raise ValueError(f"{name!r} holds a list or an object where a single value is needed")
    return (value if isinstance(value, str) else json.dumps(value)).encode()
