"""Keeping a suspected leak from changing what a method makes of the other features."""

from collections.abc import Callable, Sequence

from fsspark.data.features import Features
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked


def beside_suspects(
    pick: Callable[[Features, Cut], Ranked], features: Features, cut: Cut, leaks: Sequence[str]
) -> Ranked:
    """Return the included features, then the suspected leaks, and then what would be picked without the leaks."""
    included = list(features.included)
    names = features.among(leaks).top("df", Cut())["feature"].to_pylist() if leaks else []
    suspects = [name for name in names if name not in included]
    if not 0 < len(suspects) < features.count - len(included):
        return pick(features, cut)
    most = max(cut.most(features.count), len(included))
    first_names = included + suspects
    first_ranking = pick(features.among(first_names), Cut(k=min(most, len(first_names))))
    if most <= len(first_ranking.features):
        return first_ranking
    has_a_size = cut.k is not None or cut.percent is not None
    others = features.without(suspects)
    other_ranking = pick(others, Cut(k=most - len(first_ranking.features) + len(included)) if has_a_size else cut)
    scores = dict(zip(first_ranking.features, first_ranking.scores, strict=True)) | dict(
        zip(other_ranking.features, other_ranking.scores, strict=True)
    )
    return other_ranking._replace(features=list(scores), scores=list(scores.values()))
