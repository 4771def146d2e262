"""Whether a night's documents relate features to labels as the earlier ones did, and whether its classes are there.

Each measure is from 0 to 1. It is 0 for a difference that chance explains, and None for a night too small to tell.
A night is the labelled documents that are new since the last published run. A marker is a feature that was commoner in
one class than in the others, beyond chance.
"""

from collections.abc import Callable
from operator import sub
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, chdtrc, chdtri, expit, gammaincinv, logit

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero
from fsspark.maths.scores import Contingency, expected_information

FALSE_ALARM = 0.001
"""The chance that one test takes an honest night for a bad one."""

FEWEST = 8
"""Nothing that fewer documents than this share is surprising, since they may be of one thread or one incident."""

MANY = 30
"""A class with so many new documents is also judged alone."""


class Occurrences(NamedTuple):
    """Document counts of some features.

    `cells` counts the documents of each class that hold each feature, shape (features, classes). `df` is each feature's
    document frequency, `sizes` has the classes' sizes, and `n` is the number of documents.
    """

    cells: IntArray
    df: IntArray
    sizes: IntArray
    n: int

    @property
    def others(self) -> IntArray:
        """Return how many documents outside each class hold each feature, shape (features, classes)."""
        return self.df[:, None] - self.cells

    @property
    def inside(self) -> FloatArray:
        """Return the share of each class's documents that hold each feature, shape (features, classes)."""
        return divide_or_zero(self.cells, self.sizes)

    @property
    def outside(self) -> FloatArray:
        """Return the share of the documents outside each class that hold each feature, shape (features, classes)."""
        return divide_or_zero(self.others, self.n - self.sizes)

    @property
    def smoothed(self) -> tuple[FloatArray, FloatArray]:
        """Return the rates inside and outside each class, kept off 0 and 1 by Laplace's rule."""
        return (self.cells + 1) / (self.sizes + 2), (self.others + 1) / (self.n - self.sizes + 2)

    def divided(self, by: float) -> "Occurrences":
        """Return the counts of a sample that is so many times smaller."""
        if by == 1:
            return self
        cells, sizes = (np.rint(part / by).astype(np.int64) for part in (self.cells, self.sizes))
        n = max(int(sizes.sum()) + round((self.n - int(self.sizes.sum())) / by), int(sizes.max(initial=0)), 1)
        df = cells.sum(axis=1) + np.rint((self.df - self.cells.sum(axis=1)) / by).astype(np.int64)
        df = np.clip(df, cells.max(axis=1, initial=0), (cells + n - sizes).min(axis=1, initial=n))
        return Occurrences(cells, df, sizes, n)

    def without(self, classes: Array) -> "Occurrences":
        """Return the counts less the documents of the flagged classes.

        Where a document may have several classes, those cannot be told apart, and the counts are returned as they are.
        """
        if self.sizes.sum() > self.n:
            return self
        n = self.n - int(self.sizes @ classes)
        return Occurrences(self.cells * ~classes, self.df - self.cells @ classes, self.sizes * ~classes, n)


class Rise(NamedTuple):
    """A relation that is new, and the feature and the class that show it best."""

    amount: float
    feature: int
    category: int


def surplus(old: Occurrences, new: Occurrences, steady: Array) -> tuple[Occurrences, Occurrences] | None:
    """Return the old counts and what the new have beyond them, or None unless the old documents are among the new.

    Then the `steady` features are in about the usual share of the surplus, where two separate samples would differ by
    far more. The features whose counts do not fit are left out of both.
    """
    excess = Occurrences(*map(sub, new, old))
    fits = (
        ((excess.cells >= 0) & (excess.cells <= excess.sizes)).all(axis=1) & (excess.df >= 0) & (excess.df <= excess.n)
    )
    steady = steady & (old.df > 0) & (old.df < old.n)
    if excess.n <= 0 or (excess.sizes < 0).any() or not steady.any() or fits[steady].mean() < 0.9:
        return None
    rates = old.df[steady] / old.n
    if np.median((excess.df[steady] - excess.n * rates) ** 2 / (excess.n * rates * (1 - rates))) > 2:
        return None
    old_counts, added_counts = (
        counts._replace(cells=counts.cells * fits[:, None], df=counts.df * fits) for counts in (old, excess)
    )
    return old_counts, added_counts


