"""Each column's facts, and its scores under each binning."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, offsets_of, top_positions
from fsspark.table.auto_coding import AutoCoding, are_codes, is_uneven
from fsspark.table.coded import BINNINGS, Coded, as_categories, binned_codings, with_finite_ends, with_mdl_cuts
from fsspark.table.coding import Coding
from fsspark.table.column_scores import CodedCells, ColumnScores, column_scores
from fsspark.table.column_types import ColumnRules
from fsspark.table.column_values import ColumnFacts, ColumnValues, added_cells, facts_of
from fsspark.table.giveaways import Giveaway, giveaways
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.sentinels import may_have_sentinels, sentinels_of
from fsspark.table.value_counts import MISSING, ValueCounts, add_counts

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
    sentinels: tuple[float, ...] = ()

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
    lone: Array = np.zeros(0, np.int64)
    """The codes of the words that only one row has."""

    @property
    def shareable(self) -> Coding:
        """The coding without those words, which may be one person's."""
        return self.coding.pooling(self.lone)[0]


Profiled = tuple[dict[str, Tabled], ColumnProfile]
"""A column under each of BINNINGS, and its profile."""


def profiles(
    types: Sequence[Coding], seen: ValueCounts, classes: int, totals: Totals | None, rules: ColumnRules
) -> list[Profiled]:
    """`seen` is the summed counts of a block. Where there are no classes to score against, there are no `totals`."""
    values = ColumnValues.of(seen, classes)
    found = _profiles(types, values, classes, totals, rules)
    likely = [] if values.worded else may_have_sentinels(values.lows, values.rows, values.present).tolist()
    columns = seen.columns if likely else []
    for at in likely:
        own = slice(values.present.starts[at], values.present.stops[at])
        if types[at].type == "number" and (
            codes := sentinels_of(values.lows[own], values.highs[own], values.rows[own])
        ):
            found[at] = _with_sentinels(types[at], codes, columns[at], classes, totals, rules)
    return found


def _with_sentinels(
    coding: Coding,
    sentinels: tuple[float, ...],
    seen: ValueCounts,
    classes: int,
    totals: Totals | None,
    rules: ColumnRules,
) -> Profiled:
    """Return the profile of one column whose other numbers are binned alone, with a code for each sentinel."""
    marked = np.isin(seen.values, sentinels)
    highs = None if seen.highs is None else np.where(marked, MISSING, seen.highs)
    others = add_counts([seen._replace(values=np.where(marked, MISSING, seen.values), highs=highs)])
    [(tabled, profile)] = _profiles([coding], ColumnValues.of(others, classes), classes, totals, rules)
    in_order = {
        binning: own.coding if own.coding.words is None else tabled["quantile"].coding
        for binning, own in tabled.items()
    }
    codings = {binning: replace(own, sentinels=sentinels) for binning, own in in_order.items()}
    values = ColumnValues.of(seen, classes)
    df = profile.facts.df + int(values.rows[np.isin(values.lows, sentinels)].sum())
    facts = profile.facts._replace(df=df, distinct=profile.facts.distinct + len(sentinels))
    cells = pa.array(values.lows, mask=values.lows == MISSING)
    return recoded(profile._replace(facts=facts, sentinels=sentinels), codings, values._replace(lows=cells), totals)


def _profiles(
    types: Sequence[Coding], values: ColumnValues, classes: int, totals: Totals | None, rules: ColumnRules
) -> list[Profiled]:
    whole = values.whole(types)
    types = with_finite_ends(types, values) if rules.version > 2 and not values.worded else types
    facts = facts_of(values, types, whole)
    df, distinct = np.array([(each.df, each.distinct) for each in facts]).T
    options = binned_codings(types, values, df, classes, totals.worth if totals else 1.0, rules)
    may_be_codes = whole & (distinct <= np.minimum(MOST_CODES, df / ROWS_PER_CODE)) & (totals is not None)
    if may_be_codes.any():
        options["categories"] = as_categories(types, values, may_be_codes)
    scores = _scores(options, totals)
    coded_as: list[AutoCoding] = ["auto"] * len(types)
    for at in range(len(types)):
        own = {name: columns[at] for name, columns in scores.items()}
        if may_be_codes[at] and are_codes(own, len(options["mdl"].codings[at].cuts or ())):
            coded_as[at] = "categories"
        elif totals and rules.version > 2 and is_uneven(own, facts[at].distinct, totals.effective_rows):
            coded_as[at] = "uneven"
    if "uneven" in coded_as:
        options["uneven"] = with_mdl_cuts(options, values, np.array(coded_as) == "uneven")
        scores["uneven"] = scores_of([options["uneven"].tables], totals)
    rows = {name: _rows_by_code(options[name].tables) for name in set(coded_as)}
    has_missing = (values.present.stops < values.offsets[1:]).tolist()
    telling = {} if totals is None else giveaways(options["mdl"].tables, has_missing, totals.size_array)
    columns = list(values.present.slices())
    found = []
    for at, (coding, auto) in enumerate(zip(types, coded_as, strict=True)):
        chosen = {name: auto if name == "auto" else name for name in BINNINGS}
        levels = _frequent(rows[auto][at], options[auto].codings[at])
        own = {name: scores[by][at] for name, by in chosen.items()}
        profile = ColumnProfile(coding.name, coding.type, facts[at], own, auto, levels, telling.get(at))
        lone = np.flatnonzero(values.rows[columns[at]] == 1) if values.worded else np.zeros(0, np.int64)
        tabled = {name: Tabled(options[by].codings[at], options[by].tables, at, lone) for name, by in chosen.items()}
        found.append((tabled, profile))
    return found


def recoded(
    profile: ColumnProfile, codings: dict[str, Coding], values: ColumnValues, totals: Totals | None
) -> Profiled:
    """Return one column under these codings. The `lows` of its values are cells, as a table has them."""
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
    has_missing = bool(tables["mdl"].widths[0] == codings["mdl"].size)
    return tabled, profile._replace(
        scores=scores,
        coded_as="auto",
        giveaway=giveaways(tables["mdl"], [has_missing], totals.size_array).get(0) if totals else None,
        levels=_frequent(_rows_by_code(tables["auto"])[0], codings["auto"]),
    )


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
    ordered = 0 if coding.words is not None else bisect(frequent, coding.ordered - 1)
    return Levels(frequent, bool(len(frequent) < np.count_nonzero(rows)), ordered)
