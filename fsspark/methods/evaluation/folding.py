"""Dealing a corpus into folds, without gathering its rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.records import ReadLog
from fsspark.data.totals import Totals
from fsspark.errors import InputError
from fsspark.maths.arrays import Array
from fsspark.methods.evaluation.folds import HELD_OUT, Folds, Keys, Periods, mostly_repeats, places
from fsspark.table.binning import between
from fsspark.table.first_look import count_numbers

FoldsOf = Callable[[Documents], Array]


def constant(fold: int) -> FoldsOf:
    """Return a function that puts every document in this fold."""
    return lambda documents: np.full(len(documents), fold, np.int8)


@dataclass
class FoldCounts:
    """One pass over a corpus: what it holds, where its labelled rows fall for folds, and a digest of them."""

    totals: Totals = field(default_factory=Totals)
    log: ReadLog = field(default_factory=ReadLog)
    places: Counter[tuple[str, int]] = field(default_factory=Counter)
    digest: int = 0
    keys: Keys = Documents.keys

    @classmethod
    def of(cls, corpus: Corpus, keys_of: Keys = Documents.keys) -> "FoldCounts":
        """Return the counts of a corpus, from one pass. Rows that `keys_of` gives the same key share a fold."""
        seed = corpus.options.seed

        def count(batches: Iterator[Documents], log: ReadLog) -> list[FoldCounts]:
            """Return a list that holds the counts of one partition."""
            counts = cls()
            for batch in batches:
                labelled_rows = batch[batch.labelled()]
                keys = keys_of(labelled_rows)
                identities = labelled_rows.identities(keys)
                weights = np.uint64(1) if labelled_rows.weights is None else labelled_rows.weights.astype(np.uint64)
                digest = int((identities * weights).sum())
                counts.add(cls(Totals.of(batch), ReadLog(), Counter(places(labelled_rows, keys, seed)), digest))
            return [replace(counts, log=log)]

        with journal.stage("Dealing folds"):
            total = corpus.first_pass(lambda: corpus.logged_scan(count).fold(cls.add, cls()), lambda counts: counts.log)
        return replace(total, keys=keys_of)

    def add(self, other: "FoldCounts") -> "FoldCounts":
        """Add other counts to these, in place, and return these."""
        self.totals += other.totals
        self.digest = (self.digest + other.digest) % 2**64
        self.log.add(other.log)
        self.places.update(other.places)
        return self

    @property
    def multi_label(self) -> bool:
        """Whether any document has more than one label."""
        return self.totals.multi_label

    def folds(self, corpus: Corpus, count: int, holdout: float = 0.0) -> Folds | Periods:
        """Deal the rows into `count` folds and a held-out share: by time if they have times, and else at random."""
        options = corpus.options
        if options.time_column:
            return self._periods(corpus, count, holdout)
        grouped = options.group_column is not None
        if not grouped and (count > 1 or holdout) and mostly_repeats(self.places):
            grouped = True
            journal.warn(
                "Most rows repeat another. Identical rows share a fold, so the values are for combinations not seen in "
                "training. To spread the copies over folds, give a column of row ids to --group-column."
            )
        folds = Folds.deal(self.places, count, holdout, options.seed, grouped)
        if len(set(folds.assigned.values())) < count + (holdout > 0):
            raise _too_few("groups" if options.group_column else "distinct labelled rows", count, holdout)
        return replace(folds, keys=self.keys)

    def _periods(self, corpus: Corpus, count: int, holdout: float) -> Periods:
        """Return folds in time, in which the newest rows are held out.

        The rest are count + 1 periods of equal size, of which the oldest only trains.
        """
        assert corpus.calendar is not None
        coding = corpus.calendar.coding
        times = count_numbers(corpus.where(Documents.labelled), lambda rows: coding.raw(rows.times))
        assert times.counts is not None and times.highs is not None
        if undated_rows := self.totals.labelled - int(times.counts.sum()):
            raise InputError(
                f"{undated_rows:,} row(s) have no value in --time-column {coding.name!r}. "
                "Give them one, or remove them."
            )
        age = 1 - (np.cumsum(times.counts) - times.counts / 2) / times.counts.sum()
        period = np.where(age < holdout, HELD_OUT, ((age - holdout) / (1 - holdout) * (count + 1)).astype(int))
        last_places = np.flatnonzero(np.diff(period))
        if len(last_places) < count + (holdout > 0):
            raise _too_few("distinct times", count, holdout)
        return Periods(
            replace(coding, cuts=between(times.highs[last_places], times.values[last_places + 1])),
            tuple(period[[*last_places, -1]].tolist()),
            corpus.options.seed,
        )


def _too_few(what: str, count: int, holdout: float) -> InputError:
    """Return the error to raise when there are too few of something to fill the folds."""
    return InputError(f"There are too few {what} for {count} folds{' and --holdout' * (holdout > 0)}. Lower --folds.")