def marker_weights(old: Occurrences, tried: int) -> FloatArray:
    """Return how surely each feature marks each class, shape (features, classes).

    A weight is 0 unless the relation was beyond chance among so many `tried` cells.
    """
    bits = expected_information(Contingency(old.cells, old.df[:, None], old.sizes, old.n))
    is_significant = 2 * old.n * np.log(2) * bits > chdtri(1, 0.01 / tried)
    return np.maximum(divide_or_zero(_cautious_rates(old) - old.outside, old.inside), 0) * is_significant


def _cautious_rates(old: Occurrences) -> FloatArray:
    """Return the rates inside each class less a standard error, since markers are chosen partly for their luck."""
    smoothed, _ = old.smoothed
    return np.maximum(old.inside - np.sqrt(smoothed * (1 - smoothed) / (old.sizes + 1)), 0)


def _outside_tonight(old: Occurrences, new: Occurrences) -> FloatArray:
    """Return the old rates outside each class, raised where tonight's other classes are more like it than usual."""

    def among_the_others(sizes: IntArray) -> FloatArray:
        """Return each feature's rate outside each class, if the classes had these sizes and their old rates."""
        return divide_or_zero((old.inside @ sizes)[:, None] - old.inside * sizes, sizes.sum() - sizes)

    return old.outside + np.maximum(among_the_others(new.sizes) - among_the_others(old.sizes), 0)


def lost(
    old: Occurrences, new: Occurrences, weights: FloatArray, variances: Callable[[FloatArray], FloatArray]
) -> float | None:
    """Return the share of the covariance of markers and classes that is gone, as when labels are shuffled.

    `variances(weights)` gives, for each class, the variance of the weighted sum of a new document's features. It is
    called only for a night so small that it matters how far the features go together.
    """
    share = divide_or_zero(new.sizes, new.n)
    inside = _cautious_rates(old)
    outside = _outside_tonight(old, new)
    pairs = new.sizes * (1 - share)
    expected = ((weights * (inside - outside)).sum(axis=0) * pairs).sum()
    if expected <= 0:
        return None
    covariance = (weights * (new.cells - new.df[:, None] * share)).sum()
    rates, other_rates = old.smoothed
    noise = weights**2 * pairs * ((1 - share) * rates * (1 - rates) + share * other_rates * (1 - other_rates))
    noise *= 1 + divide_or_zero(new.sizes, old.sizes)  # the earlier rates are estimates too
    floor = ((weights * outside).sum(axis=0) * pairs).sum()

    def least_by_chance(variance: float) -> float:
        """Return the least covariance that chance explains. A sum of counts has a short lower tail, like a gamma's."""
        mean = expected + floor
        return float(gammaincinv(mean**2 / variance, FALSE_ALARM) * variance / mean - floor)

    overlap = 1 + np.max(divide_or_zero(share, 1 - share), initial=0).clip(max=1)  # two classes mirror each other
    least_covariance = least_by_chance(
        overlap * (np.sqrt(noise).sum(axis=0) ** 2).sum()
    )  # as if all features were copies
    if least_covariance < 0.6 * expected:
        shares_holding = new.df / new.n
        observed_variances = variances(weights)
        inflation = np.maximum(
            divide_or_zero(observed_variances, (shares_holding * (1 - shares_holding)) @ weights**2), 1
        )
        least_covariance = least_by_chance(overlap * noise.sum(axis=0) @ inflation)
        if covariance >= least_covariance and least_covariance < 3 * np.sqrt(
            overlap * observed_variances @ pairs
        ):  # a shuffled night might pass too
            return None
    return float(np.clip(1 - covariance / expected, 0, 1)) if covariance < least_covariance else 0.0


