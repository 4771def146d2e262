"""Rows that are alike in what a model sees. On both sides of a split, they would be remembered and not predicted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import Encoder
from fsspark.data.features import Features
from fsspark.engines.base import Shared
from fsspark.maths.arrays import Array, FloatArray, offsets_of, presence, splitmix64
from fsspark.methods.evaluation.folds import Keys

MOST_FEATURES = 1_000_000
SPARE_BITS = 4
BY_NATURE = 4
"""A test row is no copy if it holds too few bits to be unique, or if the training rows hold it so many times."""


def row_keys(values: Any) -> Array:
    """Return a 64-bit hash of each row of a dense or a sparse matrix."""
    factors = splitmix64(np.arange(1, values.shape[1] + 1, dtype=np.uint64))
    if issparse(values):
        cells = splitmix64(values.data.astype(np.float64).view(np.uint64) ^ factors[values.indices])
        return np.diff(offsets_of(cells.view(np.int64))[values.indptr]).view(np.uint64)
    cells = np.nan_to_num(values.astype(np.float64), nan=np.inf)
    return np.asarray(splitmix64(cells.view(np.uint64) ^ factors).sum(axis=1))


@dataclass(frozen=True)
class Likeness:
    """Finds the rows that are copies of each other in what a model sees."""

    seen: Shared[tuple[Encoder, FloatArray]]
    """The encoder of what a model sees, and the bits that each feature holds."""
    enough: float
    """A row with fewer bits than this repeats by nature."""

    @classmethod
    def of(cls, data: Dataset, features: Features) -> "Likeness":
        """Return what finds copies among the dataset's rows, by what a model sees of these features."""
        leading_names = features.leading("entropy", MOST_FEATURES)[0] if features.count > MOST_FEATURES else None
        names, df, encoder = features.encoder(leading_names)
        shared = data.engine.share((encoder.for_models(), features.bits(names, df)))
        return cls(shared, 2 * np.log2(features.documents) + SPARE_BITS)

    def _keys(self, documents: Documents) -> tuple[Array, Array]:
        """Return a hash of what a model sees of each row, and which rows hold too few bits to be unique."""
        encoder, bits = self.seen.value
        values = encoder.encode(documents.content)
        return row_keys(values), (presence(values) if issparse(values) else ~np.isnan(values)) @ bits < self.enough

    def keys(self, documents: Documents) -> Array:
        """Return keys that copies share. Rows of too few bits share a key only if their whole content is the same."""
        keys, has_few_bits = self._keys(documents)
        if has_few_bits.any():
            keys[has_few_bits] = documents[has_few_bits].keys()
        return keys

    def without_copies(self, test: Corpus, train: Corpus) -> Corpus:
        """Return the test corpus without the rows that are copies of training rows."""
        keys = train.scan(lambda batches: (self._keys(batch)[0] for batch in batches)).collect()
        training_keys, repeats = np.unique(np.concatenate(keys), return_counts=True)
        rare_keys = test.engine.share(training_keys[repeats < BY_NATURE])

        def is_new(documents: Documents) -> Array:
            """Return which of the documents are not copies of training rows."""
            keys, has_few_bits = self._keys(documents)
            return np.asarray(has_few_bits | ~np.isin(keys, rare_keys.value))

        return test.where(is_new)


def keys_beside_identifiers(data: Dataset) -> Keys:
    """Return the function that keys rows for folds. It ignores identifiers, which would make every copy a new row."""
    if data.identifiers:
        return Likeness.of(data, data.features(labels=True, binning="quantile")).keys
    return Documents.keys
