"""The labelled rows as compact codes, which are read once and then summed over many times.

A question is one yes-or-no fork in the tree of classes, and a leaf is a class in that tree. A stripe is a run of inputs
(columns or words) that are summed at once. A dealing is one way of putting dependent rows into groups.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, hstack, vstack

from fsspark.data.corpus import Corpus
from fsspark.data.design import Design
from fsspark.data.documents import Documents, NumericTarget, on_unit_scale
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks
from fsspark.engines.pool import on_threads
from fsspark.maths.arrays import Array, FloatArray, IntArray, gathered, presence, row_indices, unchunked
from fsspark.maths.sums import in_units
from fsspark.methods.additive.families import Family, Gaussian, Logistic
from fsspark.methods.additive.inputs import Inputs, Stripe
from fsspark.methods.additive.questions import Question, Questions
from fsspark.table.encoder import TableEncoder
from fsspark.text.encoder import TermEncoder

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
BLOCK_ROWS = 1 << 15
BLOCK_BYTES = 32 << 20
CELLS_OF_A_TEXT = 100
"""About how many columns cost as much to read as one text."""


class Block(NamedTuple):
    """Some observations, in the order of their leaves. A row with several labels is one for each."""

    codes: Array
    """The cell of each column, shape (columns, observations)."""
    words: csc_matrix
    """Which observations hold each word, shape (observations, words). A pass reads only the words that it needs."""
    leaves: IntArray
    numbers: FloatArray
    """The numeric target, or zeros where the label is a class."""
    weights: FloatArray
    """The observations' weights, which have a mean of 1 over all the blocks."""
    groups: Array
    """The group under each of the design's dealings, shape (dealings, observations)."""

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """Return the blocks as one, with its observations in the order of their leaves."""
        codes, words, leaves, numbers, weights, groups = zip(*blocks, strict=True)
        order = np.argsort(np.concatenate(leaves), kind="stable")
        return cls(
            np.concatenate(codes, axis=1).take(order, axis=1),
            vstack([part.tocsr() for part in words])[order].tocsc(),
            np.concatenate(leaves)[order],
            np.concatenate(numbers)[order],
            np.concatenate(weights)[order],
            np.concatenate(groups, axis=1).take(order, axis=1),
        )

    @property
    def size(self) -> int:
        """Return about how many bytes the block holds."""
        return int(self.codes.nbytes + 5 * self.words.nnz + self.words.indptr.nbytes + 32 * len(self.leaves))

    def asked(self, question: Question) -> slice:
        """Return the observations that the question is put to."""
        return slice(*self.leaves.searchsorted([question.first, question.stop]).tolist())


@dataclass(frozen=True)
class Coder:
    """What turns labelled documents into blocks, on a worker."""

    columns: TableEncoder
    texts: dict[str, TermEncoder]
    inputs: Inputs
    totals: Totals
    questions: Questions
    target: NumericTarget | None
    design: Design

    def blocks(self, batches: Iterator[Documents]) -> Iterator[Block]:
        """Return the documents as blocks of about BLOCK_ROWS observations."""
        parts = (
            self._block(batch[at : at + BLOCK_ROWS]) for batch in batches for at in range(0, len(batch), BLOCK_ROWS)
        )
        return regrouped(parts)

    def _block(self, documents: Documents) -> Block:
        """Return the observations of a batch of documents, not yet in the order of their leaves."""
        if self.target is None:
            labels = documents.memberships(self.totals.categories)[1]
            rows = row_indices(labels.indptr)
            leaves = self.questions.leaf_of_class[labels.indices]
            numbers = np.zeros(len(rows))
        else:
            rows = np.arange(len(documents))
            leaves = np.zeros(len(rows), np.int64)
            numbers = on_unit_scale(documents, self.target)
        codes = np.empty((len(self.inputs.columns), len(documents)), np.uint16)
        for at, column_codes in enumerate(self.columns.encode(documents.content).T):
            codes[at] = self.inputs.columns[at].cell_of_code[column_codes]
        texts = [presence(encoder.encode(unchunked(documents.content[name]))) for name, encoder in self.texts.items()]
        words = hstack([csr_matrix((len(documents), 0)), *texts], "csr", bool)[rows].tocsc()
        weights = np.ones(len(documents))
        if documents.weights is not None:
            weights = documents.weights / (self.totals.mass / self.totals.labelled)
        groups = self.design.groups(documents)
        return Block(codes.take(rows, axis=1), words, leaves, numbers, weights[rows], groups.take(rows, axis=1))


