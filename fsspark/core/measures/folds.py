"""Folds and a held-out share, from the seed and each row's content."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fsspark.core.arrays import Array, flags, unpack
from fsspark.core.documents import Documents, digests, uniform

BUCKETS = 1 << 14
HELD_OUT = -1


def places(documents: Documents, keys: Array, seed: int) -> list[tuple[str, int]]:
    """Each row's stratum (its first label by name) and a random bucket. A group has one bucket, and no stratum."""
    if documents.groups is None:
        labels, offsets = unpack(documents.labels)
        names = labels.to_pylist()
        strata = [min(names[start:stop], default="") for start, stop in pairwise(offsets)]
    else:
        keys = np.where(flags(documents.groups.is_valid()), digests(documents.groups.to_pylist()), keys)
        strata = [""] * len(keys)
    return list(zip(strata, (uniform(keys, seed, "folds") * BUCKETS).astype(int).tolist(), strict=True))


@dataclass(frozen=True)
class Folds:
    """Cuts each stratum's buckets into runs of equal size. The buckets' counts add, so no one needs all the rows."""

    seed: int
    assigned: dict[tuple[str, int], int]

    @classmethod
    def deal(cls, census: Counter[tuple[str, int]], folds: int, holdout: float, seed: int, grouped: bool) -> "Folds":
        strata: dict[str, list[tuple[str, int]]] = {}
        for place in sorted(census):
            strata.setdefault(place[0], []).append(place)
        assigned: dict[tuple[str, int], int] = {}
        for turn, own in enumerate(strata.values()):
            sizes = np.ones(len(own)) if grouped else np.array([census[place] for place in own])
            middle = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
            fold = ((middle - holdout) / (1 - holdout) * folds).astype(int) + turn  # small strata start in turn
            assigned |= dict(zip(own, np.where(middle < holdout, HELD_OUT, fold % folds).tolist(), strict=True))
        return cls(seed, assigned)

    def of(self, documents: Documents) -> Array:
        return np.array(
            [self.assigned.get(place, 0) for place in places(documents, documents.keys(), self.seed)], np.int8
        )
