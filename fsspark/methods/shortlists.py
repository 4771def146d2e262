"""Exact shortlists: a method weighs the features with the highest bounds, and more until the rest cannot matter."""

from collections.abc import Callable

import numpy as np

from fsspark.data.features import Candidates
from fsspark.maths.arrays import rounded
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked
from fsspark.methods.space import Space, candidates_of

FIRST_SIZES = {"entropy": 9, "observed_entropy": 17, "ig": 1, "adjusted_ig": 15, "clear_ig": 15}
"""For each bound, the features to try first for each one that is wanted. The looser the bound, the more."""
SMALLEST = 2000
GROWTH = 3
MANY_DOCUMENTS = 50_000
"""From so many documents, a second attempt costs far more than a list that is half as long again."""
Attempt = Callable[[Space, Cut, float], Ranked | None]
"""Takes a shortlist, a cut with its k, and the highest bound outside. Gives None unless its result is proved."""


def widening(
    attempt: Attempt, features: Candidates, labels: bool, cut: Cut, bound: str | None, candidates: int | None
) -> Ranked:
    """Run the attempt on ever longer shortlists, until its result is proved to hold for all the features.

    `bound` names the score that orders the shortlist. With none, all the features are weighed at once.
    """
    features = candidates_of(features, labels, candidates)
    k = max(cut.most(features.count), len(features.included))
    cut = Cut(k=k, threshold=cut.threshold)
    size = FIRST_SIZES[bound] * k * (cut.threshold is None) + SMALLEST if bound else features.count
    if features.documents >= MANY_DOCUMENTS:
        size = size * 3 // 2
    failed_at = np.inf
    while True:
        names, ceiling = features.leading(bound, size) if bound and 2 * size < features.count else (None, -np.inf)
        if ceiling < failed_at:  # or else only ties have been added, and it would fail again
            space = Space.of(features, labels, names)
            failed_at = ceiling
            if (ranking := attempt(space, cut, ceiling)) is not None:
                return ranking._replace(more={**ranking.more, "details": {"weighed": len(space)}})
        size *= GROWTH


def beats(score: float, ceiling: float, cut: Cut) -> bool:
    """Return whether no feature scoring at most `ceiling` could take this one's place, or be kept where it is not."""
    return bool(ceiling == -np.inf or rounded(score) > rounded(ceiling) or not cut.clears(ceiling))
