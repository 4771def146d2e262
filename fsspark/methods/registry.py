"""Every method by name. The command line, the Python API and the Estimators all read this table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from fsspark import journal
from fsspark.core.ranking.cutoffs import Cut
from fsspark.core.ranking.scores import CELL_SCORES, TABLE_SCORES
from fsspark.core.ranking.terms import COMBINERS
from fsspark.errors import InputError, listing, suggestion
from fsspark.methods import ranking, redundancy, unlabelled
from fsspark.methods.dataset import Dataset, Features
from fsspark.methods.picks import Picks
from fsspark.options import DEFAULT_K, Options
from fsspark.selection import Selection


@dataclass(frozen=True)
class Method:
    pick: Callable[[Dataset, Any, Cut], Picks]
    labels: bool = True
    tables: bool = False
    documents: bool = False
    """Whether it reads the documents again, so that stored counts are not enough."""
    nested: bool = True
    """Whether the first j features of a selection are the selection for k = j."""
    cuts: tuple[str, ...] = ("k", "percent", "threshold")

    def features(self, data: Dataset) -> Features:
        return data.features(self.labels, "quantile" if self.documents else "mdl")


METHODS: dict[str, Method] = {
    "df": Method(partial(ranking.by_column, "df"), labels=False),
    **{name.replace("_", "-"): Method(partial(ranking.by_column, name), tables=True) for name in TABLE_SCORES},
    "chi2": Method(partial(ranking.by_column, "chi2"), tables=True, cuts=("k", "percent", "threshold", "p_value")),
    **{f"{s}-{c}": Method(partial(ranking.by_column, f"{s}_{c}")) for s in CELL_SCORES for c in COMBINERS},
    **{f"{score}-round-robin": Method(partial(ranking.round_robin, score)) for score in CELL_SCORES},
    "mst": Method(unlabelled.mst, labels=False, tables=True, documents=True),
    "pil": Method(unlabelled.pil, labels=False, tables=True, documents=True, nested=False, cuts=("k", "percent")),
    "term-strength": Method(unlabelled.term_strength, labels=False, documents=True),
    "least-squares": Method(redundancy.least_squares, documents=True),
    **{n: Method(partial(redundancy.informative, n), tables=True, documents=True) for n in ("mrmr", "jmi", "cmim")},
}
ALIASES = {"mi-max": "pmi-max", "mi-avg": "pmi-avg", "pmi": "pmi-max"}


def method_name(options: Options) -> str:
    """The method that the options ask for, once it is known to suit them."""
    name = options.method or ("ig" if options.table else "ig-round-robin")
    name = ALIASES.get(name, name)
    usable = [known for known, method in METHODS.items() if method.tables or not options.table]
    if name not in usable:
        fault = f"{name} does not apply to tables." if name in METHODS else f"There is no method {name!r}."
        hint = "" if name in METHODS else suggestion(name, usable)
        raise InputError(f"{fault}{hint} Use one of {listing(usable, 99)}.")
    for cut, flag in (("p_value", "--p-value"), ("threshold", "--threshold")):
        if getattr(options, cut) is not None and cut not in METHODS[name].cuts:
            raise InputError(f"{flag} does not apply to {name}{' (only to chi2)' * (cut == 'p_value')}. Use -k.")
    if options.correction != "none" and options.p_value is None:
        raise InputError("--correction needs --p-value.")
    if options.candidates is not None and not METHODS[name].documents:
        raise InputError(f"--candidates does not apply to {name}, which ranks every feature. Drop it.")
    if options.tree and name != "mst":
        raise InputError("--tree needs -m mst.")
    if options.table and options.weight == "pmi":
        raise InputError("--weight pmi does not apply to tables. Use --weight mi.")
    return name


def cut_of(options: Options) -> Cut:
    cut = Cut(options.k, options.percent, options.threshold, options.p_value, options.correction)
    return Cut(k=DEFAULT_K) if cut == Cut() else cut


def select(data: Dataset, options: Options | None = None) -> Selection:
    """The selection that the options (by default the dataset's) ask for."""
    options = options or data.options
    name = method_name(options)
    method, cut = METHODS[name], cut_of(options)
    if method.documents:
        _ = data.corpus
    features = method.features(data)
    with journal.stage("Selecting"):
        picks = method.pick(data, features, cut)
        selection = data.selection(features, name, picks.features, picks.scores, **picks.more)
    if options.k and options.k > len(selection):
        journal.warn(f"Asked for {options.k:,} features, but there are only {len(selection):,}: all are kept.")
    if not len(selection):
        raise InputError(f"None of the {features.count:,} features passes the cut-off. Loosen it, or use -k.")
    return selection
