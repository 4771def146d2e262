"""Which columns are the text, the labels and the features; and records as documents."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import COLUMN_BREAK, SPARSE, TOKENS, ZERO_WHERE_ABSENT, Documents, kind_of, sparse_values
from fsspark.data.labels import CATEGORIES, STRINGS, LabelForm, indicator_labels, label_lists
from fsspark.data.names import AS_NUMBERS, TEXT_NAMES, Header, folded, lies_within, roles
from fsspark.data.nested.sources import Nesting
from fsspark.data.nested.spread import MOST_CELLS
from fsspark.data.records import ReadLog, Records
from fsspark.data.typed_cells import as_cells, as_words, is_categorical
from fsspark.engines.spark_types import is_list, is_vector, vector_entries
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import pack, unchunked, unpack, valid_strings
from fsspark.options import InputOptions, flag

_CELL_TYPES = (pa.float64().id, pa.string().id)
_AS_WORDS = ("group_column", "time_column")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class Layout(NamedTuple):
    """The columns of one input, by the part that each plays."""

    content: list[str]
    label: str | None
    indicators: list[str]
    roles: dict[str, str | None]
    """The column that each option such as `time_column` names, or None where it is absent."""
    texts: list[str]
    """Those of a table's content that are read as text."""

    @classmethod
    def of(
        cls, names: Sequence[str], options: InputOptions, file: str, fixed: bool = True, label: str | None = None
    ) -> "Layout":
        """Return the layout of an input with these column names.

        If they are `fixed`, as a header's are, a column that the options name and the input lacks is an error.
        """
        header = Header(names)
        role_names = roles(options)
        label = label or header.label(options)
        indicators = [header.reach(name) for name in options.label_columns]
        role_columns = {role: header.reach(name) for role, name in role_names.items()}
        texts = header.texts(options) if options.text_column or not options.table else []
        content = texts
        if options.table:
            others = [*filter(None, (label, *role_columns.values(), *indicators, *texts))]
            left_out = {"", *others, *map(header.source, others), *map(header.find, options.exclude)}
            content = [*(n for n in names if n not in left_out and not _PANDAS_INDEX.fullmatch(n)), *texts]
        needs = [
            ("--text-column", options.text_column or TEXT_NAMES[:1], texts),
            ("--label-columns", options.label_columns, indicators),
            *((flag(role), [name], [role_columns[role]]) for role, name in role_names.items()),
        ]
        for option, wanted_names, found_columns in needs if fixed else ():
            for name, column in zip(wanted_names, found_columns, strict=False):
                if column is None:
                    raise header.lacks(file, name, option)
        layout = cls([*filter(None, content)], label, [*filter(None, indicators)], role_columns, [*filter(None, texts)])
        if len(set(names)) < len(names) and (
            duplicates := [name for name in layout.columns() if names.count(name) > 1]
        ):
            raise InputError(f"{file} has two columns named {duplicates[0]!r}. {header.other_remedy(file)}Rename one.")
        return layout

    def columns(self) -> list[str]:
        """Return every column that plays a part, each once."""
        return list(dict.fromkeys(filter(None, (*self.content, self.label, *self.roles.values(), *self.indicators))))

    def sources(self, names: Sequence[str]) -> list[str]:
        """Return the columns to read, which for a path are those that it leads into."""
        name_set = set(names)
        header = Header(names)
        return list(dict.fromkeys(name if name in name_set else header.source(name) for name in self.columns()))


def column_of(table: pa.Table, name: str | None) -> pa.Array:
    """Return a column, or the field that a path leads to. One that is not there is all null."""
    if name is None:
        return pa.nulls(len(table), pa.string())
    if table.schema.get_all_field_indices(name):
        return unchunked(table[name])
    root, *path = name.split(".")
    if (source := Header(table.column_names).find(root)) is None:
        return pa.nulls(len(table), pa.string())
    column = table[source].combine_chunks()
    for key in path:
        fields = [field.name for field in column.type] if pa.types.is_struct(column.type) else []
        if (field := Header(fields).find(key)) is None:
            raise InputError(f"there is no column {name!r}: {key!r} is not among the fields ({listing(fields)}).")
        column = pc.struct_field(column, [field])
    return column


def documents_of(records: Records, options: InputOptions, form: LabelForm = LabelForm()) -> Documents:  # noqa: B008
    """Return the records as documents, and note their columns in their log."""
    table = records.table
    file = records.file
    log = records.log
    options = replace(options, label_columns=records.indicators) if records.indicators else options
    layout = Layout.of(table.column_names, options, file, records.fixed, None if records.indicators else records.label)
    log.columns |= {*table.column_names, *layout.columns()} - {""}
    log.label_columns |= {folded(layout.label)} if layout.label else set()
    log.categorical |= {field.name for field in table.schema if is_categorical(field.type)}
    log.label_types |= _declared_types(table, layout.label, records)
    try:
        content = _content_by(layout, table, options, records.decoded, log.nesting)
        if options.table and log.nesting:
            content = _without_excluded(content, options.exclude, log)
        if layout.indicators:
            labels = indicator_labels([column_of(table, name) for name in layout.indicators], layout.indicators)
        else:
            labels = label_lists(column_of(table, layout.label), options, form, log)
        role_cells = {role: column_of(table, name) for role, name in layout.roles.items()}
        groups, times = (as_words(role_cells[role]) if role in role_cells else None for role in _AS_WORDS)
        weights, counts = (
            as_cells(name, role_cells[role]) if role in role_cells else None for role, name in AS_NUMBERS.items()
        )
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise InputError(f"{file}: a column cannot be read as text or numbers: {error}. Convert it.") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if len(table) and (options.table or content.null_count < len(table)):
        log.kinds.add(kind_of(content))
    if records.fixed and layout.label is None and not layout.indicators:
        log.unlabelled[file] = sorted(log.columns)
    if records.fixed and options.table:
        log.headers[file] = sorted(layout.content)
    return Documents(content, labels, groups, times=times, weights=weights, counts=counts)


