"""Reading the columns of weights and of times. Each is typed as any column is, by passes that read little else."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.weighing import Weighing, is_a_weight
from fsspark.errors import InputError
from fsspark.maths.arrays import FloatArray
from fsspark.table.calendars import Calendar
from fsspark.table.coding import Coding
from fsspark.table.column_types import (
    COMMA,
    POINT,
    UNIT,
    WordExamples,
    add_examples,
    coding_of,
    column_types,
    examples_in,
)
from fsspark.table.first_look import count_numbers, rules_of


def with_roles(corpus: Corpus) -> Corpus:
    """Return the corpus with its weighing and its calendar, where the options name those columns."""
    corpus = with_weighing(corpus)
    if (name := corpus.options.time_column) and corpus.calendar is None:
        corpus = corpus.kept()
        corpus = replace(corpus, calendar=_calendar(_only(corpus, name)))
    return corpus


def _only(corpus: Corpus, column: str) -> Corpus:
    """Return a corpus that reads this column as its content, without filters, so that each part is read alike."""
    return replace(corpus, options=replace(corpus.options, table=False, text_column=(column,)), filters=(), steps=())


class _Weights(NamedTuple):
    """What a pass finds in the column of weights."""

    examples: WordExamples
    largest: FloatArray
    """The largest weight when read with a decimal point, and when read with a comma."""
    counts: FloatArray
    """How many cells there are, how many are above 0, and how many have a fraction, under each of the two marks."""

    def plus(self, other: "_Weights") -> "_Weights":
        """Return what was found in the rows of both."""
        largest = np.maximum(self.largest, other.largest)
        return _Weights(add_examples(self.examples, other.examples), largest, self.counts + other.counts)


def with_weighing(corpus: Corpus) -> Corpus:
    """Return the corpus with what turns its weights into whole numbers, if it has weights. That takes a pass."""
    if (name := corpus.options.weight_column) is None or corpus.weighing:
        return corpus
    corpus = corpus.kept()
    rules = replace(rules_of(corpus.options), padded_numbers=True)
    readings = {mark: partial(Coding.raw, Coding(name, decimal=mark, missing=rules.missing)) for mark in ".,"}

    def look(batches: Iterator[Documents]) -> Iterator[_Weights]:
        """Yield what each batch's weights show, under both decimal marks."""
        for cells in (rows.weights for rows in batches):
            numbers = np.stack([read(cells) for read in readings.values()])
            numbers = np.where(is_a_weight(numbers), numbers, 0)
            counts = np.stack([numbers >= 0, numbers > 0, numbers % 1 > 0], axis=1).sum(axis=2)
            yield _Weights(examples_in(pa.table({name: cells}), rules), numbers.max(axis=1), counts)

    with journal.stage("Reading the weights"):
        summary = _only(corpus, name).scan(look).fold(_Weights.plus, _Weights({}, np.zeros(2), np.zeros((2, 3))))
    numbers = {
        bits: example for (_, bits), example in summary.examples.items() if bits & (POINT | COMMA) and not bits & UNIT
    }
    mark = rules.decimal or coding_of(name, numbers, rules).decimal
    cells, positive_cells, fractions = summary.counts[".,".index(mark)]
    if cells and not positive_cells:
        raise InputError(f"--weight-column {name!r} holds no number above 0. Name the right column.")
    largest_weight = float(summary.largest[".,".index(mark)]) or 1.0
    return replace(corpus, weighing=Weighing(readings[mark], largest_weight, int(positive_cells), whole=not fractions))


def _calendar(corpus: Corpus) -> Calendar | None:
    """Return the periods of the time column. An input without rows has none, and is refused as it is counted."""
    name = str(corpus.options.time_column)
    rules = replace(rules_of(corpus.options), padded_numbers=True)
    with journal.stage("Reading the times"):
        looks = corpus.scan(lambda batches: (examples_in(pa.table({name: rows.times}), rules) for rows in batches))
        coding = next(iter(column_types(looks.fold(add_examples, {}), rules)), None)
        if coding is None and not corpus.scan(lambda batches: map(len, batches)).fold(add, 0):
            return None
        if coding is None or coding.type == "category":
            raise InputError(f"--time-column {name!r} must hold dates or numbers. Correct it, or pass --date-format.")
        times = count_numbers(corpus, lambda rows: coding.raw(rows.times))
    assert times.highs is not None
    return Calendar.over(coding, np.union1d(times.values, times.highs))
