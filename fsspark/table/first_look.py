"""A first pass over a table or a numeric target, which settles what the label is and the type of each column."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark import journal
from fsspark.data.checks import check_columns, check_records
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents, coalesced
from fsspark.data.labels import CATEGORIES, STRINGS
from fsspark.data.records import ReadLog
from fsspark.data.totals import MOST_CATEGORIES, Totals
from fsspark.errors import InputError, listing
from fsspark.maths.arrays import Extents, FloatArray
from fsspark.options import TableOptions
from fsspark.table.binning import between, quantile_cuts
from fsspark.table.column_types import (
    BLANK,
    COMMA,
    FRACTION,
    POINT,
    ColumnRules,
    WordExamples,
    add_examples,
    column_types,
    examples_in,
    signatures,
)
from fsspark.table.identifiers import seldom_repeat
from fsspark.table.numbers import FEW_VALUES
from fsspark.table.sentinels import sentinels_of
from fsspark.table.targets import FEW_CLASSES, Target, label_numbers, look_like_classes, may_number_classes
from fsspark.table.value_counts import ValueCounts, add_counts

LABEL = "label"
ROWS_FOR_A_GLANCE = 1000


def rules_of(options: TableOptions, categorical: Iterable[str] = ()) -> ColumnRules:
    """Return what the options say about reading and binning columns."""
    return ColumnRules(
        options.bins,
        options.decimal,
        options.missing,
        tuple(categorical),
        options.date_format,
        options.binning == "monotone",
        options.smallest_bin,
    )


@dataclass
class FirstLook:
    """What the first pass found: the classes, and examples of the ways in which labels and cells are spelt."""

    totals: Totals | None
    """The counts of the classes, or None where there are too many labels for them to be classes."""
    labels: WordExamples
    columns: WordExamples
    log: ReadLog
    rows: int = 0
    naming: set[str] = field(default_factory=set)
    """The columns that may be identifiers, by the first rows of some batch. No result depends on it."""

    @classmethod
    def of(cls, corpus: Corpus) -> "FirstLook":
        """Make the first pass over the corpus, check its records and its columns, and return what it found."""
        rules = rules_of(corpus.options)
        table = corpus.options.table

        def look(batches: Iterator[Documents], log: ReadLog) -> list[FirstLook]:
            """Return a list that holds what one partition shows."""
            result = cls(Totals(), {}, {}, ReadLog())
            for rows in coalesced(batches, 32 << 20):
                labels = pc.unique(rows.labels.flatten())
                totals = Totals.of(rows) if len(labels) <= MOST_CATEGORIES else None
                columns = examples_in(rows.content, rules) if table else {}
                of_labels = examples_in(pa.table({LABEL: labels}), rules)
                naming = _seldom_repeating(rows.content[:ROWS_FOR_A_GLANCE], columns) if table else set()
                result.add(cls(totals, of_labels, columns, ReadLog(), len(rows), naming))
            return [replace(result, log=log)]

        with journal.stage("Reading"):
            result = corpus.first_pass(
                lambda: corpus.logged_scan(look, floats=not table).fold(cls.add, cls(Totals(), {}, {}, ReadLog())),
                lambda result: result.log,
            )
        check_records(result.log, result.rows)
        check_columns(result.log, corpus.options, set(corpus.options.categorical) - result.names)
        return result

    @property
    def names(self) -> set[str]:
        """Return the names of the input's columns, and of the slots of a vector that was spread into columns."""
        return self.log.columns | {name for name, _ in self.columns}

    def add(self, other: "FirstLook") -> "FirstLook":
        """Add what another part showed to this, in place, and return this."""
        if (
            self.totals is None
            or other.totals is None
            or len({*self.totals.sizes, *other.totals.sizes}) > MOST_CATEGORIES
        ):
            self.totals = None
        else:
            self.totals += other.totals
        add_examples(self.labels, other.labels)
        add_examples(self.columns, other.columns)
        self.log.add(other.log)
        self.rows += other.rows
        self.naming |= other.naming
        return self


