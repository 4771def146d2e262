"""Quality against the number of features. The vocabulary and every selection come from the training part only."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fsspark import journal
from fsspark.core.arrays import Array, positions, rounded
from fsspark.core.documents import Documents
from fsspark.core.measures.confusion import RATIOS, Validation
from fsspark.core.measures.folds import Folds
from fsspark.core.search.subsets import Lattice
from fsspark.errors import InputError
from fsspark.methods import registry
from fsspark.methods.dataset import Dataset, Features
from fsspark.methods.measuring import Census, constant, evaluator_for
from fsspark.methods.space import Space
from fsspark.options import Options
from fsspark.readers.checks import check_labels, check_records
from fsspark.spark.corpus import Corpus

METRICS = tuple(f"{ratio}-{average}" for ratio in RATIOS for average in ("micro", "macro"))
TERM_METHODS, TABLE_METHODS = ("ig-round-robin", "chi2-max", "least-squares"), ("ig", "mrmr", "jmi")
TERM_SIZES, TABLE_SIZES = (30, 100, 300, 1000, 3000), (1, 2, 3, 5, 10, 20, 50, 100, 300, 1000)
DEFAULT_TOLERANCE = 0.01
ALL = "all"


class Evaluation(NamedTuple):
    curves: list[dict[str, Any]]
    """A row for each method and size, and one named `all`: `method`, `k` and the metrics, such as `f1_micro`."""
    baseline: float
    recommendation: dict[str, Any]


def methods_of(options: Options) -> list[str]:
    names = options.methods or (TABLE_METHODS if options.table else TERM_METHODS)
    return list(dict.fromkeys(registry.method_name(replace(options, method=name, candidates=None)) for name in names))


def evaluate(data: Dataset, test: Corpus | None) -> Evaluation:
    options, methods = data.options, methods_of(data.options)
    count = _features(data).count
    wanted = options.sizes or [k for k in (TABLE_SIZES if options.table else TERM_SIZES) if k < count] or [count]
    if max(wanted) > count:
        journal.warn(f"Asked for {max(wanted):,} features, but there are only {count:,}: all are kept.")
    sizes = sorted({min(k, count) for k in wanted})
    points = [(ALL, count), *((method, k) for method in methods for k in sizes)]
    census = Census.of(test or data.corpus)
    if test is not None:
        check_records(census.audit, census.totals.documents)
        if shared := {piece.path for piece in test.listing.pieces} & {p.path for p in data.corpus.listing.pieces}:
            journal.warn(f"{min(shared)} is both trained and tested on, so these figures are too high.")
        if not census.totals.labelled:
            check_labels(census.audit, census.totals, options)
        if census.audit.kinds != data.counted.audit.kinds:
            raise InputError("The test set is of another kind than the input. Give inputs of one kind.")
        for name in {name for names in data.counted.audit.headers.values() for name in names} - census.audit.columns:
            raise InputError(f"The test set lacks the column {name!r}. Add it, or leave it out with --exclude.")
        if census.totals.unlabelled:
            journal.warn(f"Left out {census.totals.unlabelled:,} test document(s) that have no label.")
    totals = census.totals if test is None else census.totals + data.counted.totals
    validation = Validation(METRICS, 1, len(totals.sizes), totals.sizes.total() > totals.labelled)
    splits = [(data, test)] if test is not None else _folds(data, census)
    values = np.mean([_score(*split, methods, sizes, validation, totals.categories) for split in splits], axis=0)
    columns = [name.replace("-", "_") for name in METRICS]
    rows = zip(points, values.tolist(), strict=True)
    curves: list[dict[str, Any]] = [
        {"method": method, "k": k} | dict(zip(columns, own, strict=True)) for (method, k), own in rows
    ]
    return Evaluation(curves, curves[0][options.metric.replace("-", "_")], _recommend(curves[1:], options))


def _features(data: Dataset) -> Features:
    return data.features(labels=True, binning="quantile")


def _folds(data: Dataset, census: Census) -> Iterator[tuple[Dataset, Corpus]]:
    folds, count = census.folds(data.corpus, data.options.folds), data.options.folds
    for fold in range(count):
        journal.note(f"Fold {fold + 1} of {count}")
        training, tested = (data.corpus.where(partial(_side, folds, fold, side)) for side in (False, True))
        with journal.repeating():
            yield Dataset(data.options, training), tested


def _side(folds: Folds, fold: int, tested: bool, documents: Documents) -> Array:
    return ((folds.of(documents) == fold) & documents.labelled()) == tested


def _score(
    train: Dataset,
    test: Corpus,
    methods: list[str],
    sizes: list[int],
    validation: Validation,
    categories: tuple[str, ...],
) -> Any:
    """Shape (points, metrics). The fits run on the executors, the all-features one first."""
    features = _features(train)
    chosen = [selection for method in methods for selection in _selections(train, method, sizes)]
    names = Space.of(features, True).names.to_pylist()
    space = replace(Space.of(features, True, sorted({*names}.union(*chosen))), categories=categories)
    lattice = Lattice(len(space), len(space))

    def subset(own: list[str]) -> int:
        return lattice.from_flags(positions(space.names, pa.array(own, pa.string())) >= 0)

    parts = [(test, constant(0)), (train.corpus, constant(1))]
    with (
        evaluator_for(train, space, parts, validation, train.options.classifier or "svm", "executors") as evaluator,
        journal.stage("Fitting classifiers"),
    ):
        return evaluator([subset(own) for own in (names, *chosen)])


def _selections(train: Dataset, name: str, sizes: list[int]) -> list[list[str]]:
    method = registry.METHODS[name]
    options = replace(train.options, method=name, candidates=train.options.candidates if method.documents else None)

    def select(k: int) -> list[str]:
        return registry.select(train, replace(options, k=min(k, method.features(train).count))).features

    if not method.nested:
        return [select(k) for k in sizes]
    longest = select(sizes[-1])
    return [longest[:k] for k in sizes]


def _recommend(curves: list[dict[str, Any]], options: Options) -> dict[str, Any]:
    metric = options.metric.replace("-", "_")
    tolerance = DEFAULT_TOLERANCE if options.tolerance is None else options.tolerance
    best = max(point[metric] for point in curves)
    near = [point for point in curves if rounded(point[metric]) >= rounded(best - tolerance)]
    choice = min(near, key=lambda point: (point["k"], -rounded(point[metric])))
    return {"method": choice["method"], "k": choice["k"], "value": choice[metric], "best": best, "tolerance": tolerance}
