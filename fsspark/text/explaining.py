"""What the report shows of the leading terms beyond their scores: those that occur together, and snippets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Together
from fsspark.data.documents import Documents
from fsspark.data.sources import FileSource
from fsspark.maths.arrays import Array
from fsspark.text.encoder import TermEncoder
from fsspark.text.tokens import Tokeniser

LEADING = 300
WITH_EXAMPLES = 30
TOGETHER = 0.9
FEWEST = 5
"""Two terms belong together if both are in TOGETHER of the documents that hold either, and in at least FEWEST."""
READ_IN_FULL = 25_000
"""Of more documents than this, groups are looked for in the first batch of each partition, not in a second full pass.
"""
MOST_FILES = 1000
AROUND = 60


def terms_together(
    corpus: Corpus,
    documents: int,
    tokeniser: Tokeniser,
    terms: Sequence[str],
    dfs: Sequence[int],
    categories: Sequence[str],
    together: Together | None,
) -> pa.Table:
    """Return the groups of leading terms that nearly always occur together."""
    df = np.array(dfs[:LEADING])
    classes = np.array(categories[:LEADING] or [""])
    alike = (np.minimum.outer(df, df) >= np.maximum(TOGETHER * np.maximum.outer(df, df), FEWEST)) & (
        classes[:, None] == classes
    )
    suspects = np.flatnonzero(alike.sum(axis=1) > 1)
    if not len(suspects):
        return pa.table({})
    names = [terms[at] for at in suspects.tolist()]
    if together is None or (both := together(names)) is None:
        both = _count_together(corpus, documents, TermEncoder(tokeniser, pa.array(names)))
    tied = both >= np.maximum(TOGETHER * (both.diagonal()[:, None] + both.diagonal() - both), FEWEST)
    group = np.arange(len(tied))
    while ((lowest := np.where(tied, group, group[:, None]).min(axis=1)) < group).any():
        group = np.minimum(group, lowest)
    members = [suspects[group == number] for number in np.flatnonzero(np.bincount(group) > 1)]
    members.sort(key=len, reverse=True)
    return pa.Table.from_pylist(
        [{"terms": [terms[at] for at in indices], "df": int(df[indices].min())} for indices in members]
    )


def _count_together(corpus: Corpus, documents: int, encoder: TermEncoder) -> Array:
    most = None if documents <= READ_IN_FULL else 1
    if most and isinstance(corpus.source, FileSource) and len(pieces := corpus.source.pieces) > MOST_FILES:
        corpus = corpus.only(pieces[:: len(pieces) // MOST_FILES + 1])

    def count(batches: Iterator[Documents]) -> Iterator[Array]:
        matrices = (encoder.incidence(batch.content) for batch in islice(batches, most))
        return ((matrix.T @ matrix).toarray() for matrix in matrices)

    return replace(corpus.scan(count), use_threads=most == 1).fold(np.add)


def example_snippets(corpus: Corpus, tokeniser: Tokeniser, terms: Sequence[str], count: int) -> pa.Table:
    """Return snippets of each term from the documents with the lowest digests, so the choice depends on no order."""
    terms = terms[:WITH_EXAMPLES]
    encoder = TermEncoder(tokeniser, pa.array(terms, pa.string()))

    def find(batch: Documents) -> list[list[tuple[int, str]]]:
        keys = batch.keys()
        holders = encoder.encode(batch.content).T.tocsr()
        chosen = (row.indices[np.unique(keys[row.indices], return_index=True)[1][:count]] for row in holders)
        return [
            [(int(keys[at]), _snippet(batch.content[at].as_py(), term)) for at in rows]
            for term, rows in zip(terms, chosen, strict=True)
        ]

    snippets = corpus.scan(lambda batches: map(find, batches)).fold(
        lambda *two: [sorted({*a, *b})[:count] for a, b in zip(*two, strict=True)]
    )
    return pa.Table.from_pylist(
        [{"feature": term, "snippet": text} for term, rows in zip(terms, snippets, strict=True) for _, text in rows]
    )


def _snippet(document: str | list[str], term: str) -> str:
    text = " ".join((document if isinstance(document, str) else " ".join(filter(None, document))).split())
    word = re.escape(term.partition(" ")[0])
    match = next(filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in (rf"\b{word}\b", word, ""))))
    start = max(match.start() - AROUND, 0)
    stop = match.end() + AROUND
    return "…" * (start > 0) + text[start:stop] + "…" * (stop < len(text))
