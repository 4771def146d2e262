"""The terms by which a night is judged: the markers that were published, and the night's own leaders.

A night is the labelled documents that are new since the last published run. A marker is one of a category's leading
terms. A tally is the counts of terms by category, and a shard is the share of the terms that one task holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import sub

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.records import ReadLog
from fsspark.data.totals import Totals
from fsspark.maths.arrays import flags, positions, sum_rows
from fsspark.maths.cutoffs import ranked_by_category
from fsspark.rescoring.drift import Occurrences
from fsspark.rescoring.evidence import Drift, Evidence, drift_of, enough_is_left, largest_classes
from fsspark.rescoring.nights import Night
from fsspark.store.runs import Run
from fsspark.text.counting import Counts, summed, tallies_of
from fsspark.text.dataset import TextData
from fsspark.text.encoder import TermEncoder
from fsspark.text.tally import EVERY, Tally
from fsspark.text.term_blocks import blocks

LEADERS = 10
CELLS_TRIED = 100_000
"""About how many cells a corpus has that could pass for a marker."""


@dataclass(frozen=True)
class TermWitness:
    """Measures a night's drift by the published markers and by the night's own leading terms."""

    data: TextData
    published: Run
    markers: list[str]
    """Each category's leading terms in the published run."""
    min_df: int

    @property
    def whole(self) -> Counts:
        """The counts of all the documents that are there now."""
        return self.data.counts

    def drift(self, night: Night) -> Drift:
        """Return how unlike the earlier documents the night is."""
        return drift_of(self.data, night, self.evidence)

    def evidence(self, night: Night) -> Evidence | None:
        """Return the terms' counts in the earlier documents and in the night, or None if they cannot be compared."""
        all_counts = self.whole
        tokeniser = all_counts.tokeniser
        by_difference = enough_is_left(all_counts.totals, night, self.published.manifest["documents"])
        if (earlier_counts := all_counts if by_difference else self._published_counts()) is None:
            return None
        todays_names = (
            dict(zip(earlier_counts.totals.categories, all_counts.totals.categories, strict=False))
            if all_counts.numeric
            else {}
        )
        classes = largest_classes(night.totals, all_counts.totals if all_counts.numeric else earlier_counts.totals)
        in_names = tokeniser.bag(pa.array([] if all_counts.numeric else classes, pa.string()))
        names, tallies, features_each = self._leading_terms(night, [*self.markers, *in_names.terms.to_pylist()])

        new = _occurrences(tallies, night.totals, names, classes)
        earlier_classes = tuple(
            {today: name for name, today in todays_names.items()}.get(name, name) for name in classes
        )
        old = _occurrences(
            earlier_counts.shards.map(lambda shard: shard.only(names)).collect(),
            earlier_counts.totals,
            names,
            earlier_classes,
        )
        old = Occurrences(*map(sub, old, new)) if by_difference else old
        in_name = np.zeros(old.cells.shape, bool)
        categories, words = in_names.values.nonzero()
        in_name[positions(in_names.terms, names)[words], categories] = True
        return Evidence(
            old,
            new,
            classes,
            TermEncoder(tokeniser, names),
            [repr(name) if df >= self.min_df else "a term" for name, df in zip(names.to_pylist(), new.df, strict=True)],
            positions(names, pa.array(self.markers, pa.string())) >= 0,
            CELLS_TRIED,
            features_each,
            in_name,
            not by_difference,
        )

    def _published_counts(self) -> Counts | None:
        """Return the published run's counts, or None unless it has some with tonight's tokeniser and kind of target."""
        if not (self.published.folder / "counts.json").exists():
            return None
        counts = self.published.counts(self.whole.engine)
        all_counts = self.whole
        same_bins = counts.numeric == all_counts.numeric and (
            not all_counts.numeric or len(counts.totals.sizes) == len(all_counts.totals.sizes)
        )
        return counts if same_bins and counts.tokeniser.has_the_options_of(all_counts.tokeniser) else None

    def _leading_terms(self, night: Night, known_terms: list[str]) -> tuple[pa.Array, Sequence[Tally], float]:
        """Return the known terms with the night's leaders, their counts in the night, and the terms per document."""
        totals = night.totals
        tokeniser = self.whole.tokeniser
        largest_categories = positions(pa.array(largest_classes(totals)), pa.array(totals.categories))

        def leading(shard: Tally) -> tuple[Tally, list[pa.Table], int]:
            """Return a shard's counts of the known and leading terms, its leaders' table if any, and its sum of df."""
            shard = shard.take(np.flatnonzero(flags(pc.not_equal(shard.features, EVERY))))
            df = shard.df(labelled_only=True)
            best = [
                block.markers(largest_categories, LEADERS)
                for block in blocks(shard.take(np.flatnonzero(df > 1)), totals)
            ]
            best = best and [ranked_by_category(pa.concat_tables(best), LEADERS)]
            names = [*known_terms, *(name for table in best for name in table["feature"].to_pylist())]
            return shard.only(pa.array(names, pa.string())), best, int(df.sum())

        night_tallies = night.tallies or night.documents.map_partitions(
            lambda batches: tallies_of(batches, tokeniser, ReadLog())
        )
        tallies, best, terms = zip(
            *summed(night_tallies, self.whole.shards.partitions).map(leading).collect(), strict=True
        )
        leaders = [table for tables in best for table in tables]
        leader_names = ranked_by_category(pa.concat_tables(leaders), LEADERS)["feature"].to_pylist() if leaders else []
        return pa.array(sorted({*known_terms, *leader_names}), pa.string()), tallies, sum(terms) / totals.labelled


def _occurrences(parts: Sequence[Tally], totals: Totals, names: pa.Array, classes: tuple[str, ...]) -> Occurrences:
    """Return the counts of the named terms in these classes, from the sum of the tallies."""
    tally = Tally.sum(parts).only(names).aligned(classes)
    rows = positions(tally.features, names)
    df = np.bincount(rows, tally.df(labelled_only=True), len(names)).astype(np.int64)
    sizes = np.array([totals.sizes[name] for name in classes], np.int64)
    return Occurrences(sum_rows(tally.cells(), rows, len(names)).toarray(), df, sizes, totals.labelled)
