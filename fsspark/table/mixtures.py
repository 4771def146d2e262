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
    name: str, value_counts: ValueCounts, classes: int, totals: Totals | None, rules: ColumnRules
) -> Profiled | None:
    """Return the profile of one worded column as binned quantities and other words.

    It is None unless most of the column's distinct words are quantities of one kind.
    """
    values = ColumnValues.of(value_counts, classes)
    is_filled = flags(values.lows.is_valid()) & ~is_blank(values.lows)
    words = values.lows.filter(pa.array(is_filled))
    rows = values.rows[is_filled]
    bits, units = signatures(words, rules)
    if (bits & PADDED).any() and not seldom_repeat(len(rows), rows.sum()):
        return None
    is_quantity = _commonest_quantities(bits, units, rules)
    if is_quantity.sum() <= max(FEW_VALUES, len(words) / 2):
        return None
    if seldom_repeat((~is_quantity).sum(), rows[~is_quantity].sum()) and rows[~is_quantity].sum() > rows.sum() / 10:
        return None  # as with ticket numbers, some of which have letters
    typing_rules = replace(rules, padded_numbers=True)
    [coding] = column_types(
        examples_in(pa.table({name: words.filter(pa.array(is_quantity))}), typing_rules), typing_rules
    )
    if coding.words is not None:
        return None
    others = words.filter(pa.array(np.isnan(coding.raw(words))))
    numbers = np.nan_to_num(coding.raw(value_counts.values), nan=MISSING)
    [(tabled, profile)] = profiles(
        [coding], add_counts([value_counts._replace(values=numbers)]), classes, totals, rules
    )
    codings = {binning: version.coding for binning, version in tabled.items()}
    if codings["mdl"].cuts is None:
        return None
    if not len(others):
        return tabled, profile
    is_other_word = flags(pc.is_in(values.lows, value_set=others))
    repeated_words = values.lows.filter(pa.array(is_other_word & (values.rows > 1))).to_pylist()
    listed_words = (
        *repeated_words,
        *[UNLISTED] * (len(repeated_words) < len(others)),
    )  # a word in one row tells nothing, and may be private
    mixed_codings = {
        binning: replace(version if version.cuts is not None else codings["quantile"], others=listed_words, folded=True)
        for binning, version in codings.items()
    }
    facts = profile.facts._replace(
        df=profile.facts.df + int(values.rows[is_other_word].sum()), distinct=profile.facts.distinct + len(others)
    )
    return recoded(profile._replace(facts=facts), mixed_codings, values, totals)


def _commonest_quantities(bits: IntArray, units: pa.Array, rules: ColumnRules) -> Array:
    """Return which words are of the commonest kind: dates, or numbers with one decimal mark and one unit."""
    unit = pc.value_counts(units)
    same_unit = (
        flags(pc.equal(units, unit.field("values")[int(np.argmax(unit.field("counts")))])) if len(unit) else False
    )
    marks = [bit for mark, bit in ((".", POINT), (",", COMMA)) if rules.decimal in (None, mark)]
    kinds = [*((bits & mark > 0) & same_unit for mark in marks), bits >> FIRST_DATE > 0]
    return max(kinds, key=np.count_nonzero)
