"""The attributes of a vector column, in which Spark ML says what each slot is called.

A slot is one position in a vector.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fsspark.data.documents import ZERO_WHERE_ABSENT, Documents, kind_of
from fsspark.maths.arrays import distinct, pack, unpack

Attributes = dict[int, tuple[str, dict[str, Any]]]
"""For each slot of a vector, its type (such as numeric or nominal) and its attribute's fields."""


def attributes_of(metadata: Mapping[str, Any]) -> Attributes:
    """Return the type and the attribute of each slot that a column's metadata describes."""
    by_type = metadata.get("ml_attr", {}).get("attrs", {})
    return {attribute["idx"]: (kind, attribute) for kind, attributes in by_type.items() for attribute in attributes}


def names_of(attributes: Attributes) -> dict[str, str]:
    """Return the slots' names by their indices, or no names at all if one could mean two slots."""
    names = {str(at): attribute["name"] for at, (_, attribute) in attributes.items() if attribute.get("name")}
    unnamed_slots = {str(at) for at in range(max(attributes, default=0))}.difference(names)
    return names if len(set(names.values()) - unnamed_slots) == len(names) else {}


def nominal_slots(attributes: Attributes) -> list[str]:
    """Return the indices of the slots that stand for a category of more than two values."""
    sizes = {
        at: attribute.get("num_vals", len(attribute.get("vals", ())))
        for at, (kind, attribute) in attributes.items()
        if kind == "nominal"
    }
    return [str(at) for at, size in sizes.items() if size not in (1, 2)]


def named(names: Mapping[str, str], documents: Documents) -> Documents:
    """Return the documents with these names in place of their features' indices."""
    content = documents.content
    if kind_of(content) == "table" and content.schema.metadata == ZERO_WHERE_ABSENT:
        content = content.rename_columns([names.get(at, at) for at in content.column_names])
        return replace(documents, content=content.replace_schema_metadata(ZERO_WHERE_ABSENT))
    if kind_of(content) != "sparse":
        return documents
    entries, offsets = unpack(content)
    indices, ids = distinct(entries.field("index").cast(pa.string()))
    entry_names = pa.array([names.get(at, at) for at in indices.to_pylist()], pa.string()).take(np.asarray(ids))
    entries = pa.StructArray.from_arrays([entry_names, entries.field("value")], ["index", "value"])
    return replace(documents, content=pack(entries, offsets))


def passed_on(attributes: Attributes, slots: Sequence[int], unchanged: bool) -> dict[str, Any]:
    """Return the metadata of a vector of these slots. Where their values are `unchanged`, so are their types."""
    by_type: dict[str, list[dict[str, Any]]] = {}
    for at, slot in enumerate(slots):
        kind, attribute = attributes.get(slot, ("numeric", {}))
        name = {"idx": at, "name": attribute.get("name", str(slot))}
        by_type.setdefault(kind if unchanged else "numeric", []).append(attribute | name if unchanged else name)
    return {"ml_attr": {"num_attrs": len(slots), "attrs": by_type}}
