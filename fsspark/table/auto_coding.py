"""Which coding `auto` takes for a column of numbers. Even bins suit most, but they can average a relation away."""

import math
from typing import Literal

from fsspark.table.column_scores import ColumnScores

AutoCoding = Literal["auto", "uneven", "categories"]
UNLIKELY = 1e-6
VALUES_PER_CUT = 4
"""Cuts that lie closer set single values apart, and follow no curve."""


def are_codes(scores: dict[str, ColumnScores], mdl_cuts: int) -> bool:
    """Whether whole numbers tell far more as categories than in order."""
    apart, binned = scores["categories"], scores["auto"]
    expected_gain = (apart.ig - apart.adjusted_ig) - (binned.ig - binned.adjusted_ig)
    far_more = apart.adjusted_ig > 2 * max(binned.adjusted_ig, 0) + max(expected_gain, 0.01)
    in_no_order = apart.adjusted_ig > 1.5 * scores["mdl"].adjusted_ig or VALUES_PER_CUT * mdl_cuts > apart.values
    return far_more and apart.p_chance < UNLIKELY and in_no_order


def is_uneven(scores: dict[str, ColumnScores], distinct: int, rows: float, even: str = "auto") -> bool:
    """Whether MDL's cuts tell a quarter more than the `even` bins, as with seasons or a narrow band.

    They were fitted to the label, so what they add must also pay for saying where they are.
    """
    gain, cuts = max(scores[even].adjusted_ig, 0), scores["mdl"].values - 1
    more = scores["mdl"].adjusted_ig - gain
    if more <= gain / 4 or VALUES_PER_CUT * cuts > distinct:
        return False
    return more * rows > cuts * math.log2(distinct) - math.log2(UNLIKELY)
