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
        """Return the sum of the two arrays. Where their types agree, this one is changed in place."""
        if self.counts.dtype != other.counts.dtype:
            return Packed(self.counts + other.counts)
        self.counts += other.counts
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        counts = self.counts
        narrow_type = np.min_scalar_type(counts.max(initial=0)) if counts.dtype.kind == "u" else counts.dtype
        data = (
            pa.compress(np.ascontiguousarray(counts, narrow_type).data.cast("B"), "lz4", asbytes=True)
            if counts.size
            else b""
        )
        return _unpacked, (data, narrow_type, counts.shape, counts.dtype)


def _unpacked(data: bytes, narrow_type: np.dtype[Any], shape: tuple[int, ...], wide_type: np.dtype[Any]) -> Packed:
    """Return the counts that `Packed.__reduce__` compressed, in their first type."""
    raw_bytes = pa.decompress(data, int(np.prod(shape)) * narrow_type.itemsize, "lz4") if data else b""
    return Packed(np.frombuffer(raw_bytes, narrow_type).reshape(shape).astype(wide_type))
