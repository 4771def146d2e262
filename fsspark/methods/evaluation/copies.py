"""Rows that are alike in what a model sees. On both sides of a split, they would be remembered and not predicted."""

from collections.abc import Iterator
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
from fsspark.maths.arrays import Array, FloatArray, mixed, offsets_of, presence
from fsspark.methods.evaluation.folds import Keys

MOST_FEATURES = 1_000_000
SPARE_BITS, BY_NATURE = 10, 3
"""A row is no copy if it holds too few bits to be unique, or if the training rows themselves hold it so many times."""


def row_keys(values: Any) -> Array:
    """A hash of each row of a dense or a sparse matrix."""
    factors = mixed(np.arange(1, values.shape[1] + 1, dtype=np.uint64))
    if issparse(values):
        cells = mixed(values.data.astype(np.float64).view(np.uint64) ^ factors[values.indices])
        return np.diff(offsets_of(cells.view(np.int64))[values.indptr]).view(np.uint64)
    cells = np.nan_to_num(values.astype(np.float64), nan=np.inf)
    return np.asarray(mixed(cells.view(np.uint64) ^ factors).sum(axis=1))


@dataclass(frozen=True)
class Likeness:
    seen: Shared[tuple[Encoder, FloatArray]]
    """What a model sees, and the bits that each feature holds."""

    @classmethod
    def of(cls, data: Dataset, features: Features) -> "Likeness":
        leading = features.leading("entropy", MOST_FEATURES)[0] if features.count > MOST_FEATURES else None
        names, df, encoder = features.encoder(leading)
        return cls(data.engine.share((encoder.for_models(), features.bits(names, df))))

    def keys(self, documents: Documents) -> Array:
        """A document that holds no feature is like no other."""
        values = self.seen.value[0].encode(documents.content)
        keys = row_keys(values)
        if issparse(values) and (empty := np.diff(values.indptr) == 0).any():
            keys[empty] = documents[empty].keys()
        return keys

    def without_copies(self, test: Corpus, train: Corpus) -> Corpus:
        def keys(batches: Iterator[Documents]) -> Iterator[Array]:
            return map(self.keys, batches)

        known, repeats = np.unique(np.concatenate(train.scan(keys).collect()), return_counts=True)
        rare, enough = test.engine.share(known[repeats < BY_NATURE]), 2 * np.log2(repeats.sum()) + SPARE_BITS

        def is_new(documents: Documents) -> Array:
            encoder, bits = self.seen.value
            values = encoder.encode(documents.content)
            held = presence(values) @ bits if issparse(values) else ~np.isnan(values) @ bits
            return np.asarray((held < enough) | ~np.isin(row_keys(values), rare.value))

        return test.where(is_new)


def keys_beside_identifiers(data: Dataset) -> Keys:
    """An identifier would make every copy of a row a new one. Checkpoints under older rules keep their folds."""
    if data.identifiers and data.corpus.rules > 2:
        return Likeness.of(data, data.features(labels=True, binning="quantile")).keys
    return Documents.keys
