"""Judging a table's columns again, once it is known which of its rows are independent."""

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
    own_cuts = {header.find(text.rpartition("=")[0]) for text in corpus.options.cuts}

    def pruned(column: Column) -> Column:
        places, effects, totals = shared.value
        at = places.get(name := column["mdl"].coding.name)
        return column if at is None or name in own_cuts else _pruned(column, float(1 / effects.inflation[at]), totals)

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
        if column["mdl"].coding.name not in names:
            return column
        return column | {"auto": column["quantile"], GRID: column[ORDERED_GRID]}

    return replace(counts, tabled=counts.tabled.map(in_order), profiles=counts.profiles | false_codes)


def _scored(
    columns: Iterable[Column], places: dict[str, int], effects: Effects, totals: Totals
) -> Iterator[tuple[str, dict[str, ColumnScores]]]:
    judged = {name: column for column in columns if (name := column["mdl"].coding.name) in places}
    if judged:
        tables = [column[by].tables.of(column[by].at) for column in judged.values() for by in BINNINGS]
        scores = iter(column_scores(tables, totals, effects.take([places[name] for name in judged for _ in BINNINGS])))
        for name in judged:
            yield name, with_searches_allowed_for({by: next(scores) for by in BINNINGS})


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
    paying = mdl_cuts(cells, Extents.whole(len(cuts) + 1), totals.class_rows_per_unit * share)[:, 0]
    dropped = set(cuts) - {cuts[at] for at in paying.tolist()}
    even = set(column["quantile"].coding.cuts or ())
    return column | {"mdl": _without(mdl, dropped), "auto": _without(column["auto"], dropped - even)}


def _without(tabled: Tabled, dropped: set[float]) -> Tabled:
    """Return the column with the bins on both sides of each dropped cut merged."""
    cuts = tabled.coding.cuts or ()
    if dropped.isdisjoint(cuts):
        return tabled
    kept = [cut not in dropped for cut in cuts]
    codes = offsets_of(kept + [True] * (tabled.coding.size - len(cuts)))
    table = tabled.tables.of(tabled.at)

    def merged(cells: Cells) -> Cells:
        return added_cells(cells._replace(values=codes[cells.values]))

    widths = table.widths - kept.count(False)
    tries = table.tries ** np.mean(kept)
    tables = CodedCells(merged(table.cells), widths, tries, table.weighed and merged(table.weighed))
    return Tabled(replace(tabled.coding, cuts=tuple(compress(cuts, kept))), tables, 0, tabled.lone)
