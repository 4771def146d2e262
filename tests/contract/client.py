"""What the contract tests do on each engine. Each function takes a session, or None for the embedded engine."""

import contextlib
import io
import json
import os
import warnings
from unittest.mock import patch

import fsspark
from fsspark.cli import main
from tests.support import read

session = None


def connect(url, persists):
    global session
    os.environ |= {"JAVA_HOME": "/no/java", "PATH": "/no/java"}
    session = fsspark.local_session(remote=url)
    if not persists:  # an open-source server has no such setting, so the request is refused where it would be sent
        from pyspark.errors import AnalysisException
        from pyspark.sql.connect.dataframe import DataFrame

        def refuse(*_):
            raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

        DataFrame.persist = DataFrame.cache = refuse


def call(function, arguments, keywords):
    from pyspark import SparkContext

    result = function(session, *arguments, **keywords)
    assert SparkContext._gateway is None
    return result


def api(spark, name, path, *arguments, reading=(), **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fsspark.FsSparkWarning)
        corpus = fsspark.read(spark, path, **dict(reading)) if spark else read(path, **dict(reading))
        return getattr(fsspark, name)(corpus, *arguments, **options)


def command(spark, *words):
    """The status, and the manifest or else the error."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main([*map(str, words), "--json", "--engine", "spark" if spark else "embedded"])
    return status, json.loads(out.getvalue()) if out.getvalue() else err.getvalue()


def frames(spark, rows):
    """From a DataFrame to its scores and its vectors."""
    frame = spark.createDataFrame(
        [(at, *row) for at, row in enumerate(rows)], "id long, label string, `the.text` string"
    )
    corpus = fsspark.read(frame.repartition(3), text="the.text")
    vectors = fsspark.select(corpus, "chi2", 2).transform(frame)
    found = vectors.where(frame.id < 5).orderBy(frame.id).select("features").collect()
    return {row.feature: row.chi2 for row in fsspark.score(corpus).collect()}, [
        row[0].toArray().tolist() for row in found
    ]


def blocks(spark):
    from fsspark.engines.choice import engine_of

    engine = engine_of(spark)
    large = engine.share(bytes(5 << 20))
    numbers = engine.union([engine.spread(range(5)), engine.spread(range(5, 11))]).keep()
    moved = numbers.map(lambda n: (n % 7, bytes(100_000 * n))).shuffle(7)
    places = moved.map_numbered(lambda number, some: [(number, sorted(map(len, some)))]).collect()
    return numbers.collect(), places, numbers.map(lambda n: n * len(large.value)).fold(int.__add__)


def documents(spark, path, **options):
    """Each document's label and text, and the skipped files; or else the refusal."""

    def pairs(batches):
        for batch in batches:
            yield from zip(batch.labels.flatten().to_pylist(), batch.content.to_pylist(), strict=True)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fsspark.FsSparkWarning)
        try:
            corpus = fsspark.read(spark, path, **options) if spark else read(path, **options)
            return sorted(corpus.scan(pairs).collect()), sorted(corpus.listing.skipped)
        except fsspark.InputError as error:
            return str(error)


def select_after_an_append(spark, rows):
    """From counts of a catalog table that has doubled since: the scores, or else the refusal."""
    frame = spark.createDataFrame(rows, "label string, text string")
    frame.write.saveAsTable("appended")
    try:
        counts = fsspark.count(fsspark.read(spark, "appended", format="catalog"))
        frame.write.insertInto("appended")
        return fsspark.select(counts, "chi2", 2).scores
    except fsspark.InputError as error:
        return str(error)
    finally:
        spark.sql("DROP TABLE appended")


def save_model(spark, rows, path):
    from fsspark.ml import TermSelector

    model = TermSelector(method="chi2", k=2).fit(spark.createDataFrame(rows, "label string, text string"))
    for _ in range(2):
        model.write().overwrite().save(path)


def saved_vocabulary(spark, path):
    from fsspark.ml import TermSelectorModel

    return TermSelectorModel.load(path).vocabulary


def select_in_zone(spark, zone):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        frame = spark.range(200).selectExpr("timestamp_seconds(id * 86400) AS seen", "string(id < 100) AS label")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fsspark.FsSparkWarning)
            selection = fsspark.select(fsspark.read(frame, table=True), "ig", 1, include=["seen"])
        return selection.features, selection.scores
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


def listings_for(spark, path):
    """How many files a path has, and how many listings found them."""
    from fsspark.engines.spark import listings

    with patch.object(listings, "_listing", wraps=listings._listing) as listing:
        return len(fsspark.read(spark, path).listing.pieces), listing.call_count


def sql(spark, *statements):
    """The rows of the last statement."""
    for statement in statements:
        rows = spark.sql(statement).collect()
    return [tuple(row) for row in rows]


def select_by_time_in_zone(spark, zone):
    """How many rows the periods of a time column hold."""
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        columns = ["timestamp_seconds(id * 86400 + 43200) AS seen", "string(id % 2) AS label", "id % 4 AS x"]
        corpus = fsspark.read(spark.range(365).selectExpr(*columns), table=True, time_column="seen")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fsspark.FsSparkWarning)
            return sum(fsspark.select(corpus, "ig", 1).tables["periods"]["rows"].to_pylist())
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


def documents_where(spark, rows, condition):
    return documents(spark, spark.createDataFrame(rows, "label string, text string"), where=condition)


def select_from_large_files(spark, path):
    """The selection from a table whose files are all taken to be too large to fetch whole."""
    from fsspark.data.readers import remote

    with patch.object(remote, "FETCHED_WHOLE", 0):
        return api(spark, "select", path, "ig", 9, reading={"table": True})
