"""Each column's facts, and its scores under each binning.

A coding says how a column's cells become codes. A block is some columns that are counted together. A sentinel is a
number such as -999 that stands for something else.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.data.totals import Totals
from fsspark.maths.arrays import Array, IntArray
from fsspark.table.coded import BINNINGS, GRID, ORDERED_GRID, Coded, as_categories, binned_codings, with_finite_ends
from fsspark.table.coding import Coding
from fsspark.table.column_scores import CodedCells, ColumnScores, column_scores, with_searches_allowed_for
from fsspark.table.column_types import ColumnRules
from fsspark.table.column_values import ColumnFacts, ColumnValues, added_cells, facts_of
from fsspark.table.leaks import Leak, find_leaks
from fsspark.table.scorecards import monotone, without_small_bins
from fsspark.table.sentinels import may_have_sentinels, sentinels_of
from fsspark.table.value_counts import MISSING, ValueCounts, add_counts

UNLIKELY = 1e-6
VALUES_PER_CUT = 4
"""Cuts that lie closer set single values apart, and follow no curve."""
MOST_CODES = 1000
ROWS_PER_CODE = 5
"""Whole numbers are tried as categories up to MOST_CODES values, with at least ROWS_PER_CODE rows each."""


class ColumnProfile(NamedTuple):
    """What is known of one column: its type, its facts, its scores, and anything doubtful in it."""

    name: str
    type: str
    facts: ColumnFacts
    scores: dict[str, ColumnScores]
    """Its scores under each of BINNINGS."""
    are_codes: bool
    """Whether it holds whole numbers that tell far more as categories. `auto` then takes them so."""
    leak: Leak | None = None
    shape: str = ""
    """The shape of its words, as `shape_of` gives it, where they seldom repeat."""
    alike: Sequence[str] = ()
    """Some values that are nearly the same."""
    sentinels: tuple[float, ...] = ()

    @property
    def gain(self) -> float:
        """Its gain beyond chance, under the best of its codings."""
        return max(scores.adjusted_ig for scores in self.scores.values())


class Tabled(NamedTuple):
    """A column's coding, and which of a block's tables is its own."""

    coding: Coding
    tables: CodedCells
    at: int
    lone: Array = np.zeros(0, np.int64)
    """The codes of the words that only one row has."""

    @property
    def rows(self) -> IntArray:
        """The labelled rows of each of the coding's codes."""
        cells = self.tables.of(self.at).cells
        return np.bincount(cells.values, cells.counts, self.coding.size)[: self.coding.size].astype(np.int64)

    @property
    def shareable(self) -> Coding:
        """The coding without the words that only one row has, which may be one person's."""
        return self.coding.pooling(self.lone)[0]


Profiled = tuple[dict[str, Tabled], ColumnProfile]
"""A column under each of BINNINGS, and its profile."""


def profiles(
    types: Sequence[Coding], value_counts: ValueCounts, classes: int, totals: Totals | None, rules: ColumnRules
) -> list[Profiled]:
    """Return each column's codings and profile, from `value_counts`, the summed counts of a block.

    Where there are no classes to score against, there are no `totals`.
    """
    values = ColumnValues.of(value_counts, classes)
    results = _profiles([replace(coding, cuts=None) for coding in types], values, classes, totals, rules)
    with_gaps = [] if values.worded else may_have_sentinels(values.lows, values.rows, values.present).tolist()
    columns = value_counts.columns if with_gaps else []
    for at in with_gaps:
        extent = slice(values.present.starts[at], values.present.stops[at])
        if (
            types[at].type == "number"
            and not types[at].cuts
            and (codes := sentinels_of(values.lows[extent], values.highs[extent], values.rows[extent]))
        ):
            results[at] = _with_sentinels(types[at], codes, columns[at], classes, totals, rules)
    to_rebin = [at for at, coding in enumerate(types) if coding.cuts or (totals and rules.smallest_bin is not None)]
    columns = value_counts.columns if to_rebin else []
    for at in to_rebin:
        results[at] = _as_asked(types[at], results[at], ColumnValues.of(columns[at], classes), totals, rules)
    return results


