"""Every method by name. The command line, the Python API, the Estimators and the contract tests all read this table."""

from functools import partial
from typing import Any

from fsspark.data.dataset import Dataset
from fsspark.maths.cutoffs import Cut
from fsspark.maths.scores import CELL_SCORES
from fsspark.methods.additive.auto import auto_columns
from fsspark.methods.method import Method, Ranked
from fsspark.methods.models.model_based import boruta, permutation, relieff, rfe
from fsspark.methods.pairs.term_strength import term_strength
from fsspark.methods.pairs.unlabelled import mst, pil
from fsspark.methods.ranking.f_test import f_test
from fsspark.methods.ranking.univariate import by_column, in_turns, information_value
from fsspark.methods.redundancy.auto_terms import auto_terms
from fsspark.methods.redundancy.forward import informative, least_squares, rebuild
from fsspark.options import setting
from fsspark.selection import Selection
from fsspark.table.columns import SCORECARD
from fsspark.text.term_blocks import COMBINERS

ALONE = "rank each feature alone"
BY_CATEGORY = "rank terms by category"
UNLABELLED = "need no labels"
REDUNDANCY = "avoid redundancy"
MODEL = "ask a model"
ADJUST = setting("adjust", default=False, kind=bool, help="subtract the gain that chance would give")
WEIGHT = setting("weight", "mi", str, "weight of a pair", choices=("mi", "pmi"))
TERMS = ("terms",)
TESTS = ("k", "percent", "threshold", "p_value")
BY_COUNT = ("k", "percent")
EVERY = ("terms", "tables", "tables with text")
FITS = ("classifier", "classifier_option", "metric")

_CELLS = {
    "chi2": "χ²",
    "pmi": "pointwise mutual information, in bits,",
    "ig": "information, in bits,",
    "bns": "bi-normal separation",
}
_OVER = {"max": "the category where that is highest", "avg": "a category, averaged by the categories' sizes"}


def _ranking(column: str, help: str, score: str, **traits: Any) -> Method:
    """Return the method that ranks features by a column of scores.parquet."""
    return Method(partial(by_column, column), help, score, documents=False, **traits)


def _auto(data: Dataset, features: Any, cut: Cut) -> Ranked:
    """Return the ranking by `auto`, which has one method for tables and another for terms."""
    return auto_columns(data, features, cut) if data.options.table else auto_terms(data, features, cut)


