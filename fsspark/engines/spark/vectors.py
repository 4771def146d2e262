"""Adding a column of Spark ML vectors to a DataFrame, as `withColumn` would."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import UserDefinedType
from scipy.sparse import csr_matrix

from fsspark.core.spark_types import as_vectors, spark_metadata
from fsspark.engines.spark.frames import quoted
from fsspark.errors import InputError


def add_vectors(
    frame: DataFrame, columns: Sequence[str], vectors_of: Callable[[pa.Table], csr_matrix], output: pa.Field
) -> DataFrame:
    """The other columns are not touched, so a filter on them still reaches the source."""
    if output.name in frame.columns:
        raise InputError(f"The DataFrame already has a column {output.name!r}. Name another output column.")
    names, kinds = list(columns), [frame.schema[name].dataType for name in columns]

    def by_arrow(*cells: pa.Array) -> pa.Array:
        return as_vectors(vectors_of(pa.table(list(cells), names=names)))

    def by_pandas(*cells):  # type: ignore[no-untyped-def]  # noqa: ANN002, ANN202  # PySpark reads annotations
        import pandas as pd

        rows = by_arrow(*map(_from_pandas, cells, kinds)).to_pylist()
        return pd.Series([SparseVector(row["size"], row["indices"], row["values"]) for row in rows], dtype=object)

    library: Any = functions
    if hasattr(functions, "arrow_udf"):  # from PySpark 4.1
        convert = library.arrow_udf(by_arrow, VectorUDT())
    else:
        convert = library.pandas_udf(by_pandas, VectorUDT())
    vectors = convert(*(functions.col(quoted(name)) for name in names))
    return frame.select("*", vectors.alias(output.name, metadata=spark_metadata(output)))


def _from_pandas(cells: Any, kind: Any) -> pa.Array:
    if isinstance(kind, UserDefinedType):
        return pa.array(
            [None if cell is None else kind.serialize(cell) for cell in cells], to_arrow_type(kind.sqlType())
        )
    if cells.ndim == 2:  # a struct
        return pa.array(cells.to_dict("records"), to_arrow_type(kind), from_pandas=True)
    return pa.array(cells, to_arrow_type(kind), from_pandas=True)
