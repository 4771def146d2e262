"""The small parts that blocks travel in.

PySpark buffers items by their number and not by their size, and a large one strains a small heap.
"""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from fsspark.chunk_streams import as_file

FRAGMENT = 1 << 16
Fragment = tuple[tuple[int, int], int, int, bytes]
"""The task and the serial number of a block; where this part starts; the block's size; and the part."""


def fragments(task: int, blocks: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Fragment]]:
    """Yield the blocks' fragments, each with the partition that its block names.

    A block's arrays are cut where they lie, and not copied whole.
    """
    for serial, (target, block) in enumerate(blocks):
        buffers: list[Any] = []
        pickle.dump(block, SimpleNamespace(write=buffers.append), 5)
        views = [pickle.PickleBuffer(data).raw() for data in buffers]
        start = 0
        size = sum(map(len, views))
        for part in (view[at : at + FRAGMENT] for view in views for at in range(0, len(view), FRAGMENT)):
            yield target, ((task, serial), start, size, bytes(part))
            start += len(part)


def joined(parts: Iterable[Fragment]) -> Iterator[Any]:
    """Yield each block once all its fragments have arrived."""
    parts_by_block: dict[tuple[int, int], dict[int, bytes]] = {}
    bytes_arrived: Counter[tuple[int, int]] = Counter()
    for block, start, size, data in parts:
        parts_by_block.setdefault(block, {})[start] = data
        bytes_arrived[block] += len(data)
        if bytes_arrived[block] == size:
            del bytes_arrived[block]
            yield pickle.load(as_file(data for _, data in sorted(parts_by_block.pop(block).items())))
