"""A table's columns as features: typed, binned, scored and screened."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.features import Keeping
from fsspark.data.names import Header
from fsspark.engines.base import Blocks
from fsspark.engines.parquet import write_table
from fsspark.errors import InputError
from fsspark.files import Location
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.cutoffs import Cut, by_significance, ranked
from fsspark.table.counting import ColumnCounts
from fsspark.table.encoder import TableEncoder
from fsspark.table.profiles import BINNINGS
from fsspark.table.screens import Finding, centres_of, codings_of

STORED = ("values", "ig", "gain_ratio", "chi2", "p_value")


class Columns:
    """The columns that pass the screens, under one binning."""

    def __init__(
        self,
        corpus: Corpus,
        counts: ColumnCounts,
        findings: dict[str, Finding],
        binning: str,
        labelled_only: bool,
        included: Sequence[str],
    ) -> None:
        self.counts, self.totals, self.findings, self.included = counts, counts.totals, findings, included
        self._corpus, self._binning = corpus, corpus.options.binning or binning
        self.documents = self.totals.labelled if labelled_only else self.totals.documents
        if self._binning == "mdl" and not has_classes(self.totals):
            raise InputError("MDL binning needs labels of two classes or more. Use --binning quantile.")
        rows = [{"feature": name, "df": s["df"]} | s[self._binning] for name, s in counts.summaries.items()]
        self._all = pa.Table.from_pylist(rows)
        self.left_out = {name for name, finding in findings.items() if finding.leaves_out}
        self.table = self._all.filter(pa.array([name not in self.left_out for name in counts.summaries]))
        """The scores of those that may be chosen, in name order."""
        self.count, self.scored = len(self.table), len(rows)
        if not self.count:
            reasons = "; ".join(f"{name!r}: {findings[name].reason}" for name in sorted(findings)[:5])
            raise InputError(f"No column is left ({reasons}). Keep one with --include.")

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([field for field in self._all.schema if field.name in ("feature", "df", *STORED)])

    def scores(self) -> Blocks[pa.Table]:
        return self._corpus.engine.spread([self._all.select(self.schema.names)])

    def top(self, column: str, cut: Cut) -> pa.Table:
        ranking = self.table.append_column("score", self.table[column].cast(pa.float64()))
        return cut.apply(by_significance(ranking) if column == "chi2" else ranked(ranking), self.count)

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        return centres_of(self.counts, names)

    def shortlist(self, k: int) -> pa.Table:
        return self.top("ig", Cut(k=k))

    def chance_of(self, name: str) -> float:
        """How often luck would give a column so much gain, under the best of its codings."""
        tables = {self.counts.summaries[name][binning]["p_chance"] for binning in BINNINGS}
        return float(min(min(tables) * len(tables), 1.0))

    def among(self, names: Sequence[str]) -> "Columns":
        some = copy(self)
        some.table = self.table.filter(pc.is_in(self.table["feature"], value_set=pa.array(names, pa.string())))
        some.count = len(some.table)
        return some

    def unscreened(self) -> "Columns":
        """With the constants, identifiers and duplicates, which the checkpoints of formats 1 and 2 include."""
        out = [
            name for name in self.left_out if self.findings[name].screen not in ("constant", "identifier", "duplicate")
        ]
        every = copy(self)
        every.table = self._all.filter(pa.array([name not in out for name in self.counts.summaries]))
        every.count = len(every.table)
        return every

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, TableEncoder]:
        names = self.table["feature"].to_pylist() if names is None else sorted(names)
        found = self.describe(names)
        return pa.array(names, pa.string()), np.array(found["df"]), TableEncoder(tuple(found["bins"]))

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        df = [self.counts.summaries[name]["df"] for name in names]
        return {"df": df, "bins": codings_of(self.counts, names, self._binning)}

    def account(self, selected: Sequence[str]) -> pa.Table:
        """What became of each column, and why."""
        rows: list[tuple[Any, ...]] = []
        chosen = set(selected)
        for name, summary in self.counts.summaries.items():
            status = "selected" if name in chosen else "left out" if name in self.left_out else "kept"
            reason = (
                self.findings[name].reason if name in self.findings else "named by --include" * (name in self.included)
            )
            as_codes = summary["codes"] and self._binning == "auto"
            counted = None if summary["uncounted"] else summary["distinct"]
            reason = (
                reason
                or "whole numbers, taken as categories" * as_codes
                or "outranked by the selected columns" * bool(chosen and status == "kept")
            )
            rows.append(
                (
                    name,
                    "category" if as_codes else summary["type"],
                    self.totals.documents - summary["df"],
                    counted,
                    status,
                    reason,
                )
            )
        header = Header(sorted(self.counts.log.columns))
        rows += [
            (header.find(name), None, None, None, "left out", "named by --exclude")
            for name in self._corpus.options.exclude
        ]
        return pa.Table.from_pylist([dict(zip(ACCOUNT.names, row, strict=True)) for row in rows], ACCOUNT)

    def write(self, folder: Location, selected: Sequence[str], keeping: Keeping) -> dict[str, Any]:
        write_table(self._all.select(self.schema.names), folder / "scores.parquet")
        write_table(self.account(selected), folder / "columns.parquet")
        return {}


ACCOUNT = pa.schema(
    {
        "feature": pa.string(),
        "type": pa.string(),
        "missing": pa.int64(),
        "distinct": pa.int64(),
        "status": pa.string(),
        "reason": pa.string(),
    }
)
