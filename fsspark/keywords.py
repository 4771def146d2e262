"""The options as typed keywords, so that an editor can complete them. A test keeps them in step with options.py."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict


class CountKeywords(TypedDict, total=False):
    weight_column: str
    count_column: str
    group_column: str
    time_column: str
    feature_group: str | Sequence[str] | Mapping[str, str | Sequence[str]]
    categorical: str | Sequence[str]
    missing: str | Sequence[str]
    decimal: Literal[".", ","]
    date_format: str
    max_missing: float
    min_variance: float
    max_correlation: float
    binning: Literal["mdl", "quantile", "monotone"]
    min_bin: float
    cuts: str | Sequence[str] | Mapping[str, Sequence[float | str]]
    event: str | int | bool
    bins: int
    stop_words: str
    stem: str
    ngrams: int
    drop_numbers: bool
    strip: str | Sequence[str]
    emoji: bool
    token_pattern: str
    char_ngrams: str | int | tuple[int, int]
    tokenizer: str
    min_df: int
    max_df: float
    drop_top: int
    memory: float
    seed: int
    target: Literal["classes", "numeric"]


class _ModelKeywords(CountKeywords, total=False):
    candidates: int
    include: str | Sequence[str]
    ban: str | Sequence[str]
    classifier: Any
    classifier_option: str | Sequence[str] | Mapping[str, Any]
    folds: int
    metric: Literal["f1-micro", "f1-macro", "average-precision", "auc", "log-loss", "r2", "rmse"]
    tolerance: float
    model: Any


class SearchKeywords(_ModelKeywords, total=False):
    direction: str
    measure: str | Sequence[str]
    objective: Literal["smallest", "best"]
    bound: float | Sequence[float]
    max_features: int
    delta: float
    look_ahead: int
    floating: bool
    width: int
    patience: int
    population: int
    generations: int
    size_penalty: float
    holdout: float
    evaluator: Literal["auto", "driver", "subsets", "rows"]
    max_evaluations: int
    max_seconds: float


class EvaluateKeywords(_ModelKeywords, total=False):
    adjust: bool
    neighbours: int
    weight: Literal["mi", "pmi"]
    similarity: float
    related: float
    ridge: float
    balance: float
    term_frequency: bool


class SelectKeywords(EvaluateKeywords, total=False):
    percent: float
    threshold: float
    p_value: float
    correction: Literal["none", "fdr", "fwe"]
    tree: bool
    stability: int
    examples: int


class ReadKeywords(SelectKeywords, total=False):
    format: str
    text_column: str | Sequence[str]
    label_column: str
    label_columns: str | Sequence[str]
    unlabelled: str | Sequence[str]
    label_separator: str
    fold_labels: bool
    columns: str | Sequence[str]
    encoding: str
    delimiter: str
    quote: str
    escape: str
    sheet: str
    on_bad_record: Literal["fail", "skip"]
    where: str
    sample: float
    output_table: str
    table: bool
    exclude: str | Sequence[str]
    values: Literal["binary", "count", "tfidf", "codes", "raw", "woe"]
    engine: Literal["embedded", "spark"]
    remote: str
    master: str
    conf: str | Sequence[str] | Mapping[str, Any]
    method: str
    k: int | Literal["auto"]


class RescoreKeywords(ReadKeywords, total=False):
    window: str
    window_by: Literal["auto", "partition", "modified"]
    keep: int
    recount: bool
    max_churn: float
    max_drift: float
    max_shrink: float
    max_vanished: float
    max_rejected: float
    min_documents: int
    text: str | Sequence[str]
    label: str
