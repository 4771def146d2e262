"""Which columns are the text, the labels and the features; and records as documents."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.core.arrays import distinct, flags, offsets_of, owners, pack, unpack
from fsspark.core.documents import SPARSE, TOKENS, Documents, kind_of
from fsspark.core.tokens import Ragged
from fsspark.core.words import normalise
from fsspark.errors import InputError, listing, suggestion
from fsspark.options import Options
from fsspark.readers.records import Records

LABEL_NAMES = ("label", "labels", "class", "category")
TEXT_NAMES = ("text", "features")


def folded(name: str) -> str:
    return " ".join(normalise(name).split())


class Header:
    """Column names, found whatever their case and spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(folded(name), []).append(name)

    def find(self, *wanted: str) -> str | None:
        """The first of the wanted columns that exists."""
        for name in wanted:
            if spellings := self._spellings.get(folded(name)):
                return name if name in spellings else spellings[0]
        return None

    def texts(self, options: Options) -> list[str | None]:
        return [self.find(name) for name in options.text_column] or [self.find(*TEXT_NAMES)]

    def label(self, options: Options) -> str | None:
        return self.find(*([options.label_column] if options.label_column else LABEL_NAMES))

    def lacks(self, file: str, name: str, flag: str) -> InputError:
        known = [name for name in self.names if name]
        return InputError(
            f"{file} has no column {name!r}; it has {listing(known)}.{suggestion(name, known)} "
            f"Name the right one with {flag}" + (", or pass --table." if flag == "--text-column" else ".")
        )


class Layout(NamedTuple):
    content: list[str]
    label: str | None
    group: str | None

    @classmethod
    def of(cls, names: Sequence[str], options: Options, file: str, fixed: bool = True) -> "Layout":
        header = Header(names)
        label, group = header.label(options), header.find(options.group_column) if options.group_column else None
        if options.table:
            left_out = {label, group, *map(header.find, options.exclude)}
            content: Sequence[str | None] = [name for name in names if name not in left_out]
        else:
            content = header.texts(options)
        if fixed:
            for name, found in zip(options.text_column or TEXT_NAMES[:1], content, strict=False):
                if found is None:
                    raise header.lacks(file, name, "--text-column")
            if options.group_column and group is None:
                raise header.lacks(file, options.group_column, "--group-column")
        layout = cls([name for name in content if name is not None], label, group)
        used = layout.columns()
        if len(set(names)) < len(names) and (twice := [name for name in used if names.count(name) > 1]):
            raise InputError(f"{file} has two columns named {twice[0]!r}. Rename one.")
        return layout

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for name in (*self.content, self.label, self.group) if name is not None))


def documents_of(records: Records, options: Options) -> Documents:
    """Records as documents. Their audit learns of the columns."""
    table, file, audit = records.table, records.file, records.audit
    layout = Layout.of(table.column_names, options, file, records.fixed)
    audit.columns |= set(table.column_names)
    audit.label_columns |= {folded(layout.label)} if layout.label else set()
    try:
        content = content_of(table, layout.content, options.table)
        labels = pa.nulls(len(table)) if layout.label is None else table[layout.label].combine_chunks()
        groups = table[layout.group].combine_chunks() if layout.group else pa.nulls(len(table))
        groups = groups.cast(pa.string()) if options.group_column else None
        documents = Documents(content, label_lists(labels, options), groups)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise InputError(f"{file}: a column cannot be read as text or numbers: {error}. Convert it.") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if len(table) and (options.table or content.null_count < len(table)):
        audit.kinds.add(kind_of(content))
    if records.fixed and layout.label is None:
        audit.unlabelled[file] = sorted(audit.columns)
    if records.fixed and options.table:
        audit.headers[file] = sorted(layout.content)
    return documents


def content_of(table: pa.Table, names: Sequence[str], as_table: bool) -> Any:
    if as_table:
        return pa.table([_cells(name, table[name]) for name in names], names=list(names))
    parts = [_content(name, table[name].combine_chunks()) for name in names] or [pa.nulls(len(table), pa.string())]
    if len(parts) == 1:
        return parts[0]
    if any(kind_of(part) != "text" for part in parts):
        raise InputError("only columns of text can be joined. Give --text-column once.")
    return pc.binary_join_element_wise(*(part.fill_null("") for part in parts), "\n")


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _strings(column: Any) -> Any:
    strings = column.cast(pa.string())
    strings.validate(full=True)
    return strings


def _cells(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, not single values. Leave it out with --exclude.")
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return column.cast(pa.float64(), safe=False)
    return _strings(column)


def _content(name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_struct(column.type) and {"type", "indices", "values"} <= {field.name for field in column.type}:
        return _sparse(column)
    if column.type == SPARSE:
        return column
    if _is_list(column.type):
        items, offsets = unpack(column)
        if not (pa.types.is_nested(items.type) or pa.types.is_floating(items.type)):
            return pack(_strings(items), offsets).cast(TOKENS)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, not text, tokens or vectors. Use --text-column.")
    return _strings(column)


def _sparse(vectors: pa.StructArray) -> pa.Array:
    """Spark ML vectors, dense (type 1) or sparse, as SPARSE."""
    fields = dict(zip((field.name for field in vectors.type), vectors.flatten(), strict=True))
    values, offsets = unpack(fields["values"])
    rows = owners(offsets)
    indices = np.arange(len(values)) - offsets[rows]
    sparse = flags(pc.equal(fields["type"], 0))
    indices[sparse[rows]] = fields["indices"].filter(pa.array(sparse)).flatten().to_numpy()
    return pack(pa.StructArray.from_arrays([pa.array(indices), values], fields=list(SPARSE.value_type)), offsets)


def label_lists(column: pa.Array, options: Options) -> pa.Array:
    """Each document's distinct, trimmed labels."""
    items, offsets = unpack(column) if _is_list(column.type) else (column, np.arange(len(column) + 1))
    if pa.types.is_nested(items.type):
        raise InputError(f"the label column holds {column.type}. Name another with --label-column.")
    if not (pa.types.is_floating(items.type) or pa.types.is_boolean(items.type)):
        items = _strings(items)
    values, ids = distinct(items)
    cleaned = [_labels(value, options) for value in values.to_pylist()]
    names = Ragged.of(
        pa.array([name for own in cleaned for name in own], pa.string()), offsets_of([*map(len, cleaned)])
    )
    members = Ragged(values, ids, offsets).matrix() @ names.matrix()
    return pack(names.strings.take(members.indices), members.indptr)


def _labels(value: Any, options: Options) -> list[str]:
    if value is None or value != value:
        return []
    text = value if isinstance(value, str) else json.dumps(value)
    parts = text.split(options.label_separator) if options.label_separator else [text]
    return [name for part in parts if (name := (normalise(part) if options.fold_labels else part).strip())]
