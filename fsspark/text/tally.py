"""Document counts of terms, by category. Tallies add, which is all that map-reduce needs.

A chunk is the text between two ASCII separators, and a shard is the share of the terms that one task holds.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, groupby
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix, hstack, vstack

from fsspark.data.documents import Documents, coalesced, kind_of
from fsspark.data.totals import Totals, check_category_count
from fsspark.data.weights import Weights, squares_of
from fsspark.maths.arrays import (
    Array,
    IntArray,
    column_totals,
    distinct,
    flags,
    hashes,
    move_columns,
    pack,
    positions,
    row_indices,
    splitmix64,
    sum_rows,
    unpack,
)
from fsspark.text.bags import TOKENISED_AT_ONCE, bag_of, small_spans
from fsspark.text.chunks import Cutter, holders, holders_in, suits_kernel
from fsspark.text.kept_tokens import KeptTokens
from fsspark.text.tokens import Tokeniser

EVERY = ""
"""The term that every document holds. Its row gives N and the size of each category."""
CUT_AT_ONCE = 1 << 20
"""The bytes in one slice. A Cutter is asked after each whether it is full, so it never goes far over."""
T = TypeVar("T")
LABELLED, UNLABELLED, FIRST_CATEGORY = range(3)
WEIGHT = " weight "
"""No label starts with a space. This category holds the weight of a term's labelled documents; and with a label after
it, the weight of its documents with that label."""

SCHEMA = pa.schema(
    [
        ("feature", pa.string()),
        ("labelled", pa.int64()),
        ("unlabelled", pa.int64()),
        ("categories", pa.list_(pa.string())),
        ("counts", pa.list_(pa.int64())),
    ]
)


def weights_of(categories: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the categories that hold weights: one for all labelled documents, then one for each label."""
    return tuple(WEIGHT + name for name in ("", *categories))


