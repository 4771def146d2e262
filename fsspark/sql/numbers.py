"""The codes and the raw values of a column of numbers, as SQL.

A coding says how a column's cells become codes. A sentinel is a number such as -999 that stands for something else.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sqlglot import exp

from fsspark.sql.expressions import Expression, as_double, case, number
from fsspark.table.coding import LARGEST, Coding
from fsspark.table.numbers import parse_numbers

LARGEST_SINGLE = float(np.finfo(np.float32).max)


def codes_of_numbers(coding: Coding, column: Expression, results: Sequence[Expression]) -> Expression:
    """Return SQL that gives each row the entry of `results` for its number's code.

    The last is for a value never seen.
    """
    value = as_double(column)
    missing = results[coding.size - 1]
    branches = _named_missing(coding, value, missing)
    branches += _matching(value, coding.sentinels, results[coding.ordered :])
    if coding.cuts is None:
        branches += _matching(value, coding.numbers or (), results)
        return case([*branches, (_is_a_number(value), results[coding.size])], missing)
    branches += [(value <= number(cut), result) for cut, result in zip(coding.cuts, results, strict=False)]
    return case([*branches, (_is_a_number(value), results[len(coding.cuts)])], missing)


def raw_numbers(coding: Coding, column: Expression) -> Expression:
    """Return SQL for each row's number, with null for a missing one or a sentinel, and a finite one for an infinity."""
    value = as_double(column)
    low, high = coding.finite or (-LARGEST, LARGEST)
    branches = _named_missing(coding, value, exp.null())
    branches += _matching(value, coding.sentinels, [exp.null()] * len(coding.sentinels))
    branches += [(value <= number(-LARGEST), number(low)), (value < number(LARGEST), value)]
    return case([*branches, (_is_a_number(value), number(high))])


def _is_a_number(value: Expression) -> Expression:
    """Return the condition that a value is neither null nor NaN, which every dialect sorts above infinity."""
    return value <= as_double(exp.Literal.string("Infinity"))


def _named_missing(coding: Coding, value: Expression, result: Expression) -> list[tuple[Expression, Expression]]:
    """Return a branch for the numbers that --missing names, if there are any."""
    named_numbers = parse_numbers(pa.array(coding.missing, pa.string()), ".")
    numbers = [*map(number, named_numbers[np.isfinite(named_numbers)].tolist())]
    return [(value.isin(*numbers), result)] if numbers else []


def _matching(
    value: Expression, known_numbers: Sequence[float], results: Sequence[Expression]
) -> list[tuple[Expression, Expression]]:
    """Return a branch for each known number, and then one for each as it may be after passing through a float32."""
    exact_branches = []
    near_branches = []
    for known_number, result in zip(known_numbers, results, strict=False):
        if abs(known_number) == LARGEST:
            is_highest = exp.and_(value >= number(LARGEST), _is_a_number(value))
            exact_branches.append((is_highest if known_number > 0 else value <= number(-LARGEST), result))
            continue
        exact_branches.append((value.eq(number(known_number)), result))
        if 0 < abs(known_number) < LARGEST_SINGLE:
            is_fraction = value.neq(exp.Floor(this=value.copy()))
            near_branches.append((exp.and_(value.between(*map(number, _taken_for(known_number))), is_fraction), result))
    return exact_branches + near_branches


def _taken_for(known: float) -> tuple[float, float]:
    """Return the least and the greatest number that `cells.nearest` takes for this one."""
    single = np.float32(known)
    if np.isclose(single, known, 1e-14, 0):
        below, above = (float(np.nextafter(single, np.float32(end))) for end in (-np.inf, np.inf))
        return (below + float(single)) / 2, (above + float(single)) / 2
    slack = abs(float(single)) * 1e-14
    return float(single) - slack, float(single) + slack
