"""What a fitted model makes of each feature: by its own weights, by shuffling the feature, or against shadows.

Here `measure` is a `Wrapped`, which fits and judges the model. A shadow is a shuffled copy of a feature.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import binom
from sklearn.base import clone

from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray
from fsspark.methods.evaluation.confusion import LOWER_IS_BETTER
from fsspark.methods.evaluation.rows import Rows
from fsspark.methods.models.wrapped import Wrapped

SHUFFLES = 5
BORUTA_LEVEL = 0.05
CONFIRMED = "confirmed"
TENTATIVE = "tentative"
REJECTED = "rejected"


def importances(measure: Wrapped, rows: Rows, subset: Array) -> FloatArray:
    """Fit a model to all the rows, and return its importances or squared weights, summed for each feature."""
    model = measure.fit(measure.design(rows.values, subset), subset, rows, np.ones(len(rows.folds), bool))
    while hasattr(model, "steps"):
        model = model[-1]
    total = 0.0
    for part in model.estimators_ if measure.multi_label else [model]:
        if hasattr(part, "coef_"):
            total += (np.atleast_2d(part.coef_) ** 2).sum(axis=0)
        elif hasattr(part, "feature_importances_"):
            total += part.feature_importances_
    if np.isscalar(total):
        raise InputError("This model has no weights or importances. Use --model linear or forest, or -m permutation.")
    return np.add.reduceat(total, measure.offsets(subset)[:-1])


def losses(measure: Wrapped, rows: Rows, model: Any, fold: int, features: Array, seed: int) -> FloatArray:
    """Return how much worse the fold's metric is, on average, when each of these features is shuffled."""
    all_features = np.arange(rows.values.shape[1])
    design = measure.design(rows.values[rows.folds == fold], all_features)
    offsets = measure.offsets(all_features)

    def value() -> float:
        """Return the fold's metric for the design matrix as it is now."""
        return measure.values(measure.judge(model, design, rows, fold))[0] * measure.folds

    intact_value = value()
    drops = np.zeros(len(features))
    for at, feature in enumerate(features):
        columns = slice(*offsets[feature : feature + 2])
        random = np.random.default_rng([seed, fold, feature])
        intact_columns = design[:, columns].copy()
        for _ in range(SHUFFLES):
            design[:, columns] = random.permutation(intact_columns)
            drops[at] += (intact_value - value()) / SHUFFLES
        design[:, columns] = intact_columns
    return -drops if measure.names[0] in LOWER_IS_BETTER else drops


def against_shadows(measure: Wrapped, rows: Rows, subset: Array, seed: Sequence[int]) -> tuple[Array, FloatArray]:
    """Return which features beat every shuffled copy, and their importances.

    This is one round of Boruta (Kursa and Rudnicki, 2010).
    """
    of_features, of_shadows = _beside_shadows(measure, rows, subset, np.tile(subset, -(-5 // len(subset))), seed)
    return of_features > of_shadows.max(), of_features


def unbiased_importances(measure: Wrapped, rows: Rows, subset: Array, seed: int) -> FloatArray:
    """Return each feature's squared weights or, for trees, its importance less the importance of its shadow.

    Trees favour a feature that offers many splits, and favour its copy as much. The difference is the actual impurity
    reduction of Nembrini, König and Wright (Bioinformatics, 2018).
    """
    if not hasattr(type(measure.model), "feature_importances_"):
        return importances(measure, rows, subset)
    of_features, of_shadows = _beside_shadows(measure, rows, subset, subset, [seed, len(subset)])
    return of_features - of_shadows


def _beside_shadows(
    measure: Wrapped, rows: Rows, subset: Array, copied: Array, seed: Sequence[int]
) -> tuple[FloatArray, FloatArray]:
    """Return the importances of the subset, and of a shuffled copy of each of the `copied`, in one model."""
    random = np.random.default_rng(seed)
    values = np.hstack([rows.values[:, subset], random.permuted(rows.values[:, copied], axis=0)])
    model = clone(measure.model)
    model.set_params(
        **{name: int(random.integers(2**31)) for name in model.get_params() if name.endswith("random_state")}
    )
    assert measure.slots is not None
    sizes = tuple(np.take(measure.slots.sizes, np.append(subset, copied)).tolist())
    with_shadows = replace(measure, model=model, slots=replace(measure.slots, sizes=sizes))
    weights = importances(with_shadows, rows._replace(values=values), np.arange(values.shape[1]))
    return weights[: len(subset)], weights[len(subset) :]


def verdicts(hits: Array, rounds: int) -> Array:
    """Return each feature's verdict from its hits, by a binomial test on each side with Bonferroni's correction."""
    level = BORUTA_LEVEL / len(hits)
    return np.select(
        [binom.sf(hits - 1, rounds, 0.5) < level, binom.cdf(hits, rounds, 0.5) < level],
        [CONFIRMED, REJECTED],
        TENTATIVE,
    )


def decidable(hits: Array, rounds: int, last: int) -> Array:
    """Return which features would have a verdict by the last round, if they won or lost every round that is left."""
    can_be_decided: Array = (verdicts(hits + last - rounds, last) == CONFIRMED) | (verdicts(hits, last) == REJECTED)
    return can_be_decided