def gained(old: Occurrences, new: Occurrences, features_each: float) -> Rise | None:
    """Return how far classes have gained features that are in all their new documents and no other, as in a leak.

    `features_each` is the number of features in a document, any of which its class might have shared by chance.
    """
    beyond_first = np.maximum(new.sizes - 1, 0)
    of_new_classes = new.sizes @ (old.sizes == 0)  # anything may tell the others from those
    is_judged = new.n - new.sizes - of_new_classes >= max(FEWEST, of_new_classes)
    is_judged &= (old.sizes > 0) & (beyond_first > 0) & (features_each * (old.sizes + 2.0) ** -beyond_first < 0.1)
    if beyond_first @ is_judged < FEWEST - 1 or not len(new.df):
        return None
    chances = features_each * bdtrc(np.maximum(new.cells, 1) - 2, beyond_first, _expected_rates(old, new))
    old_margins = np.maximum(old.inside - old.outside, 0)
    rises = np.maximum(new.inside - new.outside - old_margins, 0) * (chances < 0.1) * is_judged
    features = rises.argmax(axis=0)
    classes = np.arange(len(is_judged))
    rise = rises[features, classes]
    chance = np.where(rise > 0, np.maximum(chances[features, classes], 1e-300), 1.0)

    two_classes = np.count_nonzero(new.sizes) == 2  # what marks one of two classes gives away the other
    rises_alone = rise * (chance < FALSE_ALARM / 10) * (two_classes | ((new.sizes >= MANY) & (rise > 0.9)))
    is_surprising = chdtrc(2 * is_judged.sum(), -2 * np.log(chance).sum()) < FALSE_ALARM / 10  # Fisher's method
    entropy = beyond_first * is_judged * np.log(new.n / np.maximum(new.sizes, 1))
    mean = rise @ entropy / entropy.sum() * (is_surprising and not two_classes)
    best = int((rise * entropy).argmax() if mean > rises_alone.max() else rises_alone.argmax())
    return Rise(float(max(mean, rises_alone.max())), int(features[best]), best)


def _expected_rates(old: Occurrences, new: Occurrences) -> FloatArray:
    """Return the rates inside each class that keep the old odds ratio, since a feature may be commoner in all."""
    inside, outside = old.smoothed
    outside_tonight = np.maximum(new.outside, np.minimum(outside, (new.others + 2) / (new.n - new.sizes + 2)))
    return expit(logit(outside_tonight) + np.maximum(logit(inside) - logit(outside), 0))


def gained_names(old: Occurrences, new: Occurrences, in_name: Array) -> Rise | None:
    """Return how far documents have come to hold their own class's name. That shows even with one in each class.

    `in_name` says which features are words of each class's name.
    """
    classes = np.flatnonzero(in_name.any(axis=0) & (old.sizes > 0) & (new.sizes > 0) & (new.sizes < new.n))
    if (documents := int(new.sizes[classes].sum())) < FEWEST:
        return None
    words = np.where(in_name, old.inside, np.inf).argmin(axis=0)[classes]
    expected_counts = np.maximum(old.smoothed[0], new.outside)[words, classes] * new.sizes[classes]
    observed_counts = new.cells[words, classes]
    is_surprising = bdtrc(observed_counts.sum() - 1, documents, expected_counts.sum() / documents) < FALSE_ALARM / 10
    best = (observed_counts - expected_counts).argmax()
    rise = (
        divide_or_zero(observed_counts.sum() - expected_counts.sum(), documents - expected_counts.sum())
        if is_surprising
        else 0
    )
    return Rise(float(rise), int(words[best]), int(classes[best]))


def expected_sizes(shares: FloatArray, sizes: IntArray) -> FloatArray:
    """Return how many new documents each class should have, given its share of the old.

    A flood of one class does not raise what is expected of the others.
    """
    expected = shares * sizes.sum() / shares.sum()
    ratios = divide_or_zero(sizes, expected)[sizes > 0]
    return expected * min(float(np.median(ratios)), 1.0) if len(ratios) else expected


def absence_is_significant(expected: FloatArray) -> Array:
    """Return whether chance cannot explain the absence of each class, of which so many documents were expected.

    Classes come in bursts, so the count is negative binomial. One FALSE_ALARM is shared among all the classes.
    """
    chances = (1 + expected / 20) ** -20.0
    order = np.sort(chances)
    return np.cumsum(order)[np.searchsorted(order, chances, "right") - 1] < FALSE_ALARM
