"""The command `sql`."""

from typing import Any

from fsspark.errors import InputError
from fsspark.options import Options
from fsspark.store.runs import load


def sql(engine: Any, run: str, options: Options) -> str:
    """Return the SELECT that applies the run's selection."""
    if options.source is None:
        raise InputError("Name the table to select from: fsspark sql RUN --from SOURCE")
    return load(run, engine).selection.to_sql(options.source, options.dialect, options.values, options.keep_columns)
