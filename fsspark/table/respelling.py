"""Counting the spellings of one value together, under the commonest."""

import pyarrow as pa

from fsspark.data.spelling import commonest_spellings
from fsspark.table.column_values import ColumnValues
from fsspark.table.identifiers import seldom_repeat
from fsspark.table.value_counts import ValueCounts, add_counts


def respelt(value_counts: ValueCounts, classes: int) -> ValueCounts:
    """Return the counts of a block of worded columns, with the spellings of a value merged under the commonest."""
    values = ColumnValues.of(value_counts, classes)
    changed = False
    columns = []
    for entries, extent in zip(value_counts.columns, values.present.slices(), strict=True):
        words = entries.values
        rows = values.rows[extent]
        if not value_counts.shift and not seldom_repeat(len(rows), rows.sum()):
            counts = dict(zip(values.lows[extent].to_pylist(), rows.tolist(), strict=True))
            if aliases := commonest_spellings(counts):
                words = pa.array([aliases.get(word, word) for word in words.to_pylist()], pa.string())
                changed = True
        columns.append(words)
    return add_counts([value_counts._replace(values=pa.concat_arrays(columns))]) if changed else value_counts
