"""Every option, declared once, here or by a method. Flags, TOML keys, keywords, Params and the manifest follow."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fsspark.errors import InputError, listing, suggestion

CUTS = ("k", "percent", "threshold", "p_value")
METRICS = ("f1-micro", "f1-macro", "average-precision", "auc", "log-loss", "r2", "rmse")
DEFAULT_K = 1000
SMALLEST_BIN = 0.05
"""The share of the rows that a scorecard's bin must have, unless --min-bin says otherwise."""


@dataclass(frozen=True)
class Spec:
    """The declaration of one option: its default, its group, its type, its help and its limits."""

    default: Any
    group: str
    kind: type
    help: str
    choices: tuple[str, ...] = ()
    low: float = -float("inf")
    high: float = float("inf")
    many: bool = False
    short: str = ""
    also: Callable[[Any], bool] = lambda value: False
    """Returns whether a value is allowed although it is not of the option's `kind`."""

    def check(self, name: str, value: Any) -> Any:
        """Return the value in the option's own type, as a tuple if it takes many. Raise InputError if it is bad."""
        if not self.many:
            return self._one(name, value)
        if isinstance(value, Mapping):
            value = [f"{key}={_as_text(item, name)}" for key, item in value.items()]
        return tuple(self._one(name, item) for item in (value if isinstance(value, list | tuple) else [value]))

    def _one(self, name: str, value: Any) -> Any:
        """Return a single value in the option's own type. Raise InputError if it is bad."""
        if self.also(value):
            return value
        value = value.item() if hasattr(value, "item") else str(value) if isinstance(value, Path) else value
        if name in ("event", "char_ngrams") and isinstance(value, int | tuple):  # as Python would give them
            value = "-".join(map(str, value)) if isinstance(value, tuple) else _as_text(value, name)
        if self.kind is float and type(value) is int:
            value = float(value)
        if type(value) is not self.kind:
            type_in_words = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[self.kind]
            raise InputError(f"{flag(name)} must be {type_in_words}, not {value!r}.")
        if self.choices and value not in self.choices:
            raise InputError(f"{flag(name)} cannot be {value!r}: use one of {listing(self.choices)}.")
        if isinstance(value, int | float) and not (self.low <= value <= self.high and abs(value) < float("inf")):
            limits = f"at least {self.low:g}" if self.high == float("inf") else f"from {self.low:g} to {self.high:g}"
            raise InputError(f"{flag(name)} must be {'finite' if self.low == -float('inf') else limits}, not {value}.")
        return value


def _as_text(value: Any, name: str) -> str:
    """Return a Python value as it would be written for this option on the command line."""
    if name in ("feature_group", "cuts") and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def flag(name: str) -> str:
    """Return the command line's flag for an option, such as --min-df for min_df."""
    return "-k" if name == "k" else "--" + name.replace("_", "-")


def option(default: Any, group: str, kind: type, help: str, **rest: Any) -> Any:
    """Return a dataclass field that declares an option. A default of () means that it takes many values."""
    return field(default=default, metadata={"spec": Spec(default, group, kind, help, many=default == (), **rest)})


# fmt: off
@dataclass(frozen=True)
class InputOptions:
    """How files become records, and which columns matter."""

    format: str | None = option(None, "input", str, "such as csv, jsonl or parquet (default: from the name)")
    text_column: tuple[str, ...] = option((), "input", str, "column of text, tokens or vectors (default: text)")
    label_column: str | None = option(None, "input", str, "column of labels (default: label, labels, class, category)")
    label_columns: tuple[str, ...] = option((), "input", str, "a column of 0 and 1 for each label")
    unlabelled: tuple[str, ...] = option((), "input", str, "a label that means there is none")
    target: str | None = option(None, "input", str, "what the label is (default: from its values)", choices=("classes", "numeric"))  # noqa: E501
    label_separator: str | None = option(None, "input", str, "splits one cell into several labels")
    fold_labels: bool | None = option(None, "input", bool, "lower-case labels, or keep Spam and spam apart (default: the commoner spelling)")  # noqa: E501
    columns: tuple[str, ...] = option((), "input", str, "column names, where the file has no header")
    encoding: str = option("utf-8", "input", str, "encoding of text files")
    delimiter: str | None = option(None, "input", str, "field separator (default: comma, semicolon or tab)")
    quote: str | None = option(None, "input", str, "quote character, or 'none' (default: \" in CSV, none in TSV)")
    escape: str | None = option(None, "input", str, "what comes before a quote inside a field, as \\ in Spark's CSV")
    sheet: str | None = option(None, "input", str, "the sheet of a workbook (default: the first)")
    on_bad_record: str = option("fail", "input", str, "stop, or skip and count", choices=("fail", "skip"))
    where: str | None = option(None, "input", str, "SQL condition on the rows of a catalog table or a Spark DataFrame")
    sample: float | None = option(None, "input", float, "use only this share of the documents", low=1e-12, high=1)
    table: bool | None = option(None, "input", bool, "the features are the columns of a table")
    exclude: tuple[str, ...] = option((), "input", str, "table columns to leave out")
    weight_column: str | None = option(None, "roles", str, "each row's sampling weight")
    count_column: str | None = option(None, "roles", str, "how many identical rows each row stands for")
    group_column: str | None = option(None, "roles", str, "the subject that rows repeat, such as a patient")
    time_column: str | None = option(None, "roles", str, "when each row arose, for rows that follow in time")

    @property
    def separator(self) -> str | None:
        """The character that --delimiter names, where `tab` stands for a tab, or None if it is not given."""
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter


