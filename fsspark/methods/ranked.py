"""What a method returns."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.data.features import Features
from fsspark.maths.arrays import Array, top_positions
from fsspark.maths.cutoffs import Cut


class Ranked(NamedTuple):
    """Features, best first, and their scores. `more` sets further fields of the Selection."""

    features: Sequence[str]
    scores: Any
    more: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def of(cls, rank: Callable[[Any, Cut], pa.Table], features: Features, cut: Cut) -> "Ranked":
        """By a function that cuts a ranking of some features, with those that are included put first."""
        found = dict(zip(*rank(features, cut).select(["feature", "score"]).to_pydict().values(), strict=True))
        if first := features.included:
            theirs = rank(features.among(first), Cut(k=len(first))).select(["feature", "score"]).to_pydict()
            found = dict.fromkeys(first, 0.0) | dict(zip(*theirs.values(), strict=True)) | found
        names = list(found)[: max(cut.most(features.count), len(first))]
        return cls(names, [found[name] for name in names])


def best_of(scores: Array, cut: Cut, first: Sequence[int]) -> Array:
    """The positions that a cut keeps, after those that come first."""
    most = max(cut.most(len(scores)), len(first))
    order = top_positions(scores, most)
    order = order if cut.threshold is None else order[cut.clears(scores[order])]
    return np.array(list(dict.fromkeys([*first, *order.tolist()]))[:most], np.int64)
