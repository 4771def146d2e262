"""What a label cell means: one name, a list of names, or a list of indicators."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import TOKENS
from fsspark.data.records import MOST_SPELLINGS, TOO_MANY, ReadLog
from fsspark.data.spelling import commonest_spellings, composed, fold_label
from fsspark.data.totals import NO_CATEGORY
from fsspark.data.typed_cells import as_words
from fsspark.engines.spark_types import is_list, is_vector
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, distinct, flags, offsets_of, pack, row_indices, unpack
from fsspark.maths.ragged import Ragged
from fsspark.options import InputOptions

PLAIN = "plain"
WRITTEN_LIST = "written list"
CATEGORIES = "categories"
STRINGS = "strings"
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\d[\d.e+-]*|(?i:true|false)"""
_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=\])))*\]")
NO_LABEL = ("na", "n/a", "#n/a", "null", "nan", "?")
"""Spellings that mean no label where the other labels are numbers, or yes and no.

Beside other words, NA may be North America.
"""
_NUMBER_OR_ANSWER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|yes|no|y|n|true|false")
_BITS = {"0": False, "1": True, "false": False, "true": True}
_FLAGS = _BITS | {"": False, "no": False, "yes": True, "n": False, "y": True}


class LabelForm(NamedTuple):
    """How the cells are read. It depends on all of them, so a first pass notes their shapes."""

    written_lists: bool = False
    indicators: bool = False
    aliases: tuple[tuple[str, str], ...] = ()
    """The spellings that stand for another, or for no label."""

    @classmethod
    def of(cls, shapes: set[str]) -> "LabelForm":
        """Return the form that fits the shapes that a pass noted in the label cells."""
        if not shapes or PLAIN in shapes:
            return cls()
        lengths = shapes - {WRITTEN_LIST}
        return cls(WRITTEN_LIST in shapes, len(lengths) == 1 and lengths.pop() not in ("names", "1 bits"))

    @classmethod
    def settled(cls, log: ReadLog, options: InputOptions, known: Sequence[str] = ()) -> "LabelForm":
        """Return the form that the log calls for. A class takes a `known` spelling, or else its commonest."""
        form = cls.of(log.label_shapes)
        counts = log.label_counts
        if counts == TOO_MANY:
            return form
        aliases = (
            {} if options.fold_labels is False else commonest_spellings({**counts, **dict.fromkeys(known, np.inf)})
        )
        missing_spellings = {name for name in counts if name.casefold() in NO_LABEL}
        if all(_NUMBER_OR_ANSWER.fullmatch(fold_label(name)) for name in counts.keys() - missing_spellings):
            aliases |= dict.fromkeys(missing_spellings, "")
        return form._replace(aliases=tuple(sorted(pair for pair in aliases.items() if pair[0] in counts)))


def label_lists(column: pa.Array, options: InputOptions, form: LabelForm, log: ReadLog) -> pa.Array:
    """Return each document's distinct, trimmed labels. The log gains what the cells look like."""
    shapes = log.label_shapes
    if is_vector(column.type):
        column = _dense(column)
    if not is_list(column.type):
        column = _spelt(column)
        cells = pc.utf8_trim_whitespace(column)
        parsed_lists = _written_lists(cells, shapes)
        if parsed_lists is not None:
            _note_shapes(*unpack(parsed_lists), shapes)
        if parsed_lists is None or not form.written_lists:
            return _cleaned(cells, np.arange(len(cells) + 1), options, form, log)
        column = parsed_lists
    items, offsets = unpack(column)
    items = _spelt(items)
    _note_shapes(items, offsets, shapes)
    if form.indicators:
        is_set = flags(pc.is_in(pc.ascii_lower(items), pa.array(["1", "1.0", "true"])))
        places = pa.array((np.arange(len(items)) - offsets[row_indices(offsets)])[is_set]).cast(pa.string())
        items, offsets = unpack(_with_negatives(places, offsets_of(is_set)[offsets], np.diff(offsets) > 0))
    return _cleaned(items, offsets, options, form, log)


def indicator_labels(columns: Sequence[pa.Array], names: Sequence[str]) -> pa.Array:
    """Return each row's list of labels, from a column of flags for each label."""
    flag_columns = []
    answered = np.zeros(len(columns[0]), bool)
    for name, column in zip(names, columns, strict=True):
        values, ids = distinct(_spelt(column).fill_null(""))
        meanings = [_FLAGS.get(fold_label(value)) for value in values.to_pylist()]
        if None in meanings:
            raise InputError(
                f"the label column {name!r} holds {values[meanings.index(None)].as_py()[:60]!r}, not 0 or 1."
            )
        flag_columns.append(np.array(meanings, bool)[ids])
        answered |= flags(pc.not_equal(pc.utf8_trim_whitespace(values), ""))[ids]
    members = np.column_stack(flag_columns)
    return _with_negatives(pa.array(names).take(members.nonzero()[1]), offsets_of(members.sum(axis=1)), answered)


