"""What a method is, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.data.dataset import Dataset, Together
from fsspark.data.features import Features
from fsspark.maths.arrays import Array, top_positions
from fsspark.maths.cutoffs import Cut


class Ranked(NamedTuple):
    """Features, best first, and their scores. `more` sets further fields of the Selection."""

    features: Sequence[str]
    scores: Any
    more: Mapping[str, Any] = MappingProxyType({})
    together: Together | None = None

    @classmethod
    def of(cls, rank: Callable[[Any, Cut], pa.Table], features: Features, cut: Cut) -> "Ranked":
        """By a function that cuts a ranking of some features, with those that are included put first."""
        found = dict(zip(*rank(features, cut).select(["feature", "score"]).to_pydict().values(), strict=True))
        if first := features.included:
            theirs = rank(features.among(first), Cut(k=len(first))).select(["feature", "score"]).to_pydict()
            found = dict.fromkeys(first, 0.0) | dict(zip(*theirs.values(), strict=True)) | found
        names = list(found)[: max(cut.most(features.count), len(first))]
        return cls(names, [found[name] for name in names])


@dataclass(frozen=True)
class Method:
    pick: Callable[..., Ranked]
    """Takes a Dataset, its Features, a Cut, and each of `options` by keyword."""
    help: str
    """For --help, which lists the methods that have the same together."""
    score: str
    """What its score means, for the report."""
    options: tuple[str, ...] = ()
    """Its own, each declared by `setting`."""
    reads: tuple[str, ...] = ()
    """Which of the options for models and folds it reads."""
    kinds: tuple[str, ...] = ("terms", "tables")
    labels: bool = True
    documents: bool = True
    """Whether it reads the documents again, so that stored counts are not enough, and --candidates saves work."""
    nested: bool = True
    """Whether the first j features of a selection are the selection for k = j."""
    cuts: tuple[str, ...] = ("k", "percent", "threshold")
    knows_chance: bool = False
    """Whether it finds for itself where -k auto ends."""
    binning: str | None = None
    weighs_rows: bool = True
    """Whether it honours --weight-column."""

    @property
    def fits(self) -> bool:
        """Whether it fits a model."""
        return "classifier" in self.reads

    def takes(self, option: str) -> bool:
        return option in (*self.options, *self.reads) or (option == "candidates" and self.documents)

    def features(self, data: Dataset) -> Features:
        return data.features(self.labels, self.binning or ("quantile" if self.documents else "mdl"))


def best_of(scores: Array, cut: Cut, first: Sequence[int]) -> Array:
    """The positions that a cut keeps, after those that come first."""
    most = max(cut.most(len(scores)), len(first))
    order = top_positions(scores, most)
    order = order if cut.threshold is None else order[cut.clears(scores[order])]
    return np.array(list(dict.fromkeys([*first, *order.tolist()]))[:most], np.int64)
