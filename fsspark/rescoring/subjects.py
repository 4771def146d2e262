"""How many rows count for one, where rows repeat a subject.

That is Kish's design effect 1 + ρm. Here ρ is the correlation within a subject, and m is the number of other rows that
a row's subject has. ρ is estimated from all the rows, since a night has too few subjects for that.
"""

import numpy as np

from fsspark.data.dataset import Dataset
from fsspark.data.design import Dealing, Design
from fsspark.data.documents import Documents
from fsspark.data.effects import design_effects
from fsspark.data.encoder import Encoder
from fsspark.maths.arrays import FloatArray
from fsspark.maths.tables import DenseTables, pearson
from fsspark.rescoring.nights import Night
from fsspark.table.designs import by_keys


def rows_for_one_feature(data: Dataset, night: Night, encoder: Encoder) -> tuple[float, float]:
    """Return the design effect of the earlier rows and of the night, for the worst of the encoder's features."""
    if (subjects := _subjects(data)) is None:
        return 1.0, 1.0
    inflation = design_effects(data.corpus, Design((subjects,)), encoder, data.totals).inflation.max(initial=1)
    correlation = _correlation(inflation, subjects)
    return 1 + correlation * subjects.others, 1 + correlation * _others_in(night)


def rows_for_one_label(data: Dataset, night: Night) -> float:
    """Return the design effect of the night for the sizes of the classes."""
    if (subjects := _subjects(data)) is None:
        return 1.0
    categories = data.totals.categories

    def by_group(batch: Documents) -> FloatArray:
        """Return the batch's rows in each group of subjects and each class."""
        groups = subjects.groups_of(batch) == np.arange(subjects.groups + 1)[:, None]
        return np.asarray(groups.astype(np.float64) @ batch.memberships(categories)[1])

    table = data.corpus.where(Documents.labelled).scan(lambda batches: map(by_group, batches)).fold(np.add)
    freedom = (np.count_nonzero(table.any(axis=1)) - 1) * (len(categories) - 1)
    inflation = pearson(DenseTables(table[None], table.sum(axis=0), table.sum()))[0] / max(freedom, 1)
    return 1 + _correlation(inflation, subjects) * _others_in(night)


def _subjects(data: Dataset) -> Dealing | None:
    """Return the dealing of the rows by their subjects, or None where no subject repeats."""
    has_subjects = data.options.group_column is not None and data.design.dealings
    return data.design.dealings[-1] if has_subjects and data.design.dealings[-1].others else None


def _correlation(inflation: float, subjects: Dealing) -> float:
    """Return the correlation within a subject that gives all the rows this design effect."""
    return float(np.clip((inflation - 1) / subjects.others, 0, 1))


def _others_in(night: Night) -> float:
    """Return how many other rows of the night a row's subject has, on average."""
    return by_keys(night.documents, Documents.group_keys).others
