"""Adding a column of Spark ML vectors to a DataFrame, as `withColumn` would.

A slot is one position in a vector.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_type
from scipy.sparse import csr_matrix

from fsspark.engines.spark.frames import quoted
from fsspark.engines.spark_types import as_vectors, spark_metadata
from fsspark.errors import InputError

SPARE_COLUMN = "fsspark row"


def _check_is_new(frame: DataFrame, output: pa.Field) -> None:
    """Raise if the frame already has a column of the output's name."""
    if output.name in frame.columns:
        raise InputError(f"The DataFrame already has a column {output.name!r}. Name another output column.")


def add_expressions(frame: DataFrame, expressions: Sequence[str], output: pa.Field) -> DataFrame:
    """Return the frame with dense vectors of these SQL expressions. No row passes through Python."""
    _check_is_new(frame, output)
    vectors = array_to_vector(functions.array(*map(functions.expr, expressions)))
    return frame.select("*", vectors.alias(output.name, metadata=spark_metadata(output)))


def add_vectors(
    frame: DataFrame,
    columns: Sequence[str],
    vectors_of: Callable[[pa.Table], csr_matrix],
    output: pa.Field,
    input_size: int | None = None,
) -> DataFrame:
    """Return the frame with the vectors. The other columns are not touched, so a filter on them reaches the source.

    With `input_size`, an input vector of any other size is refused.
    """
    _check_is_new(frame, output)
    names = list(columns)
    kinds = [frame.schema[name].dataType for name in columns]

    if input_size is not None:
        declared_size = frame.schema[names[0]].metadata.get("ml_attr", {}).get("num_attrs", input_size)
        _check_sizes([declared_size], input_size)

    def by_arrow(_: pa.Array, *cells: pa.Array) -> pa.Array:
        """Return the vectors of a batch of Arrow columns. The first column is the spare one, and is not read."""
        if input_size is not None and pa.types.is_struct(cells[0].type):
            _check_sizes(_sizes(cells[0]), input_size)
        return as_vectors(vectors_of(pa.table(list(cells), names=names)))

    def by_pandas(spare, *cells):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN002, ANN202  # PySpark reads annotations
        """Return the fields of the vectors of a batch of pandas columns."""
        return pa.RecordBatch.from_struct_array(by_arrow(spare, *map(_from_pandas, cells, kinds))).to_pandas()

    library: Any = functions
    cells = [functions.col(quoted(name)) for name in (SPARE_COLUMN, *names)]
    if hasattr(functions, "arrow_udf"):  # from PySpark 4.1
        vectors = library.arrow_udf(by_arrow, VectorUDT())(*cells)
    else:  # a pandas UDF can return a vector's fields, but not its type
        struct = "type tinyint, size int, indices array<int>, values array<double>"
        fields = library.pandas_udf(by_pandas, struct)(*cells)
        vectors = library.udf(lambda row: SparseVector(*row[1:]), VectorUDT())(fields)
    output_column = vectors.alias(output.name, metadata=spark_metadata(output))
    return _row_by_row(frame).select("*", output_column).drop(SPARE_COLUMN)


def vector_size(frame: DataFrame, column: str) -> int | None:
    """Return the size of the column's first vector, or None if it holds no vectors."""
    if not isinstance(frame.schema[column].dataType, VectorUDT):
        return None
    cells = functions.col(quoted(column))
    first = frame.select(cells).where(cells.isNotNull()).first()
    return None if first is None else len(first[0])


def _sizes(vectors: pa.StructArray) -> list[int]:
    """Return the distinct sizes of these vectors. A dense one has no `size` of its own."""
    _, size, _, values = vectors.flatten()
    return list(pc.coalesce(size, pc.list_value_length(values)).drop_null().unique().to_pylist())


def _check_sizes(sizes: Sequence[int], fitted: int) -> None:
    """Raise if any of the sizes differs from the size of the vectors that the model was fitted on."""
    for size in sizes:
        if size != fitted:
            raise InputError(f"The model was fitted on vectors of {fitted:,} slots, and is given one of {size:,}.")


def _row_by_row(frame: DataFrame) -> DataFrame:
    """Return the same rows with a spare column, from an operator that does not hand them on in columnar batches.

    Since SPARK-56350, an Arrow UDF that follows a columnar scan can neither return a vector nor pass one on. Exploding
    an array of one item changes no row, lets filters through to the source, and is allowed in a stream. The UDF takes
    the spare column, so that a filter on its result cannot move it back to the scan.
    """
    one_item = functions.explode(functions.array(functions.lit(0)))
    return frame.select("*", one_item.alias(SPARE_COLUMN))


def _from_pandas(cells: Any, kind: Any) -> pa.Array:
    """Return what a pandas UDF is given for a column of this Spark type as an Arrow array."""
    if cells.ndim == 2:  # a struct, as a vector is
        return pa.array(cells.to_dict("records"), to_arrow_type(kind), from_pandas=True)
    return pa.array(cells, to_arrow_type(kind), from_pandas=True)
