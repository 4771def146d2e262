"""A corpus: where the documents are, and how to read them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from fsspark import journal
from fsspark.data.documents import Calendar, Documents, NumericTarget, coalesced, kind_of
from fsspark.data.labels import LabelForm
from fsspark.data.layout import documents_of
from fsspark.data.memory import as_table, is_frame
from fsspark.data.readers.formats import PieceReader
from fsspark.data.readers.inputs import Listing, list_inputs
from fsspark.data.records import Piece, ReadLog, Records, small_runs
from fsspark.data.repeating import repeated, with_counts
from fsspark.data.sampling import is_sampled
from fsspark.data.sources import FileSource, FrameSource, KeptSource, MemorySource, Source
from fsspark.data.weighing import Weighing
from fsspark.engines.base import Blocks, Engine
from fsspark.engines.choice import is_spark, session_of, spark_engine
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import Array
from fsspark.options import InputOptions, Options

T = TypeVar("T")
SMALLEST_BATCH = 1 << 20
Filter = Callable[[Documents], Array]
BatchFunction = Callable[[Documents], Documents]


@dataclass
class Labelling:
    """How the label cells are read. A corpus shares it with its parts, since the first pass over any settles it."""

    form: LabelForm = field(default_factory=LabelForm)
    known: tuple[str, ...] = ()
    """Spellings that its classes must take, as a test set takes the training set's spellings."""