@dataclass(frozen=True)
class Tally:
    """`counts` has a row for each feature. Its columns are LABELLED, UNLABELLED and then the categories."""

    features: pa.Array
    categories: tuple[str, ...]
    counts: csr_matrix
    squares: Counter[str] = field(default_factory=Counter)
    """The sums of the documents' squared weights. A part of a tally has none."""

    @classmethod
    def of(cls, documents: Documents, terms: pa.Array, count: Callable[..., list[csr_matrix]]) -> "Tally":
        """Return the tally of these documents. `count(groups, weights)` is `holders` for them."""
        (categories, members) = documents.memberships()
        is_labelled = documents.labelled()
        weights = documents.weights
        columns = hstack([csr_matrix(np.column_stack([is_labelled, ~is_labelled])), members], "csr", np.int32)
        groups = columns.T.tocsr()
        cells = count(groups[FIRST_CATEGORY:], weights)
        one_label_each = members.nnz == is_labelled.sum()
        df = (
            [csr_matrix(column_totals(by_class)[None]) for by_class in cells]
            if one_label_each
            else count(groups[LABELLED], weights)
        )
        parts = [df[0], *count(groups[UNLABELLED], None), cells[0]]
        every_row = column_totals(columns)
        squares = Counter[str]() if weights is None else squares_of(documents)
        if weights is not None:
            parts = [*parts, df[1], cells[1]]
            every_row = np.append(every_row, np.delete(groups @ weights, UNLABELLED))
            categories = (*categories, *weights_of(categories))
        counts = vstack([vstack(parts, "csr", np.int64).T.tocsr(), csr_matrix(every_row[None])], "csr", np.int64)
        if weights is not None:
            counts.eliminate_zeros()
        return cls(pa.concat_arrays([terms, pa.array([EVERY])]), categories, counts, squares)

    @classmethod
    def sum(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Return the sum, without the features whose counts cancel."""
        categories = tuple(sorted(set().union(*(tally.categories for tally in tallies))))
        check_category_count(len(categories) // (1 + (WEIGHT in categories)))
        features, ids = distinct(pa.concat_arrays([tally.features for tally in tallies]))
        all_counts = vstack([tally.aligned(categories).counts for tally in tallies], "csr")
        total = cls(features, categories, sum_rows(all_counts, ids, len(features)))
        is_used = np.diff(total.counts.indptr) > 0
        total = total if is_used.all() else total.take(np.flatnonzero(is_used))
        return replace(total, squares=sum((tally.squares for tally in tallies), Counter()))

    def __len__(self) -> int:
        return len(self.features)

    def __neg__(self) -> "Tally":
        return replace(self, counts=-self.counts)

    @property
    def nbytes(self) -> int:
        """About how many bytes the tally takes."""
        return self.features.nbytes + 12 * self.counts.nnz + 4 * len(self)

    def take(self, rows: Array) -> "Tally":
        """Return the tally of the features at these positions."""
        return Tally(self.features.take(rows), self.categories, self.counts[rows])

    def only(self, features: pa.Array) -> "Tally":
        """Return the tally of just these features, in its own order."""
        return self.take(np.flatnonzero(flags(pc.is_in(self.features, value_set=features))))

    def sorted(self) -> "Tally":
        """Return the tally with its features in name order."""
        return self.take(pc.sort_indices(self.features).to_numpy())

    def aligned(self, categories: tuple[str, ...]) -> "Tally":
        """Return the same counts, with a column for each of these categories."""
        if categories == self.categories:
            return self
        at = positions(pa.array(self.categories, pa.string()), pa.array(categories, pa.string()))
        targets = np.concatenate([[LABELLED, UNLABELLED], np.where(at < 0, -1, at + FIRST_CATEGORY)])
        return Tally(self.features, categories, move_columns(self.counts, targets, FIRST_CATEGORY + len(categories)))

    def df(self, labelled_only: bool) -> IntArray:
        """Return the number of documents, or of labelled ones, that hold each feature."""
        columns = np.arange(self.counts.shape[1])
        return np.asarray(self.counts @ (columns < (UNLABELLED if labelled_only else FIRST_CATEGORY)).astype(np.int64))

    def cells(self, categories: tuple[str, ...] | None = None) -> csr_matrix:
        """Return the A cells, which count each term's documents in each category, shape (features, categories)."""
        tally = self if categories in (None, self.categories) else self.aligned(categories)
        return tally.counts[:, FIRST_CATEGORY:].sorted_indices()

    def totals(self) -> Totals:
        """Return the numbers of documents, and any weights, from the row of the term that EVERY document holds."""
        row = column_totals(self.only(pa.array([EVERY])).counts).tolist()
        sizes = {name: size for name, size in zip(self.categories, row[FIRST_CATEGORY:], strict=True) if size}
        class_weights = Counter(
            {name.removeprefix(WEIGHT): sizes.pop(name) for name in list(sizes) if name.startswith(WEIGHT)}
        )
        weights = Weights(class_weights.pop("", 0), self.squares, class_weights) if WEIGHT in self.categories else None
        return Totals(row[LABELLED], row[UNLABELLED], Counter(sizes), weights)

    @cached_property
    def hashes(self) -> Array:
        """A 32-bit hash of each feature."""
        return hashes(self.features)

    def cell_keys(self) -> Array:
        """Return a hash of the feature and the category of each count, whatever else the tally holds."""
        columns = np.append(
            np.arange(FIRST_CATEGORY, dtype=np.uint64), hashes(pa.array(self.categories, pa.string())) + FIRST_CATEGORY
        )
        return splitmix64(
            (self.hashes << np.uint64(32))[row_indices(self.counts.indptr)] ^ columns[self.counts.indices]
        )

    def checksum(self, keys: Array | None = None) -> int:
        """Return a checksum. They add as tallies do, modulo 2^64, so a sum can be checked against its parts."""
        return int((self.counts.data.astype(np.uint64) * (self.cell_keys() if keys is None else keys)).sum())

    def split(self, shards: int) -> Iterator[tuple[int, "Tally"]]:
        """Yield numbered parts by a hash of the feature, so that a feature's counts all meet in one shard."""
        shard = (self.hashes % np.uint64(shards)).astype(np.min_scalar_type(shards))
        order = np.argsort(shard, kind="stable")
        used_shards, starts = np.unique(shard[order], return_index=True)
        return (
            (int(number), self.take(rows))
            for number, rows in zip(used_shards, np.split(order, starts[1:]), strict=False)
        )

    def to_table(self) -> pa.Table:
        """Return the tally as the rows of counts.parquet."""
        cells = self.cells()
        labelled_df = self.df(labelled_only=True)
        names = pa.array(self.categories, pa.string()).take(cells.indices)
        columns = [self.features, labelled_df, self.df(labelled_only=False) - labelled_df]
        return pa.table([*columns, pack(names, cells.indptr), pack(pa.array(cells.data), cells.indptr)], schema=SCHEMA)

    @classmethod
    def from_table(cls, table: pa.Table) -> "Tally":
        """Return the tally that `to_table` described."""
        column = {name: table[name].combine_chunks() for name in SCHEMA.names}
        labels, offsets = unpack(column["categories"])
        names, ids = distinct(labels)
        cells = csr_matrix((column["counts"].flatten().to_numpy(), ids, offsets), (len(table), len(names)))
        dfs = csr_matrix(np.column_stack([column["labelled"].to_numpy(), column["unlabelled"].to_numpy()]))
        return cls(column["feature"], tuple(names.to_pylist()), hstack([dfs, cells], "csr", np.int64))


def tallies(batches: Iterable[Documents], tokeniser: Tokeniser, keep: bool = False) -> Iterator[Tally | KeptTokens]:
    """Yield tallies that add up to the batches' counts and, with `keep`, the tokens of each tally's documents.

    A tally pays for its distinct terms, so they are made few and large.
    """

    def streams(batch: Documents) -> bool:
        """Return whether the kernel can cut this batch together with others."""
        return tokeniser.by_chunks and kind_of(batch.content) == "text" and suits_kernel(batch.content)

    def small(whole_batches: Iterable[Documents], most_bytes: int | None = None) -> Iterator[Documents]:
        """Return the batches cut into parts that are each quick to tokenise."""
        return (batch[rows] for batch in whole_batches for rows in small_spans(batch.content, most_bytes))

    cleaned_batches = (replace(batch, content=tokeniser.cleaned(batch.content)) for batch in batches)
    for is_streamed, run in groupby(cleaned_batches, streams):
        if is_streamed:
            yield from _streamed(small(run, CUT_AT_ONCE), tokeniser, keep)
            continue
        for batch in small(coalesced(run, TOKENISED_AT_ONCE // 2)):
            terms, values = bag_of(batch.content, tokeniser)
            yield Tally.of(batch, terms, partial(holders_in, values))
            if keep:
                yield KeptTokens.of_values(terms, values, batch)


def _streamed(batches: Iterator[Documents], tokeniser: Tokeniser, keep: bool) -> Iterator[Tally | KeptTokens]:
    """Yield a tally, and with `keep` the tokens, of each run of batches that fills a Cutter."""
    for first in batches:
        cutter = Cutter(repeats=False)
        rows = []
        for batch in chain([first], batches):
            cutter.add(batch.content)
            rows.append(replace(batch, content=pa.nulls(len(batch))))
            if cutter.full:
                break
        chunks = cutter.chunks()
        terms = tokeniser.terms_in(chunks.strings)
        documents = Documents.joined(rows)
        yield Tally.of(documents, terms.strings, partial(holders, chunks, terms))
        if keep:
            yield KeptTokens.of(chunks, terms, documents)


def combine(tallies: Iterable[T | Tally], limit: float = float("inf")) -> Iterator[T | Tally]:
    """Add tallies as they come. One of `limit` bytes is given out, and so is whatever is no tally."""
    pending_tallies: list[Tally] = []
    size = 0
    merge_at = 24 << 20
    for tally in tallies:
        if not isinstance(tally, Tally) or tally.nbytes >= limit:
            yield tally
            continue
        pending_tallies.append(tally)
        size += tally.nbytes + 4096
        if size >= merge_at:
            pending_tallies = [Tally.sum(pending_tallies)]
            if pending_tallies[0].nbytes >= limit:
                yield pending_tallies.pop()
            size = sum(pending.nbytes for pending in pending_tallies)
            merge_at = max(merge_at, 2 * size)
    if pending_tallies:
        yield Tally.sum(pending_tallies)
