"""Quality against the number of features. The vocabulary and every selection come from the training part only."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.data.checks import check_labels, check_records, has_classes
from fsspark.data.corpus import Corpus, Labelling
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.data.names import AS_NUMBERS
from fsspark.data.spelling import fold_label
from fsspark.errors import InputError, listing
from fsspark.input_kinds import dataset_of, kind_for
from fsspark.maths.arrays import FloatArray, positions
from fsspark.maths.chance import LEVEL
from fsspark.methods import registry
from fsspark.methods.additive.verdicts import CONFIRMED
from fsspark.methods.evaluation.advice import best_guess, recommended
from fsspark.methods.evaluation.confusion import RATIOS, REGRESSION_MEASURES, Validation
from fsspark.methods.evaluation.copies import Likeness
from fsspark.methods.evaluation.folding import FoldCounts, constant
from fsspark.methods.evaluation.folds import Folds, Periods, tested
from fsspark.methods.evaluation.measuring import evaluator_for, metric_of, sample_for
from fsspark.methods.evaluation.model_sample import ModelSample
from fsspark.methods.search.subsets import Lattice
from fsspark.methods.selecting import make_selection, method_name
from fsspark.methods.space import Space
from fsspark.options import Options
from fsspark.report.page import evaluation_html
from fsspark.table.roles import with_weighing
from fsspark.text.terms import Terms

COUNTED_METRICS = tuple(f"{ratio}-{average}" for ratio in RATIOS for average in ("micro", "macro"))
ALL = "all"
GUESS = "guess"
Split = tuple[Dataset, Corpus]


@dataclass(frozen=True)
class Evaluation:
    """The result of `fsspark.evaluate`: a model's quality with each selection, and a recommendation.

    Attributes
    ----------
    curves : list of dict
        A row for each method and size, one named "all" and one named "guess". Each has `method`, `k`, the metrics (such
        as `f1_micro`), and the `spread` of the chosen metric over the folds.
    baseline : float
        The chosen metric with all the features.
    recommendation : dict or None
        A `method`, a `k`, its `value`, its `features` and its F1 `by_class`. It is None if nothing beats a guess.
    metric : str
        The name of the chosen metric.
    with_leak : list of dict
        The curves with a suspected leak, which the other figures leave out. It is empty if none is suspected.
    model_rows : int or None
        Where the model could not hold all the rows, the size of the sample that it was fitted and judged on.

    Examples
    --------
    >>> evaluation = fsspark.evaluate(table, ["ig"], k=[1, 2], folds=3)
    >>> evaluation.to_pandas()[["method", "k", "f1_micro"]].round(2)
      method  k  f1_micro
    0    all  4      0.95
    1     ig  1      0.80
    2     ig  2      0.95
    3  guess  0      0.53
    >>> evaluation.recommendation["k"]
    2
    """

    curves: list[dict[str, Any]]
    baseline: float
    recommendation: dict[str, Any] | None
    metric: str
    with_leak: Sequence[dict[str, Any]] = ()
    model_rows: int | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the manifest's `evaluation`, without the optional fields that are empty."""
        return {name: value for name, value in vars(self).items() if value or name not in ("with_leak", "model_rows")}

    def to_pandas(self) -> Any:
        """Return the curves as a pandas DataFrame, with a row for each method and size."""
        return pa.Table.from_pylist(self.curves).to_pandas()

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows for the evaluation."""
        return evaluation_html(self.to_json())


class _Judge(NamedTuple):
    """What measures a selection."""

    validation: Validation
    categories: tuple[str, ...]
    model: Any
    sample: ModelSample | None


def options_of(method: str, options: Options) -> Options:
    """Return the options under which one of the compared methods selects."""
    return replace(options, method=method, stability=None)


def methods_of(options: Options) -> list[str]:
    """Return the names of the methods to compare, without repeats."""
    names = options.methods or kind_for(options).compared_methods
    return list(dict.fromkeys(method_name(options_of(name, options)) for name in names))


def evaluate(data: Dataset, test: Corpus | None) -> Evaluation:
    """Compare the methods and sizes on the test set or by folds. The recommendation leaves out a suspected leak."""
    options = data.options
    metric = metric_of(data)
    count = _features(data).count
    included = _features(data).included
    leaks = [name for name in data.leaks if name not in included]
    identifiers = list(data.identifiers)
    leaks = leaks if len(leaks) < count else []
    test = test and replace(test, target=data.corpus.target, labelling=Labelling(known=data.totals.categories))
    sizes: dict[str, Any] = {role: options.value(role) for role in AS_NUMBERS}
    test = test and with_weighing(replace(test, options=replace(test.options, **sizes)))
    likeness = Likeness.of(data, _features(data).without(leaks))
    counts = FoldCounts.of(test) if test else FoldCounts.of(data.corpus, likeness.keys)
    if test is not None:
        _check_test(data, test, counts)
        test, counts = _without_copies(data, test, counts, likeness)
    totals = counts.totals if test is None else counts.totals + data.totals
    names = REGRESSION_MEASURES if metric in REGRESSION_MEASURES else tuple(dict.fromkeys([*COUNTED_METRICS, metric]))
    validation = Validation(
        names, 1, len(totals.judged), totals.multi_label, in_time=False, by_class=metric not in REGRESSION_MEASURES
    )

    default = "linear" if validation.regresses or "log-loss" in names else "svm"
    model = default if options.classifier is None else options.classifier
    judge = _Judge(validation, totals.judged, model, sample_for(data, _features(data), totals, validation, model))
    corpus = data.corpus
    fold_plan = None
    if test is None:
        fold_plan = counts.folds(corpus, options.folds)
        with journal.stage("Dealing folds"):
            corpus = corpus.with_folds(fold_plan.of)

    def evaluated_without(excluded: list[str]) -> tuple[Dataset, list[dict[str, Any]], FloatArray]:
        """Return the dataset without these features, the rows of its curves, and the F1 of each class.

        The F1 values have the shape (folds, rows, classes).
        """
        banned_names = identifiers + excluded  # a fold may be too small to show an identifier for what it is
        dataset = dataset_of(corpus, replace(options, left_out=tuple(banned_names))) if banned_names else data
        with closing(_folds(dataset, corpus, fold_plan)) as folds:  # a fold that fails must not leave the journal muted
            splits = [(dataset, test)] if test is not None else folds
            points, by_class = _curves(splits, count - len(excluded), len(included), judge, metric, options)
        return dataset, [*points[:-1], best_guess(points[-1], counts.totals)], by_class

    with_leak = evaluated_without([])[1] if leaks else []
    dataset, points, by_class = evaluated_without(leaks)
    advice = None
    folds = 1 if test else options.folds
    choice = recommended(points[1:-1], points[-1], metric, options.tolerance, counts.totals, folds)
    if choice and (not dataset.design.dealings or _any_beyond_chance(dataset)):
        point, advice = choice
        with journal.repeating():
            advice |= {"features": _select(dataset, advice["method"], advice["k"]), "ban": identifiers + leaks}
        f1_by_class = zip(totals.judged, by_class[:, points.index(point)].T, strict=False)
        advice["by_class"] = {name: {"f1": float(f1.mean()), "spread": _spread(f1)} for name, f1 in f1_by_class}
    else:
        journal.warn("No selection beats a guess by more than chance would, so nothing is recommended.", first=True)
    baseline = points[0][metric.replace("-", "_")]
    return Evaluation(points, baseline, advice, metric, with_leak, judge.sample.rows if judge.sample else None)


def _features(data: Dataset) -> Features:
    """Return the dataset's features as a model sees them, with labels and with numbers in quantile bins."""
    return data.features(labels=True, binning="quantile")


