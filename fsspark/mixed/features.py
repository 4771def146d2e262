"""Columns and the terms of some texts, as one set of features.

A source is a column of text, or COLUMNS for all the other columns. A part is the features of one source.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.corpus import Corpus
from fsspark.data.features import Keeping
from fsspark.engines.base import Blocks
from fsspark.engines.parquet import write_table, write_tables
from fsspark.files import Location
from fsspark.maths.arrays import FloatArray, IntArray
from fsspark.maths.cutoffs import Cut, by_significance, ranked
from fsspark.mixed.encoder import MixedEncoder
from fsspark.mixed.names import COLUMNS, by_source, source_of, term_name
from fsspark.table.columns import ACCOUNT, Columns
from fsspark.table.encoder import TableEncoder
from fsspark.text.terms import Terms

T = TypeVar("T")
Part = Columns | Terms
SCORES = pa.schema(
    {"feature": pa.string(), "df": pa.int64(), "values": pa.int64()}
    | dict.fromkeys(("ig", "gain_ratio", "chi2", "p_value"), pa.float64())
)


def _named(source: str, names: Any) -> Any:
    """Return the names with their column of text before them. Names from COLUMNS are unchanged."""
    return pc.binary_join_element_wise(term_name(source, ""), names, "") if source else names


def _as_scores(source: str, table: pa.Table) -> pa.Table:
    """Return one part's scores in the schema that columns and terms share."""
    table = table.set_column(0, "feature", _named(source, table["feature"]))
    table = table.append_column("values", [np.full(len(table), 2)]) if source else table
    return table.select(SCORES.names).cast(SCORES)