METHODS: dict[str, Method] = {
    "auto": Method(
        _auto,
        "suits most data",
        "about how many bits the feature tells of the label beyond chance and beyond those above it",
        knows_chance=True,
        binning="auto",
        kinds=EVERY,
    ),
    "ig": _ranking("ig", ALONE, "how many bits the feature tells of the label", options=(ADJUST,), kinds=EVERY),
    "gain-ratio": _ranking(
        "gain_ratio",
        ALONE,
        "the bits that the feature tells of the label, as a share of all that it holds",
        kinds=EVERY,
    ),
    "chi2": _ranking("chi2", ALONE, "Pearson's χ² between the feature and the label", cuts=TESTS, kinds=EVERY),
    "iv": Method(
        information_value,
        ALONE,
        "the column's information value",
        kinds=("tables",),
        documents=False,
        binning=SCORECARD,
    ),
    "f-test": Method(f_test, ALONE, "the F statistic between the feature and the label", cuts=TESTS),
    **{
        f"{cell}-{over}": _ranking(
            f"{cell}_{over}", BY_CATEGORY, f"the {_CELLS[cell]} of the term and {_OVER[over]}", kinds=TERMS
        )
        for cell in CELL_SCORES
        for over in COMBINERS
    },
    **{
        f"{cell}-round-robin": Method(
            partial(in_turns, cell),
            BY_CATEGORY,
            f"the {_CELLS[cell]} of the term and the category that chose it",
            kinds=TERMS,
            documents=False,
        )
        for cell in CELL_SCORES
    },
    "df": _ranking(
        "df", UNLABELLED, "the number of documents that hold the term", kinds=TERMS, labels=False, weighs_rows=False
    ),
    "mst": Method(
        mst,
        UNLABELLED,
        "the weight of the feature's strongest tie, to its partner",
        options=(WEIGHT, setting("tree", default=False, kind=bool, help="also write the maximum spanning tree")),
        labels=False,
        weighs_rows=False,
    ),
    "pil": Method(
        pil,
        UNLABELLED,
        "the sum of the feature's ties to the others that were kept",
        options=(WEIGHT,),
        labels=False,
        weighs_rows=False,
        nested=False,
        cuts=BY_COUNT,
    ),
    "term-strength": Method(
        term_strength,
        UNLABELLED,
        "how often a document that is related to one with the term has it too",
        options=(
            setting("similarity", None, float, "least cosine of related documents", low=1e-9, high=1),
            setting("related", 10.0, float, "related documents, on average", low=1e-9),
        ),
        kinds=TERMS,
        labels=False,
        weighs_rows=False,
    ),
    "rebuild": Method(
        rebuild,
        UNLABELLED,
        "the share of all the columns' variance that the column rebuilds beyond those above it",
        kinds=("tables",),
        labels=False,
        weighs_rows=False,
    ),
    "least-squares": Method(
        least_squares,
        REDUNDANCY,
        "the sum of squares that the feature explains beyond those above it",
        options=(
            setting("ridge", 1.0, float, "added to each feature's variance", low=0),
            setting("balance", 0.0, float, "1 weighs all categories alike", low=0, high=1),
            setting("term_frequency", default=False, kind=bool, help="1 + floor(log2 tf) in place of presence"),
        ),
        kinds=EVERY,
    ),
    "mrmr": Method(
        partial(informative, "mrmr"),
        REDUNDANCY,
        "the bits that the feature tells of the label, less its mean overlap with those above it",
        options=(ADJUST,),
        kinds=EVERY,
    ),
    "jmi": Method(
        partial(informative, "jmi"),
        REDUNDANCY,
        "the bits that the feature tells of the label in a pair, summed over those above it",
        options=(ADJUST,),
        kinds=EVERY,
    ),
    "cmim": Method(
        partial(informative, "cmim"),
        REDUNDANCY,
        "the fewest bits that the feature adds to any one of those above it",
        options=(ADJUST,),
        kinds=EVERY,
    ),
    "relieff": Method(
        relieff,
        MODEL,
        "how much more the feature differs between near rows of different classes than of one",
        options=(setting("neighbours", 10, int, "nearest rows of each class", low=1),),
        weighs_rows=False,
    ),
    "permutation": Method(
        permutation,
        MODEL,
        "how much worse the model is on held-out rows when the feature is shuffled",
        reads=(*FITS, "folds"),
    ),
    "rfe": Method(
        rfe,
        MODEL,
        "the feature's squared weight in the last model, or its importance beyond that of a shuffled copy",
        reads=FITS,
        nested=False,
        cuts=BY_COUNT,
    ),
    "boruta": Method(boruta, MODEL, "the feature's mean importance beside shuffled copies", reads=FITS, cuts=BY_COUNT),
}
ALIASES = {"mi-max": "pmi-max", "mi-avg": "pmi-avg", "pmi": "pmi-max"}


def meaning_of(selection: Selection) -> str:
    """Return what the selection's scores are, in words that follow "A score is"."""
    if "gain" in selection.details:
        unit = selection.details["gain"]["unit"]
        return f"what the feature adds to those above it, beyond luck, in {unit}. The scores add up"
    method = selection.method
    of_a_search = (
        "the measure as the feature was added, in a forward greedy search, and otherwise the bits that it tells alone"
    )
    return METHODS[method].score if method in METHODS else of_a_search


def methods_that_take(option: str) -> list[str]:
    """Return the names of the methods that read this option."""
    return [name for name, method in METHODS.items() if method.takes(option)]
