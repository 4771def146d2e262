"""The Python API. Keywords are the command line's options, with underscores. A caller's session is left as it is."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from fsspark import journal
from fsspark.errors import InputError
from fsspark.methods import evaluating, registry
from fsspark.methods.dataset import Dataset
from fsspark.methods.searching import Search
from fsspark.options import SPECS, Options, flag
from fsspark.selection import Selection
from fsspark.spark import session
from fsspark.spark.blocks import spread, to_frame
from fsspark.spark.columns import Columns
from fsspark.spark.corpus import Corpus, Inputs, open_corpus
from fsspark.spark.counting import Counts


def local_session(**options: Any) -> SparkSession:
    """A quiet session that needs no settings, as the command line starts it. Takes `master` and `conf`."""
    return SparkSession.getActiveSession() or session.start(Options().updated(**options))


def read(
    spark: SparkSession,
    source: Inputs,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    **options: Any,
) -> Corpus:
    """A corpus from paths, globs, folders or a DataFrame. The options given here hold for all that is done with it."""
    return open_corpus(spark, source, Options().updated(**{"text_column": text, "label_column": label} | options))


def count(corpus: Corpus, **options: Any) -> Counts:
    """Unpruned term counts, which can be saved, loaded and added."""
    if corpus.options.table:
        raise InputError("Only terms have stored counts. Give the table itself to score() or select().")
    counts = _dataset(corpus, options).counted
    assert isinstance(counts, Counts)
    return counts


def score(data: Corpus | Counts, **options: Any) -> DataFrame:
    """Every score of every feature, as in scores.parquet."""
    features = _dataset(data, options).features(labels=True)
    if isinstance(features, Columns):
        return to_frame(data.spark, spread(data.spark, [features.table]), from_arrow_schema(features.table.schema))
    return to_frame(data.spark, features.scores(), from_arrow_schema(features.schema))


def select(data: Corpus | Counts, method: str | None = None, k: int | None = None, **options: Any) -> Selection:
    """The best features by a method. Counts are enough for every ranking."""
    return registry.select(_dataset(data, {"method": method, "k": k} | options))


def search(corpus: Corpus, strategy: str, **options: Any) -> Selection:
    """The best or the smallest subset. `details["search"]` has its value, and `tables["history"]` the progress."""
    if "resume" in options:
        raise InputError("Checkpoints are kept in OUT, so resume needs the command or the job: fsspark search -o OUT.")
    return Search(_dataset(corpus, {"strategy": strategy} | options)).run()


def evaluate(
    corpus: Corpus,
    methods: Sequence[str] | None = None,
    k: Sequence[int] | None = None,
    test: Corpus | None = None,
    **options: Any,
) -> evaluating.Evaluation:
    """Each method's quality at each size, on a test corpus or by folds, and a recommendation."""
    with journal.recording():
        return evaluating.evaluate(_dataset(corpus, {"methods": methods, "sizes": k} | options), test)


def _dataset(data: Corpus | Counts, changes: dict[str, Any]) -> Dataset:
    if not isinstance(data, Corpus | Counts):
        raise InputError(f"This needs a corpus or counts, not a {type(data).__name__}. Pass it to fsspark.read first.")
    options = (data.options if isinstance(data, Corpus) else Options()).updated(**changes)
    for name in changes:
        if SPECS[name].group == "input" or (SPECS[name].group == "tokens" and isinstance(data, Counts)):
            raise InputError(f"It is too late for {flag(name)}: give {name} to fsspark.read.")
    return Dataset(options, data) if isinstance(data, Corpus) else Dataset(options, counts=data)