class Mixed:
    """A table's columns and the terms of its texts. Each is a part, under COLUMNS or under the name of its text."""

    frequencies = True
    schema = SCORES

    def __init__(
        self, corpus: Corpus, columns: Columns | None, texts: dict[str, Terms], included: Sequence[str]
    ) -> None:
        self._corpus = corpus
        self._all_columns = columns
        self._all_texts = texts
        self._texts = list(texts)
        self._whole: dict[str, Part] = {COLUMNS: columns, **texts} if columns else dict(texts)
        self._parts = self._whole
        """The parts of this view, which `among` and `without` narrow."""
        self.included = included
        first = texts[self._texts[0]]
        self.totals = first.totals
        self.documents = first.documents
        self.scored = sum(part.scored for part in self._parts.values())

    @property
    def count(self) -> int:
        """How many features may be chosen."""
        return sum(part.count for part in self._parts.values())

    @property
    def columns(self) -> Columns | None:
        """The columns, or None where none may be chosen."""
        return next((part for part in self._filled().values() if isinstance(part, Columns)), None)

    @property
    def texts(self) -> dict[str, Terms]:
        """The texts that have any term which may be chosen."""
        return {source: part for source, part in self._filled().items() if isinstance(part, Terms)}

    def _filled(self) -> dict[str, Part]:
        """Return the parts that have any feature which may be chosen."""
        return {source: part for source, part in self._parts.items() if part.count}

    def _changed(self, change: Callable[[str, Part], Part]) -> "Mixed":
        """Return a view in which each part is what `change` makes of its source and of itself."""
        view = copy(self)
        view._parts = {source: change(source, part) for source, part in self._parts.items()}
        return view

    def _each(self, names: Sequence[str], work: Callable[[Part, list[str]], Iterable[T]]) -> list[T]:
        """Return a result for each name, in order. `work` gives the results for one part and its bare names."""
        results = {
            source: iter(work(self._whole[source], its_names))
            for source, its_names in by_source(names, self._texts).items()
            if its_names
        }
        return [next(results[source_of(name, self._texts)[0]]) for name in names]

    def scores(self) -> Blocks[pa.Table]:
        """Return the rows of scores.parquet, for the columns and the terms."""
        parts = [
            (part.tested_scores() if isinstance(part, Terms) else part.scores()).map(partial(_as_scores, source))
            for source, part in self._parts.items()
        ]
        return self._corpus.engine.union(parts)

    def top(self, column: str, cut: Cut) -> pa.Table:
        """Return what a cut keeps of the ranking of all the parts by one column of the scores."""
        has_a_size = cut.k is not None or cut.percent is not None
        part_cut = Cut(k=cut.most(self.count)) if has_a_size else replace(cut, correction="none")
        tops = [pa.table({"feature": pa.array([], pa.string()), "score": np.zeros(0), "p_value": np.zeros(0)})]
        for source, part in self._filled().items():
            top = part.top(column, part_cut)
            if column != "chi2":
                top = top.select(["feature", "score"]).append_column("p_value", [np.ones(len(top))])
            elif isinstance(part, Terms) and "p_value" not in top.column_names:
                top = part.among(top["feature"].to_pylist()).significant(1.0)
            tops.append(pa.table([_named(source, top["feature"]), top["score"], top["p_value"]], schema=tops[0].schema))
        return cut.apply((by_significance if column == "chi2" else ranked)(pa.concat_tables(tops)), self.count)

    def shortlist(self, k: int) -> pa.Table:
        """Return the best k features by information gain."""
        return self.top("ig", Cut(k=k))

    def leading(self, bound: str, size: int) -> tuple[Sequence[str] | None, float]:
        """Return the leading features of each part, with every column among them, and the highest bound of the rest."""
        names = list[str]()
        highest_bound = -np.inf
        for source, part in self._filled().items():
            leaders, part_bound = part.leading(bound, size) if part.count > size else (None, -np.inf)
            leaders = part.top("df", Cut())["feature"] if leaders is None else pa.array(leaders)
            names = names + _named(source, leaders).to_pylist()
            highest_bound = max(highest_bound, part_bound)
        return names, highest_bound

    def among(self, names: Sequence[str]) -> "Mixed":
        """Return a view restricted to the named features."""
        names_by_source = by_source(names, self._texts)
        return self._changed(lambda source, part: part.among(names_by_source[source]))

    def without(self, names: Sequence[str]) -> "Mixed":
        """Return a view without the named features."""
        names_by_source = by_source(names, self._texts)
        return self._changed(lambda source, part: part.without(names_by_source[source]))

    def beyond_chance(self) -> "Mixed":
        """Return a view of the included features, and those that tell more of the label than chance would."""
        return self._changed(
            lambda _, part: part.beyond_chance(self.count) if isinstance(part, Terms) else part.beyond_chance()
        )

    def within_chance(self, names: Sequence[str]) -> list[str]:
        """Return those of the named columns that may owe their rank to having many values."""
        columns = by_source(names, self._texts)[COLUMNS]
        return self._whole[COLUMNS].within_chance(columns) if columns else []

    def bits(self, names: pa.Array, df: IntArray) -> FloatArray:
        """Return about how many bits a row holds by having a value of each of these features."""
        df_by_source: dict[str, list[int]] = {}
        for name, count in zip(names.to_pylist(), df.tolist(), strict=True):
            df_by_source.setdefault(source_of(name, self._texts)[0], []).append(count)
        df_by_part = {self._whole[source]: np.array(counts) for source, counts in df_by_source.items()}
        return np.array(
            self._each(names.to_pylist(), lambda part, bare_names: part.bits(pa.array(bare_names), df_by_part[part]))
        )

    def centres(self, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """Return what to take from the numbers of these features, and divide them by, to bring them near 0 and 1."""
        middles, spans = np.array(self._each(names, lambda part, bare_names: np.transpose(part.centres(bare_names)))).T
        return middles, spans

    def encoder(self, names: Sequence[str] | None) -> tuple[pa.Array, IntArray, MixedEncoder]:
        """Return the names, in name order, the df and the encoder of these features, or of all."""
        names_by_source = dict.fromkeys(self._filled()) if names is None else by_source(names, self._texts)
        parts = self._parts if names is None else self._whole
        full_names = []
        df = []
        columns = TableEncoder(())
        texts = {}
        for source, its_names in names_by_source.items():
            if its_names == []:
                continue
            sorted_names, its_df, encoder = parts[source].encoder(its_names)
            full_names.append(_named(source, sorted_names))
            df.append(its_df)
            if isinstance(encoder, TableEncoder):
                columns = encoder
            else:
                texts[source] = encoder
        all_names = pa.concat_arrays(full_names)
        order = pc.sort_indices(all_names).to_numpy()
        codes = tuple(np.arange(coding.size - 1) for coding in columns.codings)
        return all_names.take(order), np.concatenate(df)[order], MixedEncoder(columns, codes, texts, np.argsort(order))

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the fields of a Selection of the named features."""

        def rows(part: Part, bare_names: list[str]) -> list[dict[str, Any]]:
            """Return the fields of each of one part's features, with defaults for any that the part lacks."""
            fields = {key: value for key, value in part.describe(bare_names).items() if key in defaults and value}
            return [defaults | {key: values[at] for key, values in fields.items()} for at in range(len(bare_names))]

        defaults = {"df": 0, "bins": None, "idf": 0.0, "categories": ""}
        descriptions = self._each(names, rows)
        tokeniser = self._all_texts[self._texts[0]].counts.tokeniser
        fields: dict[str, Any] = {key: [row[key] for row in descriptions] for key in defaults}
        if COLUMNS in self._whole:
            fields["details"] = self._whole[COLUMNS].describe([])["details"]
        return fields | {"kind": "mixed", "tokeniser": tokeniser, "text_columns": self._texts}

    def accounts(self, selected: Sequence[str]) -> dict[str, pa.Table]:
        """Return tables for the report on the selected features, and on what became of the others."""
        columns = by_source(selected, self._texts)[COLUMNS]
        tables = self._whole[COLUMNS].accounts(columns) if COLUMNS in self._whole else {}
        return dict(tables) | {"columns": self.account(selected)}

    def account(self, selected: Sequence[str]) -> pa.Table:
        """Return the rows of columns.parquet, with one for each text."""
        selected_by_source = by_source(selected, self._texts)
        rows = self._all_columns.account(selected_by_source[COLUMNS]).to_pylist() if self._all_columns else []
        rows = [row for row in rows if source_of(term_name(row["feature"], ""), self._texts)[0] == COLUMNS]
        for text in self._texts:
            terms = self._whole[text].scored
            status = "selected" if selected_by_source[text] else "not selected"
            reason = f"{len(selected_by_source[text]):,} of its terms" * bool(selected_by_source[text])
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
        summaries = {source: terms.summary() for source, terms in self.texts.items()}
        for source, summary in summaries.items():
            for category, terms in summary["markers"].items():
                places.setdefault(category, []).extend(enumerate(term_name(source, term) for term in terms))
        return {"markers": {category: [name for _, name in sorted(markers)] for category, markers in places.items()}}
