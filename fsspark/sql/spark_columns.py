"""A selection's expressions for a Spark DataFrame, where its columns have the types that they need."""

from collections.abc import Mapping, Sequence

from fsspark.data.names import Header
from fsspark.sql.expressions import as_double
from fsspark.sql.queries import feature_expression, obstacle
from fsspark.table.coding import Coding

WHOLE = ("byte", "short", "integer", "long")
OF_NUMBERS = (*WHOLE, "float", "double", "decimal")
OF_WORDS = (*WHOLE, "string", "boolean")
MOST_CODES = 2000
"""Spark tries a CASE's branches in turn, so past so many a lookup in Python is quicker."""


def spark_expressions(codings: Sequence[Coding], types: Mapping[str, str], values: str) -> list[str] | None:
    """Return Spark's SQL for each feature, or None if any needs Python. `types` names the type of each column."""
    header = Header(list(types))
    expressions = []
    for coding in codings:
        columns = [header.find(column.name) or "" for column in coding.inputs]
        for column, name in zip(coding.inputs, columns, strict=True):
            if types.get(name) not in (OF_NUMBERS if column.words is None else OF_WORDS) or "${" in name:
                return None
        if obstacle(coding) or coding.size > MOST_CODES:
            return None
        expressions.append(
            f"COALESCE({as_double(feature_expression(coding, columns, values)).sql('spark')}, CAST('NaN' AS DOUBLE))"
        )
    return expressions or None