@dataclass(frozen=True)
class TableOptions:
    """How a table's columns are typed and binned."""

    categorical: tuple[str, ...] = option((), "table", str, "columns to take as categories though they hold numbers")
    feature_group: tuple[str, ...] = option((), "table", str, "columns that are one feature, as city=city_* or at=x,y")
    missing: tuple[str, ...] = option((), "table", str, "further values that mean missing")
    decimal: str | None = option(None, "table", str, "decimal mark (default: from the column)", choices=(".", ","))
    date_format: str | None = option(None, "table", str, "how dates are written, such as %d/%m/%Y")
    max_missing: float | None = option(None, "table", float, "leave out columns with more than this share missing", low=0, high=1)  # noqa: E501
    min_variance: float | None = option(None, "table", float, "leave out numeric columns with less variance", low=0)
    max_correlation: float | None = option(None, "table", float, "of two columns that correlate more, keep one", low=0, high=1)  # noqa: E501
    binning: str | None = option(None, "table", str, "for numbers (default: mdl for rankings, else quantile)", choices=("mdl", "quantile", "monotone"))  # noqa: E501
    bins: int = option(5, "table", int, "number of quantile bins", low=2, high=10_000)
    min_bin: float | None = option(None, "table", float, "least share of the rows in a bin (default: 0.05 for iv and monotone)", low=0, high=0.5)  # noqa: E501
    cuts: tuple[str, ...] = option((), "table", str, "your own cuts for a column, as age=25,40,60")
    event: str | None = option(None, "table", str, "the class that WoE is about (default: 1, true or yes; else the rarer)")  # noqa: E501

    @property
    def smallest_bin(self) -> float | None:
        """Return the least share of the rows in a bin, whatever the method, or None if there is no limit."""
        return SMALLEST_BIN if self.min_bin is None and self.binning == "monotone" else self.min_bin


@dataclass(frozen=True)
class TokenOptions:
    """How text becomes terms."""

    stop_words: str | None = option(None, "tokens", str, "a language, such as english, or a file of words to drop")
    stem: str | None = option(None, "tokens", str, "Snowball stemmer, such as english")
    ngrams: int = option(1, "tokens", int, "also count runs of up to this many words", low=1, high=8)
    drop_numbers: bool = option(default=False, group="tokens", kind=bool, help="drop tokens that are all digits")
    strip: tuple[str, ...] = option((), "tokens", str, "remove these from the text first", choices=("urls", "emails", "handles"))  # noqa: E501
    emoji: bool = option(default=False, group="tokens", kind=bool, help="count each emoji as a token")
    token_pattern: str | None = option(None, "tokens", str, "regular expression that matches a token")
    char_ngrams: str | None = option(None, "tokens", str, "terms are runs of so many characters within words, as 3-5")
    tokenizer: str | None = option(None, "tokens", str, "a tokenizer.json of Hugging Face, to cut text into tokens")


@dataclass(frozen=True)
class LimitOptions:
    """Which terms are too rare or too common to consider."""

    min_df: int = option(2, "limits", int, "drop terms in fewer documents", low=0)
    max_df: float = option(1.0, "limits", float, "drop terms in more than this share of documents", low=0, high=1)
    drop_top: int = option(0, "limits", int, "drop this many of the most common terms", low=0)