def _as_asked(
    typed: Coding, column: Profiled, values: ColumnValues, totals: Totals | None, rules: ColumnRules
) -> Profiled:
    """Return one column with the user's own cuts, or else with monotone bins if asked, and with none that is small."""
    tabled, profile = column
    cells = values.lows if values.worded else pa.array(values.lows, mask=values.lows == MISSING)
    if typed.cuts:
        profile = profile._replace(facts=profile.facts._replace(uncounted=True, identifier=False))
        return recoded(profile, dict.fromkeys(tabled, typed), values._replace(lows=cells), totals, searched=())
    assert totals is not None and rules.smallest_bin is not None
    if profile.facts.identifier:
        return column
    if rules.monotone and not values.worded:
        coding = monotone(tabled["quantile"].coding, values, totals, rules.smallest_bin)
        return recoded(profile, dict.fromkeys(tabled, coding), values._replace(lows=cells), totals, searched=BINNINGS)
    codings = {binning: version.coding for binning, version in tabled.items()}
    class_cells = values.weighed or values.cells
    for binning in BINNINGS:
        coding = codings[binning]
        weights = np.bincount(coding.codes_of_counted(cells)[class_cells.values], class_cells.counts, coding.size)[
            : coding.size
        ]
        codings[binning] = without_small_bins(coding, weights / totals.masses.sum(), rules.smallest_bin)[0]
    tabled, new_profile = recoded(profile, codings, values._replace(lows=cells), totals)
    return tabled, new_profile._replace(are_codes=profile.are_codes)


def _with_sentinels(
    coding: Coding,
    sentinels: tuple[float, ...],
    value_counts: ValueCounts,
    classes: int,
    totals: Totals | None,
    rules: ColumnRules,
) -> Profiled:
    """Return the profile of one column whose other numbers are binned alone, with a code for each sentinel."""
    is_sentinel = np.isin(value_counts.values, sentinels)
    highs = None if value_counts.highs is None else np.where(is_sentinel, MISSING, value_counts.highs)
    other_counts = add_counts(
        [value_counts._replace(values=np.where(is_sentinel, MISSING, value_counts.values), highs=highs)]
    )
    [(tabled, profile)] = _profiles([coding], ColumnValues.of(other_counts, classes), classes, totals, rules)
    in_order = {
        binning: version.coding if version.coding.words is None else tabled["quantile"].coding
        for binning, version in tabled.items()
    }
    codings = {binning: replace(version, sentinels=sentinels) for binning, version in in_order.items()}
    values = ColumnValues.of(value_counts, classes)
    df = profile.facts.df + int(values.rows[np.isin(values.lows, sentinels)].sum())
    facts = profile.facts._replace(df=df, distinct=profile.facts.distinct + len(sentinels))
    cells = pa.array(values.lows, mask=values.lows == MISSING)
    return recoded(profile._replace(facts=facts, sentinels=sentinels), codings, values._replace(lows=cells), totals)


