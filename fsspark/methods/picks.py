"""What a method returns."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import pyarrow as pa


class Picks(NamedTuple):
    """Features, best first, and their scores. `more` sets further fields of the Selection."""

    features: Sequence[str]
    scores: Any
    more: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def of(cls, ranking: pa.Table, **more: Any) -> "Picks":
        return cls(ranking["feature"].to_pylist(), ranking["score"].to_numpy(), more)
