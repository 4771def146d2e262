"""least-squares, mrmr, jmi and cmim: greedy selection on the sharded co-occurrence rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_matrix, hstack

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder, Weigh
from fsspark.data.features import Features
from fsspark.errors import InputError
from fsspark.maths.arrays import FloatArray, divide_or_zero, offsets_of, presence
from fsspark.maths.cutoffs import Cut
from fsspark.maths.incidence import one_hot
from fsspark.methods.method import Ranked
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.redundancy.greedy import Informative, Step, steps
from fsspark.methods.redundancy.groups import GroupedLeastSquares
from fsspark.methods.redundancy.least_squares import LeastSquares
from fsspark.methods.shortlists import beats, widening
from fsspark.methods.space import Space

MOST_AHEAD = 256


def added(
    order: Iterator[Step],
    space: Space,
    cut: Cut,
    counts: Cooccurrence | None = None,
    ceiling: Callable[[], float] = lambda: -np.inf,
) -> Ranked | None:
    """The steps that a cut keeps; or None if a feature outside, which scores at most `ceiling`, could matter."""
    chosen: list[int] = []
    k, scores = cut.k or len(space), []
    with journal.stage("Adding features"):
        for feature, score in chain(order, [(-1, -np.inf)]):
            if len(chosen) >= len(space.included):
                if not beats(score, ceiling(), cut):
                    return None
                if not cut.clears(score):
                    break
            chosen.append(feature)
            scores.append(score)
            journal.advance(len(chosen), k, f"{len(chosen):,} of {k:,}")
            if len(chosen) == k:
                break
    return Ranked(space.named(np.array(chosen)), scores, together=counts and space.together(counts))


def informative(name: str, data: Dataset, features: Features, cut: Cut, adjust: bool) -> Ranked:
    """mrmr is at most I(X; Y), unless it is adjusted. What X adds to a chosen feature is at most H(X)."""
    options = data.options

    def attempt(space: Space, cut: Cut, bound: float) -> Ranked | None:
        counts = space.cooccurrence(data.corpus, options.budget, observations=True)
        heaviest = counts.reach.max()
        heaviest = heaviest if name == "mrmr" else min(counts.work.max(), heaviest * len(space.categories))
        ahead = 1 if counts.whole else min(options.budget, data.engine.largest_result) / (24 * heaviest)
        ahead = int(np.clip(ahead, 1, min(MOST_AHEAD, 4 * cut.most(len(space)))))
        criterion = Informative(name, counts.variables, counts.moments, counts.rows, counts.kernel, adjust)
        order = steps(criterion, len(space), ahead, space.included)
        return added(order, space, cut, counts, lambda: criterion.ceiling(bound))

    bound = "observed_entropy" if name != "mrmr" else None if adjust else "ig"
    return widening(attempt, features, True, cut, bound, options.candidates)


def _log_frequency(counts: csr_matrix) -> csr_matrix:
    """1 + floor(log2 tf): sublinear, and whole, so that sums stay exact."""
    return csr_matrix((np.frexp(counts.data)[1].astype(np.int32), counts.indices, counts.indptr), counts.shape)


def least_squares(
    data: Dataset, features: Features, cut: Cut, ridge: float, balance: float, term_frequency: bool
) -> Ranked:
    if term_frequency and not features.frequencies:
        raise InputError("--term-frequency applies to text and tokens, not to sparse features or columns. Drop it.")

    def attempt(space: Space, cut: Cut, _: float) -> Ranked | None:
        if not space.encoder.implied:  # a feature is a group of slots
            criterion = _of_groups(data, features, space, ridge, balance)
            return added(steps(criterion, len(space), 1, space.included), space, cut)
        counts, model = linear_model(data, space, _log_frequency if term_frequency else presence, ridge, balance)
        return added(model.steps(cut.most(len(space)), space.included), space, cut, counts)

    return widening(attempt, features, True, cut, None, data.options.candidates)


def linear_model(
    data: Dataset, space: Space, weigh: Weigh, ridge: float, balance: float
) -> tuple[Cooccurrence, LeastSquares]:
    options, target = data.options, data.corpus.target
    if 8 * len(space) * len(space.categories) > options.budget:
        raise InputError(
            f"This method holds {len(space):,} terms x {len(space.categories):,} categories on the driver, which is "
            f"over --memory {options.memory:g}. Raise it, or use --min-df or --candidates."
        )
    counts = space.cooccurrence(data.corpus, options.budget, weigh, amounts=True)
    room, unit = options.budget // 32, target.unit if target else None
    return counts, LeastSquares(
        counts.moments, counts.gram, counts.combined, room=room, ridge=ridge, balance=balance, unit=unit
    )


def _of_groups(data: Dataset, features: Features, space: Space, ridge: float, balance: float) -> GroupedLeastSquares:
    """A table's numbers are standardised, with the median for a missing one. A category is its indicators."""
    space, options, target = replace(space, encoder=space.encoder.for_models()), data.options, data.corpus.target
    sizes = np.array(space.encoder.indicators)
    offsets, (middles, spans) = offsets_of(np.maximum(sizes, 1)), features.centres(space.names.to_pylist())
    width = int(offsets[-1])
    if 32 * (width + len(space.categories)) ** 2 > options.budget:
        raise InputError(
            f"least-squares holds {width:,} x {width:,} values, over --memory. Raise that, "
            "--exclude columns of many values, or use --candidates."
        )

    def products(encoder: Encoder, documents: Documents, labels: csr_matrix) -> FloatArray:
        values = encoder.encode(documents.content)
        design = one_hot(np.where(sizes, values, 0).astype(np.int64), offsets).astype(np.float64)
        design.data = np.where(sizes, 1.0, np.nan_to_num((values - middles) / spans)).ravel()
        aims = (
            labels if target is None or documents.target is None else csr_matrix(documents.target[:, None] - target.low)
        )
        design = hstack([design, aims, csr_matrix(np.ones((len(values), 1)))], "csr")
        dense = design.toarray() if width < 4 * len(sizes) else None
        return (design.T @ design).toarray() if dense is None else dense.T @ dense

    total = space.scan(data.corpus, products).fold(np.add)
    n, sums = total[-1, -1], total[-1, :-1]
    centred = total[:-1, :-1] - np.outer(sums, sums / n)
    spread = centred.diagonal() / n
    scales = np.where(
        np.repeat(sizes, np.diff(offsets)), 1.0, np.sqrt(divide_or_zero(1, np.maximum(spread[:width], 0)))
    )
    weights = np.sqrt(divide_or_zero(spread[width:].mean(), spread[width:]) ** balance)
    gram, cross = (
        centred[:width, :width] * np.outer(scales, scales),
        centred[:width, width:] * np.outer(scales, weights),
    )
    return GroupedLeastSquares(gram, cross, offsets, ridge)
