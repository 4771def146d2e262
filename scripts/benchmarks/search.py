"""Subset search against scikit-learn, mlxtend and sklearn-genetic-opt."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB

import fsspark
from benchmarks.harness import Bench, Timed, apart, timed

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
COSTLY = "sklearn.ensemble.ExtraTreesClassifier"


def corpus(bench: Bench) -> fsspark.Corpus:
    return fsspark.read(bench.spark, bench.split("newsgroups"))


def matrix(bench: Bench, selection: fsspark.Selection, part: str = "train") -> tuple[Any, Any]:
    table = pq.read_table(bench.split("newsgroups", part))
    return selection.vectorise(table["text"].to_pylist()), np.unique(table["label"].to_pylist(), return_inverse=True)[1]


def score_on_test(bench: Bench, selection: fsspark.Selection, columns: Any = slice(None)) -> float:
    (train, labels) = matrix(bench, selection)
    (test, truth) = matrix(bench, selection, "test")
    return float(
        f1_score(truth, MultinomialNB().fit(train[:, columns], labels).predict(test[:, columns]), average="micro")
    )


def peer_genetic(counts: Any, labels: Any) -> tuple[int, Any]:
    from sklearn_genetic import GAFeatureSelectionCV

    search = GAFeatureSelectionCV(
        MultinomialNB(), cv=FOLDS, scoring="f1_micro", population_size=200, generations=20, n_jobs=2, verbose=False
    ).fit(counts, labels)
    return len(search.logbook.chapters["parameters"]), np.flatnonzero(search.support_)


def genetic(bench: Bench) -> None:
    """2,000 candidates, population 200, 20 generations, 5 folds. Our time includes reading and counting the text."""
    candidates = fsspark.select(corpus(bench), k=2000)
    search = partial(
        fsspark.search, corpus(bench), "genetic", candidates=2000, population=200, generations=20, patience=99
    )
    results = bench.race(
        {"fsspark": search, "sklearn-genetic-opt": partial(apart, peer_genetic, *matrix(bench, candidates))}
    )
    (seconds, ours), (peer_seconds, (evaluations, columns)) = results.values()
    rate = ours.details["search"]["evaluations"] / seconds
    peer_rate = evaluations / peer_seconds
    print(f"evaluations per second: {rate:.1f} against {peer_rate:.1f}, {rate / peer_rate:.1f}x")
    capped = search(max_features=len(columns))
    print(f"test micro-F1: peer {score_on_test(bench, candidates, columns):.4f} with {len(columns)} terms")
    for name, chosen in (("genetic", capped), ("genetic", ours), ("ranking", candidates.first(len(ours)))):
        print(f"  fsspark's {name} {score_on_test(bench, chosen):.4f} with {len(chosen)} terms")


def ours_costly(path: str, cores: int) -> Timed:
    from fsspark import journal

    spark = fsspark.local_session(master=f"local[{cores}]")
    options: Any = {"classifier": COSTLY, "classifier_option": "n_estimators=10", "max_features": 50, "candidates": 500}
    search = partial(fsspark.search, fsspark.read(spark, path), "genetic", generations=1, **options)
    search(population=4)
    with journal.recording() as notes:
        search(population=12)
    spark.stop()
    return Timed(notes.timings["Searching"])


def joblib_costly(counts: Any, labels: Any, cores: int) -> Timed:
    from joblib import Parallel, delayed
    from sklearn.ensemble import ExtraTreesClassifier

    random = np.random.default_rng(0)
    model = ExtraTreesClassifier(10, random_state=0)
    tasks = [
        delayed(cross_val_score)(model, counts[:, random.choice(500, 50, False)], labels, cv=FOLDS) for _ in range(23)
    ]
    with Parallel(cores) as pool:
        pool(tasks[:2])
        return timed(pool, tasks)


def costly(bench: Bench) -> None:
    """The gain from a second core with a costly classifier (ten extra trees), beside joblib's."""
    data = matrix(bench, fsspark.select(corpus(bench), k=500))
    contenders = {f"fsspark, {n}": partial(apart, ours_costly, bench.split("newsgroups"), n) for n in (1, 2)}
    contenders |= {f"joblib, {n}": partial(apart, joblib_costly, *data, n) for n in (1, 2)}
    one, two, peer_one, peer_two = (result.seconds for result in bench.race(dict(contenders)).values())
    print(f"gain: fsspark {one / two:.2f}x, joblib {peer_one / peer_two:.2f}x")


def peer_sequential(library: str, counts: Any, labels: Any) -> None:
    from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
    from sklearn.feature_selection import SequentialFeatureSelector

    settings = {"cv": FOLDS, "scoring": "f1_micro", "n_jobs": 2}
    if library == "mlxtend":
        Mlxtend(MultinomialNB(), k_features=20, **settings).fit(counts, labels)
    else:
        SequentialFeatureSelector(MultinomialNB(), n_features_to_select=20, **settings).fit(counts, labels)


def sequential(bench: Bench) -> None:
    """Greedy forward with naive Bayes, 20 of 500 terms. Our time includes reading and counting the text."""
    counts, labels = matrix(bench, fsspark.select(corpus(bench), k=500))
    ours = partial(fsspark.search, corpus(bench), "greedy", candidates=500, max_features=20)
    peers = {
        name: partial(apart, peer_sequential, name, counts.tocsc(), labels, limit=bench.limit)
        for name in ("scikit-learn", "mlxtend")
    }
    found = bench.race({"fsspark": ours, **peers})["fsspark"].result
    print(f"fsspark chose {len(found)} terms in {found.details['search']['evaluations']:,} evaluations")


def proofs(bench: Bench) -> None:
    """The smallest consistent subsets of mushroom and vote, with proof, from the CSV files."""

    def solve(name: str, strategy: str) -> Any:
        found = fsspark.search(fsspark.read(bench.spark, bench.data / "tables" / f"{name}.csv", table=True), strategy)
        return len(found), found.details["search"]["optimal"], found.details["search"]["evaluations"]

    solve("monk1", "breadth-first")
    cases = (("mushroom", "breadth-first"), ("vote", "breadth-first"), ("vote", "branch-and-bound"))
    for name, (_, result) in bench.race({", ".join(case): partial(solve, *case) for case in cases}).items():
        print(f"{name}: size, proved, evaluations = {result}")


def hundred(bench: Bench) -> None:
    """At most 100 terms: the genetic algorithm at its defaults against the default ranking, on the test split."""
    print(f"top 100 of the ranking: {score_on_test(bench, fsspark.select(corpus(bench), k=100)):.4f}")
    for seed in range(bench.rounds):
        seconds, found = timed(partial(fsspark.search, corpus(bench), "genetic", max_features=100, seed=seed))
        print(f"seed {seed}: {score_on_test(bench, found):.4f}, {len(found)} terms, {seconds:.0f} s, {found.details}")
