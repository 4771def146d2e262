"""The bins that a scorecard asks for: the user's own, monotone ones, and none that are small.

A coding says how a column's cells become codes.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from fsspark.data.names import Header
from fsspark.data.spelling import fold_label
from fsspark.data.totals import Totals
from fsspark.errors import InputError, listing, suggestion
from fsspark.maths.arrays import Extents, FloatArray, IntArray
from fsspark.maths.monotone import monotone_cuts
from fsspark.table.binning import between, quantile_cuts
from fsspark.table.coding import Coding
from fsspark.table.column_values import ColumnValues

FINE_BINS = 64
YES = ("1", "true", "yes")


def event_of(totals: Totals, event: str | None) -> int:
    """Return which of two classes the weight of evidence is about: the named one, or a yes, or else the rarer."""
    classes = totals.categories
    if event is not None:
        if len(classes) != 2:
            raise InputError(f"--event needs a label of two classes, and this one has {len(classes):,}. Drop it.")
        matches = [event] if event in classes else [name for name in classes if fold_label(name) == fold_label(event)]
        if not matches:
            raise InputError(
                f"--event {event!r} is no class.{suggestion(event, classes)} Use one of {listing(classes)}."
            )
        return classes.index(matches[0])
    says_yes = [fold_label(name) in YES for name in classes]
    return says_yes.index(True) if sum(says_yes) == 1 else int(totals.masses[1] <= totals.masses[0])


def with_own_cuts(types: Sequence[Coding], cut_options: Sequence[str]) -> list[Coding]:
    """Return the types of the columns, with the cuts that --cuts gives some of them."""
    by_name = {coding.name: coding for coding in types}
    for text in cut_options:
        asked_name, _, cut_text = text.rpartition("=")
        if not asked_name:
            raise InputError(f"--cuts needs a column and its cuts, such as 'age=25,40,60', not {text!r}.")
        header = Header(list(by_name))
        if (name := header.find(asked_name)) is None:
            raise header.lacks("The table", asked_name, "--cuts")
        coding = by_name[name]
        if coding.words is not None:
            raise InputError(f"--cuts names {name!r}, which holds categories and not numbers. Drop it.")
        cuts = replace(coding, decimal=".", missing=()).raw(pa.array(cut_text.split(",")))
        if np.isnan(cuts).any() or any(low >= high for low, high in pairwise(cuts)):
            raise InputError(f"--cuts for {name!r} must be {coding.type}s in rising order, not {cut_text!r}.")
        by_name[name] = replace(coding, cuts=tuple(cuts.tolist()))
    return list(by_name.values())


def monotone(coding: Coding, values: ColumnValues, totals: Totals, least: float) -> Coding:
    """Return one numeric column's coding with monotone bins, each with at `least` this share of the weight."""
    cells = values.weighed or values.cells
    table = np.zeros((len(values.rows), 2))
    table[cells.values, cells.classes] = cells.counts
    amounts = np.flatnonzero(~np.isin(values.lows, [np.inf, *coding.sentinels]) & table.any(axis=1))
    if len(amounts) < 2:
        return coding
    fine_cuts = np.arange(len(amounts) - 1)
    if len(amounts) > FINE_BINS:
        fine_cuts = quantile_cuts(values.rows[amounts], Extents.whole(len(amounts)), np.array([FINE_BINS]))
    table = np.add.reduceat(table[amounts], np.append(0, fine_cuts + 1))
    cut_places = fine_cuts[monotone_cuts(table / totals.masses, table.sum(axis=1) / totals.masses.sum(), least)]
    return replace(
        coding, numbers=None, cuts=between(values.highs[amounts[cut_places]], values.lows[amounts[cut_places + 1]])
    )


def without_small_bins(coding: Coding, shares: FloatArray, least: float) -> tuple[Coding, IntArray]:
    """Return a coding whose bins have at `least` this share, and the new code of each old one.

    `shares` has each code's share. Small categories are pooled, and a small bin joins its smaller neighbour.
    """
    codes = np.arange(coding.size)
    if coding.members:
        return coding, codes
    if coding.words is not None:
        is_small = (shares < least) | (codes == coding.unlisted_code)
        return coding.pooling(np.flatnonzero(is_small[:-1]))
    sizes = shares[: coding.ordered].tolist()
    numbers = np.array(coding.numbers or ())
    cuts = list(between(numbers[:-1], numbers[1:]) if coding.cuts is None else coding.cuts)
    while len(sizes) > 1 and min(sizes) < least:
        smallest = sizes.index(min(sizes))
        joins_next = smallest == 0 or (smallest + 1 < len(sizes) and sizes[smallest + 1] < sizes[smallest - 1])
        first = smallest if joins_next else smallest - 1
        sizes[first : first + 2] = [sizes[first] + sizes[first + 1]]
        codes[codes > first] -= 1
        del cuts[first]
    return (coding if len(sizes) == coding.ordered else replace(coding, numbers=None, cuts=tuple(cuts))), codes
