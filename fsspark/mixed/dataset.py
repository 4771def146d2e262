"""A table with columns of text as a dataset: a table of its other columns, and a corpus for each text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset, Together
from fsspark.data.design import Design
from fsspark.data.documents import Documents, kind_of
from fsspark.data.names import Header, folded
from fsspark.data.row_keys import keys_of
from fsspark.data.steering import listed
from fsspark.engines.base import Shared
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import Array, splitmix64, unchunked
from fsspark.mixed.features import Mixed
from fsspark.mixed.names import COLUMNS, by_source, source_of, term_name
from fsspark.options import Options
from fsspark.table.coding import Coding
from fsspark.table.dataset import TableData, table_after
from fsspark.table.designs import bits_of_a_unique_row, design_of, keys_of_rows
from fsspark.table.first_look import FirstLook, with_target
from fsspark.table.roles import with_roles
from fsspark.text.counting import count_terms
from fsspark.text.dataset import TextData
from fsspark.text.significance import bits_of_documents


def only_text(name: str, documents: Documents) -> Documents:
    """Return the documents with the named column of text as their whole content."""
    return replace(documents, content=unchunked(documents.content[name]))


def _without(texts: Sequence[str], documents: Documents) -> Documents:
    """Return the documents without these columns of text."""
    return replace(documents, content=documents.content.drop_columns(list(texts)))


def _keys_of_copies(codings: Shared[Sequence[Coding]], texts: list[str], bits: float, documents: Documents) -> Array:
    """Return a key that a row shares with its copies, or 0 where its texts hold under so many bits."""
    keys = keys_of_rows(codings, documents)
    text_bits = np.zeros(len(documents))
    for name in texts:
        text = only_text(name, documents)
        text = replace(text, content=text.content.fill_null("") if kind_of(text.content) == "text" else text.content)
        keys = splitmix64(keys) + keys_of(text).view(np.uint64)
        text_bits += bits_of_documents(text)
    return np.asarray(keys * (text_bits >= bits))


def read_mixed(corpus: Corpus, whole: bool = True) -> "MixedData":
    """Return the table and its texts, counted: by the passes of a table, and then one for each text.

    From a columnar file, each reads only its own columns.
    """
    options = corpus.options
    texts = corpus.options.text_column
    _check_texts(options)
    included = listed(options.include, "--include")
    banned = listed(options.ban, "--ban")
    steering = {"include": by_source(included, texts), "ban": by_source(banned, texts)}
    steering["left_out"] = by_source(options.left_out, texts)

    def options_for(source: str, **changes: object) -> Options:
        """Return the options for the columns or for one text: its own included and banned names, and the changes."""
        return replace(options, **{name: tuple(names[source]) for name, names in steering.items()}, **changes)  # type: ignore[arg-type]

    corpus = with_roles(corpus.kept())
    columns = corpus.narrowed(
        options_for(COLUMNS, text_column=(), exclude=(*options.exclude, *texts)), partial(_without, texts)
    )
    columns = with_target(columns, look := FirstLook.of(columns))
    table = table_after(look, columns, whole) if look.columns or steering["include"][COLUMNS] else None
    for name in (name for name in (table.counts.profiles if table else ()) if source_of(name, texts)[0]):
        raise InputError(f"Column {name!r} has a name that a term could have. Rename it, or pass --exclude.")
    corpus = replace(corpus, target=columns.target)
    parts = {}
    for text in texts:
        part = corpus.narrowed(options_for(text, table=False, text_column=(text,)), partial(only_text, text))
        parts[text] = TextData(count_terms(part), part.options, part, whole, partial(term_name, text))
    return MixedData(corpus, table, parts, included)


def _check_texts(options: Options) -> None:
    """Raise if a column of text is named twice, or is also excluded, the label, included or banned."""
    texts = [*map(folded, options.text_column)]
    if len(set(texts)) < len(texts):
        raise InputError("--text-column names a column twice. Name it once.")
    others = {"--exclude": options.exclude, "--label-column": [options.label_column or ""]}
    for flag, names in others.items():
        if clashes := [name for name in names if folded(name) in texts]:
            raise InputError(f"{listing(clashes)} is named by both --text-column and {flag}. Drop one.")
    for flag, names in (("--include", options.include), ("--ban", options.ban)):
        for text in filter(None, map(Header(options.text_column).find, listed(names, flag))):
            raise InputError(f"{flag} names the column of text {text!r}. Name its terms, as in {text + ':word'!r}.")


class MixedData(Dataset):
    """A table with columns of text, counted. `table` is None where it has no other columns."""

    content = "mixed"

    def __init__(
        self, corpus: Corpus, table: TableData | None, texts: dict[str, TextData], included: list[str]
    ) -> None:
        first = table or next(iter(texts.values()))
        log = replace(
            first.log, kernels={kernel for text in texts.values() for kernel in text.log.kernels}, kinds={"table"}
        )
        super().__init__(corpus.options, corpus.engine, corpus, first.totals, log)
        self.table = table
        self.texts = texts
        self._asked = [*map(folded, included)]
        self.numeric = corpus.target is not None
        self.identifiers = table.identifiers if table else ()

    def candidates(self, labels: bool, binning: str) -> Mixed:
        """Return the columns and the terms as one set of features, and note their suspected leaks."""
        columns = self.table.candidates(labels, binning) if self.table else None
        texts = {name: text.candidates(labels, binning) for name, text in self.texts.items()}
        if empty_texts := [name for name, terms in texts.items() if not terms.count]:
            journal.warn(
                f"No term of {listing(empty_texts)} is left after the df limits. Check --text-column and --min-df."
            )
        self.leaks = [name for part in (self.table, *self.texts.values()) if part for name in part.leaks]
        included = [*(columns.included if columns else ())]
        included += [term_name(name, term) for name, terms in texts.items() for term in terms.included]
        included.sort(key=lambda name: [*self._asked, folded(name)].index(folded(name)))
        return Mixed(self.corpus, columns, texts, included)

    def find_design(self) -> Design:
        """Return the table's design if that groups its rows by a key, and else look for copies with the texts too."""
        if self.table and any(not dealing.in_time for dealing in self.table.design.dealings):
            return self.table.design
        codings: list[Coding] = []
        missing_bits = bits_of_a_unique_row(self.totals.documents)
        if self.table:
            names = [name for name in self.table.counts.profiles if name not in self.identifiers]
            codings = self.table.counts.codings_of(names, "quantile")
            missing_bits -= sum(self.table.counts.profiles[name].facts.bits for name in names)
        return design_of(self.corpus, partial(_keys_of_copies, self.engine.share(codings), [*self.texts], missing_bits))

    def nothing_left(self) -> InputError:
        """Return the error to raise when no column and no term is left."""
        return InputError("No column and no term is left. Check --text-column, or loosen --min-df.")

    def read_again(self, corpus: Corpus, whole: bool = True) -> "MixedData":
        """Return the dataset of another corpus with the same columns and texts."""
        return read_mixed(corpus, whole)

    def explain(
        self, names: Sequence[str], df: Sequence[int], categories: Sequence[str], together: Together | None
    ) -> dict[str, pa.Table]:
        """Return the report's tables about the leading terms of all the texts, with each term named after its text."""
        rows: dict[str, list[dict[str, object]]] = {}
        for name, text in self.texts.items():
            places = [at for at, feature in enumerate(names) if source_of(feature, list(self.texts))[0] == name]
            terms = [source_of(names[at], [name])[1] for at in places]
            arguments = terms, [df[at] for at in places], [categories[at] for at in places]
            for key, table in (text.explain(*arguments, None) if places else {}).items():
                for row in table.to_pylist():
                    row |= {"feature": term_name(name, row["feature"])} if "feature" in row else {}
                    row |= {"terms": [term_name(name, term) for term in row["terms"]]} if "terms" in row else {}
                    rows.setdefault(key, []).append(row)
        return {key: pa.Table.from_pylist(of_key) for key, of_key in rows.items()}
