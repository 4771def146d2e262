"""Finding which of a corpus's labelled rows are independent: by their times, their subjects, and their copies.

A dealing is one way of putting rows that depend on each other into groups: by stretch of time, or by a key.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.design import Dealing, Design
from fsspark.data.documents import Documents
from fsspark.data.row_keys import keys_of_labels
from fsspark.engines.base import Blocks, Shared
from fsspark.maths.arrays import Array, Extents, splitmix64
from fsspark.maths.key_samples import KeySample
from fsspark.table.binning import between, even_cuts
from fsspark.table.coding import Coding, cells_for
from fsspark.table.first_look import count_numbers

GROUPS = 64
STRETCHES = 20
MANY_COPIES = 0.02
"""With fewer pairs of copies for each row than this, no test changes to speak of."""
SPARE_BITS = 4
Keys = Callable[[Documents], Array]


def design_of(corpus: Corpus, keys_of_copies: Keys | None) -> Design:
    """Return the design. `keys_of_copies` gives a row and its copies one key, where rows do not repeat by nature."""
    labelled_corpus = corpus.where(Documents.labelled)
    dealings = []
    if corpus.calendar is not None:
        dealings.append(_by_time(labelled_corpus, corpus.calendar.coding))
    if corpus.options.group_column is not None:
        dealings.append(by_keys(labelled_corpus.scan(iter), Documents.group_keys))
    elif keys_of_copies is not None:
        with journal.stage("Looking for copies"):
            dealing = by_keys(labelled_corpus.scan(iter), keys_of_copies)
        if dealing.others > MANY_COPIES:
            journal.note("Some rows are copies of others. Against chance, each set of copies counts once.")
            dealings.append(dealing)
    return Design(tuple(dealings))


def _by_time(corpus: Corpus, coding: Coding) -> Dealing:
    """Return the dealing into stretches of time of about equal size. The rows without a time are one more."""
    times = count_numbers(corpus, lambda rows: coding.raw(rows.times))
    assert times.counts is not None and times.highs is not None
    last_places = even_cuts(times.counts, Extents.whole(len(times.counts)), np.array([STRETCHES]))
    cuts = between(times.highs[last_places], times.values[last_places + 1])
    return Dealing(partial(_stretch, coding, cuts), len(cuts) + 2, len(cuts) + 1, in_time=True)


def _stretch(coding: Coding, cuts: tuple[float, ...], documents: Documents) -> Array:
    """Return the number of each row's stretch of time. A row without a time gets the last."""
    times = coding.raw(documents.times)
    return np.where(np.isnan(times), len(cuts) + 1, np.searchsorted(cuts, times))


def by_keys(documents: Blocks[Documents], key_of: Keys) -> Dealing:
    """Return the dealing of the rows by their keys."""

    def sampled(batch: Documents) -> KeySample:
        """Return the sample of a batch's keys, without the rows that are on their own."""
        keys = key_of(batch)
        return KeySample.of(keys[keys > 0])

    sample = documents.map(sampled).fold(KeySample.plus)
    return Dealing(key_of, GROUPS, len(np.unique(sample.keys % np.uint64(GROUPS))), others=sample.others)


def bits_of_a_unique_row(rows: int) -> float:
    """Return how many bits a row must hold, for no two of so many to be likely to agree by nature."""
    return 2 * math.log2(max(rows, 2)) + SPARE_BITS


def look_counted(corpus: Corpus, key_of: Keys, bits: float, rows: int) -> bool:
    """Return whether no row repeats, although among rows of so few bits some would, unless they had been counted."""
    labelled_rows = corpus.where(Documents.labelled).scan(iter)
    return rows**2 > 4 * 2**bits and not by_keys(labelled_rows, lambda rows: key_of(rows) + keys_of_labels(rows)).others


def keys_of_rows(codings: Shared[Sequence[Coding]], documents: Documents) -> Array:
    """Return a hash of each row's values in these columns, however a file spells those."""
    keys = np.zeros(len(documents), np.uint64)
    salts = splitmix64(np.arange(1, len(codings.value) + 1, dtype=np.uint64))
    for coding, cells, salt in zip(codings.value, cells_for(documents.content, codings.value), salts, strict=True):
        values = coding.raw(cells) if coding.words is None else coding.codes(cells).astype(np.float64)
        keys += splitmix64(np.where(np.isnan(values), np.inf, values).view(np.uint64) + salt)
    return keys
