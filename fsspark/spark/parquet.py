"""Parquet folders of Arrow tables. Executors use local files directly, and other file systems through Spark."""

import os
import uuid
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col
from pyspark.sql.pandas.types import from_arrow_schema

from fsspark.files import Location, literal
from fsspark.spark.blocks import collect, from_frame, refusals, spread, to_frame

ROWS_AT_ONCE = 200_000


def write_frame(frame: DataFrame, folder: Location) -> None:
    with refusals():
        frame.write.parquet(folder.uri)


def write_tables(spark: SparkSession, tables: RDD[pa.Table], schema: pa.Schema, folder: Location) -> None:
    if not folder.local:
        write_frame(to_frame(spark, tables, from_arrow_schema(schema)), folder)
        return
    path = folder.path

    def write(number: int, partition: Iterator[pa.Table]) -> list[str]:
        """A task that is run twice writes the same part twice, and a dead one leaves a hidden file."""
        part, temporary = f"{path}/part-{number:05}.parquet", f"{path}/.{uuid.uuid4().hex}.tmp"
        os.makedirs(path, exist_ok=True)
        with pq.ParquetWriter(temporary, schema, write_page_checksum=True) as writer:
            for table in partition:
                writer.write_table(table)
        os.replace(temporary, part)
        return [part]

    if not all(map(os.path.exists, collect(tables.mapPartitionsWithIndex(write)))):  # type: ignore[arg-type]
        raise OSError(f"the executors wrote to a {path} that the driver cannot see: use a shared file system")


def write_table(table: pa.Table, file: Location) -> None:
    """A table that the driver holds, as one file."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    file.write(sink.getvalue().to_pybytes())


def read_table(file: Location) -> pa.Table:
    return pq.read_table(pa.BufferReader(file.read()))


def read_tables(
    spark: SparkSession, folder: Location, schema: pa.Schema, only: tuple[str, list[str]] | None = None
) -> RDD[pa.Table]:
    """The folder's rows; with `only`, those whose named column holds one of the values."""
    if not folder.local:
        frame = spark.read.schema(from_arrow_schema(schema)).parquet(literal(folder.uri))
        frame = frame if only is None else frame.where(col(only[0]).isin(only[1]))
        return from_frame(frame, lambda tables: (table.cast(schema) for table in tables))

    def read(part: str) -> Iterator[pa.Table]:
        if only is not None:
            yield pq.read_table(part, schema=schema, filters=[(only[0], "in", only[1])], partitioning=None)
            return
        for batch in pq.ParquetFile(part, page_checksum_verification=True).iter_batches(
            ROWS_AT_ONCE, use_threads=False
        ):
            yield pa.Table.from_batches([batch]).cast(schema)

    parts = [part.path for part in folder.children() if part.name.startswith("part-")]
    return spread(spark, parts).flatMap(read)
