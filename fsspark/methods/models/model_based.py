"""relieff, permutation, rfe and boruta. Every worker holds the rows, and the work on them is spread."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Candidates
from fsspark.maths.arrays import FloatArray, row_indices, top_positions
from fsspark.maths.cutoffs import Cut
from fsspark.maths.moments import significant
from fsspark.methods.evaluation.confusion import Validation
from fsspark.methods.evaluation.copies import keys_beside_identifiers
from fsspark.methods.evaluation.folding import FoldCounts, constant
from fsspark.methods.evaluation.measuring import check_size, evaluator_for, metric_of, rows_of
from fsspark.methods.evaluation.rows import Rows
from fsspark.methods.method import Ranked, best_of
from fsspark.methods.space import Space
from fsspark.table.numbers import FEW_VALUES

if TYPE_CHECKING:
    from fsspark.methods.models.wrapped import Wrapped

BORUTA_ROUNDS = 100
ROUNDS_AT_ONCE = 4


def _space_fitter_and_rows(
    data: Dataset, features: Candidates, default: str, folded: bool = False
) -> tuple[Space, "Wrapped", Rows]:
    """Return the numbered candidates, what fits and judges the model on them, and their rows on the driver.

    The model is the user's, or else the `default` one. If `folded`, the rows are dealt into folds.
    """
    options = data.options
    space = Space.shortlisted(features, labels=True, size=options.candidates)
    counts = FoldCounts.of(data.corpus, keys_beside_identifiers(data)) if folded else None
    folds_of = counts.folds(data.corpus, options.folds).of if counts else constant(0)
    space = replace(space, categories=features.totals.judged)
    validation = Validation(
        (metric_of(data),),
        options.folds if folded else 1,
        len(space.categories),
        features.totals.multi_label,
        in_time=bool(options.time_column),
        by_class=False,
        by_subject=bool(folded and options.time_column and options.group_column),
    )
    model = default if options.classifier is None else options.classifier
    evaluator = evaluator_for(data, space, [(data.corpus, folds_of)], validation, model, "driver", dense=True)
    return space, evaluator.measure, evaluator.prepared  # type: ignore[return-value]


def _ranking_by(space: Space, scores: FloatArray, cut: Cut) -> Ranked:
    """Return the ranking of the space's features by these scores, as far as the cut keeps it."""
    kept_features = best_of(scores, cut, space.included)
    return Ranked(space.named(kept_features), scores[kept_features])


def relieff(data: Dataset, features: Candidates, cut: Cut, neighbours: int) -> Ranked:
    """Rank the features by their ReliefF weights (Kononenko, 1994)."""
    from fsspark.methods.models.relief import Relief

    space = Space.shortlisted(features, labels=True, size=data.options.candidates)
    encoder = space.encoder.for_models()
    blocks = rows_of(data.corpus, replace(space, encoder=encoder), constant(0), keyed=False).keep()
    size = check_size(data, blocks, 8 * len(space))
    rows = Rows.stack(blocks.collect_large(size))
    values = (rows.values.toarray() if issparse(rows.values) else rows.values)[row_indices(rows.labels.indptr)] * 1.0
    is_numeric = np.array(encoder.indicators or np.zeros(len(space))) == 0
    if not encoder.implied:  # as everywhere, a column of a few numbers is taken value by value
        is_numeric &= [len(np.unique(column[~np.isnan(column)])) > FEW_VALUES for column in values.T]
        values[:, ~is_numeric] = np.nan_to_num(values[:, ~is_numeric], nan=np.inf)
    relief = Relief.of(values, is_numeric, rows.labels.indices, neighbours)
    shared = data.engine.share(relief)
    starts = np.arange(0, len(values), relief.step)
    tasks = np.array_split(starts, min(len(starts), 64))
    with journal.stage("Finding neighbours"):
        parts = data.engine.spread(tasks).map(lambda task: sum(map(shared.value.weights, task))).collect()
    return _ranking_by(space, significant(sum(parts)), cut)


