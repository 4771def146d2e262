"""`auto` for terms: a term's gain beyond chance, times the share of its linear gain that the chosen terms have left."""

from collections.abc import Iterator

import numpy as np

from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, positions, sum_rows, top_positions
from fsspark.maths.cutoffs import Cut
from fsspark.maths.incidence import Moments
from fsspark.methods.method import Ranked
from fsspark.methods.redundancy.forward import added
from fsspark.methods.redundancy.greedy import Step
from fsspark.methods.redundancy.least_squares import LeastSquares
from fsspark.methods.redundancy.products import products_of
from fsspark.methods.shortlists import widening
from fsspark.methods.space import Space

SHRINKAGE = 100.0
"""Or a hundredth of the documents. Without it, the linear model would fit them, and leave no gain to judge by."""
FEWEST_UPDATES, MOST_UPDATES = 100, 1000
"""Between these, the model takes a term for every two documents. Later terms keep the scores that they then have."""
MOST_CATEGORIES = 256
"""In the linear model, further categories are merged with these in turn."""


def auto_terms(data: Dataset, features: Features, cut: Cut) -> Ranked:
    """A score never exceeds the gain beyond chance, so the shortlist is exact."""

    shrinkage = max(SHRINKAGE, features.documents / 100)

    def attempt(space: Space, cut: Cut, ceiling: float) -> Ranked | None:
        ranking = features.among(space.names.to_pylist()).top("adjusted_ig", Cut())
        gain = ranking["score"].to_numpy()[positions(space.names, ranking["feature"].combine_chunks())]
        counts, target = space.cooccurrence(data.corpus, data.options.budget, amounts=True), data.corpus.target
        updates = max(min(MOST_UPDATES, features.documents // 2), FEWEST_UPDATES, len(space.included))
        updates = min(updates, cut.most(len(space)))
        products, unit = products_of(counts, updates, data.options.budget), target.unit if target else None
        model = LeastSquares(_merged(counts.moments), products, data.options.budget, shrinkage=shrinkage, unit=unit)
        at_first = model.scores()

        def rescale(terms: Array | slice, linear: FloatArray) -> FloatArray:
            return np.minimum(gain[terms], np.maximum(gain[terms], 0) * divide_or_zero(linear, at_first[terms]))

        order = _then_the_rest(model.steps(updates, space.included, rescale), model)
        return added(order, space, cut, counts, lambda: ceiling)

    return widening(attempt, features, True, cut, "adjusted_ig", data.options.candidates)


def _then_the_rest(steps: Iterator[Step], model: LeastSquares) -> Iterator[Step]:
    taken = set()
    for term, score in steps:
        taken.add(term)
        yield term, score
    scores = model.scores()
    yield from ((term, float(scores[term])) for term in top_positions(scores).tolist() if term not in taken)


def _merged(moments: Moments) -> Moments:
    if len(moments.sizes) <= MOST_CATEGORIES:
        return moments
    into = np.arange(len(moments.sizes)) % MOST_CATEGORIES
    cross = sum_rows(moments.cross.T.tocsr(), into, MOST_CATEGORIES).T.tocsr()
    return moments._replace(cross=cross, sizes=np.bincount(into, moments.sizes).astype(np.int64))
