"""Folds and a held-out share, from the seed and each row's content."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fsspark.data.documents import Documents, uniform
from fsspark.maths.arrays import Array, unpack
from fsspark.table.coding import Coding

BUCKETS = 1 << 14
HELD_OUT = -1
Keys = Callable[[Documents], Array]
"""A function that gives each row a key. Rows with the same key share a fold."""
GROUP_SHARES = 3
STRIDE = 1 << 10


def places(documents: Documents, keys: Array, seed: int) -> list[tuple[str, int]]:
    """Return each row's stratum (its first label by name) and a random bucket.

    A group has one bucket, and no stratum.
    """
    if documents.groups is None:
        labels, offsets = unpack(documents.labels)
        names = labels.to_pylist()
        strata = [min(names[start:stop], default="") for start, stop in pairwise(offsets)]
    else:
        keys = documents.group_keys(keys)
        strata = [""] * len(keys)
    return list(zip(strata, (uniform(keys, seed, "folds") * BUCKETS).astype(int).tolist(), strict=True))


def mostly_repeats(fold_counts: Counter[tuple[str, int]]) -> bool:
    """Return whether the rows fill under half the buckets that so many distinct rows would."""
    return len({bucket for _, bucket in fold_counts}) < BUCKETS * -np.expm1(-fold_counts.total() / BUCKETS) / 2


@dataclass(frozen=True)
class Folds:
    """Stratified folds, made by cutting each stratum's buckets into runs of equal size.

    The buckets' counts add, so no process needs all the rows.
    """

    seed: int
    assigned: dict[tuple[str, int], int]
    keys: Keys = Documents.keys

    @classmethod
    def deal(
        cls, fold_counts: Counter[tuple[str, int]], folds: int, holdout: float, seed: int, grouped: bool
    ) -> "Folds":
        """Assign each stratum's buckets to folds, or to the held-out share.

        Where `grouped`, a bucket stays whole whatever its rows' labels, and each fold gets as many buckets.
        """
        strata: dict[str, Counter[int]] = {}
        for (stratum, bucket), size in sorted(fold_counts.items()):
            strata.setdefault("" if grouped else stratum, Counter())[bucket] = 1 if grouped else size
        folds_by_stratum = {}
        for turn, (stratum, bucket_sizes) in enumerate(strata.items()):
            buckets, sizes = np.array(sorted(bucket_sizes.items())).T
            middle = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
            fold = ((middle - holdout) / (1 - holdout) * folds).astype(int)
            fold = (fold + turn * (len(sizes) < 2 * folds)) % folds  # small strata start in turn
            folds_by_stratum[stratum] = dict(
                zip(buckets.tolist(), np.where(middle < holdout, HELD_OUT, fold).tolist(), strict=True)
            )
        return cls(
            seed,
            {
                (stratum, bucket): folds_by_stratum["" if grouped else stratum][bucket]
                for stratum, bucket in fold_counts
            },
        )

    def of(self, documents: Documents) -> Array:
        """Return each document's fold, or HELD_OUT."""
        row_places = places(documents, self.keys(documents), self.seed)
        return np.array([self.assigned.get(place, 0) for place in row_places], np.int8)

    @staticmethod
    def trained(fold: int, documents: Documents) -> Array:
        """Return which of the documents, which have their `folds`, train for this one."""
        return ~tested(fold, documents)


@dataclass(frozen=True)
class Periods:
    """Folds in time. `folds` has the fold of each stretch between the coding's cuts.

    Where rows have subjects too, each fold tests on a third of those, and learns from the past of the others.
    """

    coding: Coding
    folds: tuple[int, ...]
    seed: int

    def of(self, documents: Documents) -> Array:
        """Return each row's period, plus STRIDE for each step from the share that it holds back to the row's own."""
        times = self.coding.raw(documents.times)
        periods = np.array(self.folds, np.int16)[np.searchsorted(self.coding.cuts or (), times)]
        if documents.groups is None:
            return periods
        shares = (uniform(documents.group_keys(), self.seed, "folds") * GROUP_SHARES).astype(np.int16)
        return np.where(periods == HELD_OUT, periods, periods + STRIDE * ((shares - periods) % GROUP_SHARES))

    @staticmethod
    def trained(fold: int, documents: Documents) -> Array:
        """Return which of the documents, which have their `folds`, train for this one."""
        folds = documents.folds
        return np.asarray(folds > fold) if documents.groups is None else trains_without_its_subjects(folds, fold)


def tested(fold: int, documents: Documents) -> Array:
    """Return which of the documents, which have their `folds`, are tested in this one."""
    return np.asarray((documents.folds == fold) & documents.labelled())


def trains_without_its_subjects(folds: Array, fold: int) -> Array:
    """Return which rows are older than a fold, and of other subjects than it tests, from what `Periods.of` gives."""
    steps, periods = np.divmod(folds.astype(np.int16), STRIDE)
    return np.asarray((periods > fold) & ((periods + steps - fold) % GROUP_SHARES != 0))
