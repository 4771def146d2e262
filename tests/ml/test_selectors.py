import json
import subprocess
import sys

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import fsspark
from fsspark.ml import FeatureSelector, TermSelector
from tests import oracles
from tests.support import random_corpus

ROWS = random_corpus(0, documents=90)
TERMS, COUNTS, _, MEMBERS = oracles.dense(ROWS)


@pytest.fixture(scope="module")
def frame(spark):
    rows = [(float(labels[0][1]), text, Vectors.dense(row)) for (labels, text), row in zip(ROWS, COUNTS, strict=True)]
    return spark.createDataFrame(rows, ["label", "text", "features"]).cache()


def vectors(frame, column):
    return [row[0].toArray().tolist() for row in frame.select(column).collect()]


def test_params_follow_the_conventions():
    selector = TermSelector(k=5, stopWords="english").setMinDf(3).setOutputCol("out")
    assert (selector.getK(), selector.getMinDf(), selector.getMaxDf(), selector.getInputCol()) == (5, 3, 1.0, "text")
    assert (selector.copy({selector.k: 9}).getK(), selector.getK()) == (9, 5)
    assert "minDf: drop terms in fewer documents (default: 2, current: 3)" in selector.explainParams()
    with pytest.raises(TypeError, match="at least 1"):
        selector.setK(0)


@pytest.mark.parametrize("method", ["bns-max", "mst", "least-squares"])
def test_every_kind_of_method(frame, method):
    by_text = TermSelector(method=method, k=3).fit(frame)
    assert by_text.selection.method == method
    assert (
        vectors(by_text.transform(frame), by_text.getOutputCol())
        == COUNTS[:, [*map(TERMS.index, by_text.vocabulary)]].tolist()
    )


def test_a_search_and_vectors_in(frame):
    by_text = TermSelector(strategy="greedy", maxFeatures=1, measure="information-gain", objective="best").fit(frame)
    gains = {at: oracles.mi(column > 0, MEMBERS.argmax(axis=1)) for at, column in enumerate(COUNTS.T)}
    assert by_text.vocabulary == [TERMS[at] for at in oracles.best(gains, 1)]
    model = FeatureSelector(method="ig", k=3, table=False, outputCol="best").fit(frame)
    assert model.selectedFeatures == oracles.best(gains, 3)
    assert vectors(model.transform(frame), "best") == COUNTS[:, model.selectedFeatures].tolist()


def test_dense_vectors_as_a_table(spark):
    x = np.random.default_rng(0).normal(size=(100, 4))
    frame = spark.createDataFrame([(float(row[2] > 0), Vectors.dense(row)) for row in x], ["label", "features"])
    model = FeatureSelector(table=True, k=1, outputCol="best").fit(frame)
    assert (model.selectedFeatures, vectors(model.transform(frame), "best")) == ([2], x[:, [2]].tolist())
    assert model.selection.vectorise([dict(enumerate(row)) for row in x]).toarray().tolist() == x[:, [2]].tolist()


def test_cross_validator(frame):
    selector = TermSelector(outputCol="terms")
    pipeline = Pipeline(stages=[selector, NaiveBayes(featuresCol="terms")])
    grid = ParamGridBuilder().addGrid(selector.k, [1, 10]).build()
    tuned = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=MulticlassClassificationEvaluator(), numFolds=2, seed=0
    )
    assert len(tuned.fit(frame).bestModel.stages[0].vocabulary) == 10


def test_saving_a_pipeline_on_another_scheme(frame):
    stages = [
        TermSelector(k=6, ngrams=2, values="tfidf", outputCol="terms"),
        FeatureSelector(featuresCol="terms", k=2, outputCol="best"),
    ]
    Pipeline(stages=stages).save("viewfs://test/data/pipeline")
    model = Pipeline.load("viewfs://test/data/pipeline").fit(frame)
    model.save("viewfs://test/data/model")
    loaded = PipelineModel.load("viewfs://test/data/model")
    assert (loaded.stages[0].getNgrams(), loaded.stages[0].uid) == (2, stages[0].uid)
    assert vectors(loaded.transform(frame), "best") == vectors(model.transform(frame), "best")


@pytest.mark.slow
def test_another_process_and_no_spark_give_the_same_vectors(frame, tmp_path):
    model = Pipeline(stages=[TermSelector(k=8, stem="english", values="tfidf", outputCol="terms")]).fit(frame)
    model.save(str(tmp_path / "model"))
    code = """
import json, sys, fsspark
from pyspark.ml import PipelineModel
frame = fsspark.local_session().createDataFrame([[text] for text in json.load(sys.stdin)], ["text"])
print(json.dumps([row.terms.toArray().tolist() for row in PipelineModel.load(sys.argv[1]).transform(frame).collect()]))
"""
    texts = [text for _, text in ROWS]
    out = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], input=json.dumps(texts).encode())
    served = fsspark.Selection.load(next(tmp_path.rglob("selection.json"))).vectorise(texts, "tfidf")
    assert json.loads(out) == vectors(model.transform(frame), "terms") == served.toarray().tolist()


def test_weights_of_evidence_and_the_params_of_mllib(spark):
    rows = [(1.0, 1.0)] * 6 + [(0.0, 1.0)] * 3 + [(1.0, 2.0)] * 2 + [(0.0, 2.0)] * 9
    frame = spark.createDataFrame([(label, Vectors.dense(x)) for label, x in rows], ["label", "x"])
    model = FeatureSelector(featuresCol="x", table=True, method="iv", values="woe", outputCol="woe").fit(frame)
    assert np.unique(vectors(model.transform(frame), "woe")) == pytest.approx(np.log([1 / 3, 3]))
    with pytest.raises(TypeError, match=r"numTopFeatures is a Param of MLlib.*set k"):
        FeatureSelector(numTopFeatures=3)
