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
    """Return the stored values, with their subsets renumbered by today's `features`.

    A few of the subsets are evaluated again. The result is an empty dict if any of them now has other values, or if a
    stored subset has more bits than there are `former` features.

    The `former` features are the ones that the checkpoint is taken to have numbered. A subset with a feature that is
    not among today's is dropped. In both lists, the last feature has the lowest bit.
    """
    bits = {name: 1 << at for at, name in enumerate(reversed(features))}
    renumbered_values: Values = {}
    for subset, values in stored.items():
        names = [name for at, name in enumerate(reversed(former)) if subset >> at & 1]
        if len(names) < subset.bit_count():
            return {}
        if all(name in bits for name in names):
            renumbered_values[sum(bits[name] for name in names)] = values
    by_size = sorted(renumbered_values, key=lambda subset: (-subset.bit_count(), subset))
    checked_subsets = by_size[:: len(by_size) // CHECKED + 1]
    stored_values = [renumbered_values[subset] for subset in checked_subsets]
    still_hold = checked_subsets and np.allclose(
        evaluate(checked_subsets), stored_values, rtol=1e-9, atol=1e-12, equal_nan=True
    )
    return renumbered_values if still_hold else {}
