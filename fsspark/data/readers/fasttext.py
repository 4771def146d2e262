"""fastText's lines: words, of which those that start with __label__ are labels."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from fsspark.data.documents import TOKENS
from fsspark.data.readers.streams import numbered_lines
from fsspark.data.records import BATCH_BYTES, Reading, Records
from fsspark.maths.arrays import gathered

_LABEL = re.compile(r"(?<!\S)__label__(\S*)")


def read_fasttext(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    """Yield the lines as records with the columns `label` and `text`, in batches."""
    lines = (line for _, line in numbered_lines(chunks, reading))
    for batch in gathered(lines, len, BATCH_BYTES):
        labels = pa.array([[label.rstrip(",") for label in _LABEL.findall(line)] for line in batch], TOKENS)
        yield reading.batch(pa.table({"label": labels, "text": [_LABEL.sub("", line).strip() for line in batch]}))
