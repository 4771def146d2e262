"""How many features `-k auto` keeps."""

import math

import numpy as np
from scipy.special import expit, logit, logsumexp

from fsspark.maths.arrays import Array, FloatArray
from fsspark.methods.additive.forward import ODDS, Forward

NEARLY_ALL = 0.99
"""The share of the gain that is kept."""
WORTH_KEEPING = 1 / 4
"""A feature that the rows are too few to judge is kept if, alone, it has this share of the selection's gain."""
EM_STEPS = 100


def is_useful(forward: Forward, at: int) -> bool:
    """Return whether the step at this place is confirmed, is of a feature that is confirmed alone, or probably helps.

    With m of p features confirmed, the prior odds of another are (m + 1) / (p - m), by Laplace's rule of succession.
    """
    step = forward.steps[at]
    confirmed = sum(earlier.evidence > forward.bar for earlier in forward.steps[:at])
    prior_odds = (confirmed + 1) / max(forward.tried - confirmed, 1)
    probably_helps = confirmed > 0 and step.evidence + math.log(prior_odds) > 0
    return probably_helps or bool(max(step.evidence, forward.first_offers.evidence[step.feature]) > forward.bar)


def how_many(forward: Forward, included: int, allowed: Array) -> int:
    """Return how many features give nearly all the gain of the useful steps, or more where the rows are few."""
    steps = forward.steps
    useful_steps = next((at for at in range(included, len(steps)) if not is_useful(forward, at)), len(steps))
    running_gain = np.cumsum([0.0, *(step.gain for step in steps[:useful_steps])])
    enough_steps = int(np.argmax(running_gain >= NEARLY_ALL * running_gain[-1]))
    evidence = forward.first_offers.evidence[allowed]
    would_matter = forward.first_offers.value[allowed] >= WORTH_KEEPING * running_gain[-1]
    is_unjudged = _probably_tell(evidence, forward.naming) & (evidence / 2 <= forward.bar) & would_matter
    return max(enough_steps, min(int(is_unjudged.sum()), int(forward.rows.frame.weight / 2)))


def _probably_tell(evidence: FloatArray, naming: float) -> Array:
    """Return which features more likely tell than not, by their log Bayes factors.

    None does, unless the mean factor is ODDS. The share that tell is then estimated from the factors themselves, which
    is empirical Bayes (Efron, Large-Scale Inference, 2010).
    """
    if not len(evidence) or logsumexp(evidence) - naming <= math.log(ODDS):
        return np.zeros(len(evidence), bool)
    share = 0.5
    for _ in range(EM_STEPS):
        share = float(expit(evidence + logit(share)).sum()) / (len(evidence) + 1)
    return np.asarray(evidence + logit(share) > 0)