@dataclass(frozen=True)
class SelectOptions:
    """The method, and where its ranking ends."""

    method: str | None = option(None, "select", str, "how to select (default: auto)", short="-m")
    k: int | str | None = option(None, "select", int, f"features to keep (default: {DEFAULT_K}; for auto on a table, auto)", low=1, also=lambda k: k == "auto")  # noqa: E501
    percent: float | None = option(None, "select", float, "keep this percentage of the features", low=1e-12, high=100)
    threshold: float | None = option(None, "select", float, "keep features that score above this")
    p_value: float | None = option(None, "select", float, "keep features significant by chi2 or f-test", low=0, high=1)
    correction: str = option("none", "select", str, "for many tests, with --p-value", choices=("none", "fdr", "fwe"))
    stability: int | None = option(None, "select", int, "repeat on this many halves of the rows, and compare", low=2)
    examples: int = option(0, "select", int, "snippets in the report for each leading term", low=0, high=20)


@dataclass(frozen=True)
class SteeringOptions:
    """Features that are chosen or ruled out beforehand."""

    include: tuple[str, ...] = option((), "steer", str, "features that are always selected, or @file")
    ban: tuple[str, ...] = option((), "steer", str, "features that are never selected, or @file")
    left_out: tuple[str, ...] = ()
    """Further features to ban, by their exact names. It is no option, and is not read as the user's lists are."""


@dataclass(frozen=True)
class WorkOptions:
    """The size of the work."""

    candidates: int | None = option(None, "work", int, "consider only this many features, best first", low=1)
    memory: float = option(512.0, "work", float, "MB that one process may spend on its blocks", low=1e-4)

    @property
    def budget(self) -> int:
        """Return `memory` in bytes."""
        return int(self.memory * 2**20)


@dataclass(frozen=True)
class SearchOptions:
    """A subset search."""

    strategy: str | None = option(None, "search", str, "how subsets are explored")
    direction: str | None = option(None, "search", str, "forward, backward, bidirectional or random")
    measure: tuple[str, ...] = option((), "search", str, "of a subset (default: f1-micro; tables inconsistency)")
    objective: str | None = option(None, "search", str, "what to look for", choices=("smallest", "best"))
    bound: tuple[float, ...] = option((), "search", float, "value to meet (default: that of all features)")
    max_features: int | None = option(None, "search", int, "largest subset", low=1)
    delta: float = option(0.0, "search", float, "branch-and-bound: relax the pruning by this much", low=0)
    look_ahead: int = option(1, "search", int, "greedy: weigh moves of up to this many features", low=1)
    floating: bool = option(default=False, group="search", kind=bool, help="greedy: take back moves where that helps")
    width: int = option(5, "search", int, "beam: subsets kept in each layer", low=1)
    patience: int = option(5, "search", int, "expansions or generations without a gain before stopping", low=1)
    population: int = option(200, "search", int, "genetic: subsets in a generation", low=4)
    generations: int = option(100, "search", int, "genetic: most generations", low=1)
    size_penalty: float = option(0.0, "search", float, "best: what each feature costs", low=0)
    holdout: float = option(0.0, "search", float, "share of rows kept from the search, to test on", low=0, high=0.9)
    evaluator: str = option("auto", "search", str, "where subsets are scored", choices=("auto", "driver", "subsets", "rows"))  # noqa: E501
    max_evaluations: int | None = option(None, "search", int, "stop after this many subsets", low=1)
    max_seconds: float | None = option(None, "search", float, "stop after this long", low=0)
    resume: bool = option(default=False, group="search", kind=bool, help="continue from the checkpoint in OUT")


@dataclass(frozen=True)
class ValidationOptions:
    """The model and the folds that measure a subset."""

    classifier: Any = option(None, "model", str, "svm, linear, trees, forest, knn, naive-bayes or an import path", short="--model", also=lambda model: hasattr(model, "get_params"))  # noqa: E501
    classifier_option: tuple[str, ...] = option((), "model", str, "NAME=VALUE for that model")
    folds: int = option(5, "model", int, "folds of cross-validation", low=2, high=100)
    metric: str | None = option(None, "model", str, "what to judge a model by (default: one that suits the classes)", choices=METRICS)  # noqa: E501
    tolerance: float | None = option(None, "validate", float, "loss to accept (default: 0; evaluate 0.01)", low=0)


