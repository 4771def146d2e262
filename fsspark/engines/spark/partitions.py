"""The partitions of a catalog table, each with a stamp that changes whenever its rows do.

Iceberg, Delta and tables of plain files each tell which files a partition has, and the stamp is a hash of those. Where
nothing tells, as for a view, the stamp is a hash of the rows themselves, which takes a pass over them.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import BooleanType, DateType, IntegralType, StringType

from fsspark.engines.spark.catalog import filtered
from fsspark.engines.spark.frames import SparkEngine, hashable, quoted
from fsspark.engines.spark.partition_keys import HIVE_NULL, PERIODS, Key
from fsspark.errors import InputError

SIZE = "fsspark size"
STAMP = "fsspark stamp"
ROW_BYTES = 300
"""A guess at the stored size of a row, where only the number of rows is known. It sizes tasks, and nothing else."""
EXACTLY_SPELT = (StringType, IntegralType, DateType, BooleanType)
"""The types whose values are the same after they are written as text and read again. Only these can be keys."""


class Partition(NamedTuple):
    """One partition: the values of its keys, its size in bytes, and its stamp."""

    spelt: str
    """The values of its keys, as a JSON list of strings."""
    size: int
    stamp: str

    @property
    def values(self) -> list[str | None]:
        """The value of each key, as a string or None."""
        return list(json.loads(self.spelt))


@dataclass(frozen=True)
class PartitionedTable:
    """A table as it was when it was listed. One without keys is a single partition."""

    rows: DataFrame
    keys: Sequence[Key]
    partitions: dict[str, Partition]
    """The partitions, each by a path such as `db.tickets/day=2026-01-31/`."""

    def rows_of(self, paths: Iterable[str], column: str) -> DataFrame:
        """Return the rows of these partitions, with a further column that holds each row's `Partition.spelt`."""
        wanted_partitions = [self.partitions[path] for path in paths]
        rows = self.rows.withColumn(column, _spelt([key.of_rows() for key in self.keys]))
        for at, key in enumerate(self.keys):
            rows = rows.where(key.among({partition.values[at] for partition in wanted_partitions}))
        return rows.where(functions.col(quoted(column)).isin([partition.spelt for partition in wanted_partitions]))


class Contents(NamedTuple):
    """What a table consists of: a row for each of its files or rows, with a column for each key, SIZE and STAMP."""

    keys: list[Key]
    frame: DataFrame

    @classmethod
    def of(cls, frame: DataFrame, values: dict[Key, Column], size: Column, identity: Sequence[Column]) -> "Contents":
        """Return the frame's contents, from each key's value, the size, and the columns that the stamp hashes."""
        key_columns = [value.alias(key.name) for key, value in values.items()]
        return cls(
            list(values), frame.select(*key_columns, size.alias(SIZE), functions.xxhash64(*identity).alias(STAMP))
        )


def list_partitions(engine: SparkEngine, name: str, condition: str | None) -> PartitionedTable:
    """Return the table's partitions as they are now, without those that the SQL condition rules out."""
    with engine.job():
        provider = _described(engine.session, name).get("Provider", "").lower()
        if provider != "delta":  # which reads its log anew by itself, and cannot be refreshed by its path
            engine.session.catalog.refreshTable(name)
        table = engine.catalog_rows([name], None)
        rows = filtered(table, condition)
        lister = LISTERS.get(provider)
        contents = _meeting(lister(engine, name, table), rows, condition) if lister else _rows(rows, [])
        key_values = _spelt([functions.col(quoted(key.name)) for key in contents.keys])
        sums = functions.sum(SIZE), functions.sum(functions.col(STAMP).cast("decimal(38, 0)"))
        rows_by_key = contents.frame.groupBy(key_values.alias("values")).agg(*sums).collect()
    partitions = {}
    for values, size, stamp in rows_by_key:
        folders = map(Key.folder, contents.keys, json.loads(values))
        partitions["/".join([name, *folders, ""])] = Partition(values, int(size), str(stamp))
    return PartitionedTable(rows, contents.keys, partitions)


def _spelt(values: Sequence[Column]) -> Column:
    """Return a column that holds these values as a JSON list of strings."""
    if not values:
        return functions.lit("[]")
    return functions.to_json(functions.array(*(value.cast("string") for value in values)))


def _meeting(files: Contents, rows: DataFrame, condition: str | None) -> Contents:
    """Return the files that meet a condition on the keys alone. For any other condition, return the rows that do.

    Such a condition may pick other rows of the same files tomorrow, as one with `current_date` does.
    """
    try:
        return Contents(files.keys, filtered(files.frame, condition))
    except InputError:
        return _rows(rows, files.keys)


