"""Methods that judge features one at a time, from their counts alone."""

from fsspark.core.ranking.cutoffs import Cut
from fsspark.methods.dataset import Dataset, Features
from fsspark.methods.picks import Picks
from fsspark.spark.terms import Terms


def by_column(column: str, data: Dataset, features: Features, cut: Cut) -> Picks:
    return Picks.of(features.top(column, cut))


def round_robin(score: str, data: Dataset, terms: Terms, cut: Cut) -> Picks:
    return Picks.of(terms.round_robin(score, cut))
