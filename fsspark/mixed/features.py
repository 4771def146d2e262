"""Columns and the terms of some texts, as one set of features."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.corpus import Corpus
from fsspark.data.features import Features, Keeping
from fsspark.engines.base import Blocks
from fsspark.engines.parquet import write_table, write_tables
from fsspark.files import Location
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.chance import LEVEL
from fsspark.maths.cutoffs import Cut, by_significance, ranked
from fsspark.mixed.encoder import MixedEncoder
from fsspark.mixed.names import COLUMNS, by_source, source_of, term_name
from fsspark.table.columns import ACCOUNT, Columns
from fsspark.table.encoder import TableEncoder
from fsspark.text.terms import Terms

SCORES = pa.schema(
    {"feature": pa.string(), "df": pa.int64(), "values": pa.int64()}
    | dict.fromkeys(("ig", "gain_ratio", "chi2", "p_value"), pa.float64())
)


def _named(source: str, names: Any) -> Any:
    return pc.binary_join_element_wise(term_name(source, ""), names, "") if source else names


def _as_scores(source: str, table: pa.Table) -> pa.Table:
    table = table.set_column(0, "feature", _named(source, table["feature"]))
    table = table.append_column("values", [np.full(len(table), 2)]) if source else table
    return table.select(SCORES.names).cast(SCORES)


class Mixed:
    frequencies = True
    schema = SCORES

    def __init__(
        self, corpus: Corpus, columns: Columns | None, texts: dict[str, Terms], included: Sequence[str]
    ) -> None:
        self._corpus = corpus
        self._texts = list(texts)
        self.included = included
        self._parts: dict[str, Any] = {COLUMNS: columns, **texts} if columns else dict(texts)
        self._whole = self._parts
        first = texts[self._texts[0]]
        self.totals = first.totals
        self.documents = first.documents
        self.scored = sum(part.scored for part in self._parts.values())

    @property
    def count(self) -> int:
        return sum(part.count for part in self._parts.values())

    @property
    def columns(self) -> Columns | None:
        """The columns, or None where none may be chosen."""
        return self._filled().get(COLUMNS)

    @property
    def texts(self) -> dict[str, Terms]:
        """The texts that have any term which may be chosen."""
        return {source: part for source, part in self._filled().items() if source != COLUMNS}

    def _filled(self) -> dict[str, Any]:
        return {source: part for source, part in self._parts.items() if part.count}

    def _changed(self, change: Callable[[str, Any], Features]) -> "Mixed":
        view = copy(self)
        view._parts = {source: change(source, part) for source, part in self._parts.items()}
        return view

    def _each(self, names: Sequence[str], work: Callable[[Any, list[str]], Any]) -> list[Any]:
        """Return a result for each name, in order, from `work`, which gives a list for one part's own names."""
        results = {
            source: iter(work(self._whole[source], its_names))
            for source, its_names in by_source(names, self._texts).items()
            if its_names
        }
        return [next(results[source_of(name, self._texts)[0]]) for name in names]

    def scores(self) -> Blocks[pa.Table]:
        parts = [
            (part.tested_scores() if source else part.scores()).map(partial(_as_scores, source))
            for source, part in self._parts.items()
        ]
        return self._corpus.engine.union(parts)

    def top(self, column: str, cut: Cut) -> pa.Table:
        counted = cut.k is not None or cut.percent is not None
        each = Cut(k=cut.most(self.count)) if counted else replace(cut, correction="none")
        tops = [pa.table({"feature": pa.array([], pa.string()), "score": np.zeros(0), "p_value": np.zeros(0)})]
        for source, part in self._filled().items():
            top = part.top(column, each)
            if column != "chi2":
                top = top.select(["feature", "score"]).append_column("p_value", [np.ones(len(top))])
            elif "p_value" not in top.column_names:
                top = part.among(top["feature"].to_pylist()).significant(1.0)
            tops.append(pa.table([_named(source, top["feature"]), top["score"], top["p_value"]], schema=tops[0].schema))
        return cut.apply((by_significance if column == "chi2" else ranked)(pa.concat_tables(tops)), self.count)

    def shortlist(self, k: int) -> pa.Table:
        return self.top("ig", Cut(k=k))

    def leading(self, bound: str, size: int) -> tuple[Sequence[str] | None, float]:
        """Return the leading features of each part, with every column among them, and the highest bound of the rest."""
        names = list[str]()
        highest = -np.inf
        for source, part in self._filled().items():
            leaders, rest = part.leading(bound, size) if part.count > size else (None, -np.inf)
            leaders = part.top("df", Cut())["feature"] if leaders is None else pa.array(leaders)
            names = names + _named(source, leaders).to_pylist()
            highest = max(highest, rest)
        return names, highest

    def among(self, names: Sequence[str]) -> "Mixed":
        names_by_source = by_source(names, self._texts)
        return self._changed(lambda source, part: part.among(names_by_source[source]))

    def without(self, names: Sequence[str]) -> "Mixed":
        names_by_source = by_source(names, self._texts)
        return self._changed(lambda source, part: part.without(names_by_source[source]))

    def beyond_chance(self) -> "Mixed":
        level = LEVEL / self.count

        def telling(source: str, part: Any) -> Any:
            if not source:
                return part.beyond_chance()
            return part.among(sorted({*part.significant(level)["feature"].to_pylist(), *part.included}))

        return self._changed(telling)

    def within_chance(self, names: Sequence[str]) -> list[str]:
        columns = by_source(names, self._texts)[COLUMNS]
        return list(self._whole[COLUMNS].within_chance(columns)) if columns else []

    def bits(self, names: pa.Array, df: IntArray) -> FloatArray:
        held = {source_of(name, self._texts): own for name, own in zip(names.to_pylist(), df.tolist(), strict=True)}
        sources = {id(part): source for source, part in self._whole.items()}

        def of(part: Any, own: list[str]) -> FloatArray:
            return np.asarray(part.bits(pa.array(own), np.array([held[sources[id(part)], name] for name in own])))

        return np.array(self._each(names.to_pylist(), of))

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        middles, spans = np.array(self._each(names, lambda part, own: np.transpose(part.centres(own)))).T
        return middles, spans

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, MixedEncoder]:
        if names is None:
            encoders = {source: part.encoder(None) for source, part in self._filled().items()}
        else:
            encoders = {
                source: self._whole[source].encoder(own) for source, own in by_source(names, self._texts).items() if own
            }
        every = pa.concat_arrays([_named(source, own[0]) for source, own in encoders.items()])
        df = np.concatenate([own[1] for own in encoders.values()])
        order = pc.sort_indices(every).to_numpy()
        columns = encoders.pop(COLUMNS)[2] if COLUMNS in encoders else TableEncoder(())
        codes = tuple(np.arange(coding.size - 1) for coding in columns.codings)
        texts = {source: own[2] for source, own in encoders.items()}
        return every.take(order), df[order], MixedEncoder(columns, codes, texts, np.argsort(order))

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        def rows(part: Any, own: list[str]) -> list[dict[str, Any]]:
            fields = {key: value for key, value in part.describe(own).items() if key in blank and value}
            return [blank | {key: values[at] for key, values in fields.items()} for at in range(len(own))]

        blank = {"df": 0, "bins": None, "idf": 0.0, "categories": ""}
        described = self._each(names, rows)
        tokeniser = self._whole[self._texts[0]].counts.tokeniser
        fields: dict[str, Any] = {key: [row[key] for row in described] for key in blank}
        if COLUMNS in self._whole:
            fields["details"] = self._whole[COLUMNS].describe([])["details"]
        return fields | {"kind": "mixed", "tokeniser": tokeniser, "text_columns": self._texts}

    def accounts(self, selected: Sequence[str]) -> dict[str, pa.Table]:
        columns = by_source(selected, self._texts)[COLUMNS]
        tables = self._whole[COLUMNS].accounts(columns) if COLUMNS in self._whole else {}
        return dict(tables) | {"columns": self.account(selected)}

    def account(self, selected: Sequence[str]) -> pa.Table:
        """Return the rows of columns.parquet, with one for each text."""
        chosen = by_source(selected, self._texts)
        rows = self._whole[COLUMNS].account(chosen[COLUMNS]).to_pylist() if COLUMNS in self._whole else []
        rows = [row for row in rows if source_of(term_name(row["feature"], ""), self._texts)[0] == COLUMNS]
        for text in self._texts:
            terms = self._whole[text].scored
            status = "selected" if chosen[text] else "not selected"
            reason = f"{len(chosen[text]):,} of its terms" * bool(chosen[text])
            rows.append({"feature": text, "type": "text", "distinct": terms, "status": status, "reason": reason})
        return pa.Table.from_pylist(rows, ACCOUNT)

    def write(self, folder: Location, selected: Sequence[str], keeping: Keeping) -> dict[str, Any]:
        """Store the scores and the accounts, and return the markers for the report.

        The counts of terms are not kept, since a table is read again whenever it is selected from.
        """
        write_tables(self.scores(), SCORES, folder / "scores.parquet")
        for name, table in self.accounts(selected).items():
            write_table(table, folder / f"{name}.parquet")
        places: dict[str, list[tuple[int, str]]] = {}
        summaries = {source: part.summary() for source, part in self._filled().items() if source}
        for source, summary in summaries.items():
            for category, terms in summary["markers"].items():
                places.setdefault(category, []).extend(enumerate(term_name(source, term) for term in terms))
        return {"markers": {category: [name for _, name in sorted(markers)] for category, markers in places.items()}}
