"""How much of a selection stays the same on random halves of its independent units.

A unit is a subject, a set of copies, a stretch of time, or else a row. A dealing is one way of grouping them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.design import Design
from fsspark.data.documents import Documents, uniform
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero
from fsspark.selection import Selection


def nogueira(shares: FloatArray, repeats: int, features: int) -> float:
    """Return the stability index of Nogueira and others (JMLR 2018), from the share of repeats with each feature.

    It is 1 if every repeat selects the same, and about 0 if they select at random.
    """
    variance = (shares * (1 - shares)).sum() * repeats / (repeats - 1) / features
    share = shares.sum() / features
    return float(1 - divide_or_zero(variance, share * (1 - share)))


def _half(design: Design, seed: int, repeat: int, documents: Documents) -> Array:
    """Return which rows are in a half. A subject, a set of copies or a stretch of time stays whole."""
    if documents.groups is not None:
        return uniform(documents.group_keys(), seed, f"half {repeat}") < 0.5
    keys = documents.identities(documents.keys()).copy()
    is_labelled = documents.labelled()
    for dealing in design.dealings:
        if dealing.judges and dealing.units_of and is_labelled.any():
            units = dealing.units_of(documents[is_labelled]).astype(np.uint64) + np.uint64(dealing.in_time)
            keys[is_labelled] = np.where(units > 0, units, keys[is_labelled])
    return uniform(keys, seed, f"half {repeat}") < 0.5


def with_stability(
    selection: Selection, data: Dataset, features: int, repeats: int, select: Callable[[Dataset], Selection]
) -> Selection:
    """Repeat `select` on random halves of the data, and return the selection with its stability added."""
    times_chosen: Counter[str] = Counter(dict.fromkeys(selection.features, 0))
    with journal.stage("Repeating on halves"), journal.repeating():
        for repeat in range(repeats):
            journal.advance(repeat, repeats, f"{repeat:,} of {repeats:,}")
            times_chosen.update(select(data.part(partial(_half, data.design, data.options.seed, repeat))).features)
    shares = {name: count / repeats for name, count in times_chosen.items()}
    index = nogueira(np.array(list(shares.values())), repeats, max(features, len(shares)))
    facts = {"index": index, "repeats": repeats, "shares": {name: shares[name] for name in selection.features}}
    table = pa.table({"feature": pa.array(shares, pa.string()), "share": pa.array(shares.values(), pa.float64())})
    return replace(
        selection, details=selection.details | {"stability": facts}, tables=selection.tables | {"stability": table}
    )