def _any_beyond_chance(data: Dataset) -> bool:
    """Return whether any feature beats chance under the design. Rows that depend on each other flatter a model."""
    features = _features(data)
    if isinstance(features, Terms):
        return features.significant(LEVEL / features.count).num_rows > 0
    with journal.repeating():
        selection = make_selection(data, options_of("auto", data.options).updated(k="auto"))
    return CONFIRMED in selection.details["verdicts"].values()


def _check_test(data: Dataset, test: Corpus, counts: FoldCounts) -> None:
    """Raise if the test set cannot be judged by a model of the input, and warn of what would distort the figures."""
    check_records(counts.log, counts.totals.documents)
    if shared_paths := {piece.path for piece in test.listing.pieces} & {
        piece.path for piece in data.corpus.listing.pieces
    }:
        journal.warn(f"{min(shared_paths)} is both trained and tested on, so these figures are too high.")
    if not counts.totals.labelled:
        check_labels(counts.log, counts.totals, data.options)
    if counts.log.kinds != data.log.kinds:
        raise InputError("The test set is of another kind than the input. Give inputs of one kind.")
    for name in sorted({name for names in data.log.headers.values() for name in names} - counts.log.columns):
        raise InputError(f"The test set lacks the column {name!r}. Add it, or leave it out with --exclude.")
    if counts.totals.unlabelled:
        journal.warn(f"Left out {counts.totals.unlabelled:,} test document(s) that have no label.")
    training_labels = data.totals.categories
    sizes = counts.totals.sizes
    if unknown_labels := [name for name in counts.totals.categories if name not in training_labels]:
        near_matches = {*map(fold_label, unknown_labels)} & {*map(fold_label, training_labels)}
        remedy = "Pass --fold-labels to take them as the same." if near_matches else "Spell them alike."
        if len(unknown_labels) == len(sizes):
            raise InputError(
                f"The test set's labels, {listing(unknown_labels, 5)}, are none of the input's, "
                f"{listing(training_labels, 5)}. {remedy}"
            )
        share = sum(sizes[name] for name in unknown_labels) / sizes.total()
        journal.warn(
            f"{share:.1%} of the test set's labels are not in the input, and count as errors: "
            f"{listing(unknown_labels, 5)}." + f" {remedy}" * bool(near_matches)
        )