def _seldom_repeating(rows: pa.Table, examples: WordExamples) -> set[str]:
    """Return the columns of words or of whole numbers in which most of these rows have a value of their own."""

    def seldom_repeats(cells: pa.ChunkedArray) -> bool:
        """Return whether the cells are words or whole numbers, of which most are distinct."""
        if cells.null_count == len(cells) or (cells.type != pa.string() and (cells[0].as_py() or 0) % 1):
            return False
        return bool(seldom_repeat(len(cells.unique()), len(cells)))

    fractions = {name for name, bits in examples if bits & FRACTION}
    columns = zip(rows.column_names, rows.columns, strict=True)
    return {name for name, cells in columns if name not in fractions and seldom_repeats(cells)}


def numbers_in(labels: Iterable[str], rules: ColumnRules) -> FloatArray | None:
    """Return the distinct numbers that these labels spell, or None unless all are numbers."""
    words = pa.array(list(labels), pa.string())
    examples = examples_in(pa.table({LABEL: words}), rules)
    if not all(bits & (POINT | COMMA | BLANK) for _, bits in examples):
        return None
    [coding] = column_types(examples, rules)
    numbers = np.unique(coding.raw(words)) if coding.type == "number" else np.zeros(0)
    return numbers[~np.isnan(numbers)] if len(numbers) else None


def _count_classes(sizes: Counter[str], numbers: FloatArray, rules: ColumnRules) -> bool:
    """Return whether the labels' distinct `numbers` stand for classes, judging by how often each occurs."""
    words = pa.array(list(sizes))
    [coding] = column_types(examples_in(pa.table({LABEL: words}), rules), rules)
    rows = np.bincount(numbers.searchsorted(coding.raw(words)), list(sizes.values()))[: len(numbers)]
    return look_like_classes(numbers) and may_number_classes(numbers, rows)


def _declares_classes(corpus: Corpus, look: FirstLook) -> bool:
    """Return whether the source's types make the labels classes: categories, or digits that were kept as strings."""
    if CATEGORIES in look.log.label_types:
        return True
    has_blanks = "" in dict(corpus.labelling.form.aliases).values()  # which is why a reader would keep strings
    labels = look.totals.sizes if look.totals else [""]
    return STRINGS in look.log.label_types and not has_blanks and all(map(str.isdecimal, labels))


def _refuse_words_among_amounts(sizes: Counter[str], rules: ColumnRules) -> None:
    """Refuse labels that would be a numeric target, but for a few words in a few of the rows."""
    bits = signatures(pa.array(list(sizes)), rules)[0]
    words = list(compress(sizes, bits & (POINT | COMMA | BLANK) == 0))
    if not 0 < len(words) <= FEW_VALUES or 2 * sum(sizes[word] for word in words) > sizes.total():
        return
    amounts = Counter({label: size for label, size in sizes.items() if label not in words})
    numbers = numbers_in(amounts, rules)
    if numbers is not None and len(numbers) > FEW_CLASSES and not _count_classes(amounts, numbers, rules):
        raise _words_among_amounts(words)


def _words_among_amounts(words: list[str]) -> InputError:
    """Return the error to raise for these words among labels that are otherwise amounts."""
    return InputError(
        f"The labels are amounts, but some are words: {listing(word[:60] for word in sorted(words))}. Name those with "
        "--unlabelled or, if every label is a class, pass --target classes."
    )


def _warn_of_sentinels(sentinels: tuple[float, ...], kept: bool) -> None:
    """Warn of labels such as -999 that lie far from the others, and say whether their rows were `kept`."""
    codes = " and ".join(f"{code:g}" for code in sentinels)
    if kept:
        journal.warn(f"Labels of {codes} lie far from all the others. If they mean none, name them with --unlabelled.")
    else:
        journal.warn(
            f"Labels of {codes} repeat and lie far from all the others, so their rows are taken to have no label. "
            "To keep them, pass --target numeric."
        )


