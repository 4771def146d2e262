"""The order of `auto`'s leading columns. One that was added early may add little once later ones have joined it."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
from scipy.sparse import csr_matrix

from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents, on_unit_scale
from fsspark.data.encoder import Encoder
from fsspark.maths.arrays import FloatArray, owners
from fsspark.methods.redundancy.blend import Blend, Step
from fsspark.methods.redundancy.pair_tables import Observed, PairTables
from fsspark.methods.redundancy.quadratic import Design, Quadratic, Scale
from fsspark.methods.space import Space
from fsspark.table.columns import Columns

LEADERS, MOST_LEVELS = 10, 600
"""The model's cost grows as the cube of the levels."""
DOUBT = 1.0
"""In standard errors: how much less than the last column another must add, to go after it."""
SEEN = np.log(2) / 2
"""The χ² for one row that the model must find in a bit, which is a quarter of what the bit stands for."""


def leaders_among(steps: Iterator[Step], tables: PairTables) -> Iterator[int]:
    """The first columns that beat chance, for as long as one model can hold them."""
    levels = 0
    for column, _, beats_chance in islice(steps, LEADERS):
        levels += tables.offsets[column + 1] - tables.offsets[column]
        if not beats_chance or levels > MOST_LEVELS:
            return
        yield column


def reordered(
    data: Dataset, features: Columns, space: Space, tables: PairTables, blend: Blend, leaders: list[int]
) -> list[int]:
    """The `leaders`, which the blend has added in this order, with the one that the others need least at the end.

    A column keeps its place if it must be included, or if the tables show much in it that the model cannot see.
    """
    columns = sorted(leaders)
    left = [columns.index(column) for column in leaders]
    model = _fitted(data, features, space.named(columns), columns, tables, blend.numeric)
    fixed = _unseen(model, blend, columns) | {at for at in left if columns[at] in space.included}

    def evidence(at: int) -> float:
        """In standard errors, after Akaike's penalty."""
        chi_square, freedom = model.added_by(at)
        beyond = chi_square * blend.lasting[columns[at]] * tables.rows[columns[at]] * model.worth - 2 * freedom
        return round(np.sqrt(max(beyond, 0) + 1), 5)

    order: list[int] = []
    for first_here in left[::-1]:
        free = [at for at in left[::-1] if at not in fixed]
        last = first_here if first_here in fixed else min(free, key=lambda at: evidence(at) + DOUBT * (at != free[0]))
        order.insert(0, columns[last])
        left.remove(last)
        model.remove(last)
    return order


def _unseen(model: Quadratic, blend: Blend, columns: Sequence[int]) -> set[int]:
    """Where the model finds little of the most that the tables do, in the column alone or beside another."""
    alone = np.array([*map(model.explained_by, range(len(columns)))])
    found, shown = alone.copy(), blend.gain_alone[columns]
    for pair in map(list, combinations(range(len(columns)), 2)):
        if synergy := blend.real_synergies[columns[pair[0]]][columns[pair[1]]]:
            found[pair] = np.maximum(found[pair], model.explained_by(*pair) - alone[pair[::-1]])
            shown[pair] = np.maximum(shown[pair], synergy)
    return set(np.flatnonzero(found < SEEN * shown).tolist())


def _fitted(
    data: Dataset, features: Columns, names: list[str], columns: list[int], tables: PairTables, numeric: bool
) -> Quadratic:
    """Of the columns with these names and numbers, in name order."""
    profiles, target = [features.counts.profiles[name] for name in names], data.corpus.target
    scales = [
        Scale.of_ranks(own.levels.width, own.levels.ordered, own.facts.quantiles)
        if own.levels.ordered > 1
        else Scale.of_effects(tables, column, numeric)
        for own, column in zip(profiles, columns, strict=True)
    ]
    design = Design(scales, tables, numeric)
    frequent, classes = [own.levels.frequent for own in profiles], len(tables.sizes)

    def sums(encoder: Encoder, documents: Documents, labels: csr_matrix) -> FloatArray:
        rows, numbers = owners(labels.indptr), encoder.for_models().encode(documents.content)
        aims = np.zeros(len(documents)) if target is None else on_unit_scale(documents, target)
        return design.sums(Observed.of(encoder, documents, labels, frequent, classes), numbers[rows], aims[rows])

    space = Space.of(features, True, names)
    return Quadratic(design, space.scan(data.corpus, sums).fold(np.add), tables.rows.max())