def _without_copies(data: Dataset, test: Corpus, counts: FoldCounts, likeness: Likeness) -> tuple[Corpus, FoldCounts]:
    """Return the test set without its copies of training rows, and the counts of what is left."""
    test = likeness.without_copies(test, data.corpus)
    remaining_counts = FoldCounts.of(test)
    if not remaining_counts.totals.labelled:
        raise InputError("Every test row is a copy of a training row. Give other rows, or drop --test to use folds.")
    if copies := counts.totals.labelled - remaining_counts.totals.labelled:
        journal.warn(f"Left out {copies:,} test row(s) that are copies of training rows.")
    return test, remaining_counts


def _folds(data: Dataset, folded_corpus: Corpus, folds: Folds | Periods | None) -> Generator[Split, None, None]:
    """Yield each fold's training data and test rows. The documents of `folded_corpus` know their folds."""
    assert folds is not None
    corpus = replace(folded_corpus, options=data.corpus.options)
    for fold in range(data.options.folds):
        journal.note(f"Fold {fold + 1} of {data.options.folds}")
        with journal.repeating():
            train = data.read_again(corpus.where(partial(folds.trained, fold)), whole=False)
            if not has_classes(train.totals):
                raise InputError(
                    f"The training rows of fold {fold + 1} have only one label, so no model can be fitted to them. "
                    "Use fewer --folds, or give a --test set."
                )
            yield train, corpus.where(partial(tested, fold))


def _spread(values: FloatArray) -> float | None:
    """Return the standard deviation over the folds, or None for the single value of a test set."""
    return float(values.std(ddof=1)) if len(values) > 1 else None


def _curves(
    splits: Iterable[Split],
    count: int,
    included: int,
    judge: _Judge,
    metric: str,
    options: Options,
) -> tuple[list[dict[str, Any]], FloatArray]:
    """Return the rows of the curves, and the F1 of each class with the shape (folds, rows, classes)."""
    wanted_sizes = options.sizes or {min(k, count) for k in kind_for(options).compared_sizes}
    if max(wanted_sizes) > count:
        journal.warn(f"Asked for {max(wanted_sizes):,} features, but there are only {count:,}: all are kept.")
    methods = methods_of(options)
    sizes = sorted({min(max(k, included), count) for k in wanted_sizes})
    names = judge.validation.names
    values = np.array([_metrics_on_split(*split, methods, sizes, judge) for split in splits])
    rows = [{"method": method, "k": k} for method, k in [(ALL, count), *product(methods, sizes), (GUESS, 0)]]
    for row, by_fold in zip(rows, values.transpose(1, 2, 0), strict=True):
        row |= {name.replace("-", "_"): float(by_fold[at].mean()) for at, name in enumerate(names)}
        row["spread"] = _spread(by_fold[names.index(metric)])
    return rows, values[:, :, len(names) :]


def _metrics_on_split(
    train: Dataset,
    test: Corpus,
    methods: list[str],
    sizes: list[int],
    judge: _Judge,
) -> Any:
    """Fit and judge a model for each point of the curves on one split, and return the values, shape (points, values).

    The points are all the features, each method at each size, and no features. The values are the metrics, followed
    for classes by each class's F1. The fits run on the workers, and the fit of all the features starts first.
    """
    features = _features(train)
    selections = [selection for method in methods for selection in _selections(train, method, sizes)]
    names = features.encoder(None)[0].to_pylist()
    space = replace(
        Space.of(features, labels=True, names=sorted({*names}.union(*selections))), categories=judge.categories
    )
    lattice = Lattice(len(space), len(space))
    subsets = [
        lattice.from_flags(positions(space.names, pa.array(selected, pa.string())) >= 0)
        for selected in (names, *selections, [])
    ]
    parts = [(test, constant(0)), (train.corpus, constant(1))]
    evaluator = evaluator_for(train, space, parts, judge.validation, judge.model, "executors", sample=judge.sample)
    with journal.stage("Fitting models"):
        distinct_subsets = list(dict.fromkeys(subsets))
        return evaluator(distinct_subsets)[[distinct_subsets.index(subset) for subset in subsets]]


def _select(data: Dataset, method: str, k: int) -> list[str]:
    """Return the names of the best k features by the method, or of all if there are fewer."""
    count = registry.METHODS[method].features(data).count
    return make_selection(data, options_of(method, data.options).updated(k=min(k, count))).features


def _selections(train: Dataset, method: str, sizes: list[int]) -> list[list[str]]:
    """Return the method's selection at each size. A nested method runs only once."""
    if not registry.METHODS[method].nested:
        return [_select(train, method, k) for k in sizes]
    longest_selection = _select(train, method, sizes[-1])
    return [longest_selection[:k] for k in sizes]
