"""A corpus: where the documents are, and how to read them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from pyspark import RDD
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from fsspark import journal
from fsspark.core.arrays import Array
from fsspark.core.documents import Documents, coalesced, uniform
from fsspark.errors import InputError, listing
from fsspark.files import locate
from fsspark.options import Options
from fsspark.readers.inputs import Listing, list_inputs
from fsspark.readers.layout import documents_of
from fsspark.readers.records import Audit, Records
from fsspark.spark.sources import FileSource, FrameSource

T = TypeVar("T")
SMALLEST_BATCH = 1 << 20
Filter = Callable[[Documents], Array]
Inputs = DataFrame | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Corpus:
    """Documents or table rows. Nothing is read until a job needs them."""

    spark: SparkSession
    source: FileSource | FrameSource
    options: Options
    listing: Listing = field(default_factory=Listing)
    filters: tuple[Filter, ...] = ()

    def where(self, wanted: Filter) -> "Corpus":
        return replace(self, filters=(*self.filters, wanted))

    def scan(self, work: Callable[[Iterator[Documents]], Iterable[T]]) -> RDD[T]:
        """What `work` makes of each partition's documents."""
        documents = self.reader()
        return self.source.records(lambda records: work(documents(records, Audit())), self.options)

    def audited_scan(self, work: Callable[[Iterator[Documents]], Iterable[T]]) -> RDD[T | Audit]:
        """The same, and then the partition's Audit."""
        documents = self.reader()

        def run(records: Iterator[Records]) -> Iterator[T | Audit]:
            audit = Audit()
            yield from work(documents(records, audit))
            yield audit

        return self.source.records(run, self.options)

    def reader(self) -> Callable[[Iterable[Records], Audit], Iterator[Documents]]:
        """The step from records to documents, in a form that can be sent to an executor."""
        return partial(_documents, options=self.options, filters=self.filters)


def _documents(
    batches: Iterable[Records], audit: Audit, options: Options, filters: tuple[Filter, ...]
) -> Iterator[Documents]:
    def converted() -> Iterator[Documents]:
        for records in batches:
            documents = documents_of(records, options)
            audit.add(records.audit)
            yield documents

    for documents in coalesced(converted(), SMALLEST_BATCH):
        for wanted in filters:
            documents = documents[wanted(documents)] if len(documents) else documents
        if len(documents):
            yield documents


def _sampled(documents: Documents, share: float, seed: int) -> Array:
    return uniform(documents.keys(), seed, "sample") < share


def open_corpus(spark: SparkSession, inputs: Inputs, options: Options) -> Corpus:
    if isinstance(inputs, DataFrame):
        corpus = Corpus(spark, FrameSource(inputs), options)
    else:
        names = [os.fspath(name) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
        corpus = _catalog(spark, names, options) if options.format == "catalog" else _files(spark, names, options)
    if options.sample is None:
        return corpus
    return corpus.where(partial(_sampled, share=options.sample, seed=options.seed))


def _files(spark: SparkSession, names: list[str], options: Options) -> Corpus:
    found = list_inputs([locate(name, spark) for name in names], options.format)
    for warning in found.warnings:
        journal.warn(warning)
    if found.skipped:
        examples = listing((path.rpartition("/")[2] for path in sorted(found.skipped)), 5)
        journal.warn(f"Skipped {len(found.skipped):,} file(s) that are not part of the data: {examples}.")
    return Corpus(spark, FileSource(spark, found.pieces, options), options, found)


def _catalog(spark: SparkSession, names: list[str], options: Options) -> Corpus:
    try:
        frame = spark.table(names[0])
        for name in names[1:]:
            frame = frame.unionByName(spark.table(name), allowMissingColumns=True)
    except AnalysisException as error:
        raise InputError(f"Cannot read {listing(names)} from the catalog: {str(error).splitlines()[0]}") from None
    return Corpus(spark, FrameSource(frame, f"The table {names[0]}"), options)