def _without_excluded(content: pa.Table, excluded: Sequence[str], log: ReadLog) -> pa.Table:
    """Return the content without the fields, values and positions of nested columns that --exclude names."""
    excluded_names = {folded(name) for name in excluded}
    parts = [name for name in content.column_names if folded(name) in excluded_names]
    parents = [name for name in log.nesting.lengths if folded(name) in excluded_names]
    log.columns.update(parts, parents)
    kept_names = [
        name
        for name in content.column_names
        if name not in parts and not any(lies_within(name, parent) for parent in parents)
    ]
    return content.select(kept_names) if kept_names else pa.table({"": pa.nulls(len(content), pa.string())})


def _declared_types(table: pa.Table, label: str | None, records: Records) -> set[str]:
    """Return what the source's types say of the labels: that they are categories, or strings beside typed numbers."""
    if label in records.log.categorical:
        return {CATEGORIES}
    if label not in table.column_names or not records.fixed or records.decoded:
        return set()
    kinds = table.schema.types
    has_numbers = any(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
    return {STRINGS} if has_numbers and table[label].type in (pa.string(), pa.large_string()) else set()


def _content_by(layout: Layout, table: pa.Table, options: InputOptions, decoded: bool, nesting: Nesting) -> Any:
    """Return the content that the layout names.

    A table's columns of text take the names that the user gave them, so they are the same in every file.
    """
    if not options.table:
        return content_of(table, layout.content, as_table=False)
    content = _table_of(table, [name for name in layout.content if name not in layout.texts], decoded, nesting)
    texts = Header(table.column_names).texts(options) if options.text_column else []
    for name, column in zip(options.text_column, texts, strict=True):
        if kind_of(text := _content(name, column_of(table, column))) == "sparse":
            raise InputError(f"column {name!r} holds vectors, not text. Drop --text-column.")
        content = content.append_column(name, text)
    return content


def content_of(table: pa.Table, names: Sequence[str], as_table: bool, nesting: Nesting | None = None) -> Any:
    """Return the named columns as a table's cells, or else as one text. `nesting` learns of the nested ones."""
    if as_table:
        return _table_of(table, names, decoded=False, nesting=Nesting() if nesting is None else nesting)
    parts = [_content(name, column_of(table, name)) for name in names] or [pa.nulls(len(table), pa.string())]
    if len(parts) == 1:
        return parts[0]
    if any(kind_of(part) != "text" for part in parts):
        raise InputError("only columns of text can be joined. Give --text-column once.")
    return pc.binary_join_element_wise(*(part.fill_null("") for part in parts), COLUMN_BREAK)


def _table_of(table: pa.Table, names: Sequence[str], decoded: bool, nesting: Nesting) -> pa.Table:
    """Return the named columns as strings and float64.

    A lone column of sparse features is spread into a column for each.
    """
    if not names:  # a table without columns would forget its rows
        return pa.table({"": pa.nulls(len(table), pa.string())})
    table = table.select(names).replace_schema_metadata()
    if len(names) == 1 and (table.schema.types[0] == SPARSE or is_vector(table.schema.types[0])):
        return _spread(_content(names[0], table[0].combine_chunks()))
    if all(kind.id in _CELL_TYPES for kind in table.schema.types):
        if not decoded:
            table.validate(full=True)
        return table
    cells = {}
    for parent, parent_column in zip(names, table.columns, strict=True):
        for name, column in nesting.flattened(parent, unchunked(parent_column)):
            if name in cells:
                raise InputError(f"two columns, one of them nested, both give the name {name!r}. Rename one.")
            cells[name] = as_cells(name, column)
    return pa.table(cells or {"": pa.nulls(len(table), pa.string())})


def _spread(features: pa.Array) -> pa.Table:
    """Return sparse features as a table, with a column for each index that occurs and 0 where it is absent."""
    names, values = sparse_values(features)
    if values.shape[0] * values.shape[1] > MOST_CELLS:
        raise InputError("the features are too many and too sparse to be a table. Drop --table.")
    columns = dict(zip(names.to_pylist(), values.T.toarray(), strict=True))
    return pa.table(columns or {"": np.zeros(len(features))}, metadata=ZERO_WHERE_ABSENT)


def _content(name: str, column: pa.Array) -> pa.Array:
    """Return the column as text, TOKENS or SPARSE, and raise if it can be none of them."""
    if pa.types.is_struct(column.type) and {"type", "indices", "values"} <= {field.name for field in column.type}:
        return _sparse(column)
    if column.type == SPARSE:
        return column
    if is_list(column.type):
        items, offsets = unpack(column)
        if not (pa.types.is_nested(items.type) or pa.types.is_floating(items.type)):
            return pack(valid_strings(items), offsets).cast(TOKENS)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, not text, tokens or vectors. Use --text-column.")
    return valid_strings(column)


def _sparse(vectors: pa.StructArray) -> pa.Array:
    """Return Spark ML vectors, dense (type 1) or sparse, as SPARSE."""
    indices, values, offsets = vector_entries(vectors)
    return pack(pa.StructArray.from_arrays([pa.array(indices), values], fields=list(SPARSE.value_type)), offsets)
