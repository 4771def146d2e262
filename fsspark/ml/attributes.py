"""The attributes of a vector column, in which Spark ML says what each slot is called."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fsspark.data.documents import ZERO_WHERE_ABSENT, Documents, kind_of
from fsspark.maths.arrays import distinct, pack, unpack

Attributes = dict[int, tuple[str, dict[str, Any]]]
"""By slot: its type, such as numeric or nominal, and what is said of it."""


def attributes_of(metadata: Mapping[str, Any]) -> Attributes:
    by_type = metadata.get("ml_attr", {}).get("attrs", {})
    return {own["idx"]: (kind, own) for kind, some in by_type.items() for own in some}


def names_of(attributes: Attributes) -> dict[str, str]:
    """By the index of the slot. There are none if a name could mean two slots."""
    names = {str(at): own["name"] for at, (_, own) in attributes.items() if own.get("name")}
    unnamed = {str(at) for at in range(max(attributes, default=0))}.difference(names)
    return names if len(set(names.values()) - unnamed) == len(names) else {}


def nominal_slots(attributes: Attributes) -> list[str]:
    """Return the indices of the slots that stand for a category of more than two values."""
    sizes = {
        at: own.get("num_vals", len(own.get("vals", ()))) for at, (kind, own) in attributes.items() if kind == "nominal"
    }
    return [str(at) for at, size in sizes.items() if size not in (1, 2)]


def named(names: Mapping[str, str], documents: Documents) -> Documents:
    """The documents with these names in place of their features' indices."""
    content = documents.content
    if kind_of(content) == "table" and content.schema.metadata == ZERO_WHERE_ABSENT:
        content = content.rename_columns([names.get(at, at) for at in content.column_names])
        return replace(documents, content=content.replace_schema_metadata(ZERO_WHERE_ABSENT))
    if kind_of(content) != "sparse":
        return documents
    entries, offsets = unpack(content)
    indices, ids = distinct(entries.field("index").cast(pa.string()))
    own = pa.array([names.get(at, at) for at in indices.to_pylist()], pa.string()).take(np.asarray(ids))
    entries = pa.StructArray.from_arrays([own, entries.field("value")], ["index", "value"])
    return replace(documents, content=pack(entries, offsets))


def passed_on(attributes: Attributes, slots: Sequence[int], unchanged: bool) -> dict[str, Any]:
    """The metadata of a vector of these slots. Where their values are `unchanged`, so are their types."""
    by_type: dict[str, list[dict[str, Any]]] = {}
    for at, slot in enumerate(slots):
        kind, own = attributes.get(slot, ("numeric", {}))
        name = {"idx": at, "name": own.get("name", str(slot))}
        by_type.setdefault(kind if unchanged else "numeric", []).append(own | name if unchanged else name)
    return {"ml_attr": {"num_attrs": len(slots), "attrs": by_type}}
