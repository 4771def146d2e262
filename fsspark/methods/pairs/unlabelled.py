"""MST and PIL: selection from pairs of features, with no labels."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Candidates
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, FloatArray, IntArray
from fsspark.maths.cutoffs import Cut
from fsspark.maths.pair_kernel import PairKernel
from fsspark.methods.method import Ranked, best_of
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.pairs.pil import WholeWeights, eliminate, eliminate_compiled, scale_of, survivors
from fsspark.methods.pairs.tree import DEPTH, Neighbours, neighbours, spanning_tree
from fsspark.methods.pairs.weights import PairWeights, Row
from fsspark.methods.shortlists import beats, widening
from fsspark.methods.space import Space

BYTES_PER_FETCHED_WEIGHT = 24
QUICK_ALONE = 1 << 17
"""Up to so many terms, the kernel removes them sooner one by one than in batches."""
WORTH_A_ROUND = 0.9
"""A batch of removals that leaves more than this share is not worth weighing the rest again."""


def _pairs(data: Dataset, space: Space, weight: str) -> tuple[Cooccurrence, PairWeights]:
    """Return the co-occurrence of the space's features, and the weights of their pairs."""
    if weight == "pmi" and not space.encoder.implied:
        raise InputError("--weight pmi needs features that are present or absent, as terms are. Use --weight mi.")
    journal.note(f"Weighing {math.comb(len(space), 2):,} pairs of {len(space):,} features.")
    counts = space.cooccurrence(data.corpus, data.options.budget)
    return counts, PairWeights(counts.variables, weight)


def mst(data: Dataset, features: Candidates, cut: Cut, weight: str, tree: bool) -> Ranked:
    """Rank the features by their heaviest edge in the maximum spanning tree.

    No edge weighs more than the entropy of either end, so a shortlist can do. PMI has no such bound, and the whole tree
    needs every term.
    """
    bound = "entropy" if weight == "mi" and not tree else None
    return widening(
        partial(_mst, data, weight, tree),
        features,
        labels=False,
        cut=cut,
        bound=bound,
        candidates=data.options.candidates,
    )


def _mst(data: Dataset, weight: str, tree: bool, space: Space, cut: Cut, ceiling: float) -> Ranked | None:
    """Rank a shortlist, or return None if a feature outside it, with at most the `ceiling`, could matter.

    A feature's heaviest tree edge is its heaviest edge of all, so one pass ranks them.
    """
    counts, pairs = _pairs(data, space, weight)
    depth = DEPTH if tree else 1
    step = int(min(data.engine.largest_result / (32 * depth), len(space))) + 1

    def look(wanted: Array, component: Array | None = None) -> Neighbours:
        """Return the heaviest edges from the wanted features to other components, or to other features."""

        def nearest(block: Array, rows: csr_matrix) -> Neighbours:
            return neighbours(pairs, pairs.rows(block, rows), len(block), component, depth)

        def compiled(block: Array, kernel: PairKernel) -> Neighbours:
            return Neighbours(*kernel.neighbours(block, component, depth))

        jobs = (wanted[at : at + step] for at in range(0, len(wanted), step))
        parts = [
            part for job in jobs for part in counts.map(job, nearest, compiled=compiled if weight == "mi" else None)
        ]
        return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))

    with journal.stage("Weighing pairs"):
        known_edges = look(np.arange(len(space)))
    heaviest_weights = known_edges.weights[:, 0]
    kept_features = best_of(heaviest_weights, cut, space.included)
    if not beats(
        heaviest_weights[kept_features].min() if len(kept_features) == cut.k else -np.inf, ceiling, cut
    ) or not all(beats(heaviest_weights[at], ceiling, Cut()) for at in space.included):
        return None
    tables = {}
    if tree:
        with journal.stage("Joining the tree"):
            sources, targets, weights = spanning_tree(known_edges, look)
        ends = {"source": space.names.take(sources), "target": space.names.take(targets)}
        tables["edges"] = pa.table(ends | {"weight": weights})
    partners = known_edges.partners[kept_features, 0]
    names = [name if at >= 0 else "" for at, name in zip(partners, space.named(np.maximum(partners, 0)), strict=True)]
    scores = np.where(partners >= 0, heaviest_weights[kept_features], 0.0)
    return Ranked(space.named(kept_features), scores, {"partners": names, "tables": tables}, space.together(counts))


