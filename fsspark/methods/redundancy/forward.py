"""least-squares, rebuild, mrmr, jmi and cmim: greedy selection on the sharded co-occurrence rows.

A space is a shortlist of features, numbered in name order. An attempt ranks one space, and gives None if a feature
outside it could matter.
"""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.documents import unit_of_amounts
from fsspark.data.effects import design_effects
from fsspark.data.encoder import Weigh
from fsspark.data.features import Candidates, Features
from fsspark.engines.machine import usable_cores
from fsspark.engines.pool import on_threads
from fsspark.errors import InputError
from fsspark.maths.arrays import presence
from fsspark.maths.cutoffs import Cut
from fsspark.maths.pair_kernel import PairKernel
from fsspark.methods.method import Ranked
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.redundancy.greedy import Informative, Pick, steps, still_above
from fsspark.methods.redundancy.least_squares import LeastSquares
from fsspark.methods.redundancy.linear_columns import model_of_columns, model_of_themselves
from fsspark.methods.redundancy.products import products_of
from fsspark.methods.shortlists import beats, widening
from fsspark.methods.space import Space
from fsspark.process_settings import ONE_BLAS_THREAD

MOST_AHEAD = 256
AHEAD_ON_A_CORE = 16


def added(
    order: Iterator[Pick],
    space: Space,
    cut: Cut,
    counts: Cooccurrence | None = None,
    ceiling: Callable[[], float] = lambda: -np.inf,
) -> Ranked | None:
    """Return the steps that a cut keeps, or None if a feature outside, which scores at most `ceiling`, could matter."""
    chosen_features: list[int] = []
    k = cut.k or len(space)
    scores = []
    with journal.stage("Adding features"), ONE_BLAS_THREAD:
        for feature, score in chain(order, [(-1, -np.inf)]):
            if len(chosen_features) >= len(space.included):
                if not beats(score, ceiling(), cut):
                    return None
                if not cut.clears(score):
                    break
            chosen_features.append(feature)
            scores.append(score)
            journal.advance(len(chosen_features), k, f"{len(chosen_features):,} of {k:,}")
            if len(chosen_features) == k:
                break
    return Ranked(space.named(np.array(chosen_features)), scores, together=space.together(counts) if counts else None)


def informative(name: str, data: Dataset, features: Candidates, cut: Cut, adjust: bool) -> Ranked:
    """Select greedily by mrmr, jmi or cmim.

    The shortlist has these bounds: mrmr is at most I(X; Y), unless it is adjusted, and what X adds to a chosen feature
    is at most H(X).
    """
    options = data.options

    def attempt(space: Space, cut: Cut, bound: float) -> Ranked | None:
        """Return the greedy ranking of one shortlist, or None if a feature outside it could matter."""
        counts = all_counts = space.cooccurrence(data.corpus, options.budget, observations=True)
        designs = np.ones(len(space))
        if adjust:
            designs = design_effects(data.corpus, data.design, space.encoder, space.totals).inflation
        live_features = np.arange(len(space))

        def criterion_of(counts: Cooccurrence, kernel: PairKernel | None) -> Informative:
            """Return the criterion over the features that are still live."""
            live_designs = designs[live_features]
            return Informative(
                name, counts.variables, counts.moments, counts.rows, kernel, adjust, live_designs, on_threads
            )

        if name == "cmim" and bound > -np.inf:  # its scores only fall
            live_features = still_above(bound, criterion_of(all_counts, None), space.included)
            counts = all_counts.among(live_features)
        kernel = None if adjust else _kernel(counts, cut, options.budget)
        fetched_ahead = int(np.clip(_ahead(name, data, counts, kernel), 1, min(MOST_AHEAD, 4 * cut.most(len(space)))))
        criterion = criterion_of(counts, kernel)
        order = steps(criterion, len(live_features), fetched_ahead, live_features.searchsorted(space.included).tolist())
        return added(
            ((int(live_features[at]), score) for at, score in order),
            space,
            cut,
            all_counts,
            lambda: criterion.ceiling(bound),
        )

    bound = "observed_entropy" if name != "mrmr" else None if adjust else "ig"
    return widening(attempt, features, labels=True, cut=cut, bound=bound, candidates=options.candidates)


