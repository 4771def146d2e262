"""The evidence for a term from how the label changes between stretches of time.

Levels of persistent series agree by luck, and their changes do not (Granger and Newbold, J. Econometrics 1974). So the
changes of the mean residual are regressed on the changes in the term's cells, under Zellner's g-prior. For a
line, those are the changes in the mean of the number itself, since ranks would stretch the changes where it is dense.

A question is one yes-or-no fork among the classes, and a cell is one value or bin of an input.
"""

import numpy as np
from scipy.special import logsumexp

from fsspark.maths.arrays import FloatArray, IntArray, divide_or_zero
from fsspark.methods.additive.evidence import SCALES, Evidence, if_tried
from fsspark.methods.additive.inputs import Inputs
from fsspark.methods.additive.model import Shape

G = 4.0 ** np.arange(1, 5)
"""The values that the prior's g may have."""


def with_changes(
    within: dict[Shape, Evidence], inputs: Inputs, variances: FloatArray, means: FloatArray
) -> dict[Shape, Evidence]:
    """Return the evidence `within` stretches, with that of the changes added to each input's best shape.

    Where the changes have any evidence, the prior's scale may rise too. `variances` has the shape (questions,
    stretches, cells), and `means`, which are the mean residuals, the shape (questions, stretches).
    """
    log_factors, spreads = np.zeros((2, len(within), len(means), len(inputs)))
    for number, (of_cells, stretch_means) in enumerate(zip(variances, means, strict=True)):
        sizes = of_cells[:, : inputs.offsets[1]].sum(axis=1)
        shares = np.diff(of_cells[sizes > 0] / sizes[sizes > 0, None], axis=0)
        designs = {
            "line": (inputs.whole.by_term(shares * inputs.amounts), np.arange(len(inputs) + 1)),
            "steps": (inputs.values.by_parent(shares), inputs.values.terms),
            "values": (shares, inputs.offsets),
        }
        for at, shape in enumerate(within):
            log_factors[at, number], spreads[at, number] = _regressed(
                np.diff(stretch_means[sizes > 0]), *designs[shape]
            )
    is_best = log_factors.argmax(axis=0) == np.arange(len(within))[:, None, None]
    added_factors = is_best * if_tried(log_factors, len(within) * len(means))
    scales = SCALES[SCALES.searchsorted(spreads).clip(max=len(SCALES) - 1)]
    return {
        shape: evidence._replace(
            log_factor=evidence.log_factor + added_factor,
            fit=evidence.fit + added_factor,
            scale=np.where(added_factor > 0, np.maximum(evidence.scale, scale), evidence.scale),
        )
        for (shape, evidence), added_factor, scale in zip(within.items(), added_factors, scales, strict=True)
    }


def _regressed(changes: FloatArray, columns: FloatArray, offsets: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the log Bayes factor, and the coefficients' root mean square, of a regression on each run of columns.

    A run lies between two offsets. Both results are 0 for a run with as many columns as there are degrees of freedom. A
    steady trend is no evidence, so the changes are centred.
    """
    freedom = len(changes) - 1
    widths = np.diff(offsets)
    log_factors, spreads = np.zeros((2, len(widths)))
    for width in np.unique(widths[widths < freedom]).tolist():
        runs = np.flatnonzero(widths == width)
        design = (columns - columns.mean(axis=0))[:, offsets[runs, None] + np.arange(width)].transpose(1, 0, 2)
        directions, lengths, _ = np.linalg.svd(design, full_matrices=False)
        lengths = lengths * (lengths > 1e-6)
        projections = (changes @ directions) * (lengths > 0)
        unexplained_share = 1 - np.minimum(
            divide_or_zero(np.square(projections).sum(axis=1), changes.var() * len(changes)), 1
        )
        rank = np.count_nonzero(lengths, axis=1)
        by_g = (freedom - rank) * np.log1p(G[:, None]) - freedom * np.log1p(G[:, None] * unexplained_share)
        log_factors[runs] = logsumexp(by_g / 2, axis=0) - np.log(len(G))
        spreads[runs] = np.sqrt(np.square(divide_or_zero(projections, lengths)).mean(axis=1))
    return log_factors, spreads