def pil(data: Dataset, features: Candidates, cut: Cut, weight: str) -> Ranked:
    """Select by removing, one at a time, the feature that shares the least information with those that remain."""
    space = Space.shortlisted(features, labels=False, size=data.options.candidates)
    counts, pairs = _pairs(data, space, weight)
    together = space.together(counts)
    k = max(cut.most(len(space)), len(space.included))
    scale = scale_of(pairs)

    def sums_of(counts: Cooccurrence) -> IntArray:
        """Return each feature's sum of weights with the others in this co-occurrence, in whole units."""
        whole_weights = WholeWeights(PairWeights(counts.variables, weight), scale)

        def plain(block: Array, rows: csr_matrix) -> IntArray:
            return whole_weights.corrections(whole_weights.pairs.rows(block, rows))

        def compiled(block: Array, kernel: PairKernel) -> IntArray:
            return kernel.corrections(block, scale)

        return whole_weights.unmet_sums() + counts.total(plain, compiled if weight == "mi" else None)

    with journal.stage("Weighing pairs"):
        remaining_features = np.arange(len(space))
        sums = sums_of(counts)
        is_spared = np.isin(np.arange(len(space)), space.included)
        while weight == "mi" and len(remaining_features) > max(2 * k, QUICK_ALONE if counts.kernel else 0):
            core = survivors(sums, k, is_spared[remaining_features], lambda block: sums_of(counts.among(block)), scale)  # noqa: B023
            if len(core) > WORTH_A_ROUND * len(remaining_features):
                break
            remaining_features = remaining_features[core]
            counts = counts.among(core)
            sums = sums_of(counts)
    survivor_places, scores = _one_by_one(
        data, counts, WholeWeights(PairWeights(counts.variables, weight), scale), sums, k, is_spared[remaining_features]
    )
    order = best_of(scores, Cut(), np.searchsorted(remaining_features[survivor_places], space.included).tolist())
    return Ranked(
        space.named(remaining_features[survivor_places][order]),
        scores[order],
        {"details": {"weighed": len(space)}},
        together,
    )


def _one_by_one(
    data: Dataset, counts: Cooccurrence, whole_weights: WholeWeights, sums: IntArray, k: int, spared: Array
) -> tuple[IntArray, FloatArray]:
    """Remove features singly until k remain. Return those, and their sums over each other."""
    pairs = whole_weights.pairs
    implied = pairs.variables.implied

    def fetch(wanted: Array, remaining: Array) -> Iterator[Row]:
        """Yield the rows of weights of the wanted features."""

        def trim(block: Array, rows: csr_matrix) -> tuple[Array, csr_matrix]:
            """Return the block with its rows in their narrowest type and, for terms, without the removed partners."""
            if implied:
                rows.data *= remaining[rows.indices]
                rows.eliminate_zeros()
            return block, rows.astype(np.min_scalar_type(rows.data.max(initial=0)), copy=False).copy()

        blocks = counts.map(wanted, trim)
        while blocks:
            yield from pairs.rows(*blocks.pop())

    def progress(removed: int) -> None:
        journal.advance(removed, len(sums) - k, f"{removed:,} of {len(sums) - k:,} removed")

    with journal.stage("Removing features"):
        if counts.whole and counts.kernel and pairs.joins_strangers:
            return eliminate_compiled(
                counts.whole, sums, whole_weights.scale, k, progress, np.flatnonzero(spared).tolist()
            )
        budget = min(data.options.budget, data.engine.largest_result) / BYTES_PER_FETCHED_WEIGHT
        return eliminate(whole_weights, sums, k, fetch, counts.reach, budget, progress, np.flatnonzero(spared).tolist())
