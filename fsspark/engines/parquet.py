"""Parquet folders of Arrow tables. Workers open the parts themselves where they can, and else go through Spark."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsspark.engines.base import Blocks, Engine
from fsspark.engines.choice import spark_engine
from fsspark.engines.spark_types import PARQUET_KEY, spark_schema
from fsspark.errors import DamageError
from fsspark.files import Location, created, opened

ROWS_READ_AT_ONCE = 200_000
BRIEF_BYTES = 1 << 20
DRIVER = "driver"


def write_tables(tables: Blocks[pa.Table], schema: pa.Schema, folder: Location) -> None:
    """Write the tables as the parts of one Parquet folder."""
    write_folders(tables.map(lambda table: ("", table)), {"": (folder, schema)})


def write_folders(tables: Blocks[tuple[str, Any]], folders: Mapping[str, tuple[Location, pa.Schema]]) -> list[Any]:
    """Write each table to the folder that it names, all in one job where the workers can write there themselves.

    Returns the blocks that are addressed to the DRIVER.
    """
    if not all(folder.direct for folder, _ in folders.values()):
        for name, (folder, schema) in folders.items():
            spark_engine(tables.engine).write_parquet(tables.flat_map(partial(_named, name)), schema, folder)
        return tables.flat_map(partial(_named, DRIVER)).collect()
    places = {name: (folder.path, _for_spark(schema)) for name, (folder, schema) in folders.items()}

    def write(number: int, partition: Iterator[tuple[str, Any]]) -> list[tuple[str, list[Any]]]:
        """Write one partition's parts. A task that is run twice writes the same part twice."""
        part = f"part-{number:05}.parquet"
        driver_blocks = []
        with ExitStack() as stack:
            writers = {
                name: stack.enter_context(_writer(stack.enter_context(created(f"{path}/{part}")), schema))
                for name, (path, schema) in places.items()
            }
            for name, table in partition:
                if name == DRIVER:
                    driver_blocks.append(table)
                else:
                    writers[name].write_table(table)
        return [(part, driver_blocks)]

    parts = dict(tables.map_numbered(write).collect() or write(0, iter(())))
    for folder, _ in folders.values():
        if not parts.keys() <= {part.name for part in folder.children()}:
            raise OSError(f"the executors wrote to a {folder} that the driver cannot see: use a shared file system")
    return [block for driver_blocks in parts.values() for block in driver_blocks]


def _named(wanted: str, pair: tuple[str, pa.Table]) -> list[pa.Table]:
    """Return a list of the pair's table if it is addressed to this name, and an empty one otherwise."""
    return [pair[1]] * (pair[0] == wanted)


def _for_spark(schema: pa.Schema) -> pa.Schema:
    """Return the schema with the metadata from which Spark learns which columns are vectors."""
    return schema.with_metadata({PARQUET_KEY: json.dumps(spark_schema(schema))})


def _writer(file: Any, schema: pa.Schema) -> pq.ParquetWriter:
    """Return a writer that gives up a dictionary early, since terms and scores seldom repeat enough to pay for one."""
    return pq.ParquetWriter(file, schema, write_page_checksum=True, dictionary_pagesize_limit=1 << 14)


def write_table(table: pa.Table, file: Location) -> None:
    """Write a table that the driver holds as one file."""
    sink = pa.BufferOutputStream()
    with _writer(sink, table.schema) as writer:
        writer.write_table(table)
    file.write(sink.getvalue().to_pybytes())


@contextmanager
def _checked(path: str) -> Iterator[None]:
    """Turn an error in reading this path into a DamageError."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise DamageError(
            f"{path} is damaged ({str(error)[:200]}).",
            "Restore it, or make the run again; for `rescore`, pass --recount.",
        ) from None


def read_table(file: Location) -> pa.Table:
    """Return a whole Parquet file on the driver, with its checksums verified."""
    with _checked(file.path):
        return pq.ParquetFile(pa.BufferReader(file.read()), page_checksum_verification=True).read()


def read_tables(
    engine: Engine, folder: Location, schema: pa.Schema, only: tuple[str, list[str]] | None = None
) -> Blocks[pa.Table]:
    """Return the folder's rows; with `only`, those whose named column holds one of the values."""
    if not folder.direct:
        return spark_engine(engine).read_parquet(folder, schema, only)

    def read(part: str) -> Iterator[pa.Table]:
        """Yield the wanted rows of one part, as checked tables."""
        with _checked(part), opened(part) as source:
            file = pq.ParquetFile(source, page_checksum_verification=True)
            groups = [
                at
                for at in range(file.num_row_groups)
                if only is None or _rows_of(file.read_row_group(at, [only[0]], use_threads=False), *only)
            ]
            for batch in file.iter_batches(ROWS_READ_AT_ONCE, groups, use_threads=False) if groups else ():
                table = pa.Table.from_batches([batch]).cast(schema)
                table.validate(full=True)
                yield table if only is None else _rows_of(table, *only)

    parts = [part.path for part in folder.children() if part.name.startswith("part-")]
    is_brief = not parts or sum(file.size for file in folder.walk()) < BRIEF_BYTES
    return replace(engine.spread(parts), use_threads=is_brief).flat_map(read)


def _rows_of(table: pa.Table, column: str, values: list[str]) -> pa.Table:
    """Return the rows whose cell in this column is one of the values."""
    return table.filter(pc.is_in(table[column], value_set=pa.array(values)))
