"""Arrow data in the types that Spark has, and the schema that tells Spark so. None of it needs PySpark."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from fsspark.maths.arrays import flags, pack, row_indices, unpack

MOST_NAMES = 10_000
"""Names travel with every task as part of the schema, so longer vectors carry only their size."""
PARQUET_KEY = b"org.apache.spark.sql.parquet.row.metadata"
METADATA_KEY = b"fsspark.metadata"
VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        ("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)
_NAMES = {
    pa.int8(): "byte",
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.bool_(): "boolean",
    pa.string(): "string",
    pa.binary(): "binary",
    pa.date32(): "date",
    pa.duration("us"): "interval day to second",
    pa.timestamp("us"): "timestamp_ntz",
    pa.timestamp("us", "UTC"): "timestamp",
}


def is_vector(kind: pa.DataType) -> bool:
    """Return whether the type is the struct in which Spark ML stores a vector."""
    return bool(pa.types.is_struct(kind)) and [field.name for field in kind] == [field.name for field in VECTOR]


def vector_entries(vectors: pa.StructArray) -> tuple[np.ndarray[Any, Any], pa.Array, np.ndarray[Any, Any]]:
    """Return the index and the value of each entry of dense or sparse vectors, and the vectors' offsets."""
    fields = dict(zip((field.name for field in vectors.type), vectors.flatten(), strict=True))
    values, offsets = unpack(fields["values"])
    rows = row_indices(offsets)
    indices = np.arange(len(values)) - offsets[rows]
    is_sparse = flags(pc.equal(fields["type"], 0))
    indices[is_sparse[rows]] = fields["indices"].filter(pa.array(is_sparse)).flatten().to_numpy()
    return indices, values, offsets


def is_list(kind: pa.DataType) -> bool:
    """Return whether the type is any of Arrow's lists: plain, large or of a fixed size."""
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def vector_field(name: str, features: Sequence[str]) -> pa.Field:
    """Return the field of a column of vectors, with Spark ML's metadata on their size and their features' names."""
    attributes: dict[str, Any] = {"num_attrs": len(features)}
    if len(features) <= MOST_NAMES:
        attributes["attrs"] = {"numeric": [{"idx": at, "name": feature} for at, feature in enumerate(features)]}
    return pa.field(name, VECTOR, metadata={METADATA_KEY: json.dumps({"ml_attr": attributes})})


def as_vectors(matrix: csr_matrix) -> pa.Array:
    """Return the matrix's rows as sparse Spark ML vectors."""
    rows, width = matrix.shape
    kind = [pa.array(np.zeros(rows, np.int8)), pa.array(np.full(rows, width, np.int32))]
    entries = [pack(pa.array(items), matrix.indptr) for items in (matrix.indices.astype(np.int32), matrix.data * 1.0)]
    columns = [column.cast(field.type) for column, field in zip(kind + entries, VECTOR, strict=True)]
    return pa.StructArray.from_arrays(columns, fields=list(VECTOR))


def spark_reads(kind: pa.DataType) -> bool:
    """Return whether Spark reads a Parquet column of this type as the values that Arrow reads."""
    if is_list(kind):
        return spark_reads(kind.value_type)
    if pa.types.is_struct(kind):
        return all(spark_reads(field.type) for field in kind)
    if pa.types.is_dictionary(kind):
        return spark_reads(kind.value_type)
    if pa.types.is_timestamp(kind):
        return bool(kind.unit != "ns" and kind.tz in (None, "UTC"))
    if pa.types.is_duration(kind):  # Parquet holds only the count
        return False
    is_unsigned = pa.types.is_unsigned_integer(kind)
    return bool(kind in _NAMES or kind == pa.large_string() or pa.types.is_decimal128(kind) or is_unsigned)


def storable(schema: pa.Schema) -> pa.Schema:
    """Return the same columns, each in the nearest type that Spark can read from Parquet."""
    return pa.schema([field.with_type(_nearest(field.type)).with_nullable(True) for field in schema])


def _nearest(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that Spark can read from Parquet. Where none is near, it is the string."""
    if kind in _NAMES or pa.types.is_decimal128(kind):
        return kind
    if is_vector(kind):
        return VECTOR
    if pa.types.is_dictionary(kind):
        return _nearest(kind.value_type)
    if pa.types.is_map(kind):
        return pa.map_(_nearest(kind.key_type), _nearest(kind.item_type))
    if is_list(kind):
        return pa.list_(_nearest(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct(storable(pa.schema(list(kind))))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_unsigned_integer(kind):
        return pa.decimal128(20) if kind == pa.uint64() else pa.int64()
    if pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return {pa.float16(): pa.float32(), pa.date64(): pa.date32()}.get(kind, pa.string())


def spark_metadata(field: pa.Field) -> dict[str, Any]:
    """Return the metadata that Spark should give this field."""
    return dict(json.loads((field.metadata or {}).get(METADATA_KEY, "{}")))


def spark_schema(fields: pa.Schema | pa.StructType) -> dict[str, Any]:
    """Return Spark's JSON for a storable schema."""
    descriptions = [
        {"name": field.name, "type": _type(field.type), "nullable": field.nullable, "metadata": spark_metadata(field)}
        for field in fields
    ]
    return {"type": "struct", "fields": descriptions}


def _type(kind: pa.DataType) -> Any:
    """Return Spark's JSON for a storable type."""
    if is_vector(kind):
        classes = {"class": "org.apache.spark.ml.linalg.VectorUDT", "pyClass": "pyspark.ml.linalg.VectorUDT"}
        return {"type": "udt", **classes, "sqlType": spark_schema(VECTOR)}
    if pa.types.is_struct(kind):
        return spark_schema(kind)
    if pa.types.is_map(kind):
        return {
            "type": "map",
            "keyType": _type(kind.key_type),
            "valueType": _type(kind.item_type),
            "valueContainsNull": True,
        }
    if pa.types.is_list(kind):
        return {"type": "array", "elementType": _type(kind.value_type), "containsNull": kind.value_field.nullable}
    return f"decimal({kind.precision},{kind.scale})" if pa.types.is_decimal(kind) else _NAMES[kind]
