"""What must not grow with the number of partitions, on a session whose spark.driver.maxResultSize is 64m."""

import gc
import os
import pickle

import numpy as np
import pyarrow as pa
import pytest

import fsspark
from fsspark.data.readers import splitting
from fsspark.data.records import Piece
from fsspark.engines.embedded import EmbeddedEngine
from fsspark.engines.spark.classic import ClassicEngine
from tests.support import corpus_of, in_partitions, random_corpus, random_table

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def wide_corpus(terms, documents=4000):
    """Each term is in two documents, and a few common ones tell the label."""
    random = np.random.default_rng(0)
    rare = (random.permutation(2 * terms) % terms).reshape(documents, -1)
    labels = random.integers(4, size=documents)
    common = np.where(random.random((documents, 5)) < 0.5, labels[:, None], 4) * 20 + random.integers(
        20, size=(documents, 5)
    )
    return pa.table(
        {"label": labels, "text": [" ".join(f"t{term}" for term in row) for row in np.hstack([rare, common])]}
    )


def work(corpus, table):
    def test():
        return in_partitions(wide_corpus(20_000), 2)

    shortlist = {"candidates": 300}
    return {
        "ranking": lambda: fsspark.select(corpus, "ig-round-robin", 50),
        "auto": lambda: fsspark.select(corpus, k=50),
        "f-test": lambda: fsspark.select(corpus, "f-test", 50),
        "mrmr": lambda: fsspark.select(corpus, "mrmr", 5),
        "least-squares": lambda: fsspark.select(corpus, "least-squares", 5),
        "mst": lambda: fsspark.select(corpus, "mst", 5),
        "pil": lambda: fsspark.select(corpus, "pil", 5, **shortlist),
        "term-strength": lambda: fsspark.select(corpus, "term-strength", 5),
        "search": lambda: fsspark.search(corpus, "genetic", population=8, generations=1, evaluator="rows"),
        "evaluate": lambda: fsspark.evaluate(corpus, ["ig"], [20], test(), classifier="naive-bayes").curves,
        "table": lambda: fsspark.select(table, k=3),
    }


def inputs(terms, partitions, spark=None):
    header, rows = random_table(0, rows=4000, columns=40)
    table = pa.table(list(zip(*rows, strict=True)), names=header)
    return in_partitions(wide_corpus(terms), partitions, spark), in_partitions(table, partitions, spark, table=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", work(None, None))
def test_what_the_driver_receives_does_not_grow_with_the_partitions(monkeypatch, name):
    """Every engine moves the same blocks, so this weighs them on the one that runs 400 tasks quickly."""
    collect = EmbeddedEngine.collect
    shuffle = EmbeddedEngine.shuffle
    received = []
    found = {}

    def weighing(engine, blocks):
        received.append(len(pickle.dumps(result := collect(engine, blocks))))
        return result

    def unweighed(*arguments):
        result = shuffle(*arguments)
        received.pop()  # where the blocks were put, which on Spark the JVM knows
        return result

    monkeypatch.setattr(EmbeddedEngine, "collect", weighing)
    monkeypatch.setattr(EmbeddedEngine, "shuffle", unweighed)
    for partitions in (16, 400):
        received.clear()
        found[partitions] = work(*inputs(200_000, partitions))[name](), sum(received)
    assert (found[400][0] == found[16][0], found[400][1] < 2 * found[16][1]) == (True, True), found


@pytest.mark.slow
def test_200_000_terms_in_200_partitions_on_spark_with_small_closures(spark, monkeypatch):
    from pyspark.core import rdd

    sizes = []
    prepare = rdd._prepare_for_python_RDD

    def weighing(context, command):
        sizes.append(len(rdd.CloudPickleSerializer().dumps(command)))
        return prepare(context, command)

    monkeypatch.setattr(rdd, "_prepare_for_python_RDD", weighing)
    assert work(*inputs(200_000, 200, spark))["mrmr"]() == work(*inputs(200_000, 2))["mrmr"]()
    assert work(*inputs(200_000, 4, spark))["mst"]() == work(*inputs(200_000, 2))["mst"]()
    assert max(sizes) < 100_000


@pytest.mark.slow
def test_shards_follow_the_reduced_size(monkeypatch):
    monkeypatch.setattr("fsspark.text.counting.SHARD_CELLS", 5000)
    table = pa.concat_tables([wide_corpus(10_000, 200)] * 20)
    few, many = (fsspark.count(in_partitions(table, partitions)).shards.partitions for partitions in (4, 400))
    assert few == many
    assert 4 <= few <= 8 + os.cpu_count()


def test_work_is_split_by_its_size_when_there_is_no_executor_yet():
    assert splitting.task_count([Piece("a.csv", "csv", 10**12)], cores=1) > 2000


@pytest.mark.slow
def test_the_order_of_a_shuffle_changes_nothing(monkeypatch):
    def results():
        corpus = corpus_of(random_corpus(0, documents=90), 12, memory=0.015)
        return [
            fsspark.select(corpus, method, 5) for method in ("auto", "ig-round-robin", "mst", "jmi", "term-strength")
        ]

    expected = results()
    shuffle = EmbeddedEngine.shuffle
    monkeypatch.setattr(
        EmbeddedEngine, "shuffle", lambda *given: shuffle(*given).map_partitions(lambda some: list(some)[::-1])
    )
    assert results() == expected


@pytest.mark.slow
def test_a_call_leaves_nothing_behind(spark, eight, monkeypatch):
    monkeypatch.setattr("fsspark.methods.pairs.cooccurrence.PRODUCTS_A_SECOND", 0)
    context = spark.sparkContext

    def held():
        gc.collect()
        return context._jsc.getPersistentRDDs().size(), len(os.listdir(context._temp_dir))

    before = held()
    counts = fsspark.count(fsspark.read(spark, eight))
    assert held() > before
    for method in ("chi2", "mst", "mrmr", "f-test") * 5:
        fsspark.select(fsspark.read(spark, eight), method, 2)
    del counts
    assert held() == before


def test_a_failure_of_spark_says_what_to_change(spark):
    with pytest.raises(Exception, match="maxResultSize") as failure:
        ClassicEngine(spark).spread([40 << 20] * 2).map(os.urandom).collect()
    assert type(failure.value).__name__ == "Py4JJavaError"
    assert "Raise spark.driver.maxResultSize" in failure.value.__notes__[0]
