"""Taking over the checkpoint of an earlier version, which may have read the same data in another way."""

from collections.abc import Callable, Sequence

import numpy as np

from fsspark.maths.arrays import FloatArray
from fsspark.methods.search.subsets import Subset

CHECKED = 8
Values = dict[Subset, Sequence[float]]


def migrated(
    stored: Values, former: Sequence[str], features: Sequence[str], evaluate: Callable[[list[Subset]], FloatArray]
) -> Values:
    """Return the stored values by today's subsets, or none if those of a few are no longer what was stored.

    The `former` features are those that the checkpoint is taken to have numbered. A subset with one that is not among
    today's `features` is dropped. In both lists, the last feature has the lowest bit.
    """
    bits = {name: 1 << at for at, name in enumerate(reversed(features))}
    renumbered: Values = {}
    for subset, values in stored.items():
        names = [name for at, name in enumerate(reversed(former)) if subset >> at & 1]
        if len(names) < subset.bit_count():
            return {}
        if all(name in bits for name in names):
            renumbered[sum(bits[name] for name in names)] = values
    by_size = sorted(renumbered, key=lambda subset: (-subset.bit_count(), subset))
    checked = by_size[:: len(by_size) // CHECKED + 1]
    stored_values = [renumbered[subset] for subset in checked]
    still_hold = checked and np.allclose(evaluate(checked), stored_values, rtol=1e-9, atol=1e-12, equal_nan=True)
    return renumbered if still_hold else {}
