"""`transform`: records in, the same records with a vector in place of their text out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from fsspark import journal
from fsspark.options import Options
from fsspark.readers.checks import check_records
from fsspark.readers.layout import Header
from fsspark.readers.records import Audit, Records
from fsspark.selection import Selection
from fsspark.spark.blocks import collect, to_frame
from fsspark.spark.corpus import Inputs
from fsspark.spark.parquet import write_frame
from fsspark.spark.vectors import as_vectors, vector_field
from fsspark.store.runs import Run, load
from fsspark.workflows.checking import run_to_apply
from fsspark.workflows.publishing import job


def transform(spark: SparkSession, inputs: Inputs, out: str, options: Options) -> Run:
    fitted = load(run_to_apply(options), spark)
    selection = fitted.selection
    selection.check_values(options.values)
    options = replace(
        options,
        table=selection.kind == "table",
        text_column=options.text_column or tuple(selection.text_columns),
        label_column=options.label_column or fitted.manifest["options"].get("label_column"),
        exclude=options.exclude or tuple(fitted.manifest["options"].get("exclude", ())),
    )

    def survey(batches: Iterable[Records]) -> Iterator[tuple[pa.Schema, int, Audit]]:
        schema, rows, audit = pa.schema([]), 0, Audit()
        for records in batches:
            schema = _unify([schema, records.table.select(_kept(records, selection, options)).schema])
            rows, audit = rows + len(records.table), audit.add(records.audit)
        yield schema, rows, audit

    def convert(batches: Iterable[Records]) -> Iterator[pa.Table]:
        for table, file, _, fixed in batches:
            columns = selection.columns_in(table.column_names, options, file, fixed)
            vectors = as_vectors(selection.vectors(table, columns, options.values))
            kept = [_column(table, field) for field in schema]
            yield pa.table([*kept, vectors], names=[*schema.names, name])

    with job(spark, "transform", out, options) as work:
        corpus = work.corpus(inputs)
        with journal.stage("Checking records"):
            found = collect(corpus.source.records(survey, options, every_column=True))
        schema, documents = _unify([own for own, *_ in found]), sum(rows for _, rows, _ in found)
        audit = Audit.sum(own for *_, own in found)
        check_records(audit, documents)
        name = "selected_features" if Header(schema.names).find("features") else "features"
        layout = from_arrow_schema(schema).add(vector_field(name, selection.features))
        with work.output.draft() as run, journal.stage("Writing vectors"):
            vectors = corpus.source.records(convert, options, every_column=True)
            write_frame(to_frame(spark, vectors, layout), run.folder / "vectors.parquet")
            work.facts |= {"documents": documents, "categories": {}, "features": len(selection), "applied": fitted.path}
            work.account(run, audit, corpus.listing.skipped)
            work.write_selection(run, selection)
            return work.publish(run)


def _kept(records: Records, selection: Selection, options: Options) -> list[str]:
    """Every column but the text; of a table, the selected columns, the label and those that were excluded."""
    names = records.table.column_names
    read = selection.columns_in(names, options, records.file, records.fixed)
    if selection.kind != "table":
        return [name for name in names if name not in read]
    header = Header(names)
    wanted = {*read, header.label(options), *map(header.find, options.exclude)}
    return [name for name in names if name in wanted]


def _unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Columns by name, in types that Spark has. One whose type differs between files becomes text."""
    kinds: dict[str, pa.DataType] = {}
    for field in (field for schema in schemas for field in schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_unsigned_integer(kind):
            kind = pa.decimal128(20) if kind == pa.uint64() else pa.int64()
        elif pa.types.is_timestamp(kind):
            kind = pa.timestamp("us", "UTC")
        elif pa.types.is_null(kind) or pa.types.is_large_string(kind) or pa.types.is_time(kind):
            kind = pa.string()
        before = kinds.setdefault(field.name, kind)
        if before != kind:
            kinds[field.name] = next(filter(pa.types.is_list, (before, kind)), pa.string())
    return pa.schema(kinds.items())


def _column(table: pa.Table, field: pa.Field) -> pa.Array:
    if field.name not in table.column_names:
        return pa.nulls(len(table), field.type)
    column = table[field.name].combine_chunks()
    if pa.types.is_list(field.type) and not pa.types.is_nested(column.type):
        column = pa.ListArray.from_arrays(range(len(column) + 1), column, mask=column.is_null())
    return column.cast(field.type, safe=False)
