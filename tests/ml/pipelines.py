"""Spark ML as its users call it: on stored data, with the result written. Each function takes a session first."""

from contextlib import redirect_stdout
from io import StringIO

from pyspark.ml import Pipeline
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import fsspark
from fsspark.ml import FeatureSelector, TermSelector


def stored(spark, rows, folder, form):
    """Return the (label, text) rows, with an id each, as a DataFrame that is read from storage."""
    numbered = [(at, label, text) for at, (label, text) in enumerate(rows)]
    frame = spark.createDataFrame(numbered, "id long, label double, text string")
    if form == "table":
        name = f"stored_{abs(hash(folder))}"
        frame.write.saveAsTable(name)
        return spark.table(name)
    frame.write.format(form).save(f"{folder}/in")
    return spark.read.format(form).load(f"{folder}/in")


def vectors_in(spark, path, column):
    rows = spark.read.parquet(path).select("id", column).collect()
    return [row[1].toArray().tolist() for row in sorted(rows)]


def written(spark, frame, path, column):
    frame.write.parquet(path)
    return vectors_in(spark, path, column)


def every_model(spark, rows, folder, form):
    """Return the vectors of a TermSelector, of a FeatureSelector on its stored output, and of a Selection."""
    frame = stored(spark, rows, folder, form)
    settings = sorted(spark.sql("SET").collect())
    terms = TermSelector(method="chi2", k=2, outputCol="terms").fit(frame)
    found = [written(spark, terms.transform(frame), f"{folder}/terms", "terms")]
    vectors = spark.read.parquet(f"{folder}/terms")
    slots = FeatureSelector(method="chi2", k=1, featuresCol="terms", outputCol="best").fit(vectors)
    found.append(written(spark, slots.transform(vectors), f"{folder}/best", "best"))
    selection = fsspark.select(fsspark.read(frame), "chi2", 2)
    found.append([row.features.toArray().tolist() for row in sorted(selection.transform(frame).collect())])
    assert sorted(spark.sql("SET").collect()) == settings
    return found


def typed_table(spark, folder):
    """Return the plan of a typed table's `transform`, the vectors that it wrote, and those of `vectorise`."""
    rows = [(at, at / 4, "gold" if at % 3 else "Basic", int(at > 20 or at % 3 == 0)) for at in range(40)]
    spark.createDataFrame(rows, "id long, x double, plan string, label int").write.parquet(f"{folder}/in")
    frame = spark.read.parquet(f"{folder}/in")
    selection = fsspark.select(fsspark.read(frame, table=True, exclude="id"), "ig", 2)
    with redirect_stdout(StringIO()) as plan:
        selection.transform(frame).explain()
    expected = selection.vectorise([{"x": x, "plan": plan} for _, x, plan, _ in rows]).toarray().tolist()
    return plan.getvalue(), written(spark, selection.transform(frame), f"{folder}/out", "features"), expected


def streamed(spark, rows, folder):
    frame = stored(spark, rows, folder, "parquet")
    model = TermSelector(method="chi2", k=2, outputCol="terms").fit(frame)
    stream = model.transform(spark.readStream.schema(frame.schema).parquet(f"{folder}/in"))
    writer = stream.writeStream.trigger(availableNow=True).option("checkpointLocation", f"{folder}/checkpoint")
    writer.start(f"{folder}/out", "parquet").awaitTermination()
    return vectors_in(spark, f"{folder}/out", "terms")


def cross_validated(spark, rows, folder):
    """Return the size that cross-validation chose, and how many predictions were written."""
    frame = stored(spark, rows, folder, "parquet")
    selector = TermSelector(method="chi2", outputCol="terms")
    tuner = CrossValidator(
        estimator=Pipeline(stages=[selector, NaiveBayes(featuresCol="terms")]),
        estimatorParamMaps=ParamGridBuilder().addGrid(selector.k, [1, 10]).build(),
        evaluator=MulticlassClassificationEvaluator(),
        numFolds=2,
        seed=0,
    )
    tuned = tuner.fit(frame)
    tuned.transform(frame).write.parquet(f"{folder}/out")
    return len(tuned.bestModel.stages[0].vocabulary), spark.read.parquet(f"{folder}/out").count()
