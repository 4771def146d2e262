"""Columns that hold quantities and some other words. The quantities are binned, and each other word is a value."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, IntArray, flags
from fsspark.table.cells import is_blank
from fsspark.table.coding import UNLISTED
from fsspark.table.column_types import (
    COMMA,
    FIRST_DATE,
    PADDED,
    POINT,
    ColumnRules,
    column_types,
    examples_in,
    signatures,
)
from fsspark.table.column_values import ColumnValues
from fsspark.table.identifiers import seldom_repeat
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.profiles import Profiled, profiles, recoded
from fsspark.table.value_counts import MISSING, ValueCounts, add_counts


def as_mixture(
    name: str, seen: ValueCounts, classes: int, totals: Totals | None, rules: ColumnRules
) -> Profiled | None:
    """Return the profile of one worded column as binned quantities and other words.

    It is None unless most of the column's distinct words are quantities of one kind.
    """
    values = ColumnValues.of(seen, classes)
    filled = flags(values.lows.is_valid()) & ~is_blank(values.lows)
    words = values.lows.filter(pa.array(filled))
    rows = values.rows[filled]
    bits, units = signatures(words, rules)
    if (bits & PADDED).any() and not seldom_repeat(len(rows), rows.sum()):
        return None
    usual = _usual_quantities(bits, units, rules)
    if usual.sum() <= max(FEW_VALUES, len(words) / 2):
        return None
    if seldom_repeat((~usual).sum(), rows[~usual].sum()) and rows[~usual].sum() > rows.sum() / 10:
        return None  # as with ticket numbers, some of which have letters
    typing = replace(rules, padded_numbers=True)
    [coding] = column_types(examples_in(pa.table({name: words.filter(pa.array(usual))}), typing), typing)
    if coding.words is not None:
        return None
    others = words.filter(pa.array(np.isnan(coding.raw(words))))
    numbers = np.nan_to_num(coding.raw(seen.values), nan=MISSING)
    [(tabled, profile)] = profiles([coding], add_counts([seen._replace(values=numbers)]), classes, totals, rules)
    codings = {binning: binned.coding for binning, binned in tabled.items()}
    if codings["mdl"].cuts is None:
        return None
    if not len(others):
        return tabled, profile
    odd = flags(pc.is_in(values.lows, value_set=others))
    repeated = values.lows.filter(pa.array(odd & (values.rows > 1))).to_pylist()
    known = (
        *repeated,
        *[UNLISTED] * (len(repeated) < len(others)),
    )  # a word in one row tells nothing, and may be private
    mixed = {
        binning: replace(binned if binned.cuts is not None else codings["quantile"], others=known, folded=True)
        for binning, binned in codings.items()
    }
    facts = profile.facts._replace(
        df=profile.facts.df + int(values.rows[odd].sum()), distinct=profile.facts.distinct + len(others)
    )
    return recoded(profile._replace(facts=facts), mixed, values, totals)


def _usual_quantities(bits: IntArray, units: pa.Array, rules: ColumnRules) -> Array:
    """Return which words are of the commonest kind: dates, or numbers with one decimal mark and one unit."""
    unit = pc.value_counts(units)
    same_unit = (
        flags(pc.equal(units, unit.field("values")[int(np.argmax(unit.field("counts")))])) if len(unit) else False
    )
    marks = [bit for mark, bit in ((".", POINT), (",", COMMA)) if rules.decimal in (None, mark)]
    kinds = [*((bits & mark > 0) & same_unit for mark in marks), bits >> FIRST_DATE > 0]
    return max(kinds, key=np.count_nonzero)
