"""A seeded share of the rows. A row is taken by a hash of its content, so no partitioning changes the sample."""

from fsspark.data.documents import Documents, uniform
from fsspark.data.row_keys import keys_of_content
from fsspark.maths.arrays import Array


def is_sampled(share: float, seed: int, documents: Documents) -> Array:
    """Return which of the documents are in the sample."""
    return uniform(keys_of_content(documents), seed, "sample") < share
