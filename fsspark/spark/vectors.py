"""Adding a column of Spark ML vectors to records."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import StructField, StructType
from scipy.sparse import csr_matrix

from fsspark.core.arrays import pack
from fsspark.errors import InputError
from fsspark.spark.blocks import plainly_named

MOST_NAMES = 10_000
"""Names travel with every task as part of the schema, so longer vectors carry only their size."""


def vector_field(name: str, features: Sequence[str]) -> StructField:
    about: dict[str, Any] = {"num_attrs": len(features)}
    if len(features) <= MOST_NAMES:
        about["attrs"] = {"numeric": [{"idx": at, "name": feature} for at, feature in enumerate(features)]}
    return StructField(name, VectorUDT(), metadata={"ml_attr": about})


def as_vectors(matrix: csr_matrix) -> pa.Array:
    rows, width = matrix.shape
    kind = [pa.array(np.zeros(rows, np.int8)), pa.array(np.full(rows, width, np.int32))]
    entries = [pack(pa.array(items), matrix.indptr) for items in (matrix.indices.astype(np.int32), matrix.data * 1.0)]
    fields = list(to_arrow_type(VectorUDT.sqlType()))
    columns = [column.cast(field.type) for column, field in zip(kind + entries, fields, strict=True)]
    return pa.StructArray.from_arrays(columns, fields=fields)


def add_vectors(frame: DataFrame, vectors_of: Callable[[pa.Table], csr_matrix], output: StructField) -> DataFrame:
    names = frame.columns
    if output.name in names:
        raise InputError(f"The DataFrame already has a column {output.name!r}. Name another output column.")
    plain = plainly_named(frame)

    def add(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            vectors = as_vectors(vectors_of(pa.Table.from_batches([batch]).rename_columns(names)))
            yield pa.record_batch([*batch.columns, vectors], names=[*batch.schema.names, "vectors"])

    added = StructField("vectors", output.dataType, metadata=output.metadata)
    return plain.mapInArrow(add, StructType([*plain.schema.fields, added])).toDF(*names, output.name)
