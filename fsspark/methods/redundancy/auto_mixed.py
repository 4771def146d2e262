"""`auto` for terms beside columns. The columns are first ranked as a table, and then join the terms' linear model."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from fsspark.data.dataset import Dataset
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero, owners, positions
from fsspark.maths.cutoffs import Cut
from fsspark.maths.information import entropy
from fsspark.methods.method import Ranked
from fsspark.methods.redundancy.auto_terms import Fit
from fsspark.methods.shortlists import widening
from fsspark.methods.space import Space
from fsspark.mixed.encoder import MixedEncoder
from fsspark.mixed.features import Mixed

MOST_VALUES, MOST_INDICATORS = 48, 1500
"""The model tells apart so many of a column's commonest values, and fewer where all the columns would have more."""
ADDS = 0.001
"""How often -k auto keeps a term that tells something alone, and adds nothing."""
PREFERENCE = 1.05
"""A column wins a near tie with a term, which may only repeat it."""


def auto_mixed(data: Dataset, features: Mixed, cut: Cut, columns: Ranked) -> Ranked:
    """A column scores as a term does or, if that is more, as much of its score in the table as the terms have left."""
    own = np.maximum.accumulate(np.array(columns.scores, float)[::-1])[::-1]  # the first of a pair scores little alone
    chosen = (features.with_terms_beyond_chance() if cut.by_chance else features).with_columns(columns.features)
    if not chosen.count:
        return Ranked([], [])

    def attempt(space: Space, cut: Cut, ceiling: float) -> Ranked | None:
        assert isinstance(space.encoder, MixedEncoder)
        values = int(np.clip(MOST_INDICATORS // max(len(own), 1), 2, MOST_VALUES))
        fit = Fit(
            data, chosen, space := replace(space, encoder=chosen.pooled(space.encoder, values)), cut, "adjusted_ig"
        )
        places = positions(pa.array(columns.features, pa.string()), space.names)
        in_table, alone, weight = np.zeros(len(space)), np.zeros(len(space)), np.ones(len(space))
        if len(places := places[found := places >= 0]):
            in_table[places], alone[places], weight[places] = own[found], fit.gains_in_turn(places), PREFERENCE
        in_table, alone, weight = (part[owners(space.encoder.offsets)] for part in (in_table, alone, weight))
        per_bit = divide_or_zero(fit.at_first[fit.gain > 0].sum(), fit.gain[fit.gain > 0].sum())
        whole = np.maximum(alone, in_table * per_bit / 2)  # a line sees little of a synergy

        def scores(some: Array | slice, linear: FloatArray) -> FloatArray:
            left = np.clip(1 - divide_or_zero(alone[some] - linear, whole[some]), 0, 1)
            as_a_term = weight[some] * fit.scores(some, linear)
            return np.where(weight[some] > 1, np.maximum(as_a_term, in_table[some] * left), as_a_term)

        return fit.ranked(scores, ceiling)

    whole_cut = Cut() if cut.by_chance else cut if cut.percent is None else Cut(k=cut.most(features.count))
    found = widening(attempt, chosen, True, whole_cut, "adjusted_ig", data.options.candidates)
    return _while_they_add(found, features, dict(zip(columns.features, own, strict=True))) if cut.by_chance else found


def _while_they_add(found: Ranked, features: Mixed, in_table: dict[str, float]) -> Ranked:
    """Each tells something alone, and is dropped if those above it have left it only what chance would.

    Chance adds the less, the more of the label is explained. A column may also keep a part of its score in the table.
    """
    totals, kept, least = features.totals, dict[str, float](), features.gain_by_chance(ADDS)
    whole = float(entropy(totals.masses, int(totals.masses.sum())))
    for name, score in zip(found.features, found.scores, strict=True):
        floor = min(least * max(1 - sum(kept.values()) / whole, 0.25), in_table.get(name, np.inf) / 4)
        if score >= floor or name in features.included:
            kept[name] = score
    return found._replace(features=list(kept), scores=list(kept.values()))
