"""Methods that judge features one at a time."""

from fsspark.data.dataset import Dataset
from fsspark.data.features import Candidates
from fsspark.errors import InputError
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked
from fsspark.text.terms import Terms


def by_column(column: str, data: Dataset, features: Candidates, cut: Cut, adjust: bool = False) -> Ranked:
    """Rank the features by a column of scores.parquet or, with `adjust`, by its form adjusted for chance."""
    column = f"adjusted_{column}" if adjust else column
    return Ranked.of(lambda view, cut: view.top(column, cut), features, cut)


def information_value(data: Dataset, features: Candidates, cut: Cut) -> Ranked:
    """Rank the columns by their information value, which needs a label of two classes."""
    if data.numeric or len(data.totals.sizes) != 2:
        fault = "is a number" if data.numeric else f"has {len(data.totals.sizes):,}"
        raise InputError(f"iv needs two classes, and the label {fault}. Use -m ig.")
    return by_column("iv", data, features, cut)


def in_turns(score: str, data: Dataset, features: Terms, cut: Cut) -> Ranked:
    """Rank terms by letting the categories take turns, each with its best term by the score."""
    return Ranked.of(lambda view, cut: view.round_robin(score, cut), features, cut)
