"""The values of a list of strings, as in `tags:gold`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.nested.spread import Spread, check_size
from fsspark.engines.spark_types import is_list
from fsspark.maths.arrays import distinct, row_indices, unpack


def tags(column: pa.Array) -> Spread | None:
    """Return a flag for each value that any of the lists holds."""
    if not is_list(column.type):
        return None
    items, offsets = unpack(column)
    kind = items.type.value_type if pa.types.is_dictionary(items.type) else items.type
    if str(kind) not in ("string", "large_string", "string_view", "null"):
        return None
    names, ids = distinct(pc.utf8_trim_whitespace(items.cast(pa.string())))
    check_size(len(column), len(names), "To select among so many values, name it with --text-column.")
    indicators = np.zeros((len(names), len(column)))
    indicators[ids, row_indices(offsets)] = 1
    columns = {f":{name}": pa.array(flags) for name, flags in zip(names.to_pylist(), indicators, strict=True) if name}
    return Spread(dict(sorted(columns.items())), are_flags=True)
