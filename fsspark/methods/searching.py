"""Subset search on a corpus: hold out, shortlist, measure, search, and test."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.core.arrays import positions
from fsspark.core.measures.confusion import WRAPPER_MEASURES, Validation
from fsspark.core.measures.folds import HELD_OUT
from fsspark.core.search import engine
from fsspark.core.search.archive import Archive, Step
from fsspark.core.search.plan import Outcome, Plan
from fsspark.core.search.subsets import Lattice, Subset
from fsspark.errors import InputError
from fsspark.methods.dataset import Dataset, Features
from fsspark.methods.measuring import NAIVE_BAYES, Census, constant, evaluator_for
from fsspark.methods.search_request import goal_of, settled
from fsspark.methods.space import Space, default_ranking
from fsspark.options import Options
from fsspark.readers.checks import check_labels, check_records
from fsspark.selection import Selection

DEFAULT_CANDIDATES = 1000
HISTORY = pa.schema([(name, pa.float64() if name == "best_value" else pa.int64()) for name in Step._fields])


class Checkpoint(Protocol):
    def open(self, data: dict[str, Any], options: Options) -> dict[Subset, Sequence[float]]:
        """The values to resume from."""

    def add(self, values: dict[Subset, Sequence[float]]) -> None: ...

    def flush(self) -> None: ...


class Search:
    """`data` and `features` are what the search may see: the corpus without its held-out rows."""

    def __init__(self, whole: Dataset) -> None:
        self.options = options = settled(whole.options)
        self._whole, self._census = whole.corpus, Census.of(whole.corpus)
        check_records(self._census.audit, self._census.totals.documents)
        check_labels(self._census.audit, self._census.totals, options)
        self.documents = self._census.totals.documents
        self._wrapper = options.measure[0] in WRAPPER_MEASURES
        self._folds = folds = self._census.folds(self._whole, options.folds if self._wrapper else 1, options.holdout)
        seen = self._whole.where(lambda batch: folds.of(batch) != HELD_OUT) if options.holdout else self._whole
        self.data = Dataset(options, seen)
        self.features: Features = self.data.features(labels=True, binning="quantile")
        size = options.candidates or (self.features.count if options.table else DEFAULT_CANDIDATES)
        self._ranking = default_ranking(self.features, min(size, self.features.count))
        space = Space.of(self.features, True, self._ranking["feature"].to_pylist())
        self._space = replace(space, categories=self._census.totals.categories)
        self._lattice = Lattice(len(space), min(options.max_features or len(space), len(space)))

    def _evaluator(self, parts: Any, folds: int, way: str) -> Any:
        validation = Validation(self.options.measure, folds, len(self._space.categories), self._census.multi_label)
        return evaluator_for(self.data, self._space, parts, validation, self.options.classifier or NAIVE_BAYES, way)

    def run(self, checkpoint: Checkpoint | None = None) -> Selection:
        options = self.options
        assert options.strategy is not None and options.direction is not None
        identity = {"digest": f"{self._census.digest:x}", "features": self._space.names.to_pylist()}
        known = checkpoint.open(identity, options) if checkpoint else {}
        way = "executors" if (options.strategy, options.evaluator) == ("genetic", "auto") else options.evaluator
        unlimited = options.max_evaluations is None and options.max_seconds is None
        budget = engine.STRATEGIES[options.strategy].budget if unlimited else np.inf
        settings = {own.name: getattr(options, own.name) for own in fields(Plan) if hasattr(options, own.name)}
        settings["blind_start"] = self._wrapper and not options.table
        plan = Plan(positions(self._ranking["feature"], self._space.names).tolist(), refuse_over=budget, **settings)
        parts = [(self.data.corpus, self._folds.of if self._wrapper else constant(0))]
        with self._evaluator(parts, options.folds, way) as evaluator, journal.stage("Searching"):
            seconds = np.inf if options.max_seconds is None else options.max_seconds
            limits = options.max_evaluations or budget, seconds
            archive = Archive(self._lattice, goal_of(options), evaluator, *limits, known, self._reporter(checkpoint))
            try:
                outcome = engine.run(options.strategy, options.direction, archive, plan)
            finally:
                if checkpoint:
                    checkpoint.flush()
        return self._selection(archive, outcome, {"evaluator": evaluator.way, "processes": len(evaluator.processes)})

    def _reporter(self, checkpoint: Checkpoint | None) -> Callable[[Archive, Sequence[Subset]], None]:
        def report(archive: Archive, new: Sequence[Subset]) -> None:
            if checkpoint and new:
                checkpoint.add({subset: archive.entries[subset].values for subset in new})
            detail = f"{len(archive.entries):,} subsets"
            if archive.best is not None:
                detail += f", best {archive.entries[archive.best].values[0]:.4f} with {archive.best.bit_count():,}"
            journal.advance(len(archive.entries), self.options.max_evaluations, detail)

        return report

    def _selection(self, archive: Archive, outcome: Outcome, facts: dict[str, Any]) -> Selection:
        options, best = self.options, archive.best
        if best is None:
            raise InputError(
                f"The search reached no subset within --max-features {self._lattice.cap} ({outcome.stopped_by}). "
                "Raise that or the budget, loosen the bound, or search forward."
            )
        values = archive.entries[best].values
        facts = {name: getattr(options, name) for name in ("strategy", "direction", "objective")} | facts
        facts |= {"measure": list(options.measure), "value": values[0], "values": list(values)}
        facts |= {"evaluations": len(archive.entries), "optimal": outcome.optimal, "stopped_by": outcome.stopped_by}
        if archive.goal.smallest:
            facts |= {"bound": archive.bound.tolist(), "meets_bound": archive.meets(best)}
            if not archive.meets(best):
                journal.warn("No subset that was tried meets the bound, so this is the nearest. Loosen the bound.")
        if not best:
            journal.warn("No subset that was tried beats having no features. Try --look-ahead 2, or another strategy.")
        if options.holdout:
            facts["holdout_value"] = self._held_out(best)
        names, scores = self._in_order(archive, outcome, best)
        history = pa.Table.from_pylist([step._asdict() for step in archive.history], HISTORY)
        more = {"details": {"search": facts}, "tables": {"history": history}}
        return self.data.selection(self.features, f"{options.strategy} search", names, scores, **more)

    def _held_out(self, subset: Subset) -> float:
        folds = self._folds
        parts = [(self._whole.where(lambda batch: folds.of(batch) == HELD_OUT), constant(0))]
        parts += [(self.data.corpus, constant(1))] * self._wrapper
        with self._evaluator(parts, 1, "auto") as evaluator:
            return float(evaluator([subset])[0, 0])

    def _in_order(self, archive: Archive, outcome: Outcome, best: Subset) -> tuple[list[str], list[float]]:
        """As a greedy search added them, with the measure at each step; otherwise by the default ranking."""
        if best in outcome.path:
            added: dict[str, float] = {}
            for before, after in pairwise(outcome.path[: outcome.path.index(best) + 1]):
                for name in self._space.named(self._lattice.members(before ^ after)):
                    if added.pop(name, None) is None:
                        added[name] = archive.entries[after].values[0]
            return list(added), list(added.values())
        chosen = set(self._space.named(self._lattice.members(best)))
        rows = [row for row in self._ranking.select(["feature", "score"]).to_pylist() if row["feature"] in chosen]
        return [row["feature"] for row in rows], [row["score"] for row in rows]