def with_target(corpus: Corpus, look: FirstLook) -> Corpus:
    """Return the corpus with a numeric target if it has one, by the option or by its labels.

    The totals of `look` are then replaced by the totals of the target's bins.
    """
    options = corpus.options
    rules = rules_of(corpus.options)
    if options.target == "classes" or corpus.target is not None or (look.totals and not look.totals.labelled):
        return corpus
    if options.target is None and _declares_classes(corpus, look):
        return corpus
    if options.target is None and look.totals is not None:
        totals = look.totals
        has_many_single_labels = len(totals.sizes) > FEW_CLASSES and totals.sizes.total() == totals.labelled
        numbers = numbers_in(totals.sizes, rules) if has_many_single_labels else None
        if has_many_single_labels and numbers is None:
            _refuse_words_among_amounts(totals.sizes, rules)
        if numbers is None or len(numbers) <= FEW_CLASSES:
            return corpus
        is_named_as_a_class = bool(look.log.label_columns & {"class", "category"})
        if (is_named_as_a_class and look_like_classes(numbers)) or _count_classes(totals.sizes, numbers, rules):
            journal.warn(
                f"The label's {len(numbers):,} whole numbers are taken as classes. If they are amounts, "
                "pass --target numeric."
            )
            return corpus
    [coding] = column_types(look.labels, rules)
    if coding.type == "category" and all(bits & (POINT | COMMA | BLANK) for _, bits in look.labels):
        [coding] = column_types(look.labels, replace(rules, padded_numbers=True))
    if coding.type == "category":
        words = [
            (bool(bits & (POINT | COMMA)), example.word)
            for (_, bits), example in look.labels.items()
            if not bits & BLANK
        ]
        _, odd_word = min(words, default=(False, ""))
        if options.target is None and any(bits & FRACTION for _, bits in look.labels):
            raise _words_among_amounts([odd_word])
        if options.target is None:
            return corpus
        raise InputError(
            f"--target numeric needs labels that are numbers, but one is {odd_word[:60]!r}. Correct it, "
            "or name it with --unlabelled."
        )
    if options.target is None:
        journal.note("The label is taken as a number to predict. If its values are classes, pass --target classes.")
    label_counts = count_numbers(corpus, lambda rows: label_numbers(rows, coding))
    assert label_counts.highs is not None
    assert label_counts.counts is not None
    if coding.type == "number" and (
        sentinels := sentinels_of(label_counts.values, label_counts.highs, label_counts.counts)
    ):
        _warn_of_sentinels(sentinels, kept=options.target is not None)
        if options.target is None:
            coding = replace(coding, sentinels=sentinels)
            label_counts = count_numbers(corpus, lambda rows: label_numbers(rows, coding))
    assert label_counts.highs is not None
    if (coding := coding.with_finite_ends(label_counts.values, label_counts.highs)).finite:
        journal.warn(
            "Some labels are infinite. They are taken as the least or the greatest of the others. "
            "If they are unknown, as after a division by zero, name them with --unlabelled."
        )
        label_counts = count_numbers(corpus, lambda rows: label_numbers(rows, coding))
    assert label_counts.counts is not None and label_counts.highs is not None
    last_places = np.arange(len(label_counts.counts) - 1)
    if len(label_counts.counts) > options.bins:
        last_places = quantile_cuts(
            label_counts.counts, Extents.whole(len(label_counts.counts)), np.array([options.bins])
        )
    target = Target(
        replace(coding, cuts=between(label_counts.highs[last_places], label_counts.values[last_places + 1])),
        float(label_counts.values[0]),
        float(label_counts.highs[-1]),
    )
    sizes = Counter(
        dict(
            zip(target.bins, np.add.reduceat(label_counts.counts, np.append(0, last_places + 1)).tolist(), strict=True)
        )
    )
    look.totals = Totals(sizes.total(), look.rows - sizes.total(), sizes)
    corpus = replace(corpus, target=target)
    if corpus.weighing:
        look.totals = corpus.scan(partial(map, Totals.of)).fold(Totals.__add__)
    return corpus


def count_numbers(corpus: Corpus, numbers_in: Callable[[Documents], FloatArray]) -> ValueCounts:
    """Return the counts of the values of one number for each row, without those that are missing."""

    def count(batches: Iterator[Documents]) -> Iterator[ValueCounts]:
        for numbers in map(numbers_in, batches):
            if len(numbers := numbers[~np.isnan(numbers)]):
                yield add_counts(
                    [ValueCounts.of(numbers[None], np.zeros(len(numbers), np.int32), np.zeros(len(numbers), np.uint64))]
                )

    value_counts = corpus.scan(count).fold(lambda *pair: add_counts(pair))
    return value_counts._replace(highs=value_counts.values) if value_counts.highs is None else value_counts
