"""The codings of a block of columns, and each column's facts and scores under them."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, FloatArray, IntArray, offsets_of, ranges, top_positions
from fsspark.table.auto_coding import AutoCoding, are_codes, is_uneven
from fsspark.table.binning import Cells, between, even_cuts, mdl_cuts, quantile_cuts, with_tails
from fsspark.table.cells import spelt
from fsspark.table.coding import LARGEST, Coding
from fsspark.table.column_scores import CodedCells, ColumnScores, column_scores
from fsspark.table.column_types import ColumnRules
from fsspark.table.column_values import ColumnFacts, ColumnValues, added_cells, facts_of
from fsspark.table.giveaways import Giveaway, giveaways
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.value_counts import ValueCounts

BINNINGS = ("mdl", "quantile", "auto")
MOST_LEVELS, RARE = 255, 5
MOST_CODES, ROWS_PER_CODE = 1000, 5
"""Whole numbers are tried as categories up to so many values, with at least so many rows each."""


class Levels(NamedTuple):
    """The codes that `auto` tells apart, and whether there are rarer ones, which it pools."""

    frequent: list[int]
    pooled: bool
    ordered: int = 0
    """How many of the first are bins or numbers, in order."""

    @property
    def width(self) -> int:
        return len(self.frequent) + self.pooled


class ColumnProfile(NamedTuple):
    name: str
    type: str
    facts: ColumnFacts
    scores: dict[str, ColumnScores]
    """Under each of BINNINGS."""
    coded_as: AutoCoding
    """What stands in for the binning `auto`."""
    levels: Levels
    giveaway: Giveaway | None = None
    shape: str = ""
    """Of words that seldom repeat, as `shape_of` gives it."""
    alike: Sequence[str] = ()
    """Some values that are nearly the same."""
    design: float = 1.0
    """How many of its rows count for one, because they repeat a subject."""

    @property
    def are_codes(self) -> bool:
        return self.coded_as == "categories"

    @property
    def gain(self) -> float:
        """Beyond chance, under the best of its codings."""
        return max(scores.adjusted_ig for scores in self.scores.values())


class Tabled(NamedTuple):
    """A column's coding, and which of a block's tables is its own."""

    coding: Coding
    tables: CodedCells
    at: int


Profiled = tuple[dict[str, Tabled], ColumnProfile]
"""A column under each of BINNINGS, and its profile."""


class Coded(NamedTuple):
    """A coding for each column of a block, and their tables."""

    codings: list[Coding]
    tables: CodedCells


def profiles(
    types: Sequence[Coding], seen: ValueCounts, classes: int, totals: Totals | None, rules: ColumnRules
) -> list[Profiled]:
    """`seen` is the summed counts of a block. Where there are no classes to score against, there are no `totals`."""
    values = ColumnValues.of(seen, classes)
    whole = values.whole(types)
    types = _with_finite_ends(types, values) if rules.version > 2 and not values.worded else types
    facts = facts_of(values, types, whole)
    df, distinct = np.array([(each.df, each.distinct) for each in facts]).T
    options = _codings(types, values, df, classes, totals.worth if totals else 1.0, rules)
    may_be_codes = whole & (distinct <= np.minimum(MOST_CODES, df / ROWS_PER_CODE)) & (totals is not None)
    if may_be_codes.any():
        options["categories"] = _as_categories(types, values, may_be_codes)
    scores = _scores(options, totals)
    coded_as: list[AutoCoding] = ["auto"] * len(types)
    for at in range(len(types)):
        own = {name: columns[at] for name, columns in scores.items()}
        if may_be_codes[at] and are_codes(own, len(options["mdl"].codings[at].cuts or ())):
            coded_as[at] = "categories"
        elif totals and rules.version > 2 and is_uneven(own, facts[at].distinct, totals.effective_rows):
            coded_as[at] = "uneven"
    if "uneven" in coded_as:
        options["uneven"] = _with_mdl_cuts(options, values, np.array(coded_as) == "uneven")
        scores["uneven"] = scores_of([options["uneven"].tables], totals)
    rows = {name: _rows_by_code(options[name].tables) for name in set(coded_as)}
    has_missing = (values.present.stops < values.offsets[1:]).tolist()
    telling = {} if totals is None else giveaways(options["mdl"].tables, has_missing, totals.size_array)
    found = []
    for at, (coding, auto) in enumerate(zip(types, coded_as, strict=True)):
        chosen = {name: auto if name == "auto" else name for name in BINNINGS}
        levels = _frequent(rows[auto][at], options[auto].codings[at])
        own = {name: scores[by][at] for name, by in chosen.items()}
        profile = ColumnProfile(coding.name, coding.type, facts[at], own, auto, levels, telling.get(at))
        tabled = {name: Tabled(options[by].codings[at], options[by].tables, at) for name, by in chosen.items()}
        found.append((tabled, profile))
    return found


def recoded(
    profile: ColumnProfile, codings: dict[str, Coding], values: ColumnValues, totals: Totals | None
) -> Profiled:
    """One column of words under these codings."""
    tables = {}
    for binning, coding in codings.items():
        codes = coding.codes(values.lows)
        cells, weighed = (
            own and added_cells(own._replace(values=codes[own.values])) for own in (values.cells, values.weighed)
        )
        assert cells is not None
        tries = float(profile.facts.distinct) ** min(len(coding.cuts or ()), 50) if binning == "mdl" else 1.0
        tables[binning] = CodedCells(
            cells, np.array([coding.size - (not np.any(codes == coding.size - 1))]), np.array([tries]), weighed
        )
    scores = dict(zip(tables, scores_of(list(tables.values()), totals), strict=True))
    tabled = {binning: Tabled(coding, tables[binning], 0) for binning, coding in codings.items()}
    return tabled, profile._replace(
        scores=scores,
        coded_as="auto",
        giveaway=None,
        levels=_frequent(_rows_by_code(tables["auto"])[0], codings["auto"]),
    )


def _with_finite_ends(types: Sequence[Coding], values: ColumnValues) -> Sequence[Coding]:
    infinite = np.abs(values.lows) == LARGEST
    if not infinite.any():
        return types
    codings = []
    for coding, own in zip(types, values.present.slices(), strict=True):
        lows, highs = values.lows[own][~infinite[own]], values.highs[own][~infinite[own]]
        some = infinite[own].any() and len(lows) > 1
        codings.append(replace(coding, finite=(float(lows[0]), float(highs[-1]))) if some else coding)
    return codings


def _tables(values: ColumnValues, apart: Array, opening: IntArray, tries: FloatArray | None = None) -> CodedCells:
    """In the columns that are `apart` each value has a code. In the others a code starts at each value in `opening`."""
    tries, (starts, stops) = np.ones(len(apart)) if tries is None else tries, values.present
    if apart.all():
        return CodedCells(values.cells, np.diff(values.offsets), tries, values.weighed)
    alone = ranges(starts[apart], values.present.lengths[apart])
    edges = np.unique(np.concatenate([values.offsets, stops, alone, opening]))

    def coded(cells: Cells) -> Cells:
        codes = np.arange(len(edges) - 1).repeat(np.diff(cells.values.searchsorted(edges)))
        return added_cells(cells._replace(values=codes))

    widths = np.diff(edges.searchsorted(values.offsets))
    return CodedCells(coded(values.cells), widths, tries, values.weighed and coded(values.weighed))


def _codings(
    types: Sequence[Coding], values: ColumnValues, df: IntArray, classes: int, worth: float, rules: ColumnRules
) -> dict[str, Coded]:
    binned, columns = values.binned(), values.present.slices()
    if values.worded:
        words = values.lows.to_pylist()
        listed = [replace(coding, words=tuple(words[own])) for coding, own in zip(types, columns, strict=True)]
    else:
        listed = [
            coding if many else replace(coding, numbers=tuple(values.lows[own].tolist()))
            for coding, own, many in zip(types, columns, binned, strict=True)
        ]
    if not binned.any():
        return dict.fromkeys(BINNINGS, Coded(listed, _tables(values, ~binned, np.zeros(0, np.int64))))

    def cut(last: IntArray, first: IntArray, searched: bool = False) -> Coded:
        """Between each last value of a bin and the first value of the next."""
        cuts, own = between(values.highs[last], values.lows[first]), values.present.among(last)
        codings = [
            replace(coding, cuts=cuts[some]) if many else coding
            for coding, some, many in zip(listed, own.slices(), binned, strict=True)
        ]
        tries = values.present.lengths.astype(float) ** np.minimum(own.lengths, 50) if searched else None
        return Coded(codings, _tables(values, ~binned, first, tries))

    def by_quantiles(bins: IntArray) -> IntArray:
        return (quantile_cuts if rules.version > 1 else even_cuts)(values.rows, values.present.where(binned), bins)

    finer = auto_bins(df[binned], classes, rules.bins)
    after = by_quantiles(np.full_like(finer, rules.bins))
    quantile = cut(after, after + 1)
    last, first = mdl_cuts(values.weighed or values.cells, values.present.where(binned), worth).T
    finest = after if (finer == rules.bins).all() else by_quantiles(finer)
    finest = with_tails(finest, last, values.rows, values.present) if rules.version > 2 else finest
    auto = quantile if np.array_equal(finest, after) else cut(finest, finest + 1)
    return {"mdl": cut(last, first, searched=True), "quantile": quantile, "auto": auto}


def auto_bins(rows: IntArray, classes: int, bins: int) -> IntArray:
    """More rows can fill more bins."""
    return np.maximum(bins, np.minimum(np.sqrt(np.sqrt(rows / max(classes, 2))).astype(np.int64), 10))


def _as_categories(types: Sequence[Coding], values: ColumnValues, wanted: Array) -> Coded:
    """The wanted columns, with a word for each number."""
    codings, columns = list(types), values.present.where(wanted)
    words = spelt(pa.array(values.lows[ranges(columns.starts, columns.lengths)])).to_pylist()
    for at, (start, stop) in zip(np.flatnonzero(wanted).tolist(), pairwise(offsets_of(columns.lengths)), strict=True):
        codings[at] = Coding(types[at].name, words=tuple(words[start:stop]), missing=types[at].missing)
    return Coded(codings, _tables(values, wanted, np.zeros(0, np.int64)))


def _with_mdl_cuts(options: dict[str, Coded], values: ColumnValues, wanted: Array) -> Coded:
    """The wanted columns, with those beside their even cuts, which they may need for what they tell with another."""
    codings, columns, opening = list(options["auto"].codings), [*values.present.slices()], []
    for at in np.flatnonzero(wanted).tolist():
        cuts = np.union1d(codings[at].cuts or (), options["mdl"].codings[at].cuts or ())
        firsts, apart = np.unique(values.lows[columns[at]].searchsorted(cuts, "right"), return_index=True)
        codings[at] = replace(codings[at], cuts=tuple(cuts[apart].tolist()))
        opening.append(columns[at].start + firsts)
    return Coded(codings, _tables(values, np.zeros_like(wanted), np.concatenate(opening)))


def scores_of(tables: Sequence[CodedCells], totals: Totals | None, design: float = 1.0) -> list[ColumnScores]:
    """`design` rows count for one."""
    return column_scores(tables, totals.masses, totals.worth / design) if totals else column_scores(tables, None)


def _scores(options: dict[str, Coded], totals: Totals | None) -> dict[str, list[ColumnScores]]:
    """Under each coding, the scores of each column."""
    tables = {id(coded): coded.tables for coded in options.values()}
    records = iter(scores_of(list(tables.values()), totals))
    scored = {key: [next(records) for _ in each.widths] for key, each in tables.items()}
    return {name: scored[id(coded)] for name, coded in options.items()}


def _rows_by_code(tables: CodedCells) -> list[Array]:
    """Of each column, up to the last code that a labelled row has."""
    offsets, codes = offsets_of(tables.widths), tables.cells.values
    rows, ends = (
        np.bincount(codes, tables.cells.counts, offsets[-1]),
        np.append(0, codes + 1)[codes.searchsorted(offsets[1:])],
    )
    return [rows[start:stop] for start, stop in zip(offsets[:-1].tolist(), ends.tolist(), strict=True)]


def levels_of(column: Tabled) -> Levels:
    return _frequent(_rows_by_code(column.tables.of(column.at))[0], column.coding)


def _frequent(rows: Array, coding: Coding) -> Levels:
    least = RARE if len(rows) > FEW_VALUES + 2 and coding.cuts is None else 1
    largest = np.sort(top_positions(rows, MOST_LEVELS)).tolist() if len(rows) > MOST_LEVELS else range(len(rows))
    frequent = [code for code in largest if rows[code] >= least]
    ordered = 0 if coding.words is not None else bisect(frequent, coding.size - len(coding.others) - 2)
    return Levels(frequent, bool(len(frequent) < np.count_nonzero(rows)), ordered)