@dataclass(frozen=True)
class Corpus:
    """Documents or table rows, from `fsspark.read`. Nothing is read until a job needs them.

    Give it to `fsspark.select`, `search`, `evaluate`, `score` or `count`, as often as you like.

    Attributes
    ----------
    options : Options
        The options that `read` was given. Those that are not for input are the defaults of later calls.
    spark : SparkSession or None
        The session that it runs on, or None on the embedded engine.

    Examples
    --------
    >>> corpus = fsspark.read("tickets.csv", text="body", label="queue", engine="embedded", k=2)
    >>> corpus
    <Corpus of 1 file(s) on the embedded engine>
    >>> fsspark.select(corpus).features
    ['refund', 'password']
    """

    engine: Engine
    source: Source
    options: Options
    listing: Listing = field(default_factory=Listing)
    filters: tuple[Filter, ...] = ()
    labelling: Labelling = field(default_factory=Labelling)
    target: NumericTarget | None = None
    """How the label is read and binned, where it is a number."""
    weighing: Weighing | None = None
    calendar: Calendar | None = None
    """The periods that the rows fall in, where they have times."""
    steps: tuple[BatchFunction, ...] = ()
    """What is done to each batch before the filters see it."""
    post_filter: BatchFunction | None = None
    """Applied to each batch after the filters."""
    reading: Options | None = None
    """The options that read whole rows, where there is a `post_filter`."""
    keeps_tokens: bool = False
    """Whether the pass that counts terms should keep each document's terms, for a method that needs them again."""
    stored: Blocks[Documents | ReadLog] | None = None
    """Its documents and their logs, where those are kept on the workers. The source is then read no more."""

    def __repr__(self) -> str:
        files = f" of {len(self.listing.pieces):,} file(s)" * bool(self.listing.pieces)
        return f"<Corpus{files} on the {self.engine.name} engine>"

    @property
    def spark(self) -> Any:
        """The Spark session, or None on the embedded engine."""
        return session_of(self.engine)

    def where(self, wanted: Filter) -> "Corpus":
        """Return the corpus of the documents that also pass this filter."""
        return replace(self, filters=(*self.filters, wanted))

    def narrowed(self, options: Options, post_filter: BatchFunction) -> "Corpus":
        """Return the corpus with only the part of each row that these options read.

        Where whole rows must be read, as for a filter, `post_filter` cuts that part out.
        """
        if (
            self.filters or self.stored or any("." in name for name in self.options.text_column)
        ):  # a path cannot be excluded
            return replace(self, post_filter=post_filter, options=options, reading=self.reading or self.options)
        return replace(self, options=options)

    def only(self, pieces: Sequence[Piece]) -> "Corpus":
        """Return the corpus of just these pieces: files, parts of files, or partitions."""
        return replace(self, source=self.source.only(pieces))

    @contextmanager
    def at_rest(self) -> Iterator["Corpus"]:
        """Yield the corpus as it is now, for one run. The run is refused if the corpus changes before it ends."""
        corpus = replace(self, source=self.source.as_of_now())
        with blaming_changes(corpus.source.check_unchanged):
            yield corpus
        corpus.source.check_unchanged()

    def kept(self) -> "Corpus":
        """Return the corpus for work that makes several passes: a costly source is read once and kept."""
        if self.stored or not self.source.costly:
            return self
        return replace(
            self, source=KeptSource(self.source.records(PieceReader(iter, self.options)).keep(), self.source)
        )

    def with_folds(self, folds_of: Callable[[Documents], Array]) -> "Corpus":
        """Return the corpus in which the documents have their `folds`. It is read once, and kept on the workers."""

        def with_fold_numbers(batches: Iterator[Documents], log: ReadLog) -> Iterator[Documents | ReadLog]:
            """Yield each batch with its folds, and then the partition's log."""
            for batch in batches:
                yield replace(batch.take(np.arange(len(batch))), folds=folds_of(batch))  # a slice would pickle whole
            yield log

        return replace(self, stored=self.logged_scan(with_fold_numbers).keep(), filters=(), post_filter=None)

    def scan(self, work: Callable[[Iterator[Documents]], Iterable[T]]) -> Blocks[T]:
        """Return what `work` makes of each partition's documents."""
        return self.logged_scan(lambda batches, _: work(batches))

    def logged_scan(
        self, work: Callable[[Iterator[Documents], ReadLog], Iterable[T]], floats: bool = True
    ) -> Blocks[T]:
        """Like `scan`, but `work` also gets the partition's log, which is whole after the last documents."""
        if self.stored is not None:
            return self.stored.map_partitions(partial(_of_stored, work, self.filters, self.post_filter))
        documents = self.reader()

        def run(records: Iterator[Records]) -> Iterable[T]:
            log = ReadLog()
            return work(documents(records, log), log)

        return self.source.records(PieceReader(run, self.reading or self.options, floats=floats or bool(self.filters)))

    def reader(self) -> Callable[[Iterable[Records], ReadLog], Iterator[Documents]]:
        """Return the step from records to documents, in a form that can be sent to a worker."""
        steps = (*([self.target.applied] if self.target else []), *self.steps)
        return _Reader(
            self.reading or self.options, self.labelling.form, self.weighing, steps, self.filters, self.post_filter
        )

    def first_pass(self, run: Callable[[], T], log_of: Callable[[T], ReadLog]) -> T:
        """Return the result of a pass. It is made again if it shows that the labels must be read in another way."""
        result = run()
        self.source.note_pass(log_of(result))
        while (form := self.label_form(log_of(result))) != self.labelling.form:
            self.labelling.form = form
            result = run()
        return result

    def label_form(self, log: ReadLog) -> LabelForm:
        """Return the way of reading the label cells that this log calls for."""
        return LabelForm.settled(log, self.options, self.labelling.known)


@contextmanager
def blaming_changes(check_unchanged: Callable[[], None]) -> Iterator[None]:
    """Report a change in the input as the cause, where work fails on an input that has changed under it."""
    try:
        yield
    except Exception:
        try:
            check_unchanged()
        except InputError as change:
            raise change from None
        except Exception:  # Spark itself may be what failed
            pass
        raise


def _filtered(
    batches: Iterable[Documents], filters: Sequence[Filter], post_filter: BatchFunction | None, log: ReadLog
) -> Iterator[Documents]:
    """Yield the documents that pass the filters, after `post_filter`. The log then has the kinds that it gave."""
    kinds = set()
    for documents in batches:
        for row_filter in filters:
            documents = documents[row_filter(documents)] if len(documents) else documents
        if len(documents):
            documents = post_filter(documents) if post_filter else documents
            kinds.add(kind_of(documents.content))
            yield documents
    log.kinds = kinds if post_filter else log.kinds