def _with_negatives(labels: pa.Array, offsets: Array, answered: Array) -> pa.Array:
    """Return the lists of labels, with NO_CATEGORY for each row that was answered and has none."""
    negative = answered & (np.diff(offsets) == 0)
    places = np.insert(np.arange(len(labels)), offsets[:-1][negative], len(labels))
    return pack(pa.concat_arrays([labels, pa.array([NO_CATEGORY])]).take(places), offsets + offsets_of(negative))


def _dense(vectors: pa.Array) -> pa.Array:
    """Return Spark ML vectors, dense or sparse, as lists of floats."""

    def values(row: dict[str, Any]) -> Any:
        """Return all the values of one vector."""
        return row["values"] if row["type"] else np.bincount(row["indices"], row["values"], row["size"]).tolist()

    return pa.array([row and values(row) for row in vectors.to_pylist()], pa.list_(pa.float64()))


def _spelt(items: pa.Array) -> pa.Array:
    """Return the labels as strings. A float keeps its point, as in a file that holds it, and NaN is no label."""
    if pa.types.is_nested(items.type):
        raise InputError(f"the label column holds {items.type}. Name another, or a field as a.b, with --label-column.")
    if not pa.types.is_floating(items.type):
        return as_words(items)
    strings = pc.if_else(pc.is_nan(items), None, items).cast(pa.string())
    return pc.replace_substring_regex(strings, r"^(-?\d+)$", r"\1.0")


def _written_lists(cells: pa.Array, shapes: set[str]) -> pa.Array | None:
    """Return the cells as lists, if each that is not empty is a list as JSON, Python or NumPy writes it."""
    is_filled = flags(pc.not_equal(cells, ""))
    if not is_filled.any():
        return None
    if flags(pc.starts_with(cells, "["))[is_filled].all():
        texts, ids = distinct(cells.fill_null(""))
        if all(not text or _LIST.fullmatch(text) for text in texts.to_pylist()):
            shapes.add(WRITTEN_LIST)
            return pa.array([list(_items(text)) for text in texts.to_pylist()], TOKENS).take(ids)
    shapes.add(PLAIN)
    return None


def _items(text: str) -> Iterable[str]:
    """Yield the items of a list as JSON, Python or NumPy writes it, without their quotes."""
    for item in re.findall(_ITEM, text):
        try:
            yield json.loads(item) if item[0] == '"' else ast.literal_eval(item) if item[0] == "'" else item.rstrip(".")
        except (ValueError, SyntaxError):
            yield item[1:-1]


def _note_shapes(items: pa.Array, offsets: Array, shapes: set[str]) -> None:
    """Add to `shapes` what these lists are: "N bits" for each length if all are 0 or 1, and else "names"."""
    if all(value is not None and fold_label(value) in _BITS for value in pc.unique(items).to_pylist()):
        shapes.update(f"{length} bits" for length in np.unique(np.diff(offsets)) if length)
    else:
        shapes.add("names")


def _cleaned(items: pa.Array, offsets: Array, options: InputOptions, form: LabelForm, log: ReadLog) -> pa.Array:
    """Return each row's labels after splitting, trimming and respelling them, and count them in the log."""
    values, ids = distinct(items)
    parts = values
    starts = np.arange(len(values) + 1)
    if options.label_separator:
        parts, starts = unpack(pc.split_pattern(values, options.label_separator))
    parts = composed(pc.utf8_trim_whitespace(parts))
    no_label = ["", *options.unlabelled]
    no_label += [f"{value}.0" for value in options.unlabelled if re.fullmatch(r"-?\d+", value)]
    if options.fold_labels:
        parts = pa.array([part and fold_label(part) for part in parts.to_pylist()], pa.string())
        no_label = [*map(fold_label, no_label)]
    names = Ragged.of(parts, starts)
    names = names.keep(flags(pc.is_valid(names.strings)) & ~flags(pc.is_in(names.strings, pa.array(no_label))))
    cells = Ragged(values, ids, offsets).matrix()
    members = cells @ names.matrix()
    if len(names.strings) > MOST_SPELLINGS:
        log.count_labels(TOO_MANY)
    else:
        sizes = np.bincount(members.indices, minlength=len(names.strings)).tolist()
        log.count_labels({name: size for name, size in zip(names.strings.to_pylist(), sizes, strict=True) if size})
    if aliases := dict(form.aliases):
        names = names.rename(pa.array([aliases.get(name, name) for name in names.strings.to_pylist()], pa.string()))
        names = names.keep(flags(pc.not_equal(names.strings, "")))
        members = cells @ names.matrix()
    return pack(names.strings.take(members.indices), members.indptr)
