"""What a method is, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark.data.dataset import Dataset, Together
from fsspark.data.features import Candidates, Features
from fsspark.maths.arrays import Array, top_positions
from fsspark.maths.cutoffs import Cut


class Ranked(NamedTuple):
    """Features, best first, and their scores. `more` sets further fields of the Selection."""

    features: Sequence[str]
    scores: Any
    more: Mapping[str, Any] = MappingProxyType({})
    together: Together | None = None

    @classmethod
    def of(cls, rank: Callable[[Any, Cut], pa.Table], features: Candidates, cut: Cut) -> "Ranked":
        """Return the features that `rank` keeps under the cut, with those that are included put first."""
        scores = dict(zip(*rank(features, cut).select(["feature", "score"]).to_pydict().values(), strict=True))
        if included := features.included:
            included_ranking = (
                rank(features.among(included), Cut(k=len(included))).select(["feature", "score"]).to_pydict()
            )
            scores = dict.fromkeys(included, 0.0) | dict(zip(*included_ranking.values(), strict=True)) | scores
        names = list(scores)[: max(cut.most(features.count), len(included))]
        return cls(names, [scores[name] for name in names])


@dataclass(frozen=True)
class Method:
    """An entry of the registry: a method's function, and what it needs and allows."""

    pick: Callable[..., Ranked]
    """Takes a Dataset, its Features, a Cut, and each of `options` by keyword."""
    help: str
    """Its heading in --help, which lists the methods with the same heading together."""
    score: str
    """What its score means, for the report."""
    options: tuple[str, ...] = ()
    """The names of the method's own options, each declared by `setting`."""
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
        """Return whether the method fits a model."""
        return "classifier" in self.reads

    def takes(self, option: str) -> bool:
        """Return whether the method reads an option that only some methods read."""
        return option in (*self.options, *self.reads) or (option == "candidates" and self.documents)

    def features(self, data: Dataset) -> Features:
        """Return the dataset's features, binned as this method needs them."""
        return data.features(self.labels, self.binning or ("quantile" if self.documents else "mdl"))


def best_of(scores: Array, cut: Cut, first: Sequence[int]) -> Array:
    """Return the positions in `first`, and then the positions of the best scores, as far as the cut keeps them."""
    most = max(cut.most(len(scores)), len(first))
    order = top_positions(scores, most)
    order = order if cut.threshold is None else order[cut.clears(scores[order])]
    return np.array(list(dict.fromkeys([*first, *order.tolist()]))[:most], np.int64)
