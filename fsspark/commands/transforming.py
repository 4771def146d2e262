"""`transform`: records in, the same records with a vector in place of their text out."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.commands.checking import run_to_apply
from fsspark.commands.job import job
from fsspark.data.checks import check_records
from fsspark.data.names import ROLES, Header
from fsspark.data.readers.formats import PieceReader
from fsspark.data.records import ReadLog, Records
from fsspark.data.typed_cells import as_words
from fsspark.data.vector_encoders import Vectors
from fsspark.engines.choice import spark_engine
from fsspark.engines.parquet import write_tables
from fsspark.engines.spark_types import PARQUET_KEY, as_vectors, storable, vector_field
from fsspark.errors import listing
from fsspark.maths.arrays import Array
from fsspark.options import Options
from fsspark.selection import FROM_SPARKS_LIBSVM, Selection
from fsspark.store.runs import Run, load
from fsspark.table.shift import shift_of

MANY_UNSEEN = 0.1
MANY_EMPTY = 0.5


class _Read(NamedTuple):
    """What a first pass finds: the columns to pass through, the rows, and the log."""

    schema: pa.Schema
    rows: int
    log: ReadLog

    def plus(self, other: "_Read") -> "_Read":
        """Return what two parts of the first pass found together."""
        return _Read(_unify([self.schema, other.schema]), self.rows + other.rows, self.log.add(other.log))


def transform(engine: Any, inputs: Any, out: str, options: Options) -> Run:
    """Write the records with the vectors of an earlier run's selection, and return the published run."""
    fitted_run = load(run_to_apply(options), engine)
    selection = replace(fitted_run.selection, about={})
    fitted_options = fitted_run.manifest["options"]
    selection.check_values(options.values)
    options = replace(
        options,
        label_column=options.label_column or fitted_options.get("label_column"),
        exclude=options.exclude or (*fitted_options.get("exclude", ()), *filter(None, map(fitted_options.get, ROLES))),
    )
    for encoder in selection.encoders():
        options = encoder.reading(options)
    with job(engine, "transform", out, options) as work:
        if options.output_table:
            spark_engine(work.engine).check_new_table(options.output_table)
        corpus = work.corpus(inputs)
        shared = work.engine.share(selection)

        def look(records: Records) -> _Read:
            """Return the batch's columns to pass through, its number of rows, and its log."""
            records.log.columns.update(records.table.column_names)
            passed_columns = records.table.select(_kept(records, shared.value, options))
            return _Read(_unify([passed_columns.schema]), len(records.table), records.log)

        def convert(records: Records) -> tuple[pa.Table, Array]:
            """Return the batch's output table, and its counts of empty vectors and of each code."""
            matrix, coverage = _vectors_for(records, shared.value, options).with_coverage(records.table)
            columns = [_column(records.table, field) for field in first_pass.schema]
            return pa.table([*columns, as_vectors(matrix)], schema=schema), coverage

        with journal.stage("Checking records"):
            looks = corpus.source.records(PieceReader(partial(map, look), options, every_column=True))
            first_pass = looks.fold(_Read.plus, _Read(pa.schema([]), 0, ReadLog()))
        corpus.source.note_pass(first_pass.log)
        check_records(first_pass.log, first_pass.rows)
        selection.vectors_for(sorted(first_pass.log.columns), options, "Every record")
        name = "selected_features" if Header(first_pass.schema.names).find("features") else "features"
        schema = first_pass.schema.append(vector_field(name, selection.features))
        with work.draft() as run, journal.stage("Writing vectors"):
            converted = corpus.source.records(PieceReader(partial(map, convert), options, every_column=True)).keep()
            vectors = converted.map(lambda pair: pair[0])
            if not options.output_table:
                write_tables(vectors, schema, run.folder / "vectors.parquet")
            work.facts |= {
                "documents": first_pass.rows,
                "categories": {},
                "features": len(selection),
                "applied": fitted_run.path,
            }
            work.facts |= _coverage(selection, converted.map(lambda pair: pair[1]).fold(np.add), first_pass.rows)
            if options.output_table:
                work.check_unchanged()
                spark_engine(work.engine).create_table(vectors, schema, options.output_table)
            work.account(run, first_pass.log, corpus.listing.skipped)
            work.write_selection(run, selection)
            return work.publish(run)


def _vectors_for(records: Records, selection: Selection, options: Options) -> Vectors:
    """Return what makes the selection's vectors from the columns of these records."""
    table = records.table
    if FROM_SPARKS_LIBSVM.encode() in (table.schema.metadata or {}).get(PARQUET_KEY, b""):
        selection = selection.renumbered()
    names = [name for name in table.column_names if name]
    return selection.vectors_for(names, options, records.file, options.values, records.fixed)


def _coverage(selection: Selection, counts: Array, rows: int) -> dict[str, Any]:
    """Return the share of empty vectors, and each column's share of unseen values and its shift. Warn of many."""
    empty_share = float(counts[0] / rows)
    by_code = np.split(counts[1:], np.cumsum([coding.size + 1 for coding in selection.codings], dtype=int))[:-1]
    pairs = zip(selection.codings, by_code, strict=True)
    unseen_shares = {coding.name: float(code_counts[coding.unlisted_code] / rows) for coding, code_counts in pairs}
    if often_unseen := [
        coding.name for coding in selection.codings if unseen_shares[coding.name] > coding.unlisted_share + MANY_UNSEEN
    ]:
        journal.warn(
            f"In {listing(often_unseen)}, up to {max(unseen_shares.values()):.0%} of the values were never seen in "
            "fitting. Check how they are spelt."
        )
    if empty_share > MANY_EMPTY:
        journal.warn(
            f"{empty_share:.0%} of the vectors are empty: their records hold nothing that the selection knows. "
            "Check the input's columns."
        )
    return {"empty_vectors": empty_share, "unseen": unseen_shares, "shift": shift_of(selection.codings, by_code)}


def _kept(records: Records, selection: Selection, options: Options) -> list[str]:
    """Return the names of the columns that pass through to the output."""
    header = Header(records.table.column_names)
    named_columns = [
        records.label or header.label(options),
        *map(header.find, (*options.exclude, *options.label_columns)),
    ]
    named_columns += records.indicators
    return _vectors_for(records, selection, options).passed_on(records.table.schema, set(filter(None, named_columns)))


def _unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Merge schemas by column name, in types that Spark has.

    A column whose type differs between files becomes a list if it is one in any, and otherwise text.
    """
    kinds: dict[str, pa.DataType] = {}
    for field in (field for schema in schemas for field in storable(schema)):
        earlier_type = kinds.setdefault(field.name, field.type)
        if earlier_type != field.type:
            kinds[field.name] = next(filter(pa.types.is_list, (earlier_type, field.type)), pa.string())
    return pa.schema(kinds.items())


def _column(table: pa.Table, field: pa.Field) -> pa.Array:
    """Return the table's column in the field's type, or nulls if the table lacks it."""
    if field.name not in table.column_names:
        return pa.nulls(len(table), field.type)
    column = table[field.name].combine_chunks()
    if pa.types.is_list(field.type) and not pa.types.is_nested(column.type):
        column = pa.ListArray.from_arrays(range(len(column) + 1), column, mask=column.is_null())
    return (
        as_words(column)
        if field.type == pa.string() and not pa.types.is_nested(column.type)
        else column.cast(field.type, safe=False)
    )
