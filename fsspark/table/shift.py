"""How far the columns of new rows have moved from those that were fitted."""

from collections.abc import Sequence

import numpy as np

from fsspark import journal
from fsspark.errors import listing
from fsspark.maths.arrays import Array
from fsspark.maths.chance import LEVEL
from fsspark.maths.independence import Statistics
from fsspark.maths.tables import SparseTables
from fsspark.maths.weight_of_evidence import stability_parts
from fsspark.table.coding import Coding

LARGE = 0.25


def shift_of(codings: Sequence[Coding], counts: Sequence[Array]) -> dict[str, float | None]:
    """Return each column's population stability index (PSI), from the new rows of each of its codes.

    It is None where the fitted rows are not known.

    A few rows have a large PSI by chance, and that draws no warning.
    """
    shift: dict[str, float | None] = dict.fromkeys(coding.name for coding in codings)
    large_shifts = {}
    for coding, new_rows in zip(codings, counts, strict=True):
        if any(coding.rows):
            table = np.stack([new_rows, [*coding.rows, 0]])
            shift[coding.name] = psi = float(stability_parts(table[0], table[1], table.sum(axis=1)).sum())
            if psi > LARGE and _chance_of(table.T) * len(codings) < LEVEL:
                large_shifts[coding.name] = psi
    if large_shifts:
        journal.warn(
            f"{listing(list(large_shifts))} {'have' if len(large_shifts) > 1 else 'has'} shifted since fitting, "
            f"with a PSI of up to {max(large_shifts.values()):.2f}. Check the units and the source, or select again."
        )
    return shift


def _chance_of(table: Array) -> float:
    """Return the p-value of the test that two samples, the table's columns, have one distribution."""
    table = table[table.any(axis=1)]
    codes, samples = np.nonzero(table)
    tables = SparseTables(codes, samples, table[codes, samples], np.array([0, len(table)]), table.sum(axis=0))
    return float(Statistics.of(tables).p_values()[0])
