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
    def columns(self) -> Any:
        """The table's columns, or their names."""


Source = Path | Sequence[Path] | Frame


@in_python()
def local_session(**options: Any) -> Any:
    """Return a quiet Spark session that needs no settings, as the command line starts it.

    A session that is already active is returned as it is, unless `remote` is given.

    Parameters
    ----------
    master : str, optional
        The Spark master, such as "local[4]" or "yarn".
    conf : dict or list of str, optional
        Spark settings, as a mapping or as "KEY=VALUE".
    remote : str, optional
        A Spark Connect server, as "sc://host:port".
    verbose : bool, default False
        Whether to show Spark's log.

    Returns
    -------
    pyspark.sql.SparkSession

    Examples
    --------
    >>> spark = fsspark.local_session(master="local[2]")
    >>> fsspark.read(spark, "tickets.csv", text="body", label="queue")
    <Corpus of 1 file(s) on the spark engine>
    """
    settings = Options().updated(**options)
    refuse(
        dict.fromkeys(SPECS.keys() - {"master", "conf", "remote", "verbose"}, "does not apply to a session"), settings
    )
    return _session(settings)


def _session(options: RunOptions) -> Any:
    """Return the active Spark session, or start one. A `remote` server always gets a new one."""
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
    """Open documents or a table as a corpus: `read(source, ...)`, or `read(spark, source, ...)`.

    The options given here hold for all that is done with the corpus.

    Parameters
    ----------
    spark : SparkSession, optional
        The session to run on, by position only. With none, the work runs embedded, unless a session is active or only
        Spark can reach the source.
    source : path, list of paths, or table
        A file, glob or folder, a list of them, or a pandas, Polars, Arrow or Spark table.
    text : str or list of str, optional
        The columns of text, tokens or vectors. The default is "text".
    label : str, optional
        The column of labels. The default is the one named label, labels, class or category.
    table : bool, optional
        Whether the features are the columns. With `text` too, they are the columns and the terms of those texts.
    exclude : str or list of str, optional
        Columns of a table to leave out.
    format : str, optional
        The format of the files, such as "csv", "jsonl" or "parquet". By default their names decide.
    engine : {"embedded", "spark"}, optional
        Where to run.
    **options
        Any other option of docs/options.md. Those for input must be given here, and the rest become defaults.

    Returns
    -------
    Corpus

    Examples
    --------
    >>> fsspark.read("tickets.csv", text="body", label="queue", engine="embedded")
    <Corpus of 1 file(s) on the embedded engine>
    >>> fsspark.read(customers, label="churn", table=True, engine="embedded")
    <Corpus on the embedded engine>
    """
    with_session = bool(arguments) and (arguments[0] is None or is_spark(arguments[0], "SparkSession"))
    return _read(*arguments, **keywords) if with_session else _read(None, *arguments, **keywords)


@in_python()
def _read(spark: Any, /, source: Any, text: Columns | None = None, label: str | None = None, **keywords: Any) -> Corpus:
    """Return the corpus that `read` describes, and start Spark if the source needs it."""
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
    """Return, for each option that this call from Python would not read, the reason why."""
    faults = dict.fromkeys(("json", "quiet"), "applies only to the command line")
    if spark is not None:
        faults |= dict.fromkeys(("master", "remote", "conf"), "would start a session, and this call already has one")
    if is_spark(source, "DataFrame") or is_frame(source):
        faults |= dict.fromkeys(("format", "window"), "applies to files, not to a DataFrame")
    return faults


