"""The small pieces that the SQL is made of."""

from collections.abc import Iterable
from typing import Any

from sqlglot import exp

Expression = Any
"""An expression of SQLGlot's."""


def number(value: float) -> Expression:
    """Return a literal that every engine reads as just this float."""
    digits = repr(abs(float(value)))
    size = exp.Literal.number(digits if "e" in digits else f"{digits}e0")
    return exp.Neg(this=size) if value < 0 else size  # SQLGlot would rewrite a negative one as a decimal


def text(value: str) -> Expression:
    """Return a string. Spark would put a variable's value in place of ${name}, so such a one is written in parts."""
    before, mark, after = value.partition("${")
    if not mark:
        return exp.Literal.string(value)
    return exp.Paren(this=exp.DPipe(this=exp.Literal.string(f"{before}$"), expression=text("{" + after)))


def as_double(value: Expression) -> Expression:
    """Return the SQL that casts the value to a double."""
    return exp.Cast(this=value.copy(), to=exp.DataType.build("DOUBLE"))


def as_text(value: Expression) -> Expression:
    """Return the SQL that casts the value to text."""
    return exp.Cast(this=value.copy(), to=exp.DataType.build("TEXT"))


def case(
    branches: Iterable[tuple[Expression, Expression]], default: Expression = None, of: Expression = None
) -> Expression:
    """Return a CASE that gives the result of the first branch whose condition holds.

    With `of`, each branch has a value in place of a condition, which is compared with that expression.
    """
    ifs = [exp.If(this=when, true=then.copy()) for when, then in branches]
    return exp.Case(this=of and of.copy(), ifs=ifs, default=default and default.copy()) if ifs else default
