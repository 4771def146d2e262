"""From options to a selection, by any method of the table."""

from dataclasses import replace
from functools import partial

import numpy as np

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Features
from fsspark.errors import InputError, listing, suggestion
from fsspark.input_kinds import kind_for
from fsspark.maths.cutoffs import Cut
from fsspark.methods.method import Ranked
from fsspark.methods.registry import ADJUST, ALIASES, METHODS
from fsspark.methods.stability import with_stability
from fsspark.methods.suspects import beside_suspects
from fsspark.options import CUTS, DEFAULT_K, Options, SelectOptions, flag
from fsspark.selection import Selection


def method_name(options: Options) -> str:
    """Return the name of the method that the options ask for. Refuse one that does not suit the input or the cut."""
    kind = kind_for(options)
    name = options.method or kind.default_method(options)
    name = ALIASES.get(name, name)
    usable_methods = [candidate for candidate, method in METHODS.items() if kind.name in method.kinds]
    if name not in usable_methods:
        no_such_method = f"There is no method {name!r}.{suggestion(name, usable_methods)}"
        fault = f"{name} does not apply to {kind.name}: {kind.hint}." if name in METHODS else no_such_method
        raise InputError(f"{fault} Use one of {listing(usable_methods, 99)}.")
    if options.weight_column and not METHODS[name].weighs_rows:
        raise InputError(f"{name} cannot honour --weight-column. Drop it, or use another method.")
    for cut in CUTS:
        if options.value(cut) is not None and cut not in METHODS[name].cuts:
            others = [candidate for candidate in usable_methods if cut in METHODS[candidate].cuts]
            only = f" (only to {' and '.join(others)})" if len(others) < 4 else ""
            raise InputError(f"{flag(cut)} does not apply to {name}{only}. Use -k.")
    if options.k == "auto" and not (kind.cuts_by_chance and METHODS[name].labels):
        raise InputError("-k auto needs a table and a method that uses labels. For terms, use -m chi2 --p-value.")
    return name


def _method_for(data: Dataset, options: Options) -> str:
    """Return the method's name. The default changes where the data lacks its documents, or a label."""
    kind = kind_for(options)
    name = method_name(options)
    if options.method is None and kind.counted_method and not data.has_documents:
        return kind.counted_method
    has_a_size = isinstance(options.k, int) or options.percent is not None
    if name == "auto" and kind.unlabelled_method and has_a_size and not (data.totals.labelled or options.label_column):
        journal.warn("There is no label, so these columns best rebuild the others. To name one, pass --label-column.")
        return method_name(replace(options, method=kind.unlabelled_method))
    return name


def cut_of(options: SelectOptions, by_chance: bool) -> Cut:
    """Return the cut that the options ask for. Without one, it is by chance if `by_chance`, and else DEFAULT_K."""
    cut = Cut(options.k if isinstance(options.k, int) else None, options.percent, options.threshold, options.p_value)
    if options.k == "auto" or (by_chance and cut == Cut()):
        return Cut(by_chance=True)
    return Cut(k=DEFAULT_K) if cut == Cut() else replace(cut, correction=options.correction)


def selection_of(features: Features, method: str, ranking: Ranked) -> Selection:
    """Return the Selection of the ranked features, with what is known of them."""
    fields = features.describe(ranking.features)
    fields |= {**ranking.more, "details": ranking.more.get("details", {}) | fields.get("details", {})}
    scores = np.asarray(ranking.scores, np.float64).tolist()
    return Selection(method, features=list(ranking.features), scores=scores, documents=features.documents, **fields)


def make_selection(data: Dataset, options: Options | None = None, explain: bool = False) -> Selection:
    """Return the selection that the options ask for, by default the dataset's. `explain` adds the report's tables."""
    options = options or data.options
    name = _method_for(data, options)
    method = METHODS[name]
    cut = cut_of(options, method.knows_chance and kind_for(options).cuts_by_chance)
    if method.documents or options.stability:
        _ = data.corpus  # refuses stored counts before any work
    features = method.features(data)
    if isinstance(options.k, int) and options.k < len(features.included):
        raise InputError(f"--include names {len(features.included):,} features, more than -k {options.k}. Raise -k.")
    with journal.stage("Selecting"):
        candidates = features.beyond_chance() if cut.by_chance and not method.knows_chance else features
        settings = {option: options.value(option) for option in method.options}
        pick = partial(method.pick, data, **settings)
        weighs_together = method.labels and method.documents  # a ranking scores each feature alone
        leaks = data.leaks if weighs_together and not (method.knows_chance and options.table) else ()
        ranking = beside_suspects(pick, candidates, cut, leaks) if candidates.count else Ranked([], [])
        selection = selection_of(features, name, ranking)
    _check_size(selection, features, cut, asked_k=options.k)
    if ADJUST in settings and not settings[ADJUST]:
        _check_chance(selection, features)
    if explain:
        tables = data.explain(selection.features, selection.df, selection.categories, ranking.together)
        selection = replace(selection, tables=selection.tables | tables)
    if options.stability and not 0 < len(selection) < features.count:
        contents = "every feature" if len(selection) else "nothing"
        journal.warn(f"The selection holds {contents}, so its stability is not defined.")
    elif options.stability:
        same_size = replace(options, method=name, stability=None).updated(k=len(selection))
        repeat = partial(make_selection, options=same_size)
        return with_stability(selection, data, features.count, options.stability, repeat)
    return selection


def _check_size(selection: Selection, features: Features, cut: Cut, asked_k: int | str | None) -> None:
    """Warn of a selection that is empty or shorter than was asked for. Refuse a cut-off that nothing passes."""
    method_decides = "boruta" in selection.details  # it keeps only what it confirms, however many were asked for
    if not len(selection) and (cut.by_chance or cut.p_value is not None or method_decides):
        journal.warn(
            f"None of the {features.count:,} features tells more of the label than chance would, "
            "so nothing is selected.",
            first=True,
        )
    elif not len(selection):
        raise InputError(f"None of the {features.count:,} features passes the cut-off. Loosen it, or use -k.")
    elif isinstance(asked_k, int) and asked_k > len(selection) and not method_decides:
        journal.warn(
            f"Asked for {asked_k:,} features, but there are only {len(selection):,}: all are kept.",
            category=journal.TooFewFeaturesWarning,
        )


def _check_chance(selection: Selection, features: Features) -> None:
    """Warn of selected features that, taken alone, tell no more than chance would."""
    scores = zip(selection.features, selection.scores, strict=True)
    scored_names = [
        name for name, score in scores if (score or selection.method != "ig") and name not in features.included
    ]
    if lucky_names := features.within_chance(scored_names):
        journal.warn(
            f"Taken alone, {listing(lucky_names)} {'tell' if lucky_names[1:] else 'tells'} no more of the label "
            "than chance would. --adjust or -m auto allows for that."
        )
