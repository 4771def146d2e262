"""How much of a selection stays the same on random halves of the rows, or of their groups."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents, uniform
from fsspark.maths.arrays import Array, FloatArray, divide_or_zero
from fsspark.selection import Selection


def nogueira(shares: FloatArray, repeats: int, features: int) -> float:
    """1 if every repeat selects the same, and about 0 if they select at random (Nogueira and others, JMLR 2018)."""
    variance, share = (shares * (1 - shares)).sum() * repeats / (repeats - 1) / features, shares.sum() / features
    return float(1 - divide_or_zero(variance, share * (1 - share)))


def _half(seed: int, repeat: int, documents: Documents) -> Array:
    keys = documents.identities(documents.keys()) if documents.groups is None else documents.group_keys()
    return uniform(keys, seed, f"half {repeat}") < 0.5


def with_stability(
    selection: Selection, data: Dataset, features: int, repeats: int, select: Callable[[Dataset], Selection]
) -> Selection:
    chosen: Counter[str] = Counter(dict.fromkeys(selection.features, 0))
    with journal.stage("Repeating on halves"), journal.repeating():
        for repeat in range(repeats):
            journal.advance(repeat, repeats, f"{repeat:,} of {repeats:,}")
            chosen.update(select(data.part(partial(_half, data.options.seed, repeat))).features)
    shares = {name: count / repeats for name, count in chosen.items()}
    index = nogueira(np.array(list(shares.values())), repeats, max(features, len(shares)))
    facts = {"index": index, "repeats": repeats, "shares": {name: shares[name] for name in selection.features}}
    table = pa.table({"feature": pa.array(shares, pa.string()), "share": pa.array(shares.values(), pa.float64())})
    return replace(
        selection, details=selection.details | {"stability": facts}, tables=selection.tables | {"stability": table}
    )
