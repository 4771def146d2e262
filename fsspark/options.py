"""Every option, declared once: flags, TOML keys, Python keywords and the manifest all come from here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fsspark.errors import InputError, listing, suggestion

FORMATS = ("csv", "tsv", "jsonl", "json", "libsvm", "parquet", "orc", "folders", "catalog")
CUTS = ("k", "percent", "threshold", "p_value")
DEFAULT_K = 1000


@dataclass(frozen=True)
class Spec:
    group: str
    kind: type
    help: str
    choices: tuple[str, ...] = ()
    low: float = -float("inf")
    high: float = float("inf")
    many: bool = False
    short: str = ""

    def check(self, name: str, value: Any) -> Any:
        if not self.many:
            return self._one(name, value)
        if isinstance(value, Mapping):
            value = [f"{key}={str(item).lower() if isinstance(item, bool) else item}" for key, item in value.items()]
        return tuple(self._one(name, item) for item in (value if isinstance(value, list | tuple) else [value]))

    def _one(self, name: str, value: Any) -> Any:
        value = value.item() if hasattr(value, "item") else str(value) if isinstance(value, Path) else value
        if self.kind is float and type(value) is int:
            value = float(value)
        if type(value) is not self.kind:
            wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[self.kind]
            raise InputError(f"{flag(name)} must be {wanted}, not {value!r}.")
        if self.choices and value not in self.choices:
            raise InputError(f"{flag(name)} cannot be {value!r}: use one of {listing(self.choices)}.")
        if isinstance(value, int | float) and not (self.low <= value <= self.high and abs(value) < float("inf")):
            limits = f"at least {self.low:g}" if self.high == float("inf") else f"from {self.low:g} to {self.high:g}"
            raise InputError(f"{flag(name)} must be {'finite' if self.low == -float('inf') else limits}, not {value}.")
        return value


def flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")


def option(default: Any, group: str, kind: type, help: str, **rest: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(group, kind, help, many=default == (), **rest)})


# fmt: off
@dataclass(frozen=True)
class Options:
    format: str | None = option(None, "input", str, "input format (default: from the name)", choices=FORMATS)
    text_column: tuple[str, ...] = option((), "input", str, "column of text, tokens or vectors (default: text)")
    label_column: str | None = option(None, "input", str, "column of labels (default: label, labels, class, category)")
    label_separator: str | None = option(None, "input", str, "splits one cell into several labels")
    fold_labels: bool = option(False, "input", bool, "merge labels that differ only in case or Unicode form")
    columns: tuple[str, ...] = option((), "input", str, "column names, where the file has no header")
    encoding: str = option("utf-8", "input", str, "encoding of text files")
    delimiter: str | None = option(None, "input", str, "field separator (default: comma, semicolon or tab)")
    quote: str | None = option(None, "input", str, "quote character, or 'none' (default: \" in CSV, none in TSV)")
    on_bad_record: str = option("fail", "input", str, "stop, or skip and count", choices=("fail", "skip"))
    sample: float | None = option(None, "input", float, "use only this share of the documents", low=1e-12, high=1)
    table: bool = option(False, "input", bool, "the features are the columns of a table")
    exclude: tuple[str, ...] = option((), "input", str, "table columns to leave out")

    categorical: tuple[str, ...] = option((), "table", str, "columns to take as categories though they hold numbers")
    missing: tuple[str, ...] = option((), "table", str, "further values that mean missing")
    decimal: str | None = option(None, "table", str, "decimal mark (default: from the column)", choices=(".", ","))
    binning: str | None = option(None, "table", str, "for numbers (default: mdl for rankings, else quantile)", choices=("mdl", "quantile"))  # noqa: E501
    bins: int = option(5, "table", int, "number of quantile bins", low=2, high=10_000)

    stop_words: str | None = option(None, "tokens", str, "'english', or a file of words to drop")
    stem: str | None = option(None, "tokens", str, "Snowball stemmer, such as english")
    ngrams: int = option(1, "tokens", int, "also count runs of up to this many words", low=1, high=8)
    drop_numbers: bool = option(False, "tokens", bool, "drop tokens that are all digits")
    token_pattern: str | None = option(None, "tokens", str, "regular expression that matches a token")

    min_df: int = option(2, "limits", int, "drop terms in fewer documents", low=0)
    max_df: float = option(1.0, "limits", float, "drop terms in more than this share of documents", low=0, high=1)
    drop_top: int = option(0, "limits", int, "drop this many of the most common terms", low=0)

    method: str | None = option(None, "select", str, "how to select (default: ig-round-robin; tables ig)", short="-m")
    k: int | None = option(None, "select", int, f"features to keep (default: {DEFAULT_K})", low=1)
    percent: float | None = option(None, "select", float, "keep this percentage of the features", low=1e-12, high=100)
    threshold: float | None = option(None, "select", float, "keep features that score above this")
    p_value: float | None = option(None, "select", float, "keep features significant by chi2", low=0, high=1)
    correction: str = option("none", "select", str, "for many tests, with --p-value", choices=("none", "fdr", "fwe"))
    tree: bool = option(False, "select", bool, "mst: also write the maximum spanning tree")

    weight: str = option("mi", "method", str, "mst, pil: weight of a pair", choices=("mi", "pmi"))
    similarity: float | None = option(None, "method", float, "term-strength: least cosine", low=1e-9, high=1)
    related: float = option(10.0, "method", float, "term-strength: related documents, on average", low=1e-9)
    ridge: float = option(1.0, "method", float, "least-squares: added to each term's variance", low=0)
    balance: float = option(0.0, "method", float, "least-squares: 1 weighs all categories alike", low=0, high=1)
    term_frequency: bool = option(False, "method", bool, "least-squares: 1 + floor(log2 tf) in place of presence")

    candidates: int | None = option(None, "work", int, "consider only this many features, best first", low=1)
    memory: float = option(512.0, "work", float, "MB that one process may spend on its blocks", low=1e-4)

    strategy: str | None = option(None, "search", str, "how subsets are explored")
    direction: str | None = option(None, "search", str, "forward, backward, bidirectional or random")
    measure: tuple[str, ...] = option((), "search", str, "of a subset (default: f1-micro; tables inconsistency)")
    objective: str | None = option(None, "search", str, "what to look for", choices=("smallest", "best"))
    bound: tuple[float, ...] = option((), "search", float, "value to meet (default: that of all features)")
    max_features: int | None = option(None, "search", int, "largest subset", low=1)
    delta: float = option(0.0, "search", float, "branch-and-bound: relax the pruning by this much", low=0)
    look_ahead: int = option(1, "search", int, "greedy: weigh moves of up to this many features", low=1)
    floating: bool = option(False, "search", bool, "greedy: take back moves where that helps")
    width: int = option(5, "search", int, "beam: subsets kept in each layer", low=1)
    patience: int = option(5, "search", int, "expansions or generations without a gain before stopping", low=1)
    population: int = option(200, "search", int, "genetic: subsets in a generation", low=4)
    generations: int = option(100, "search", int, "genetic: most generations", low=1)
    size_penalty: float = option(0.0, "search", float, "best: what each feature costs", low=0)
    holdout: float = option(0.0, "search", float, "share of rows kept from the search, to test on", low=0, high=0.9)
    evaluator: str = option("auto", "search", str, "where subsets are scored", choices=("auto", "driver", "subsets", "rows"))  # noqa: E501
    max_evaluations: int | None = option(None, "search", int, "stop after this many subsets", low=1)
    max_seconds: float | None = option(None, "search", float, "stop after this long", low=0)
    resume: bool = option(False, "search", bool, "continue from the checkpoint in OUT")

    classifier: str | None = option(None, "validate", str, "svm, naive-bayes, knn or a scikit-learn import path")
    classifier_option: tuple[str, ...] = option((), "validate", str, "NAME=VALUE for that classifier")
    folds: int = option(5, "validate", int, "folds of cross-validation", low=2, high=100)
    group_column: str | None = option(None, "validate", str, "rows that share this value share a fold")
    tolerance: float | None = option(None, "validate", float, "loss to accept (default: 0; evaluate 0.01)", low=0)

    methods: tuple[str, ...] = option((), "evaluate", str, "methods to compare", short="-m")
    sizes: tuple[int, ...] = option((), "evaluate", int, "numbers of features to try", low=1, short="-k")
    test: tuple[str, ...] = option((), "evaluate", str, "test set (default: folds of the input)")
    metric: str = option("f1-micro", "evaluate", str, "what to recommend by", choices=("f1-micro", "f1-macro"))

    window: str | None = option(None, "rescore", str, "use only recent files, such as 30d or 12h")
    window_by: str = option("auto", "rescore", str, "what dates a file", choices=("auto", "partition", "modified"))
    keep: int | None = option(None, "rescore", int, "runs to keep", low=1)
    recount: bool = option(False, "rescore", bool, "count every file again")
    max_churn: float | None = option(None, "rescore", float, "guard: share of the selection replaced", low=0, high=1)
    max_rejected: float | None = option(None, "rescore", float, "guard: share (below 1) or number rejected", low=0)
    min_documents: int | None = option(None, "rescore", int, "guard: fewest documents", low=0)

    selection: str | None = option(None, "transform", str, "the run, or its OUT, whose selection to apply")
    values: str | None = option(None, "transform", str, "what vectors hold (default: count; tables codes)", choices=("binary", "count", "tfidf", "codes", "raw"))  # noqa: E501

    master: str | None = option(None, "run", str, "Spark master (default: every local core)")
    conf: tuple[str, ...] = option((), "run", str, "Spark setting, as KEY=VALUE")
    seed: int = option(0, "run", int, "seed of folds, samples and random searches", low=0)
    json: bool = option(False, "run", bool, "print the manifest as JSON, and nothing else")
    quiet: bool = option(False, "run", bool, "no progress or notes")
    verbose: bool = option(False, "run", bool, "show Spark's log, and tracebacks")
    # fmt: on

    def updated(self, **changes: Any) -> "Options":
        """These options with checked changes. None leaves an option alone, and a new cut-off replaces the old."""
        for name in changes.keys() - SPECS.keys():
            raise InputError(f"There is no option {name!r}.{suggestion(name, SPECS)}")
        checked = {name: SPECS[name].check(name, value) for name, value in changes.items() if value is not None}
        cuts = [flag(name) for name in CUTS if name in checked]
        if len(cuts) > 1:
            raise InputError(f"Give one cut-off, not {' and '.join(cuts)}.")
        cleared: dict[str, Any] = dict.fromkeys(CUTS if cuts else ())
        options = replace(self, **cleared | checked)
        options._check_text()
        return options

    def of_groups(self, *groups: str) -> dict[str, Any]:
        """The values of these groups, as JSON has them."""
        values = {name: getattr(self, name) for name, spec in SPECS.items() if spec.group in groups}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @property
    def budget(self) -> int:
        """`memory` in bytes."""
        return int(self.memory * 2**20)

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    def _check_text(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown: try utf-8, cp1252 or utf-16.") from None
        for name, value in (("delimiter", self.separator), ("quote", None if self.quote == "none" else self.quote)):
            if value is not None and (len(value) != 1 or value in "\r\n"):
                raise InputError(f"{flag(name)} must be one character, not {value!r}.")
        if self.label_separator == "":
            raise InputError("--label-separator must not be empty.")
        try:
            re.compile(self.token_pattern or "")
        except re.error as error:
            raise InputError(f"--token-pattern is not a Python regular expression: {error}.") from None


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Options)}
COMMA_LISTS = ("columns", "exclude", "categorical", "measure", "bound", "methods", "sizes")
"""Options that may be given as a,b,c."""

_READING = ("input", "table", "tokens", "limits")
GROUPS = {
    "demo": ("tokens", "limits", "select", "method", "work"),
    "score": _READING,
    "select": (*_READING, "select", "method", "work"),
    "search": (*_READING, "search", "validate", "work"),
    "evaluate": (*_READING, "evaluate", "validate", "method", "work"),
    "rescore": (*_READING, "select", "method", "work", "rescore"),
    "transform": ("input", "transform"),
    "runs": (),
    "rollback": (),
}
"""The groups of options that each command takes, besides `run`."""
