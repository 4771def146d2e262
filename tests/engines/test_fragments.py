import random

import numpy as np
import pyarrow as pa

from fsspark.engines.spark.fragments import FRAGMENT, fragments, joined


def test_blocks_are_whole_again_whatever_the_order_of_their_fragments():
    numbers = np.arange(60_000).reshape(200, 300)
    blocks = [None, numbers, numbers.T, numbers[:, ::2], pa.array(["é" * 99] * 2000), b"x" * FRAGMENT, "y" * 200_000]
    parts = [part for task in (0, 1) for _, part in fragments(task, ((0, block) for block in enumerate(blocks)))]
    random.Random(0).shuffle(parts)
    found = list(joined(parts))
    assert sorted(number for number, _ in found) == sorted([*range(len(blocks))] * 2)
    assert all(np.array_equal(block, blocks[number]) for number, block in found)
    assert max(len(part[-1]) for part in parts) == FRAGMENT
