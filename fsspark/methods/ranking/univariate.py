"""Methods that judge features one at a time."""

from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked
from fsspark.text.terms import Terms


def by_column(column: str, data: Dataset, features: Features, cut: Cut, adjust: bool = False) -> Ranked:
    column = f"adjusted_{column}" if adjust else column
    return Ranked.of(lambda some, cut: some.top(column, cut), features, cut)


def in_turns(score: str, data: Dataset, features: Terms, cut: Cut) -> Ranked:
    return Ranked.of(lambda some, cut: some.round_robin(score, cut), features, cut)
