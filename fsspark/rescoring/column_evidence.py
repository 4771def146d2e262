"""The columns by which a night is judged. Each code of a column stands for a term.

A night is the labelled rows that are new since the last published run. A coding says how a column's cells become codes.
"""

from operator import add, sub
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fsspark.data.documents import Documents
from fsspark.engines.base import Blocks
from fsspark.files import Location
from fsspark.maths.arrays import Array, column_totals, divide_or_zero, offsets_of, top_positions, unpack
from fsspark.rescoring.drift import Occurrences
from fsspark.rescoring.evidence import Drift, Evidence, drift_of, enough_is_left, largest_classes
from fsspark.rescoring.nights import Night
from fsspark.stored_json import load_json, save_json
from fsspark.table.binning import Cells
from fsspark.table.coding import Coding
from fsspark.table.dataset import TableData
from fsspark.table.encoder import TableEncoder
from fsspark.table.profiles import Tabled
from fsspark.table.screens import SUSPICIONS

MOST_COLUMNS = 200
LEADERS = 20
MOST_VALUES = 100


class CodeCounts(NamedTuple):
    """How the codes of some columns go with the classes. A row with several labels counts once for each."""

    codings: list[Coding]
    classes: tuple[str, ...]
    counts: Occurrences

    @classmethod
    def of(cls, documents: Blocks[Documents], codings: list[Coding], classes: tuple[str, ...]) -> "CodeCounts":
        """Return the counts of these columns' codes in the documents, by class."""
        encoder = documents.engine.share(TableEncoder(tuple(codings)))

        def count(batch: Documents) -> Occurrences:
            """Return the counts of one batch."""
            indicators = encoder.value.incidence(batch.content)
            labels = batch.memberships(classes)[1]
            cells = (indicators.T @ labels).toarray().astype(np.int64)
            labels_of_rows = np.diff(unpack(batch.labels)[1]).astype(np.int64)
            return Occurrences(cells, indicators.T @ labels_of_rows, column_totals(labels), int(labels_of_rows.sum()))

        return cls(codings, classes, documents.map(count).fold(lambda *pair: Occurrences(*map(add, *pair))))

    def save(self, file: Location) -> None:
        """Write the codings, the classes and the counts as JSON."""
        counts = [np.asarray(part).tolist() for part in self.counts]
        saved = {"codings": [coding.to_json() for coding in self.codings], "classes": self.classes, "counts": counts}
        save_json(file, saved, indent=None)

    @classmethod
    def load(cls, file: Location) -> "CodeCounts":
        """Return the counts that `save` wrote."""
        saved = load_json(file)
        cells, df, sizes, n = saved["counts"]
        counts = Occurrences(np.array(cells), np.array(df), np.array(sizes), n)
        return cls([*map(Coding.from_json, saved["codings"])], tuple(saved["classes"]), counts)


