"""Counting terms by map-reduce: a tally for each partition, then a shard of the sum for each reducer.

A tally is the document counts of terms by category in some documents. A shard is the share of the terms that one task
holds, and a cell is one term's count in one category.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, coalesced, kind_of
from fsspark.data.records import ReadLog
from fsspark.data.spelling import TWICE_DOTTED_I
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks, Engine
from fsspark.engines.choice import engine_of, session_of
from fsspark.engines.parquet import read_tables, write_tables
from fsspark.errors import DamageError, InputError
from fsspark.files import Location
from fsspark.maths.arrays import Array, flags
from fsspark.messages import in_python
from fsspark.stored_json import load_json, save_json
from fsspark.text.chunks import KERNEL
from fsspark.text.emoji import count_with_emoji
from fsspark.text.kept_tokens import KeptTokens
from fsspark.text.tally import SCHEMA, Tally, combine, tallies
from fsspark.text.token_options import tokeniser_of
from fsspark.text.tokens import Tokeniser

MAP_BYTES = 16 << 20
"""A task hands on its tally once that is this large. Summing tallies takes up to ten times their size."""
SMALL_BATCH = 1 << 18
SHARD_CELLS = 1_500_000
WORTH_SHARDING = 20_000
SKETCH = 1024


@dataclass(frozen=True)
class Counts:
    """Document counts of terms, by category. They serve any ranking without the text, and unpruned ones add.

    Get them from `fsspark.count`, a run or `Counts.load`. Counts with weights cannot be added.

    Attributes
    ----------
    totals : Totals
        The number of `documents`, and the `sizes` of the categories.
    spark : SparkSession or None
        The session that holds them, or None on the embedded engine.

    Examples
    --------
    >>> january = fsspark.count(fsspark.read(tickets[:100], text="body", label="queue", engine="embedded"))
    >>> february = fsspark.count(fsspark.read(tickets[100:], text="body", label="queue", engine="embedded"))
    >>> january + february
    <Counts of 300 documents in 3 categories>
    >>> fsspark.select(january + february, "chi2", k=3).features
    ['refund', 'password', 'parcel']
    """

    shards: Blocks[Tally]
    totals: Totals
    log: ReadLog
    tokeniser: Tokeniser
    text_columns: tuple[str, ...] = ()
    checksum: int = 0
    numeric: bool = False
    """Whether the categories are the bins of a numeric target."""
    min_df: int = 1
    """Where this is more than 1, the terms in fewer documents have been dropped, as in the run of a selection."""
    unit: float | None = None
    """Where the documents have weights, what one of their units weighs."""
    tokens: Blocks[KeptTokens] | None = None
    """The terms of each document, where the corpus asked for them to be kept."""

    @property
    def engine(self) -> Engine:
        """The engine that holds the counts."""
        return self.shards.engine

    @property
    def spark(self) -> Any:
        """The Spark session, or None on the embedded engine."""
        return session_of(self.engine)

    def check_intact(self) -> None:
        """Raise if the counts have changed.

        Spark computes kept blocks again when it loses them, or when the table that they came from is written to.
        """
        if self.spark is not None and self.shards.map(Tally.checksum).fold(add, 0) % 2**64 != self.checksum:
            raise InputError(
                "The input of these counts has changed, and Spark has counted it again. Count it afresh. "
                "To keep counts as they are, save them and load them."
            )

    def __repr__(self) -> str:
        return f"<Counts of {self.totals.documents:,} documents in {len(self.totals.sizes):,} categories>"

    @in_python()
    def __add__(self, other: "Counts") -> "Counts":
        if (min_df := max(self.min_df, other.min_df)) > 1:
            raise InputError(
                f"These counts lack the terms that --min-df {min_df} dropped, so their sum would be wrong. "
                "Run `fsspark score` on each part of the data, and add those runs."
            )
        if self.unit or other.unit:
            raise InputError(
                "Counts with weights each have a unit of their own, and cannot be added. Count the data together."
            )
        if not self.tokeniser.has_the_options_of(other.tokeniser):
            raise InputError("These counts were made with different tokeniser options, so they cannot be added.")
        if (self.numeric or other.numeric) and self.totals.categories != other.totals.categories:
            raise InputError(
                "These counts bin a numeric target differently, so they cannot be added. Count the data together."
            )
        if self.spark is not other.spark:
            raise InputError("These counts are on different engines. Save one, and load it with the other's session.")
        older, newer = sorted([self, other], key=lambda counts: counts.tokeniser.rules)
        if not older._has_the_terms_of(newer.tokeniser.rules):
            raise InputError(
                "Some of these counts were made by an earlier version, which cut text into other terms, so they cannot "
                "be added. Count that data again."
            )
        self.check_intact()
        other.check_intact()
        total = reduce_tallies(self.engine.union([self.shards, other.shards]), newer.tokeniser, self.text_columns)
        return replace(total, log=ReadLog.sum([self.log, other.log]), numeric=self.numeric)

    def _has_the_terms_of(self, rules: int) -> bool:
        """Return whether these later token rules would have given the same terms. Rules 3 and 4 differ only in İ."""
        if self.tokeniser.rules == rules or self.log.kinds in ({"tokens"}, {"sparse"}):
            return True
        if self.tokeniser.rules < 3 or self.tokeniser.stem == "turkish":
            return False
        dotted_flags = self.shards.map(lambda shard: flags(pc.match_substring(shard.features, TWICE_DOTTED_I)).any())
        return not any(dotted_flags.collect())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write counts.parquet and counts.json to a folder that has none.

        Parameters
        ----------
        path : path
            The folder. Counts that are there already are never overwritten.

        Examples
        --------
        >>> fsspark.count(corpus).save("january")
        >>> fsspark.Counts.load("january")
        <Counts of 300 documents in 3 categories>
        """
        folder = self.engine.locate(path)
        if (folder / "counts.parquet").exists():
            raise InputError(f"{folder} already holds counts, and nothing is overwritten. Choose another folder.")
        self.check_intact()
        write_tables(self.shards.map(Tally.to_table), SCHEMA, folder / "counts.parquet")
        self.save_facts(folder)

    def save_facts(self, folder: Location) -> None:
        """Write counts.json, which describes the counts."""
        facts: dict[str, Any] = {
            "tokeniser": self.tokeniser.to_json(),
            "text_columns": self.text_columns,
            "audit": self.log.to_json(),
        }
        facts |= {"documents": self.totals.documents, "counts_checksum": f"{self.checksum:x}", "numeric": self.numeric}
        facts |= {"min_df": self.min_df} if self.min_df > 1 else {}
        facts |= (
            {"weights": {"unit": self.unit, "squares": dict(sorted(weights.squares.items()))}}
            if (weights := self.totals.weights)
            else {}
        )
        save_json(folder / "counts.json", facts)

    @classmethod
    def load(cls, spark: Any = None, path: str | os.PathLike[str] | None = None) -> "Counts":
        """Return saved counts: `Counts.load(path)` on the embedded engine, or `Counts.load(spark, path)`.

        Parameters
        ----------
        spark : SparkSession, optional
            The session to load them on. It is left out for the embedded engine.
        path : path
            The folder that `save` wrote, or the folder of a run which stores counts.

        Returns
        -------
        Counts

        Examples
        --------
        >>> fsspark.count(corpus).save("january")
        >>> fsspark.Counts.load("january").totals.documents
        300
        """
        engine = engine_of(None if path is None else spark)
        folder = engine.locate(spark if path is None else path)
        facts = load_json(folder / "counts.json")
        tokeniser = Tokeniser.from_json(facts["tokeniser"])
        with journal.stage("Loading counts"):
            counts = reduce_tallies(
                stored_tallies(engine, folder / "counts.parquet"), tokeniser, tuple(facts["text_columns"])
            )
        if counts.totals.documents != facts["documents"] or facts.get("counts_checksum") not in (
            None,
            f"{counts.checksum:x}",
        ):
            raise DamageError(f"Part of {folder}/counts.parquet is missing or damaged.", "Restore it, or count again.")
        log = ReadLog.from_json(facts["audit"])
        if weights := counts.totals.weights:
            squares = facts["weights"]["squares"]
            if isinstance(squares, int):  # format 4 has only their sum
                shares = {"": weights.total, **weights.by_class}
                squares = {name: squares * weight // weights.total for name, weight in shares.items()}
            totals = replace(counts.totals, weights=weights._replace(squares=Counter(squares)))
            counts = replace(counts, totals=totals, unit=facts["weights"]["unit"])
        return replace(counts, log=log, numeric=facts.get("numeric", False), min_df=facts.get("min_df", 1))


def stored_tallies(engine: Engine, folder: Location) -> Blocks[Any]:
    """Return the tallies in a Parquet folder of counts."""
    return read_tables(engine, folder, SCHEMA).map(Tally.from_table)


def tallies_of(batches: Iterable[Documents], tokeniser: Tokeniser, log: ReadLog, keep: bool = False) -> Iterator[Any]:
    """Return tallies that add up to the batches' counts. With `keep`, the documents' tokens come among them."""

    def logged(batch: Documents) -> Documents:
        """Note in the log what cuts the batch's text and how many documents hold emoji, and return the batch."""
        if kind_of(batch.content) == "text":
            log.kernels.add(KERNEL if tokeniser.pattern is None else "plain")
            log.with_emoji += count_with_emoji(batch.content)
        return batch

    return combine(tallies(map(logged, coalesced(batches, SMALL_BATCH)), tokeniser, keep), MAP_BYTES)


def count_terms(corpus: Corpus) -> Counts:
    """Return the counts of the corpus's terms, from one pass."""
    tokeniser = tokeniser_of(corpus.options)
    keep = corpus.keeps_tokens

    def count(batches: Iterator[Documents], log: ReadLog) -> Iterator[Tally | KeptTokens | ReadLog]:
        """Yield one partition's tallies and any kept tokens, and then its log."""
        yield from tallies_of(batches, tokeniser, log, keep)
        yield log

    with journal.stage("Counting terms"):
        counts = corpus.first_pass(
            lambda: reduce_tallies(corpus.logged_scan(count), tokeniser, corpus.options.text_column, keep),
            lambda result: result.log,
        )
    return replace(counts, numeric=corpus.target is not None, unit=corpus.weighing.unit if corpus.weighing else None)


class TallySummary(NamedTuple):
    """What is learnt of tallies before they are shuffled, so that a shard of their sum fits a worker."""

    totals: Totals
    log: ReadLog
    checksum: int = 0
    lowest_keys: Array = np.zeros(0, np.uint64)
    """The lowest hashes of the cells. How low they are tells how many distinct cells there are."""

    @classmethod
    def of(cls, part: Tally | KeptTokens | ReadLog) -> "TallySummary":
        """Return the summary of one tally or one log. Kept tokens add nothing."""
        if not isinstance(part, Tally):
            return cls(Totals(), part if isinstance(part, ReadLog) else ReadLog())
        keys = part.cell_keys()
        lowest_keys = np.partition(keys, SKETCH)[:SKETCH] if len(keys) > SKETCH else keys
        return cls(part.totals(), ReadLog(), part.checksum(keys), np.unique(lowest_keys))

    def plus(self, other: "TallySummary") -> "TallySummary":
        """Return the summary of both."""
        keys = np.union1d(self.lowest_keys, other.lowest_keys)[:SKETCH]
        return TallySummary(
            self.totals + other.totals, self.log.add(other.log), (self.checksum + other.checksum) % 2**64, keys
        )

    @property
    def cells(self) -> float:
        """About how many distinct cells the tallies have."""
        return len(self.lowest_keys) * (2.0**64 / float(self.lowest_keys[-1]) if len(self.lowest_keys) == SKETCH else 1)


def reduce_tallies(
    parts: Blocks[Any], tokeniser: Tokeniser, text_columns: tuple[str, ...], has_tokens: bool = False
) -> Counts:
    """Return the sum of the tallies in shards, with any logs and tokens that are among them."""
    parts = parts.map(_hashed).keep()
    summary = (
        replace(parts, use_threads=True).map(TallySummary.of).fold(TallySummary.plus, TallySummary(Totals(), ReadLog()))
    )
    shards = parts.engine.whole_waves(summary.cells / SHARD_CELLS) if summary.cells > WORTH_SHARDING else 1
    tokens = parts.flat_map(_tokens_in) if has_tokens else None
    parts = replace(parts, use_threads=summary.cells < 2 * SHARD_CELLS)
    return Counts(
        summed(parts, shards).keep(),
        summary.totals,
        summary.log,
        tokeniser,
        text_columns,
        summary.checksum,
        tokens=tokens,
    )


def _tokens_in(part: object) -> list[KeptTokens]:
    """Return a list of the part if it is kept tokens, and an empty one otherwise."""
    return [part] if isinstance(part, KeptTokens) else []


def _hashed(part: Tally | ReadLog) -> Tally | ReadLog:
    """Return the part with its hashes computed, so that they are kept with it for the summary and the shuffle."""
    _ = isinstance(part, Tally) and part.hashes
    return part


def summed(parts: Blocks[Any], shards: int) -> Blocks[Tally]:
    """Return the sum of the tallies among the parts, in so many shards, each sorted by term."""
    addressed_parts = parts.flat_map(lambda part: part.split(shards) if isinstance(part, Tally) else ())
    return addressed_parts.shuffle(shards).map_partitions(combine).map(Tally.sorted)
