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
    may_go_together = (np.minimum.outer(df, df) >= np.maximum(TOGETHER * np.maximum.outer(df, df), FEWEST)) & (
        classes[:, None] == classes
    )
    suspects = np.flatnonzero(may_go_together.sum(axis=1) > 1)
    if not len(suspects):
        return pa.table({})
    names = [terms[at] for at in suspects.tolist()]
    if together is None or (shared_documents := together(names)) is None:
        shared_documents = _count_together(corpus, documents, TermEncoder(tokeniser, pa.array(names)))
    is_tied = shared_documents >= np.maximum(
        TOGETHER * (shared_documents.diagonal()[:, None] + shared_documents.diagonal() - shared_documents), FEWEST
    )
    group = np.arange(len(is_tied))
    while ((lowest_group := np.where(is_tied, group, group[:, None]).min(axis=1)) < group).any():
        group = np.minimum(group, lowest_group)
    members = [suspects[group == number] for number in np.flatnonzero(np.bincount(group) > 1)]
    members.sort(key=len, reverse=True)
    return pa.Table.from_pylist(
        [{"terms": [terms[at] for at in indices], "df": int(df[indices].min())} for indices in members]
    )


def _count_together(corpus: Corpus, documents: int, encoder: TermEncoder) -> Array:
    """Return how many documents hold each pair of the encoder's terms. Of a large corpus, only a part is read."""
    most_batches = None if documents <= READ_IN_FULL else 1
    if most_batches and isinstance(corpus.source, FileSource) and len(pieces := corpus.source.pieces) > MOST_FILES:
        corpus = corpus.only(pieces[:: len(pieces) // MOST_FILES + 1])

    def count(batches: Iterator[Documents]) -> Iterator[Array]:
        matrices = (encoder.incidence(batch.content) for batch in islice(batches, most_batches))
        return ((matrix.T @ matrix).toarray() for matrix in matrices)

    return replace(corpus.scan(count), use_threads=most_batches == 1).fold(np.add)


def example_snippets(corpus: Corpus, tokeniser: Tokeniser, terms: Sequence[str], count: int) -> pa.Table:
    """Return snippets of each term from the documents with the lowest digests, so the choice depends on no order."""
    terms = terms[:WITH_EXAMPLES]
    encoder = TermEncoder(tokeniser, pa.array(terms, pa.string()))

    def find(batch: Documents) -> list[list[tuple[int, str]]]:
        """Return, for each term, the digests and the snippets of the batch's documents with the lowest digests."""
        keys = batch.keys()
        holders = encoder.encode(batch.content).T.tocsr()
        chosen_rows = (row.indices[np.unique(keys[row.indices], return_index=True)[1][:count]] for row in holders)
        return [
            [(int(keys[at]), _snippet(batch.content[at].as_py(), term)) for at in rows]
            for term, rows in zip(terms, chosen_rows, strict=True)
        ]

    snippets = corpus.scan(lambda batches: map(find, batches)).fold(
        lambda *pair: [sorted({*a, *b})[:count] for a, b in zip(*pair, strict=True)]
    )
    return pa.Table.from_pylist(
        [{"feature": term, "snippet": text} for term, rows in zip(terms, snippets, strict=True) for _, text in rows]
    )


def _snippet(document: str | list[str], term: str) -> str:
    """Return the text around the term's first word in the document, or the document's start if that is not found."""
    text = " ".join((document if isinstance(document, str) else " ".join(filter(None, document))).split())
    word = re.escape(term.partition(" ")[0])
    match = next(filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in (rf"\b{word}\b", word, ""))))
    start = max(match.start() - AROUND, 0)
    stop = match.end() + AROUND
    return "…" * (start > 0) + text[start:stop] + "…" * (stop < len(text))
