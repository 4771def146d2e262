"""A table's columns as features: typed, binned, scored and screened.

A coding says how a column's cells become codes, and a screen is a check that leaves a column out or suspects it.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.features import Keeping
from fsspark.data.names import Header, roles
from fsspark.engines.base import Blocks
from fsspark.engines.parquet import write_table
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.chance import LEVEL
from fsspark.maths.cutoffs import Cut, by_significance, ranked
from fsspark.options import flag
from fsspark.table.coded import GRID
from fsspark.table.coding import Coding
from fsspark.table.column_scores import ColumnScores
from fsspark.table.counting import ColumnCounts
from fsspark.table.crosstabs import Crosstab, bins_of
from fsspark.table.encoder import TableEncoder
from fsspark.table.profiles import ColumnProfile
from fsspark.table.scorecards import event_of
from fsspark.table.screens import Finding

SCORECARD = "scorecard"
"""Quantile bins, of which none is small, and one code for all the small values of a category."""
WITHIN_CHANCE = 0.05
STORED = ("values", "ig", "gain_ratio", "chi2", "p_value")


def _counted_as(binning: str) -> str:
    """Return under which of the BINNINGS these bins are found. Monotone ones take the place of them all."""
    return "quantile" if binning in (SCORECARD, "monotone") else binning


class Columns:
    """The columns that pass the screens, under one binning."""

    frequencies = False

    def __init__(
        self,
        corpus: Corpus,
        counts: ColumnCounts,
        findings: dict[str, Finding],
        binning: str,
        labelled_only: bool,
        included: Sequence[str],
    ) -> None:
        self.counts = counts
        self.totals = counts.totals
        self.findings = findings
        self.included = included
        self._corpus = corpus
        self._binning = _counted_as(corpus.options.binning or binning)
        self._pools_small_values = binning == SCORECARD and corpus.options.smallest_bin is None
        self._event = None
        if corpus.options.event is not None and corpus.target is not None:
            raise InputError("--event needs a label of two classes, and this one is a number. Drop it.")
        if corpus.options.event is not None or (len(self.totals.sizes) == 2 and corpus.target is None):
            self._event = event_of(self.totals, corpus.options.event)
        self.documents = self.totals.labelled if labelled_only else self.totals.documents
        if self._binning == "mdl" and not has_classes(self.totals):
            raise InputError("MDL binning needs labels of two classes or more. Use --binning quantile.")
        profiles = counts.profiles.values()
        score_names = ColumnScores._fields if has_classes(self.totals) else ["values"]
        scores = dict(
            zip(score_names, zip(*(column.scores[self._binning] for column in profiles), strict=True), strict=False)
        )
        self._all = pa.table(
            {"feature": list(counts.profiles), "df": [profile.facts.df for profile in profiles], **scores}
        )
        self.left_out = {name for name, finding in findings.items() if finding.leaves_out}
        self.table = self._all.filter(pa.array([name not in self.left_out for name in counts.profiles]))
        """The scores of the columns that may be chosen, in name order."""
        self.count = len(self.table)
        self.scored = len(profiles)

    @property
    def schema(self) -> pa.Schema:
        """The schema of scores.parquet."""
        return pa.schema([field for field in self._all.schema if field.name in ("feature", "df", *STORED)])

    def scores(self) -> Blocks[pa.Table]:
        """Return the rows of scores.parquet."""
        return self._corpus.engine.spread([self._all.select(self.schema.names)])

    def top(self, column: str, cut: Cut) -> pa.Table:
        """Return what a cut keeps of the ranking by one column of the scores, or by "iv"."""
        if column == "iv":
            names = self.table["feature"].to_pylist()
            scores = pa.array(
                [crosstab.information_value(self.totals) for crosstab in self._crosstabs(names)], pa.float64()
            )
        else:
            scores = self.table[column].cast(pa.float64())
        ranking = self.table.append_column("score", scores)
        return cut.apply(by_significance(ranking) if column == "chi2" else ranked(ranking), self.count)

    def _crosstabs(self, names: Sequence[str]) -> list[Crosstab]:
        """Return each named column's table against the classes, with small values pooled for a scorecard."""
        crosstabs = self.counts.crosstabs(names, self._binning)
        return (
            [crosstab.pooling_small(self.totals) for crosstab in crosstabs] if self._pools_small_values else crosstabs
        )

    def bits(self, names: pa.Array, df: IntArray) -> FloatArray:
        """Return about how many bits a row holds by its value of each column: the log of the number of values."""
        return np.log2([max(self.counts.profiles[name].facts.distinct, 1) for name in names.to_pylist()])

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """Return the median of each column, and half its range."""
        return self.counts.centres(names)

    def grids(self) -> dict[str, list[tuple[Coding, IntArray]]]:
        """Return the codings that the model of `auto` sees of each feature, with the labelled rows of each code.

        A group has its combinations and, unless they are dummies, its columns.
        """
        names = self.table["feature"].to_pylist()
        binning = self._binning if self._corpus.options.binning else GRID
        fetched_grids = self.counts.fetch(names, lambda column: (column[binning].coding, column[binning].rows))
        grids = {}
        for name, grid in zip(names, fetched_grids, strict=True):
            members = [member for member in self.counts.members.get(name, ()) if not member[0].is_dummy]
            grids[name] = [(self.counts.lenient(coding), rows) for coding, rows in (grid, *members)]
        return grids

    def shortlist(self, k: int) -> pa.Table:
        """Return the best k columns by information gain."""
        return self.top("ig", Cut(k=k))

    def leading(self, bound: str, size: int) -> tuple[Sequence[str] | None, float]:
        """Return None and minus infinity, so that all are weighed: the driver holds every column already."""
        return None, -np.inf

    def beyond_chance(self) -> "Columns":
        """Return a view of the included columns, and those that tell more of the label than chance would."""

        def chance(name: str) -> float:
            """Return the p-value under the best of the column's codings, corrected for how many there are."""
            p_values = {scores.p_value for scores in self.counts.profiles[name].scores.values()}
            return min(min(p_values) * len(p_values), 1.0)

        names = self.table["feature"].to_pylist()
        return self.among([name for name in names if chance(name) * len(names) < LEVEL or name in self.included])

    def within_chance(self, names: Sequence[str]) -> list[str]:
        """Return those of the named columns whose p-value is over WITHIN_CHANCE."""
        return [name for name in names if self.counts.profiles[name].scores[self._binning].p_value > WITHIN_CHANCE]

    def among(self, names: Sequence[str]) -> "Columns":
        """Return a view restricted to the named columns."""
        view = copy(self)
        view.table = self.table.filter(pc.is_in(self.table["feature"], value_set=pa.array(names, pa.string())))
        view.count = len(view.table)
        return view

    def without(self, names: Sequence[str]) -> "Columns":
        """Return a view without the named columns."""
        return self.among([name for name in self.table["feature"].to_pylist() if name not in names])

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, TableEncoder]:
        """Return the names, in name order, the df and the encoder of these columns, or of all."""
        names = self.table["feature"].to_pylist() if names is None else sorted(names)
        df = np.array([self.counts.profiles[name].facts.df for name in names])
        return pa.array(names, pa.string()), df, TableEncoder(tuple(self.counts.codings_of(names, self._binning)))

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the fields of a Selection of the named columns."""
        df = [self.counts.profiles[name].facts.df for name in names]
        bins = [crosstab.fitted(self.totals, self._event) for crosstab in self._crosstabs(names)]
        log = self.counts.log
        details = {}
        if self._event is not None:
            details["event"] = self.totals.categories[self._event]
        if log.formats == {"libsvm"}:
            details["numbering"] = "libsvm"
        if "table" not in self._corpus.options.given and log.columns.isdisjoint(self.counts.profiles):
            details["values"] = "raw"  # sparse features serve their values, whatever they were judged as
        return {"kind": "table", "df": df, "bins": bins, "details": details}

    def accounts(self, selected: Sequence[str]) -> dict[str, pa.Table]:
        """Return the tables of columns.parquet and, where there are classes and a selection, of bins.parquet."""
        tables = {"columns": self.account(selected)}
        if selected and has_classes(self.totals):
            tables["bins"] = bins_of(self._corpus, self._crosstabs(selected), self.totals, self._event)
        return tables

    def account(self, selected: Sequence[str]) -> pa.Table:
        """Return the rows of columns.parquet, which say what became of each column."""
        selected_names = set(selected)
        header = Header(sorted(self.counts.log.columns))
        rows = [self._account(column, selected_names) for column in self.counts.profiles.values()]
        options = self._corpus.options
        for option, name in [*(("exclude", name) for name in options.exclude), *roles(options).items()]:
            rows.append(
                {"feature": header.find(name) or name, "status": "left out", "reason": f"named by {flag(option)}"}
            )
        for name, reason in self.counts.log.nesting.left_out.items():
            rows.append({"feature": name, "status": "left out", "reason": f"it holds {reason}"})
        return pa.Table.from_pylist(rows, ACCOUNT)

    def _remark(self, column: ColumnProfile) -> str:
        """Return what there is to say of the column whatever a method makes of it, as a clause, or an empty string."""
        if column.name in self.findings:
            return self.findings[column.name].reason
        if column.name in self.included:
            return "named by --include"
        return "whole numbers, taken as categories" if column.are_codes and self._binning == "auto" else ""

    def remarks(self) -> dict[str, str]:
        """Return a sentence for each column of which there is something to say, whatever a method makes of it."""
        remarks = {name: self._remark(column) for name, column in self.counts.profiles.items()}
        return {name: f"{remark[0].upper()}{remark[1:]}." for name, remark in remarks.items() if remark}

    def _account(self, column: ColumnProfile, selected_names: set[str]) -> dict[str, Any]:
        """Return one column's row of columns.parquet."""
        name = column.name
        status = "selected" if name in selected_names else "left out" if name in self.left_out else "not selected"
        default_reason = "outranked by the selected columns" if selected_names and status == "not selected" else ""
        return {
            "feature": name,
            "type": "category" if column.are_codes and self._binning == "auto" else column.type,
            "missing": self.totals.documents - column.facts.df,
            "distinct": None if column.facts.uncounted else column.facts.distinct,
            "status": status,
            "reason": self._remark(column) or default_reason,
        }

    def write(self, folder: Location, selected: Sequence[str], keeping: Keeping) -> dict[str, Any]:
        """Store the scores and the accounts, and return an empty summary: a table has no leading terms."""
        write_table(self._all.select(self.schema.names), folder / "scores.parquet")
        for name, table in self.accounts(selected).items():
            write_table(table, folder / f"{name}.parquet")
        return {}


ACCOUNT = pa.schema(
    {
        "feature": pa.string(),
        "type": pa.string(),
        "missing": pa.int64(),
        "distinct": pa.int64(),
        "status": pa.string(),
        "reason": pa.string(),
        "verdict": pa.string(),
        "alone": pa.float64(),
        "repeats": pa.string(),
    }
)
