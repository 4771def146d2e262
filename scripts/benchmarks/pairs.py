"""Methods that work on pairs, from the text of the 20 Newsgroups training split to a selection."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

import fsspark
from benchmarks.harness import Bench, Timed, apart, timed


def _matrix(path: str, terms: int | None = None) -> csr_matrix:
    from sklearn.feature_extraction.text import CountVectorizer

    vectoriser = CountVectorizer(binary=True, min_df=2, token_pattern=r"[^\W_]+", max_features=terms, dtype=np.int32)
    return vectoriser.fit_transform(pq.read_table(path)["text"].to_pylist())


def _mi(both: Any, one: Any, other: Any, n: int) -> Any:
    total = 0.0
    for cell, row, column in (
        (both, one, other),
        (one - both, one, n - other),
        (other - both, n - one, other),
        (n - one - other + both, n - one, n - other),
    ):
        total = total + cell * np.log2(np.maximum(cell, 1) * n / np.maximum(row * column, 1))
    return total / n


def scipy_pass(path: str) -> Timed:
    """X.T @ X in blocks, and mi of its non-zeros, on one core. Making X is not timed."""
    matrix = _matrix(path)

    def run() -> None:
        by_term, df = matrix.T.tocsr(), np.asarray(matrix.sum(axis=0), float).ravel()
        for start in range(0, len(df), 200):
            block = (by_term[start : start + 200] @ matrix).tocoo()
            _mi(block.data.astype(float), df[start + block.row], df[block.col], matrix.shape[0])

    return timed(run)


def scipy_tree(path: str) -> Timed:
    matrix = _matrix(path, 10_000)

    def run() -> float:
        both = (matrix.T @ matrix).toarray().astype(float)
        weights = _mi(both, both.diagonal()[:, None], both.diagonal(), matrix.shape[0])
        tree = minimum_spanning_tree(np.triu(2 - weights, 1))
        return float((2 - tree.data).sum())

    return timed(run)


def product(bench: Bench, method: str, **options: Any) -> int:
    """The number of Spark jobs that it took."""
    tracker = bench.spark.sparkContext.statusTracker()
    before = max(tracker.getJobIdsForGroup(), default=-1)
    fsspark.select(fsspark.read(bench.spark, bench.split("newsgroups")), method, 1000, **options)
    return max(tracker.getJobIdsForGroup()) - before


def _against_one_pass(bench: Bench, contenders: dict[str, Any]) -> None:
    product(bench, "mst", candidates=3000)
    results = bench.race({"SciPy pass": partial(apart, scipy_pass, bench.split("newsgroups")), **contenders})
    print("Spark jobs:", {name: results[name].result for name in contenders})


def pairwise(bench: Bench) -> None:
    """All 55,691 terms, against one single-core SciPy pass."""
    contenders = {name: partial(product, bench, name) for name in ("mst", "pil", "term-strength")}
    _against_one_pass(bench, contenders | {"mst --tree": partial(product, bench, "mst", tree=True)})


def greedy(bench: Bench) -> None:
    """1,000 of 55,691 terms, against the same pass. With 48 MB the matrix is not broadcast."""
    contenders = {name: partial(product, bench, name) for name in ("least-squares", "mrmr", "jmi", "cmim")}
    _against_one_pass(bench, contenders | {"mrmr --memory 48": partial(product, bench, "mrmr", memory=48)})


def dense_tree(bench: Bench) -> None:
    """The tree of 10,000 terms, against a dense matrix and SciPy's minimum_spanning_tree."""
    ours = partial(product, bench, "mst", tree=True, candidates=10_000)
    ours()
    bench.race({"fsspark": ours, "SciPy": partial(apart, scipy_tree, bench.split("newsgroups"))})