@dataclass(frozen=True)
class EvaluateOptions:
    """What `evaluate` compares."""

    methods: tuple[str, ...] = option((), "evaluate", str, "methods to compare", short="-m")
    sizes: tuple[int, ...] = option((), "evaluate", int, "numbers of features to try", low=1, short="-k")
    test: tuple[str, ...] = option((), "evaluate", str, "test set (default: folds of the input)")


@dataclass(frozen=True)
class RescoreOptions:
    """Windows, pruning and guards."""

    window: str | None = option(None, "rescore", str, "use only recent files or partitions, such as 30d or 12h")
    window_by: str = option("auto", "rescore", str, "what dates a file", choices=("auto", "partition", "modified"))
    keep: int | None = option(None, "rescore", int, "published runs to keep (default: all)", low=1)
    recount: bool = option(default=False, group="rescore", kind=bool, help="count every file again")
    max_churn: float | None = option(None, "rescore", float, "guard: share of the selection replaced", low=0, high=1)
    max_drift: float = option(0.5, "rescore", float, "guard: how unlike the old documents the new may be; 1 is off", low=0, high=1)  # noqa: E501
    max_shrink: float = option(0.5, "rescore", float, "guard: share of the documents that may go; 1 is off", low=0, high=1)  # noqa: E501
    max_vanished: float = option(0.0, "rescore", float, "guard: largest share of a class that may vanish; 1 is off", low=0, high=1)  # noqa: E501
    max_rejected: float | None = option(None, "rescore", float, "guard: share (below 1) or number rejected", low=0)
    min_documents: int | None = option(None, "rescore", int, "guard: fewest documents", low=0)


@dataclass(frozen=True)
class TransformOptions:
    """What `transform` applies."""

    selection: str | None = option(None, "transform", str, "the run, or its OUT, whose selection to apply")
    output_table: str | None = option(None, "transform", str, "a new table in Spark's catalog, to write the vectors to")
    values: str | None = option(None, "values", str, "what vectors hold (default: count; tables codes)", choices=("binary", "count", "tfidf", "codes", "raw", "woe"))  # noqa: E501


@dataclass(frozen=True)
class SqlOptions:
    """The query that `sql` writes."""

    source: str | None = option(None, "sql", str, "the table to select from", short="--from")
    dialect: str = option("duckdb", "sql", str, "duckdb, spark or postgres")
    keep_columns: tuple[str, ...] = option((), "sql", str, "further columns to pass through, such as a key")


@dataclass(frozen=True)
class RunOptions:
    """Where a command runs, and what it prints."""

    engine: str | None = option(None, "run", str, "where to run (default: embedded, unless Spark is at hand or needed)", choices=("embedded", "spark"))  # noqa: E501
    remote: str | None = option(None, "run", str, "a Spark Connect server, as sc://host:port")
    master: str | None = option(None, "run", str, "Spark master, such as yarn or local[*]")
    conf: tuple[str, ...] = option((), "run", str, "Spark setting, as KEY=VALUE")
    seed: int = option(0, "run", int, "seed of folds, samples and random searches", low=0)
    json: bool = option(default=False, group="run", kind=bool, help="print the manifest as JSON, and nothing else")
    quiet: bool = option(default=False, group="run", kind=bool, help="no progress or notes")
    verbose: bool = option(default=False, group="run", kind=bool, help="show Spark's log, and tracebacks")

    @property
    def spark_settings(self) -> dict[str, Any]:
        """The settings of --conf, by key."""
        for text in self.conf:
            if "=" not in text:
                raise InputError(f"--conf needs KEY=VALUE, not {text!r}.")
        return dict(text.split("=", 1) for text in self.conf)


# fmt: on


