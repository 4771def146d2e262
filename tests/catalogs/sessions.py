"""A Spark session with catalogs of its own, in another process, since a JVM's jars are settled when it starts."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from pyspark.errors import PySparkException

import fsspark
from tests.contract import client

COLUMNS = "id long, label string, text string, day date"


class Catalog:
    """Each call runs in the session's process."""

    def __init__(self, process):
        self._process = process

    def call(self, function, *arguments):
        return self._process.submit(_with_session, function, arguments).result()

    def sql(self, statement):
        return self.call(_rows, statement)

    def command(self, *words):
        """Return the status, and the manifest or else the error."""
        return self.call(client.command, *words)

    def done(self, *words):
        status, manifest = self.command(*words)
        assert status == 0, manifest
        return manifest

    def append(self, table, days, rows=40):
        """Add so many rows of COLUMNS for each of these days of January."""
        self.call(_append, table, days, rows)

    def records_read(self, *words):
        """Return a command's manifest, and the records that its tasks read from sources, by Spark's own metrics."""
        before = self.call(_records_read)
        return self.done(*words), self.call(_records_read) - before


@contextmanager
def catalog_session(conf):
    conf = {"spark.sql.shuffle.partitions": 2, "spark.driver.memory": "2g"} | conf
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (conf,)) as process:
        yield Catalog(process)
        process.submit(_with_session, _stop, ()).result()


def _start(conf):
    client.session = fsspark.local_session(master="local[2]", conf=conf)


def _stop(spark):
    spark.stop()


def _with_session(function, arguments):
    try:
        return function(client.session, *arguments)
    except PySparkException as error:  # which cannot be pickled
        raise RuntimeError(str(error)) from None


def _rows(spark, statement):
    return [tuple(row) for row in spark.sql(statement).collect()]


def documents(day, rows):
    choose = random.Random(f"{day} {rows}")
    for number in range(rows):
        label = choose.choice(["sport", "money"])
        marks = ["goal", "team", "bank"] if label == "sport" else ["bank", "loan", "team"]
        words = [word for word, rate in zip(marks, (0.7, 0.5, 0.1), strict=True) if choose.random() < rate]
        words += [f"word{choose.randrange(30)}" for _ in range(5)]
        yield day * 10_000 + number, label, " ".join(words), day


def _append(spark, table, days, rows):
    frame = spark.createDataFrame([row for day in days for row in documents(day, rows)], ["id", "label", "text", "n"])
    kind = spark.table(table).schema["day"].dataType.simpleString()
    moment = f"CAST(format_string('%s %02d:30:00Z', string(DATE '2025-12-31' + int(n)), id % 3 * 11) AS {kind})"
    frame.selectExpr("id", "label", "text", f"{moment} AS day").repartition(1).sort("day").write.insertInto(table)


def _records_read(spark):
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    no_quantiles = spark.sparkContext._gateway.new_array(spark._jvm.double, 0)
    stages = context.statusStore().stageList(None, False, False, no_quantiles, None)
    return sum(stages.apply(at).inputRecords() for at in range(stages.size()))


def scores_of(manifest):
    selection = fsspark.load(manifest["run"]).selection
    return manifest["documents"], dict(zip(selection.features, selection.scores, strict=True))


def night(catalog, table, out, *options):
    """Run `rescore`, and check it against a fresh `select`. Return the partitions counted, reused and dropped."""
    words = [table, "--format", "catalog", "-m", "ig-round-robin", *options]
    rescored = catalog.done("rescore", *words, "-o", out / "nightly")
    assert scores_of(rescored) == scores_of(catalog.done("select", *words, "-o", out / "fresh"))
    return tuple(rescored["files"][key] for key in ("counted", "reused", "dropped"))
