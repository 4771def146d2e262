"""The Python API. Keywords are the command line's options, with underscores. A caller's session is left as it is."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, overload

from fsspark import journal
from fsspark.commands.dispatch import on_spark, workflow
from fsspark.data.corpus import Corpus, open_corpus, paths_in
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.data.memory import is_frame
from fsspark.engines.choice import engine_of, is_spark, needs_spark, require_pyspark
from fsspark.errors import InputError
from fsspark.input_kinds import dataset_of
from fsspark.messages import KEYWORDS, in_python
from fsspark.methods import registry
from fsspark.methods.evaluation import comparison
from fsspark.methods.periods import by_period
from fsspark.methods.search.subset_search import Search
from fsspark.methods.selecting import make_selection
from fsspark.methods.unread_options import (
    check_reading,
    check_request,
    refuse,
    suits_a_table,
    unread_by_the_kind,
    unread_with_a_test_set,
)
from fsspark.options import SPECS, Options, RunOptions, flag
from fsspark.selection import Selection
from fsspark.store.runs import Run
from fsspark.text.counting import Counts
from fsspark.text.dataset import TextData

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from typing_extensions import Unpack

    from fsspark.keywords import (
        CountKeywords,
        EvaluateKeywords,
        ReadKeywords,
        RescoreKeywords,
        SearchKeywords,
        SelectKeywords,
    )

Path = str | os.PathLike[str]
Columns = str | Sequence[str]


class Frame(Protocol):
    """A pandas, Polars, Arrow or Spark table."""

    @property
    def columns(self) -> Any: ...


Source = Path | Sequence[Path] | Frame


@in_python()
def local_session(**options: Any) -> Any:
    """A quiet Spark session that needs no settings, as the command line starts it. Takes `master`, `conf`, `remote`.

    >>> spark = fsspark.local_session(master="local[4]")
    """
    settings = Options().updated(**options)
    refuse(
        dict.fromkeys(SPECS.keys() - {"master", "conf", "remote", "verbose"}, "does not apply to a session"), settings
    )
    return _session(settings)


def _session(options: RunOptions) -> Any:
    require_pyspark()
    from fsspark.engines.spark import session

    return (not options.remote and session.active_session()) or session.start(options)


@overload
def read(
    source: Source, text: Columns | None = None, label: str | None = None, **options: "Unpack[ReadKeywords]"
) -> Corpus: ...


@overload
def read(
    spark: "SparkSession | None",
    source: Source,
    /,
    text: Columns | None = None,
    label: str | None = None,
    **options: "Unpack[ReadKeywords]",
) -> Corpus: ...


def read(*arguments: Any, **keywords: Any) -> Corpus:
    """A corpus: `read(source, ...)`, or `read(spark, source, ...)`.

    The source is a path, glob or folder, a list of them, or a pandas, Polars, Arrow or Spark table. `text` and `label`
    name its columns, and `table=True` makes its columns the features. The options given here hold for all that is done
    with it. With no session it runs embedded, unless one is active or only Spark can reach the source.

    >>> corpus = fsspark.read("tickets.csv", text="body", label="queue")
    >>> table = fsspark.read(frame, label="churn", table=True)
    """
    with_session = bool(arguments) and (arguments[0] is None or is_spark(arguments[0], "SparkSession"))
    return _read(*arguments, **keywords) if with_session else _read(None, *arguments, **keywords)


@in_python()
def _read(spark: Any, /, source: Any, text: Columns | None = None, label: str | None = None, **keywords: Any) -> Corpus:
    options = Options().updated(**{"text_column": text, "label_column": label} | keywords)
    spark = source.sparkSession if is_spark(source, "DataFrame") else None if options.engine == "embedded" else spark
    refuse(_unread_in_python(spark, source) | unread_by_the_kind(options), options)
    catalog = options.format == "catalog"
    if spark is None and needs_spark(options, [] if catalog else paths_in(source), catalog=catalog):
        spark = _session(options)
    corpus = open_corpus(engine_of(spark), source, options)
    check_reading(corpus)
    return corpus


def _unread_in_python(spark: Any, source: Any) -> dict[str, str]:
    faults = dict.fromkeys(("json", "quiet"), "applies only to the command line")
    if spark is not None:
        faults |= dict.fromkeys(("master", "remote", "conf"), "would start a session, and this call already has one")
    if is_spark(source, "DataFrame") or is_frame(source):
        faults |= dict.fromkeys(("format", "window"), "applies to files, not to a DataFrame")
    return faults


@in_python()
def count(corpus: Corpus, **options: "Unpack[CountKeywords]") -> Counts:
    """Unpruned term counts, which can be saved, loaded and added.

    >>> fsspark.count(corpus).save("january")
    """
    if corpus.options.table:
        raise InputError("Only terms have stored counts. Give the table itself to score() or select().")
    limits = Options().of_groups("limits")
    refuse(
        dict.fromkeys(limits, "applies to score and select, since counts are unpruned"), _updated(Options(), options)
    )
    with _dataset("score", replace(corpus, options=replace(corpus.options, table=False)), options) as dataset:
        assert isinstance(dataset, TextData)
        return dataset.counts


@in_python()
def score(data: Corpus | Counts, **options: "Unpack[CountKeywords]") -> Any:
    """Every score of every feature, as in scores.parquet: a Spark DataFrame on Spark, and a pandas one otherwise.

    >>> fsspark.score(corpus, min_df=5)
    """
    with journal.recording(), _dataset("score", data, options) as dataset:
        features = dataset.features(labels=True)
    return data.engine.to_frame(features.scores(), features.schema)


@in_python()
def select(
    data: Corpus | Counts, method: str | None = None, k: int | str | None = None, **options: "Unpack[SelectKeywords]"
) -> Selection:
    """The best `k` features by a `method`. Counts are enough for every ranking. For a table, `k` may be "auto".

    >>> selection = fsspark.select(corpus, "least-squares", k=300, ban=["regards"])
    """
    with journal.recording() as notes, _dataset("select", data, {"method": method, "k": k, **options}) as dataset:
        selection = make_selection(dataset, explain=True)
        return _with_report(selection, dataset, registry.METHODS[selection.method].features(dataset), notes)


@in_python()
def search(corpus: Corpus, strategy: str, **options: "Unpack[SearchKeywords]") -> Selection:
    """The best or the smallest subset. `details["search"]` has its value, and `tables["history"]` the progress.

    >>> fsspark.search(table, "genetic", measure="auc", max_features=10, holdout=0.2)
    """
    if "resume" in options:
        raise InputError("Checkpoints are kept in OUT, so only the command `fsspark search` or its job can resume.")
    with journal.recording() as notes, _dataset("search", corpus, {"strategy": strategy, **options}) as dataset:
        problem = Search(dataset)
        return _with_report(problem.run(), problem.data, problem.features, notes)


@in_python(sizes="k")
def evaluate(
    corpus: Corpus,
    methods: Sequence[str] | None = None,
    k: Sequence[int] | None = None,
    test: Corpus | None = None,
    **options: "Unpack[EvaluateKeywords]",
) -> comparison.Evaluation:
    """Each method's quality at each size `k`, on a `test` corpus or by folds, and a recommendation.

    >>> fsspark.evaluate(corpus, ["chi2-max", "least-squares"], [100, 300]).recommendation
    """
    if test is not None and test.spark is not corpus.spark:
        raise InputError("The test set is on another engine than the corpus. Read both in the same way.")
    changes = {"methods": methods, "sizes": k, **options}
    with (
        journal.recording(),
        _dataset("evaluate", corpus, changes, tested=test is not None) as dataset,
        test.at_rest() if test else nullcontext() as tested,
    ):
        if tested and dataset.options.table and not tested.options.table:  # sparse values, read as a table
            tested = replace(tested, options=dataset.options)
        return comparison.evaluate(dataset, tested)


@in_python()
def rescore(source: Any, out: Path, spark: Any = None, **options: "Unpack[RescoreKeywords]") -> Run:
    """Select again, counting only the files that have changed. A guard that trips leaves `run.is_latest` false.

    >>> run = fsspark.rescore("inbox/", "out", k=500, keep=14)
    """
    run: Run = _command("rescore", source, out, spark, options)
    for line in run.objections():
        journal.warn(line)
    return run


@in_python()
def transform(
    source: Any, out: Path, selection: Path | Run, spark: Any = None, **options: "Unpack[ReadKeywords]"
) -> Run:
    """Write the records as vectors of a run's selection. `Selection.transform` does the same for a table in memory.

    >>> fsspark.transform("new.jsonl", "vectors", selection="out", values="tfidf")
    """
    run: Run = _command(
        "transform", source, out, spark, {"selection": getattr(selection, "path", selection), **options}
    )
    return run


@in_python()
def demo(out: Path = "fsspark-demo", spark: Any = None, **options: "Unpack[ReadKeywords]") -> Run:
    """Select terms from Python's own docstrings.

    >>> fsspark.demo().selection.features[:5]
    """
    run: Run = _command("demo", [], out, spark, options)
    return run


@in_python()
def runs(out: Path, spark: Any = None) -> list[Run]:
    """The whole runs in an OUT, oldest first.

    >>> [run.id for run in fsspark.runs("out")]
    """
    return list(workflow("runs")(spark, [], os.fspath(out))[0])


@in_python()
def rollback(out: Path, to: str | None = None, spark: Any = None) -> Run:
    """Point LATEST at the run whose id starts with `to`, or at the published one before it. Returns that run.

    >>> fsspark.rollback("out")
    """
    found, latest = workflow("rollback")(spark, [to] if to else [], os.fspath(out))
    run: Run = next(run for run in found if run.id == latest)
    return run


def _updated(options: Options, keywords: Any) -> Options:
    names = {keyword: name for name, keyword in KEYWORDS.items()}
    return options.updated(**{names.get(name, name): value for name, value in keywords.items()})


def _command(command: str, source: Any, out: Path, spark: Any, keywords: Any) -> Any:
    options = _updated(Options(), keywords)
    spark = source.sparkSession if is_spark(source, "DataFrame") else spark
    refuse(_unread_in_python(spark, source), options)
    wanted = on_spark(command, source, os.fspath(out), options)
    return workflow(command)(_session(options) if spark is None and wanted else spark, source, os.fspath(out), options)


def _with_report(selection: Selection, data: Dataset, features: Features, notes: journal.Journal) -> Selection:
    about = data.describe(features) | {
        "score": registry.meaning_of(selection),
        "warnings": notes.warnings,
    }
    tables = features.accounts(selection.features) | by_period(data, features, selection.features)
    return replace(selection, about=about, tables=tables | selection.tables)


@contextmanager
def _dataset(command: str, data: Corpus | Counts, changes: Any, tested: bool = False) -> Iterator[Dataset]:
    if not isinstance(data, Corpus | Counts):
        raise InputError(f"This needs a corpus or counts, not a {type(data).__name__}. Pass it to fsspark.read first.")
    defaults = data.options.as_defaults() if isinstance(data, Corpus) else Options()
    options = _updated(defaults, changes)
    settled = ("input", "run") if isinstance(data, Corpus) else ("input", "run", "tokens")
    for name in sorted(options.given - {"target", "seed"}):
        stays_off = options.value(name) is False and not defaults.value(name) and name != "fold_labels"
        if SPECS[name].group in settled and not stays_off:
            raise InputError(f"It is too late for {flag(name)} here: give it to fsspark.read.")
    check_request(command, options)
    if tested:
        refuse(unread_with_a_test_set(options), options)
    if isinstance(data, Counts):
        if options.target not in (None, target := "numeric" if data.numeric else "classes"):
            raise InputError(f"These counts were made with --target {target}. For another, count the data again.")
        if options.weight_column and data.unit is None:
            raise InputError("These counts were made without --weight-column. Count the data again with it.")
        data.check_intact()
        yield TextData(data, options)
    else:
        with data.at_rest() as corpus:
            yield dataset_of(corpus, options, suits_a_table(command, options), command == "select")