def _of_stored(
    work: Callable[[Iterator[Documents], ReadLog], Iterable[T]],
    filters: Sequence[Filter],
    post_filter: BatchFunction | None,
    blocks: Iterator[Documents | ReadLog],
) -> Iterable[T]:
    """Return what `work` makes of one partition's stored documents, after the filters."""
    log = ReadLog()

    def batches() -> Iterator[Documents]:
        """Yield the stored documents, and add the stored logs to `log`."""
        for block in blocks:
            if isinstance(block, ReadLog):
                log.add(block)
            else:
                yield block

    return work(_filtered(batches(), filters, post_filter, log), log)


@dataclass(frozen=True)
class _Reader:
    """The step from records to filtered batches of documents."""

    options: InputOptions
    form: LabelForm
    weighing: Weighing | None
    steps: tuple[BatchFunction, ...]
    filters: tuple[Filter, ...]
    post_filter: BatchFunction | None

    def __call__(self, batches: Iterable[Records], log: ReadLog) -> Iterator[Documents]:
        return _filtered(coalesced(self._converted(batches, log), SMALLEST_BATCH), self.filters, self.post_filter, log)

    def _converted(self, batches: Iterable[Records], log: ReadLog) -> Iterator[Documents]:
        """Yield the records as documents.

        Batches with weights or counts are not joined, so an error can name its row.
        """
        skip = self.options.on_bad_record == "skip"
        has_counts = self.options.count_column is not None
        for parts in ([records] for records in batches) if self.weighing or has_counts else small_runs(batches):
            try:
                documents = documents_of(records := Records.joined(parts), self.options, self.form)
            except InputError:
                for part in parts:  # to name the right file
                    documents_of(part, self.options, self.form)
                raise
            log.add(records.log)
            if has_counts:
                documents = with_counts(documents, records, log, skip)
            if self.weighing:
                documents = self.weighing.applied(documents, records, log, skip)
            for batch in repeated(documents) if has_counts else [documents]:
                yield reduce(lambda documents, step: step(documents), self.steps, batch)


def paths_in(inputs: Any) -> list[str]:
    """Return the paths or tables that were named; none for a DataFrame."""
    if is_spark(inputs, "DataFrame") or is_frame(inputs):
        return []
    paths = [inputs] if isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable) else list(inputs)
    if not paths or isinstance(inputs, dict) or not all(isinstance(name, str | os.PathLike) for name in paths):
        raise InputError(
            f"Cannot read a {type(inputs).__name__}. Give paths, or a pandas, Polars, Arrow or Spark table."
        )
    return [os.fspath(name) for name in paths]


def open_corpus(engine: Engine, inputs: Any, options: Options) -> Corpus:
    """Return the corpus of these files, catalog tables or rows in memory, with any --sample applied."""
    names = paths_in(inputs)
    if is_spark(inputs, "DataFrame") or (names and options.format == "catalog"):
        corpus = Corpus(engine, _frame_source(engine, inputs, names, options), options)
    elif options.where is not None:
        raise InputError("--where applies to a catalog table or a Spark DataFrame, and this input is neither. Drop it.")
    elif not names:
        corpus = Corpus(engine, MemorySource(engine, as_table(inputs)), options)
    else:
        corpus = _files(engine, names, options)
    if options.sample is None:
        return corpus
    return corpus.where(partial(is_sampled, options.sample, options.seed))


def _frame_source(engine: Engine, frame: Any, tables: list[str], options: Options) -> FrameSource:
    """Return the rows that meet --where: of these catalog tables or, if none is named, of the DataFrame."""
    spark = spark_engine(engine)
    if not tables:
        return FrameSource(engine, spark.rows_where(frame, options.where), options)
    return FrameSource(engine, spark.catalog_rows(tables, options.where), options, f"The table {tables[0]}")


def _files(engine: Engine, names: list[str], options: Options) -> Corpus:
    """Return the corpus of the files that these paths lead to, and warn of any that are skipped."""
    file_listing = list_inputs([engine.locate(name) for name in names], options.format)
    for warning in file_listing.warnings:
        journal.warn(warning)
    if file_listing.skipped:
        examples = listing((path.rpartition("/")[2] for path in sorted(file_listing.skipped)), 5)
        journal.warn(f"Skipped {len(file_listing.skipped):,} file(s) that are not part of the data: {examples}.")
    return Corpus(engine, FileSource(engine, file_listing.pieces, options, file_listing.listed), options, file_listing)
