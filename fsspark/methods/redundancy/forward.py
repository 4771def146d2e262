"""least-squares, mrmr, jmi and cmim: greedy selection on the sharded co-occurrence rows."""

from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
from scipy.sparse import csr_matrix, hstack

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.data.features import Features
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, offsets_of, presence
from fsspark.maths.cutoffs import Cut
from fsspark.maths.incidence import one_hot
from fsspark.methods.method import Ranked
from fsspark.methods.redundancy.greedy import Criterion, Informative, steps
from fsspark.methods.redundancy.groups import GroupedLeastSquares
from fsspark.methods.redundancy.least_squares import LeastSquares
from fsspark.methods.space import Space

MOST_AHEAD = 256


def _run(criterion: Criterion, space: Space, cut: Cut, ahead: float) -> Ranked:
    k = max(cut.most(len(space)), len(space.included))
    order = islice(steps(criterion, len(space), int(min(max(ahead, 1), MOST_AHEAD, 4 * k)), space.included), k)
    chosen, scores = [], []
    with journal.stage("Adding features"):
        for feature, score in takewhile(lambda step: cut.clears(step[1]) or step[0] in space.included, order):
            chosen.append(feature)
            scores.append(score)
            journal.advance(len(chosen), k, f"{len(chosen):,} of {k:,}")
    return Ranked(space.named(np.array(chosen)), scores)


def informative(name: str, data: Dataset, features: Features, cut: Cut, adjust: bool) -> Ranked:
    options = data.options
    space = Space.shortlisted(features, True, options.candidates)
    counts = space.cooccurrence(data.corpus, options.budget, observations=True)
    heaviest = (
        counts.reach.max() if name == "mrmr" else min(counts.work.max(), counts.reach.max() * len(space.categories))
    )
    ahead = 1 if counts.on_driver else min(options.budget, data.engine.largest_result) / (24 * heaviest)
    return _run(Informative(name, counts.variables, counts.moments, counts.rows, adjust), space, cut, ahead)


def _log_frequency(counts: csr_matrix) -> csr_matrix:
    """1 + floor(log2 tf): sublinear, and whole, so that sums stay exact."""
    return csr_matrix((np.frexp(counts.data)[1].astype(np.int32), counts.indices, counts.indptr), counts.shape)


def least_squares(
    data: Dataset, features: Features, cut: Cut, ridge: float, balance: float, term_frequency: bool
) -> Ranked:
    space, options = Space.shortlisted(features, True, data.options.candidates), data.options
    if term_frequency and not features.frequencies:
        raise InputError("--term-frequency applies to text and tokens, not to sparse features or columns. Drop it.")
    if not space.encoder.implied:  # a feature is a group of slots
        return _run(_of_groups(data, features, space, ridge, balance), space, cut, 1)
    rows_in_budget = options.budget // (8 * len(space))
    if rows_in_budget < len(space.categories):
        raise InputError(
            f"least-squares holds {len(space):,} terms x {len(space.categories):,} categories on the driver, which is "
            f"over --memory {options.memory:g}. Raise it, or use --min-df or --candidates."
        )
    weigh, target = _log_frequency if term_frequency else presence, data.corpus.target
    counts = space.cooccurrence(data.corpus, options.budget, weigh, amounts=True)

    def combine(pivots: Array, mix: FloatArray) -> FloatArray:
        step = max(int(min(data.engine.largest_result, 2**40) // (16 * mix.shape[1])), 1)
        jobs = (np.arange(start, min(start + step, len(space))) for start in range(0, len(space), step))
        blocks = (counts.map(some, lambda _, rows: rows.sorted_indices() @ mix, against=pivots) for some in jobs)
        return np.concatenate([block for job in blocks for block in job]).T

    k = max(cut.most(len(space)), len(space.included))
    held = k if k <= rows_in_budget else max(rows_in_budget // 2, 1)
    if held < k:
        needed = 8 * k * len(space) // 2**20 + 1
        journal.note(f"The factor is over --memory, so it is worked in shards. --memory {needed} is much faster.")
    unit = target.unit if target else None
    criterion = LeastSquares(counts.moments, counts.rows, combine, held=held, ridge=ridge, balance=balance, unit=unit)
    return _run(criterion, space, cut, min(rows_in_budget / 8, 48 if counts.on_driver and held == k else MOST_AHEAD))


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