@in_python()
def count(corpus: Corpus, **options: "Unpack[CountKeywords]") -> Counts:
    """Count the documents that hold each term, by category. The counts are unpruned, so they can be added.

    Parameters
    ----------
    corpus : Corpus
        Documents from `read`. A table has no stored counts.
    **options
        How text becomes terms, such as `stop_words`, `stem` and `ngrams`: see docs/options.md. Limits such as `min_df`
        belong to `score` and `select`.

    Returns
    -------
    Counts
        They can be saved, loaded and added, and given to `score` and `select` in place of the corpus.

    Examples
    --------
    >>> counts = fsspark.count(corpus)
    >>> counts
    <Counts of 300 documents in 3 categories>
    >>> fsspark.select(counts, "chi2", k=3).features
    ['refund', 'password', 'parcel']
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
    """Compute every score of every feature, as in a run's scores.parquet.

    Parameters
    ----------
    data : Corpus or Counts
        What `read` or `count` returned.
    **options
        How features are made and limited, such as `ngrams`, `min_df` and `binning`: see docs/options.md.

    Returns
    -------
    DataFrame
        A row for each feature. It is a Spark DataFrame on Spark, and a pandas one otherwise.

    Examples
    --------
    >>> scores = fsspark.score(corpus, min_df=5)
    >>> print(scores.nlargest(3, "chi2")[["feature", "df", "chi2"]].round(1).to_string(index=False))
     feature  df  chi2
      refund  96 282.4
    password  89 253.1
      parcel  78 210.8
    """
    with journal.recording(), _dataset("score", data, options) as dataset:
        features = dataset.features(labels=True)
    return data.engine.to_frame(features.scores(), features.schema)


@in_python()
def select(
    data: Corpus | Counts, method: str | None = None, k: int | str | None = None, **options: "Unpack[SelectKeywords]"
) -> Selection:
    """Select the best features by a method.

    Parameters
    ----------
    data : Corpus or Counts
        What `read` or `count` returned. Counts are enough for the rankings that read no documents, such as "chi2".
    method : str, optional
        Such as "auto", "ig", "chi2", "f-test", "least-squares", "mrmr" or "boruta": see docs/methods.md. The default is
        "auto", or "ig-round-robin" for counts.
    k : int or "auto", optional
        How many features to keep. For a table, "auto" lets the data decide, and is the default of the method "auto".
        Otherwise the default is 1000.
    percent, threshold, p_value : float, optional
        One of these may replace `k`. They keep that percentage of the features, those that score above the threshold,
        or those that are significant by "chi2" or "f-test".
    include, ban : str or list of str, optional
        Features that are always selected, and features that never are.
    stop_words, stem : str, optional
        For text, the language whose stop words are dropped, and the stemmer's language, such as "english".
    ngrams : int, default 1
        For text, also count runs of up to this many words.
    min_df : int, default 2
        Drop the terms that are in fewer documents.
    weight_column, group_column, time_column : str, optional
        The column of each row's sampling weight, of the subject that rows repeat, and of the time when each row arose.
    stability : int, optional
        Repeat the selection on this many random halves of the rows, and report how much stays the same.
    **options
        Any other option of `select` in docs/options.md. One that the call would not read is refused.

    Returns
    -------
    Selection
        The features, best first, with their scores and all that is needed to apply them.

    Raises
    ------
    InputError
        If the input or an option is bad.

    Examples
    --------
    >>> fsspark.select(corpus, "chi2", k=3, ban=["refund"]).features
    ['password', 'parcel', 'invoice']

    On a table, the default method also decides how many columns to keep:

    >>> fsspark.select(table).features
    ['calls', 'plan']
    """
    with journal.recording() as notes, _dataset("select", data, {"method": method, "k": k, **options}) as dataset:
        selection = make_selection(dataset, explain=True)
        return _with_report(selection, dataset, registry.METHODS[selection.method].features(dataset), notes)


@in_python()
def search(corpus: Corpus, strategy: str, **options: "Unpack[SearchKeywords]") -> Selection:
    """Search for the best subset of the features, or for the smallest that meets a bound.

    Parameters
    ----------
    corpus : Corpus
        Labelled documents or a labelled table, from `read`.
    strategy : str
        One of "greedy", "best-first", "beam", "eliminate", "genetic", "random", "depth-first", "breadth-first" and
        "branch-and-bound".
    measure : str or list of str, optional
        What judges a subset, such as "f1-micro", "auc", "cfs" or "inconsistency". The default suits the data.
    direction : str, optional
        "forward", "backward", "bidirectional" or "random", as far as the strategy allows.
    max_features : int, optional
        The size of the largest subset.
    holdout : float, default 0
        The share of the rows that is kept from the search, to test the subset on.
    **options
        Any other option of `search` in docs/options.md, except `resume`.

    Returns
    -------
    Selection
        Its `details["search"]` has the subset's value, and `tables["history"]` the search's progress.

    Examples
    --------
    >>> subset = fsspark.search(table, "greedy", measure="accuracy", max_features=2)
    >>> sorted(subset.features)
    ['calls', 'plan']
    >>> round(subset.details["search"]["value"], 2)
    0.95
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
    """Measure how well a model does with each method's selection at each size, and recommend one.

    Parameters
    ----------
    corpus : Corpus
        Labelled documents or a labelled table, from `read`.
    methods : list of str, optional
        The methods to compare. The default is a few that suit the input.
    k : list of int, optional
        The numbers of features to try. The default is a range that suits the input.
    test : Corpus, optional
        A test set, on the same engine. Without one, the corpus is dealt into folds.
    classifier : str or estimator, optional
        The model: "svm", "linear", "trees", "forest", "knn", "naive-bayes", an import path or a scikit-learn estimator.
    metric : str, optional
        What the model is judged by, such as "f1-macro", "auc" or "r2". The default suits the label.
    folds : int, default 5
        The number of folds.
    **options
        Any other option of `evaluate` in docs/options.md.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluation = fsspark.evaluate(table, ["ig", "mrmr"], k=[1, 2, 3], folds=3)
    >>> evaluation.recommendation["features"]
    ['calls', 'plan']
    """
    if test is not None and test.spark is not corpus.spark:
        raise InputError("The test set is on another engine than the corpus. Read both in the same way.")
    changes = {"methods": methods, "sizes": k, **options}
    with (
        journal.recording(),
        _dataset("evaluate", corpus, changes, tested=test is not None) as dataset,
        test.at_rest() if test else nullcontext() as test_corpus,
    ):
        if test_corpus and dataset.options.table and not test_corpus.options.table:  # sparse values, read as a table
            test_corpus = replace(test_corpus, options=dataset.options)
        return comparison.evaluate(dataset, test_corpus)