def _rows(rows: DataFrame, keys: list[Key]) -> Contents:
    """Return the table's contents as its rows, each stamped with a hash of its cells."""
    cells = [functions.expr(hashable(quoted(field.name), field.dataType)) for field in rows.schema]
    return Contents.of(rows, {key: key.of_rows() for key in keys}, functions.lit(ROW_BYTES), cells)


def _described(session: Any, name: str) -> dict[str, str]:
    """Return what DESCRIBE says of a table or of a partition, after its columns. The first `Location` is its own."""
    lines = [(row[0], row[1]) for row in session.sql(f"DESCRIBE EXTENDED {name}").collect()]
    details = next((at for at, (title, _) in enumerate(lines) if title.startswith("# Detailed")), len(lines))
    return dict(reversed(lines[details:]))


def _column_keys(table: DataFrame, names: Iterable[str]) -> list[Key]:
    """Return a key for each of the named columns whose type is EXACTLY_SPELT."""
    keys = [Key(name, name, table.schema[name].dataType) for name in names]
    return [key for key in keys if isinstance(key.kind, EXACTLY_SPELT)]


def _iceberg_files(engine: SparkEngine, name: str, table: DataFrame) -> Contents:
    """Return an Iceberg table's files of data and of deletes, from its manifests.

    A field is a key only if every partition spec in use has it. Buckets and truncations are no keys.
    """
    files = engine.session.table(f"{name}.files")
    fields = files.schema["partition"].dataType.names if "partition" in files.columns else []
    field_paths = {field: f"partition.{quoted(field)}" for field in fields}
    counts_by_spec = (
        files.groupBy("spec_id").agg(functions.count("*"), *map(functions.count, field_paths.values())).collect()
    )
    shared_fields = [field for at, field in enumerate(fields) if all(spec[2 + at] for spec in counts_by_spec)]
    values = {
        key: functions.expr(field_paths[key.name])
        for key in _column_keys(table, set(shared_fields) & set(table.columns))
    }
    for field in set(shared_fields).difference(table.columns):
        column, _, transform = field.rpartition("_")
        if column in table.columns and (period := PERIODS.get(transform)):
            key = Key(field, column, table.schema[column].dataType, period)
            values[key] = functions.expr(period.first_day.format(field_paths[field]))
    in_order = dict(sorted(values.items(), key=lambda item: fields.index(item[0].name)))
    identity = [files["file_path"], files["record_count"], functions.lit(table.schema.json())]
    return Contents.of(files, in_order, files["file_size_in_bytes"], identity)


def _delta_files(engine: SparkEngine, name: str, table: DataFrame) -> Contents:
    """Return the file and the place of each live row, which reads no column. A deletion vector changes no file."""
    keys = _column_keys(table, engine.session.sql(f"DESCRIBE DETAIL {name}").first()["partitionColumns"])
    place = [functions.col("_metadata.file_path"), functions.col("_metadata.row_index")]
    identity = [*place, functions.lit(table.schema.json())]
    return Contents.of(table, {key: key.of_rows() for key in keys}, functions.lit(ROW_BYTES), identity)


def _folder_files(engine: SparkEngine, name: str, table: DataFrame) -> Contents:
    """Return the files in the folder that the catalog gives for each partition."""
    session = engine.session
    names = [column.name for column in session.catalog.listColumns(name) if column.isPartition]
    partition_folders = (
        [row[0].split("/") for row in session.sql(f"SHOW PARTITIONS {name}").collect()] if names else [[]]
    )
    files = []
    for folders in partition_folders:
        values = [unquote(folder.partition("=")[2]) for folder in folders]
        spec = ", ".join(f"{quoted(key)} = {_string(value)}" for key, value in zip(names, values, strict=True))
        location = _described(session, f"{name} PARTITION ({spec})" if spec else name)["Location"]
        cells = [None if value == HIVE_NULL else value for value in values]
        for folder in map(engine.locate, {location, unquote(location)}):  # Spark 3.5 gives a URI, and Spark 4 a path
            for file in folder.walk() if folder.exists() else ():
                files.append((cells, file.size, f"{file.path} {file.size} {file.modified}"))
    frame = session.createDataFrame(files, "cells array<string>, size long, file string")
    keys = {key: frame["cells"][names.index(key.name)].cast(key.kind) for key in _column_keys(table, names)}
    return Contents.of(frame, keys, frame["size"], [frame["file"], functions.lit(table.schema.json())])


def _string(text: str) -> str:
    """Return the text as a literal of Spark's SQL."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


LISTERS: dict[str, Callable[[SparkEngine, str, DataFrame], Contents]] = {
    "iceberg": _iceberg_files,
    "delta": _delta_files,
    **dict.fromkeys(("hive", "parquet", "orc", "csv", "json", "text", "avro"), _folder_files),
}
"""The function that lists a table's contents, by the table's provider."""
