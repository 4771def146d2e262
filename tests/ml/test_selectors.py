import json
import subprocess
import sys

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.stat import ChiSquareTest

import fsspark
from fsspark.ml import FeatureSelector, FeatureSelectorModel, TermSelector
from tests import oracles
from tests.support import random_corpus, read, reviews

ROWS = random_corpus(0, documents=90)
TERMS, COUNTS, _, MEMBERS = oracles.dense(ROWS)


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    rows = [(float(labels[0][1]), text, Vectors.dense(row)) for (labels, text), row in zip(ROWS, COUNTS, strict=True)]
    path = str(tmp_path_factory.mktemp("stored") / "rows")
    spark.createDataFrame(rows, ["label", "text", "features"]).coalesce(1).write.parquet(path)
    return spark.read.parquet(path)


def vectors(frame, column):
    return [row[0].toArray().tolist() for row in frame.select(column).collect()]


def test_params_follow_the_conventions():
    selector = TermSelector(k=5, stopWords="english").setMinDf(3).setOutputCol("out")
    assert selector.getK() == 5
    assert selector.getMinDf() == 3
    assert selector.getMaxDf() == 1.0
    assert selector.getInputCol() == "text"
    assert selector.copy({selector.k: 9}).getK() == 9
    assert selector.getK() == 5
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
    assert model.selectedFeatures == [2]
    assert vectors(model.transform(frame), "best") == x[:, [2]].tolist()
    assert model.selection.vectorise([dict(enumerate(row)) for row in x]).toarray().tolist() == x[:, [2]].tolist()


def test_a_filter_on_the_vectors_rows_reaches_the_source(frame):
    transformed = TermSelector(k=2, outputCol="terms").fit(frame).transform(frame)
    plan = transformed.where("label = 1")._jdf.queryExecution().executedPlan().toString()
    assert "EqualTo(label,1.0)" in plan


def test_saving_a_pipeline_on_another_scheme(frame):
    stages = [
        TermSelector(k=6, ngrams=2, values="tfidf", outputCol="terms"),
        FeatureSelector(featuresCol="terms", k=2, outputCol="best"),
    ]
    Pipeline(stages=stages).save("viewfs://test/data/pipeline")
    model = Pipeline.load("viewfs://test/data/pipeline").fit(frame)
    model.save("viewfs://test/data/model")
    loaded = PipelineModel.load("viewfs://test/data/model")
    assert loaded.stages[0].getNgrams() == 2
    assert loaded.stages[0].uid == stages[0].uid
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


def attributes(frame, column):
    by_type = frame.schema[column].metadata["ml_attr"]["attrs"]
    return [
        (own["name"], kind)
        for _, kind, own in sorted((own["idx"], kind, own) for kind in by_type for own in by_type[kind])
    ]


def test_names_groups_weights_and_time(spark, tmp_path):
    rows = reviews(0, 200).fillna("").assign(w=np.arange(200) % 4 + 0.5, day=np.arange(200), clock=np.arange(200) * 0.5)
    rows["colour"] = rows["colour"].replace("", "none")
    stages = [
        StringIndexer(inputCols=["colour", "size"], outputCols=["code", "fit"]),
        OneHotEncoder(inputCol="code", outputCol="hue"),
        TermSelector(inputCol="review", outputCol="terms", method="ig", k=2, weightCol="w", ban=["top"]),
        VectorAssembler(inputCols=["clock", "hue", "fit", "stars", "terms"], outputCol="features"),
    ]
    frame = spark.createDataFrame(rows)
    prepared = Pipeline(stages=stages).fit(frame)
    expected = fsspark.select(read(rows, text="review", weight_column="w"), "ig", 2, ban=["top"])
    assert prepared.stages[2].selection.scores == expected.scores
    frame = prepared.transform(frame).cache()
    selector = FeatureSelector(
        method="ig", k=4, featureGroup=["colour=hue_*"], include=["colour", "fit"], outputCol="best"
    )
    selector.setWeightCol("w").setTimeColumn("day").fit(frame).save(str(tmp_path / "model"))
    model = FeatureSelectorModel.load(str(tmp_path / "model"))
    assert model.selection.features == ["colour", "fit", "stars", f"terms_{expected.features[0]}"]
    plain = fsspark.select(read(rows[["colour", "label", "w"]], table=True, weight_column="w"), "ig")
    assert model.selection.scores[0] == pytest.approx(plain.scores[0])
    served = model.transform(frame)
    slots = model.selectedFeatures
    assert sorted(slots[:3]) == [1, 2, 3]
    assert slots[3:] == [4, 5, 6]
    assert attributes(served, "best") == [attributes(frame, "features")[slot] for slot in slots]
    assert attributes(served, "best")[3] == ("fit", "nominal")
    assert vectors(served, "best") == np.array(vectors(frame, "features"))[:, slots].tolist()
    by_presence = FeatureSelector(featuresCol="terms", method="ig", k=1, weightCol="w", outputCol="best").fit(frame)
    assert by_presence.selection.features == expected.features[:1]
    assert by_presence.selectedFeatures == [0]
    assert by_presence.selection.vectorise([{0: 3.0}]).toarray().tolist() == [[3]]


def test_a_nominal_slot_is_a_category(spark, tmp_path):
    random = np.random.default_rng(0)
    towns = random.integers(40, size=1200)
    labels = random.random(1200) < np.where(towns % 2, 0.7, 0.3)
    rows = [(float(label), f"town {town}", float(town % 3)) for label, town in zip(labels, towns, strict=True)]
    spark.createDataFrame(rows, "label double, town string, third double").write.parquet(str(tmp_path / "rows"))
    frame = spark.read.parquet(str(tmp_path / "rows"))
    stages = [
        StringIndexer(inputCol="town", outputCol="code"),
        VectorAssembler(inputCols=["third", "code"], outputCol="features"),
    ]
    frame = Pipeline(stages=stages).fit(frame).transform(frame)
    expected = ChiSquareTest.test(frame, "features", "label").first().statistics[1]
    selection = FeatureSelector(method="chi2", k=1).fit(frame).selection
    assert selection.features == ["code"]
    assert selection.scores == pytest.approx([expected])
    plain = frame.withMetadata("features", {})
    assert FeatureSelector(method="chi2", k=1, categorical=["1"]).fit(plain).selection.scores == selection.scores


def test_an_empty_weight_col_means_no_weights(frame):
    assert TermSelector(k=3, weightCol="").fit(frame).selection == TermSelector(k=3).fit(frame).selection


@pytest.mark.parametrize("vector", [Vectors.dense([1.0] * 3), Vectors.sparse(99, {0: 1.0})])
def test_vectors_of_another_size_are_refused(spark, frame, vector):
    model = FeatureSelector(method="ig", k=1, table=False, outputCol="best").fit(frame)
    with pytest.raises(Exception, match=f"fitted on vectors of {len(TERMS)} slots, and is given one of {len(vector)}"):
        model.transform(spark.createDataFrame([(vector,)], ["features"])).collect()