@in_python()
def rescore(source: Any, out: Path, spark: Any = None, **options: "Unpack[RescoreKeywords]") -> Run:
    """Select again from a growing input, counting only the files that have changed.

    Parameters
    ----------
    source : path, list of paths, or table
        The input, as for `read`.
    out : path
        The folder of runs, which also keeps the counts from one call to the next.
    spark : SparkSession, optional
        The session to run on.
    window : str, optional
        Use only recent files or partitions, such as "30d".
    keep : int, optional
        How many published runs to keep. The default is all.
    **options
        The keywords of `read` and `select`, and guards such as `max_drift` and `max_churn`: see docs/options.md.

    Returns
    -------
    Run
        The new run, or the last one if nothing has changed. A guard that trips warns, and leaves `run.is_latest` false.

    Examples
    --------
    >>> run = fsspark.rescore("tickets.csv", "out", text="body", label="queue", k=3, engine="embedded")
    >>> run.is_latest
    True
    >>> run.manifest["files"]
    {'counted': 1, 'reused': 0, 'dropped': 0}
    """
    run: Run = _command("rescore", source, out, spark, options)
    for line in run.objections():
        journal.warn(line)
    return run


@in_python()
def transform(
    source: Any, out: Path, selection: Path | Run, spark: Any = None, **options: "Unpack[ReadKeywords]"
) -> Run:
    """Write records as vectors of a run's selection. `Selection.transform` does the same for a table in memory.

    Parameters
    ----------
    source : path, list of paths, or table
        The records, as for `read`.
    out : path
        The folder of runs to write to.
    selection : path or Run
        The run whose selection to apply, or a folder of runs for its latest.
    spark : SparkSession, optional
        The session to run on.
    values : str, optional
        What the vectors hold: "count", "binary" or "tfidf" for terms, and "codes", "raw" or "woe" for columns.
    **options
        How the input is read: see docs/options.md.

    Returns
    -------
    Run
        Its folder holds vectors.parquet, unless `output_table` names a table of Spark's catalog for the vectors.

    Examples
    --------
    >>> fitted = fsspark.rescore("tickets.csv", "out", text="body", label="queue", k=3, engine="embedded")
    >>> run = fsspark.transform("tickets.csv", "vectors", fitted, values="tfidf", engine="embedded")
    >>> run.manifest["documents"], run.manifest["features"]
    (300, 3)
    """
    run: Run = _command(
        "transform", source, out, spark, {"selection": getattr(selection, "path", selection), **options}
    )
    return run


