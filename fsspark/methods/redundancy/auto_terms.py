"""`auto` for terms: a term's gain beyond chance, times the share of its linear gain that the chosen terms have left."""

from collections.abc import Iterator

import numpy as np

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, row_indices, sum_rows, top_positions
from fsspark.maths.cutoffs import Cut, scores_of
from fsspark.maths.incidence import Moments
from fsspark.methods.method import Ranked
from fsspark.methods.pairs.cooccurrence import Cooccurrence
from fsspark.methods.redundancy.forward import added, unit_of
from fsspark.methods.redundancy.greedy import Pick
from fsspark.methods.redundancy.least_squares import LeastSquares, Rescaling
from fsspark.methods.redundancy.products import products_of
from fsspark.methods.shortlists import widening
from fsspark.methods.space import Space
from fsspark.text.terms import Terms

SHRINKAGE = 100.0
"""The least ridge penalty of the linear model.

The penalty is a tenth of the documents in a class if that is more, counting at most ten classes. Without it, the model
would fit the documents, and leave no gain to judge by.
"""
FEWEST_UPDATES = 100
MOST_UPDATES = 1000
"""Between FEWEST_UPDATES and this, the model takes a term for every two documents.

Later terms keep the scores that they then have.
"""
MOST_CATEGORIES = 256
"""In the linear model, further categories are merged with these in turn."""


def auto_terms(data: Dataset, features: Features, cut: Cut) -> Ranked:
    """Rank terms by their gain beyond chance and beyond the terms above them.

    A score never exceeds the gain, so the shortlist is exact. A numeric target uses the adjusted gain, since a trend
    over its bins marks no one class.
    """
    gain = "clear_ig" if data.corpus.target is None else "adjusted_ig"

    def attempt(space: Space, cut: Cut, ceiling: float) -> Ranked | None:
        """Return the ranking of one shortlist, or None if a term outside it could matter."""
        fit = Fit(data, features, space, cut, gain)
        return fit.ranked(fit.scores, ceiling)

    ranking = widening(attempt, features, labels=True, cut=cut, bound=gain, candidates=data.options.candidates)
    assert isinstance(features, Terms)
    if not features.any_beyond_chance(ranking.features[:FEWEST_UPDATES]):
        journal.warn(
            f"None of the {features.count:,} terms tells more of the label than chance would, so these may be noise.",
            first=True,
        )
    return _with_every_label(ranking, features, cut, gain) if features.totals.multi_label else ranking


def _with_every_label(ranking: Ranked, features: Terms, cut: Cut, gain: str) -> Ranked:
    """Return the ranking with a term for each label that the leading terms do not serve, placed after them.

    Document-label pairs never show that a label is absent, so the terms of a very common label gain little.
    """
    head = max(len(features.totals.judged), len(features.included))
    if len(ranking.features) <= head:
        return ranking
    served_labels = set(features.describe(ranking.features[:head])["categories"])
    best_by_label = features.round_robin("chi2", Cut(k=head))["feature"].to_pylist()
    owed_terms = []
    for term, label in zip(best_by_label, features.describe(best_by_label)["categories"], strict=True):
        if label not in served_labels:
            served_labels.add(label)
            owed_terms.append(term)
    gains = features.among(owed_terms).top(gain, Cut()).to_pydict() if owed_terms else {"feature": [], "score": []}
    scores = {term: score for term, score in zip(gains["feature"], gains["score"], strict=True) if score > 0}
    owed_terms = [term for term in owed_terms if term in scores and cut.clears(scores[term])]
    scores = dict(zip(ranking.features, ranking.scores, strict=True)) | {term: scores[term] for term in owed_terms}
    order = list(dict.fromkeys([*ranking.features[:head], *owed_terms, *ranking.features[head:]]))[
        : cut.most(features.count)
    ]
    return ranking._replace(features=order, scores=[scores[term] for term in order])


class Fit:
    """The linear model of a shortlist. Its arrays run over the model's columns, each with its feature's value."""

    def __init__(self, data: Dataset, features: Features, space: Space, cut: Cut, gain: str) -> None:
        """`gain` names the score by which the features are ranked alone."""
        self._data = data
        self._space = space
        self._cut = cut
        assert isinstance(features, Terms)
        tokens = features.counts.tokens
        self._counts = space.cooccurrence(data.corpus, data.options.budget, numeric=True, tokens=tokens)
        self._feature_of_column = row_indices(space.encoder.offsets)
        widths = np.diff(space.encoder.offsets)
        updates = max(min(MOST_UPDATES, features.documents // 2), FEWEST_UPDATES, len(space.included))
        self._updates = min(updates, cut.most(len(space)))
        totals = features.totals
        shrinkage = max(SHRINKAGE, totals.effective_rows / min(len(totals.sizes), 10) / 10) * (widths == 1)
        self._model = self._model_of(self._counts, self._updates, shrinkage[self._feature_of_column])
        gains = scores_of(space.names, features.among(space.names.to_pylist()).top(gain, Cut()))
        self.gain = gains[self._feature_of_column]
        self.at_first = self._model.scores()[self._feature_of_column]

    def _model_of(self, counts: Cooccurrence, steps: int, shrinkage: float | FloatArray) -> LeastSquares:
        """Return the ridge model on these counts, with room for so many steps."""
        budget = self._data.options.budget
        unit = unit_of(self._data)
        products = products_of(counts, steps, budget)
        return LeastSquares(_merged(counts.moments), counts.variables, products, budget, shrinkage=shrinkage, unit=unit)

    def scores(self, terms: Array | slice, linear: FloatArray) -> FloatArray:
        """Return these terms' gains, each scaled by the share of its first linear gain that `linear` still holds."""
        gain = self.gain[terms]
        return np.minimum(gain, np.maximum(gain, 0) * divide_or_zero(linear, self.at_first[terms]))

    def ranked(self, scores: Rescaling, ceiling: float) -> Ranked | None:
        """Return the shortlist's ranking, or None if a term outside, with at most the `ceiling`, could matter."""
        order = _then_the_rest(self._model.steps(self._updates, self._space.included, scores), self._model)
        return added(order, self._space, self._cut, self._counts, lambda: ceiling)


def _then_the_rest(steps: Iterator[Pick], model: LeastSquares) -> Iterator[Pick]:
    """Yield the model's steps, and then the other terms by the scores that they have after those."""
    taken_terms = set()
    for term, score in steps:
        taken_terms.add(term)
        yield term, score
    scores = model.scores()
    yield from ((term, float(scores[term])) for term in top_positions(scores).tolist() if term not in taken_terms)


def _merged(moments: Moments) -> Moments:
    """Return the moments with the categories merged into at most MOST_CATEGORIES."""
    if len(moments.sizes) <= MOST_CATEGORIES:
        return moments
    merged_category = np.arange(len(moments.sizes)) % MOST_CATEGORIES
    cross = sum_rows(moments.cross.T.tocsr(), merged_category, MOST_CATEGORIES).T.tocsr()
    return moments._replace(cross=cross, sizes=np.bincount(merged_category, moments.sizes).astype(np.int64))
