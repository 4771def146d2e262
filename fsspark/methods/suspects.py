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
    first = included + suspects
    leading = pick(features.among(first), Cut(k=min(most, len(first))))
    if most <= len(leading.features):
        return leading
    counted = cut.k is not None or cut.percent is not None
    others = features.without(suspects)
    rest = pick(others, Cut(k=most - len(leading.features) + len(included)) if counted else cut)
    scores = dict(zip(leading.features, leading.scores, strict=True)) | dict(
        zip(rest.features, rest.scores, strict=True)
    )
    return rest._replace(features=list(scores), scores=list(scores.values()))