def _profiles(
    types: Sequence[Coding], values: ColumnValues, classes: int, totals: Totals | None, rules: ColumnRules
) -> list[Profiled]:
    """Return each column's codings and profile, before any sentinels or cuts of the user's are allowed for."""
    is_whole = values.whole(types)
    types = types if values.worded else with_finite_ends(types, values)
    facts = facts_of(values, types, is_whole)
    df, distinct = np.array([(column.df, column.distinct) for column in facts]).T
    options = binned_codings(
        types, values, df, totals.class_rows_per_unit if totals else np.ones(max(classes, 1)), rules
    )
    may_be_codes = is_whole & (distinct <= np.minimum(MOST_CODES, df / ROWS_PER_CODE)) & (totals is not None)
    if may_be_codes.any():
        options["categories"] = as_categories(types, values, may_be_codes)
    scores = _scores({name: coded for name, coded in options.items() if name != GRID}, totals)
    has_missing = (values.present.stops < values.offsets[1:]).tolist()
    leaks = {} if totals is None else find_leaks(options["mdl"].tables, has_missing, totals.size_array)
    columns = list(values.present.slices())
    results = []
    for at, coding in enumerate(types):
        scores_by_binning = {name: of_columns[at] for name, of_columns in scores.items()}
        are_codes = bool(may_be_codes[at]) and _are_codes(scores_by_binning, len(options["mdl"].codings[at].cuts or ()))
        source_of = {name: "categories" if are_codes and name in ("auto", GRID) else name for name in (*BINNINGS, GRID)}
        source_of[ORDERED_GRID] = GRID
        scores_by_binning = with_searches_allowed_for({name: scores_by_binning[source_of[name]] for name in BINNINGS})
        lone_words = np.flatnonzero(values.rows[columns[at]] == 1) if values.worded else np.zeros(0, np.int64)
        tabled = {
            name: Tabled(options[source].codings[at], options[source].tables, at, lone_words)
            for name, source in source_of.items()
        }
        results.append(
            (tabled, ColumnProfile(coding.name, coding.type, facts[at], scores_by_binning, are_codes, leaks.get(at)))
        )
    return results


def _are_codes(scores: dict[str, ColumnScores], mdl_cuts: int) -> bool:
    """Return whether whole numbers tell far more as categories than in order."""
    as_words = scores["categories"]
    as_bins = scores["quantile"]
    expected_gain = (as_words.ig - as_words.adjusted_ig) - (as_bins.ig - as_bins.adjusted_ig)
    far_more = as_words.adjusted_ig > 2 * max(as_bins.adjusted_ig, 0) + max(expected_gain, 0.01)
    in_no_order = as_words.adjusted_ig > 1.5 * scores["mdl"].adjusted_ig or VALUES_PER_CUT * mdl_cuts > as_words.values
    return far_more and as_words.p_value < UNLIKELY and in_no_order


def recoded(
    profile: ColumnProfile,
    codings: dict[str, Coding],
    values: ColumnValues,
    totals: Totals | None,
    searched: Sequence[str] = ("mdl", "auto"),
) -> Profiled:
    """Return one column under these codings. The `lows` of its values are cells, as a table has them.

    The label chose the cuts of the `searched` binnings.
    """
    tables = {}
    for binning, coding in codings.items():
        codes = coding.codes_of_counted(values.lows)
        cells, weighed_cells = (
            part and added_cells(part._replace(values=codes[part.values])) for part in (values.cells, values.weighed)
        )
        assert cells is not None
        tries = float(profile.facts.distinct) ** min(len(coding.cuts or ()), 50) if binning in searched else 1.0
        tables[binning] = CodedCells(
            cells, np.array([coding.size - (not np.any(codes == coding.size - 1))]), np.array([tries]), weighed_cells
        )
    scores = dict(zip(BINNINGS, column_scores([tables[name] for name in BINNINGS], totals), strict=True))
    tabled = {binning: Tabled(coding, tables[binning], 0) for binning, coding in codings.items()}
    has_missing = bool(tables["mdl"].widths[0] == codings["mdl"].size)
    return tabled, profile._replace(
        scores=with_searches_allowed_for(scores),
        are_codes=False,
        leak=find_leaks(tables["mdl"], [has_missing], totals.size_array).get(0) if totals else None,
    )


def _scores(options: dict[str, Coded], totals: Totals | None) -> dict[str, list[ColumnScores]]:
    """Return the scores of each column under each coding."""
    tables = {id(coded): coded.tables for coded in options.values()}
    records = iter(column_scores(list(tables.values()), totals))
    scores_by_block = {key: [next(records) for _ in block.widths] for key, block in tables.items()}
    return {name: scores_by_block[id(coded)] for name, coded in options.items()}
