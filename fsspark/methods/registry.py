"""Every method by name. The command line, the Python API, the Estimators and the contract tests all read this table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fsspark import journal
from fsspark.data.features import Features
from fsspark.errors import InputError, listing, suggestion
from fsspark.maths.chance import LEVEL
from fsspark.maths.cutoffs import Cut
from fsspark.maths.scores import CELL_SCORES
from fsspark.methods.dataset import Dataset
from fsspark.methods.models import model_based
from fsspark.methods.pairs import unlabelled
from fsspark.methods.ranked import Ranked
from fsspark.methods.ranking import univariate
from fsspark.methods.ranking.f_test import f_test
from fsspark.methods.redundancy import forward
from fsspark.methods.redundancy.auto import auto
from fsspark.methods.stability import with_stability
from fsspark.options import DEFAULT_K, Options, SelectOptions
from fsspark.selection import Selection
from fsspark.table.columns import Columns
from fsspark.text.term_blocks import COMBINERS

WITHIN_CHANCE = 0.05


@dataclass(frozen=True)
class Method:
    pick: Callable[[Dataset, Any, Cut], Ranked]
    score: str
    """What its score means, for the report."""
    labels: bool = True
    terms: bool = True
    tables: bool = False
    documents: bool = False
    """Whether it reads the documents again, so that stored counts are not enough."""
    nested: bool = True
    """Whether the first j features of a selection are the selection for k = j."""
    cuts: tuple[str, ...] = ("k", "percent", "threshold")
    binning: str | None = None
    adjusts: bool = False
    fits: bool = False
    """Whether it fits a model."""

    def features(self, data: Dataset) -> Features:
        return data.features(self.labels, self.binning or ("quantile" if self.documents else "mdl"))


def _ranking(column: str, score: str, **traits: Any) -> Method:
    return Method(partial(univariate.by_column, column), score, **traits)


_CELLS = {
    "chi2": "χ²",
    "pmi": "pointwise mutual information, in bits,",
    "ig": "information, in bits,",
    "bns": "bi-normal separation",
}
_OVER = {"max": "the category where that is highest", "avg": "a category, averaged by the categories' sizes"}
_TESTS, _BY_COUNT = ("k", "percent", "threshold", "p_value"), ("k", "percent")
_reading = partial(Method, tables=True, documents=True)
_informative = partial(partial, forward.informative)
METHODS: dict[str, Method] = {
    "df": _ranking("df", "the number of documents that hold the term", labels=False),
    "ig": _ranking("ig", "how many bits the feature tells of the label", tables=True, adjusts=True),
    "gain-ratio": _ranking(
        "gain_ratio", "the bits that the feature tells of the label, as a share of all that it holds", tables=True
    ),
    "chi2": _ranking("chi2", "Pearson's χ² between the feature and the label", tables=True, cuts=_TESTS),
    **{
        f"{s}-{c}": _ranking(f"{s}_{c}", f"the {_CELLS[s]} of the term and {_OVER[c]}")
        for s in CELL_SCORES
        for c in COMBINERS
    },
    **{
        f"{s}-round-robin": Method(
            partial(univariate.in_turns, s), f"the {_CELLS[s]} of the term and the category that chose it"
        )
        for s in CELL_SCORES
    },
    "f-test": _reading(f_test, "the F statistic between the feature and the label", cuts=_TESTS),
    "mst": _reading(unlabelled.mst, "the weight of the feature's strongest tie, to its partner", labels=False),
    "pil": _reading(
        unlabelled.pil,
        "the sum of the feature's ties to the others that were kept",
        labels=False,
        nested=False,
        cuts=_BY_COUNT,
    ),
    "term-strength": Method(
        unlabelled.term_strength,
        "how often a document that is related to one with the term has it too",
        labels=False,
        documents=True,
    ),
    "least-squares": _reading(
        forward.least_squares, "the sum of squares that the feature explains beyond those above it"
    ),
    "mrmr": _reading(
        _informative("mrmr"),
        "the bits that the feature tells of the label, less its mean overlap with those above it",
        adjusts=True,
    ),
    "jmi": _reading(
        _informative("jmi"),
        "the bits that the feature tells of the label in a pair, summed over those above it",
        adjusts=True,
    ),
    "cmim": _reading(
        _informative("cmim"), "the fewest bits that the feature adds to any one of those above it", adjusts=True
    ),
    "auto": _reading(
        auto,
        "about how many bits the column tells of the label beyond chance and beyond those above it",
        terms=False,
        binning="auto",
    ),
    "relieff": _reading(
        model_based.relieff, "how much more the feature differs between near rows of different classes than of one"
    ),
    "permutation": _reading(
        model_based.permutation, "how much worse the model is on held-out rows when the feature is shuffled", fits=True
    ),
    "rfe": _reading(
        model_based.rfe,
        "the feature's importance, or squared weight, in the last model",
        nested=False,
        cuts=_BY_COUNT,
        fits=True,
    ),
    "boruta": _reading(
        model_based.boruta, "the feature's mean importance beside shuffled copies", cuts=_BY_COUNT, fits=True
    ),
}
ALIASES = {"mi-max": "pmi-max", "mi-avg": "pmi-avg", "pmi": "pmi-max"}


def meaning_of(method: str) -> str:
    of_a_search = (
        "the measure as the feature was added, in a forward greedy search, and otherwise the bits that it tells alone"
    )
    return METHODS[method].score if method in METHODS else of_a_search


def default_method(options: Options) -> str:
    """The options that belong to `ig` keep it as the default of a table."""
    if not options.table:
        return "ig-round-robin"
    return "ig" if options.threshold is not None or options.p_value is not None or options.adjust else "auto"


def method_name(options: Options) -> str:
    """The method that the options ask for, once it is known to suit them."""
    name = options.method or default_method(options)
    name = ALIASES.get(name, name)
    usable = [known for known, method in METHODS.items() if (method.tables if options.table else method.terms)]
    if name not in usable:
        fault = f"{name} does not apply to {'tables' if options.table else 'terms: it needs --table'}."
        fault = fault if name in METHODS else f"There is no method {name!r}.{suggestion(name, usable)}"
        raise InputError(f"{fault} Use one of {listing(usable, 99)}.")
    method = METHODS[name]
    refusals = {
        f"--p-value does not apply to {name} (only to chi2 and f-test). Use -k.": options.p_value is not None
        and "p_value" not in method.cuts,
        f"--threshold does not apply to {name}. Use -k.": options.threshold is not None
        and "threshold" not in method.cuts,
        "--correction needs --p-value.": options.correction != "none" and options.p_value is None,
        f"--candidates does not apply to {name}, which ranks every feature. Drop it.": options.candidates
        and not method.documents,
        "--tree needs -m mst.": options.tree and name != "mst",
        "--weight pmi does not apply to tables. Use --weight mi.": options.table and options.weight == "pmi",
        f"--adjust applies to ig, mrmr, jmi and cmim, not to {name}.": options.adjust
        and not method.adjusts
        and name != "auto",
        f"--model applies to permutation, rfe and boruta, not to {name}.": options.classifier is not None
        and not method.fits,
        "-k auto needs a table and a method that uses labels. For terms, use -m chi2 --p-value.": options.k == "auto"
        and not (options.table and method.labels),
        "--examples shows text, so it does not apply to tables.": options.examples and options.table,
    }
    for refusal, applies in refusals.items():
        if applies:
            raise InputError(refusal)
    return name


def cut_of(options: SelectOptions) -> Cut:
    if isinstance(options.k, str):
        return Cut(by_chance=True)
    cut = Cut(options.k, options.percent, options.threshold, options.p_value, options.correction)
    return Cut(k=DEFAULT_K) if cut == Cut() else cut


def select(data: Dataset, options: Options | None = None) -> Selection:
    """The selection that the options (by default the dataset's) ask for."""
    options = options or data.options
    name = method_name(options)
    method, cut = METHODS[name], cut_of(options)
    if method.documents or options.stability:
        _ = data.corpus
    features = method.features(data)
    if isinstance(options.k, int) and options.k < len(features.included):
        raise InputError(f"--include names {len(features.included):,} features, more than -k {options.k}. Raise -k.")
    with journal.stage("Selecting"):
        among = _beyond_chance(features) if cut.by_chance and name != "auto" else features
        found = method.pick(data, among, cut) if among.count else Ranked([], [])
        selection = data.selection(features, name, found.features, found.scores, **found.more)
    if not len(selection) and (cut.by_chance or name == "boruta"):
        journal.warn(
            f"None of the {features.count:,} columns tells more of the label than chance would, "
            "so nothing is selected.",
            first=True,
        )
    elif not len(selection):
        raise InputError(f"None of the {features.count:,} features passes the cut-off. Loosen it, or use -k.")
    elif isinstance(options.k, int) and options.k > len(selection) and name != "boruta":
        journal.warn(f"Asked for {options.k:,} features, but there are only {len(selection):,}: all are kept.")
    if method.adjusts and not options.adjust and isinstance(features, Columns):
        _check_chance(features, selection)
    if options.stability:
        repeat = partial(select, options=replace(options, stability=None))
        return with_stability(selection, data, features.count, options.stability, repeat)
    return selection


def _beyond_chance(features: Features) -> Features:
    assert isinstance(features, Columns)
    names = features.table["feature"].to_pylist()
    return features.among(
        [name for name in names if features.chance_of(name) * len(names) < LEVEL or name in features.included]
    )


def _check_chance(features: Columns, selection: Selection) -> None:
    chances = dict(zip(*features.table.select(["feature", "p_chance"]).to_pydict().values(), strict=True))
    scored = (
        name
        for name, score in zip(selection.features, selection.scores, strict=True)
        if score or selection.method != "ig"
    )
    if lucky := [name for name in scored if chances[name] > WITHIN_CHANCE and name not in features.included]:
        journal.warn(
            f"Taken alone, {listing(lucky)} tells no more of the label than chance would. "
            "--adjust or -m auto allows for that."
        )