@dataclass(frozen=True)
class Options(
    RunOptions,
    SqlOptions,
    TransformOptions,
    RescoreOptions,
    EvaluateOptions,
    ValidationOptions,
    SearchOptions,
    WorkOptions,
    SteeringOptions,
    SelectOptions,
    LimitOptions,
    TokenOptions,
    TableOptions,
    InputOptions,
):
    """All the options. Commands and methods hold this; the layers below them take only the group that they need."""

    given: frozenset[str] = field(default=frozenset(), compare=False)
    """The options that the user named for this call. Unlike a shared file's options, each must be read."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The values of the options that methods declare for themselves, with `setting`."""

    def value(self, name: str) -> Any:
        """Return the value of any option by its name, including one that a method declares."""
        return self.settings.get(name, SPECS[name].default) if SPECS[name].group == "method" else getattr(self, name)

    def as_defaults(self) -> "Options":
        """Return the same values with none marked as `given`, as a configuration file or a corpus holds them."""
        return replace(self, given=frozenset())

    def updated(self, **changes: Any) -> "Options":
        """Return these options with checked changes.

        None leaves an option alone, and a new cut-off replaces the old.
        """
        if "model" in changes:
            changes["classifier"] = changes.pop("model")
        for name in changes.keys() - SPECS.keys():
            raise InputError(f"There is no option {name!r}.{suggestion(name, SPECS)}")
        checked = {name: SPECS[name].check(name, value) for name, value in changes.items() if value is not None}
        cuts = [flag(name) for name in CUTS if name in checked]
        if len(cuts) > 1:
            raise InputError(f"Give one cut-off, not {' and '.join(cuts)}.")
        cleared: dict[str, Any] = dict.fromkeys(CUTS if cuts else ())
        given_names = self.given.difference(cleared).union(checked)
        settings = {name: checked.pop(name) for name in list(checked) if SPECS[name].group == "method"}
        options = replace(self, **cleared | checked, given=given_names, settings={**self.settings, **settings})
        options._check_text()
        return options

    def of_groups(self, *groups: str) -> dict[str, Any]:
        """Return the values of the options in these groups, in the types of JSON."""
        values = {name: self.value(name) for name, spec in SPECS.items() if spec.group in groups}
        return {name: bool(value) if name == "table" else _as_json(value) for name, value in values.items()}

    def _check_text(self) -> None:
        """Refuse an encoding, a separator, a pattern or a choice of label columns that cannot be used."""
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown: try utf-8, cp1252 or utf-16.") from None
        quote = None if self.quote == "none" else self.quote
        for name, value in (("delimiter", self.separator), ("quote", quote), ("escape", self.escape)):
            if value is not None and (len(value) != 1 or value in "\r\n"):
                raise InputError(f"{flag(name)} must be one character, not {value!r}.")
        if self.label_column and self.label_columns:
            raise InputError("Give --label-column or --label-columns, not both.")
        if self.date_format is not None and not re.fullmatch(r"([^%]*%[dmYybBHIMSfpzaAj])+[^%]*", self.date_format):
            raise InputError(f"--date-format needs a pattern such as %d/%m/%Y or %m/%d/%Y, not {self.date_format!r}.")
        if self.label_separator == "":
            raise InputError("--label-separator must not be empty.")
        try:
            re.compile(self.token_pattern or "")
        except re.error as error:
            raise InputError(f"--token-pattern is not a Python regular expression: {error}.") from None


def _as_json(value: Any) -> Any:
    """Return an option's value in the types of JSON: a tuple as a list, and an estimator as its repr."""
    return list(value) if isinstance(value, tuple) else repr(value) if hasattr(value, "get_params") else value


SPECS: dict[str, Spec] = {entry.name: entry.metadata["spec"] for entry in fields(Options) if entry.metadata}


def setting(name: str, default: Any, kind: type, help: str, **limits: Any) -> str:
    """Declare an option that belongs to some methods, in their entry of the registry, and return its name."""
    SPECS[name] = Spec(default, "method", kind, help, **limits)
    return name


COMMA_LISTS = (
    "columns",
    "label_columns",
    "exclude",
    "categorical",
    "strip",
    "include",
    "ban",
    "measure",
    "bound",
    "methods",
    "sizes",
    "keep_columns",
)
"""Options that may be given as a,b,c."""

_READING = ("input", "roles", "table", "tokens", "limits")
_SELECTING = ("select", "steer", "method", "model", "work")
GROUPS = {
    "demo": ("tokens", "limits", *_SELECTING),
    "score": _READING,
    "select": (*_READING, *_SELECTING),
    "search": (*_READING, "search", "steer", "model", "validate", "work"),
    "evaluate": (*_READING, "evaluate", "steer", "model", "validate", "method", "work"),
    "rescore": (*_READING, *_SELECTING, "rescore"),
    "transform": ("input", "transform", "values"),
    "sql": ("sql", "values"),
    "runs": (),
    "rollback": (),
}
"""The groups of options that each command takes, besides `run`."""