class ColumnWitness:
    """Measures a night's drift by the columns of a table that tell most of the label."""

    def __init__(self, data: TableData, published: CodeCounts | None, published_rows: int) -> None:
        self.data = data
        self.counts = data.counts
        self.published = published
        self.published_rows = published_rows
        screened_names = {
            name for name, finding in data.findings.items() if finding.screen not in (*SUSPICIONS, "constant")
        }
        most_values = max(MOST_VALUES, 2 * len(largest_classes(data.totals)))
        columns = [
            column for column in data.counts.profiles.values() if column.scores["quantile"].values <= most_values
        ]
        self._names = [
            column.name
            for column in sorted(columns, key=lambda column: -column.gain)
            if column.name not in screened_names
        ]
        self.whole = self._whole(self._names[:MOST_COLUMNS]) if self._names else None

    def _whole(self, names: list[str]) -> CodeCounts:
        """Return these columns' counts in all the labelled rows. They were counted already, so this takes no pass."""
        totals = self.counts.totals
        classes = largest_classes(totals)
        places = [totals.categories.index(name) for name in classes]
        codings = []
        tables = []
        for coding, cells in self.counts.fetch(names, _coding_and_cells):
            codings.append(self.counts.lenient(coding))
            tables.append(csr_matrix((cells.counts, (cells.values, cells.classes)), (coding.size, len(totals.sizes))))
        table = vstack(tables, "csr")
        sizes = totals.size_array
        df = np.asarray(table.sum(axis=1)).ravel()
        return CodeCounts(
            codings, classes, Occurrences(table[:, places].toarray(), df, sizes[places], int(sizes.sum()))
        )

    def _codings(self, names: list[str]) -> list[Coding]:
        """Return the coding by which each of these columns is watched."""
        codings = self.counts.fetch(names, lambda column: _watched(column).coding)
        return [*map(self.counts.lenient, codings)]

    def drift(self, night: Night) -> Drift:
        """Return how unlike the earlier rows the night is."""
        return drift_of(self.data, night, self.evidence)

    def evidence(self, night: Night) -> Evidence | None:
        """Return the codes' counts in the earlier rows and in the night, or None if they cannot be compared."""
        if self.whole is None:
            return None
        if by_difference := enough_is_left(self.counts.totals, night, self.published_rows):
            old = self.whole if len(self._names) <= MOST_COLUMNS else self._with_leaders_of(night, self.whole)
            new = CodeCounts.of(night.documents, old.codings, old.classes).counts
            old = old._replace(counts=Occurrences(*map(sub, old.counts, new)))
        elif self.published and (old := self._as_published(self.published, self.whole)).codings:
            new = CodeCounts.of(night.documents, old.codings, old.classes).counts
        else:
            return None
        widths = [coding.size for coding in old.codings]
        shifts = np.abs(new.df / new.n - old.counts.df / old.counts.n)
        has_moved = (
            np.add.reduceat(shifts, offsets_of(widths)[:-1]) > 1
        )  # half its rows have other codes, as a date's do
        return Evidence(
            old.counts,
            new,
            old.classes,
            TableEncoder(tuple(old.codings)),
            [f"the column {coding.name!r}" for coding in old.codings for _ in range(coding.size)],
            ~has_moved.repeat(widths),
            len(self._names) * 10 * len(old.classes),
            len(self._names),
            np.zeros(new.cells.shape, bool),
            not by_difference,
        )

    def _with_leaders_of(self, night: Night, whole: CodeCounts) -> CodeCounts:
        """Return the counts, with the counts of the weaker columns that stand out tonight added.

        A wide table's other weak columns are not counted in full.
        """
        weaker_columns = CodeCounts.of(night.documents, self._codings(self._names[MOST_COLUMNS:]), whole.classes)
        counts = weaker_columns.counts
        starts = offsets_of([coding.size for coding in weaker_columns.codings])[:-1]
        separations = (counts.inside - counts.outside) ** 2 @ divide_or_zero(counts.sizes, counts.n)
        leaders = self._whole(
            [weaker_columns.codings[at].name for at in top_positions(np.add.reduceat(separations, starts), LEADERS)]
        )
        cells, df = (np.concatenate(pair) for pair in zip(whole.counts[:2], leaders.counts[:2], strict=True))
        return CodeCounts(whole.codings + leaders.codings, whole.classes, whole.counts._replace(cells=cells, df=df))

    def _as_published(self, published: CodeCounts, whole: CodeCounts) -> CodeCounts:
        """Return the published counts in codes that tonight's rows can take: the old bins, or tonight's values."""
        current_codings = {coding.name: coding for coding in whole.codings}
        offsets = offsets_of([coding.size for coding in published.codings])
        codings: list[Coding] = []
        rows: list[int] = []
        for old_coding, start in zip(published.codings, offsets.tolist(), strict=False):
            if (coding := current_codings.get(old_coding.name)) is None:
                continue
            if old_coding.cuts is not None and _spelling(old_coding) == _spelling(coding):
                codings.append(old_coding)
                rows += range(start, start + old_coding.size)
            elif old_coding.cuts is None and coding.cuts is None and old_coding.members == coding.members:
                codings.append(coding)
                places = {value: start + at for at, value in enumerate(_values(old_coding))}
                rows += [places.get(value, -1) for value in _values(coding)]
        published_names = {old_coding.name for old_coding in published.codings}
        for name, coding in current_codings.items():  # a new column that gives the label away was missing in every row
            if name not in published_names and name in self.data.findings and self.data.findings[name].screen == "leak":
                codings.append(coding)
                rows += [-1] * (coding.size - 1) + [-2]
        has_matching_bins = self.data.numeric and len(published.classes) == len(
            whole.classes
        )  # a target's bins go by their order
        classes = whole.classes if has_matching_bins else published.classes
        counts = published.counts
        cells = _taken(counts.cells, counts.sizes, rows)
        df = _taken(counts.df, counts.n, rows)
        return CodeCounts(codings, classes, counts._replace(cells=cells, df=df))


def _watched(column: dict[str, Tabled]) -> Tabled:
    """Return a column as MDL bins it, whose cuts find a rare tail, or else as quantiles do.

    Where MDL finds no cut, the quantiles may still show what a night gains.
    """
    return column["mdl"] if 0 < len(column["mdl"].coding.cuts or ()) <= MOST_VALUES else column["quantile"]


def _coding_and_cells(column: dict[str, Tabled]) -> tuple[Coding, Cells]:
    """Return the coding by which a column is watched, and its counts by code and class."""
    watched = _watched(column)
    return watched.coding, watched.tables.of(watched.at).cells


def _spelling(coding: Coding) -> tuple[Any, ...]:
    """Return what decides how a column's cells are read as numbers: its type, decimal mark, unit and date format."""
    return coding.type, coding.decimal, coding.unit, coding.date_format


def _values(coding: Coding) -> list[Any]:
    """Return the word or the number of each of the coding's codes, with None for missing."""
    return [*(coding.words or coding.numbers or ()), None]


def _taken(counts: Array, total: Array | int, rows: list[int]) -> Array:
    """Return these rows of the counts, where the row -2 stands for the total and -1 for zeros."""
    return np.concatenate([counts, [total], np.zeros_like(counts[:1])])[rows]