@in_python()
def demo(out: Path = "fsspark-demo", spark: Any = None, **options: "Unpack[ReadKeywords]") -> Run:
    """Select terms from the docstrings of Python's standard library, each labelled with its package.

    Parameters
    ----------
    out : path, default "fsspark-demo"
        The folder of runs to write to.
    spark : SparkSession, optional
        The session to run on.
    **options
        Keywords of `select`, such as `method` and `k`: see docs/options.md.

    Returns
    -------
    Run

    Examples
    --------
    >>> run = fsspark.demo(method="chi2", k=20, engine="embedded")
    >>> len(run.selection)
    20
    >>> sorted(run.manifest["categories"])[:3]
    ['asyncio', 'email', 'http']
    """
    run: Run = _command("demo", [], out, spark, options)
    return run


@in_python()
def runs(out: Path, spark: Any = None) -> list[Run]:
    """List the finished runs in a folder of runs.

    Parameters
    ----------
    out : path
        The folder that commands wrote their runs to.
    spark : SparkSession, optional
        It is needed only for Hadoop's file systems.

    Returns
    -------
    list of Run
        The oldest comes first.

    Examples
    --------
    >>> for k in (2, 3):
    ...     run = fsspark.rescore("tickets.csv", "out", text="body", label="queue", k=k, engine="embedded")
    >>> [(len(run.selection), run.is_latest) for run in fsspark.runs("out")]
    [(2, False), (3, True)]
    """
    return list(workflow("runs")(spark, [], os.fspath(out))[0])


@in_python()
def rollback(out: Path, to: str | None = None, spark: Any = None) -> Run:
    """Point LATEST, the run that a folder of runs serves, at another run.

    Parameters
    ----------
    out : path
        The folder of runs.
    to : str, optional
        The id of the run, or the start of it. The default is the published run that LATEST replaced.
    spark : SparkSession, optional
        It is needed only for Hadoop's file systems.

    Returns
    -------
    Run
        The run that LATEST now names.

    Examples
    --------
    >>> for k in (2, 3):
    ...     run = fsspark.rescore("tickets.csv", "out", text="body", label="queue", k=k, engine="embedded")
    >>> len(fsspark.rollback("out").selection)
    2
    """
    all_runs, latest = workflow("rollback")(spark, [to] if to else [], os.fspath(out))
    run: Run = next(run for run in all_runs if run.id == latest)
    return run


def _updated(options: Options, keywords: Any) -> Options:
    """Return the options changed by a caller's keywords, in which `text` and `label` name columns."""
    names = {keyword: name for name, keyword in KEYWORDS.items()}
    return options.updated(**{names.get(name, name): value for name, value in keywords.items()})


def _command(command: str, source: Any, out: Path, spark: Any, keywords: Any) -> Any:
    """Run a command as the command line would, starting Spark if it is needed, and return its Run."""
    options = _updated(Options(), keywords)
    spark = source.sparkSession if is_spark(source, "DataFrame") else spark
    refuse(_unread_in_python(spark, source), options)
    spark_is_needed = on_spark(command, source, os.fspath(out), options)
    return workflow(command)(
        _session(options) if spark is None and spark_is_needed else spark, source, os.fspath(out), options
    )


def _with_report(selection: Selection, data: Dataset, features: Features, notes: journal.Journal) -> Selection:
    """Return the selection with the facts and the tables that its report shows."""
    about = data.describe(features) | {
        "score": registry.meaning_of(selection),
        "warnings": notes.warnings,
    }
    tables = features.accounts(selection.features) | by_period(data, features, selection.features)
    return replace(selection, about=about, tables=tables | selection.tables)


@contextmanager
def _dataset(command: str, data: Corpus | Counts, changes: Any, tested: bool = False) -> Iterator[Dataset]:
    """Check a call's keywords against its corpus or counts, and yield the dataset that they describe.

    `tested` is whether the call has a test set.
    """
    if not isinstance(data, Corpus | Counts):
        raise InputError(f"This needs a corpus or counts, not a {type(data).__name__}. Pass it to fsspark.read first.")
    defaults = data.options.as_defaults() if isinstance(data, Corpus) else Options()
    options = _updated(defaults, changes)
    settled_groups = ("input", "run") if isinstance(data, Corpus) else ("input", "run", "tokens")
    for name in sorted(options.given - {"target", "seed"}):
        stays_off = options.value(name) is False and not defaults.value(name) and name != "fold_labels"
        if SPECS[name].group in settled_groups and not stays_off:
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
