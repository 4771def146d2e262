"""least-squares, mrmr, jmi and cmim: greedy selection on the sharded co-occurrence rows."""

from itertools import islice, takewhile

import numpy as np
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.core.arrays import Array, FloatArray, presence
from fsspark.core.ranking.cutoffs import Cut
from fsspark.core.ranking.greedy import Criterion, Informative, steps
from fsspark.core.ranking.least_squares import LeastSquares
from fsspark.errors import InputError
from fsspark.methods.dataset import Dataset, Features
from fsspark.methods.picks import Picks
from fsspark.methods.space import Space

MOST_AHEAD = 256


def _run(criterion: Criterion, space: Space, cut: Cut, ahead: float) -> Picks:
    k = cut.most(len(space))
    order = islice(steps(criterion, len(space), int(min(max(ahead, 1), MOST_AHEAD, 4 * k))), k)
    chosen, scores = [], []
    with journal.stage("Adding features"):
        for feature, score in takewhile(lambda step: cut.clears(step[1]), order):
            chosen.append(feature)
            scores.append(score)
            journal.advance(len(chosen), k, f"{len(chosen):,} of {k:,}")
    return Picks(space.named(np.array(chosen)), scores)


def informative(name: str, data: Dataset, features: Features, cut: Cut) -> Picks:
    space = Space.shortlisted(data, features, labels=True)
    with space.cooccurrence(data, observations=True) as counts:
        heaviest = (
            counts.reach.max() if name == "mrmr" else min(counts.work.max(), counts.reach.max() * len(space.categories))
        )
        ahead = 1 if counts.on_driver else data.options.budget / (24 * heaviest)
        return _run(Informative(name, counts.variables, counts.moments, counts.rows), space, cut, ahead)


def _log_frequency(counts: csr_matrix) -> csr_matrix:
    """1 + floor(log2 tf): sublinear, and whole, so that sums stay exact."""
    return csr_matrix((np.frexp(counts.data)[1].astype(np.int32), counts.indices, counts.indptr), counts.shape)


def least_squares(data: Dataset, features: Features, cut: Cut) -> Picks:
    space, options = Space.shortlisted(data, features, labels=True), data.options
    rows_in_budget = options.budget // (8 * len(space))
    if rows_in_budget < len(space.categories):
        raise InputError(
            f"least-squares holds {len(space):,} terms x {len(space.categories):,} categories on the driver, which is "
            f"over --memory {options.memory:g}. Raise it, or use --min-df or --candidates."
        )
    if options.term_frequency and data.kind == "sparse":
        raise InputError("--term-frequency applies to text and tokens, not to sparse features.")
    with space.cooccurrence(data, _log_frequency if options.term_frequency else presence) as counts:

        def combine(pivots: Array, mix: FloatArray) -> FloatArray:
            blocks = counts.map(np.arange(len(space)), lambda _, rows: rows.sorted_indices() @ mix, against=pivots)
            return np.concatenate(blocks).T

        k = cut.most(len(space))
        held = k if k <= rows_in_budget else max(rows_in_budget // 2, 1)
        if held < k:
            needed = 8 * k * len(space) // 2**20 + 1
            journal.note(f"The factor is over --memory, so it is worked in shards. --memory {needed} is much faster.")
        criterion = LeastSquares(
            counts.moments, counts.rows, combine, held=held, ridge=options.ridge, balance=options.balance
        )
        return _run(
            criterion, space, cut, min(rows_in_budget / 8, 48 if counts.on_driver and held == k else MOST_AHEAD)
        )