def permutation(data: Dataset, features: Candidates, cut: Cut) -> Ranked:
    """Rank the features by how much worse a model does on its test folds when each is shuffled."""
    from fsspark.methods.models.importance import losses

    space, fitter, rows = _space_fitter_and_rows(data, features, "trees", folded=True)
    engine = data.engine
    seed = data.options.seed
    all_features = np.arange(len(space))
    shared = engine.share((fitter, rows))

    def fit(fold: int) -> Any:
        """Return the model of all the features, fitted to one fold's training rows."""
        fitter, rows = shared.value
        return fitter.fit(fitter.design(rows.values, all_features), all_features, rows, fitter.trains(rows.folds, fold))

    with journal.stage("Fitting models"):
        models = engine.share(engine.spread(range(fitter.folds)).map(fit).collect())
    tasks = [
        (fold, share)
        for fold in range(fitter.folds)
        for share in np.array_split(all_features, min(len(all_features), 2 * engine.cores))
    ]
    with journal.stage("Shuffling features"):
        parts = (
            engine.spread(tasks).map(lambda task: losses(*shared.value, models.value[task[0]], *task, seed)).collect()
        )
    return _ranking_by(space, np.concatenate(parts).reshape(fitter.folds, -1).mean(axis=0), cut)


def rfe(data: Dataset, features: Candidates, cut: Cut) -> Ranked:
    """Select by recursive feature elimination (Guyon and others, 2002), dropping the weakest feature in each fit.

    Each fit needs the one before, so they run in turn; a model that can use several cores is given them.
    """
    from fsspark.methods.models.importance import unbiased_importances

    space, fitter, rows = _space_fitter_and_rows(data, features, "linear")
    if (
        type(fitter.model).__module__.startswith("sklearn.ensemble")
        and fitter.model.get_params().get("n_jobs", 1) is None
    ):
        fitter.model.set_params(n_jobs=-1)
    remaining_features = np.arange(len(space))
    k = max(cut.most(len(space)), len(space.included))
    with journal.stage("Removing features"):
        while (
            len(weights := significant(unbiased_importances(fitter, rows, remaining_features, data.options.seed))) > k
        ):
            journal.advance(len(space) - len(remaining_features), len(space) - k, f"{len(remaining_features):,} left")
            remaining_features = np.delete(
                remaining_features, np.where(np.isin(remaining_features, space.included), np.inf, weights).argmin()
            )
    order = best_of(weights, Cut(), np.searchsorted(remaining_features, space.included).tolist())
    return Ranked(space.named(remaining_features[order]), weights[order])


def boruta(data: Dataset, features: Candidates, cut: Cut) -> Ranked:
    """Return the features that Boruta confirms, and then the tentative ones. A score is a mean importance."""
    from fsspark.methods.models.importance import CONFIRMED, REJECTED, TENTATIVE, against_shadows, decidable, verdicts

    space, fitter, rows = _space_fitter_and_rows(data, features, "forest")
    shared = data.engine.share((fitter, rows))
    seed = data.options.seed
    hits, total, fits = np.zeros((3, len(space)))
    verdict = np.full(len(space), TENTATIVE)
    is_included = np.isin(np.arange(len(space)), space.included)
    with journal.stage("Fitting against shadows"):
        for rounds_done in range(0, BORUTA_ROUNDS, ROUNDS_AT_ONCE):
            live_features = np.flatnonzero((verdict != REJECTED) | is_included)
            tasks = [(live_features, (seed, rounds_done + at)) for at in range(ROUNDS_AT_ONCE)]
            for beats, weights in (
                data.engine.spread(tasks).map(lambda task: against_shadows(*shared.value, *task)).collect()
            ):
                hits[live_features] = hits[live_features] + beats
                total[live_features] = total[live_features] + weights
                fits[live_features] = fits[live_features] + 1
            verdict = np.where(verdict == TENTATIVE, verdicts(hits, rounds_done + ROUNDS_AT_ONCE), verdict)
            journal.advance(rounds_done + ROUNDS_AT_ONCE, BORUTA_ROUNDS, f"{(verdict == TENTATIVE).sum():,} undecided")
            if TENTATIVE not in verdict[decidable(hits, rounds_done + ROUNDS_AT_ONCE, BORUTA_ROUNDS)]:
                break
    scores = total / fits
    order = top_positions(scores)
    kept_features = [
        *space.included,
        *(at for kind in (CONFIRMED, TENTATIVE) for at in order if verdict[at] == kind and not is_included[at]),
    ]
    kept_features = kept_features[: max(cut.most(len(space)), len(space.included))]
    names_by_verdict = {
        kind: space.named([at for at in order if verdict[at] == kind]) for kind in (CONFIRMED, TENTATIVE, REJECTED)
    }
    return Ranked(space.named(kept_features), scores[kept_features], {"details": {"boruta": names_by_verdict}})