def regrouped(blocks: Iterator[Block]) -> Iterator[Block]:
    """Return blocks of about BLOCK_ROWS observations, or of fewer where those would be over BLOCK_BYTES."""

    def fullness(block: Block) -> int:
        """Return the block's bytes, or what its rows count for against BLOCK_BYTES if that is more."""
        return max(block.size, len(block.leaves) * (BLOCK_BYTES // BLOCK_ROWS))

    return map(Block.joined, gathered(blocks, fullness, BLOCK_BYTES))


@dataclass(frozen=True)
class Frame:
    """What every pass knows of the rows. It goes to the workers once."""

    inputs: Inputs
    questions: Sequence[Question]
    design: Design
    weight: float
    """The total weight of all the observations."""
    heaviest: float
    family: Family

    def answers(self, block: Block, question: Question) -> FloatArray:
        """Return the answers of the observations that the question is put to: 0 or 1, or the standardised target."""
        asked_rows = block.asked(question)
        return self.family.answers(block.leaves[asked_rows], block.numbers[asked_rows], question)


class Rows:
    """The blocks: on the driver if they fit a quarter of --memory, and else kept on the workers."""

    def __init__(self, corpus: Corpus, coder: Coder) -> None:
        self._engine = corpus.engine
        shared = corpus.engine.share(coder)
        totals = coder.totals
        blocks = corpus.where(Documents.labelled).scan(lambda batches: shared.value.blocks(batches))
        cells = totals.labelled * (len(coder.inputs.columns) + CELLS_OF_A_TEXT * len(coder.texts))
        blocks = blocks.for_many_jobs(8 * cells).keep()
        measures = blocks.map(lambda block: (block.size, block.weights.max())).collect()
        size = sum(measure for measure, _ in measures)
        self._kept: Blocks[Block] = blocks
        self._held = None
        if self._engine.holds_on_the_driver(size, corpus.options.budget):
            self._held = [*regrouped(iter(blocks.collect_large(size)))]
        weight = float(totals.masses.sum() / totals.mass * totals.labelled)
        heaviest = float(max(measure for _, measure in measures))
        self._know(Frame(coder.inputs, coder.questions.questions, coder.design, weight, heaviest, Logistic()))
        if coder.target is not None:
            mean = self.total(partial(_moment, 0.0, 1)) / weight
            variance = self.total(partial(_moment, mean, 2)) / weight
            self._know(replace(self.frame, family=Gaussian(mean, variance**0.5 or 1.0)))

    def _know(self, frame: Frame) -> None:
        """Keep the frame, and share it with the workers if they hold the blocks."""
        self.frame = frame
        self._shared = None if self._held is not None else self._engine.share(frame)

    def total(self, work: Callable[[Frame, Block], T]) -> T:
        """Return the sum over the blocks of what `work` gives: numbers, arrays, or lists and tuples of those."""
        if self._held is None:
            shared_frame: Any = self._shared
            return self._kept.map(lambda block: work(shared_frame.value, block)).fold(_added)
        return self._on_threads(partial(work, self.frame), self._held)

    def _on_threads(self, work: Callable[[U], T], items: Sequence[U]) -> T:
        """Return the sum of `work` over the items, computed on the driver's threads."""
        cores = self._engine.cores
        shares = [items[at::cores] for at in range(min(cores, len(items)))]
        return reduce(_added, on_threads(lambda share: reduce(_added, map(work, share)), shares))

    def by_stripe(
        self,
        prepare: Callable[[Frame, Block], U],
        work: Callable[[Frame, Stripe, Block, U], T],
        finish: Callable[[Frame, Stripe, T], V],
    ) -> list[V]:
        """Return, for each stripe of the inputs, what `finish` makes of the sum of its `work` over the blocks.

        `prepare` gives what the stripes share of a block. The driver never holds the sums of all the stripes, though a
        worker holds them for its own blocks.
        """
        frame = self.frame
        stripes = frame.inputs.stripes
        if self._held is None:
            return self._by_stripe_on_workers(prepare, work, finish)
        blocks = on_threads(lambda block: (block, prepare(frame, block)), self._held)
        if len(stripes) < len(blocks):
            return [
                finish(frame, stripe, self._on_threads(lambda pair: work(frame, stripe, *pair), blocks))  # noqa: B023
                for stripe in stripes
            ]

        def of_stripe(stripe: Stripe) -> V:
            """Return what `finish` makes of one stripe's sum over all the blocks."""
            return finish(
                frame,
                stripe,
                reduce(_added, (work(frame, stripe, *pair) for pair in blocks)),
            )

        return on_threads(of_stripe, stripes)

    def _by_stripe_on_workers(
        self,
        prepare: Callable[[Frame, Block], U],
        work: Callable[[Frame, Stripe, Block, U], T],
        finish: Callable[[Frame, Stripe, T], V],
    ) -> list[V]:
        """Return the same as `by_stripe`, for blocks that are kept on the workers."""
        shared: Any = self._shared
        stripes = self.frame.inputs.stripes
        reducers = min(len(stripes), self._engine.cores)

        def parts(blocks: Iterator[Block]) -> Iterator[tuple[int, T]]:
            """Yield each stripe's number with its work on each block."""
            for block in blocks:
                prepared = prepare(shared.value, block)
                for at, stripe in enumerate(shared.value.inputs.stripes):
                    yield at, work(shared.value, stripe, block, prepared)

        def summed(parts: Iterator[tuple[int, T]]) -> dict[int, T]:
            """Return the sum of the parts of each stripe, by its number."""
            sums: dict[int, T] = {}
            for at, part in parts:
                sums[at] = _added(sums[at], part) if at in sums else part
            return sums

        def finished(frame: Frame, sums: dict[int, T]) -> list[tuple[int, V]]:
            """Return each stripe's number with what `finish` makes of its sum."""
            return [(at, finish(frame, frame.inputs.stripes[at], total)) for at, total in sums.items()]

        sums = self._kept.map_partitions(lambda blocks: summed(parts(blocks)).items())
        if len(stripes) == 1:
            return [finish(self.frame, stripes[0], sums.map(lambda part: part[1]).fold(_added))]
        shuffled = sums.map(lambda part: (part[0] % reducers, part)).shuffle(reducers)
        by_number = dict(shuffled.map_partitions(lambda parts: finished(shared.value, summed(parts))).collect())
        return [by_number[at] for at in range(len(stripes))]


def _moment(centre: float, power: int, frame: Frame, block: Block) -> float:
    """Return the block's weighted sum of a power of the target's distance from the centre."""
    return float(in_units(block.weights * (block.numbers - centre) ** power, frame.weight).sum())


def _added(one: Any, other: Any) -> Any:
    """Return the sum of two numbers or arrays, or of two lists or tuples of them part by part."""
    if isinstance(one, list | tuple):
        parts = [*map(_added, one, other)]
        return type(one)(*parts) if hasattr(one, "_fields") else type(one)(parts)
    return None if one is None else one + other