def _ahead(name: str, data: Dataset, counts: Cooccurrence, kernel: PairKernel | None) -> float:
    """Return how many features' rows to fetch at a time."""
    budget = data.options.budget
    largest_row = counts.reach.max()
    if counts.whole:
        return min(AHEAD_ON_A_CORE * usable_cores(), budget / (256 * len(counts.variables))) if kernel else 1
    largest_row = largest_row if name == "mrmr" else min(counts.work.max(), largest_row * len(counts.moments.sizes))
    return float(min(budget, data.engine.largest_result) / (24 * largest_row))


def _kernel(counts: Cooccurrence, cut: Cut, budget: int) -> PairKernel | None:
    """Return the compiled kernel, or None. It needs a row for each feature of several columns, so they must be few."""
    variables = counts.variables
    wide_features = len(counts.variables.wide)
    are_few = wide_features < cut.most(len(variables)) and 8 * wide_features * len(variables) <= budget / 4
    return counts.whole.kernel if counts.whole and variables.implied and are_few else None


def _log_frequency(counts: csr_matrix) -> csr_matrix:
    """Return 1 + floor(log2 tf) for each count. That is sublinear, and whole, so that sums stay exact."""
    return csr_matrix((np.frexp(counts.data)[1].astype(np.int32), counts.indices, counts.indptr), counts.shape)


def least_squares(
    data: Dataset, features: Features, cut: Cut, ridge: float, balance: float, term_frequency: bool
) -> Ranked:
    """Select greedily by the sum of squares of the label that a feature explains beyond those already chosen."""
    if term_frequency and not features.frequencies:
        raise InputError("--term-frequency applies to text and tokens, not to sparse features or columns. Drop it.")

    def attempt(space: Space, cut: Cut, _: float) -> Ranked | None:
        if not space.encoder.implied:  # a table without terms, whose features are groups of columns
            criterion = model_of_columns(data, features, space, ridge, balance)
            return added(steps(criterion, len(space), 1, space.included), space, cut)
        return _of_terms(data, space, _log_frequency if term_frequency else presence, cut, ridge, balance)

    return widening(attempt, features, labels=True, cut=cut, bound=None, candidates=data.options.candidates)


def unit_of(data: Dataset) -> float | None:
    """Return the unit of a numeric target in the labels of a `numeric` co-occurrence, or None for classes."""
    return unit_of_amounts(data.corpus.target, bool(data.corpus.weighing)) if data.corpus.target else None


def _of_terms(data: Dataset, space: Space, weigh: Weigh, cut: Cut, ridge: float, balance: float) -> Ranked | None:
    """Run least-squares on the co-occurrence of terms, and of any columns beside them. Refuse what cannot fit."""
    options = data.options
    widths = np.diff(space.encoder.offsets)
    if 8 * len(space) * len(space.categories) > options.budget:
        raise InputError(
            f"least-squares holds {len(space):,} terms x {len(space.categories):,} categories on the driver, which is "
            f"over --memory {options.memory:g}. Raise it, or use --min-df or --candidates."
        )
    indicators = int(widths[widths > 1].sum())
    if indicators and max(32 * indicators**2, 8 * widths.max() * widths.sum()) > options.budget:
        raise InputError(
            f"least-squares holds {indicators:,} values of columns beside {len(space):,} features, which is over "
            f"--memory {options.memory:g}. Raise it, --exclude columns of many values, or use --candidates."
        )
    counts = space.cooccurrence(data.corpus, options.budget, weigh, numeric=True)
    unit = unit_of(data)
    products = products_of(counts, cut.most(len(space)), options.budget)
    model = LeastSquares(
        counts.moments, counts.variables, products, options.budget, ridge=ridge, balance=balance, unit=unit
    )
    return added(model.steps(cut.most(len(space)), space.included), space, cut, counts)


def rebuild(data: Dataset, features: Features, cut: Cut) -> Ranked:
    """Select greedily the columns that explain most of the variance of all the columns. It needs no labels."""

    def attempt(space: Space, cut: Cut, _: float) -> Ranked | None:
        return added(steps(model_of_themselves(data, features, space), len(space), 1, space.included), space, cut)

    return widening(attempt, features, labels=False, cut=cut, bound=None, candidates=data.options.candidates)
