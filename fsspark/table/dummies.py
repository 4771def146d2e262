"""Noticing the dummies of one value, which would each take a place in a selection."""

import re
import shlex
from collections.abc import Iterator

import numpy as np

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.errors import listing
from fsspark.maths.arrays import Array, row_totals
from fsspark.table.counting import ColumnCounts
from fsspark.table.encoder import TableEncoder

MOST_NOTES = 10


def note_dummies(corpus: Corpus, counts: ColumnCounts) -> None:
    """Note the dummies of one value: columns of 0 and 1 with one prefix, where no row has a 1 in two of them.

    Only that last check takes a pass.
    """
    families = _families(counts)
    names = sorted({name for family in families.values() for name in family})
    crosstabs = {
        crosstab.coding.name: crosstab for crosstab in counts.crosstabs(names, "quantile") if crosstab.coding.is_dummy
    }
    rows_on = {
        name: row_totals(crosstab.tables(len(counts.totals.sizes))[0])[1] for name, crosstab in crosstabs.items()
    }
    encoders = {
        prefix: TableEncoder(tuple(crosstabs[name].coding for name in family))
        for prefix, family in sorted(families.items())
        if rows_on.keys() >= set(family) and sum(map(rows_on.__getitem__, family)) <= counts.totals.labelled
    }
    if not encoders:
        return
    shared = corpus.engine.share(list(encoders.values()))

    def most_on(batches: Iterator[Documents]) -> Iterator[Array]:
        """Return, for each batch, the most columns of each family that are 1 in any one row."""
        return (
            np.array([(encoder.encode(rows.content) == 1).sum(axis=1).max() for encoder in shared.value])
            for rows in batches
        )

    exclusive_prefixes = [
        prefix for prefix, most in zip(encoders, corpus.scan(most_on).fold(np.maximum), strict=True) if most == 1
    ]
    for prefix in [
        candidate for candidate in exclusive_prefixes if not candidate[:-1].startswith(tuple(exclusive_prefixes))
    ][:MOST_NOTES]:
        name = prefix[:-1] + " group" * (prefix[:-1] in counts.profiles)
        journal.note(
            f"{listing(families[prefix], 3)} look like dummies of one value. To keep or drop them as one feature, "
            f"pass --feature-group {shlex.quote(name + '=' + prefix + '*')}."
        )


def _families(counts: ColumnCounts) -> dict[str, list[str]]:
    """Return the columns under each prefix that several share, where all of them have two values."""
    if sum(profile.facts.distinct == 2 for profile in counts.profiles.values()) < 2:
        return {}
    families: dict[str, list[str]] = {}
    for name in counts.profiles:
        for mark in re.finditer(r"(?<=[^=,])[_ .:-]", re.split("[=,]", name)[0]):
            families.setdefault(name[: mark.end()], []).append(name)
    return {
        prefix: names
        for prefix, names in families.items()
        if len(names) > 1 and all(counts.profiles[name].facts.distinct == 2 for name in names)
    }
