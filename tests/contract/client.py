"""What the contract tests do on each engine. Each function takes a session, or None for the embedded engine."""

import contextlib
import io
import json
import os
import warnings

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
