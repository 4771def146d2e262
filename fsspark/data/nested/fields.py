"""The fields of a struct, as in `device.os`."""

import pyarrow as pa

from fsspark.data.nested.spread import Spread


def fields(column: pa.Array) -> Spread | None:
    """Return a column for each field. A row without the struct lacks them all."""
    if not pa.types.is_struct(column.type):
        return None
    return Spread({f".{field.name}": cells for field, cells in zip(column.type, column.flatten(), strict=True)})
