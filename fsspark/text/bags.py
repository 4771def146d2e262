"""A batch of text, tokens or sparse features as a matrix of its terms."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.documents import kind_of, sparse_values
from fsspark.maths.arrays import spans
from fsspark.text.chunks import KERNEL
from fsspark.text.tokens import Bag, Tokeniser

TOKENISED_AT_ONCE = (16 if KERNEL == "compiled" else 4) << 20
"""How many bytes are tokenised at once. The plain path is quickest while the distinct chunks stay in the cache."""


def bag_of(content: pa.Array, tokeniser: Tokeniser) -> Bag:
    """Return the terms of cleaned text or tokens, or the non-zero sparse features, named by their index."""
    if kind_of(content) != "sparse":
        return tokeniser.bag_of_clean(content)
    return Bag(*sparse_values(content))


def small_spans(content: pa.Array | pa.Table, most_bytes: int | None = None) -> Iterator[slice]:
    """Return slices of a batch that are each quick and small to tokenise."""
    if kind_of(content) == "text":
        return spans(pc.binary_length(content).fill_null(0).to_numpy(), most_bytes or TOKENISED_AT_ONCE)
    return iter([slice(0, len(content))])
