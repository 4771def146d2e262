"""Whole numbers as they travel between processes: in their narrowest type, and compressed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fsspark.maths.arrays import Array


@dataclass
class Packed:
    """An array of counts that pickles small, since most of its entries are small or 0."""

    counts: Array

    def plus(self, other: "Packed") -> "Packed":
        if self.counts.dtype != other.counts.dtype:
            return Packed(self.counts + other.counts)
        self.counts += other.counts
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        counts = self.counts
        narrow = np.min_scalar_type(counts.max(initial=0)) if counts.dtype.kind == "u" else counts.dtype
        data = (
            pa.compress(np.ascontiguousarray(counts, narrow).data.cast("B"), "lz4", asbytes=True)
            if counts.size
            else b""
        )
        return _unpacked, (data, narrow, counts.shape, counts.dtype)


def _unpacked(data: bytes, narrow: np.dtype[Any], shape: tuple[int, ...], wide: np.dtype[Any]) -> Packed:
    plain = pa.decompress(data, int(np.prod(shape)) * narrow.itemsize, "lz4") if data else b""
    return Packed(np.frombuffer(plain, narrow).reshape(shape).astype(wide))
