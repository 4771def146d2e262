"""Subset search on a corpus: hold out, shortlist, measure, search, and test.

A measure says what a subset is worth, and a strategy is the order in which subsets are tried. A wrapper measure fits a
model.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.checks import check_labels, check_records
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.data.sampling import is_sampled
from fsspark.errors import InputError
from fsspark.input_kinds import kind_for
from fsspark.maths.arrays import positions
from fsspark.maths.cutoffs import Cut
from fsspark.methods.evaluation.confusion import REGRESSION_MEASURES, WRAPPER_MEASURES, Validation
from fsspark.methods.evaluation.copies import keys_beside_identifiers
from fsspark.methods.evaluation.evaluators import Evaluator
from fsspark.methods.evaluation.folding import FoldCounts, constant
from fsspark.methods.evaluation.folds import HELD_OUT
from fsspark.methods.evaluation.measuring import NAIVE_BAYES, evaluator_for, metric_of
from fsspark.methods.method import Ranked
from fsspark.methods.search import strategies
from fsspark.methods.search.archive import Archive, HistoryRow
from fsspark.methods.search.joint import JOINT_MEASURES
from fsspark.methods.search.plan import Outcome, Plan
from fsspark.methods.search.request import goal_of, settled
from fsspark.methods.search.subsets import Lattice, Subset
from fsspark.methods.selecting import selection_of
from fsspark.methods.space import Space
from fsspark.options import Options
from fsspark.selection import Selection

MOSTLY_ALONE = 0.8
PROBED = 64
NEARLY = 0.02
PROBED_ROWS = 50_000
HISTORY = pa.schema([(name, pa.float64() if name == "best_value" else pa.int64()) for name in HistoryRow._fields])


class Resumable(NamedTuple):
    """What a checkpoint must know of a search."""

    identity: dict[str, Any]
    """Facts that differ if the data or the candidates do."""
    features: list[str]
    """The features that the search chooses among, in name order."""
    with_screened: Callable[[], list[str]]
    """Returns those features together with the columns that were left out."""
    evaluate: Evaluator


class Checkpoint(Protocol):
    """Where a search saves the values that it has found, so that it can resume."""

    def open(self, search: Resumable, options: Options) -> dict[Subset, Sequence[float]]:
        """Return the values to resume from."""

    def add(self, values: dict[Subset, Sequence[float]]) -> None:
        """Take the values of newly evaluated subsets, to be saved."""

    def flush(self) -> None:
        """Save any values that are not yet saved."""


class Search:
    """One subset search. `data` and `features` are what it may see: the corpus without its held-out rows."""

    options: Options
    _whole: Corpus
    _wrapper: bool

    def __init__(self, whole: Dataset) -> None:
        asked_options = whole.options
        self._prepare(whole, settled(asked_options))
        open_choice = not (
            asked_options.measure
            or asked_options.metric
            or asked_options.bound
            or asked_options.tolerance
            or asked_options.objective
        )
        if not open_choice:
            return
        measure = metric_of(whole, self._model(whole.numeric))
        if self._shows_nothing():
            journal.note(f"Most rows are alone in their group, so the measure is {measure}, not inconsistency.")
            self._prepare(whole, settled(replace(asked_options, measure=(measure,))))
        elif self._wrapper and measure == "f1-macro":
            self.options = replace(self.options, measure=(measure,))

    def _shows_nothing(self) -> bool:
        """Return whether the best features make the rows consistent only by setting each apart, as noise would."""
        if self.options.measure != ("inconsistency",) or self.options.strategy == "branch-and-bound":
            return False
        order = [at for at in positions(pa.array(list(self._scores)), self._free).tolist() if at >= 0][:PROBED]
        prefixes = list(accumulate(1 << at for at in order))
        probe_corpus = self.data.corpus
        if self.documents > PROBED_ROWS:
            journal.note(f"The measure is chosen from a sample of about {PROBED_ROWS:,} rows.")
            probe_corpus = probe_corpus.where(partial(is_sampled, PROBED_ROWS / self.documents, self.options.seed + 1))
        evaluator = self._evaluator([(probe_corpus, constant(0))], 1, "auto", ["inconsistency", "alone"])
        inconsistency, alone = evaluator(prefixes).T
        first_sufficient = int(np.argmax(inconsistency <= inconsistency[-1] + NEARLY))
        states = np.diff(self._space.encoder.offsets)[self._lattice.columns(prefixes[first_sufficient])] - 1.0
        return bool(alone[first_sufficient] >= 0.5 and np.log(np.maximum(states, 1)).sum() > np.log(4 * self.documents))

    def _prepare(self, whole: Dataset, options: Options) -> None:
        """Deal the folds, hold out rows, and shortlist the candidates."""
        self.options = options
        self._kind = kind_for(options)
        self._whole = whole.corpus
        self._counts = FoldCounts.of(whole.corpus, keys_beside_identifiers(whole))
        check_records(self._counts.log, self._counts.totals.documents)
        check_labels(self._counts.log, self._counts.totals, options)
        self.documents = self._counts.totals.documents
        self._wrapper = options.measure[0] in WRAPPER_MEASURES
        self._folds = folds = self._counts.folds(self._whole, options.folds if self._wrapper else 1, options.holdout)
        self.data = (
            whole.read_again(self._whole.where(lambda batch: folds.of(batch) != HELD_OUT)) if options.holdout else whole
        )
        self.features: Features = self.data.features(labels=True, binning="quantile")
        shortlist = self._shortlist(self.features)
        self._scores = dict(zip(shortlist.features, shortlist.scores, strict=True))
        categories = self._counts.totals.judged if self._wrapper else self._counts.totals.categories
        self._space = space = replace(
            Space.of(self.features, labels=True, names=shortlist.features), categories=categories
        )
        included_count = len(space.included)
        cap = options.max_features or len(space)
        if min(cap, len(space)) <= included_count:
            raise InputError(
                "--include leaves the search nothing to choose. Raise --max-features or --candidates, or include less."
            )
        self._lattice = Lattice(
            len(space) - included_count, min(cap, len(space)) - included_count, tuple(space.included)
        )
        self._free = space.names.take(np.delete(np.arange(len(space)), space.included))

    def _evaluator(self, parts: Any, folds: int, way: str, measures: Sequence[str] = ()) -> Evaluator:
        """Return what scores subsets on these corpora, by the search's measures or by the ones given."""
        options = self.options
        names = tuple(measures or self.options.measure)
        validation = Validation(
            names,
            folds,
            len(self._space.categories),
            self._counts.multi_label,
            in_time=bool(options.time_column),
            by_class=False,
            by_subject=bool(options.time_column and options.group_column),
        )
        return evaluator_for(
            self.data, self._space, parts, validation, self._model(validation.regresses), way, self._lattice
        )

    def _model(self, regresses: bool) -> Any:
        """Return the user's model, or else the default for a number or for classes."""
        classifier = self.options.classifier
        return classifier if classifier is not None else "linear" if regresses else NAIVE_BAYES

    def run(self, checkpoint: Checkpoint | None = None) -> Selection:
        """Search, and return the best subset. A `checkpoint` supplies known values and receives the new ones."""
        options = self.options
        assert options.strategy is not None and options.direction is not None
        identity: dict[str, Any] = {"digest": f"{self._counts.digest:x}", "features": self._space.names.to_pylist()}
        identity["included"] = self._space.included
        way = "executors" if (options.strategy, options.evaluator) == ("genetic", "auto") else options.evaluator
        is_unlimited = options.max_evaluations is None and options.max_seconds is None
        budget = strategies.STRATEGIES[options.strategy].budget if is_unlimited else np.inf
        settings = {
            setting.name: getattr(options, setting.name) for setting in fields(Plan) if hasattr(options, setting.name)
        }
        settings["blind_start"] = self._wrapper and not self._kind.one_feature_predicts and not self._space.included
        ranking = positions(pa.array(list(self._scores)), self._free)
        plan = Plan(ranking[ranking >= 0].tolist(), refuse_over=budget, **settings)
        evaluator = self._evaluator(
            [(self.data.corpus, self._folds.of if self._wrapper else constant(0))], options.folds, way
        )
        self._whole.source.check_unchanged()  # or the checkpoint would hold the values of other rows
        resumable = Resumable(identity, self._free.to_pylist(), self._with_screened, evaluator)
        known_values = checkpoint.open(resumable, options) if checkpoint else {}
        with journal.stage("Searching"):
            limits = options.max_evaluations or budget, np.inf if options.max_seconds is None else options.max_seconds
            archive = Archive(
                self._lattice, goal_of(options), evaluator, *limits, known_values, self._reporter(checkpoint)
            )
            try:
                outcome = strategies.run(options.strategy, options.direction, archive, plan)
            finally:
                if checkpoint:
                    checkpoint.flush()
        return self._selection(archive, outcome, {"evaluator": evaluator.way, "processes": len(evaluator.processes)})

    def _shortlist(self, features: Features) -> Ranked:
        """Return the included features and the best others by information gain, as many as the search chooses among."""
        size = min(self.options.candidates or self._kind.search_candidates or features.count, features.count)
        return Ranked.of(lambda view, cut: view.shortlist(cut.k), features, Cut(k=size))

    def _with_screened(self) -> list[str]:
        """Return the names of the candidates and of every other typed column, sorted, without the included ones."""
        columns = self.features.accounts([]).get("columns")
        typed_columns = [row["feature"] for row in columns.to_pylist() if row["type"]] if columns else []
        return sorted({*self._free.to_pylist(), *typed_columns}.difference(self.features.included))

    def _reporter(self, checkpoint: Checkpoint | None) -> Callable[[Archive, Sequence[Subset]], None]:
        """Return the function that saves each batch to the checkpoint and reports the progress."""

        def report(archive: Archive, new: Sequence[Subset]) -> None:
            if checkpoint and new:
                checkpoint.add({subset: archive.entries[subset].values for subset in new})
            detail = f"{len(archive.entries):,} subsets"
            if archive.best is not None:
                detail += f", best {archive.entries[archive.best].values[0]:.4f} with {archive.best.bit_count():,}"
            journal.advance(len(archive.entries), self.options.max_evaluations, detail)

        return report

    def _selection(self, archive: Archive, outcome: Outcome, facts: dict[str, Any]) -> Selection:
        """Return the best subset as a Selection, with the search's facts and history. Warn of a doubtful result."""
        options = self.options
        best = archive.best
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
        if not best and not self._space.included:
            journal.warn("No subset that was tried beats having no features. Try --look-ahead 2, or another strategy.")
        elif options.measure[0] in JOINT_MEASURES:
            self._check_groups(best)
        if options.holdout:
            facts |= self._held_out(best)
        names, scores = self._in_order(archive, outcome, best)
        history = pa.Table.from_pylist([step._asdict() for step in archive.history], HISTORY)
        more = {"details": {"search": facts}, "tables": {"history": history}}
        return selection_of(self.features, f"{options.strategy} search", Ranked(names, scores, more))

    def _check_groups(self, subset: Subset) -> None:
        """Warn if the subset sets most rows apart, since a measure of joint values then shows nothing."""
        share_alone = self._evaluator([(self.data.corpus, constant(0))], 1, "auto", ["alone"])([subset])[0, 0]
        if share_alone >= MOSTLY_ALONE:
            journal.warn(
                f"{share_alone:.0%} of the rows are alone in their group, so {self.options.measure[0]} shows nothing "
                f"here: noise would do as well. Use --measure {'r2' if self.data.numeric else 'f1-macro'} "
                "--classifier knn, or select -m auto.",
                first=True,
            )

    def _held_out(self, subset: Subset) -> dict[str, Any]:
        """Return the measure on the held-out rows, and how well a model of the subset and a guess predict them."""
        folds = self._folds
        options = self.options
        held_out = (self._whole.where(lambda batch: folds.of(batch) == HELD_OUT), constant(0))
        parts = [held_out, (self.data.corpus, constant(1))]
        value = float(self._evaluator(parts[: 1 + self._wrapper], 1, "auto")([subset])[0, 0])
        regresses = options.measure[0] in REGRESSION_MEASURES if self._wrapper else self.data.numeric
        metric = "r2" if regresses else "f1-micro" if self._counts.multi_label else "accuracy"
        space = Space.of(
            self.features, labels=True, names=self._space.named(self._lattice.columns(subset) if subset else [0])
        )
        validation = Validation(
            (metric,), 1, len(self._space.categories), self._counts.multi_label, in_time=False, by_class=False
        )
        model = (not self._wrapper and self._kind.held_out_model) or self._model(regresses)
        evaluator = evaluator_for(
            self.data, replace(space, categories=self._space.categories), parts, validation, model, "auto"
        )
        prediction, guess = evaluator([(1 << len(space)) - 1 if subset or space.included else 0, 0])[:, 0].tolist()
        rows = self._counts.totals.labelled - self.features.totals.labelled
        if prediction - guess < rows**-0.5:  # two standard errors of a share, at most
            journal.warn(
                f"On the held-out rows the subset's {metric} is {prediction:.3f}, "
                f"no better than a guess ({guess:.3f}).",
                first=True,
            )
        return {
            "holdout_value": value,
            "holdout_metric": metric,
            "holdout_prediction": prediction,
            "holdout_guess": guess,
        }

    def _in_order(self, archive: Archive, outcome: Outcome, best: Subset) -> tuple[list[str], list[float]]:
        """Return the best subset's names and scores.

        They are as a greedy search added them, with the measure at each step, and otherwise as the default ranking has
        them.
        """
        if best in outcome.path:
            scores_by_name = dict.fromkeys(self.features.included, archive.entries[outcome.path[0]].values[0])
            for before, after in pairwise(outcome.path[: outcome.path.index(best) + 1]):
                for name in self._free.take(self._lattice.members(before ^ after)).to_pylist():
                    if scores_by_name.pop(name, None) is None:
                        scores_by_name[name] = archive.entries[after].values[0]
            return list(scores_by_name), list(scores_by_name.values())
        chosen_names = set(self._space.named(self._lattice.columns(best)))
        return [name for name in self._scores if name in chosen_names], [
            score for name, score in self._scores.items() if name in chosen_names
        ]
