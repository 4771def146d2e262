"""From a selection's codings to one SELECT.

A coding says how a feature's cells become codes. A feature is one column, or a group of columns that are its members.
"""

from collections import Counter
from collections.abc import Sequence

from sqlglot import exp

from fsspark.errors import InputError, listing, suggestion
from fsspark.sql.expressions import Expression, as_double, as_text, case, number, text
from fsspark.sql.numbers import codes_of_numbers, raw_numbers
from fsspark.sql.words import codes_of_words
from fsspark.table.coding import UNLISTED, Coding, combination

DIALECTS = ("duckdb", "spark", "postgres")
PARTS = ("this", "db", "catalog")
"""Of a table's name, from the last."""
LONGEST_POSTGRES_NAME = 63


def obstacle(coding: Coding) -> str | None:
    """Return why SQL cannot give this feature's values exactly, or None if it can."""
    for column in coding.inputs:
        if column.nested:
            return "comes from a nested column"
        if column.date_format is not None:
            return f"is a {column.type}, which each engine reads in its own way"
        if column.unit or column.decimal != "." or not column.in_plain_digits:
            return "is spelt with a unit, a currency or separators"
        if column.others:
            return "holds words among its numbers"
        if any("\0" in word for word in column.words or ()):
            return "holds a NUL character"
    return None


def feature_expression(coding: Coding, columns: Sequence[str], values: str) -> Expression:
    """Return the SQL expression for the feature's `values`: "codes", "woe" or "raw".

    Only numbers have raw values, so "raw" gives the codes of a column of words or of a group. `columns` has the name of
    each column that the feature reads.
    """
    cells = [exp.column(name, quoted=True) for name in columns]
    if values == "raw" and coding.words is None:
        return raw_numbers(coding, cells[0])
    if values == "woe":
        return as_double(_result_by_code(coding, cells, [*map(number, (*coding.woe, 0))]))
    return _result_by_code(coding, cells, [*map(exp.Literal.number, range(coding.size + 1))])


def _result_by_code(coding: Coding, cells: Sequence[Expression], results: Sequence[Expression]) -> Expression:
    """Return SQL that finds each row's code from its `cells`, and gives that code's entry in `results`.

    `results` has an expression for each of the coding's codes, and a last one for a value never seen.
    """
    if not coding.members:
        return (codes_of_numbers if coding.words is None else codes_of_words)(coding, cells[0], results)
    codes = [
        as_text(_result_by_code(member, [cell], [*map(exp.Literal.number, range(member.size + 1))]))
        for member, cell in zip(coding.members, cells, strict=True)
    ]
    code_by_spelling = {" ".join(str(member.size - 1) for member in coding.members): coding.size - 1}
    for code, word in enumerate(coding.words or ()):
        if word != UNLISTED:
            code_by_spelling[" ".join(str(combination(word).get(at, 0)) for at in range(len(codes)))] = code
    joined_codes = exp.Anonymous(this="CONCAT_WS", expressions=[text(" "), *codes])
    return case(
        [(text(spelling), results[code]) for spelling, code in code_by_spelling.items()],
        results[coding.unlisted_code],
        joined_codes,
    )


def select(codings: Sequence[Coding], source: Sequence[str], dialect: str, values: str, keep: Sequence[str]) -> str:
    """Return a SELECT of the kept columns and the features. `source` has the parts of the table's name."""
    if dialect not in DIALECTS:
        raise InputError(
            f"There is no dialect {dialect!r}.{suggestion(dialect, DIALECTS)} Use one of {listing(DIALECTS)}."
        )
    if not 0 < len(source) <= 3 or not all(source):
        raise InputError("--from needs the name of a table, such as customers or sales.customers.")
    if refused_codings := [coding for coding in codings if obstacle(coding)]:
        others = (
            f" Nor can it reproduce {listing(coding.name for coding in refused_codings[1:])}."
            if refused_codings[1:]
            else ""
        )
        raise InputError(
            f"SQL cannot reproduce {refused_codings[0].name!r} exactly: it {obstacle(refused_codings[0])}.{others} "
            f"Leave {'them' if others else 'it'} out of the selection."
        )
    names = [*keep, *(coding.name for coding in codings)]
    as_read = Counter(name if dialect == "postgres" else name.lower() for name in names)  # the others ignore case
    if duplicates := [name for name, count in as_read.items() if count > 1]:
        raise InputError(
            f"The query would have two columns named {duplicates[0]!r}. Drop one from --keep-columns, or rename it."
        )
    if not names:
        raise InputError("The selection is empty, so the query would have no column.")
    _check_names([*names, *source, *(column.name for coding in codings for column in coding.inputs)], dialect)
    features = [
        feature_expression(coding, [column.name for column in coding.inputs], values).as_(coding.name, quoted=True)
        for coding in codings
    ]
    table = exp.Table(
        **{part: exp.to_identifier(name, quoted=True) for part, name in zip(PARTS, source[::-1], strict=False)}
    )
    columns = [*(exp.column(name, quoted=True) for name in keep), *features]
    column_sql = ",\n  ".join(column.sql(dialect) for column in columns)
    return f"SELECT\n  {column_sql}\nFROM {table.sql(dialect)}"


def _check_names(names: Sequence[str], dialect: str) -> None:
    """Refuse a name that the engine would change without a word."""
    for name in names:
        is_cut_short = dialect == "postgres" and len(name.encode()) > LONGEST_POSTGRES_NAME
        if is_cut_short or "\0" in name or (dialect == "spark" and "${" in name):
            raise InputError(f"The name {name!r} cannot be written in the SQL of {dialect}. Rename it.")
