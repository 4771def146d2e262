"""Terms of documents that repeat a subject. Whatever is judged against chance allows for each term's design effect."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc

from fsspark.data.corpus import Corpus
from fsspark.maths.cutoffs import Cut, ranked, scores_of
from fsspark.table.subjects import design_effects
from fsspark.text.term_blocks import TermBlock
from fsspark.text.terms import Terms


class SubjectTerms(Terms):
    """The driver holds a number for every term."""

    def __init__(self, corpus: Corpus, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._designs = cache(partial(self._of_every_term, corpus))

    def _of_every_term(self, corpus: Corpus) -> pa.Table:
        scored = self._scored.map(lambda shard: shard.features.to_pylist()).collect()
        names, _, encoder = self.encoder([name for some in scored for name in some])
        return pa.table({"feature": names, "score": design_effects(corpus, encoder, self.totals)})

    def top(self, column: str, cut: Cut) -> pa.Table:
        if column not in ("chi2", "adjusted_ig", "clear_ig") or not self.count:
            return super().top(column, cut)
        every = super().top(column, Cut())
        designs, scores = scores_of(every["feature"], self._designs()), every["score"].to_numpy()
        if column == "chi2":
            judged = {"score": scores / designs, "p_value": chdtrc(len(self.totals.sizes) - 1, scores / designs)}
        else:
            gain = scores_of(every["feature"], super().top("ig", Cut()))
            adjusted = scores
            if column == "clear_ig":
                adjusted = scores_of(every["feature"], super().top("adjusted_ig", Cut()))
            judged = {"score": np.minimum(scores, gain - (gain - adjusted) * designs)}
        return cut.apply(ranked(pa.table({"feature": every["feature"]} | judged)), self.count)

    def above(self, by_chance: float) -> list[str]:
        gains = self.top("ig", Cut(threshold=by_chance))
        telling = gains["score"].to_numpy() > by_chance * scores_of(gains["feature"], self._designs())
        return list(gains["feature"].filter(telling).to_pylist())

    def _scorer(self) -> Callable[[TermBlock], pa.Table]:
        by_rows = super()._scorer()
        if not self._score_columns or not self.scored:
            return by_rows
        designs = self.counts.engine.share(self._designs())

        def scores(block: TermBlock) -> pa.Table:
            table = by_rows(block)
            chi2 = table["chi2"].to_numpy() / scores_of(table["feature"], designs.value)
            return table.set_column(table.column_names.index("chi2"), "chi2", [chi2])

        return scores
