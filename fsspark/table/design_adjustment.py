"""Judging a table's columns again, once it is known which of its rows are independent.

The design says which rows depend on each other, in units such as subjects. A dealing is one way of grouping those
units, and a coding says how a column's cells become codes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.design import Design
from fsspark.data.effects import design_effects
from fsspark.data.names import Header
from fsspark.data.totals import Totals
from fsspark.maths.arrays import Extents, offsets_of
from fsspark.maths.design_effects import Effects
from fsspark.table.binning import Cells, mdl_cuts
from fsspark.table.coded import BINNINGS, GRID, ORDERED_GRID
from fsspark.table.column_scores import CodedCells, ColumnScores, column_scores, with_searches_allowed_for
from fsspark.table.column_values import added_cells
from fsspark.table.counting import ColumnCounts
from fsspark.table.encoder import TableEncoder
from fsspark.table.profiles import UNLIKELY, Tabled

Column = dict[str, Tabled]


def under_design(corpus: Corpus, counts: ColumnCounts, design: Design, names: Sequence[str]) -> ColumnCounts:
    """Return the counts in which these columns' MDL cuts, p-values and adjusted gains allow for the design."""
    totals = counts.totals
    if not ((design.dealings or totals.weights) and names and has_classes(totals)):
        return counts
    binnings = {name: "auto" if counts.profiles[name].are_codes else "quantile" for name in names}
    codings = counts.fetch(names, lambda column: column[binnings[column["mdl"].coding.name]].coding)
    effects = design_effects(corpus, design, TableEncoder(tuple(map(counts.lenient, codings))), totals)
    shared = corpus.engine.share(({name: at for at, name in enumerate(names)}, effects, totals))

    header = Header(names)
    columns_with_cuts = {header.find(text.rpartition("=")[0]) for text in corpus.options.cuts}

    def pruned(column: Column) -> Column:
        """Return the column with only the MDL cuts that still pay under its design effect."""
        places, effects, totals = shared.value
        at = places.get(name := column["mdl"].coding.name)
        return (
            column
            if at is None or name in columns_with_cuts
            else _pruned(column, float(1 / effects.inflation[at]), totals)
        )

    tabled = counts.tabled.map(pruned).keep()
    profiles = dict(counts.profiles)
    for name, scores in tabled.map_partitions(lambda columns: _scored(columns, *shared.value)).collect():
        profiles[name] = profiles[name]._replace(scores=scores)
    return _without_false_codes(replace(counts, tabled=tabled, profiles=profiles))


def _without_false_codes(counts: ColumnCounts) -> ColumnCounts:
    """Return the counts in which whole numbers are in order again, where as categories they only named the units."""
    false_codes = {
        name: profile._replace(are_codes=False, scores=profile.scores | {"auto": profile.scores["quantile"]})
        for name, profile in counts.profiles.items()
        if profile.are_codes and profile.scores["auto"].p_value >= UNLIKELY
    }
    names = set(false_codes)

    def in_order(column: Column) -> Column:
        """Return the column with its numbers in ordered bins again, if they were falsely taken as codes."""
        if column["mdl"].coding.name not in names:
            return column
        return column | {"auto": column["quantile"], GRID: column[ORDERED_GRID]}

    return replace(counts, tabled=counts.tabled.map(in_order), profiles=counts.profiles | false_codes)


def _scored(
    columns: Iterable[Column], places: dict[str, int], effects: Effects, totals: Totals
) -> Iterator[tuple[str, dict[str, ColumnScores]]]:
    """Yield each judged column's name with its scores by binning, under its design effects."""
    judged_columns = {name: column for column in columns if (name := column["mdl"].coding.name) in places}
    if judged_columns:
        tables = [
            column[binning].tables.of(column[binning].at) for column in judged_columns.values() for binning in BINNINGS
        ]
        scores = iter(
            column_scores(tables, totals, effects.take([places[name] for name in judged_columns for _ in BINNINGS]))
        )
        for name in judged_columns:
            yield name, with_searches_allowed_for({binning: next(scores) for binning in BINNINGS})


def _pruned(column: Column, share: float, totals: Totals) -> Column:
    """Return the column with the MDL cuts that still pay where its rows count for only this share.

    The best cut of each stretch is the same as before, so MDL needs only the bins that it found.
    """
    mdl = column["mdl"]
    if not (cuts := mdl.coding.cuts) or share == 1:
        return column
    table = mdl.tables.of(mdl.at)
    cells = table.weighed or table.cells
    cells = Cells(*(part[cells.values <= len(cuts)] for part in cells))
    paying_cuts = mdl_cuts(cells, Extents.whole(len(cuts) + 1), totals.class_rows_per_unit * share)[:, 0]
    dropped_cuts = set(cuts) - {cuts[at] for at in paying_cuts.tolist()}
    quantile_cuts = set(column["quantile"].coding.cuts or ())
    return column | {"mdl": _without(mdl, dropped_cuts), "auto": _without(column["auto"], dropped_cuts - quantile_cuts)}


def _without(tabled: Tabled, dropped_cuts: set[float]) -> Tabled:
    """Return the column with the bins on both sides of each dropped cut merged."""
    cuts = tabled.coding.cuts or ()
    if dropped_cuts.isdisjoint(cuts):
        return tabled
    is_kept = [cut not in dropped_cuts for cut in cuts]
    codes = offsets_of(is_kept + [True] * (tabled.coding.size - len(cuts)))
    table = tabled.tables.of(tabled.at)

    def merged(cells: Cells) -> Cells:
        """Return the cells added up by their new codes."""
        return added_cells(cells._replace(values=codes[cells.values]))

    widths = table.widths - is_kept.count(False)
    tries = table.tries ** np.mean(is_kept)
    tables = CodedCells(merged(table.cells), widths, tries, table.weighed and merged(table.weighed))
    return Tabled(replace(tabled.coding, cuts=tuple(compress(cuts, is_kept))), tables, 0, tabled.lone)
